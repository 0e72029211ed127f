"""Cuts a stored contribution into pieces by channel and period."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from pytest_mmm.errors import EvidenceError
from pytest_mmm.io.tiles import SAMPLE_DIMS, Tile, cell_count, tiles
from pytest_mmm.model.effects import channel_dim, channel_positions
from pytest_mmm.model.labels import time_dim
from pytest_mmm.model.values import Piece
from pytest_mmm.workers import Progress


class StoredContribution:
    """In target units, a labelled tile is `linear(tile) * scale`. Geos are then summed."""

    def __init__(
        self,
        variable: xr.DataArray,
        channels: Sequence[str],
        periods: Callable[[xr.DataArray, Hashable], pd.Index[Any]],
        scale: xr.DataArray | None = None,
        linear: Callable[[xr.DataArray], xr.DataArray] | None = None,
    ) -> None:
        self.variable, self._linear = variable, linear
        self._scale = xr.DataArray(1.0) if scale is None else scale.astype(float)
        self._by_channel = channel_dim(variable, channels)
        self._by_time = time_dim(variable, besides=self._by_channel)
        if self._by_time is None:
            cause = f"{variable.name} has no dimension of time."
            raise EvidenceError(cause, "Label its periods with dates.")
        positions = channel_positions(variable, self._by_channel, channels)
        self._names = {position: name for name, position in positions.items()}
        self._periods = periods(variable, self._by_time)

    def cut(self, tile: Tile) -> Iterator[Piece]:
        coords = self.variable.coords
        labels = {
            dim: coords[dim].values[part] for dim, part in tile.index.items() if dim in coords
        }
        block = xr.DataArray(tile.values, labels, (*SAMPLE_DIMS, *tile.index))
        block = self._linear(block) if self._linear else block
        scale = self._scale.sel({dim: labels[dim] for dim in self._scale.dims})
        # One pass scales and sums the geos, with no copy of the tile.
        axes = {dim: axis for axis, dim in enumerate(block.dims)}
        kept = [axes[dim] for dim in (self._by_channel, *SAMPLE_DIMS, self._by_time)]
        values = np.einsum(
            block.values, list(axes.values()), scale.values, [axes[dim] for dim in scale.dims], kept
        )
        for position, draws in enumerate(values, start=tile.index[self._by_channel].start):
            yield Piece(self._names[position], self._periods[tile.index[self._by_time]], draws)

    def __iter__(self) -> Iterator[Piece]:
        with Progress("contributions", cell_count(self.variable)) as progress:
            for tile in tiles(self.variable):
                yield from self.cut(tile)
                progress.advance(tile.values[0, 0].size)
