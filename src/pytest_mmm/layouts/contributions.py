"""Cuts a stored contribution into pieces by channel and period."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from pytest_mmm.blocks import SAMPLE_DIMS, cell_count, cell_dims, tiles
from pytest_mmm.errors import EvidenceError
from pytest_mmm.layouts.base import Piece
from pytest_mmm.layouts.effects import channel_dim, channel_positions
from pytest_mmm.layouts.labels import time_dim
from pytest_mmm.workers import Progress


def pieces(
    variable: xr.DataArray,
    channels: Sequence[str],
    periods: Callable[[xr.DataArray, Hashable], pd.Index[Any]],
    scale: xr.DataArray | None = None,
    linear: Callable[[xr.DataArray], xr.DataArray] = lambda tile: tile,
) -> Iterator[Piece]:
    """In target units, a labelled tile is `linear(tile) * scale`. Geos are then summed."""
    scale = xr.DataArray(1.0) if scale is None else scale
    by_channel = channel_dim(variable, channels)
    if (by_time := time_dim(variable, besides=by_channel)) is None:
        cause = f"{variable.name} has no dimension of time."
        raise EvidenceError(cause, "Label its periods with dates.")
    names = {i: name for name, i in channel_positions(variable, by_channel, channels).items()}
    dates, dims = periods(variable, by_time), cell_dims(variable)
    geos = [dim for dim in dims if dim not in (by_time, by_channel)]
    with Progress("contributions", cell_count(variable)) as progress:
        for tile in tiles(variable):
            labels = {
                d: variable[d].values[cut] for d, cut in tile.index.items() if d in variable.coords
            }
            part = linear(xr.DataArray(tile.values, labels, (*SAMPLE_DIMS, *dims)))
            weights = scale.sel({dim: labels[dim] for dim in scale.dims}).astype(float)
            # One pass scales and sums the geos, with no copy of the tile.
            axes = {dim: axis for axis, dim in enumerate(part.dims)}
            spread = weights.variable.set_dims({dim: part.sizes[dim] for dim in (*geos, by_time)})
            values = np.einsum(
                part.values,
                list(axes.values()),
                spread.values,
                [axes[dim] for dim in spread.dims],
                [axes[dim] for dim in (by_channel, *SAMPLE_DIMS, by_time)],
            )
            for position, draws in enumerate(values, start=tile.index[by_channel].start):
                yield Piece(names[position], dates[tile.index[by_time]], draws)
            progress.advance(tile.values[0, 0].size)
