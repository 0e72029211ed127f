"""Google Meridian's .binpb files and its fitted model, with the inputs that they hold."""

from __future__ import annotations

import datetime
import io
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from pytest_mmm.errors import TraceError
from pytest_mmm.io.base import SAVE_AGAIN, Fit, LazyGroups, Stored, reading
from pytest_mmm.io.memory import fit_of
from pytest_mmm.libraries.meridian.options import live_options

KIND = "Meridian file"
INPUTS = "marketing_data"
SPEC = "meridian_spec"
MAX_BYTES = 2**31  # Protobuf's own limit.


def _as_grid(cells: Mapping[tuple[str, ...], float], dims: tuple[str, ...]) -> xr.DataArray:
    labels = [list(dict.fromkeys(column)) for column in zip(*cells, strict=True)]
    if np.prod([len(column) for column in labels], dtype=float) > 4 * len(cells):
        raise ValueError("its data points don't form a grid of geos and dates")
    places = [
        pd.Index(a).get_indexer(b) for a, b in zip(labels, zip(*cells, strict=True), strict=True)
    ]
    grid = np.full([len(column) for column in labels], np.nan)
    grid[tuple(places)] = list(cells.values())
    return xr.DataArray(grid, dict(zip(dims, labels, strict=True)), dims)


def _stored_inputs(points: Iterable[Any]) -> dict[str, xr.DataArray]:
    cells: dict[str, dict[tuple[str, ...], float]] = defaultdict(dict)
    for point in points:
        channels = (*point.media, *point.reach_frequency)
        if not point.HasField("geo"):
            cells["total_spend"] |= {(channel.name,): channel.spend for channel in channels}
            continue
        start, geo = point.interval.start, point.geo.name
        where = (geo, datetime.date(start.year, start.month, start.day).isoformat())
        cells["population"][geo,] = point.geo.population or point.geo.rounded
        for control in (*point.controls, *point.treatments):
            cells["controls"][*where, control.name] = control.value
        for channel in point.media:
            cells["exposure"][*where, channel.name] = channel.metric.value
        for channel in point.reach_frequency:
            cells["exposure"][*where, channel.name] = channel.reach
            cells["frequency"][*where, channel.name] = channel.frequency
        for channel in channels:
            if channel.HasField("spend"):
                cells["spend"][*where, channel.name] = channel.spend
        if point.HasField("kpi"):
            outcome = point.kpi.revenue if point.kpi.HasField("revenue") else point.kpi.non_revenue
            cells["kpi"][where] = outcome.value
            if outcome.HasField("revenue_per_kpi"):
                cells["revenue_per_kpi"][where] = outcome.revenue_per_kpi
    dims = {
        "total_spend": ("channel",),
        "population": ("geo",),
        "controls": ("geo", "time", "control"),
        "kpi": ("geo", "time"),
        "revenue_per_kpi": ("geo", "time"),
    }
    by_channel = ("geo", "time", "channel")
    return {
        name: _as_grid(cell, dims.get(name, by_channel)) for name, cell in cells.items() if cell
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


def from_file(source: Stored) -> Fit:
    # Imported here because protobuf costs every other format's start-up 30 ms.
    from pytest_mmm.libraries.meridian.schema import parse_kernel
    from pytest_mmm.libraries.meridian.stored_options import stored_options

    if source.path.stat().st_size > MAX_BYTES:
        raise TraceError(f"{source.label} is over protobuf's limit of 2 GB.", SAVE_AGAIN)
    with reading(source.label, KIND):
        kernel = parse_kernel(source.path.read_bytes())
        if not kernel.model.type_url.endswith("MeridianModel"):
            cause = f"{source.label} holds no Meridian model."
            raise TraceError(cause, "Save it with meridian_serde.save_meridian.")
        stored = kernel.model.value.inference
        others = {group.name: group for group in stored.others}
        names = [name for name in ("posterior", "prior") if stored.HasField(name)]
        options = stored_options(kernel)

    def open_group(name: str) -> xr.Dataset:
        with reading(source.label, KIND):
            if name == INPUTS:
                return _joined(_stored_inputs(kernel.data.points))
            content = others[name].netcdf if name in others else getattr(stored, name)
            return xr.load_dataset(io.BytesIO(content), engine="scipy", decode_timedelta=False)

    return Fit(LazyGroups([*names, *others, INPUTS], open_group), {SPEC: options})


def from_model(model: Any) -> Fit:
    fit = fit_of(model, "inference_data")
    if not hasattr(model, "input_data"):
        return fit

    groups = {**fit.groups, INPUTS: _joined(_live_inputs(model.input_data))}
    return Fit(groups, {SPEC: live_options(model)})
