"""A ModelSpec, from its protobuf message."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
import pandas as pd

from pytest_mmm.libraries.meridian.options import Options, Span
from pytest_mmm.libraries.meridian.schema import unknown_options
from pytest_mmm.numerics import Array

_DEFAULT_MAX_LAG = 8
_MAX = 2  # Of the functions that give a treatment's baseline. The other is the minimum.
_NOT_REPRODUCED = ("changepoints", "force_nonnegative_aggregate_baseline")


def _mask(tensor: Any) -> Array:
    shape = [axis.size for axis in tensor.shape.axes]
    if tensor.content:
        # Zero is all zero bytes in every dtype.
        cells = np.frombuffer(tensor.content, np.uint8).reshape(math.prod(shape), -1)
        return np.asarray(cells.any(axis=1)).reshape(shape)
    listed = [*tensor.bools, *tensor.ints, *tensor.longs, *tensor.floats, *tensor.doubles]
    return np.array(listed, bool).reshape(shape)


def _span(names: Any, interval: Any) -> Span:
    def date(end: str, otherwise: pd.Timestamp) -> pd.Timestamp:
        day = getattr(interval, end)
        return pd.Timestamp(day.year, day.month, day.day) if interval.HasField(end) else otherwise

    return Span(tuple(names), date("start", pd.Timestamp.min), date("end", pd.Timestamp.max))


def _selection(spec: Any, as_mask: str, as_dates: str) -> Array | list[Span] | None:
    """The mask wins where there are both, as in Meridian."""
    if spec.HasField(as_mask):
        return _mask(getattr(spec, as_mask))
    if not spec.HasField(as_dates):
        return None
    dates = getattr(spec, as_dates)
    named = (*dates.by_name.entries, *dates.drawn.entries)
    spans = [_span(entry.names, interval) for entry in named for interval in entry.intervals]
    return spans + [_span((), interval) for interval in dates.for_all.intervals]


def _chosen(spec: Any, as_mask: str, as_names: str) -> Array | list[str]:
    if spec.HasField(as_mask):
        return _mask(getattr(spec, as_mask))
    return list(getattr(spec, as_names))


def _baseline(stored: Any) -> float | str:
    if stored.HasField("value"):
        return float(stored.value)
    return "max" if stored.function == _MAX else "min"


def stored_options(model: Any, first_point: Any) -> Options:
    spec, version = model.spec, str(model.version)
    unset_lag = None if version.startswith("1.") else _DEFAULT_MAX_LAG
    named = {entry.name: _baseline(entry.baseline) for entry in spec.named_baselines}
    unknown = [f"number {number} of its Hyperparameters" for number in unknown_options(spec)]
    return Options(
        hill_before_adstock=spec.hill_before_adstock,
        max_lag=spec.max_lag if spec.HasField("max_lag") else unset_lag,
        decay=spec.decay or {entry.channel: entry.choice for entry in spec.decays.entries},
        saturation=spec.saturation or {e.channel: e.choice for e in spec.saturations.entries},
        calibration={
            "m": _selection(spec, "roi_calibration_period", "roi_calibration"),
            "rf": _selection(spec, "rf_roi_calibration_period", "rf_roi_calibration"),
        },
        holdout=_selection(spec, "holdout_id", "holdout"),
        population_scaled={
            "c": _chosen(spec, "control_population_scaling_id", "population_scaled_controls"),
            "n": _chosen(
                spec, "non_media_population_scaling_id", "population_scaled_non_media_channels"
            ),
        },
        baselines=named or [_baseline(stored) for stored in spec.baselines] or None,
        unsupported=[name for name in _NOT_REPRODUCED if getattr(spec, name)] + unknown,
        version=version,
        truncates_reach=True,
        rounds_population=first_point is None or not first_point.geo.HasField("population"),
    )
