"""A stored contribution by channel and period, in the target's units and summed over geos."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from pytest_mmm.errors import EvidenceError
from pytest_mmm.io.tiles import cell_count, cell_dims, is_chunked, source_of, tiles
from pytest_mmm.io.tiling import SAMPLE_DIMS, TILE_VALUES
from pytest_mmm.model.effects import channel_dim, channel_positions
from pytest_mmm.model.grid import BLOCK_VALUES
from pytest_mmm.model.labels import time_dim
from pytest_mmm.model.values import Piece, Summed
from pytest_mmm.numerics import Array
from pytest_mmm.workers import Progress

Index = Mapping[Hashable, slice]
_ALL = slice(None)


class Sums(NamedTuple):
    """As (channel, chain, draw) and (channel, period)."""

    by_draw: Array
    by_period: Array


class StoredContribution:
    """In target units, a labelled part is `linear(part, its index) * scale`."""

    def __init__(
        self,
        variable: xr.DataArray,
        channels: Sequence[str],
        periods: Callable[[xr.DataArray, Hashable], pd.Index[Any]],
        scale: xr.DataArray | None = None,
        linear: Callable[[xr.DataArray, Index], xr.DataArray] | None = None,
    ) -> None:
        self.variable, self._linear = variable, linear
        self._given_scale = xr.DataArray(1.0) if scale is None else scale.astype(float)
        self._by_channel = channel_dim(variable, channels)
        self._by_time = time_dim(variable, besides=self._by_channel)
        if self._by_time is None:
            cause = f"{variable.name} has no dimension of time."
            raise EvidenceError(cause, "Label its periods with dates.")
        positions = channel_positions(variable, self._by_channel, channels)
        self._names = {position: name for name, position in positions.items()}
        self._periods = periods(variable, self._by_time)
        self._dims = (*SAMPLE_DIMS, *cell_dims(variable))
        self._channel, self._time = map(self._dims.index, (self._by_channel, self._by_time))

    @cached_property
    def _scale(self) -> Array:
        """Along each of `_dims`, or of 1 where it doesn't vary."""
        scale = self._given_scale
        matched = scale.sel({dim: self.variable[dim].values for dim in scale.dims})
        return np.asarray(matched.variable.set_dims(self._dims).values)

    def _scaled(self, index: Index, values: Array) -> tuple[Array, Array]:
        """Two factors of the contribution. The second is the same in every draw and period."""
        if self._linear:
            coords = self.variable.coords
            cells = ((dim, index[dim]) for dim in self._dims[2:])
            labels = {dim: coords[dim].values[at] for dim, at in cells if dim in coords}
            values = self._linear(xr.DataArray(values, labels, self._dims), index).values
        sizes = zip(self._dims, self._scale.shape, strict=True)
        scale = self._scale[tuple(index.get(dim, _ALL) if n > 1 else _ALL for dim, n in sizes)]
        if scale.shape[self._time] > 1:
            return values * scale, np.ones([1] * scale.ndim)
        return values, scale

    def _in_geos(self, values: Array, scale: Array, *kept: int) -> Array:
        """Scaled and summed in one pass, leaving the channel and then the axes that are `kept`."""
        axes = list(range(len(self._dims)))
        return np.asarray(np.einsum(values, axes, scale, axes, [self._channel, *kept]))

    def __iter__(self) -> Iterator[Piece]:
        for index, values in self._read(by_draw=False):
            first, periods = index[self._by_channel].start, self._periods[index[self._by_time]]
            found = self._in_geos(*self._scaled(index, values), 0, 1, self._time)
            for position, draws in enumerate(found, start=first):
                yield Piece(self._names[position], periods, draws)

    def _runs_of_draws(self) -> Iterator[tuple[Index, Array]]:
        source, (chains, draws) = source_of(self.variable), self.variable.shape[:2]
        step = math.ceil(BLOCK_VALUES / cell_count(self.variable))
        for chain, start in itertools.product(range(chains), range(0, draws, step)):
            samples = slice(chain, chain + 1), slice(start, min(start + step, draws))
            box = (*samples, *(slice(0, size) for size in source.shape[2:]))
            yield dict(zip(self._dims, box, strict=True)), source.read(box)

    def _read(self, by_draw: bool) -> Iterator[tuple[Index, Array]]:
        in_tiles = ((tile.index, tile.values) for tile in tiles(self.variable))
        with Progress("contributions", self.variable.size) as progress:
            for index, values in self._runs_of_draws() if by_draw else in_tiles:
                yield index, values
                progress.advance(values.size)

    def add(self, index: Index, values: Array, sums: Sums) -> None:
        with np.errstate(all="ignore"):
            values, scale = self._scaled(index, np.asarray(values, float))
            shape, time = values.shape, self._time
            # As a product, because NumPy's sum is slow along an axis with few values inside it.
            runs = values.reshape(math.prod(shape[:time]), shape[time], -1)
            by_draw = (np.ones(shape[time]) @ runs).reshape(*shape[:time], 1, *shape[time + 1 :])
            by_period = values.sum(axis=(0, 1), keepdims=True)
            channels, samples = index[self._by_channel], (index.get(d, _ALL) for d in SAMPLE_DIMS)
            sums.by_draw[channels, *samples] += self._in_geos(by_draw, scale, 0, 1)
            sums.by_period[channels, index[self._by_time]] += self._in_geos(by_period, scale, time)

    def no_sums(self) -> Sums:
        samples = [self.variable.sizes[dim] for dim in SAMPLE_DIMS]
        channels = len(self._names)
        return Sums(np.zeros((channels, *samples)), np.zeros((channels, len(self._periods))))

    def labelled(self, sums: Sums) -> list[Summed]:
        return [
            Summed(
                name, self._periods, sums.by_draw[at], sums.by_period[at] / sums.by_draw[at].size
            )
            for at, name in sorted(self._names.items())
            if self.variable.size
        ]

    def summed(self) -> list[Summed]:
        """Whole draws lie together in most files, and are then far quicker to read than tiles."""
        variable, sums = self.variable, self.no_sums()
        is_plain = variable.dims == self._dims and not is_chunked(variable)
        for index, values in self._read(is_plain and 0 < cell_count(variable) <= TILE_VALUES):
            self.add(index, values, sums)
        return self.labelled(sums)
