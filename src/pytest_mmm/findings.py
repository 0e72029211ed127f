"""What checks say, and the results that hold their findings."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

Status = Literal["pass", "warn", "fail", "unavailable", "skipped", "waived"]

REPORT_SCHEMA = 1
BLOCKING = ("fail", "unavailable")
WORST_FIRST: tuple[Status, ...] = ("fail", "unavailable", "warn", "waived", "pass", "skipped")


def plain(value: Any) -> Any:
    """Built-in types only, and null for NaN and infinity: what strict JSON and xdist carry."""
    if value is None or type(value) in (str, int, bool):
        return value
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if dataclasses.is_dataclass(value):
        return {f.name: plain(getattr(value, f.name)) for f in dataclasses.fields(value)}
    return plain(value.tolist()) if hasattr(value, "tolist") else str(value)


@dataclass(frozen=True)
class Record:
    def to_dict(self) -> dict[str, Any]:
        """The fields, ready for strict JSON."""
        return dict(plain(self))


@dataclass(frozen=True)
class Finding(Record):
    """One verdict of one check. The gate fills in `check` and `waiver`."""

    status: Status
    message: str
    remedy: str = ""
    subject: str | None = None
    value: float | None = None
    threshold: float | None = None
    check: str = ""
    waiver: str | None = None

    @property
    def group(self) -> str:
        return self.check.partition(".")[0]

    @property
    def blocks(self) -> bool:
        return self.status in BLOCKING


def worst(findings: Iterable[Finding]) -> Status:
    return min((f.status for f in findings), key=WORST_FIRST.index, default="skipped")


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
class Outcome(Record):
    """One group of checks on one trace."""

    trace: TraceInfo
    group: str
    enforced: bool
    findings: tuple[Finding, ...]
    report: dict[str, Any] | None = None
    channels: tuple[str, ...] | None = None
    waivers_used: tuple[int, ...] = ()
    pictures: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class TraceResult:
    info: TraceInfo
    findings: tuple[Finding, ...]
    reports: dict[str, dict[str, Any]]
    unchecked: tuple[str, ...] = ()
    pictures: dict[str, Any] = field(default_factory=dict, repr=False)

    @property
    def name(self) -> str:
        return self.info.name

    @property
    def passed(self) -> bool:
        return not any(finding.blocks for finding in self.findings)

    def to_dict(self) -> dict[str, Any]:
        parts = {
            name: getattr(self, name) for name in ("passed", "unchecked", "findings", "reports")
        }
        return self.info.to_dict() | dict(plain(parts))


@dataclass(frozen=True)
class GateResult:
    """The verdict. `problems` block although no finding does; `notices` don't block."""

    traces: tuple[TraceResult, ...]
    policy: str
    problems: tuple[str, ...] = ()
    notices: tuple[str, ...] = ()

    @property
    def findings(self) -> tuple[Finding, ...]:
        return tuple(finding for trace in self.traces for finding in trace.findings)

    @property
    def passed(self) -> bool:
        return bool(self.traces) and not self.problems and all(t.passed for t in self.traces)

    def __bool__(self) -> bool:
        # So that `assert run_gate(fit)` can't be green for a blocked fit.
        return self.passed

    def to_dict(self) -> dict[str, Any]:
        return {
            "schema": REPORT_SCHEMA,
            "passed": self.passed,
            "policy": self.policy,
            "problems": list(self.problems),
            "notices": list(self.notices),
            "traces": [trace.to_dict() for trace in self.traces],
        }
