"""The reason for the verdict, in a sentence, and what to do next."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pytest_mmm.findings import BLOCKING, WORST_FIRST, Finding, Status
from pytest_mmm.reporters import digest
from pytest_mmm.results import UNREADABLE, GateResult, TraceResult, blocked_first
from pytest_mmm.text import count, listing, percent
from pytest_mmm.views import View

MAX_CLAUSES = 3
MAX_NAMED = 2
MAX_CAUSE = 300


def topic(trace: TraceResult, group: str) -> str:
    return trace.views.get(group, View()).topic or group


def _clause(trace: TraceResult, findings: Sequence[Finding]) -> str:
    """For blocking findings of one group and one status."""
    if findings[0].check == UNREADABLE:
        return "the fit can't be read"
    subjects, channels = {finding.subject for finding in findings}, digest.channels(trace)
    named = [channel for channel in channels if channel in subjects]
    who, is_plural = "the fit", False
    if len(named) == len(subjects):
        is_plural = len(named) > 1
        if len(named) > MAX_NAMED:
            some = "all" if named == channels else f"{len(named):,} of"
            who = f"{some} {len(channels):,} channels"
        else:
            who = f"the {'channels' if is_plural else 'channel'} {' and '.join(named)}"
        if share := digest.share_of_spend(trace, named):
            who += f" ({percent(share)} of spend)"
    fails = "fail" if is_plural else "fails"
    verb = fails if findings[0].status == "fail" else "can't be judged"
    return f"{who} {verb} on {topic(trace, findings[0].group)}"


def _let_through(findings: Sequence[Finding]) -> str:
    tally = Counter(finding.status for finding in findings)
    kinds: dict[Status, str] = {
        "known": "known finding",
        "waived": "waived finding",
        "warn": "warning",
    }
    if parts := [count(tally[status], kind) for status, kind in kinds.items() if tally[status]]:
        return f"Nothing blocks, with {' and '.join(parts)}."
    return "Every check that ran passed."


def why_of(trace: TraceResult) -> str:
    if trace.verdict == "INCOMPLETE":
        return "Not every enforced check ran."
    blocking = (finding for finding in trace.findings if finding.blocks)
    if not (parts := digest.gathered(blocking, lambda f: (f.group, f.status))):
        return _let_through(trace.findings)
    text = "; ".join(_clause(trace, part) for part in parts[:MAX_CLAUSES])
    more = "; and more, below" if len(parts) > MAX_CLAUSES else ""
    return f"{text[0].upper()}{text[1:]}{more}."


def why(result: GateResult) -> str:
    blocked = [trace for trace in result.traces if trace.verdict == "BLOCKED"]
    if blocked and len(result.traces) == 1:
        return why_of(blocked[0])
    if blocked:
        names = listing([trace.name for trace in blocked])
        verb = "is" if len(blocked) == 1 else "are"
        return f"{len(blocked):,} of {len(result.traces):,} fits {verb} blocked: {names}."
    if result.verdict == "BLOCKED":
        return "No finding blocks, but the run has a problem."
    return _let_through(result.findings) if result.passed else "Not every enforced check ran."


class Step(NamedTuple):
    """One remedy, and the findings that ask for it."""

    status: Status
    title: str
    remedy: str
    cause: str
    """What the findings say, if that is one short message."""

    @property
    def blocks(self) -> bool:
        return self.status in BLOCKING


def steps(result: GateResult) -> list[Step]:
    """Each remedy once, those for what blocks first. Known and waived findings ask for none."""
    asking: dict[str, list[tuple[TraceResult, Finding]]] = {}
    for trace in blocked_first(result):
        for finding in trace.findings:
            if finding.remedy and finding.status in (*BLOCKING, "warn"):
                asking.setdefault(finding.remedy, []).append((trace, finding))
    found = [_step(pairs, is_fleet=len(result.traces) > 1) for pairs in asking.values()]
    return sorted(found, key=lambda step: WORST_FIRST.index(step.status))


def _step(pairs: Sequence[tuple[TraceResult, Finding]], *, is_fleet: bool) -> Step:
    pairs = sorted(pairs, key=lambda pair: WORST_FIRST.index(pair[1].status))
    title = digest.title([finding for _, finding in pairs])
    if is_fleet:
        title += f" in {listing(list(dict.fromkeys(trace.name for trace, _ in pairs)), most=3)}"
    first = pairs[0][1]
    is_brief = len(first.message) <= MAX_CAUSE and all(f.message == first.message for _, f in pairs)
    return Step(first.status, title, first.remedy, first.message if is_brief else "")


def most_pressing(found: Sequence[Step], blocking: int, warning: int) -> Iterator[Step]:
    yield from [step for step in found if step.blocks][:blocking]
    yield from [step for step in found if not step.blocks][:warning]
