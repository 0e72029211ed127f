"""A model's geos and periods, and labelled arrays laid out over them as (draw, geo, period)."""

from __future__ import annotations

import itertools
import math
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from pytest_mmm.errors import EvidenceError
from pytest_mmm.io.tiles import SAMPLE_DIMS, TILE_VALUES
from pytest_mmm.model.labels import labels_of, names_of
from pytest_mmm.numerics import Array

# Small enough that a block's temporary arrays stay in the processor's cache.
BLOCK_VALUES = 250_000
# Enough to catch any difference in the model, and few enough to cost nothing.
PROBED_DRAWS = 8


@dataclass(frozen=True)
class Block:
    """Some draws of one chain, in some geos, over every period."""

    chain: int
    draws: slice
    geos: slice


class Grid:
    """Made from the labelled target. Its dimensions other than time are flattened into geos."""

    def __init__(self, cells: xr.DataArray, time: Hashable, chains: int, draws: int) -> None:
        self.time, self.chains, self.draws = time, chains, draws
        self.places = [dim for dim in cells.dims if dim != time]
        self.cells = cells.transpose(*self.places, time)
        self.periods: pd.Index[Any] = labels_of(cells, time)
        labels = itertools.product(*(names_of(cells, dim) for dim in self.places))
        self.geos = ["/".join(names) for names in labels]

    def shape(self, block: Block) -> tuple[int, int, int]:
        draws, geos = range(self.draws)[block.draws], self.geos[block.geos]
        return len(draws), len(geos), len(self.periods)

    def blocks(self, geos: slice = slice(None), step: int = 1) -> Iterator[Block]:
        """They cover each chain's every `step`th draw."""
        chosen = range(len(self.geos))[geos]
        rows = min(math.ceil(self.draws / step), max(1, BLOCK_VALUES // len(self.periods)))
        width, span = max(1, BLOCK_VALUES // (rows * len(self.periods))), rows * step
        for chain, row in itertools.product(range(self.chains), range(0, self.draws, span)):
            for start in range(chosen.start, chosen.stop, width):
                places = slice(start, min(start + width, chosen.stop))
                yield Block(chain, slice(row, row + span, step), places)

    def step_for(self, values: int, least_draws: int) -> int:
        """How far to thin the draws, to keep about that many values but no fewer draws."""
        kept = max(least_draws, values // self.cells.size)
        return max(1, self.chains * self.draws // kept)

    def probes(self) -> list[Block]:
        """The first chain's first draws and the last chain's last, in all geos."""
        everywhere, size = slice(0, len(self.geos)), min(PROBED_DRAWS, self.draws)
        last = slice(self.draws - size, self.draws)
        return [Block(0, slice(0, size), everywhere), Block(self.chains - 1, last, everywhere)]

    def cube(self, array: xr.DataArray) -> Cube:
        return Cube(self, array)


class Cube:
    """`cube[block]` is (draw, geo, period), with an axis of 1 where the array doesn't vary.

    Geos and periods are matched by label. Any other dimension must have been selected away.
    """

    def __init__(self, grid: Grid, array: xr.DataArray) -> None:
        own = [*grid.places, grid.time]
        if strays := [str(dim) for dim in array.dims if dim not in (*SAMPLE_DIMS, *own)]:
            cause = f"{array.name} has the dimension {strays[0]}, which the target lacks."
            raise EvidenceError(cause, "Save it over the same dimensions as the target.")
        self._grid, self._dims = grid, (*SAMPLE_DIMS, *own)
        self._order = {dim: self._positions(array, dim) for dim in own if dim in array.dims}
        self._variable = array.variable
        # An array over time and draws can be as large as the trace, so it stays on disk.
        self._values = self._laid_out(array.variable) if array.size <= TILE_VALUES else None

    def _positions(self, array: xr.DataArray, dim: Hashable) -> Array:
        wanted, held = labels_of(self._grid.cells, dim), labels_of(array, dim)
        if dim not in array.coords and len(held) == len(wanted):
            return np.arange(len(held))
        if not held.is_unique or ((positions := held.get_indexer(wanted)) < 0).any():
            cause = f"{array.name} doesn't have one value for each {dim} of the target."
            raise EvidenceError(cause, "Save the fit whole, as it was sampled.")
        return np.asarray(positions)

    def _laid_out(self, variable: Any) -> Array:
        """As (chain, draw, geo, period), in memory."""
        # Labels that are already in order are left alone, which spares a copy.
        shuffles = {
            dim: positions
            for dim, positions in self._order.items()
            if not np.array_equal(positions, np.arange(variable.sizes[dim]))
        }
        ordered = xr.Variable(variable.dims, variable.values).isel(shuffles)
        values = np.asarray(ordered.set_dims(self._dims).values, float)
        if any(dim in variable.dims for dim in self._grid.places):
            places = self._grid.cells.shape[:-1]
            values = np.broadcast_to(values, (*values.shape[:2], *places, values.shape[-1]))
        return values.reshape(*values.shape[:2], math.prod(values.shape[2:-1]), values.shape[-1])

    def _read(self, block: Block) -> Array:
        cut: dict[Hashable, Any] = {
            "chain": slice(block.chain, block.chain + 1),
            "draw": block.draws,
        }
        places, sizes = self._grid.places, self._grid.cells.shape[:-1]
        geos = (
            np.unravel_index(np.arange(len(self._grid.geos))[block.geos], sizes) if places else ()
        )
        picks: dict[Hashable, Any] = {}
        for dim, wanted in zip(places, geos, strict=True):
            if dim in self._order:
                held = self._order[dim][wanted]
                cut[dim] = slice(held.min(), held.max() + 1)
                picks[dim] = xr.Variable("_geo", held - held.min())
        if self._grid.time in self._order:
            picks[self._grid.time] = self._order[self._grid.time]
        part = self._variable.isel(cut, missing_dims="ignore")
        picked = xr.Variable(part.dims, part.values).isel(picks)
        return np.asarray(picked.set_dims((*SAMPLE_DIMS, "_geo", self._grid.time)).values[0], float)

    def __getitem__(self, block: Block) -> Array:
        if (values := self._values) is None:
            return self._read(block)
        chain: Array = values[block.chain if values.shape[0] > 1 else 0]
        draws = chain[block.draws] if chain.shape[0] > 1 else chain
        return draws[:, block.geos] if draws.shape[1] > 1 else draws
