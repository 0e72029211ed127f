"""Checks that each channel's effect comes from the data, and survives some confounding."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from pytest_mmm.findings import WORST_FIRST, Finding
from pytest_mmm.groups.base import Check, Context, verdict
from pytest_mmm.groups.robustness import report as robustness
from pytest_mmm.groups.robustness.report import ChannelRobustness
from pytest_mmm.hooks import hookimpl
from pytest_mmm.numerics.evidence import MIN_PRIOR_DRAWS
from pytest_mmm.numerics.sensitivity import t_needed
from pytest_mmm.policy.limits import RobustnessLimits
from pytest_mmm.text import listing, number, sentence

Judge = Callable[[Context, ChannelRobustness, RobustnessLimits], Finding]

# A posterior mean this many prior standard deviations away has moved far.
FAR = 1.0
MORE_EVIDENCE = (
    "Vary this channel's spend more or test it by experiment, merge it with a similar channel, "
    "or drop it."
)
WAIVE = "If its prior comes from an experiment, waive this with that reason."


def _rows(context: Context) -> dict[str, list[ChannelRobustness]]:
    def prepare() -> dict[str, list[ChannelRobustness]]:
        report = robustness.report(context.trace, context.policy)
        context.report.update(report.to_dict())
        rows: dict[str, list[ChannelRobustness]] = {}
        for row in report.channels:
            rows.setdefault(row.channel, []).append(row)
        return rows

    return context.memo.get("rows", prepare)


def _each_channel(judge: Judge, context: Context) -> Iterator[Finding]:
    """One finding for each channel: that of its worst geo, where geos are judged apart."""
    for channel, rows in _rows(context).items():
        limits = context.policy.for_channel(context.policy.robustness, channel)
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


def _no_prior(context: Context, row: ChannelRobustness, needed: int) -> Finding:
    if row.prior_draws >= needed:
        message = "The effect's prior draws don't vary."
    else:
        message = (
            f"There are {row.prior_draws or 'no'} prior draws of the effect, and {needed} or more "
            "are needed."
        )
    return Finding("unavailable", message, sentence(context.trace.layout.advice.prior))


def fragile(_: Context, row: ChannelRobustness, limits: RobustnessLimits) -> Finding:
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


def prior_dominated(context: Context, row: ChannelRobustness, limits: RobustnessLimits) -> Finding:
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


def data_evidence(context: Context, row: ChannelRobustness, limits: RobustnessLimits) -> Finding:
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


@hookimpl
def mmm_checks() -> list[Check]:
    judges = (fragile, prior_dominated, data_evidence)
    return [
        Check(f"robustness.{judge.__name__}", partial(_each_channel, judge)) for judge in judges
    ]
