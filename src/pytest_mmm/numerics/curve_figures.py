"""Figures of an adstock or a saturation that mean the same whatever its formula."""

from __future__ import annotations

from collections.abc import Callable
from typing import Literal

import numpy as np

from pytest_mmm.numerics import Array, adstock
from pytest_mmm.numerics.estimates import INTERVAL

SetBy = Literal["data", "prior", "fixed", "unknown"]

# As in the marginal ROI.
_STEP = 0.01
# A figure's differences below this are rounding.
_DECIMALS = 9
# Fewer draws don't place the ends of an interval.
FEWEST_DRAWS = 40
# What the posterior's 90% interval holds of a normal prior once the data have halved its
# variance, and about what it holds once they have moved it by one standard deviation.
_PRIOR_HELD = 0.75
# One standard deviation either way.
_PRIOR_CORE = (0.16, 0.84)


def half_life(weights: Array) -> Array:
    """The periods that pass until half of the weight has arrived. Lags are the last axis.

    Within a period the rest decays steadily, so a geometric decay has log(0.5) / log(alpha).
    """
    arrived = adstock.normalised(weights).cumsum(axis=-1)
    left = np.concatenate([np.ones_like(arrived[..., :1]), 1 - arrived], axis=-1)
    left[..., -1] = 0
    lag = (left[..., 1:] > 0.5).sum(axis=-1, keepdims=True)
    before, after = (np.take_along_axis(left, at, axis=-1).clip(0) for at in (lag, lag + 1))
    within = np.log(0.5 / before) / np.log(after / before)
    return np.asarray(np.where(np.isfinite(arrived[..., -1]), (lag + within)[..., 0], np.nan))


def whole_decay(weights: Array) -> Array:
    """The sum over all lags. Past the weights given, it goes on at the rate of the last two."""
    last, previous = weights[..., -1], weights[..., -2]
    rest = np.where(last < previous, last**2 / (previous - last), np.where(last > 0, np.inf, 0))
    return np.asarray(weights.sum(axis=-1) + rest)


def share_beyond(weights: Array) -> Array:
    """At each lag, the share of the whole that comes later."""
    return np.asarray(1 - weights.cumsum(axis=-1) / whole_decay(weights)[..., None])


def usual_levels(media: Array, count: int) -> Array:
    """From (geo, period), `count` levels at each of which an equal part of a geo's media ran."""
    ordered = np.sort(media.clip(0), axis=-1)
    spent = ordered.cumsum(axis=-1)
    middles = spent[:, -1:] * (np.arange(count) + 0.5) / count
    return np.take_along_axis(ordered, (spent[:, None] < middles[..., None]).sum(axis=-1), axis=-1)


def saturation(curve: Callable[[Array], Array], levels: Array) -> Array:
    """1 less the marginal return over the average return, for equal media at each of `levels`."""
    now, more = ((curve(levels * times) / levels).sum(axis=-1) for times in (1, 1 + _STEP))
    return np.asarray(np.round(1 - (more / now - 1) / _STEP, _DECIMALS) + 0.0)


def set_by(posterior: Array, prior: Array | None) -> SetBy:
    """What decided a figure, from its draws. Ranks hold up where a long tail upsets an sd."""

    def is_constant(draws: Array) -> bool:
        return bool(np.ptp(draws) < 10.0**-_DECIMALS)

    if is_constant(posterior) and (
        is_constant(prior) if prior is not None else posterior.size >= FEWEST_DRAWS
    ):
        return "fixed"
    if prior is None or min(posterior.size, prior.size) < FEWEST_DRAWS:
        return "unknown"
    (low, high), (least, most) = np.quantile(posterior, INTERVAL), np.quantile(prior, _PRIOR_CORE)
    has_narrowed = np.mean((prior >= low) & (prior <= high)) < _PRIOR_HELD
    return "data" if has_narrowed or not least <= np.median(posterior) <= most else "prior"
