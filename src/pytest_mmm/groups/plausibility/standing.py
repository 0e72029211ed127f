"""The scale on which an accepted finding of this group gets worse."""

from __future__ import annotations

from pytest_mmm.findings import Finding
from pytest_mmm.groups.plausibility.attribution import BY_PERIOD
from pytest_mmm.groups.plausibility.checks import PlausibilityContext
from pytest_mmm.groups.plausibility.sign import signed_effect
from pytest_mmm.groups.plausibility.without_media import media_shares
from pytest_mmm.groups.standing import Standing, by_distance, by_probability


def _by_depth(context: PlausibilityContext, finding: Finding) -> Standing:
    """In posterior sds below zero, because a probability of 1 could never get worse."""
    draws = signed_effect(context.trace, finding.subject or "").draws
    depth = float(-draws.mean() / draws.std()) if draws.std() else None
    wording = "It is {new} posterior sds below zero, over twice the {old} that was accepted."
    return Standing(finding.key, depth, 0, depth, sd=1.0, wording=wording)


def standing(context: PlausibilityContext, finding: Finding) -> Standing:
    if finding.check == "plausibility.experiment":
        return by_distance(finding, sd=1.0)  # Its value is in standard deviations.
    if finding.check == "plausibility.baseline":
        return by_distance(finding) if finding.case == BY_PERIOD else by_probability(finding)
    if finding.check == "plausibility.media_share":
        return by_distance(finding, float(media_shares(context.trace).std()))
    if finding.check == "plausibility.sign":
        return _by_depth(context, finding)
    if finding.check == "plausibility.roi":
        (row,) = (row for row in context.report.channels if row.channel == finding.subject)
        return by_distance(finding, row.roi_sd)
    return by_distance(finding)
