"""Puts the outcomes together, trace by trace."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from pytest_mmm import registry
from pytest_mmm.engine import waivers
from pytest_mmm.engine.ledger import Ledger
from pytest_mmm.engine.policies import Home, Policies
from pytest_mmm.files import shorten
from pytest_mmm.findings import Finding, by_spend
from pytest_mmm.groups import ENFORCED_BY_DEFAULT
from pytest_mmm.results import GateResult, Outcome, TraceResult, by_trace
from pytest_mmm.text import suggest
from pytest_mmm.views import View


def shown(name: str, outcomes: Sequence[Outcome]) -> tuple[Any, View]:
    """One group's report and view, from all of its outcomes on a trace."""
    # Under xdist, a group from a conftest in a subfolder is known only to the workers.
    group, view = registry.groups().get(name), View()
    reports = [outcome.report for outcome in outcomes if outcome.report is not None]
    report = next(iter(reports), None)
    if group and group.report and isinstance(report, group.report):
        report = group.merge(reports)
        view = group.view(report, [f for outcome in outcomes for f in outcome.findings])
    sections = (*view.sections, *outcomes[0].pictures)
    return report, replace(view, sections=sections, phase=(group and group.phase) or name)


def _trace_result(outcomes: Sequence[Outcome], home: Home, is_complete: bool) -> TraceResult:
    by_group: dict[str, list[Outcome]] = {name: [] for name in registry.groups()}
    for outcome in outcomes:
        by_group.setdefault(outcome.group, []).append(outcome)
    parts = {name: shown(name, found) for name, found in by_group.items() if found}
    assumed = sorted({text for outcome in outcomes for text in outcome.trace.assumptions})
    expected = dict.fromkeys((*ENFORCED_BY_DEFAULT, *(home.policy.enforce or ())))
    checked = {outcome.group for outcome in outcomes if outcome.enforced}
    findings = (f for found in by_group.values() for outcome in found for f in outcome.findings)
    shares = {name: share for outcome in outcomes for name, share in outcome.spend_shares.items()}
    return TraceResult(
        info=replace(outcomes[0].trace, assumptions=tuple(assumed)),
        findings=tuple(by_spend(dict.fromkeys(findings), shares)),
        reports={name: report for name, (report, _) in parts.items() if report is not None},
        policy=home.label,
        unchecked=()
        if outcomes[0].is_unreadable
        else tuple(g for g in expected if g not in checked),
        is_complete=is_complete,
        views={name: view for name, (_, view) in parts.items()},
    )


def _traces(outcomes: Sequence[Outcome], ledger: Ledger, policies: Policies) -> list[TraceResult]:
    # A fit that a fixture gives is expected under one name, and may turn out to have others.
    became: dict[str, set[str]] = {}
    for outcome in outcomes:
        if duty := ledger.duties.get(outcome.duty):
            became.setdefault(duty.trace.name, set()).add(outcome.trace.name)
    undone = {duty.trace.name: duty for duty in ledger.undone(outcomes)}
    short = {name for expected in undone for name in became.get(expected, [expected])}
    judged = by_trace(outcomes)
    results = [
        _trace_result(found, policies.by_id(found[0].policy), name not in short)
        for name, found in judged.items()
    ]
    return results + [
        TraceResult(duty.trace, (), {}, policies.by_id(duty.policy).label, is_complete=False)
        for name, duty in undone.items()
        if name not in became and name not in judged
    ]


def _stray_channels(home: Home, outcomes: Sequence[Outcome]) -> Iterator[str]:
    channels = list(dict.fromkeys(name for outcome in outcomes for name in outcome.channels or ()))
    for name in home.policy.channels:
        if channels and name not in channels:
            hint = suggest(name, channels)
            yield f"The policy sets limits for {name!r}, which is not a channel. {hint}"


def _can_be_known(finding: Finding) -> bool:
    group = registry.groups().get(finding.group)
    return finding.status == "fail" and group is not None and group.standing is not None


def assemble(
    outcomes: Sequence[Outcome], ledger: Ledger, policies: Policies, faults: Sequence[str]
) -> GateResult:
    traces, notices = _traces(outcomes, ledger, policies), list(ledger.notices)
    strays: list[str] = []
    homes = [policies.by_id(key) for key in dict.fromkeys(outcome.policy for outcome in outcomes)]
    gaps = (*ledger.unexcused(outcomes), *ledger.excused)
    for home in homes:
        own = [outcome for outcome in outcomes if outcome.policy == home.id]
        notices += waivers.notices(home.policy.waivers, own)
        strays += _stray_channels(home, own)
    # A channel may belong to a trace that was left out, and then nothing passes anyway.
    faults = (*faults, *(() if gaps else strays))
    label = ", ".join(home.label for home in homes) or policies.main.label
    blocking = [finding for trace in traces for finding in trace.findings if finding.blocks]
    is_acceptable = bool(blocking) and not faults and all(map(_can_be_known, blocking))
    return GateResult(
        tuple(traces), label, faults, gaps, tuple(notices), can_be_accepted=is_acceptable
    )


def with_fate(outcome: Outcome, is_written: bool) -> Outcome:
    """Says what became of the outcome's baseline."""
    if outcome.draft is None:
        return outcome
    path, (ready,) = shorten(Path(outcome.draft.path)), outcome.findings
    if is_written:
        told: Finding = replace(ready, message=f"Wrote the baseline {path}. Commit it.")
    else:
        message = f"The baseline {path} was not written, because the run didn't pass."
        told = replace(ready, status="skipped", message=message)
    return replace(outcome, findings=(told,))
