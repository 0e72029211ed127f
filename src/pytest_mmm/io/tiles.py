"""Reads labelled draws a tile at a time, so that memory doesn't grow with the trace."""

from __future__ import annotations

import itertools
import math
import tempfile
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, TypeVar

import h5py
import numpy as np
import xarray as xr
from numpy.typing import NDArray

from pytest_mmm.errors import TraceError, describe
from pytest_mmm.workers import Progress, in_parallel

Done = TypeVar("Done")
Box = tuple[slice, ...]

SAMPLE_DIMS = ("chain", "draw")
TILE_VALUES = 4_000_000
JOB_VALUES = 512_000
# Chunks that force tiles of more than this many usual ones go through a scratch file.
OVERSIZE = 3


class Dimensioned(Protocol):
    """A DataArray, or the bare Variable inside one."""

    @property
    def dims(self) -> tuple[Hashable, ...]: ...

    @property
    def sizes(self) -> Mapping[Hashable, int]: ...


@dataclass(frozen=True)
class Tile:
    """Every draw of some of a variable's cells, as (chain, draw, ...)."""

    index: dict[Hashable, slice]
    values: NDArray[Any]


Tiling = Callable[[xr.DataArray], Iterator[Tile]]


def cell_dims(variable: Dimensioned) -> list[Hashable]:
    return [dim for dim in variable.dims if dim not in SAMPLE_DIMS]


def cell_shape(variable: Dimensioned) -> tuple[int, ...]:
    return tuple(variable.sizes[dim] for dim in cell_dims(variable))


def cell_count(variable: Dimensioned) -> int:
    return math.prod(cell_shape(variable))


def is_chunked(variable: xr.DataArray) -> bool:
    return bool(variable.encoding.get("preferred_chunks"))


def unlabelled(data: xr.Dataset) -> Iterator[xr.DataArray]:
    """Each variable without its labels: `data[name]` takes time in the number of variables."""
    for name in data.data_vars:
        array = xr.DataArray(data.variables[name], name=name)
        array.encoding = data.variables[name].encoding
        yield array


def _boxes(shape: Sequence[int], unit: Sequence[int]) -> Iterator[Box]:
    """Cover `shape` with boxes made of whole units, grown from the last axis to tile size."""
    extent = list(unit)
    for axis in reversed(range(len(shape))):
        room = max(1, TILE_VALUES // math.prod(extent))
        extent[axis] = min(shape[axis], extent[axis] * room)
    edges = [
        [slice(start, min(start + step, size)) for start in range(0, size, step)]
        for size, step in zip(shape, extent, strict=True)
    ]
    return itertools.product(*edges)


def _read(variable: xr.DataArray, box: Box) -> NDArray[Any]:
    try:
        return variable.variable[box].values
    except TraceError:
        raise
    except Exception as fault:  # Each storage library and codec has its own errors.
        source = Path(variable.encoding.get("source") or "the trace").name
        raise TraceError(
            f"{variable.name} in {source} can't be read ({describe(fault)}).",
            "The file is damaged: copy or save it again.",
        ) from None


@contextmanager
def _inflated(variable: xr.DataArray, chunks: Sequence[int]) -> Iterator[h5py.Dataset]:
    """An uncompressed copy on disk, so that no chunk is inflated twice."""
    with tempfile.TemporaryDirectory() as folder, h5py.File(Path(folder, "copy"), "w") as file:
        copy = file.create_dataset("draws", variable.shape, variable.dtype)
        for box in _boxes(variable.shape, chunks):
            copy[box] = _read(variable, box)
        yield copy


def tiles(variable: xr.DataArray) -> Iterator[Tile]:
    """Tiles that end where the file's chunks do."""
    if not variable.size:
        return
    stored = variable.encoding.get("preferred_chunks") or {}
    chunks = [min(int(stored.get(dim, 1)), size) for dim, size in variable.sizes.items()]
    dims = cell_dims(variable)
    axes = [variable.dims.index(dim) for dim in (*SAMPLE_DIMS, *dims)]

    def cut(read: Callable[[Box], NDArray[Any]], unit: list[int]) -> Iterator[Tile]:
        for box in _boxes(variable.shape, unit):
            index = {dim: box[axis] for dim, axis in zip(dims, axes[2:], strict=True)}
            yield Tile(index, read(box).transpose(axes))

    single = [size if dim in SAMPLE_DIMS else 1 for dim, size in variable.sizes.items()]
    column = list(map(max, single, chunks))
    if math.prod(column) > max(OVERSIZE * TILE_VALUES, math.prod(single), math.prod(chunks)):
        with _inflated(variable, chunks) as copy:
            yield from cut(copy.__getitem__, single)
    else:
        yield from cut(lambda box: _read(variable, box), column)


def _jobs(
    variables: Sequence[xr.DataArray], read: Tiling
) -> Iterator[tuple[NDArray[Any], NDArray[Any]]]:
    """Large variables in slices and small ones together, with each cell's overall position."""
    held: list[tuple[NDArray[Any], NDArray[Any]]] = []

    def joined() -> tuple[NDArray[Any], NDArray[Any]]:
        draws, positions = zip(*held, strict=True)
        held.clear()
        return np.concatenate(draws, axis=2), np.concatenate(positions)

    offset = held_values = 0
    for variable in variables:
        places = np.arange(offset, offset + cell_count(variable)).reshape(cell_shape(variable))
        offset += places.size
        for tile in read(variable):
            positions = np.ravel(places[tuple(tile.index.values())])
            draws = tile.values.reshape(*tile.values.shape[:2], -1)
            if 2 * draws.size >= JOB_VALUES:
                step = max(1, JOB_VALUES // draws[:, :, 0].size)
                for start in range(0, positions.size, step):
                    yield draws[:, :, start : start + step], positions[start : start + step]
                continue
            held_values = draws.size + (held_values if held else 0)
            held.append((draws, positions))
            if 2 * held_values >= JOB_VALUES:
                yield joined()
    if held:
        yield joined()


def scan(
    variables: Sequence[xr.DataArray],
    work: Callable[[NDArray[Any], NDArray[Any]], Done],
    label: str,
    read: Tiling = tiles,
) -> Iterator[tuple[NDArray[Any], Done]]:
    """Run `work(draws, positions)` on threads over every cell, as (chain, draw, cell) arrays."""
    with Progress(label, sum(map(cell_count, variables))) as progress:
        # A tile's worth of jobs keeps the threads busy while the next tile is read.
        ahead = TILE_VALUES // JOB_VALUES + 1
        for positions, done in in_parallel(
            lambda j: (j[1], work(*j)), _jobs(variables, read), ahead
        ):
            progress.advance(positions.size)
            yield positions, done


def average(variable: xr.DataArray, over: Sequence[Hashable]) -> xr.DataArray:
    """The mean over some dimensions, draw by draw, in memory as (chain, draw, ...)."""
    kept = [dim for dim in cell_dims(variable) if dim not in over]
    axes = tuple(2 + cell_dims(variable).index(dim) for dim in over)
    total = np.zeros([variable.sizes[dim] for dim in (*SAMPLE_DIMS, *kept)])
    with np.errstate(all="ignore"):
        for tile in tiles(variable):
            place: Any = (..., *(tile.index[dim] for dim in kept))
            total[place] += tile.values.sum(axes, dtype=float)
        total /= math.prod(variable.sizes[dim] for dim in over)
    labels = {dim: variable[dim].values for dim in kept if dim in variable.coords}
    return xr.DataArray(total, labels, (*SAMPLE_DIMS, *kept), name=variable.name)
