"""Checks that each channel's effect comes from the data, and survives some confounding."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from pytest_mmm.findings import Finding
from pytest_mmm.groups.base import Check, Context, verdict
from pytest_mmm.groups.by_geo import worst_geo
from pytest_mmm.groups.robustness import comparisons
from pytest_mmm.groups.robustness.comparisons import Compare
from pytest_mmm.groups.robustness.conflict import CONFLICT, prior_conflict
from pytest_mmm.groups.robustness.explanation import explain, noise_remark
from pytest_mmm.groups.robustness.limits import RobustnessLimits
from pytest_mmm.groups.robustness.report import ChannelRobustness, RobustnessReport, by_channel
from pytest_mmm.model.values import DECLARE
from pytest_mmm.numerics.evidence import MIN_PRIOR_DRAWS
from pytest_mmm.text import count, listing, sentence

RobustnessContext = Context[RobustnessLimits, RobustnessReport]

DRAWS_FOR_A_VARIANCE = 2


def _judge(
    compare: Compare, needed: int, context: RobustnessContext, row: ChannelRobustness
) -> Finding:
    if row.reason:
        return Finding("unavailable", row.reason, row.remedy or "")
    found = compare(row, context.limits_for(row.channel))
    if found is None:
        return _no_prior(context, row, needed)
    message = f"{found.statement} {noise_remark([found])}".strip()
    return verdict(found.is_breached, message, "", found.value, found.limit)


def _each_channel(compare: Compare, needed: int, context: RobustnessContext) -> Iterator[Finding]:
    """One finding for each channel: that of its worst geo, where geos are judged apart.

    `needed` is the number of prior draws that the comparison takes.
    """
    for channel, rows in by_channel(context.report).items():
        judged = {row.geo or "": _judge(compare, needed, context, row) for row in rows}
        finding = judged[""] if rows[0].geo is None else worst_geo(judged, merit=float)
        message, remedy = finding.message, finding.remedy
        if finding.status == "fail":
            shared = partial(explain, context.trace, rows, context.limits_for(channel))
            message, remedy = context.memo.get(("explanation", channel), shared)
        if idle := rows[0].geos_left_out:
            message += f" Left out, as it never ran there: {listing(idle)}."
        yield replace(finding, message=message, remedy=remedy, subject=channel)


def _no_prior(context: RobustnessContext, row: ChannelRobustness, needed: int) -> Finding:
    if row.prior_is_contradicted:
        return Finding(
            "unavailable",
            "The prior draws that were given contradict the prior that the trace itself holds.",
            "Leave out --mmm-prior, or prior in the policy, or give this model's own prior draws.",
        )
    if row.prior_draws >= needed:
        message = "The effect's prior draws don't vary."
    else:
        message = (
            f"There are {row.prior_draws or 'no'} prior draws of the effect, and {needed} or more "
            "are needed."
        )
    return Finding("unavailable", message, sentence(context.trace.layout.advice.prior))


def omitted(context: RobustnessContext) -> Iterator[Finding]:
    layout, declared = context.trace.layout, context.policy.model
    for channel in layout.channels:
        if declared.channels and channel not in declared.channels:
            yield Finding(
                "unavailable",
                f"The fit has this channel, and channels {DECLARE} leaves it out.",
                "Add it there, or remove that list. To judge fewer channels, set channels in "
                "[tool.mmm.robustness].",
                channel,
            )
    for name in layout.find_other_media():
        yield Finding(
            "unavailable",
            "The model holds these media apart from its channels, and they can't be judged.",
            "Fit them as channels, or judge them yourself and waive this with that reason.",
            name,
        )
    others = layout.other_coefficients
    if strays := [c for c in others if layout.controls is not None and c not in layout.controls]:
        remedy = f"Add it to channels or to controls {DECLARE}."
        message = (
            "It has a coefficient like a channel's, and is declared as neither channel nor control."
        )
        yield from (Finding("unavailable", message, remedy, name) for name in strays)
    elif (
        declared.n_controls is not None
        and len(others) > declared.n_controls
        and layout.controls is None
    ):
        yield Finding(
            "unavailable",
            f"n_controls is {declared.n_controls}, and {count(len(others), 'coefficient')} like a "
            f"channel's belong to no declared channel: {listing(others, most=8)}.",
            f"Add the media among them to channels, and list the others as controls {DECLARE}.",
        )


CHECKS = (
    Check(
        "robustness.fragile",
        partial(_each_channel, comparisons.robustness, 0),
        reads=("min_rv", "q"),
    ),
    Check(
        "robustness.prior_dominated",
        partial(_each_channel, comparisons.contraction, DRAWS_FOR_A_VARIANCE),
        reads=("min_contraction",),
    ),
    Check(
        "robustness.data_evidence",
        partial(_each_channel, comparisons.data_alone, MIN_PRIOR_DRAWS),
        reads=("min_rv", "q", "evidence_level"),
    ),
    Check(CONFLICT, prior_conflict, warns_only=True),
    Check("robustness.omitted", omitted, passes_silently=True),
)
