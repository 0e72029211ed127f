"""The backtest against what happened, and what sways each channel."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np

from pytest_mmm.errors import EvidenceError
from pytest_mmm.findings import Finding
from pytest_mmm.groups.stability.backtest import last_quarter
from pytest_mmm.groups.stability.checks import StabilityContext
from pytest_mmm.groups.stability.influence import influence
from pytest_mmm.groups.stability.report import ChannelStability, StabilityReport
from pytest_mmm.model import refits
from pytest_mmm.model.answers import answers
from pytest_mmm.model.labels import label_text
from pytest_mmm.model.rows import rows_of
from pytest_mmm.model.trace import Trace
from pytest_mmm.numerics.estimates import INTERVAL, INTERVAL_SDS
from pytest_mmm.numerics.quantiles import quantiles
from pytest_mmm.text import number, percent
from pytest_mmm.views import Band, Columns, Doubt, Intervals, Section, View, figures_of

CAVEAT = "What a refit would give is approximated from this fit's draws."
MAX_CHANNELS, MAX_PERIODS = 6, 5
_BACKTEST_GUIDE = "About how the model would have forecast the last periods, had it not seen them."
_INFLUENCE_GUIDE = (
    "The periods that sway each channel most, and about what it would be without each, with "
    "90% intervals. The most swayed channels come first."
)
_DOUBTS = {
    "stability.backtest": Doubt(
        "The model may have lost track of the latest quarter.",
        "Finding out what changed in that quarter.",
    ),
    "stability.refresh": Doubt(
        "The latest quarter may have moved the figure by more than chance explains.",
        "A check of the channel's latest data.",
    ),
    "stability.influence": Doubt(
        "A single period may sway the figure.", "A check of what else happened in that period."
    ),
    "stability.prior": Doubt(
        "The figure may move a lot under looser starting assumptions (priors).",
        "A good source for those assumptions, or an experiment.",
    ),
}
_TERMS = {
    "last quarter": "How far the last quarter moved it, in posterior sds.",
    "worst period": "How far the most influential period moves it.",
    "wider priors": "How far priors twice as wide would move it.",
}


def _cells(row: ChannelStability) -> dict[str, str]:
    figures = {
        "last quarter": (row.last_quarter_move, f"{row.last_quarter_move:+.2f} sds"),
        "worst period": (row.influence, f"{row.influence:+.2f} sds"),
        "wider priors": (row.prior_move, f"{round(100 * np.nan_to_num(row.prior_move)):+d}%"),
    }
    return {heading: text for heading, (value, text) in figures.items() if not math.isnan(value)}


def view(report: StabilityReport, _: Sequence[Finding]) -> View:
    lines: dict[str, str] = {}
    properties: dict[str, object] = {}
    if test := report.backtest:
        lines["Approximate backtest" + (", geos in turns" if test.geo_parts > 1 else "")] = (
            f"{test.start} to {test.end}, RMSE {number(test.rmse)}, 90% coverage "
            f"{percent(test.coverage)}"
        )
        properties |= figures_of(test, "error_ratio", "leverage")
    if turns := report.cross_validation:
        lines["Approximate cross-validation by quarter"] = (
            f"R² {number(turns.r2)} ({number(turns.in_sample_r2)} in sample), RMSE "
            f"{number(turns.rmse)} ({number(turns.in_sample_rmse)}), 90% coverage "
            f"{percent(turns.coverage)}"
        )
        properties |= figures_of(turns, "r2", subject="cross-validation")
    for row in report.channels:
        properties |= figures_of(row, "influence", "prior_move", subject=row.channel)
    cells = {row.channel: own for row in report.channels if (own := _cells(row))}
    table = Columns("Stability", cells, " of each channel's ROI or effect", terms=_TERMS)
    return View(
        lines=lines,
        caveat=CAVEAT,
        tables=(table,),
        properties=properties,
        topic="stability",
        doubts=_DOUBTS,
    )


def _backtest(trace: Trace) -> Band:
    rows, found = rows_of(trace), last_quarter(trace).without
    made = refits.forecast(rows, found.blocks, found.left)
    geos = rows.geo[made.rows]
    largest = np.bincount(geos, abs(rows.observed[made.rows])).argmax()
    shown = np.flatnonzero(geos == largest)
    shown = shown[np.argsort(rows.period[made.rows[shown]])]
    at, mean, reach = made.rows[shown], made.mean[shown], INTERVAL_SDS * made.sd[shown]
    return Band(
        "In the largest geo" if rows.geo.any() else "Forecast against what happened",
        [label_text(period) for period in rows.periods[rows.period[at]]],
        ("forecast", "90% interval", "observed"),
        mean.tolist(),
        ((mean - reach).tolist(), (mean + reach).tolist()),
        rows.observed[at].tolist(),
    )


def _influential_periods(trace: Trace) -> Iterator[Intervals]:
    moves, periods = influence(trace).moves, rows_of(trace).periods
    followed = list(answers(trace).items())
    for column in np.argsort(-abs(moves).max(axis=0))[:MAX_CHANNELS]:
        channel, answer = followed[column]
        worst = np.argsort(-abs(moves[:, column]))[:MAX_PERIODS]
        low, high = quantiles(answer.draws, INTERVAL)
        without = np.array([low, answer.mean, high]) + answer.sd * moves[worst, column, None]
        yield Intervals(
            channel,
            answer.measure,
            [label_text(period) for period in periods[worst]],
            {"without that period": without.tolist()},
            marks={"with all": [answer.mean] * len(worst)},
        )


def pictures(context: StabilityContext) -> Iterator[Section]:
    with suppress(EvidenceError):  # Its check says why there is none.
        yield Section("Backtest", _BACKTEST_GUIDE, (_backtest(context.trace),))
    with suppress(EvidenceError):
        yield Section(
            "Influential periods", _INFLUENCE_GUIDE, tuple(_influential_periods(context.trace))
        )
