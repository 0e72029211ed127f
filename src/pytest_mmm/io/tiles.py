"""Reads labelled draws a tile at a time, so that memory doesn't grow with the trace."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol, TypeVar

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from pytest_mmm.errors import TraceError, describe
from pytest_mmm.io import tiling
from pytest_mmm.io.lazy import as_stored
from pytest_mmm.io.tiling import SAMPLE_DIMS, Box, Source, Tile, Tiling, tiles_of
from pytest_mmm.workers import Progress, in_parallel

Done = TypeVar("Done")

# They keep the threads busy while the next tile is read.
JOBS_AHEAD = 3


class Dimensioned(Protocol):
    """A DataArray, the bare Variable inside one, or a Source."""

    @property
    def dims(self) -> tuple[Hashable, ...]: ...

    @property
    def sizes(self) -> Mapping[Hashable, int]: ...


def cell_dims(variable: Dimensioned) -> list[Hashable]:
    return [dim for dim in variable.dims if dim not in SAMPLE_DIMS]


def cell_shape(variable: Dimensioned) -> tuple[int, ...]:
    return tuple(variable.sizes[dim] for dim in cell_dims(variable))


def cell_count(variable: Dimensioned) -> int:
    return math.prod(cell_shape(variable))


def is_chunked(variable: xr.DataArray) -> bool:
    return bool(variable.encoding.get("preferred_chunks"))


def source_of(variable: Any, name: Hashable = None) -> Source:
    """Of a DataArray, or of a bare Variable and its name."""
    bare, name = (
        (variable.variable, variable.name)
        if isinstance(variable, xr.DataArray)
        else (variable, name)
    )
    stored, chunks = as_stored(bare), variable.encoding.get("preferred_chunks") or {}

    def read(box: Box) -> NDArray[Any]:
        try:
            return stored.read(box) if stored else bare[box].values
        except TraceError:
            raise
        except Exception as fault:  # Each storage library and codec has its own errors.
            file = Path(variable.encoding.get("source") or "the trace").name
            raise TraceError(
                f"{name} in {file} can't be read ({describe(fault)}).",
                "The file is damaged: copy or save it again.",
            ) from None

    steps = tuple(int(chunks.get(dim, 1)) for dim in bare.dims)
    return Source(
        name, bare.dims, bare.shape, bare.dtype, steps, read, stored.identity if stored else None
    )


def tiles(variable: xr.DataArray) -> Iterator[Tile]:
    return tiles_of(source_of(variable))


def scan(
    variables: Sequence[xr.DataArray | Source],
    work: Callable[[NDArray[Any], NDArray[Any]], Done],
    label: str,
    read: Tiling = tiles_of,
    wanted: NDArray[Any] | None = None,
) -> Iterator[tuple[NDArray[Any], Done]]:
    """Run `work(draws, positions)` on threads over the cells, as (chain, draw, cell) arrays.

    Where `wanted` flags some positions, most of the others are left out. The caller may clear
    flags as it goes.
    """
    sources = [each if isinstance(each, Source) else source_of(each) for each in variables]
    with Progress(label, sum(map(cell_count, sources))) as progress:
        jobs = tiling.jobs(sources, read, wanted)
        for positions, done in in_parallel(lambda job: (job[1], work(*job)), jobs, JOBS_AHEAD):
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
