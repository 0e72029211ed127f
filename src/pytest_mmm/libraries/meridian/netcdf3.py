"""The classic NetCDF that holds each group of draws, read in place inside the file.

SciPy's reader would hold it all in memory, and takes longer to import than this takes to run.
"""

from __future__ import annotations

import io
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import xarray as xr

from pytest_mmm.io.base import require_size
from pytest_mmm.io.lazy import lazy_array
from pytest_mmm.libraries.meridian.wire import Part
from pytest_mmm.numerics import Array

Item = TypeVar("Item")

_TYPES = {1: "i1", 2: "S1", 3: ">i2", 4: ">i4", 5: ">f4", 6: ">f8"}
# By how it starts: with its version, and no records along an unlimited dimension.
_START_BYTES, _OFFSET_BYTES = 8, {b"CDF\1\0\0\0\0": 4, b"CDF\2\0\0\0\0": 8}
# As many values as are read in one go. An array with no more is held.
_READ_VALUES = 250_000


def _values(source: Part, start: int, dtype: np.dtype[Any], shape: tuple[int, ...]) -> Array:
    content = source.part(start, math.prod(shape) * dtype.itemsize).read()
    return np.frombuffer(content, dtype).reshape(shape)


def _array(source: Part, dtype: np.dtype[Any], shape: tuple[int, ...]) -> Any:
    """Its first two axes are read a few rows at a time, as they are the chains and the draws."""
    native = dtype.newbyteorder("=")
    if len(shape) < 3 or math.prod(shape) <= _READ_VALUES:
        return _values(source, 0, dtype, shape).astype(native)
    width = math.prod(shape[2:])

    def read(key: tuple[Any, ...]) -> Array:
        wanted = np.arange(shape[0] * shape[1]).reshape(shape[:2])[key[:2]]
        rows, cells = np.ravel(wanted), (slice(None), *key[2:])
        cut = np.broadcast_to(0, (1, *shape[2:]))[cells].shape[1:]
        found = np.empty((len(rows), *cut), native)
        batches = rows // max(1, _READ_VALUES // width)
        for places in np.split(np.arange(len(rows)), np.flatnonzero(np.diff(batches)) + 1):
            if len(own := rows[places]):
                first, count = int(own.min()), int(np.ptp(own)) + 1
                held = _values(source, first * width * dtype.itemsize, dtype, (count, *shape[2:]))
                found[places] = held[cells][own - first]
        return found.reshape((*np.shape(wanted), *cut))

    return lazy_array(shape, native, read)


@dataclass(frozen=True)
class _Declared:
    dims: tuple[str, ...]
    shape: tuple[int, ...]
    attrs: dict[str, Any]
    dtype: np.dtype[Any]
    start: int

    def variable(self, source: Part) -> xr.Variable:
        length = math.prod(self.shape) * self.dtype.itemsize
        stored = source.part(self.start if length else 0, length)
        return xr.Variable(self.dims, _array(stored, self.dtype, self.shape), self.attrs)


class _Header:
    """Read in the order of the format's specification."""

    def __init__(self, source: Part, offset_bytes: int) -> None:
        self._source, self._at = source, _START_BYTES
        self._offset_bytes = offset_bytes
        self._dims = self._list(lambda: (self._name(), self._number()))
        self.attrs = dict(self._list(self._attribute))
        self.variables = dict(self._list(self._variable))

    def _take(self, length: int) -> bytes:
        """Everything is padded to four bytes."""
        start, self._at = self._at, self._at + length + -length % 4
        return self._source.part(start, length).read()

    def _number(self, length: int = 4) -> int:
        return int.from_bytes(self._take(length), "big")

    def _name(self) -> str:
        return self._take(self._number()).decode()

    def _list(self, item: Callable[[], Item]) -> list[Item]:
        _tag, count = self._number(), self._number()
        return [item() for _ in range(count)]

    def _attribute(self) -> tuple[str, Any]:
        name, dtype = self._name(), np.dtype(_TYPES[self._number()])
        content = self._take(self._number() * dtype.itemsize)
        if dtype.kind == "S":
            return name, content.rstrip(b"\0").decode(errors="replace")
        values = np.frombuffer(content, dtype).astype(dtype.newbyteorder("="))
        return name, values[0] if len(values) == 1 else values

    def _variable(self) -> tuple[str, _Declared]:
        name, axes = self._name(), [self._dims[self._number()] for _ in range(self._number())]
        attrs, dtype = dict(self._list(self._attribute)), np.dtype(_TYPES[self._number()])
        _padded_length, start = self._number(), self._number(self._offset_bytes)
        dims, shape = tuple(dim for dim, _ in axes), tuple(size for _, size in axes)
        return name, _Declared(dims, shape, attrs, dtype, start)


def open_dataset(source: Part, label: str) -> xr.Dataset:
    if (offset_bytes := _OFFSET_BYTES.get(source.part(0, _START_BYTES).read())) is None:
        return xr.load_dataset(io.BytesIO(source.read()), engine="scipy", decode_timedelta=False)
    header = _Header(source, offset_bytes)
    require_size(label, {name: own.shape for name, own in header.variables.items()})
    variables = {name: own.variable(source) for name, own in header.variables.items()}
    return xr.decode_cf(xr.Dataset(variables, attrs=header.attrs), decode_timedelta=False)
