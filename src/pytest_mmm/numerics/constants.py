"""What can explain a quantity that has one value in every draw."""

from __future__ import annotations

from statistics import NormalDist

import numpy as np

from pytest_mmm.numerics import Array

# Eight unrelated values fall into a given order, or its reverse, once in 20,000 times.
MIN_ORDERED = 8
# The chance that any of the unrelated quantities is taken to be related.
RELATED_LEVEL = 0.001
# The area under the ROC curve from which related quantities are taken to decide an outcome.
DECISIVE_AREA = 0.9


def is_whole(values: Array) -> bool:
    return bool((values == np.round(values)).all())


def is_discrete(draws: Array) -> bool:
    """Whether they are whole numbers, or most of their values recur."""
    counts = np.unique(draws, return_counts=True)[1]
    return is_whole(draws) or bool(np.mean(counts > 1) > 0.5)


def repeats(values: Array, data: Array) -> Array:
    """Which values are the data's own, where they repeat most of the data and none too often."""
    # Either may have been saved in single precision.
    values, data = values.astype(np.float32), data.astype(np.float32)
    known, available = np.unique(data, return_counts=True)
    matches = np.isin(values, known)
    found, used = np.unique(values[matches], return_counts=True)
    is_most = 2 * found.size > known.size and 2 * used.sum() > data.size
    return matches & (is_most and (used <= available[np.isin(known, found)]).all())


def keeps_order(values: Array, data: Array) -> bool:
    """Whether each row of `values` rises, or falls, with that row of `data`: a rescaling of it."""
    order = np.argsort(data, axis=-1)
    steps, rises = (np.diff(np.take_along_axis(v, order, -1).astype(float)) for v in (values, data))
    moves = np.count_nonzero(steps)
    return bool(
        ((steps >= 0).all() or (steps <= 0).all())
        and not steps[rises == 0].any()
        and moves >= max(MIN_ORDERED - 1, np.count_nonzero(rises) / 2)
    )


def marks_an_extreme(outcome: Array, draws: Array) -> bool:
    """Whether it is an argmax or argmin of (draw, ...) along an axis, counted from any number."""
    return any(
        (np.ptp(find(draws, axis).reshape(len(draws), -1) - outcome[:, None], axis=0) == 0).any()
        for axis in range(1, draws.ndim)
        for find in (np.argmax, np.argmin)
    )


def _ranks(values: Array) -> Array:
    """Ties share their mean rank."""
    ordered = np.sort(values)
    return np.asarray((ordered.searchsorted(values) + ordered.searchsorted(values, "right")) / 2)


def are_decided(outcomes: Array, others: Array) -> bool:
    """Whether any (draw, column) of discrete outcomes follows from the others' (draw, column).

    An indicator or an argmax follows from what it is computed from. A sampled integer doesn't.
    """
    ranks = np.stack([_ranks(column) for column in others.T], axis=1)
    ranks = ranks[:, ranks.std(axis=0) > 0]
    if not ranks.size:
        return False
    scores = (ranks - ranks.mean(axis=0)) / ranks.std(axis=0)
    events = []
    for column in outcomes.T:
        values, counts = np.unique(column, return_counts=True)
        events += [column == values[counts.argmax()], column > np.median(column)]
    limit = -NormalDist().inv_cdf(RELATED_LEVEL / (2 * scores.shape[1] * len(events)))
    for event in (event for event in events if 0 < event.sum() < event.size):
        centred = event - event.mean()
        related = scores[:, abs(centred @ scores) > limit * np.linalg.norm(centred)]
        if related.size:
            guess = _ranks(related @ np.linalg.lstsq(related, centred, rcond=None)[0])
            area = 0.5 + (guess[event].mean() - guess[~event].mean()) / event.size
            if area >= DECISIVE_AREA:
                return True
    return False
