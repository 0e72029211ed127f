"""How well the predictions match what was observed."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from pytest_mmm.errors import EvidenceError, MissingEvidence, PolicyError
from pytest_mmm.findings import Record
from pytest_mmm.groups.predictive import drawn, holdout
from pytest_mmm.groups.predictive.limits import NOMINAL_COVERAGE
from pytest_mmm.groups.predictive.pairing import Pair, aligned, pair, scale_by_cell
from pytest_mmm.groups.predictive.samples import of_the_fit
from pytest_mmm.io.tiles import scan
from pytest_mmm.model.expected import Expected, expected_of
from pytest_mmm.model.memo import Arrays
from pytest_mmm.model.response import NoResponseModel
from pytest_mmm.model.series import ROUNDING, over_time
from pytest_mmm.model.trace import Trace
from pytest_mmm.model.values import Scaling
from pytest_mmm.numerics import Array, scores
from pytest_mmm.workers import Progress, in_parallel, thread_count

LEVELS = (0.5, NOMINAL_COVERAGE)
# Enough for a variance to within about a tenth.
MAX_PATHS = 250
# All of a geo's predictions are held at once. Where that allows few geos, threads share each one.
_MAX_VALUES_AT_ONCE = 6_000_000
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
    """How near the predictions are to the observations, and what their intervals cover."""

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


class Scored(NamedTuple):
    """Each observation's scores, flat, in the order of `cells`."""

    cells: xr.DataArray
    original_scale: bool
    levels: tuple[float, ...]
    observed: Array
    mean: Array
    crps: Array
    bounds: Array
    paths: Array
    """A few whole draws as (draw, cell), to show how errors go together. Only with a holdout."""
    counted: Array
    """False for the cells that belong to the other of the fit and its holdout."""

    def interval(self, level: float) -> Array:
        """Rows of lower and upper ends."""
        return np.asarray(self.bounds[2 * self.levels.index(level) :][:2])


def coverage_levels(coverage: float | Sequence[float] | None) -> tuple[float, ...]:
    levels = () if coverage is None else tuple(np.atleast_1d(coverage).tolist())
    if not all(isinstance(level, float) and 0 < level < 1 for level in levels):
        raise PolicyError(f"coverage is {coverage!r}.", "Give levels between 0 and 1, such as 0.9.")
    return levels


def _probabilities(levels: Sequence[float]) -> list[float]:
    return [(1 + side * level) / 2 for level in levels for side in (-1, 1)]


def _rows(draws: Array, observed: Array, levels: Sequence[float], paths: int) -> Array:
    """The scores of each cell, and below them `paths` evenly spaced draws."""
    picks = np.linspace(0, draws.shape[0] * draws.shape[1] - 1, paths).astype(int)
    kept = draws[np.unravel_index(picks, draws.shape[:2])]
    return np.concatenate([scores.score(draws, observed, _probabilities(levels)), kept])


def _columns(observed: Array, table: Array, levels: Sequence[float]) -> Arrays:
    (mean, crps), bounds, paths = np.split(table, [2, 2 + 2 * len(levels)])
    return {"observed": observed, "mean": mean, "crps": crps, "bounds": bounds, "paths": paths}


def _score(paired: Pair, original_scale: bool, levels: Sequence[float], paths: int) -> Arrays:
    scaling, observed = paired.scaling, paired.observed.values.ravel()
    scale = scale_by_cell(scaling, paired.observed)
    convert = scaling.to_target if original_scale else scaling.to_model
    must_convert = paired.draws_are_scaled == original_scale and not scaling.is_identity
    with np.errstate(all="ignore"):
        observed = observed if original_scale else convert(observed, scale)

    def work(draws: Array, cells: Array) -> Array:
        with np.errstate(all="ignore"):
            values = convert(draws, scale[cells]) if must_convert else draws
        return _rows(values, observed[cells], levels, paths)

    table = np.empty((2 + 2 * len(levels) + paths, observed.size))
    for cells, rows in scan([paired.draws], work, "predictive scores"):
        table[:, cells] = rows
    return _columns(observed, table, levels)


def _score_model(
    expected: Expected, scaling: Scaling, levels: Sequence[float], paths: int
) -> Arrays:
    """On the scale that `scaling` turns the target into."""
    grid, is_identity = expected.model.grid, scaling.is_identity
    cells, geos = grid.cells, range(len(grid.geos))
    scale = scale_by_cell(scaling, cells).reshape(len(geos), -1)

    def converted(values: Array, geo: int) -> Array:
        with np.errstate(all="ignore"):
            return values if is_identity else np.asarray(scaling.to_model(values, scale[geo]))

    by_geo = cells.values.astype(float).reshape(len(geos), -1)
    observed = np.stack([converted(by_geo[geo], geo) for geo in geos])

    in_a_geo, cores = grid.chains * grid.draws * len(grid.periods), thread_count()
    at_once = max(1, min(_MAX_VALUES_AT_ONCE // in_a_geo, len(geos), cores))

    def work(geo: int) -> Array:
        draws, mean = drawn.in_geo(expected, geo, threads=cores // at_once)
        rows = _rows(converted(draws, geo), observed[geo], levels, paths)
        if not scaling.log:
            rows[0] = converted(mean, geo)
        return rows

    parts = []
    with Progress("predictive scores", len(geos)) as progress:
        for rows in in_parallel(work, geos, ahead=0, most_threads=at_once):
            parts.append(rows)
            progress.advance()
    return _columns(observed.ravel(), np.concatenate(parts, axis=1), levels)


def _predictions(trace: Trace) -> Pair | Expected:
    """Those that are stored for the training inputs, or else the model to draw them from."""
    layout, observations = trace.layout, trace.layout.observations
    try:
        draws = of_the_fit(layout)
    except MissingEvidence as lack:
        try:
            layout.predictor.require_linear()
        except NoResponseModel:
            raise lack from None
        except EvidenceError as fault:
            raise type(fault)(f"{lack.cause} {fault.cause}", fault.remedy or lack.remedy) from None
        layout.assumptions.add(drawn.ASSUMPTION)
        return expected_of(trace)
    is_scaled = observations.predictions_are_scaled(draws)
    return pair(draws, observations.target(), observations.scaling(), is_scaled)


def _with_usual(coverage: Sequence[float]) -> tuple[float, ...]:
    return tuple(dict.fromkeys((*LEVELS, *coverage)))


def scored(trace: Trace, original_scale: bool = True, coverage: Sequence[float] = ()) -> Scored:
    """Every cell of the target. Those that were held out of the likelihood are not counted."""
    source, levels = trace.memo.get("in-sample", lambda: _predictions(trace)), _with_usual(coverage)
    observations = trace.layout.observations
    if isinstance(source, Pair):
        cells, score = source.observed, partial(_score, source, original_scale, levels)
    else:
        scaling = Scaling() if original_scale else observations.scaling()
        cells, score = source.model.grid.cells, partial(_score_model, source, scaling, levels)
    counted = np.ones(cells.size, bool)
    if (held_out := observations.held_out()) is not None:
        counted = aligned(cells, held_out).values.ravel() == 0
    paths = 0 if counted.all() else MAX_PATHS
    found = trace.memo.arrays(("scores", original_scale, levels), partial(score, paths))
    return Scored(cells, original_scale, levels, counted=counted, **found)


def scored_pair(
    paired: Pair, original_scale: bool = True, coverage: Sequence[float] = ()
) -> Scored:
    levels, counted = _with_usual(coverage), np.ones(paired.observed.size, bool)
    found = _score(paired, original_scale, levels, MAX_PATHS)
    return Scored(paired.observed, original_scale, levels, counted=counted, **found)


def scored_holdout(
    trace: Trace, source: object, original_scale: bool = True, coverage: Sequence[float] = ()
) -> tuple[Scored, int]:
    """The scores of `source`, or of the trace's own holdout, and how many rows were trained on."""
    held_out = trace.layout.observations.held_out() if source is None else None
    if held_out is not None and held_out.any():
        whole = scored(trace, original_scale, coverage)
        return whole._replace(counted=~whole.counted), 0
    with holdout.opened(trace, source) as paired:
        return scored_pair(paired, original_scale, coverage), holdout.seen_in_training(
            trace, paired
        )


def report(found: Scored) -> PredictiveReport:
    if not (counted := found.counted).any():
        raise EvidenceError("Every observation was held out of the fit.", "Hold fewer out.")
    observed = found.observed[counted]
    with np.errstate(all="ignore"):
        residuals, spread = observed - found.mean[counted], float(np.ptp(observed))
        spread = math.nan if spread <= ROUNDING * abs(observed).max() else spread
        rmse, mae = scores.root_mean_square(residuals), float(np.mean(abs(residuals)))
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
            crps=float(found.crps[counted].mean()),
            r2=math.nan if math.isnan(spread) else float(1 - rmse**2 / observed.var()),
            mape=float(relative.mean()) if relative.size else math.nan,
            coverage={
                f"{level:g}": scores.coverage(observed, *found.interval(level)[:, counted])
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
    residuals, counted = (
        over_time(trace, found.cells, values).to_numpy(float).T
        for values in (found.observed - found.mean, found.counted * 1.0)
    )
    # At its series' mean, a cell that was held out adds nothing to either sum.
    means = (residuals * counted).sum(axis=1) / np.maximum(counted.sum(axis=1), 1)
    series = np.where(counted, residuals, means[:, None])
    return scores.autocorrelation(series), int(counted.any(axis=0).sum())
