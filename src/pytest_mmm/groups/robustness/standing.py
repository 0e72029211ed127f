"""An accepted weak channel stays known, whichever check it fails, until its spend share doubles."""

from __future__ import annotations

from pytest_mmm.findings import Finding
from pytest_mmm.groups.robustness.borderline import VERDICTS
from pytest_mmm.groups.robustness.checks import RobustnessContext
from pytest_mmm.groups.robustness.conflict import CONFLICT
from pytest_mmm.groups.standing import Standing, by_distance
from pytest_mmm.model.returns import spend_shares

_DOUBLED = "Its share of spend has doubled since it was accepted, from {old} to {new}."


def standing(context: RobustnessContext, finding: Finding) -> Standing:
    if finding.check == CONFLICT:
        # Most of the noise is in the end of the prior's range, which rests on a few draws.
        return by_distance(finding, abs(finding.threshold or 0))
    if finding.check not in VERDICTS or finding.subject is None:
        return by_distance(finding)
    share = spend_shares(context.trace).get(finding.subject)
    return Standing(f"robustness[{finding.subject}]", share, None, share, wording=_DOUBLED)
