"""What a check is, and what it is given."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from pytest_mmm.errors import PolicyError
from pytest_mmm.findings import Finding
from pytest_mmm.groups.diagnostics import Diagnostics
from pytest_mmm.model.trace import Memo, Trace
from pytest_mmm.policy.tables import Policy
from pytest_mmm.registry import manager


@dataclass(frozen=True)
class Baseline:
    """The accepted model to compare with, or the file to write."""

    source: object
    update: bool = False


@dataclass(frozen=True)
class Context:
    """One run of one group. What its checks put in `report` goes into the JSON report."""

    trace: Trace
    policy: Policy
    baseline: Baseline | None
    judge: Callable[[Trace, str], Sequence[Finding]]
    """The findings of another group, enforced under the same policy."""
    report: dict[str, Any] = field(default_factory=dict)
    memo: Memo = field(default_factory=Memo)

    @property
    def diagnostics(self) -> Diagnostics:
        return Diagnostics(self.trace)


@dataclass(frozen=True)
class Check:
    """`run` yields findings, passes included, or raises EvidenceError or MissingEvidence."""

    name: str
    run: Callable[[Context], Iterable[Finding]]
    optional: bool = False
    """Skipped, not unavailable, when its evidence is missing."""
    warns_only: bool = False


def checks_by_group() -> dict[str, list[Check]]:
    """In the order of registration, so the built-in groups come first."""
    groups: dict[str, list[Check]] = {}
    for checks in reversed(manager().hook.mmm_checks()):
        for check in checks:
            group, _, short = check.name.partition(".")
            if not short or check.name in [known.name for known in groups.get(group, ())]:
                cause = f"A plugin's check is named {check.name!r}."
                raise PolicyError(cause, "Name each check 'group.check', and no two alike.")
            groups.setdefault(group, []).append(check)
    return groups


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
