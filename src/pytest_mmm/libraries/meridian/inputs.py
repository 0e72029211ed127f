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

from pytest_mmm.numerics import Array

Column = tuple[str, str]
"""An input, and the channel or control, where it has several."""

_LAST_DIM = {
    "controls": "control",
    "exposure": "channel",
    "frequency": "channel",
    "spend": "channel",
}
# A grid may have up to this many cells for each value.
_SPARSEST = 4


class _Rows:
    """Points that have the same columns, kept compactly: a panel has millions of values."""

    def __init__(self) -> None:
        self.geos, self.dates, self.values = array.array("q"), array.array("q"), array.array("d")


def _row(point: Any) -> dict[Column, float]:
    row = {("controls", own.name): own.value for own in (*point.controls, *point.treatments)}
    for own in point.media:
        row["exposure", (name := own.name)] = own.metric.value
        if own.HasField("spend"):
            row["spend", name] = own.spend
    for own in point.reach_frequency:
        row["exposure", (name := own.name)], row["frequency", name] = own.reach, own.frequency
        if own.HasField("spend"):
            row["spend", name] = own.spend
    if point.HasField("kpi"):
        kpi = point.kpi
        outcome = kpi.revenue if kpi.HasField("revenue") else kpi.non_revenue
        row["kpi", ""] = outcome.value
        if outcome.HasField("revenue_per_kpi"):
            row["revenue_per_kpi", ""] = outcome.revenue_per_kpi
    return row


def _as_grid(
    variable: str, columns: Mapping[str, list[tuple[_Rows, Array]]], geos: Array, dates: Array
) -> xr.DataArray:
    """Over the geos and dates in which it has any value."""
    parts = [part for own in columns.values() for part in own]
    tables = dict.fromkeys(rows for rows, _ in parts)
    in_geos = np.unique(np.concatenate([rows.geos for rows in tables]))
    on_dates = np.unique(np.concatenate([rows.dates for rows in tables]))
    shape = in_geos.size, on_dates.size, len(columns)
    if math.prod(shape) > _SPARSEST * sum(values.size for _, values in parts):
        raise ValueError("its data points don't form a grid of geos and dates")
    places = {t: (in_geos.searchsorted(t.geos), on_dates.searchsorted(t.dates)) for t in tables}
    grid = np.full(shape, np.nan)
    for at, own in enumerate(columns.values()):
        for rows, values in own:
            grid[*places[rows], at] = values
    labels = {"geo": geos[in_geos].tolist(), "time": dates[on_dates].tolist()}
    if variable not in _LAST_DIM:
        return xr.DataArray(grid[:, :, 0], labels, tuple(labels))
    labels[_LAST_DIM[variable]] = list(columns)
    return xr.DataArray(grid, labels, tuple(labels))


def _stored_inputs(points: Iterable[Any]) -> dict[str, xr.DataArray]:
    tables: dict[tuple[Column, ...], _Rows] = defaultdict(_Rows)
    geos: dict[str, int] = {}
    dates: dict[tuple[int, int, int], int] = {}
    population: dict[str, float] = {}
    total_spend: dict[str, float] = {}
    for point in points:
        if not point.HasField("geo"):
            total_spend |= {own.name: own.spend for own in (*point.media, *point.reach_frequency)}
            continue
        start, place, row = point.interval.start, point.geo, _row(point)
        population[geo := place.name] = place.population or place.rounded
        rows = tables[tuple(row)]
        rows.geos.append(geos.setdefault(geo, len(geos)))
        rows.dates.append(dates.setdefault((start.year, start.month, start.day), len(dates)))
        rows.values.extend(row.values())

    found: dict[str, dict[str, list[tuple[_Rows, Array]]]] = defaultdict(lambda: defaultdict(list))
    for columns, rows in tables.items():
        by_column = np.reshape(rows.values, (len(rows.geos), len(columns))).T
        for (variable, name), values in zip(columns, by_column, strict=True):
            found[variable][name].append((rows, values))
    days = [datetime.date(*date).isoformat() for date in dates]
    labels = np.array(list(geos), object), np.array(days, object)
    inputs = {variable: _as_grid(variable, own, *labels) for variable, own in found.items()}
    for variable, dim, own in (
        ("population", "geo", population),
        ("total_spend", "channel", total_spend),
    ):
        if own:
            inputs[variable] = xr.DataArray(np.fromiter(own.values(), float), {dim: list(own)}, dim)
    return inputs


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
