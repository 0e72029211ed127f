"""A channel's response curve: what it would bring at each multiple of its spend."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from pytest_mmm.errors import EvidenceError
from pytest_mmm.model import rebuilt
from pytest_mmm.model.margins import brought_and_extra
from pytest_mmm.model.returns import channel_return
from pytest_mmm.model.trace import Trace
from pytest_mmm.model.windows import model_of
from pytest_mmm.numerics import Array
from pytest_mmm.numerics.estimates import INTERVAL
from pytest_mmm.numerics.spline import through

USUAL_REACH = 2.0
# Each point of a curve takes a pass over the model, so it is made on some of the draws.
VALUES_IN_A_PASS, LEAST_DRAWS = 50_000, 100
# Points are added until those already there foretell them to this share of the curve's height.
_TOLERANCE = 1e-3
_FIRST_POINTS, _MOST_HALVINGS = 5, 7


@dataclass(frozen=True)
class ResponseCurve:
    """Each draw's height and slope at today's spend are known, and foretell the rest of its curve.

    `weights` are that regression, as (factor, 3), and `predictors` are (chain, draw, 3). Its mean
    over all draws has far less Monte Carlo error than that of the few which it was fitted to.
    """

    spend: float
    factors: Array
    weights: Array
    predictors: Array
    band: Array
    """The ends of the 90% interval, as (2, factor)."""

    @property
    def means(self) -> Array:
        return np.asarray(self.weights @ self.predictors.mean(axis=(0, 1)))

    def draws_at(self, factor: float) -> Array:
        return np.asarray(self.predictors @ through(self.factors, self.weights)(np.array(factor)))


def _trace_out(evaluate: Callable[[Array], Array], reach: float) -> tuple[Array, Array]:
    """Factors, closest where the curve bends most, and (factor, draw) values."""
    factors = np.union1d(np.linspace(0, reach, _FIRST_POINTS), [1.0])
    values, ends = evaluate(factors), np.c_[factors[:-1], factors[1:]]
    for _ in range(_MOST_HALVINGS):
        middles = ends.mean(axis=1)
        found, means = evaluate(middles), values.mean(axis=1)
        is_rough = (
            abs(found.mean(axis=1) - through(factors, means)(middles))
            > _TOLERANCE * abs(means).max()
        )
        order = np.argsort(np.r_[factors, middles])
        factors, values = np.r_[factors, middles][order], np.r_[values, found][order]
        ends = np.r_[np.c_[ends[:, 0], middles][is_rough], np.c_[middles, ends[:, 1]][is_rough]]
        if not len(ends):
            break
    return factors, values


def _curve(trace: Trace, channel: str, reach: float) -> ResponseCurve:
    model, spend = model_of(trace, channel), channel_return(trace, channel).spend
    step = model.grid.step_for(VALUES_IN_A_PASS, LEAST_DRAWS)

    def evaluate(factors: Array) -> Array:
        terms = partial(model.media_terms_at, factors=factors.tolist())
        totals = rebuilt.totals(model, channel, terms, step).reshape(len(factors), -1)
        if not np.isfinite(totals).all():
            cause = f"The response of {channel} to other spend is NaN or infinite in some draws."
            raise EvidenceError(cause, "See mcmc.draws.")
        return totals

    known = np.stack(brought_and_extra(trace, channel), axis=2)
    spread = known.std(axis=(0, 1))
    standardised = (known - known.mean(axis=(0, 1))) / np.where(spread > 0, spread, np.inf)
    predictors = np.concatenate([np.ones((*known.shape[:2], 1)), standardised], axis=2)
    factors, values = _trace_out(evaluate, reach)
    # Where the curve's shape is all but known, its height and slope tell the same thing.
    weights = np.linalg.lstsq(predictors[:, ::step].reshape(-1, 3), values.T, rcond=1e-6)[0].T
    return ResponseCurve(spend, factors, weights, predictors, np.quantile(values, INTERVAL, axis=1))


def response_curve(trace: Trace, channel: str, reach: float = USUAL_REACH) -> ResponseCurve:
    """From no spend to at least `reach` times today's, in the same periods and geos."""
    reach = max(reach, USUAL_REACH)
    return trace.memo.get(("curve", channel, reach), partial(_curve, trace, channel, reach))
