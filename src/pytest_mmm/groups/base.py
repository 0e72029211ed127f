"""What a group and a check are, and what a check is given."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, ParamSpec, TypeVar, cast

from pytest_mmm.baseline.snapshot import Snapshot
from pytest_mmm.errors import EvidenceError, MissingEvidence, PolicyError
from pytest_mmm.findings import Finding
from pytest_mmm.groups.standing import Standing, by_distance
from pytest_mmm.model.memo import Memo
from pytest_mmm.model.trace import Trace
from pytest_mmm.policy.limits import Limits
from pytest_mmm.policy.tables import Policy, Settings
from pytest_mmm.text import listing
from pytest_mmm.views import Section, View

if TYPE_CHECKING:
    from pytest_mmm.diagnostics import Diagnostics

GroupLimits = TypeVar("GroupLimits", bound=Limits)
Report = TypeVar("Report")
Part = TypeVar("Part")
Arguments = ParamSpec("Arguments")

MARKER_PREFIX = "mmm_"


@dataclass(frozen=True)
class BaselineSource:
    """The accepted model: a snapshot's `path`, or else a `fit`."""

    path: Path | None = None
    fit: object = None
    update: bool = False
    """Whether to write it."""
    accept: str | None = None
    """The reason for which to record this fit's findings in it as known."""


@dataclass(frozen=True)
class Context(Generic[GroupLimits, Report]):
    """One run of one group on one trace, under the policy with the test's markers on top."""

    group: Group[GroupLimits, Report]
    trace: Trace
    policy: Policy
    diagnostics: Diagnostics
    baseline: BaselineSource | None
    judge: Callable[[Trace, str], Sequence[Finding]]
    """The findings of another group, enforced under the same policy."""
    read_accepted: Callable[[], Snapshot]
    memo: Memo = field(default_factory=Memo)

    @property
    def accepted(self) -> Snapshot:
        """The baseline's snapshot. It raises where there is none, or none that can be read."""
        return self.memo.get("accepted", self.read_accepted)

    @property
    def limits(self) -> GroupLimits:
        """The group's limits."""
        return self.policy.of(self.group.limits)

    def limits_for(self, channel: str) -> GroupLimits:
        """The group's limits, with those set for one channel in their place."""
        return self.policy.of(self.group.limits, channel)

    @property
    def report(self) -> Report:
        """What the group measured. It is worked out once, and raises where it can't be."""
        if (measure := self.group.measure) is None:
            raise MissingEvidence(f"The group {self.group.name} has no report.")
        return self.memo.get("report", lambda: measure(self))

    def require_prerequisites(self, trace: Trace) -> None:
        """Raise EvidenceError unless the trace passes the groups that this one needs."""
        for name in self.group.prerequisites:
            findings = self.memo.get((name, trace), lambda: self.judge(trace, name))  # noqa: B023
            if blocked := list(dict.fromkeys(f.check for f in findings if f.blocks)):
                raise EvidenceError(
                    f"{self.group.name} takes only fits that pass {name}, and {trace.label} is "
                    f"blocked by {listing(blocked)}.",
                    "Cure those first.",
                )


@dataclass(frozen=True)
class Check:
    """`run` yields findings, passes included, or raises EvidenceError or MissingEvidence."""

    name: str
    run: Callable[[Context[Any, Any]], Iterable[Finding]]
    optional: bool = False
    """Skipped, not unavailable, when its evidence is missing."""
    warns_only: bool = False
    passes_silently: bool = False
    """It yields only what is against the fit, so that no finding is a pass."""
    reads: tuple[str, ...] = ()
    """The limits that it compares with. Writing one of them enforces this check."""
    subjects: Callable[[Policy], Iterable[str]] = lambda _: ()
    """Subjects for which something else in the policy, such as a lift test, enforces it."""
    finds_gross_faults: bool = False
    """Its failure of the whole fit blocks, unless the user has chosen the groups."""
    mild_cases: tuple[str, ...] = ()
    """The cases whose failure is no gross fault."""


def _by_distance(_: object, finding: Finding) -> Standing:
    return by_distance(finding)


@dataclass(frozen=True)
class Group(Generic[GroupLimits, Report]):
    """Checks that share a marker, a table of the policy and a report."""

    name: str
    checks: Sequence[Check]
    marker: str | None = None
    limits: type[GroupLimits] = cast("Any", Limits)  # noqa: RUF009
    prerequisites: tuple[str, ...] = ()
    """Groups that a fit must pass before this one means anything."""
    report: type[Report] | None = None
    """The dataclass that `measure` returns."""
    measure: Callable[[Context[GroupLimits, Report]], Report] | None = None
    merge: Callable[[Sequence[Report]], Report] = operator.itemgetter(0)
    """Makes one report of those from several tests."""
    view: Callable[[Report, Sequence[Finding]], View] = lambda *_: View()
    pictures: Callable[[Context[GroupLimits, Report]], Iterable[Section]] = lambda _: ()
    """Pictures that need the trace. They are gathered only for the HTML report."""
    phase: str | None = None
    """Its name in the CSV report's column `phase`, where that differs."""
    read_ahead: Callable[[Trace], None] = lambda _: None
    """Joins the first read of the arrays that it needs, whichever group makes that read."""
    record: Callable[[Context[GroupLimits, Report]], Snapshot] | None = None
    """Takes the fit's snapshot. A group that has this runs, enforced, wherever there is one."""
    standing: Callable[[Context[GroupLimits, Report], Finding], Standing] | None = _by_distance
    """What a baseline keeps of an accepted finding. With None, none can be accepted."""
    excuse: Callable[[Context[GroupLimits, Report], Finding], Finding | None] = lambda *_: None
    """The warning to give in place of a failure that noise and a refresh explain."""

    def __post_init__(self) -> None:
        if self.name in (*Settings.__struct_fields__, "channels", "limits"):
            self._refuse("has the name of one of the policy's own keys")
        if self.marker is not None and not self.marker.startswith(MARKER_PREFIX):
            self._refuse(f"has a marker that doesn't begin with {MARKER_PREFIX}")
        if (self.report is None) != (self.measure is None):
            self._refuse("needs both of report and measure, or neither")
        if not self.checks:
            self._refuse("has no checks")
        names = [check.name for check in self.checks]
        for check in self.checks:
            if names.count(check.name) > 1:
                self._refuse(f"has two checks named {check.name!r}")
            if not check.name.startswith(f"{self.name}."):
                self._refuse(f"has the check {check.name!r}, which isn't named '{self.name}.CHECK'")
            if unknown := set(check.reads) - set(self.limits.__struct_fields__):
                self._refuse(f"has no limit {listing(sorted(unknown))} for {check.name} to read")

    def _refuse(self, fault: str) -> None:
        raise PolicyError(f"The group {self.name!r} {fault}.", "Correct the plugin that adds it.")

    def require_distinct_from(self, others: Iterable[Group[Any, Any]]) -> None:
        """Raise PolicyError if another has this one's name, marker or class of limits."""
        for other in others:
            same_marker = self.marker is not None and self.marker == other.marker
            same_limits = self.limits is not Limits and self.limits is other.limits
            if self.name == other.name or same_marker or same_limits:
                self._refuse(f"shares its name, marker or class of limits with {other.name!r}")


def verdict(
    breached: bool,
    message: str,
    remedy: str,
    value: float | None,
    threshold: float | None,
    subject: str | None = None,
) -> Finding:
    return Finding(
        "fail" if breached else "pass",
        message,
        remedy if breached else "",
        subject,
        value,
        threshold,
    )


class Reasons(list[EvidenceError]):
    """Why parts of a report can't be had. The report goes on without them."""

    def attempt(
        self, work: Callable[Arguments, Part], *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Part | None:
        try:
            return work(*args, **kwargs)
        except EvidenceError as reason:
            self.append(reason)
            return None
