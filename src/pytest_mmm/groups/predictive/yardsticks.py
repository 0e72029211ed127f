"""What a holdout is measured against: a naive forecast, and the misses that chance brings."""

from __future__ import annotations

import math
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from pytest_mmm.errors import EvidenceError, MissingEvidence
from pytest_mmm.groups.predictive.limits import NOMINAL_COVERAGE
from pytest_mmm.groups.predictive.scoring import Scored, residual_autocorrelation, scored
from pytest_mmm.model.labels import is_dated, labels_of, time_dim
from pytest_mmm.model.series import over_time
from pytest_mmm.model.trace import Trace
from pytest_mmm.numerics import Array, forecasts
from pytest_mmm.numerics.normal_scores import critical_score
from pytest_mmm.numerics.scores import root_mean_square

# Errors that go together more than this are a fault of the model, and excuse nothing further.
MAX_CORRELATION = 0.7
MISS_RATE = 1 - NOMINAL_COVERAGE
_HALF_WIDTH_IN_SDS = critical_score(MISS_RATE)
# A normal error is over twice the half width once in 1,000 times. However errors are correlated,
# most of them are so at most twice as often.
_CHANCE_THAT_MOST_ARE_FAR = 0.002


def _frame(trace: Trace, found: Scored, values: Array, counted: Array) -> pd.DataFrame:
    flags, frame = (over_time(trace, found.cells, v) for v in (counted * 1.0, values))
    return frame.where(flags > 0)


def _correlations(trace: Trace) -> tuple[float, float]:
    """Of the fit's residuals, in time and between geos. A holdout's own would excuse its bias."""
    with suppress(EvidenceError):
        own = scored(trace)
        residuals = _frame(trace, own, own.observed - own.mean, own.counted).to_numpy(float)
        found = residual_autocorrelation(trace)[0], forecasts.shared_correlation(residuals)
        in_time, in_space = np.nan_to_num(found).clip(0, MAX_CORRELATION).tolist()
        return in_time, in_space
    return 0.0, 0.0


def _forecast_autocorrelation(trace: Trace, found: Scored) -> float:
    """How the forecast's own draws go together from one held-out period to the next."""
    cells = _frame(trace, found, np.arange(found.counted.size), found.counted).to_numpy(float)
    are_pairs = np.isfinite(cells[1:] + cells[:-1])
    standard = (found.paths - found.paths.mean(axis=0)) / found.paths.std(axis=0)
    first, second = (standard[:, side[are_pairs].astype(int)] for side in (cells[:-1], cells[1:]))
    mean = np.nansum(first * second) / max(first.size, 1)
    return float(np.clip(mean, 0, MAX_CORRELATION))


def _history(trace: Trace, found: Scored, periods: pd.Index[Any]) -> tuple[Array, Array]:
    """The training target by the holdout's series, and where in it each of `periods` falls."""
    if not found.counted.all():
        history = _frame(trace, found, found.observed, ~found.counted)
        return history.to_numpy(float), np.arange(len(history))
    target, cells = trace.layout.observations.target(), found.cells
    places = [dim for dim in cells.dims if dim != time_dim(cells)]
    if set(places) != set(target.dims) - {time_dim(target)}:
        raise MissingEvidence("The holdout's series are not those of the fit.")
    for dim in places:
        known, wanted = labels_of(target, dim), labels_of(cells, dim)
        if not (known.is_unique and wanted.isin(known).all()):
            raise MissingEvidence("The holdout has a series that the fit lacks.")
        target = target.isel({dim: known.get_indexer(wanted)})
    target = target.transpose(..., *places)
    history = over_time(trace, target, target.values.ravel())
    if is_dated(history.index) and is_dated(periods):
        return history.to_numpy(float), np.asarray(history.index.searchsorted(periods))
    return history.to_numpy(float), np.full(len(periods), len(history))


def against_naive(trace: Trace, found: Scored) -> dict[str, Any]:
    """The naive forecast's figures of a HoldoutReport. All are NaN where there can be none."""
    with suppress(EvidenceError), np.errstate(all="ignore"):
        frame = _frame(trace, found, found.observed, found.counted)
        errors = _frame(trace, found, found.observed - found.mean, found.counted).to_numpy(float)
        history, origins = _history(trace, found, frame.index)
        if history.shape[1] == frame.shape[1]:
            naive = frame.to_numpy(float) - forecasts.naive_forecast(history, origins)
            is_held = np.isfinite(errors)
            if is_held.any() and np.isfinite(naive[is_held]).all():
                rmse = root_mean_square(naive[is_held])
                spreads = np.broadcast_to(pd.DataFrame(history).std(ddof=0), errors.shape)
                low, high = found.interval(NOMINAL_COVERAGE)[:, found.counted]
                width = np.float64(root_mean_square(high - low) / (2 * _HALF_WIDTH_IN_SDS))
                in_time = max(_correlations(trace)[0], _forecast_autocorrelation(trace, found))
                return {
                    "naive_rmse": rmse,
                    "naive_p_value": forecasts.worse_p_value(errors, naive, in_time),
                    "relative_width": float(width / max(rmse, root_mean_square(spreads[is_held]))),
                }
    return dict.fromkeys(("naive_rmse", "naive_p_value", "relative_width"), math.nan)


def coverage_p_value(trace: Trace, found: Scored) -> float:
    """The chance that sound intervals miss as often, or as far, where misses come in runs."""
    observed = found.observed[found.counted]
    low, high = found.interval(NOMINAL_COVERAGE)[:, found.counted]
    with np.errstate(all="ignore"):
        excess = np.maximum(low - observed, observed - high)
        are_far = np.mean(excess > (high - low) / 2) > 0.5
    paths = found.paths[:, found.counted]
    misses = np.count_nonzero((paths < low) | (paths > high), axis=1)
    inflation = float(misses.var()) / (observed.size * MISS_RATE * NOMINAL_COVERAGE)
    with suppress(EvidenceError):
        is_held = over_time(trace, found.cells, found.counted * 1.0).to_numpy() > 0
        inflation = max(inflation, forecasts.clustering(is_held, *_correlations(trace)))
    chance = forecasts.misses_p_value(int((excess > 0).sum()), observed.size, MISS_RATE, inflation)
    return min(chance, _CHANCE_THAT_MOST_ARE_FAR) if are_far else chance
