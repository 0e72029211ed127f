"""The predictions' line, and the fitted against the observed."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from pytest_mmm.findings import Finding
from pytest_mmm.groups.predictive.limits import NOMINAL_COVERAGE
from pytest_mmm.groups.predictive.report import HoldoutReport, PredictiveContext, PredictiveFigures
from pytest_mmm.groups.predictive.scoring import PredictiveReport, scored
from pytest_mmm.model.labels import label_text, names_of, time_dim
from pytest_mmm.model.series import over_time
from pytest_mmm.text import number, percent
from pytest_mmm.views import Band, Doubt, Section, View, figures_of

MAX_SERIES = 4
MAX_PERIODS = 1200
_GUIDE = "About nine points in ten should lie inside the band."
_MISSING_CAUSE = "The modeller looks for a missing trend, season or event."
_DOUBTS = {
    "predictive.fit": Doubt("The model follows actual results too poorly.", _MISSING_CAUSE),
    "predictive.coverage": Doubt(
        "Actual results fall outside the model's ranges too often.", _MISSING_CAUSE
    ),
    "predictive.residuals": Doubt(
        "The model's misses follow a pattern in time, so its ranges may be off.", _MISSING_CAUSE
    ),
    "predictive.loo": Doubt(
        "A few observations sway the model strongly.", "The modeller checks those observations."
    ),
}


def _scores(report: PredictiveReport) -> str:
    covered = percent(report.coverage[f"{NOMINAL_COVERAGE:g}"])
    return f"R² {number(report.r2)}, CRPS {number(report.crps)}, 90% coverage {covered}"


def view(report: PredictiveFigures, _: Sequence[Finding]) -> View:
    parts = [_scores(report)] if report.num_observations else []
    if isinstance(report.holdout, HoldoutReport):
        parts.append(f"holdout {_scores(report.holdout)}")
    return View(
        {"Predictions": "; ".join(parts)} if parts else {},
        properties=figures_of(report, "r2", "rmse", "nrmse", "crps"),
        topic="predictions",
        doubts=_DOUBTS,
    )


def pictures(context: PredictiveContext) -> Iterator[Section]:
    found = scored(context.trace)
    columns = (found.observed, found.mean, *found.interval(NOMINAL_COVERAGE))
    frames = [over_time(context.trace, found.cells, values) for values in columns]
    misfit = ((frames[0] - frames[1]).abs().mean() / frames[0].abs().mean()).to_numpy()
    places = [dim for dim in found.cells.dims if dim != time_dim(found.cells)]
    if len(places) == 1:
        names = names_of(found.cells, places[0])
    else:
        names = [f"series {i + 1}" if len(misfit) > 1 else "The target" for i in range(len(misfit))]
    periods = [label_text(period) for period in frames[0].index[-MAX_PERIODS:]]
    labels, figures = ("fitted", "90% interval", "observed"), []
    for i in np.argsort(-misfit, kind="stable")[:MAX_SERIES].tolist():
        observed, mean, low, high = (f.to_numpy(float)[-MAX_PERIODS:, i].tolist() for f in frames)
        figures.append(Band(names[i], periods, labels, mean, (low, high), observed))
    guide = f"{_GUIDE} The worst-fitted geos come first." if len(figures) > 1 else _GUIDE
    yield Section("Fitted against observed", guide, tuple(figures))
