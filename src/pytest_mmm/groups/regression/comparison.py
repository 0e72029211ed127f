"""Takes this fit's snapshot, to keep as the baseline or to compare with it."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress

from pytest_mmm.errors import EvidenceError, MissingEvidence
from pytest_mmm.findings import Finding
from pytest_mmm.groups.base import Context
from pytest_mmm.groups.regression import baseline, snapshot
from pytest_mmm.groups.regression.baseline import Snapshot
from pytest_mmm.groups.regression.limits import RegressionLimits
from pytest_mmm.groups.regression.report import RegressionReport, compare
from pytest_mmm.model import returns
from pytest_mmm.model.trace import Trace, load_trace
from pytest_mmm.text import listing

RegressionContext = Context[RegressionLimits, RegressionReport]


def robustness_by_channel(
    context: RegressionContext, trace: Trace
) -> dict[str | None, list[Finding]]:
    by_channel: dict[str | None, list[Finding]] = {}
    for finding in context.judge(trace, "robustness"):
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


def _snapshot(context: RegressionContext, trace: Trace, like: Snapshot | None = None) -> Snapshot:
    context.require_prerequisites(trace)
    verdicts = robustness_by_channel(context, trace).items()
    passed = [c for c, found in verdicts if c and all(f.status == "pass" for f in found)]
    return snapshot.take(trace, passed, like)


def _of_accepted_fit(context: RegressionContext, fit: object) -> Snapshot:
    own = context.trace
    with load_trace(fit, own.policy, data=own.data_source) as trace:
        # The prior that is given is this fit's. It stands in only where the accepted one has none.
        prior = None if trace.layout.own_prior.data_vars else own.prior_source
        if isinstance(fit, Trace) and fit.prior_source is not None:
            prior = fit.prior_source
        with trace.with_prior(prior) as judged:
            return _snapshot(context, judged)


def accepted(context: RegressionContext) -> Snapshot:
    if (source := context.baseline) is None:
        remedy = (
            "Write one with --mmm-baseline=baseline.json --mmm-update-baseline, and then pass "
            "--mmm-baseline."
        )
        raise EvidenceError("No baseline was given.", remedy)
    if (path := source.path) is not None:
        return context.memo.get("accepted", lambda: baseline.read(path))
    return context.memo.get("accepted", lambda: _of_accepted_fit(context, source.fit))


def current(context: RegressionContext) -> Snapshot:
    return context.memo.get("current", lambda: _snapshot(context, context.trace, accepted(context)))


def measure(context: RegressionContext) -> RegressionReport:
    try:
        return compare(accepted(context), current(context))
    except MissingEvidence as error:
        # Optional checks are skipped for what is missing, but not for want of the whole comparison.
        raise EvidenceError(error.cause, error.remedy) from None


def record(context: RegressionContext) -> str:
    taken = _snapshot(context, context.trace)
    for _, gap in gaps_in_spend(context.trace):
        raise gap
    if bare := [
        name for name, c in taken.channels.items() if not (c.roi or c.contribution or c.effect)
    ]:
        cause = f"There is no ROI, contribution or effect to keep for {listing(bare)}."
        raise EvidenceError(cause, "Check channels and effect in [tool.mmm.model].")
    return baseline.dumps(taken)
