"""Each of the three judged figures of an effect, against its limit."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

from pytest_mmm.groups.robustness.limits import RobustnessLimits
from pytest_mmm.groups.robustness.report import ChannelRobustness, data_p_and_rv
from pytest_mmm.numerics.evidence import MIN_PRIOR_DRAWS
from pytest_mmm.numerics.sensitivity import robustness_value, t_needed
from pytest_mmm.text import number

# A verdict is within noise where this many Monte Carlo errors would turn it.
NOISE_ERRORS = 2
# The normal approximation says little about a smaller p.
SMALLEST_P = 1e-4


class Comparison(NamedTuple):
    figure: str
    """As the subject of a sentence."""
    statement: str
    value: float | None
    limit: float
    is_breached: bool
    is_within_noise: bool = False


Compare = Callable[[ChannelRobustness, RobustnessLimits], Comparison | None]
"""None where the prior's draws are lacking."""


def _could_turn(breaches: Callable[[float], bool], value: float, mcse: float | None) -> bool:
    noise = NOISE_ERRORS * (mcse or 0)
    return math.isfinite(noise) and breaches(value - noise) != breaches(value + noise)


def robustness(row: ChannelRobustness, limits: RobustnessLimits) -> Comparison:
    def breaches(t_value: float) -> bool:
        return limits.fragile(robustness_value(max(t_value, 0), row.dof or 1, limits.q))

    needed = t_needed(limits.min_rv, row.dof or 1, limits.q)
    return Comparison(
        "the RV",
        f"RV is {number(row.robustness_value, limits.min_rv)} (limit {limits.min_rv:g}): the "
        f"effect ({row.effect}) is {number(abs(row.t_value))} posterior sds from zero, and the "
        f"limit takes {number(needed, abs(row.t_value))} at {row.dof:,} degrees of freedom.",
        row.robustness_value,
        limits.min_rv,
        row.is_fragile,
        _could_turn(breaches, abs(row.t_value), row.t_value_mcse),
    )


def contraction(row: ChannelRobustness, limits: RobustnessLimits) -> Comparison | None:
    value, limit = row.prior_contraction, limits.min_contraction
    if value is None:
        return None
    return Comparison(
        "the contraction",
        f"Contraction from prior to posterior is {number(value, limit)} (limit {limit:g}).",
        value,
        limit,
        row.is_prior_dominated,
        _could_turn(limits.prior_dominated, value, row.prior_contraction_mcse),
    )


def data_alone(row: ChannelRobustness, limits: RobustnessLimits) -> Comparison | None:
    def breaches(toward: float) -> bool:
        p_value, rv = data_p_and_rv(toward, row.is_one_sided, row.dof, limits.q)
        return limits.unsupported(p_value) or limits.fragile(rv)

    if row.prior_contraction is None or row.prior_draws < MIN_PRIOR_DRAWS:
        return None
    figure, level = "the data's t", limits.evidence_level
    if row.data_t_value is None or row.data_p_value is None:
        statement = "With the prior divided out, no t can be estimated for the data alone."
        return Comparison(figure, statement, None, limits.min_rv, is_breached=True)
    toward, least = row.data_t_value * math.copysign(1, row.estimate), min(SMALLEST_P, level)
    against = ", against the posterior's sign" if toward < 0 else ""
    p_value = number(row.data_p_value, level, 2) if row.data_p_value > least else f"under {least:g}"
    unsupported = limits.unsupported(row.data_p_value)
    return Comparison(
        figure,
        f"With the prior divided out, the data's t is {number(row.data_t_value)}{against}: p is "
        f"{p_value} (limit {level:g}), and their RV "
        f"{number(row.data_robustness_value, limits.min_rv)} (limit {limits.min_rv:g}).",
        row.data_p_value if unsupported else row.data_robustness_value,
        level if unsupported else limits.min_rv,
        breaches(toward),
        _could_turn(breaches, toward, row.data_t_value_mcse),
    )


def breaches_of(row: ChannelRobustness, limits: RobustnessLimits) -> list[Comparison]:
    if not row.is_assessable:
        return []
    compared = (compare(row, limits) for compare in (robustness, contraction, data_alone))
    return [one for one in compared if one and one.is_breached]
