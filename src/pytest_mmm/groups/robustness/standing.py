"""An accepted weak channel stays known, whichever check it fails, until its spend share doubles."""

from __future__ import annotations

import math
from contextlib import suppress

from pytest_mmm.errors import EvidenceError
from pytest_mmm.findings import Finding
from pytest_mmm.groups.robustness.borderline import VERDICTS
from pytest_mmm.groups.robustness.checks import RobustnessContext
from pytest_mmm.groups.standing import Standing, by_distance
from pytest_mmm.model.trace import Trace

_DOUBLED = "Its share of spend has doubled since it was accepted, from {old} to {new}."


def _spend_share(trace: Trace, channel: str) -> float | None:
    with suppress(EvidenceError):
        totals = trace.memo.get("total spend", lambda: trace.layout.media.spend().sum())
        if channel in totals and totals.sum() > 0:
            return share if math.isfinite(share := float(totals[channel] / totals.sum())) else None
    return None


def standing(context: RobustnessContext, finding: Finding) -> Standing:
    if finding.check not in VERDICTS or finding.subject is None:
        return by_distance(finding)
    share = _spend_share(context.trace, finding.subject)
    return Standing(f"robustness[{finding.subject}]", share, None, share, wording=_DOUBLED)
