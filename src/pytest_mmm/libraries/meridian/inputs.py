"""Meridian's inputs as one dataset, from a file's data points or from the model in memory."""

from __future__ import annotations

import array
import datetime
import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import xarray as xr

_BY_CHANNEL = ("geo", "time", "channel")
_DIMS = {
    "total_spend": ("channel",),
    "population": ("geo",),
    "controls": ("geo", "time", "control"),
    "kpi": ("geo", "time"),
    "revenue_per_kpi": ("geo", "time"),
}
# A grid may have up to this many cells for each value.
_SPARSEST = 4


class _Cells:
    """Runs of values along the last dimension, kept compactly: a panel has millions."""

    def __init__(self) -> None:
        self.values = array.array("d")
        self._runs: list[tuple[tuple[str, ...], tuple[str, ...]]] = []
        self._seen: dict[tuple[str, ...], tuple[str, ...]] = {}

    def add(self, where: tuple[str, ...], run: Mapping[str, float]) -> None:
        if names := tuple(run):
            self._runs.append((where, self._seen.setdefault(names, names)))
            self.values.extend(run.values())

    def as_grid(self, dims: tuple[str, ...]) -> xr.DataArray:
        wheres, names = zip(*self._runs, strict=True)
        columns = [*zip(*wheres, strict=True), [name for run in self._seen for name in run]]
        labels = [{name: at for at, name in enumerate(dict.fromkeys(own))} for own in columns]
        if math.prod(shape := [len(own) for own in labels]) > _SPARSEST * len(self.values):
            raise ValueError("its data points don't form a grid of geos and dates")
        lengths = [len(run) for run in names]
        leading = zip(labels[:-1], columns[:-1], strict=True)
        places = [np.repeat([own[name] for name in column], lengths) for own, column in leading]
        last = {run: np.array([labels[-1][name] for name in run]) for run in self._seen}
        grid = np.full(shape, np.nan)
        grid[*places, np.concatenate([last[run] for run in names])] = self.values
        return xr.DataArray(grid, dict(zip(dims, map(list, labels), strict=True)), dims)


def _stored_inputs(points: Iterable[Any]) -> dict[str, xr.DataArray]:
    cells: dict[str, _Cells] = defaultdict(_Cells)
    for point in points:
        media = {channel.name: channel for channel in point.media}
        reached = {channel.name: channel for channel in point.reach_frequency}
        channels = media | reached
        if not point.HasField("geo"):
            cells["total_spend"].add((), {name: own.spend for name, own in channels.items()})
            continue
        start, place = point.interval.start, point.geo
        geo, date = where = (
            place.name,
            datetime.date(start.year, start.month, start.day).isoformat(),
        )
        cells["population"].add((), {geo: place.population or place.rounded})
        cells["controls"].add(
            where, {c.name: c.value for c in (*point.controls, *point.treatments)}
        )
        shown = {name: own.metric.value for name, own in media.items()}
        cells["exposure"].add(where, shown | {name: own.reach for name, own in reached.items()})
        cells["frequency"].add(where, {name: own.frequency for name, own in reached.items()})
        paid = {name: own.spend for name, own in channels.items() if own.HasField("spend")}
        cells["spend"].add(where, paid)
        if point.HasField("kpi"):
            kpi = point.kpi
            outcome = kpi.revenue if kpi.HasField("revenue") else kpi.non_revenue
            cells["kpi"].add((geo,), {date: outcome.value})
            if outcome.HasField("revenue_per_kpi"):
                cells["revenue_per_kpi"].add((geo,), {date: outcome.revenue_per_kpi})
    return {
        name: own.as_grid(_DIMS.get(name, _BY_CHANNEL)) for name, own in cells.items() if own.values
    }


def _live_inputs(data: Any) -> dict[str, xr.DataArray]:
    def gather(dim: str, *names: str) -> list[xr.DataArray]:
        arrays = [a for name in names if (a := getattr(data, name, None)) is not None]
        timed = [a.rename(media_time="time") if "media_time" in a.dims else a for a in arrays]
        return [a.rename({a.dims[-1]: dim}) for a in timed]

    spend = gather("channel", "media_spend", "rf_spend")
    parts = {
        "exposure": gather("channel", "media", "reach", "organic_media", "organic_reach"),
        "frequency": gather("channel", "frequency", "organic_frequency"),
        "controls": gather("control", "controls", "non_media_treatments"),
        "spend": [array for array in spend if array.ndim > 1],
        "total_spend": [array for array in spend if array.ndim == 1],
    }
    inputs = {k: xr.concat(v, str(v[0].dims[-1]), join="outer") for k, v in parts.items() if v}
    for name in ("kpi", "revenue_per_kpi", "population"):
        if (array := getattr(data, name, None)) is not None:
            inputs[name] = array
    return inputs


def _joined(inputs: Mapping[str, xr.DataArray]) -> xr.Dataset:
    """One dataset over all dates, those of the media before the first KPI included."""
    return xr.Dataset(dict(zip(inputs, xr.align(*inputs.values(), join="outer"), strict=True)))


def of_points(points: Iterable[Any]) -> xr.Dataset:
    return _joined(_stored_inputs(points))


def of_model(model: Any) -> xr.Dataset:
    return _joined(_live_inputs(model.input_data))
