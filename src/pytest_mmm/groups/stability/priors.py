"""How far each channel's answer would move under priors on the effects' sizes twice as wide."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pytest_mmm.errors import EvidenceError, MissingEvidence, Untrustworthy
from pytest_mmm.model.answers import Answer, answers
from pytest_mmm.model.expected import LEAST_DRAWS
from pytest_mmm.model.rows import LEAST_EFFECTIVE_DRAWS, REFIT
from pytest_mmm.model.trace import Trace
from pytest_mmm.model.values import Effect
from pytest_mmm.numerics import Array, widening
from pytest_mmm.numerics.estimates import share_of
from pytest_mmm.text import listing, sentence

LEAST_PRIOR_DRAWS = 100


class PriorMove(NamedTuple):
    """Shares of the answer's mean."""

    move: float
    monte_carlo: float


def _cells(posterior: Effect, prior: Effect) -> tuple[Array, Array]:
    """Each geo's parameter where their priors are independent, and otherwise their mean."""
    geos = [geo for geo in posterior.geos if geo in prior.geos]
    if len(geos) > 1:
        after, before = (
            np.array([own.geos[g].ravel() for g in geos]) for own in (posterior, prior)
        )
        if before.mean(axis=0).var() < 2 * before.var(axis=1).sum() / len(geos) ** 2:
            return after, before
    return posterior.draws.reshape(1, -1), prior.draws.reshape(1, -1)


def _parameters(trace: Trace) -> Iterator[tuple[list[str], Array, Array]]:
    """Each size parameter once: the channels that have it, and its cells' posterior and prior."""
    layout = trace.layout
    try:
        posteriors, priors = (
            layout.find_sizes(group) for group in (layout.posterior, layout.prior)
        )
    except EvidenceError as fault:
        raise MissingEvidence(fault.cause, fault.remedy) from None
    sampled = {c: own for c, own in posteriors.items() if c in trace.channels and np.ptp(own.draws)}
    if lacking := [
        c for c in sampled if c not in priors or priors[c].draws.size < LEAST_PRIOR_DRAWS
    ]:
        cause = f"It takes {LEAST_PRIOR_DRAWS} prior draws of the size of {listing(lacking)}."
        raise MissingEvidence(cause, sentence(layout.advice.prior))
    if not sampled:
        raise MissingEvidence("No parameter that sets an effect's size was found.", REFIT)
    owners: dict[bytes, list[str]] = {}
    for channel, own in sampled.items():
        owners.setdefault(own.draws.tobytes(), []).append(channel)
    for channels in owners.values():
        after, before = _cells(sampled[channels[0]], priors[channels[0]])
        yield channels, after, before[:, np.isfinite(before).all(axis=0)]


def _move(answer: Answer, slope: float, error: float) -> PriorMove:
    change, noise = (share_of(widening.DOUBLING * value, answer.mean) for value in (slope, error))
    return PriorMove(max(change, -1.0) if answer.draws.min() >= 0 else change, noise)


def _prior_moves(trace: Trace) -> dict[str, PriorMove]:
    followed = answers(trace)
    quantities = np.array([answer.draws.ravel() for answer in followed.values()], float)
    worth = np.array([answer.effective_draws() for answer in followed.values()])
    if quantities.shape[1] < LEAST_DRAWS or not worth.max() >= LEAST_EFFECTIVE_DRAWS:
        raise Untrustworthy(
            "There are too few draws to tell what a refit would give.", "Keep more."
        )
    total, variance = np.zeros((2, len(followed)))
    for channels, after, before in _parameters(trace):
        with np.errstate(all="ignore"):
            slopes, noise = widening.slopes(after, before, quantities)
        if not np.isfinite(slopes).all():
            cause = f"The prior draws of the size of {channels[0]} don't show its shape."
            raise Untrustworthy(cause, REFIT)
        total, variance = total + slopes, variance + quantities.var(axis=1) * noise / worth
    parts = zip(followed.items(), total.tolist(), np.sqrt(variance).tolist(), strict=True)
    return {channel: _move(answer, slope, error) for (channel, answer), slope, error in parts}


def prior_moves(trace: Trace) -> dict[str, PriorMove]:
    return trace.memo.get("prior moves", lambda: _prior_moves(trace))
