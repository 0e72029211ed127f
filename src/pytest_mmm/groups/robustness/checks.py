"""Checks that each channel's effect comes from the data, and survives some confounding."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from pytest_mmm.findings import WORST_FIRST, Finding
from pytest_mmm.groups.base import Check, Context, verdict
from pytest_mmm.groups.robustness.limits import RobustnessLimits
from pytest_mmm.groups.robustness.report import ChannelRobustness, RobustnessReport
from pytest_mmm.model.values import DECLARE
from pytest_mmm.numerics.evidence import MIN_PRIOR_DRAWS
from pytest_mmm.numerics.sensitivity import t_needed
from pytest_mmm.text import count, listing, number, sentence

RobustnessContext = Context[RobustnessLimits, RobustnessReport]

Judge = Callable[[RobustnessContext, ChannelRobustness, RobustnessLimits], Finding]

# A posterior mean this many prior standard deviations away has moved far.
FAR = 1.0
MORE_EVIDENCE = (
    "Vary this channel's spend more or test it by experiment, merge it with a similar channel, "
    "or drop it."
)
WAIVE = "If its prior comes from an experiment, waive this with that reason."


def _each_channel(judge: Judge, context: RobustnessContext) -> Iterator[Finding]:
    """One finding for each channel: that of its worst geo, where geos are judged apart."""
    for channel, of_channel in itertools.groupby(context.report.channels, lambda row: row.channel):
        rows, limits = list(of_channel), context.limits_for(channel)
        judged = [
            (
                Finding("unavailable", row.reason, row.remedy or "")
                if row.reason
                else judge(context, row, limits),
                row.geo,
            )
            for row in rows
        ]
        judged.sort(key=lambda pair: (WORST_FIRST.index(pair[0].status), pair[0].value or 0))
        finding, geo = judged[0]
        if geo is not None:
            blocked = [name for one, name in judged if one.blocks]
            tally = (
                f"Blocked in {len(blocked)} of {len(rows)} geos: {listing(blocked)}. "
                if blocked
                else ""
            )
            finding = replace(finding, message=f"{tally}Worst geo, {geo}: {finding.message}")
        yield replace(finding, subject=channel)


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


def fragile(_: RobustnessContext, row: ChannelRobustness, limits: RobustnessLimits) -> Finding:
    needed = t_needed(limits.min_rv, row.dof or 1, limits.q)
    return verdict(
        row.is_fragile,
        f"RV is {number(row.robustness_value, limits.min_rv)} (limit {limits.min_rv:g}). The "
        f"{row.effect} has "
        f"t = {number(row.t_value)}, and the limit takes {number(needed, abs(row.t_value))} at "
        f"{row.dof:,} degrees of freedom.",
        f"A weak confounder could explain this effect away. {MORE_EVIDENCE}",
        row.robustness_value,
        limits.min_rv,
    )


def prior_dominated(
    context: RobustnessContext, row: ChannelRobustness, limits: RobustnessLimits
) -> Finding:
    contraction, limit = row.prior_contraction, limits.min_contraction
    if contraction is None:
        return _no_prior(context, row, 2)
    message = (
        f"Contraction from prior to posterior is {number(contraction, limit)} (limit {limit:g})."
    )
    remedy = f"Widen the prior to see what the data say. {WAIVE}"
    if row.is_prior_dominated and abs(row.prior_shift or 0) >= FAR:
        message += (
            f" The posterior moved {number(abs(row.prior_shift or 0))} prior standard deviations "
            "without narrowing: prior and data conflict."
        )
        remedy = "Check the prior's source and units, and widen it."
    elif row.is_prior_dominated:
        message += " The estimate, and so its RV, mostly restates the prior."
    return verdict(row.is_prior_dominated, message, remedy, contraction, limit)


def data_evidence(
    context: RobustnessContext, row: ChannelRobustness, limits: RobustnessLimits
) -> Finding:
    if row.prior_contraction is None or row.prior_draws < MIN_PRIOR_DRAWS:
        return _no_prior(context, row, MIN_PRIOR_DRAWS)
    remedy = f"The effect rests on its prior. {MORE_EVIDENCE} {WAIVE}"
    if row.data_t_value is None or row.data_p_value is None or row.data_robustness_value is None:
        return Finding(
            "fail",
            "With the prior divided out, the data add no precision.",
            remedy,
            threshold=limits.min_rv,
        )
    against = ", against the posterior's sign" if row.data_t_value * row.estimate < 0 else ""
    unsupported, level = limits.unsupported(row.data_p_value), limits.evidence_level
    p_value = (
        number(row.data_p_value, level, 2)
        if row.data_p_value > min(1e-4, level)
        else f"under {min(1e-4, level):g}"
    )
    return verdict(
        unsupported or limits.fragile(row.data_robustness_value),
        f"With the prior divided out, the data's t is {number(row.data_t_value)}{against}: p is "
        f"{p_value} "
        f"(limit {level:g}), and their RV {number(row.data_robustness_value, limits.min_rv)} "
        f"(limit {limits.min_rv:g}).",
        remedy,
        *((row.data_p_value, level) if unsupported else (row.data_robustness_value, limits.min_rv)),
    )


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
    Check("robustness.fragile", partial(_each_channel, fragile), reads=("min_rv", "q")),
    Check(
        "robustness.prior_dominated",
        partial(_each_channel, prior_dominated),
        reads=("min_contraction",),
    ),
    Check(
        "robustness.data_evidence",
        partial(_each_channel, data_evidence),
        reads=("min_rv", "q", "evidence_level"),
    ),
    Check("robustness.omitted", omitted, passes_silently=True),
)
