"""Cuts arrays of draws into tiles to read and jobs to run, so that memory stays bounded."""

from __future__ import annotations

import itertools
import math
import tempfile
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import h5py
import numpy as np
from numpy.typing import NDArray

Box = tuple[slice, ...]
Job = tuple[NDArray[Any], NDArray[Any]]
"""Draws as (chain, draw, cell), and each cell's position among those of all the arrays."""

SAMPLE_DIMS = ("chain", "draw")
TILE_VALUES = 4_000_000
JOB_VALUES = 512_000
# Chunks that force tiles of more than this many usual ones go through a scratch file.
OVERSIZE = 3


class Source(NamedTuple):
    """An array without its labels, and how to read part of it."""

    name: Hashable
    dims: tuple[Hashable, ...]
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    chunks: tuple[int, ...]
    """Ones, where it isn't stored in chunks."""
    read: Callable[[Box], NDArray[Any]]
    identity: str | None = None
    """Given where it is all of a file's array, as stored. Any change to the file changes it."""

    @property
    def sizes(self) -> dict[Hashable, int]:
        return dict(zip(self.dims, self.shape, strict=True))

    @property
    def cell_shape(self) -> tuple[int, ...]:
        return tuple(
            n for dim, n in zip(self.dims, self.shape, strict=True) if dim not in SAMPLE_DIMS
        )

    @property
    def column(self) -> list[int]:
        """The least box of whole chunks that holds every draw of a cell."""
        spans = zip(self.dims, self.shape, self.chunks, strict=True)
        return [size if dim in SAMPLE_DIMS else min(chunk, size) for dim, size, chunk in spans]

    @property
    def needs_a_copy(self) -> bool:
        draws = math.prod(self.shape) // max(1, math.prod(self.cell_shape))
        return math.prod(self.column) > max(OVERSIZE * TILE_VALUES, draws, math.prod(self.chunks))


@dataclass(frozen=True)
class Tile:
    """Every draw of some of an array's cells, as (chain, draw, ...)."""

    index: dict[Hashable, slice]
    values: NDArray[Any]


Tiling = Callable[[Source, NDArray[Any] | None], Iterator[Tile]]


def _boxes(shape: Sequence[int], unit: Sequence[int], scale: int = 1) -> Iterator[Box]:
    """Cover `shape` with boxes made of whole units, grown from the last axis to tile size."""
    extent = list(map(min, unit, shape))
    for axis in reversed(range(len(shape))):
        room = max(1, scale * TILE_VALUES // math.prod(extent))
        extent[axis] = min(shape[axis], extent[axis] * room)
    edges = [
        [slice(start, min(start + step, size)) for start in range(0, size, step)]
        for size, step in zip(shape, extent, strict=True)
    ]
    return itertools.product(*edges)


@contextmanager
def _inflated(source: Source) -> Iterator[Source]:
    """An uncompressed copy on disk, so that no chunk is inflated twice."""
    with tempfile.TemporaryDirectory() as folder, h5py.File(Path(folder, "copy"), "w") as file:
        copy = file.create_dataset("draws", source.shape, source.dtype)
        for box in _boxes(source.shape, source.chunks):
            copy[box] = source.read(box)
        yield source._replace(chunks=(1,) * len(source.shape), read=copy.__getitem__)


def tiles_of(
    source: Source, wanted: NDArray[Any] | None = None, way: int = 1, scale: int = 1
) -> Iterator[Tile]:
    """Tiles that end where the file's chunks do. `wanted` flags the cells that must be in one.

    It is looked at anew for each tile. A `way` of -1 gives the last tile first. Tiles are `scale`
    times their usual size.
    """
    if not math.prod(source.shape) or not (wanted is None or wanted.any()):
        return
    if source.needs_a_copy:
        with _inflated(source) as copy:
            yield from tiles_of(copy, wanted, way, scale)
        return
    dims = [dim for dim in source.dims if dim not in SAMPLE_DIMS]
    axes = [source.dims.index(dim) for dim in (*SAMPLE_DIMS, *dims)]
    for box in list(_boxes(source.shape, source.column, scale))[::way]:
        cells = {dim: box[axis] for dim, axis in zip(dims, axes[2:], strict=True)}
        if wanted is None or wanted[tuple(cells.values())].any():
            yield Tile(cells, source.read(box).transpose(axes))


def _slices(
    sources: Sequence[Source], read: Tiling, wanted: NDArray[Any] | None, way: int
) -> Iterator[Job]:
    edges = np.cumsum([0, *(math.prod(source.cell_shape) for source in sources)]).tolist()
    for source, (first, stop) in list(zip(sources, itertools.pairwise(edges), strict=True))[::way]:
        places = np.arange(first, stop).reshape(source.cell_shape)
        own = None if wanted is None else wanted[first:stop].reshape(places.shape)
        for tile in read(source, own):
            positions = np.ravel(places[tuple(tile.index.values())])
            draws = tile.values.reshape(*tile.values.shape[:2], -1)
            step = max(1, JOB_VALUES // draws[:, :, 0].size)
            for start in range(0, positions.size, step)[::way]:
                cut = slice(start, start + step)
                if wanted is None or wanted[positions[cut]].any():
                    yield draws[:, :, cut], positions[cut]
            # The next tile can then have this one's memory.
            del tile, draws


def _joined(jobs: Iterable[Job]) -> Job:
    draws, positions = zip(*jobs, strict=True)
    # Each cell's draws stay together, which makes this a plain copy for an array of one cell.
    by_cell = np.concatenate([part.transpose(2, 0, 1) for part in draws])
    return by_cell.transpose(1, 2, 0), np.concatenate(positions)


def jobs(
    sources: Sequence[Source],
    read: Tiling = tiles_of,
    wanted: NDArray[Any] | None = None,
    way: int = 1,
) -> Iterator[Job]:
    """Large arrays in slices and small ones together. `wanted` flags cells, by position."""
    held: list[Job] = []
    held_values = 0
    for draws, positions in _slices(sources, read, wanted, way):
        if 2 * draws.size >= JOB_VALUES:
            yield draws, positions
        else:
            # A small slice would keep its whole tile in memory.
            held.append((draws.copy(), positions))
            held_values += draws.size
        del draws
        if 2 * held_values >= JOB_VALUES:
            yield _joined(held)
            held, held_values = [], 0
    if held:
        yield _joined(held)
