"""The budget that would have brought most, for the same total."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from pytest_mmm.errors import MissingEvidence, PolicyError
from pytest_mmm.model.response import ResponseModel
from pytest_mmm.model.response_curves import (
    LEAST_DRAWS,
    VALUES_IN_A_PASS,
    ResponseCurve,
    response_curve,
)
from pytest_mmm.model.returns import channel_return
from pytest_mmm.model.trace import Trace
from pytest_mmm.numerics import Array, allocation
from pytest_mmm.numerics.spline import through
from pytest_mmm.text import suggest

Range = tuple[float, float]
Bounds = Range | Mapping[str, Range]
USUAL_BOUNDS = (0.7, 1.3)
MAX_FACTOR = 100
_SLOPE_STEP = 1e-4


@dataclass(frozen=True)
class ChannelBudget:
    channel: str
    spend: float
    best_spend: float
    contribution: float
    best_contribution: float


def paid_channels(trace: Trace) -> list[str]:
    """Those that a budget can scale. It raises where a paid channel's spend isn't known."""
    unpaid = trace.layout.media.unpaid_channels()
    paid = [c for c in trace.channels if c not in unpaid and channel_return(trace, c).spend > 0]
    if not paid:
        raise MissingEvidence("No channel has any spend.", "Pass it with --mmm-data.")
    return paid


def paid_curves(trace: Trace) -> dict[str, ResponseCurve]:
    return {channel: response_curve(trace, channel) for channel in paid_channels(trace)}


def _range(bounds: object, name: str) -> Range:
    try:
        low, high = np.asarray(bounds, float).tolist()
    except (TypeError, ValueError):
        low = high = np.nan
    if not (isinstance(low, float) and 0 <= low <= high <= MAX_FACTOR):
        raise PolicyError(
            f"The bounds of {name} are {bounds!r}.",
            f"Give two multiples of its spend from 0 to {MAX_FACTOR}, such as {USUAL_BOUNDS}.",
        )
    return low, high


def _ranges(trace: Trace, channels: list[str], bounds: Bounds) -> Array:
    by_channel = bounds if isinstance(bounds, Mapping) else dict.fromkeys(channels, bounds)
    for name in by_channel:
        if name not in trace.channels:
            cause = f"There are bounds for {name!r}, which is not a channel."
            raise PolicyError(cause, suggest(str(name), trace.channels))
    return np.array([_range(by_channel.get(name, USUAL_BOUNDS), name) for name in channels])


def by_curves(curves: Mapping[str, ResponseCurve], ranges: Array) -> Array:
    """The best multiple of each channel's spend, where what they bring adds up."""
    responses = [through(curve.factors, curve.means) for curve in curves.values()]
    return allocation.best_factors(responses, np.array([c.spend for c in curves.values()]), ranges)


def _interaction(model: ResponseModel, channels: list[str], factors: Array) -> Array:
    """The mean outcome less each channel's own gain: at `factors`, and with each a step further."""
    step = model.grid.step_for(VALUES_IN_A_PASS, LEAST_DRAWS)
    total = np.zeros(1 + len(channels))
    for block in model.grid.blocks(step=step):
        linear, value = model.linear(block), model.unit_value(block)

        def outcome(change: Array) -> float:
            return float((model.to_target(linear + change, block) * value).sum())  # noqa: B023

        changes = []
        for channel, at in zip(channels, factors, strict=True):
            now, *others = model.media_terms_at(channel, block, [1, at, at + _SLOPE_STEP])
            changes.append([term - now for term in others])
        together = sum((here for here, _ in changes), np.zeros_like(linear))
        apart = [[outcome(change) for change in pair] for pair in changes]
        all_apart = sum(here for here, _ in apart)
        total[0] += outcome(together) - all_apart
        for i, ((here, ahead), (own, own_ahead)) in enumerate(zip(changes, apart, strict=True)):
            total[1 + i] += outcome(together - here + ahead) - (all_apart - own + own_ahead)
    return total / (model.grid.chains * len(range(0, model.grid.draws, step)))


def _jointly(
    model: ResponseModel, curves: Mapping[str, ResponseCurve], start: Array, ranges: Array
) -> Array:
    """Under a log link, each channel multiplies what the others bring."""
    responses = [through(curve.factors, curve.means) for curve in curves.values()]
    scale = sum(abs(float(response(np.array(1.0)))) for response in responses)
    constant = _interaction(model, list(curves), np.ones(len(curves)))[0]

    def outcome(factors: Array) -> tuple[float, Array]:
        pairs = zip(responses, factors, strict=True)
        here, ahead = np.array([own(np.array([at, at + _SLOPE_STEP])) for own, at in pairs]).T
        joint, *further = _interaction(model, list(curves), factors) - constant
        slopes = (ahead - here + np.array(further) - joint) / _SLOPE_STEP
        return float(here.sum() + joint) / scale, slopes / scale

    return allocation.polished(outcome, start, np.array([c.spend for c in curves.values()]), ranges)


def best_budget(trace: Trace, bounds: Bounds = USUAL_BOUNDS) -> list[ChannelBudget]:
    channels = paid_channels(trace)
    ranges = _ranges(trace, channels, bounds)
    curves = {
        c: response_curve(trace, c, high) for c, (_, high) in zip(channels, ranges, strict=True)
    }
    spend = np.array([curve.spend for curve in curves.values()])
    least, most = spend @ ranges / spend.sum()
    if not (least <= 1 <= most or np.isclose([least, most], 1).any()):
        raise PolicyError(
            f"Within these bounds the total is {least:.3g} to {most:.3g} times today's.",
            "Widen them, so that it can stay the same.",
        )
    factors = by_curves(curves, ranges)
    if not (model := trace.layout.response).is_additive:
        with np.errstate(all="ignore"):
            factors = _jointly(model, curves, factors, ranges)
    return [
        ChannelBudget(
            channel,
            curve.spend,
            curve.spend * float(factor),
            *(float(curve.draws_at(at).mean()) for at in (1, factor)),
        )
        for (channel, curve), factor in zip(curves.items(), factors, strict=True)
    ]
