"""Takes this fit's snapshot, to keep as the baseline or to compare with it."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial

from msgspec import structs

from pytest_mmm.baseline import overlap
from pytest_mmm.baseline.overlap import ACCEPT
from pytest_mmm.baseline.snapshot import Snapshot
from pytest_mmm.errors import EvidenceError, MissingEvidence
from pytest_mmm.findings import Finding
from pytest_mmm.groups.base import Context
from pytest_mmm.groups.regression import new_periods, snapshot
from pytest_mmm.groups.regression.limits import RegressionLimits
from pytest_mmm.groups.regression.report import RegressionReport, compare
from pytest_mmm.groups.robustness.borderline import VERDICTS, excusing_share
from pytest_mmm.model import returns
from pytest_mmm.model.trace import Trace
from pytest_mmm.text import listing

RegressionContext = Context[RegressionLimits, RegressionReport]


def robustness_by_channel(context: RegressionContext) -> dict[str | None, list[Finding]]:
    by_channel: dict[str | None, list[Finding]] = {}
    judge = partial(context.judge, context.trace, "robustness")
    for finding in context.memo.get("robustness", judge):
        by_channel.setdefault(finding.subject, []).append(finding)
    return by_channel


def gaps_in_spend(trace: Trace) -> Iterator[tuple[str, EvidenceError]]:
    """With a gap, a channel's spend and ROI would drop out of every comparison."""
    with suppress(EvidenceError):  # No spend at all is another matter.
        for channel, paid in trace.layout.media.spend().items():
            try:
                returns.require_finite(paid)
            except EvidenceError as gap:
                yield str(channel), gap


def _snapshot(context: RegressionContext, like: Snapshot | None = None) -> Snapshot:
    context.require_prerequisites(context.trace)
    passed = [
        channel
        for channel, found in robustness_by_channel(context).items()
        if channel and all(f.status == "pass" for f in found if f.check in VERDICTS)
    ]
    per_geo = like is None or context.limits.per_geo
    return snapshot.take(context.trace, passed, like, per_geo=per_geo)


def current(context: RegressionContext) -> Snapshot:
    return context.memo.get("current", lambda: _snapshot(context, context.accepted))


def shared_periods(context: RegressionContext) -> overlap.Overlap:
    old, new = context.accepted, current(context)
    find = partial(overlap.find, old.by_period, new.by_period, same_geos=old.geos == new.geos)
    return context.memo.get("shared periods", find)


def measure(context: RegressionContext) -> RegressionReport:
    try:
        report = compare(context.accepted, current(context), shared_periods(context))
    except MissingEvidence as error:
        # Optional checks are skipped for what is missing, but not for want of the whole comparison.
        raise EvidenceError(error.cause, error.remedy) from None
    return replace(
        report, channels=new_periods.split(context.trace, context.accepted, report.channels)
    )


def comparable(context: RegressionContext) -> RegressionReport:
    """The report, where the fits have periods and channels in common."""
    report = context.report
    if fault := shared_periods(context).fault:
        raise fault
    if not report.channels:
        raise EvidenceError("The fits share no channel.", ACCEPT)
    return report


def _require_worth_keeping(trace: Trace, taken: Snapshot) -> None:
    for _, gap in gaps_in_spend(trace):
        raise gap
    if bare := [
        name for name, c in taken.channels.items() if not (c.roi or c.contribution or c.effect)
    ]:
        cause = f"There is no ROI, contribution or effect to keep for {listing(bare)}."
        raise EvidenceError(cause, "Check channels and effect in [tool.mmm.model].")


def record(context: RegressionContext) -> Snapshot:
    taken = structs.replace(_snapshot(context), curves=snapshot.curves(context.trace))
    if context.baseline is None:  # It is the accepted fit's, to compare with.
        return taken
    _require_worth_keeping(context.trace, taken)
    for name, channel in taken.channels.items():
        if not (channel.passed_robustness or context.baseline.accept):
            share = excusing_share(context, name)
            taken.channels[name] = structs.replace(channel, excused_by_refresh=share)
    return taken
