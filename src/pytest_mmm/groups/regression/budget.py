"""Would the accepted model's advice lose money, if this one is right?"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from pytest_mmm.baseline.overlap import ACCEPT
from pytest_mmm.baseline.refresh import refreshed_share
from pytest_mmm.baseline.snapshot import Curve
from pytest_mmm.errors import EvidenceError, MissingEvidence
from pytest_mmm.findings import Finding
from pytest_mmm.groups.base import verdict
from pytest_mmm.groups.regression.comparison import (
    RegressionContext,
    comparable,
    current,
    shared_periods,
)
from pytest_mmm.groups.regression.moves import Chance
from pytest_mmm.model.budget import USUAL_BOUNDS, by_curves, paid_curves
from pytest_mmm.model.response_curves import ResponseCurve
from pytest_mmm.numerics import Array, allocation
from pytest_mmm.numerics.estimates import estimate, share_of
from pytest_mmm.numerics.spline import through
from pytest_mmm.text import number, percent

# Plans whose multiples differ by less than this are the same advice.
_SAME_ADVICE = 0.005
_UPDATE = "Run once with --mmm-update-baseline on the accepted model."


class _Plans(NamedTuple):
    """Each model's best multiple of today's spend, channel by channel."""

    channels: list[str]
    spend: Array
    old: Array
    new: Array

    def in_words(self) -> str:
        if abs(self.old - self.new).max() < _SAME_ADVICE:
            return "Both models give the same best budget."
        apart = (self.old - self.new) * self.spend
        pair = [int(apart.argmin()), int(apart.argmax())]
        less, more = (self.channels[i] for i in pair)
        old, new = ([_change(plan[i]) for i in pair] for plan in (self.old, self.new))
        return (
            f"The accepted model's best budget {old[0].format(less)} and {old[1].format(more)}; "
            f"this one's {new[0].format(less)} and {new[1].format(more)}."
        )


def _change(factor: float) -> str:
    if abs(factor - 1) < _SAME_ADVICE:
        return "keeps {} as it is"
    return f"{'raises' if factor > 1 else 'cuts'} {{}} by {abs(factor - 1):.0%}"


def _plans(old: Mapping[str, Curve], new: Mapping[str, ResponseCurve]) -> _Plans:
    """The old curves are taken at today's spend, so that both plans share out the same money."""
    spend = np.array([curve.spend for curve in new.values()])
    bounds = np.tile(USUAL_BOUNDS, (len(new), 1))
    believed = [
        through(np.array(old[name].factors), own * np.array(old[name].returns))
        for name, own in zip(new, spend, strict=True)
    ]
    return _Plans(
        list(new), spend, allocation.best_factors(believed, spend, bounds), by_curves(new, bounds)
    )


def _curves(context: RegressionContext) -> tuple[dict[str, Curve], dict[str, ResponseCurve]]:
    if (old := context.accepted.curves) is None:
        raise MissingEvidence("The baseline is from before response curves were kept.", _UPDATE)
    try:
        new = paid_curves(context.trace)
    except EvidenceError as lack:
        if not old:
            raise MissingEvidence(lack.cause, lack.remedy) from None
        cause = f"The baseline has response curves, and this fit has none. {lack.cause}"
        raise EvidenceError(cause, f"{lack.remedy} {ACCEPT}".strip()) from None
    if not old:
        raise MissingEvidence(
            "The accepted fit had no response curves, though this one has.", _UPDATE
        )
    return old, {name: curve for name, curve in new.items() if name in old}


def _chance(context: RegressionContext, plans: _Plans) -> Chance:
    """The refreshed share is that of the channels, by how much money the plans dispute in each."""
    old, new, shared = context.accepted, current(context), shared_periods(context)
    shares = [refreshed_share(old.by_period, new.by_period, shared, c) for c in plans.channels]
    disputed = abs(plans.old - plans.new) * plans.spend
    share = np.average(shares, weights=disputed if disputed.any() else None)
    return Chance(len(plans.channels), float(share))


def budget(context: RegressionContext) -> Iterator[Finding]:
    comparable(context)
    old, new = _curves(context)
    if len(new) < 2:
        yield Finding("pass", "The fits share fewer than two paid channels, so no money can move.")
        return
    plans, limit = _plans(old, new), context.limits.max_regret
    choices = zip(new.values(), plans.new, plans.old, strict=True)
    lost = estimate(
        np.sum([own.draws_at(best) - own.draws_at(was) for own, best, was in choices], 0)
    )
    if lost is None:
        raise EvidenceError(
            "There are too few draws to tell a loss from noise.", "Keep more draws."
        )
    chance = _chance(context, plans)
    # The accepted fit's advice is taken to be as noisy as this one's.
    noise = math.hypot(
        chance.errors * math.sqrt(2) * lost.mean_mcse, chance.posterior_sds * lost.sd
    )
    whole = sum(abs(float(own.draws_at(1).mean())) for own in new.values())
    money = max(0.0, lost.mean)
    regret = share_of(money, whole)
    explains = "noise and the refresh explain" if chance.refreshed_share else "Monte Carlo noise"
    yield verdict(
        context.limits.regretted(regret) and money > noise,
        f"{plans.in_words()} Under this model, following the old advice would lose "
        f"{number(money)}, which is {percent(regret, limit)} of media's return "
        f"(limit {percent(limit, limit)}; {explains} {percent(share_of(noise, whole))}).",
        f"Find what in the change moved these channels' marginal ROI. {ACCEPT}",
        regret,
        limit,
    )
