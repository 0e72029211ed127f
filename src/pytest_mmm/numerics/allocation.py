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


def _search(responses: Sequence[Response], spend: Array, bounds: Array) -> Array:
    """The best of all plans on a grid, by dynamic programming. An S-curve can't mislead it."""
    low, high = bounds.T
    step = float(spend @ (1 - low)) / _STEPS
    best, choices = np.r_[0.0, np.full(_STEPS, -np.inf)], []
    for response, own, least, most in zip(responses, spend, low, high, strict=True):
        # Rounded up, so that the steps can always add up to the budget.
        steps = np.arange(min(_STEPS, int(np.ceil(own * (most - least) / step))) + 1)
        gains = response(np.minimum(least + steps * step / own, most))
        padded = np.r_[np.full(steps[-1], -np.inf), best]
        options = np.lib.stride_tricks.sliding_window_view(padded, len(steps))[:, ::-1] + gains
        choices.append(options.argmax(axis=1))
        best = options.max(axis=1)
    left, taken = _STEPS, []
    for choice in reversed(choices):
        taken.append(choice[left])
        left -= taken[-1]
    return np.asarray(np.minimum(low + np.array(taken[::-1]) * step / spend, high))


def polished(
    outcome: Callable[[Array], tuple[float, Array]], start: Array, spend: Array, bounds: Array
) -> Array:
    """The nearest optimum. `outcome` gives a plan's value, in shares of today's, and slopes."""
    from scipy.optimize import LinearConstraint, minimize  # Slow to import, and seldom needed.

    # In these units a small channel's curve bends about as much as a large one's.
    shares = spend / spend.sum()
    unit = np.sqrt(shares)

    def loss(scaled: Array) -> tuple[float, Array]:
        value, slopes = outcome(np.clip(scaled / unit, *bounds.T))
        return -value, -slopes / unit

    found = minimize(
        loss,
        start * unit,
        jac=True,
        method="SLSQP",
        bounds=bounds * unit[:, None],
        constraints=LinearConstraint(unit, 1, 1),
        options={"ftol": _NOTHING, "maxiter": 200},
    )
    plan = np.clip(found.x / unit, *bounds.T)
    return np.asarray(plan if np.isclose(shares @ plan, 1) else start)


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
