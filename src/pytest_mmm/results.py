"""What a run gives: each group's outcome, and the verdict over them all."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal

from pytest_mmm.findings import Finding, Record
from pytest_mmm.views import Section, View

Verdict = Literal["PASSED", "BLOCKED", "INCOMPLETE"]

UNREADABLE = "trace.readable"


@dataclass(frozen=True)
class TraceInfo(Record):
    """What was judged."""

    name: str
    source: str
    library: str | None = None
    chains: int | None = None
    draws: int | None = None
    assumptions: tuple[str, ...] = ()


@dataclass(frozen=True)
class Draft:
    """A baseline that is written if the whole run passes."""

    path: str
    text: str


@dataclass(frozen=True)
class Known:
    """A finding as it was when it was accepted."""

    reason: str
    status: Literal["fail", "warn"]
    value: float | None
    limit: float | None
    distance: float | None


@dataclass(frozen=True)
class Outcome:
    """One group of checks on one trace."""

    trace: TraceInfo
    group: str
    enforced: bool
    findings: tuple[Finding, ...]
    report: Any = None
    pictures: tuple[Section, ...] = ()
    draft: Draft | None = None
    channels: tuple[str, ...] | None = None
    waivers_used: tuple[int, ...] = ()
    duty: str = ""
    policy: str = ""
    spend_shares: dict[str, float] = field(default_factory=dict)
    known: dict[str, Known] = field(default_factory=dict)
    """What the next baseline is to keep of these findings, by key."""
    cured: tuple[str, ...] = ()
    """The keys of the baseline's known findings that the group no longer finds."""

    @property
    def blocks(self) -> bool:
        return any(finding.blocks for finding in self.findings)

    @property
    def is_unreadable(self) -> bool:
        return self.findings[0].check == UNREADABLE


@dataclass(frozen=True)
class TraceDocument(Record):
    """A trace in the JSON report."""

    name: str
    source: str
    library: str | None
    chains: int | None
    draws: int | None
    assumptions: tuple[str, ...]
    passed: bool
    verdict: Verdict
    policy: str
    unchecked: tuple[str, ...]
    findings: tuple[Finding, ...]
    reports: dict[str, Any]


@dataclass(frozen=True)
class Move(Record):
    """A channel in two baselines, each over all of its own periods."""

    channel: str
    measure: str
    old: float | None
    new: float | None
    change: float | None
    change_in_sds: float | None


@dataclass(frozen=True)
class Acceptance(Record):
    """What changed in a baseline or a policy: `since` a git revision, or else by this run.

    With neither notes nor moves, nothing did.
    """

    file: str
    since: str | None
    notes: tuple[str, ...]
    moves: tuple[Move, ...] = ()


@dataclass(frozen=True)
class Document(Record):
    """The JSON report."""

    schema: Literal[1]
    passed: bool
    policy: str
    verdict: Verdict
    problems: tuple[str, ...]
    notices: tuple[str, ...]
    accepts: tuple[Acceptance, ...]
    traces: tuple[TraceDocument, ...]


@dataclass(frozen=True)
class TraceResult:
    """One trace's findings, and each group's typed report by the group's name."""

    info: TraceInfo
    findings: tuple[Finding, ...]
    reports: dict[str, Any]
    policy: str
    unchecked: tuple[str, ...] = ()
    is_complete: bool = True
    views: dict[str, View] = field(default_factory=dict, repr=False)

    @property
    def name(self) -> str:
        return self.info.name

    @property
    def verdict(self) -> Verdict:
        if any(finding.blocks for finding in self.findings):
            return "BLOCKED"
        return "PASSED" if self.is_complete else "INCOMPLETE"

    @property
    def passed(self) -> bool:
        return self.verdict == "PASSED"

    def document(self) -> TraceDocument:
        return TraceDocument(
            **vars(self.info),
            passed=self.passed,
            verdict=self.verdict,
            policy=self.policy,
            unchecked=self.unchecked,
            findings=self.findings,
            reports=self.reports,
        )

    def to_dict(self) -> dict[str, Any]:
        return self.document().to_dict()


@dataclass(frozen=True)
class GateResult:
    """The verdict. `faults` block although no finding does, and `gaps` say what never ran."""

    traces: tuple[TraceResult, ...]
    policy: str
    faults: tuple[str, ...] = ()
    gaps: tuple[str, ...] = ()
    notices: tuple[str, ...] = ()
    accepts: tuple[Acceptance, ...] = ()
    can_be_accepted: bool = field(default=False, repr=False)
    """Whether it is blocked, and only by findings that a baseline can record as known."""

    @property
    def findings(self) -> tuple[Finding, ...]:
        return tuple(finding for trace in self.traces for finding in trace.findings)

    @property
    def problems(self) -> tuple[str, ...]:
        return (*self.faults, *(f"INCOMPLETE: {gap}" for gap in self.gaps))

    @property
    def verdict(self) -> Verdict:
        verdicts = {trace.verdict for trace in self.traces}
        if self.faults or "BLOCKED" in verdicts:
            return "BLOCKED"
        return "PASSED" if verdicts == {"PASSED"} and not self.gaps else "INCOMPLETE"

    @property
    def passed(self) -> bool:
        return self.verdict == "PASSED"

    def __bool__(self) -> bool:
        # So that `assert run_gate(fit)` can't be green for a blocked fit.
        return self.passed

    def to_dict(self) -> dict[str, Any]:
        traces = tuple(trace.document() for trace in self.traces)
        return Document(
            1,
            self.passed,
            self.policy,
            self.verdict,
            self.problems,
            self.notices,
            self.accepts,
            traces,
        ).to_dict()
