"""Runs one group on one trace."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from msgspec import structs

from pytest_mmm import registry
from pytest_mmm.baseline import file as baseline_file
from pytest_mmm.baseline.snapshot import Snapshot
from pytest_mmm.diagnostics import Diagnostics
from pytest_mmm.engine import checking, waivers
from pytest_mmm.engine.baselines import require_snapshot
from pytest_mmm.engine.enforcement import Rule, demand
from pytest_mmm.engine.ratchet import Ratchet
from pytest_mmm.errors import EvidenceError, MmmError, quietly
from pytest_mmm.findings import Finding, by_spend
from pytest_mmm.groups.base import BaselineSource, Check, Context
from pytest_mmm.model.returns import spend_shares
from pytest_mmm.model.trace import Trace, load_trace
from pytest_mmm.outputs import BASELINE, require_replaceable
from pytest_mmm.results import UNREADABLE, Draft, Outcome, TraceInfo
from pytest_mmm.views import Section


def unreadable(trace: TraceInfo, group: str, error: MmmError) -> Outcome:
    finding = Finding("unavailable", error.cause, error.remedy, check=UNREADABLE, key=UNREADABLE)
    return Outcome(trace, group, True, (finding,))


def _channels(trace: Trace) -> tuple[str, ...] | None:
    """None where they can't be told. The checks that need them say why."""
    if not trace.policy.channels:
        return None
    found = trace.memo.attempt("channels", lambda: trace.channels)
    return None if isinstance(found, Exception) else found


def _keeper() -> str:
    """The group that takes snapshots."""
    return next(name for name, group in registry.groups().items() if group.record)


def _of_accepted_fit(own: Trace, fit: object, trace_names: Collection[str]) -> Snapshot:
    with load_trace(fit, own.policy, data=own.data_source) as trace:
        # The prior that is given is this fit's. It stands in only where the accepted one has none.
        prior = None if trace.layout.own_prior.data_vars else own.prior_source
        if isinstance(fit, Trace) and fit.prior_source is not None:
            prior = fit.prior_source
        with trace.with_prior(prior) as judged:
            context = _context(judged, _keeper(), None, trace_names)
            assert context.group.record is not None
            return context.group.record(context)


def _context(
    trace: Trace, group: str, baseline: BaselineSource | None, trace_names: Collection[str]
) -> Context[Any, Any]:
    def judge(other: Trace, name: str) -> Sequence[Finding]:
        return run_group(
            other.lent(trace.policy), Rule(name), trace_names=[*trace_names, other.name]
        ).findings

    def read_accepted() -> Snapshot:
        if baseline is None:
            remedy = (
                "Write one with --mmm-baseline=baseline.json --mmm-update-baseline, and then pass "
                "--mmm-baseline."
            )
            raise EvidenceError("No baseline was given.", remedy)
        if baseline.path is None:
            return _of_accepted_fit(trace, baseline.fit, trace_names)
        return baseline_file.read(baseline.path)

    found = registry.groups()[group]
    return Context(found, trace, trace.policy, Diagnostics(trace), baseline, judge, read_accepted)


def _draft(context: Context[Any, Any]) -> Outcome:
    """The baseline's text, for the gate to write if the whole run passes. No waiver applies."""
    group, drafts = context.group, []

    def prepare(_: object) -> Iterator[Finding]:
        assert context.baseline is not None
        assert group.record is not None
        path = require_snapshot(context.baseline)
        require_replaceable(path, BASELINE)
        old = context.memo.attempt("accepted", context.read_accepted)
        if isinstance(old, baseline_file.NewerSchema):
            raise old
        known = {} if isinstance(old, Exception) else old.known
        text = baseline_file.dumps(structs.replace(group.record(context), known=known))
        drafts.append(Draft(str(path), text))
        yield Finding("pass", "The baseline is ready to be written.")

    check = Check(f"{group.name}.baseline", prepare)
    found = checking.run(
        check, context, demand(check, group, Rule(group.name), context.policy, None)
    )
    findings = tuple(finding for finding, _ in found)
    return Outcome(context.trace.info, group.name, True, findings, draft=next(iter(drafts), None))


def _report(context: Context[Any, Any]) -> object:
    """None where there is none. The checks that need it say why."""
    with suppress(Exception), quietly():
        context.require_prerequisites(context.trace)
        return context.report
    return None


def _spend_shares(trace: Trace, findings: Sequence[Finding]) -> dict[str, float]:
    """They only order the findings. The checks that need spend say what is wrong with it."""
    with suppress(Exception), quietly():
        if any(finding.subject is not None for finding in findings):
            return spend_shares(trace)
    return {}


def _pictures(context: Context[Any, Any]) -> tuple[Section, ...]:
    # Whatever stops a picture has stopped a check too, and its finding says so.
    with quietly():
        found = context.memo.attempt("pictures", lambda: tuple(context.group.pictures(context)))
    return () if isinstance(found, Exception) else found


def run_group(
    trace: Trace,
    rule: Rule,
    baseline: BaselineSource | None = None,
    *,
    trace_names: Collection[str],
    pictures: bool = False,
) -> Outcome:
    """Under the trace's own policy. A waiver may name the trace by any of `trace_names`."""
    context, policy = _context(trace, rule.group, baseline, trace_names), trace.policy
    group, channels = context.group, _channels(trace)
    if group.record and baseline and baseline.update:
        return replace(_draft(context), channels=channels)
    findings, used = [], set()
    for check in group.checks:
        findings += checking.run(check, context, demand(check, group, rule, policy, channels))
    if not findings:
        findings = [
            (Finding("pass", "Nothing was found.", check=group.name, key=group.name), False)
        ]
    if rule.whole and all(finding.status == "skipped" for finding, _ in findings):
        findings = [(replace(finding, status="unavailable"), True) for finding, _ in findings]
    final, ratchet = [], Ratchet(context)
    for raw, may_block in findings:
        finding, covering = waivers.apply(raw, trace_names, policy.waivers)
        finding = ratchet.apply(raw, finding)
        final.append(
            replace(finding, status="warn") if finding.blocks and not may_block else finding
        )
        used |= covering
    report, shares = _report(context), _spend_shares(trace, final)
    return Outcome(
        trace.info,
        rule.group,
        rule.whole,
        tuple(by_spend(final, shares)),
        report=report,
        pictures=_pictures(context) if pictures else (),
        channels=channels,
        waivers_used=tuple(sorted(used)),
        spend_shares=shares,
        known=ratchet.kept,
        cured=ratchet.cured,
    )
