"""Keeps a variable's draws cell by cell, so that any few can be had without the rest."""

from __future__ import annotations

import io
import math
import tempfile
import threading
import weakref
from collections.abc import Hashable, Iterator, Sequence
from typing import Any

import numpy as np
import xarray as xr

from pytest_mmm.errors import TraceError, describe
from pytest_mmm.io.lazy import lazy_array
from pytest_mmm.io.tiles import cell_dims, cell_shape, is_chunked, tiles
from pytest_mmm.io.tiling import SAMPLE_DIMS, Tile
from pytest_mmm.numerics import Array
from pytest_mmm.workers import Progress

# More than this go to a scratch file. A model has several such variables in use at once.
HELD_VALUES = 2_000_000
_READ_VALUES = 1_000_000


def is_large(variable: xr.DataArray, one_of: int = 1) -> bool:
    return variable.size * one_of > HELD_VALUES


def _small_tiles(variable: xr.DataArray) -> Iterator[tuple[Any, Tile]]:
    """Each of a part of the first dimension. The allocator keeps the room that large ones took."""
    dims = cell_dims(variable)
    if not dims or is_chunked(variable) or not is_large(variable):
        yield from ((..., tile) for tile in tiles(variable))
        return
    size = variable.sizes[dims[0]]
    step = max(1, size * _READ_VALUES // variable.size)
    for part in (slice(start, start + step) for start in range(0, size, step)):
        yield from ((part, tile) for tile in tiles(variable.isel({dims[0]: part})))


class Shelf:
    """A save keeps each draw's cells together, so reading one cell from it reads it all.

    Here the cells are numbered along `dims`, the last the fastest. The variable is `one_of` so
    many alike, which share the room in memory.
    """

    def __init__(self, variable: xr.DataArray, dims: Sequence[Hashable], one_of: int = 1) -> None:
        self._samples = [variable.sizes[dim] for dim in SAMPLE_DIMS]
        self._cell_bytes = math.prod(self._samples) * np.dtype(float).itemsize
        self._lock = threading.Lock()
        is_on_disk = is_large(variable, one_of)
        try:
            self._file = tempfile.TemporaryFile() if is_on_disk else io.BytesIO()  # noqa: SIM115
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
            for part, tile in _small_tiles(variable):
                for at, number in np.ndenumerate(numbers[part][tuple(tile.index.values())]):
                    self._file.seek(int(number) * self._cell_bytes)
                    self._file.write(np.ascontiguousarray(tile.values[:, :, *at], float).data)
                    progress.advance()
        self._file.flush()

    def cells(self, start: int, stop: int) -> Array:
        """As (cell, chain, draw)."""
        values = np.empty((stop - start, *self._samples))
        with self._lock:
            self._file.seek(start * self._cell_bytes)
            self._file.readinto(values.data)
        return values


def put_away(variable: xr.DataArray) -> xr.DataArray:
    """The same draws, which no longer take memory if they are many."""
    if not is_large(variable):
        return variable
    dims, shape = cell_dims(variable), cell_shape(variable)
    shelf, numbers = Shelf(variable, dims), np.arange(math.prod(shape)).reshape(shape)
    samples = tuple(variable.sizes[dim] for dim in SAMPLE_DIMS)

    def read(key: tuple[Any, ...]) -> Array:
        wanted = np.asarray(numbers[key[2:]])
        values = np.empty((*np.broadcast_to(0, samples)[key[:2]].shape, *wanted.shape))
        for at, number in np.ndenumerate(wanted):
            values[..., *at] = shelf.cells(number, number + 1)[0][key[:2]]
        return values

    lazy = xr.Variable((*SAMPLE_DIMS, *dims), lazy_array(samples + shape, np.dtype(float), read))
    return xr.DataArray(lazy, variable.coords, name=variable.name)
