"""Known exceptions: each has a reason, shows in every report, and may expire."""

from __future__ import annotations

import datetime
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from pytest_mmm.findings import Finding
from pytest_mmm.policy.tables import Waiver
from pytest_mmm.results import Outcome


def _expired(waiver: Waiver) -> bool:
    return waiver.expires is not None and waiver.expires < datetime.date.today()


def _describe(waiver: Waiver) -> str:
    subject = f" on {waiver.subject}" if waiver.subject else ""
    return f"The waiver of {waiver.check}{subject} ({waiver.reason})"


def apply(
    finding: Finding, trace_names: Collection[str], waivers: Sequence[Waiver]
) -> tuple[Finding, set[int]]:
    """The finding as the waivers leave it, and the positions of those that cover it."""
    kind = "fail" if finding.status == "warn" else finding.status
    named = {
        index: waiver
        for index, waiver in enumerate(waivers)
        if kind in ("fail", "unavailable")
        and waiver.check in (finding.check, finding.group)
        and waiver.subject in (None, finding.subject)
        and waiver.trace in (None, *trace_names)
    }
    covering = {index: waiver for index, waiver in named.items() if kind in waiver.covers}
    if current := [waiver for waiver in covering.values() if not _expired(waiver)]:
        finding = replace(finding, status="waived", waiver=current[0].reason)
    elif covering:
        last = max(waiver.expires or datetime.date.min for waiver in covering.values())
        finding = replace(finding, message=f"{finding.message} Its waiver expired on {last}.")
    elif named and kind == "unavailable":
        hint = (
            'Its waiver covers only a breach: covers = ["fail", "unavailable"] would waive this '
            "too."
        )
        finding = replace(finding, remedy=f"{finding.remedy} {hint}".strip())
    return finding, set(covering)


def notices(waivers: Sequence[Waiver], outcomes: Collection[Outcome]) -> Iterator[str]:
    used = {index for outcome in outcomes for index in outcome.waivers_used}
    ran = {outcome.group for outcome in outcomes}
    for index, waiver in enumerate(waivers):
        if _expired(waiver):
            yield f"{_describe(waiver)} expired on {waiver.expires}. Renew or remove it."
        elif index not in used:
            unrun = waiver.check.partition(".")[0] not in ran
            why = "Its group didn't run." if unrun else "Correct or remove it."
            yield f"{_describe(waiver)} matches nothing. {why}"
