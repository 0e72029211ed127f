"""What a run gives: each group's outcome, and the verdict over them all."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, is_dataclass
from typing import Any, Literal, NamedTuple

from pytest_mmm import display
from pytest_mmm.findings import WORST_FIRST, Finding, Record
from pytest_mmm.text import count, listing
from pytest_mmm.views import Section, View

Verdict = Literal["PASSED", "BLOCKED", "INCOMPLETE"]

UNREADABLE = "trace.readable"
_SHOWN = ("status", "check", "subject", "message", "waiver", "acceptance")
_TRACES_IN_FULL = 3


def _tally(findings: Sequence[Finding]) -> str:
    counts = Counter(finding.status for finding in findings)
    return ", ".join(f"{counts[s]:,} {s}" for s in WORST_FIRST if counts[s]) or "no findings"


@dataclass(frozen=True)
class TraceInfo(Record):
    """What was judged."""

    name: str
    source: str
    library: str | None = None
    chains: int | None = None
    draws: int | None = None
    assumptions: tuple[str, ...] = ()


class Draft(NamedTuple):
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


def by_trace(outcomes: Iterable[Outcome]) -> dict[str, list[Outcome]]:
    found: dict[str, list[Outcome]] = {}
    for outcome in outcomes:
        found.setdefault(outcome.trace.name, []).append(outcome)
    return found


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
        """What reports and waivers call the trace."""
        return self.info.name

    @property
    def verdict(self) -> Verdict:
        """PASSED only if all that is enforced ran on it, and held."""
        if any(finding.blocks for finding in self.findings):
            return "BLOCKED"
        return "PASSED" if self.is_complete else "INCOMPLETE"

    @property
    def passed(self) -> bool:
        """Whether the verdict is PASSED."""
        return self.verdict == "PASSED"

    def document(self) -> TraceDocument:
        """The trace in the JSON report's types."""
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
        """The trace as the JSON report has it."""
        return self.document().to_dict()

    def _headline(self) -> str:
        checks = list(dict.fromkeys(f.check for f in self.findings if f.blocks))
        return f"{self.name}: {self.verdict}" + (f" by {listing(checks)}" if checks else "")

    def __repr__(self) -> str:
        return f"<TraceResult {display.clipped(self._headline())}; {_tally(self.findings)}>"

    def _repr_html_(self) -> str:
        parts = [display.tag("p", f"{_tally(self.findings)}. Policy: {self.policy}.")]
        for status in WORST_FIRST:
            if found := [finding for finding in self.findings if finding.status == status]:
                html = display.table([{name: getattr(f, name) for name in _SHOWN} for f in found])
                title = f"{status} ({len(found):,})"
                parts.append(html if found[0].blocks else display.folded(title, html))
        remedies = dict.fromkeys(f.remedy for f in self.findings if f.blocks and f.remedy)
        steps = display.table([{"What to do next": remedy} for remedy in remedies])
        parts += [display.folded("What to do next", steps)] if remedies else []
        for name, report in self.reports.items():
            if is_dataclass(report):
                parts.append(display.folded(f"The {name} report", display.html_of(report)))
        return display.page(self._headline(), parts)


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
        """Those of every trace."""
        return tuple(finding for trace in self.traces for finding in trace.findings)

    @property
    def problems(self) -> tuple[str, ...]:
        """What keeps the run from passing, besides its findings."""
        return (*self.faults, *(f"INCOMPLETE: {gap}" for gap in self.gaps))

    @property
    def verdict(self) -> Verdict:
        """PASSED only if all that is enforced ran on every trace, and held."""
        verdicts = {trace.verdict for trace in self.traces}
        if self.faults or "BLOCKED" in verdicts:
            return "BLOCKED"
        return "PASSED" if verdicts == {"PASSED"} and not self.gaps else "INCOMPLETE"

    @property
    def passed(self) -> bool:
        """Whether the verdict is PASSED. The result is true only then."""
        return self.verdict == "PASSED"

    def __repr__(self) -> str:
        head = f"GateResult {self.verdict}: {count(len(self.traces), 'trace')}"
        lines = [
            *(trace._headline() for trace in blocked_first(self)[:_TRACES_IN_FULL]),
            *self.problems[:2],
        ]
        first = f"<{head}; {_tally(self.findings)}. print(render(result)) shows more"
        return "\n  ".join([first, *map(display.clipped, lines)]) + ">"

    def _repr_html_(self) -> str:
        parts = [display.tag("p", text) for text in (*self.problems, *self.notices)]
        parts += [display.html_of(one) for one in self.accepts if one.notes or one.moves]
        for trace in blocked_first(self):
            html, is_folded = trace._repr_html_(), len(self.traces) > _TRACES_IN_FULL
            parts.append(display.folded(trace._headline(), html) if is_folded else html)
        return display.page(f"MMM gate {self.verdict}", parts)

    def __bool__(self) -> bool:
        # So that `assert run_gate(fit)` can't be green for a blocked fit.
        return self.passed

    def to_dict(self) -> dict[str, Any]:
        """The JSON report, as built-in types."""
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


def blocked_first(result: GateResult) -> list[TraceResult]:
    return sorted(result.traces, key=lambda trace: (trace.passed, trace.verdict != "BLOCKED"))
