"""Keeps a variable's draws cell by cell, so that any few can be had without the rest."""

from __future__ import annotations

import io
import math
import tempfile
import threading
import weakref
from collections.abc import Hashable, Sequence

import numpy as np
import xarray as xr

from pytest_mmm.errors import TraceError, describe
from pytest_mmm.io.tiles import SAMPLE_DIMS, cell_dims, tiles
from pytest_mmm.numerics import Array
from pytest_mmm.workers import Progress

# More than this go to a scratch file. A model has several such variables in use at once.
HELD_VALUES = 2_000_000


def is_large(variable: xr.DataArray) -> bool:
    return variable.size > HELD_VALUES


class Shelf:
    """A save keeps each draw's cells together, so reading one cell from it reads it all.

    Here the cells are numbered along `dims`, the last the fastest.
    """

    def __init__(self, variable: xr.DataArray, dims: Sequence[Hashable]) -> None:
        self._samples = [variable.sizes[dim] for dim in SAMPLE_DIMS]
        self._cell_bytes = math.prod(self._samples) * np.dtype(float).itemsize
        self._lock = threading.Lock()
        try:
            self._file = tempfile.TemporaryFile() if is_large(variable) else io.BytesIO()  # noqa: SIM115
            weakref.finalize(self, self._file.close)
            self._fill(variable, dims)
        except OSError as fault:
            raise TraceError(
                f"A scratch copy of {variable.name} can't be written ({describe(fault)}).",
                "Make room in the temporary folder, or name another in TMPDIR.",
            ) from None

    def _fill(self, variable: xr.DataArray, dims: Sequence[Hashable]) -> None:
        shape = [variable.sizes[dim] for dim in dims]
        numbers = np.arange(math.prod(shape)).reshape(shape)
        numbers = numbers.transpose([dims.index(dim) for dim in cell_dims(variable)])
        with Progress(str(variable.name), numbers.size) as progress:
            for tile in tiles(variable):
                for at, number in np.ndenumerate(numbers[tuple(tile.index.values())]):
                    self._file.seek(int(number) * self._cell_bytes)
                    self._file.write(np.ascontiguousarray(tile.values[:, :, *at], float).data)
                    progress.advance()
                del tile  # Or it would be held while the next is read.
        self._file.flush()

    def cells(self, start: int, stop: int) -> Array:
        """As (cell, chain, draw)."""
        values = np.empty((stop - start, *self._samples))
        with self._lock:
            self._file.seek(start * self._cell_bytes)
            self._file.readinto(values.data)
        return values
