"""Nearly sorts rows by their distances from a point, several times as quickly as an argsort.

Each distance is cut short to make room for its column in the lowest bits of an integer, and the
integers are sorted. Only neighbours whose keys are level, but for the column, can be out of order.
"""

from __future__ import annotations

import numpy as np

from pytest_mmm.numerics import Array
from pytest_mmm.numerics.workspace import buffers

_ALL_BUT_THE_SIGN = 2**63 - 1
_SHORT_BITS = 32
# In longer rows, the columns leave too few bits of a short key to tell the distances apart.
_LONGEST_FOR_SHORT_KEYS = 8192


class SortKeys:
    """For contiguous blocks of one shape. Short keys sort twice as quickly, and tell less apart."""

    def __init__(self, rows: int, size: int) -> None:
        self._size, self._column_bits = size, (size - 1).bit_length()
        self._mask = (1 << self._column_bits) - 1
        self._long = buffers((rows, size))[0].view(np.int64)
        self._columns = np.arange(size, dtype=np.uint32)
        self._starts = np.arange(rows, dtype=np.uint32)[:, None] * np.uint32(size)
        self._flags = np.empty(rows * size, bool)

    def sort(
        self, values: Array, origin: Array, bounds: Array | None, scratch: Array
    ) -> tuple[Array, Array]:
        """The flat positions that nearly sort each row, and where one is level with the next.

        The keys may be short if `bounds` gives each row's least and greatest value. `scratch` is
        like `values`. The positions are good until the next call.
        """
        places = self._long[: len(values)]
        distances = np.subtract(values, origin, out=places.view(float))
        if bounds is not None and (scale := self._scale(origin, bounds)) is not None:
            keys, spare = scratch.view(np.uint32).reshape(2, *values.shape)
            distances *= scale
            np.copyto(signed := keys.view(np.int32), distances, "unsafe")
            np.abs(signed, out=signed)
            keys <<= self._column_bits
        else:  # Distances sort as their bits do.
            keys, spare = places, scratch.view(np.int64)
            keys &= _ALL_BUT_THE_SIGN & ~self._mask
        keys |= self._columns.astype(keys.dtype, copy=False)
        keys.sort(axis=1)
        level = self._level(keys.ravel(), spare.ravel())
        keys &= self._mask
        keys += self._starts[: len(values)].astype(keys.dtype, copy=False)
        if keys is not places:
            places[:] = keys
        return places, level

    def _scale(self, origin: Array, bounds: Array) -> Array | None:
        """What stretches each row's distances over a short key. None if short keys won't do."""
        if self._size > _LONGEST_FOR_SHORT_KEYS:
            return None
        reach = abs(bounds - origin).max(axis=1, keepdims=True)
        scale: Array = (2 ** (_SHORT_BITS - self._column_bits) - 1) / reach
        return scale if np.isfinite(scale * reach).all() else None

    def _level(self, keys: Array, spare: Array) -> Array:
        flags = self._flags[: keys.size]
        np.bitwise_xor(keys[:-1], keys[1:], out=spare[:-1])
        np.less_equal(spare, self._mask, out=flags)
        flags[self._size - 1 :: self._size] = False
        return flags.nonzero()[0]
