"""The scale on which an accepted finding of this group gets worse."""

from __future__ import annotations

from pytest_mmm.findings import Finding
from pytest_mmm.groups.plausibility.checks import PlausibilityContext
from pytest_mmm.groups.standing import Standing, by_distance, by_probability


def standing(context: PlausibilityContext, finding: Finding) -> Standing:
    if finding.check == "plausibility.experiment":
        return by_distance(finding, sd=1.0)  # Its value is in standard deviations.
    if finding.check == "plausibility.baseline":
        return by_probability(finding)
    if finding.check == "plausibility.roi":
        (row,) = (row for row in context.report.channels if row.channel == finding.subject)
        return by_distance(finding, row.roi_sd)
    return by_distance(finding)
