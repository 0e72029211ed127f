"""Checks that a change didn't move the answers, and writes the baseline when asked to."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from pytest_mmm.errors import EvidenceError, MissingEvidence, PolicyError
from pytest_mmm.findings import Finding
from pytest_mmm.groups.base import Check, Context, verdict
from pytest_mmm.groups.predictive.report import scored
from pytest_mmm.groups.regression import baseline, snapshot
from pytest_mmm.groups.regression import report as regression
from pytest_mmm.groups.regression.baseline import Snapshot
from pytest_mmm.groups.regression.overlap import ACCEPT
from pytest_mmm.groups.regression.report import ChannelChange, RegressionReport
from pytest_mmm.hooks import hookimpl
from pytest_mmm.io.locations import shorten
from pytest_mmm.model.trace import Trace, load_trace
from pytest_mmm.policy.limits import RegressionLimits
from pytest_mmm.text import listing, number, percent


def is_snapshot_file(source: object) -> bool:
    return isinstance(source, str | os.PathLike) and Path(source).suffix.lower() == ".json"


def _robustness(context: Context, trace: Trace) -> dict[str | None, list[Finding]]:
    by_channel: dict[str | None, list[Finding]] = {}
    for finding in context.judge(trace, "robustness"):
        by_channel.setdefault(finding.subject, []).append(finding)
    return by_channel


def _snapshot(context: Context, trace: Trace, like: Snapshot | None = None) -> Snapshot:
    if blocked := list(dict.fromkeys(f.check for f in context.judge(trace, "mcmc") if f.blocks)):
        raise EvidenceError(
            "Only a fit that passes mcmc can be a baseline or be compared with one, and "
            f"{trace.label} "
            f"is blocked by {listing(blocked)}.",
            "Cure those first.",
        )
    verdicts = _robustness(context, trace).items()
    return snapshot.take(
        trace, [c for c, found in verdicts if c and all(f.status == "pass" for f in found)], like
    )


def _accepted(context: Context) -> Snapshot:
    if context.baseline is None:
        remedy = (
            "Write one with --mmm-baseline=baseline.json --mmm-update-baseline, and then pass "
            "--mmm-baseline."
        )
        raise EvidenceError("No baseline was given.", remedy)
    source = context.baseline.source
    if is_snapshot_file(source):
        return baseline.read(Path(str(source)))
    own = context.trace
    accepted = load_trace(source, own.policy, prior=own.prior_source, data=own.data_source)
    try:
        return _snapshot(context, accepted)
    finally:
        if not isinstance(source, Trace):
            accepted.close()


def _comparison(context: Context) -> tuple[Snapshot, RegressionReport]:
    def prepare() -> tuple[Snapshot, RegressionReport]:
        try:
            old = _accepted(context)
            report = regression.compare(old, _snapshot(context, context.trace, old))
        except MissingEvidence as error:
            raise EvidenceError(error.cause, error.remedy) from None
        context.report.update(report.to_dict())
        return old, report

    return context.memo.get("comparison", prepare)


def _each_channel(
    judge: Callable[[ChannelChange, RegressionLimits], Finding], context: Context
) -> Iterator[Finding]:
    _, report = _comparison(context)
    if not report.channels:
        raise EvidenceError("The fits share no channel.", ACCEPT)
    for row in report.channels:
        if row.measure is None:
            message = (
                "The fits have no ROI, contribution or effect in common units for this channel."
            )
            yield Finding("unavailable", message, f"Save both fits whole. {ACCEPT}", row.channel)
        else:
            limits = context.policy.for_channel(context.policy.regression, row.channel)
            yield replace(judge(row, limits), subject=row.channel)


def _effect(row: ChannelChange, limits: RegressionLimits) -> Finding:
    finding = verdict(
        limits.moved(row.change) and row.exceeds_noise,
        f"Its {row.measure} went from {number(row.old)} to {number(row.new)}: "
        f"{percent(row.change, limits.tolerance, signed=True)} "
        f"(limit {percent(limits.tolerance, limits.tolerance)}; Monte Carlo noise "
        f"±{percent(row.noise)}).",
        f"Find what in the change moved it. {ACCEPT}",
        row.change,
        limits.tolerance,
    )
    if finding.blocks or not limits.moved(row.noise):
        return finding
    return replace(
        finding,
        status="warn",
        remedy="The noise could hide a move of that size. Keep more draws in both fits.",
    )


def _uncertainty(row: ChannelChange, limits: RegressionLimits) -> Finding:
    limit = limits.max_widening
    finding = verdict(
        limits.widened(row.widening_beyond_noise),
        f"The 90% interval of its {row.measure} was {number(row.old_low)} to "
        f"{number(row.old_high)}, and is now {number(row.new_low)} to {number(row.new_high)}: "
        f"{percent(row.widening, limit, signed=True)} in width (limit {percent(limit, limit)}).",
        "Look for a dropped control, a looser prior or a new input that moves with this channel. "
        f"{ACCEPT}",
        row.widening,
        limit,
    )
    if finding.blocks or not limits.widened(row.widening):
        return finding
    return replace(
        finding,
        status="warn",
        remedy="Monte Carlo noise could explain this. Keep more draws in both fits.",
    )


def channels(context: Context) -> Iterator[Finding]:
    _, report = _comparison(context)
    for names, message in (
        (report.added_channels, "This channel is not in the baseline."),
        (report.removed_channels, "This channel of the baseline is gone."),
    ):
        yield from (Finding("fail", message, ACCEPT, name) for name in names)
    for row in report.channels:
        yield Finding("pass", "This channel is in both fits.", subject=row.channel)


def predictive(context: Context) -> Iterator[Finding]:
    accepted, report = _comparison(context)
    # Predictions that are there but broken are not the missing evidence that skips this check.
    if accepted.crps_by_period and not np.isfinite(scored(context.trace).crps).all():
        cause = "Some observations or their predictions are NaN or infinite, so CRPS is unknown."
        raise EvidenceError(cause, "Sample the predictions again, or leave those rows out of both.")
    old, new, limits = report.old_crps, report.new_crps, context.policy.regression
    if old is None or new is None:
        raise MissingEvidence("The fits don't both have predictions of the same observations.")
    change = new / old - 1 if old else math.inf if new else 0.0
    yield verdict(
        limits.worsened(change),
        f"CRPS on the shared observations went from {number(old)} to {number(new)}: "
        f"{percent(change, limits.score_tolerance, signed=True)} (limit "
        f"{percent(limits.score_tolerance, limits.score_tolerance)}).",
        f"The model now predicts worse. Look for a dropped control or a tighter prior. {ACCEPT}",
        change,
        limits.score_tolerance,
    )


def verdicts(context: Context) -> Iterator[Finding]:
    old, report = _comparison(context)
    if not report.channels:
        raise EvidenceError("The fits share no channel.", ACCEPT)
    now = _robustness(context, context.trace)
    for row in report.channels:
        blocked = [f.check for f in (*now.get(row.channel, ()), *now.get(None, ())) if f.blocks]
        if not (blocked and old.channels[row.channel].passed_robustness):
            yield Finding(
                "pass",
                "Its robustness verdict is no worse than the baseline's.",
                subject=row.channel,
            )
            continue
        message = f"It passed robustness in the baseline, and is now blocked by {listing(blocked)}."
        if row.evidence_changed:
            yield Finding(
                "fail", message, "See those findings, and cure or waive them.", row.channel
            )
        else:
            remedy = (
                "Its prior and posterior moved only by Monte Carlo noise: it sits at a limit, or "
                "the limit changed."
            )
            yield Finding("warn", message, remedy, row.channel)


def update(context: Context) -> Iterator[Finding]:
    assert context.baseline is not None
    if not is_snapshot_file(context.baseline.source):
        raise PolicyError(
            "A baseline is written only to a path that ends in .json.", "Give such a path."
        )
    path, taken = Path(str(context.baseline.source)), _snapshot(context, context.trace)
    if bare := [
        name for name, c in taken.channels.items() if not (c.roi or c.contribution or c.effect)
    ]:
        cause = f"There is no ROI, contribution or effect to keep for {listing(bare)}."
        raise EvidenceError(cause, "Check channels and effect in [tool.mmm.model].")
    baseline.write(taken, path)
    context.report["notes"] = [f"Wrote the baseline {shorten(path.absolute())}. Commit it."]
    yield Finding("pass", context.report["notes"][0])


UPDATE = Check("regression.baseline", update)


@hookimpl
def mmm_checks() -> list[Check]:
    return [
        Check("regression.effect", partial(_each_channel, _effect)),
        Check("regression.uncertainty", partial(_each_channel, _uncertainty)),
        Check("regression.channels", channels),
        Check("regression.predictive", predictive, optional=True),
        Check("regression.verdicts", verdicts),
    ]
