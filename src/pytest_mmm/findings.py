"""What checks say."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from msgspec import UNSET

from pytest_mmm.display import Displayed

Status = Literal["pass", "warn", "fail", "unavailable", "skipped", "waived", "known"]

BLOCKING = ("fail", "unavailable")
WORST_FIRST: tuple[Status, ...] = (
    "fail",
    "unavailable",
    "warn",
    "waived",
    "known",
    "pass",
    "skipped",
)


def plain(value: Any) -> Any:
    """Built-in types only, and null for NaN and infinity: what strict JSON carries."""
    if value is None or type(value) in (str, int, bool):
        return value
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if dataclasses.is_dataclass(value):
        fields = ((f.name, getattr(value, f.name)) for f in dataclasses.fields(value))
        return {name: plain(item) for name, item in fields if item is not UNSET}
    return plain(value.tolist()) if hasattr(value, "tolist") else str(value)


class Record(Displayed):
    """The base of the dataclasses that reports are made of."""

    def to_dict(self) -> dict[str, Any]:
        """The fields, ready for strict JSON."""
        return dict(plain(self))


@dataclass(frozen=True)
class Finding(Record):
    """One verdict of one check. The gate fills in `check` and all that follows it but `case`.

    `case` tells apart the findings that a check makes on one subject. `key` joins the check, the
    subject and the case, and so names the same finding in every run. `acceptance` is the reason
    for which a known finding was accepted.
    """

    status: Status
    message: str
    remedy: str = ""
    subject: str | None = None
    value: float | None = None
    threshold: float | None = None
    check: str = ""
    waiver: str | None = None
    case: str | None = None
    key: str = ""
    traceback: str | None = None
    acceptance: str | None = None

    @property
    def group(self) -> str:
        """The name of its check's group."""
        return self.check.partition(".")[0]

    @property
    def blocks(self) -> bool:
        """Whether its status is `fail` or `unavailable`."""
        return self.status in BLOCKING


def worst(findings: Iterable[Finding]) -> Status:
    return min((f.status for f in findings), key=WORST_FIRST.index, default="skipped")


def by_spend(findings: Iterable[Finding], shares: Mapping[str, float]) -> list[Finding]:
    """Those on the whole fit concern all of it, and come first. Equals keep their order."""
    if not shares:
        return list(findings)
    return sorted(
        findings, key=lambda f: -math.inf if f.subject is None else -shares.get(f.subject, 0)
    )
