"""Shares a fixed budget among channels that each have their own response to spend."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from pytest_mmm.numerics import Array

Response = Callable[[Array], Array]
"""What a channel brings at each of some multiples of its spend."""

# The money that can move is cut into this many steps for the search.
_STEPS = 2000
_SLOPE_STEP = 1e-6
# Gains are shares of all that media bring, so one below this is rounding.
_NOTHING = 1e-12
_MOST_TRIALS, _LONGEST_STRIDE = 500, 1e4


def _search(responses: Sequence[Response], spend: Array, bounds: Array) -> Array:
    """The best of all plans on a grid, by dynamic programming. An S-curve can't mislead it."""
    low, high = bounds.T
    step = float(spend @ (1 - low)) / _STEPS
    best, choices = np.r_[0.0, np.full(_STEPS, -np.inf)], []
    for response, own, least, most in zip(responses, spend, low, high, strict=True):
        # Rounded up, so that the steps can always add up to the budget.
        steps = np.arange(min(_STEPS, int(np.ceil(own * (most - least) / step))) + 1)
        gains = response(np.minimum(least + steps * step / own, most))
        # Backwards, so that each row runs forwards in memory, which is quicker to add.
        padded = np.r_[best[::-1], np.full(steps[-1], -np.inf)]
        options = np.lib.stride_tricks.sliding_window_view(padded, len(steps))[::-1] + gains
        choices.append(options.argmax(axis=1))
        best = options[np.arange(len(options)), choices[-1]]
    left, taken = _STEPS, []
    for choice in reversed(choices):
        taken.append(choice[left])
        left -= taken[-1]
    return np.asarray(np.minimum(low + np.array(taken[::-1]) * step / spend, high))


def _nearest_plan(factors: Array, shares: Array, bounds: Array) -> Array:
    """All are shifted alike, as far as their bounds allow, until the total is today's."""
    shifts = np.sort((bounds.T - factors).ravel())
    totals = np.clip(factors + shifts[:, None], *bounds.T) @ shares
    return np.asarray(np.clip(factors + np.interp(1, totals, shifts), *bounds.T))


def polished(
    outcome: Callable[[Array], tuple[float, Array]], start: Array, spend: Array, bounds: Array
) -> Array:
    """The nearest optimum. `outcome` gives a plan's value, in shares of today's, and slopes.

    Money moves towards the higher marginal returns, in the strides of Barzilai and Borwein (1988).
    SciPy's optimisers take longer to import than a small fit takes to check.
    """
    shares = spend / spend.sum()
    plan, stride = _nearest_plan(start, shares, bounds), 1.0
    value, slopes = outcome(plan)
    for _ in range(_MOST_TRIALS):
        trial = _nearest_plan(plan + stride * slopes / shares, shares, bounds)
        if not slopes @ (move := trial - plan) > _NOTHING:
            break
        reached, ahead = outcome(trial)
        if not reached > value:
            stride /= 4
            continue
        bend = move @ (slopes - ahead)
        stride = min(move**2 @ shares / bend if bend > 0 else 4 * stride, _LONGEST_STRIDE)
        plan, value, slopes = trial, reached, ahead
    return plan


def best_factors(responses: Sequence[Response], spend: Array, bounds: Array) -> Array:
    """The multiples of `spend`, in (channel, 2) `bounds`, that bring most for the same total."""
    low, high = bounds.T
    for end in (low, high):
        if np.isclose(spend @ end, spend.sum()):
            return np.asarray(end)
    scale = sum(abs(float(response(np.ones(1))[0])) for response in responses) or 1.0

    def outcome(factors: Array) -> tuple[float, Array]:
        pairs = zip(responses, factors, strict=True)
        here, ahead = (
            np.array([own(np.array([at, at + _SLOPE_STEP])) for own, at in pairs]).T / scale
        )
        return float(here.sum()), (ahead - here) / _SLOPE_STEP

    start = _search(responses, spend, bounds)
    plans = [polished(outcome, start, spend, bounds)]
    if np.all((low <= 1) & (high >= 1)):
        # Where nothing is gained, nothing is moved.
        plans.insert(0, np.ones(len(spend)))
    gains = np.array([outcome(plan)[0] for plan in plans])
    return plans[int(np.argmax(gains >= gains.max() - _NOTHING))]
