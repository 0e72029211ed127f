"""Runs groups of checks on a trace, and puts their outcomes together into one verdict."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from pytest_mmm.engine import waivers
from pytest_mmm.errors import MissingEvidence, MmmError, PolicyError, TraceError, describe, quietly
from pytest_mmm.findings import (
    WORST_FIRST,
    Finding,
    GateResult,
    Outcome,
    Status,
    TraceInfo,
    TraceResult,
    plain,
)
from pytest_mmm.groups.base import Baseline, Check, Context, checks_by_group
from pytest_mmm.groups.pictures import gather
from pytest_mmm.groups.regression import checks as regression
from pytest_mmm.model.trace import Trace, load_trace
from pytest_mmm.policy.parsing import PolicySource
from pytest_mmm.policy.tables import DEFAULT_GROUPS, Policy
from pytest_mmm.text import suggest

UNREADABLE = "trace.readable"


def require_known_names(policy: Policy) -> None:
    """Groups and checks come from plugins too, so the policy alone can't vouch for them."""
    groups = checks_by_group()
    for group in policy.enforce or ():
        if group not in groups:
            raise PolicyError(f"enforce lists an unknown group, {group!r}.", suggest(group, groups))
    names = [*groups, *(check.name for checks in groups.values() for check in checks)]
    for waiver in policy.waivers:
        if waiver.check not in names:
            raise PolicyError(
                f"A waiver names an unknown check, {waiver.check!r}.", suggest(waiver.check, names)
            )


def plan(policy: Policy, has_baseline: bool) -> dict[str, bool]:
    """The built-in gate's groups, and whether each is enforced."""
    enforced = {*(policy.enforce or DEFAULT_GROUPS), *["regression"] * has_baseline}
    return {g: g in enforced for g in checks_by_group() if g in enforced or g != "regression"}


def _run_check(check: Check, context: Context, enforced: bool) -> tuple[list[Finding], bool]:
    """The findings, and whether they may block. A check that breaks never passes."""
    found: list[Finding] = []
    blocks = enforced and not check.warns_only
    try:
        with quietly():
            found.extend(check.run(context))
        if not found or any(finding.status not in WORST_FIRST for finding in found):
            found = [Finding("unavailable", "The check gave no verdict.", "Tell its authors.")]
    except MissingEvidence as error:
        status: Status = "unavailable" if blocks and not check.optional else "skipped"
        found.append(Finding(status, error.cause, error.remedy))
    except MmmError as error:
        found.append(Finding("unavailable", error.cause, error.remedy))
        # A file that can't be read is no matter of opinion, whichever group came upon it.
        blocks |= isinstance(error, TraceError) and not check.warns_only
    except Exception as error:
        cause = (
            f"The check could not read its evidence in {context.trace.label} ({describe(error)})."
        )
        remedy = "Save the fit again. If that doesn't help, report this as a bug."
        found.append(Finding("unavailable", cause, remedy))
    # Rebuilt from plain values, which is all that JSON and xdist carry.
    return [Finding(**replace(finding, check=check.name).to_dict()) for finding in found], blocks


def run_group(
    trace: Trace,
    group: str,
    policy: Policy,
    *,
    enforced: bool = True,
    baseline: Baseline | None = None,
    pictures: bool = False,
) -> Outcome:
    context = Context(
        trace, policy, baseline, lambda other, name: run_group(other, name, policy).findings
    )
    updating = group == "regression" and baseline is not None and baseline.update
    findings, used = [], set()
    for check in [regression.UPDATE] if updating else checks_by_group()[group]:
        raw, may_block = _run_check(check, context, enforced)
        for found in raw:
            # A waived update would be green with no baseline written.
            finding, covering = waivers.apply(found, trace.name, () if updating else policy.waivers)
            if finding.blocks and not may_block:
                finding = replace(finding, status="warn")
            findings.append(finding)
            used |= covering
    if enforced and all(finding.status == "skipped" for finding in findings):
        findings = [replace(finding, status="unavailable") for finding in findings]
    channels = None
    if policy.channels:
        with suppress(MmmError):
            channels = trace.channels
    drawn = gather(trace, group, policy) if pictures else {}
    report = plain(context.report) or None
    return Outcome(
        trace.info, group, enforced, tuple(findings), report, channels, tuple(sorted(used)), drawn
    )


def unreadable(trace: TraceInfo, group: str, error: MmmError) -> Outcome:
    return Outcome(
        trace, group, True, (Finding("unavailable", error.cause, error.remedy, check=UNREADABLE),)
    )


def _merged_report(reports: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """The first, with the channels that only later tests judged."""
    if len(reports) == 1 or not isinstance(reports[0].get("channels"), list):
        return reports[0]
    rows: dict[object, Any] = {}
    for report in reports:
        for row in report.get("channels", ()):
            rows.setdefault((row["channel"], row.get("geo")), row)
    return reports[0] | {"channels": list(rows.values())}


def _trace_result(outcomes: Sequence[Outcome], expected: Collection[str]) -> TraceResult:
    assumed = sorted({text for outcome in outcomes for text in outcome.trace.assumptions})
    reports: dict[str, list[dict[str, Any]]] = {}
    for outcome in outcomes:
        if outcome.report:
            reports.setdefault(outcome.group, []).append(outcome.report)
    checked = {outcome.group for outcome in outcomes if outcome.enforced}
    if outcomes[0].findings[0].check == UNREADABLE:
        checked.update(expected)
    return TraceResult(
        info=replace(outcomes[0].trace, assumptions=tuple(assumed)),
        findings=tuple(dict.fromkeys(f for outcome in outcomes for f in outcome.findings)),
        reports={group: _merged_report(found) for group, found in reports.items()},
        unchecked=tuple(group for group in expected if group not in checked),
        pictures={
            name: data for outcome in outcomes[::-1] for name, data in outcome.pictures.items()
        },
    )


def assemble(
    outcomes: Sequence[Outcome],
    policy: Policy,
    policy_label: str,
    problems: Iterable[str] = (),
    notices: Iterable[str] = (),
) -> GateResult:
    # Under xdist, a conftest's own groups may be known only to the workers.
    order = list(dict.fromkeys([*checks_by_group(), *(outcome.group for outcome in outcomes)]))
    by_trace: dict[str, list[Outcome]] = {outcome.trace.name: [] for outcome in outcomes}
    for outcome in sorted(outcomes, key=lambda outcome: order.index(outcome.group)):
        by_trace[outcome.trace.name].append(outcome)
    channels = list(dict.fromkeys(name for outcome in outcomes for name in outcome.channels or ()))
    strays = [
        f"The policy sets limits for {name!r}, which is not a channel. {suggest(name, channels)}"
        for name in policy.channels
        if channels and name not in channels
    ]
    expected = dict.fromkeys((*DEFAULT_GROUPS, *(policy.enforce or ())))
    return GateResult(
        traces=tuple(_trace_result(found, expected) for found in by_trace.values()),
        policy=policy_label,
        problems=(*problems, *strays),
        notices=(*notices, *waivers.notices(policy.waivers, outcomes)),
    )


def run_gate(
    source: object,
    policy: PolicySource = None,
    *,
    prior: object = None,
    data: object = None,
    baseline: object = None,
    update_baseline: bool = False,
    pictures: bool = False,
) -> GateResult:
    """The built-in gate, without pytest. `pictures` keeps what the HTML report draws."""
    trace = load_trace(source, policy, prior=prior, data=data)
    try:
        rules = trace.policy
        require_known_names(rules)
        baseline = rules.baseline if baseline is None else baseline
        if update_baseline and baseline is None:
            raise PolicyError(
                "update_baseline needs a path to write to.", "Pass baseline='baseline.json'."
            )
        request = None if baseline is None else Baseline(baseline, update_baseline)
        outcomes = [
            run_group(trace, group, rules, enforced=enforced, baseline=request, pictures=pictures)
            for group, enforced in plan(rules, request is not None).items()
        ]
    finally:
        if not isinstance(source, Trace):
            trace.close()
    label = (
        os.fspath(policy)
        if isinstance(policy, str | os.PathLike)
        else "defaults"
        if rules == Policy()
        else "given in code"
    )
    return assemble(outcomes, rules, label)
