"""Far quantiles of a distribution that is known only by its draws."""

from __future__ import annotations

import math

import numpy as np

from pytest_mmm.numerics import Array

# The share of the draws from which a tail is extended, and the fewest draws that leave it ten.
_FITTED_SHARE = 0.1
MIN_DRAWS = 100


def _extended(ordered: Array, tail: float) -> float:
    """The upper quantile of an exponential tail that is fitted to the highest draws."""
    fitted = round(_FITTED_SHARE * ordered.size)
    start, highest = ordered[-fitted - 1], ordered[-fitted:]
    return float(start + np.mean(highest - start) * math.log(fitted / ordered.size / tail))


def _upper_end(ordered: Array, tail: float) -> float:
    if (beyond := int(tail * ordered.size)) >= 1:
        return float(ordered[-beyond])
    # Draws of one sign are extended in logarithms (Hill 1975), which suits a long tail and can't
    # cross zero.
    sign = float(np.sign(ordered[0]))
    if sign == np.sign(ordered[-1]) != 0:
        with np.errstate(over="ignore"):
            end = sign * float(np.exp(sign * _extended(sign * np.log(abs(ordered)), tail)))
    else:
        end = _extended(ordered, tail)
    return float(max(end, ordered[-1]))


def central_range(draws: Array, share: float) -> tuple[float, float]:
    """Where too few draws reach that far, the tails are extended beyond them."""
    ordered, tail = np.sort(draws, axis=None).astype(float), (1 - share) / 2
    return -_upper_end(-ordered[::-1], tail), _upper_end(ordered, tail)
