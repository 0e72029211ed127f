"""Where a posterior lies among its prior's draws. Ranks hold up where a long tail upsets an sd."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from pytest_mmm.numerics import Array
from pytest_mmm.numerics.estimates import INTERVAL
from pytest_mmm.numerics.quantiles import quantiles

# A move of half a standard deviation takes the median this far through a normal prior's draws.
_MOVED = 0.19
# A difference counts from this many standard errors.
_BEYOND_CHANCE = 3


class Overlap(NamedTuple):
    rank: float
    """The share of the prior's draws that lie below the posterior's median."""
    has_moved: bool
    rules_out_more: bool
    """More of the prior lies outside the posterior's 90% interval than if the two were one."""


def overlap(posterior: Array, prior: Array, effective_draws: float) -> Overlap:
    def chance(share: float) -> float:
        variance = share * (1 - share) * (1 / prior.size + 1 / effective_draws)
        return _BEYOND_CHANCE * math.sqrt(variance)

    tail = INTERVAL[0]
    low, median, high = quantiles(posterior, [tail, 0.5, 1 - tail])
    below, rank, above = (float(np.mean(x)) for x in (prior < low, prior < median, prior > high))
    far_side = above if median >= 0 else below
    return Overlap(
        rank,
        has_moved=abs(rank - 0.5) > max(_MOVED, chance(0.5)),
        rules_out_more=far_side > tail + chance(tail)
        or below + above > 2 * tail + chance(2 * tail),
    )
