"""Labelled arrays, laid out over a model's geos and periods as (draw, geo, period)."""

from __future__ import annotations

import math
import threading
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from pytest_mmm.errors import EvidenceError
from pytest_mmm.io.tiling import SAMPLE_DIMS, TILE_VALUES
from pytest_mmm.model.effects import is_sampled
from pytest_mmm.model.labels import SAVE_AS_SAMPLED, labels_of, names_of, position_of
from pytest_mmm.model.shelf import Shelf, is_large
from pytest_mmm.numerics import Array

if TYPE_CHECKING:
    from pytest_mmm.model.grid import Block, Grid

# Enough to catch any difference in the model, and few enough to cost nothing.
PROBED_DRAWS = 8
# A series of draws is held if it has no more than a tile for each label, and this many in all.
_HELD_TILES = 4


@dataclass(frozen=True)
class Cube:
    """`cube[block]` is (draw, geo, period), with an axis of 1 where the array doesn't vary."""

    among: Cubes
    position: int

    def __getitem__(self, block: Block) -> Array:
        return self.among.read(self.position, block)


class Cubes:
    """A cube for each label of `dim`, or one that all labels share if the array lacks it.

    Geos and periods are matched by label. Any other dimension must have been selected away.
    """

    def __init__(self, grid: Grid, array: xr.DataArray, dim: str = "_label") -> None:
        self._grid, self._array, self._dim = grid, array, dim
        self._dims = (dim, *SAMPLE_DIMS, *grid.places, grid.time)
        if strays := [str(own) for own in array.dims if own not in self._dims]:
            cause = f"{array.name} has the dimension {strays[0]}, which the target lacks."
            raise EvidenceError(cause, "Save it over the same dimensions as the target.")
        self.name, self.varies_over_time = array.name, grid.time in array.dims
        self.chains, self.draws = (array.sizes.get(own, 1) for own in SAMPLE_DIMS)
        self._labels = names_of(array, dim) if dim in array.dims else None
        self._order = {own: self._positions(own) for own in grid.labels if own in array.dims}
        self._places = self._places_of_geos()
        self._held: Array | None = None
        self._shelf: Shelf | None = None
        self._lock = threading.Lock()
        if not (is_sampled(array) and is_large(array)):
            self._held = self._laid_out()
        elif not self.varies_over_time:
            self._shelf = Shelf(array, [own for own in (dim, *grid.places) if own in array.dims])

    def of(self, label: str) -> Cube:
        if self._labels is None:
            return Cube(self, 0)
        return Cube(self, position_of(label, self._labels, self.name, self._dim))

    def _positions(self, dim: Hashable) -> Array:
        wanted, held = self._grid.labels[dim], labels_of(self._array, dim)
        if dim not in self._array.coords and len(held) == len(wanted):
            return np.arange(len(held))
        if not held.is_unique or ((positions := held.get_indexer(wanted)) < 0).any():
            cause = f"{self.name} doesn't have one value for each {dim} of the target."
            raise EvidenceError(cause, SAVE_AS_SAMPLED)
        return np.asarray(positions)

    def _places_of_geos(self) -> dict[Hashable, Array]:
        """Each geo's position along each of the array's dimensions of place."""
        grid = self._grid
        indices = zip(grid.places, np.indices(grid.cells.shape[:-1]), strict=True)
        return {dim: self._order[dim][at.ravel()] for dim, at in indices if dim in self._order}

    def _laid_out(self) -> Array:
        """As (label, chain, draw, geo, period), in memory."""
        variable = self._array.variable
        # Labels that are already in order are left alone, which spares a copy.
        shuffles = {
            dim: positions
            for dim, positions in self._order.items()
            if not np.array_equal(positions, np.arange(variable.sizes[dim]))
        }
        ordered = xr.Variable(variable.dims, variable.values).isel(shuffles)
        values = np.asarray(ordered.set_dims(self._dims).values, float)
        if not is_large(self._array):  # Draws innermost, as in the model's terms.
            values = np.moveaxis(np.ascontiguousarray(np.moveaxis(values, 2, -1)), -1, 2)
        if self._places:
            places = self._grid.cells.shape[:-1]
            values = np.broadcast_to(values, (*values.shape[:3], *places, values.shape[-1]))
        return values.reshape(*values.shape[:3], math.prod(values.shape[3:-1]), values.shape[-1])

    @cached_property
    def _cells(self) -> tuple[int, list[int]]:
        """How many each label has on the shelf, and which of those is each geo's."""
        shape = [self._array.sizes[dim] for dim in self._places]
        offsets = (
            np.ravel_multi_index(tuple(self._places.values()), shape).tolist() if shape else [0]
        )
        return math.prod(shape), offsets

    def _from_the_shelf(self, shelf: Shelf, position: int, block: Block) -> Array:
        cells_of_label, offsets = self._cells
        wanted = offsets[block.geos] if self._places else offsets
        first, start = min(wanted), position * cells_of_label
        values = shelf.cells(start + first, start + max(wanted) + 1)[:, block.chain, block.draws]
        return (values if len(wanted) == 1 else values[np.subtract(wanted, first)]).T[..., None]

    def _from_the_save(self, position: int, block: Block) -> Array:
        cut: dict[Hashable, Any] = {self._dim: position, "chain": block.chain, "draw": block.draws}
        picks: dict[Hashable, Any] = {self._grid.time: self._order[self._grid.time]}
        for dim, at in self._places.items():
            held = at[block.geos]
            cut[dim] = slice(held.min(), held.max() + 1)
            picks[dim] = xr.Variable("_geo", held - held.min())
        part = self._array.variable.isel(cut, missing_dims="ignore")
        picked = xr.Variable(part.dims, part.values).isel(picks)
        return np.asarray(picked.set_dims(("draw", "_geo", self._grid.time)).values, float)

    def _held_series(self, block: Block) -> Array | None:
        """A large one is often only probed, and may be as large as the trace."""
        room = TILE_VALUES * min(self._array.sizes.get(self._dim, 1), _HELD_TILES)
        if self._array.size > room or self._grid.shape(block)[0] <= PROBED_DRAWS:
            return None
        with self._lock:
            if self._held is None:
                self._held = self._laid_out()
        return self._held

    def read(self, position: int, block: Block) -> Array:
        if self._shelf is not None:
            return self._from_the_shelf(self._shelf, position, block)
        if (values := self._held_series(block) if self._held is None else self._held) is None:
            return self._from_the_save(position, block)
        chain: Array = values[position, block.chain if values.shape[1] > 1 else 0]
        draws = chain[block.draws] if chain.shape[0] > 1 else chain
        return draws[:, block.geos] if draws.shape[1] > 1 else draws
