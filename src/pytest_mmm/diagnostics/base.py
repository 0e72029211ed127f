"""What the methods of `Diagnostics` share: the trace, and keywords on top of its policy."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import asdict
from typing import Any

import pandas as pd

from pytest_mmm.model.trace import Trace
from pytest_mmm.policy.limits import Limits
from pytest_mmm.policy.parsing import overridden
from pytest_mmm.policy.tables import GroupLimits, Policy

Names = str | Sequence[str] | None


class _FromPolicy:
    def __repr__(self) -> str:
        return "<policy>"


# The default of every limit. None won't do, because it lifts a limit that the policy sets.
POLICY: Any = _FromPolicy()


def given(arguments: dict[str, Any]) -> dict[str, Any]:
    """Of a method's `locals()` as it starts, the arguments that aren't left to the policy."""
    return {k: v for k, v in arguments.items() if v is not POLICY and k != "self"}


def frame(rows: Iterable[Any]) -> pd.DataFrame:
    return pd.DataFrame([asdict(row) for row in rows])


class OnTrace:
    trace: Trace

    def _policy(self, kind: type[Limits], arguments: dict[str, Any]) -> Policy:
        limits = {k: v for k, v in arguments.items() if k in kind.__struct_fields__}
        return overridden(self.trace.policy, kind, limits, "the arguments")

    def _limits(self, kind: type[GroupLimits], arguments: dict[str, Any]) -> GroupLimits:
        return self._policy(kind, arguments).of(kind)
