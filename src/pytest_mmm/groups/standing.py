"""How far a finding is from its limit, so that an accepted one can block when it gets worse."""

from __future__ import annotations

import math
from dataclasses import dataclass
from statistics import NormalDist

from pytest_mmm.findings import Finding

# A figure that comes with no uncertainty of its own is taken to be known to a fifth of its size.
_RELATIVE_SD = 0.2
# Probabilities come from a few thousand draws, so those nearer to 0 or 1 can't be told apart.
_RESOLUTION = 1e-4


@dataclass(frozen=True)
class Standing:
    """`distance` is signed, and None where the finding has no finite figure."""

    key: str
    value: float | None
    limit: float | None
    distance: float | None
    sd: float = 0.0
    """Of the figure, on the scale of `distance`. Noise and refreshes move it by a part of this."""
    is_sampled: bool = True
    """Whether it comes from the draws, and so has Monte Carlo noise."""
    wording: str = "Its distance from its limit has doubled since it was accepted, at {old}."


def by_distance(finding: Finding, sd: float | None = None, *, is_sampled: bool = True) -> Standing:
    value, limit = finding.value, finding.threshold
    if value is None or limit is None or not math.isfinite(value - limit):
        return Standing(finding.key, value, limit, None)
    if sd is None:
        # A share can't rise above 1, so one that is near it is known that much better.
        sd = _RELATIVE_SD * (min(value, 1 - value) if 0 <= value <= 1 else abs(value))
    return Standing(finding.key, value, limit, value - limit, sd, is_sampled)


def normal_score(probability: float) -> float:
    return NormalDist().inv_cdf(min(max(probability, _RESOLUTION), 1 - _RESOLUTION))


def by_probability(finding: Finding) -> Standing:
    """In normal scores, because the distance of 0.95 from 0.8 could never double."""
    if finding.value is None or finding.threshold is None:
        return by_distance(finding)
    value, limit = (normal_score(p) for p in (finding.value, finding.threshold))
    return Standing(finding.key, finding.value, finding.threshold, value - limit, sd=1.0)
