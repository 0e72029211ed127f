"""The snapshot of an accepted model, and its file."""

from __future__ import annotations

import json
import re
from pathlib import Path
from typing import Any

import msgspec

from pytest_mmm.errors import TraceError
from pytest_mmm.files import read_json, shorten
from pytest_mmm.findings import plain
from pytest_mmm.numerics.estimates import Estimate
from pytest_mmm.outputs import BASELINE, is_ours

SCHEMA = 1
REWRITE = "Restore it from version control, or write it again with --mmm-update-baseline."
REPLACE = (
    "Check the path. If this is the baseline, restore it from version control, or remove it and "
    "write it again with --mmm-update-baseline."
)
# Enough for any comparison, and few enough that another machine writes the same bytes.
DIGITS = 7


class Part(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Every field is required, so that one lost in a merge can't switch a check off."""


class ChannelSnapshot(Part, frozen=True):
    passed_robustness: bool
    roi: Estimate | None
    contribution: Estimate | None
    effect_name: str | None
    effect: Estimate | None
    effect_in_target_units: bool
    effect_at_spend: list[float]
    judged_posterior: Estimate | None
    judged_prior: Estimate | None
    spend_by_period: list[float] | None
    contribution_by_period: list[float] | None


class Snapshot(Part, frozen=True):
    schema: int
    libraries: dict[str, str]
    data_fingerprint: str | None
    dof: int | None
    channels: dict[str, ChannelSnapshot]
    geos: list[str]
    periods: list[str]
    target_by_period: list[float] | None
    crps_by_period: list[float] | None

    def __post_init__(self) -> None:
        series = [self.target_by_period, self.crps_by_period]
        for channel in self.channels.values():
            series += [channel.spend_by_period, channel.contribution_by_period]
            parts = (
                channel.roi,
                channel.contribution,
                channel.effect,
                channel.judged_posterior,
                channel.judged_prior,
            )
            if any(e and min(e.mean_mcse, e.width_mcse, e.width) < 0 for e in parts):
                raise ValueError("an error or an interval is negative")
        if any(values is not None and len(values) != len(self.periods) for values in series):
            raise ValueError("a series doesn't have one value for each period")
        if len(set(self.periods)) < len(self.periods):
            raise ValueError("a period is listed twice")
        if not self.channels:
            raise ValueError("it has no channels")


def _rounded(value: Any) -> Any:
    if isinstance(value, float):
        return float(f"{value:.{DIGITS}g}")
    if isinstance(value, dict):
        return {key: _rounded(item) for key, item in value.items()}
    return [_rounded(item) for item in value] if isinstance(value, list) else value


def dumps(snapshot: Snapshot) -> str:
    """A line for each figure that people read, and one for each long series."""
    content = _rounded(plain(msgspec.to_builtins(snapshot)))
    text = json.dumps(content, indent=2, ensure_ascii=False)
    # JSON strings hold no raw line break, so these can only be lists.
    return re.sub(r"(?s)\[\n.*?\n *\]", lambda found: re.sub(r"\n *", "", found[0]), text) + "\n"


def read(path: Path) -> Snapshot:
    label = Path(shorten(path.absolute()))
    if not path.exists():
        remedy = "Run once with --mmm-update-baseline on the accepted model, and commit the file."
        raise TraceError(f"The baseline {label} does not exist.", remedy)
    remedy = REWRITE if is_ours(path, BASELINE) else REPLACE
    content = read_json(label, remedy)
    if isinstance(schema := content.get("schema"), int) and schema > SCHEMA:
        cause = (
            f"The baseline {label} has schema {schema}, which is newer than this version's "
            f"{SCHEMA}."
        )
        raise TraceError(cause, "Upgrade pytest-mmm.")
    try:
        if schema != SCHEMA:
            raise msgspec.ValidationError("it has no schema number")
        return msgspec.convert(content, Snapshot)
    except msgspec.ValidationError as fault:
        raise TraceError(f"The baseline {label} is damaged: {fault}.", remedy) from None
