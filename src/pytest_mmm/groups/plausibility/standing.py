"""The scale on which an accepted finding of this group gets worse."""

from __future__ import annotations

from pytest_mmm.findings import Finding
from pytest_mmm.groups.plausibility.checks import PlausibilityContext
from pytest_mmm.groups.standing import Standing, by_distance, by_probability

# A lift test's p-value is worked out from its normal error, and so is exact far into the tail.
_SMALLEST_P_VALUE = 1e-15


def standing(context: PlausibilityContext, finding: Finding) -> Standing:
    if finding.check == "plausibility.experiment":
        return by_probability(finding, _SMALLEST_P_VALUE)
    if finding.check == "plausibility.baseline":
        return by_probability(finding)
    if finding.check == "plausibility.roi":
        (row,) = (row for row in context.report.channels if row.channel == finding.subject)
        return by_distance(finding, row.roi_sd)
    return by_distance(finding)
