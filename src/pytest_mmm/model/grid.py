"""A model's geos and periods, and the blocks of draws in which it is worked out."""

from __future__ import annotations

import itertools
import math
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from pytest_mmm.model.cubes import PROBED_DRAWS, Cube, Cubes
from pytest_mmm.model.labels import labels_of, names_of
from pytest_mmm.numerics import Array

# Small enough that a block's temporary arrays stay in the processor's cache.
BLOCK_VALUES = 250_000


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
        self.labels = {dim: labels_of(cells, dim) for dim in self.cells.dims}
        self.periods: pd.Index[Any] = self.labels[time]
        labels = itertools.product(*(names_of(cells, dim) for dim in self.places))
        self.geos = ["/".join(names) for names in labels]

    def shape(self, block: Block) -> tuple[int, int, int]:
        draws, geos = range(self.draws)[block.draws], self.geos[block.geos]
        return len(draws), len(geos), len(self.periods)

    def zeros(self, block: Block) -> Array:
        """As (draw, geo, period). In memory the draws run innermost, as in the terms."""
        draws, *cells = self.shape(block)
        return np.zeros((*cells, draws)).transpose(2, 0, 1)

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
        return Cube(Cubes(self, array), 0)

    def cubes(self, array: xr.DataArray, dim: str) -> Cubes:
        return Cubes(self, array, dim)
