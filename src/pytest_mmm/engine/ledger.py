"""What a run must do to pass. Each process keeps one, and the one that concludes joins them."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import NamedTuple

from pytest_mmm.engine import baselines
from pytest_mmm.files import shorten
from pytest_mmm.io import stamps
from pytest_mmm.results import Outcome, TraceInfo
from pytest_mmm.spelling import respelt
from pytest_mmm.text import listing


class Duty(NamedTuple):
    """One enforced group, under one set of limits, on one trace."""

    trace: TraceInfo
    group: str
    policy: str
    runner: str
    """What was to run it, such as a test."""


@dataclass
class Ledger:
    duties: dict[str, Duty] = field(default_factory=dict)
    released: list[str] = field(default_factory=list)
    """The duties that the user let go."""
    gaps: list[str] = field(default_factory=list)
    excused: list[str] = field(default_factory=list)
    """Gaps that the user allowed. They keep the run from passing, but are no error."""
    notices: list[str] = field(default_factory=list)
    fleets: list[str] = field(default_factory=list)
    """The templates of the baselines of each fleet."""
    baselines: list[str] = field(default_factory=list)
    stamps: list[stamps.Stamps] = field(default_factory=list)

    def join(self, other: Ledger) -> None:
        self.duties |= other.duties
        for name in (part.name for part in fields(self) if part.name != "duties"):
            own = getattr(self, name)
            own += [item for item in getattr(other, name) if item not in own]

    def excuse(self, absence: str) -> None:
        self.join(Ledger(excused=[f"{absence}, and {respelt('--mmm-optional')} allows that."]))

    def undone(self, outcomes: Collection[Outcome]) -> list[Duty]:
        done = {*self.released, *(outcome.duty for outcome in outcomes)}
        return [duty for key, duty in self.duties.items() if key not in done]

    def unexcused(self, outcomes: Collection[Outcome]) -> Iterator[str]:
        yield from self.gaps
        if undone := self.undone(outcomes):
            which = listing([f"{d.group} on {d.trace.name} ({d.runner})" for d in undone])
            yield (
                f"Enforced, but not run: {which}. Run without the skip or selection that leaves "
                "them out. --mmm-partial lets a shard or a local run exit 0."
            )
        if lone := [p for fleet in self.fleets for p in baselines.unclaimed(fleet, self.baselines)]:
            yield (
                f"No trace in this run belongs to the baseline {listing(lone)}. Fit that model "
                "too or, if it is retired, remove its baseline."
            )

    def faults(self) -> Iterator[str]:
        changed: dict[Path, None] = {p: None for then in self.stamps for p in stamps.changed(then)}
        if changed:
            yield (
                f"{listing([shorten(path) for path in changed])} changed after the gate opened it, "
                "so the findings may be of an earlier file. Finish writing it before the gate runs."
            )
