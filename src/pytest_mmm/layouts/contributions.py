"""Cuts a stored contribution into pieces by channel and period."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any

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
    in_target_units: Callable[[xr.DataArray], xr.DataArray],
) -> Iterator[Piece]:
    """`in_target_units` converts one labelled tile. Geos are then summed."""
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
            part = in_target_units(xr.DataArray(tile.values, labels, (*SAMPLE_DIMS, *dims)))
            total = part.sum(geos, skipna=False, dtype=float) if geos else part
            values = total.transpose(by_channel, *SAMPLE_DIMS, by_time).values
            for position, draws in enumerate(values, start=tile.index[by_channel].start):
                yield Piece(names[position], dates[tile.index[by_time]], draws)
            progress.advance(tile.values[0, 0].size)
