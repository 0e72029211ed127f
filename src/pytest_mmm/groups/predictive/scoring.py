"""How well the predictions match what was observed."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
import xarray as xr

from pytest_mmm.errors import PolicyError
from pytest_mmm.findings import Record
from pytest_mmm.groups.predictive import holdout
from pytest_mmm.groups.predictive.limits import NOMINAL_COVERAGE
from pytest_mmm.groups.predictive.pairing import Pair, pair, scale_by_cell
from pytest_mmm.io.tiles import scan
from pytest_mmm.model.memo import Arrays
from pytest_mmm.model.series import over_time
from pytest_mmm.model.trace import Trace
from pytest_mmm.model.values import Scaling
from pytest_mmm.numerics import Array, scores

LEVELS = (0.5, NOMINAL_COVERAGE)
SUMMARY = (
    "scale",
    "num_observations",
    "rmse",
    "mae",
    "residual_mean",
    "residual_std",
    "nrmse",
    "nmae",
    "crps",
)


@dataclass(frozen=True)
class PredictiveReport(Record):
    scale: Literal["original", "model"]
    num_observations: int
    num_unscored: int
    rmse: float
    mae: float
    residual_mean: float
    residual_std: float
    nrmse: float
    nmae: float
    crps: float
    r2: float
    mape: float
    coverage: dict[str, float]


@dataclass(frozen=True)
class Scored:
    """Each observation's scores, flat, in the order of `cells`."""

    cells: xr.DataArray
    original_scale: bool
    levels: tuple[float, ...]
    observed: Array
    mean: Array
    crps: Array
    bounds: Array

    def interval(self, level: float) -> Array:
        """Rows of lower and upper ends."""
        return np.asarray(self.bounds[2 * self.levels.index(level) :][:2])


def coverage_levels(coverage: float | Sequence[float] | None) -> tuple[float, ...]:
    levels = () if coverage is None else tuple(np.atleast_1d(coverage).tolist())
    if not all(isinstance(level, float) and 0 < level < 1 for level in levels):
        raise PolicyError(f"coverage is {coverage!r}.", "Give levels between 0 and 1, such as 0.9.")
    return levels


def _score(paired: Pair, original_scale: bool, levels: Sequence[float]) -> Arrays:
    scaling, observed = paired.scaling, paired.observed.values.ravel()
    scale = scale_by_cell(scaling, paired.observed)
    convert = scaling.to_target if original_scale else scaling.to_model
    must_convert = paired.draws_are_scaled == original_scale and not scaling.is_identity
    probabilities = [(1 + side * level) / 2 for level in levels for side in (-1, 1)]
    with np.errstate(all="ignore"):
        observed = observed if original_scale else convert(observed, scale)

    def work(draws: Array, cells: Array) -> Array:
        with np.errstate(all="ignore"):
            values = convert(draws, scale[cells]) if must_convert else draws
        return scores.score(values, observed[cells], probabilities)

    table = np.empty((2 + len(probabilities), observed.size))
    for cells, rows in scan([paired.draws], work, "predictive scores"):
        table[:, cells] = rows
    return {"observed": observed, "mean": table[0], "crps": table[1], "bounds": table[2:]}


def in_sample(trace: Trace) -> Pair:
    def paired() -> Pair:
        layout = trace.layout
        draws = layout.observations.predictions()
        return pair(
            draws,
            layout.observations.target(),
            layout.observations.scaling(),
            layout.observations.predictions_are_scaled(draws),
        )

    return trace.memo.get("in-sample", paired)


def scored(trace: Trace, original_scale: bool = True, coverage: Sequence[float] = ()) -> Scored:
    paired, levels = in_sample(trace), tuple(dict.fromkeys((*LEVELS, *coverage)))
    key = ("scores", original_scale, levels)
    found = trace.memo.arrays(key, lambda: _score(paired, original_scale, levels))
    return Scored(paired.observed, original_scale, levels, **found)


def scored_pair(
    paired: Pair, original_scale: bool = True, coverage: Sequence[float] = ()
) -> Scored:
    levels = tuple(dict.fromkeys((*LEVELS, *coverage)))
    return Scored(paired.observed, original_scale, levels, **_score(paired, original_scale, levels))


def report(found: Scored) -> PredictiveReport:
    observed = found.observed
    with np.errstate(all="ignore"):
        residuals, spread = observed - found.mean, float(np.ptp(observed))
        spread = math.nan if np.isclose(spread, 0) else spread
        rmse, mae = math.sqrt(np.mean(residuals**2)), float(np.mean(abs(residuals)))
        relative = abs(residuals / observed)[observed != 0]
        return PredictiveReport(
            scale="original" if found.original_scale else "model",
            num_observations=observed.size,
            num_unscored=int(np.count_nonzero(~np.isfinite(residuals))),
            rmse=rmse,
            mae=mae,
            residual_mean=float(residuals.mean()),
            residual_std=float(residuals.std()),
            nrmse=rmse / spread,
            nmae=mae / spread,
            crps=float(found.crps.mean()),
            r2=math.nan if math.isnan(spread) else float(1 - rmse**2 / observed.var()),
            mape=float(relative.mean()) if relative.size else math.nan,
            coverage={
                f"{level:g}": scores.coverage(observed, *found.interval(level))
                for level in found.levels
            },
        )


def summary(found: Scored, coverage: Sequence[float]) -> pd.DataFrame:
    whole = report(found)
    row = {name: getattr(whole, name) for name in SUMMARY}
    return pd.DataFrame(
        [row | {f"coverage_{100 * level:g}": whole.coverage[f"{level:g}"] for level in coverage}]
    )


def predictive_summary_from_arrays(
    predicted: xr.DataArray,
    observed: xr.DataArray,
    *,
    coverage: float | Sequence[float] | None = None,
) -> pd.DataFrame:
    """Score predictive draws against observations in the same units, paired by label."""
    paired = pair(*holdout.predictions_first(predicted, observed), Scaling(), scaled=False)
    levels = coverage_levels(coverage)
    return summary(scored_pair(paired, coverage=levels), levels)


def residual_autocorrelation(trace: Trace) -> tuple[float, int]:
    """Lag-one autocorrelation of the residuals in time, and the number of periods."""
    found = scored(trace)
    series = over_time(trace, found.cells, found.observed - found.mean).to_numpy().T
    return scores.autocorrelation(series), series.shape[1]
