"""The one word for what the data say of an effect."""

from __future__ import annotations

import math
from typing import Literal

from pytest_mmm.groups.robustness.limits import RobustnessLimits
from pytest_mmm.groups.robustness.measurement import Measured

Diagnosis = Literal["supported", "weak", "bounded", "held_by_prior", "uninformed"]

# A user's limits decide what passes. Whether the data changed the prior is a matter of fact.
USUAL = RobustnessLimits()
# Data that agree with a normal prior move its mean with a variance equal to the contraction.
# A move of this many such standard deviations is a pull against the prior.
SURPRISING = 2


def diagnose(
    measured: Measured,
    robustness: float,
    data_p: float | None,
    data_robustness: float | None,
    limits: RobustnessLimits,
) -> Diagnosis | None:
    """None where there are too few prior draws to tell."""
    contraction, overlap = measured.prior_contraction, measured.overlap
    if contraction is None or overlap is None:
        return None
    is_narrower = not USUAL.prior_dominated(contraction)
    moved_outward = overlap.has_moved and (overlap.rank > 0.5) == (measured.estimate > 0)

    if data_p is not None and not limits.unsupported(data_p):
        data_hold = not limits.fragile(data_robustness or 0)
        if data_hold and not (limits.fragile(robustness) or limits.prior_dominated(contraction)):
            return "supported"
        if not is_narrower:
            return "held_by_prior" if overlap.has_moved else "uninformed"
        outward = (measured.prior_shift or 0) * math.copysign(1, measured.estimate)
        pulls = moved_outward and outward >= SURPRISING * math.sqrt(contraction)
        if data_hold and (pulls or not limits.fragile(robustness)):
            return "held_by_prior"
        return "weak"

    if data_p is None:
        # Under a prior much tighter than the likelihood, the draws show its slope and no more.
        if moved_outward or (overlap.has_moved and not is_narrower):
            return "held_by_prior"
    elif moved_outward and not is_narrower:
        return "uninformed" if USUAL.unsupported(data_p) else "held_by_prior"
    if overlap.has_moved or (is_narrower and overlap.rules_out_more):
        return "bounded"
    return "uninformed"
