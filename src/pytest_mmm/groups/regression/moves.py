"""One figure in two fits: how far it moved, and how much of that chance explains."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

from pytest_mmm.baseline.refresh import explained_move, explained_widening
from pytest_mmm.findings import Record
from pytest_mmm.numerics.estimates import Estimate, share_of
from pytest_mmm.numerics.normal_scores import critical_score

# The chance, for each check and over all that it compares, of going beyond what is allowed for.
# Three checks share the 1% of reseeds that may be blocked, with room for noisy error estimates.
FALSE_ALARMS_OF_NOISE = 0.001
FALSE_ALARMS_OF_A_REFRESH = 0.002
# Its exponential is about the largest float.
_HUGE_LOG = 700


class Chance(NamedTuple):
    """What is allowed for where `comparisons` figures are judged together."""

    comparisons: int
    refreshed_share: float = 0.0

    @property
    def errors(self) -> float:
        """How many Monte Carlo errors."""
        return critical_score(FALSE_ALARMS_OF_NOISE, self.comparisons)

    @property
    def posterior_sds(self) -> float:
        return explained_move(
            self.refreshed_share, critical_score(FALSE_ALARMS_OF_A_REFRESH, self.comparisons)
        )

    @property
    def widening(self) -> float:
        return explained_widening(
            self.refreshed_share, critical_score(FALSE_ALARMS_OF_A_REFRESH, self.comparisons)
        )


@dataclass(frozen=True)
class ChannelChange(Record):
    """Changes and noise are shares of the old value. `noise` includes a refresh's."""

    channel: str
    geo: str | None = None
    measure: str | None = None
    old: float = math.nan
    old_low: float = math.nan
    old_high: float = math.nan
    new: float = math.nan
    new_low: float = math.nan
    new_high: float = math.nan
    change: float = math.nan
    change_in_sds: float = math.nan
    change_from_new_periods: float | None = None
    change_remaining: float | None = None
    noise: float = math.nan
    monte_carlo_noise: float = math.nan
    refreshed_share: float = 0.0
    widening: float = math.nan
    widening_beyond_noise: float = math.nan
    exceeds_noise: bool = False
    evidence_changed: bool = True
    lost_measure: str | None = None
    spend_change: float | None = None
    has_left_the_window: bool = False


def _log_widening(old: Estimate, new: Estimate) -> tuple[float, float]:
    """The logarithm of the ratio of widths, and its Monte Carlo error."""
    if not (old.width and new.width):
        is_same = old.width == new.width
        return (0.0 if is_same else math.copysign(_HUGE_LOG, new.width - old.width)), 0.0
    ratio = math.log(new.width) - math.log(old.width)
    return min(ratio, _HUGE_LOG), math.hypot(old.width_mcse / old.width, new.width_mcse / new.width)


def differs(old: Estimate | None, new: Estimate | None, chance: Chance) -> bool:
    """By more than Monte Carlo noise, in place or in width."""
    if old is None or new is None:
        return old is not new
    widening, error = _log_widening(old, new)
    return (
        abs(new.mean - old.mean) > chance.errors * math.hypot(old.mean_mcse, new.mean_mcse)
        or abs(widening) > chance.errors * error
    )


def between(
    channel: str, measure: str, old: Estimate, new: Estimate, chance: Chance
) -> ChannelChange:
    move = new.mean - old.mean
    monte_carlo = chance.errors * math.hypot(old.mean_mcse, new.mean_mcse)
    noise = math.hypot(monte_carlo, chance.posterior_sds * old.sd)
    widening, error = _log_widening(old, new)
    return ChannelChange(
        channel,
        measure=measure,
        old=old.mean,
        old_low=old.low,
        old_high=old.high,
        new=new.mean,
        new_low=new.low,
        new_high=new.high,
        change=share_of(move, old.mean),
        change_in_sds=share_of(move, old.sd),
        noise=share_of(noise, old.mean),
        monte_carlo_noise=share_of(monte_carlo, old.mean),
        refreshed_share=chance.refreshed_share,
        widening=math.expm1(widening),
        widening_beyond_noise=math.expm1(widening - chance.errors * error - chance.widening),
        exceeds_noise=not abs(move) <= noise,
    )
