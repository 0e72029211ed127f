"""The table of effects, their robustness values, and each prior against its posterior."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

import numpy as np

from pytest_mmm.findings import Finding, worst
from pytest_mmm.groups.robustness.checks import RobustnessContext
from pytest_mmm.groups.robustness.conflict import CONFLICT
from pytest_mmm.groups.robustness.explanation import WITHIN_NOISE
from pytest_mmm.groups.robustness.measurement import judged_effects
from pytest_mmm.groups.robustness.report import (
    CAVEAT,
    ChannelRobustness,
    RobustnessReport,
    tally,
    weakest_first,
)
from pytest_mmm.groups.robustness.wording import DOUBTS, IN_BRIEF, IN_FULL, ON_BOUNDS, TERMS
from pytest_mmm.model.shared import posterior_effects
from pytest_mmm.numerics import Array
from pytest_mmm.numerics.quantiles import quantiles
from pytest_mmm.text import listing, number
from pytest_mmm.views import (
    CHANNELS,
    MAX_PLOTTED_ROWS,
    Bars,
    Columns,
    Contours,
    Doubt,
    Histograms,
    Section,
    View,
    figures_of,
)

MAX_PRIORS = 12
BINS = 40
# The quantiles that a histogram spans. A vague prior's far tail would flatten the picture.
POSTERIOR_SPAN, PRIOR_SPAN = (0.002, 0.998), (0.002, 0.9)
GRID_POINTS = 60
_PROPERTIES = ("evidence", "robustness_value", "prior_contraction", "data_t_value")
_VALUES_GUIDE = (
    "How much of the unexplained variance in both spend and target a hidden confounder would need "
    "to erase the effect. Red bars are channels that did not pass."
)
_PRIORS_GUIDE = (
    "The data should leave the posterior much narrower than the prior. Each is scaled to its peak, "
    "and the weakest come first."
)


def _label(row: ChannelRobustness) -> str:
    return f"{row.channel} ({row.geo})" if row.geo else row.channel


def _weakest(rows: Sequence[ChannelRobustness]) -> dict[str, ChannelRobustness]:
    """Each channel's weakest geo stands for it."""
    weakest = {row.channel: row for row in rows}
    return weakest | {row.channel: row for row in reversed(weakest_first(rows))}


def _diagnoses(rows: Sequence[ChannelRobustness]) -> Columns:
    cells = {}
    for channel, row in _weakest(rows).items():
        words = IN_BRIEF[row.evidence] if row.evidence else "not judged"
        cells[channel] = {"diagnosis": words}
    meaning = "What the data say of the channel's effect"
    scope = ", in its weakest geo." if any(row.geo for row in rows) else "."
    is_bounded = any(row.evidence == "bounded" for row in _weakest(rows).values())
    terms, footnote = {"diagnosis": meaning + scope}, ON_BOUNDS if is_bounded else ""
    return Columns(CHANNELS, cells, is_words=True, terms=terms, footnote=footnote)


def _statistics(rows: Sequence[ChannelRobustness]) -> Columns:
    weakest = _weakest(rows)
    cells = {
        channel: {
            "effect": number(row.estimate),
            "t": number(row.t_value),
            "RV": number(row.robustness_value, row.fragile_threshold),
            "contraction": number(row.prior_contraction, row.prior_dominated_threshold),
            "data t": number(row.data_t_value),
            "evidence": row.evidence or "n/a",
        }
        for channel, row in weakest.items()
    }
    judged = listing(list(dict.fromkeys(row.effect for row in rows if row.effect)))
    labels = {channel: _label(row) for channel, row in weakest.items()}
    detail = f" (effect: {judged})" if judged else ""
    return Columns("Robustness", cells, detail, labels, terms=TERMS)


def _vouches(rows: Sequence[ChannelRobustness]) -> dict[str, Doubt | None]:
    unjudged = {row.channel for row in rows if row.evidence is None}
    return {
        channel: IN_FULL[row.evidence]
        for channel, row in _weakest(rows).items()
        if row.evidence and channel not in unjudged
    }


def _bars(rows: Sequence[ChannelRobustness], findings: Sequence[Finding]) -> Bars:
    return Bars(
        "Robustness values against their limit",
        "robustness value",
        [_label(row) for row in rows],
        [row.robustness_value for row in rows],
        [worst(f for f in findings if f.subject == row.channel) != "pass" for row in rows],
        [row.fragile_threshold for row in rows],
        "data alone",
        [math.nan if r.prior_contraction is None else r.data_robustness_value or 0 for r in rows],
    )


def _contours(row: ChannelRobustness) -> Contours:
    """Cinelli and Hazlett's bias formula, as the share of the effect that would be left."""
    rv, limit = row.robustness_value, row.fragile_threshold
    grid = np.linspace(0, min(0.99, max(1.5 * rv, 2 * limit, 0.05)), GRID_POINTS)
    spend, target = np.meshgrid(grid, grid)
    left = 1 - np.sqrt(target * spend / (1 - spend) * (row.dof or 0)) / abs(row.t_value)
    return Contours(
        f"Share of the effect left after confounding, for {row.channel}, the weakest",
        ("confounder's share of spend's variance", "of the target's"),
        grid.tolist(),
        left.tolist(),
        levels=[-1, 0, 0.25, 0.5, 0.75],
        alarming_level=0,
        points={"robustness value": rv, "limit": limit},
    )


def _near_passes(findings: Sequence[Finding]) -> str:
    """The messages of passes aren't shown, and these passes could go with the next seed."""
    failing = {finding.subject for finding in findings if finding.status != "pass"}
    near = (f.subject for f in findings if f.subject not in failing and WITHIN_NOISE in f.message)
    channels = listing(list(dict.fromkeys(near)))
    return channels and f"Passed {WITHIN_NOISE} of a robustness limit: {channels}."


def _left_out(report: RobustnessReport) -> str:
    idle = {row.channel: row.geos_left_out for row in report.channels if row.geos_left_out}
    channels = listing([f"{channel} ({listing(geos)})" for channel, geos in idle.items()])
    return channels and f"Judged without the geos where they never ran: {channels}."


def view(report: RobustnessReport, findings: Sequence[Finding]) -> View:
    findings = [finding for finding in findings if finding.check != CONFLICT]
    known = (row for row in report.channels if row.robustness_value > 0)
    weakest = sorted(known, key=lambda row: row.robustness_value)[:MAX_PLOTTED_ROWS]
    figures = (_bars(weakest, findings), _contours(weakest[0])) if weakest else ()
    properties = figures_of(report, "dof", "caveat")
    for row in report.channels:
        subject = f"{row.channel}/{row.geo}" if row.geo else row.channel
        properties |= figures_of(row, *_PROPERTIES, subject=subject)
    counts = tally(report.num_prior_dominated, report.num_unchecked)
    return View(
        notes=tuple(filter(None, (counts, _near_passes(findings), _left_out(report)))),
        caveat=CAVEAT,
        tables=(_diagnoses(report.channels), _statistics(report.channels)),
        sections=(Section("Robustness", _VALUES_GUIDE, figures),),
        properties=properties,
        topic="strength of evidence",
        vouches=_vouches(report.channels),
        doubts=DOUBTS,
    )


def _histogram(draws: Array, span: tuple[float, float]) -> tuple[list[float], list[float]] | None:
    finite = draws[np.isfinite(draws)]
    if finite.size < 2:
        return None
    low, high = quantiles(finite, span)
    if math.isclose(low, high):
        return None
    heights, edges = np.histogram(finite, BINS, (low, high))
    return (heights / heights.max()).tolist(), edges.tolist()


def pictures(context: RobustnessContext) -> Iterator[Section]:
    posterior = posterior_effects(context.trace)
    rows = sorted(context.report.channels, key=lambda row: row.data_robustness_value or 0)
    channels = [c for c in dict.fromkeys(row.channel for row in rows) if c in posterior]
    figures = []
    for channel in channels[:MAX_PRIORS]:
        judged = judged_effects(context.trace, channel)
        before = _histogram(judged.prior.draws, PRIOR_SPAN) if judged.prior else None
        if after := _histogram(judged.posterior.draws, POSTERIOR_SPAN):
            series = {"prior": before, "posterior": after} if before else {"posterior": after}
            figures.append(Histograms(channel, posterior[channel].name, series))
    yield Section("Prior against posterior", _PRIORS_GUIDE, tuple(figures))
