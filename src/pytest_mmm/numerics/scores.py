"""Scores of predictive draws against what was observed."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from pytest_mmm.numerics import Array, block_arithmetic
from pytest_mmm.numerics.quantiles import of_sorted

BLOCK_VALUES = 64_000


def score(draws: Array, observed: Array, probabilities: Sequence[float]) -> Array:
    """Rows of mean, CRPS and each quantile, from (chain, draw, observation) draws.

    CRPS is E|Y - y| - E|Y - Y'| / 2 (Gneiting and Raftery 2007). Once the draws are sorted,
    the second term is a weighted sum of them.
    """
    chains, length, observations = draws.shape
    size = chains * length
    weights = (2 * np.arange(size) + 1 - size) / size**2
    buffer = np.empty((max(1, BLOCK_VALUES // size), chains, length))
    scores = np.empty((2 + len(probabilities), observations))
    with block_arithmetic():
        for start in range(0, observations, len(buffer)):
            cut = slice(start, start + len(buffer))
            block = buffer[: len(observed[cut])]
            block[:] = draws[:, :, cut].transpose(2, 0, 1)
            ordered = block.reshape(len(block), size)
            ordered.sort(axis=1)
            scores[0, cut] = np.einsum("os->o", ordered) / size
            for row, probability in enumerate(probabilities, start=2):
                scores[row, cut] = of_sorted(ordered, probability)
            ordered -= observed[cut, None]
            half_spread = np.einsum("os,s->o", ordered, weights)
            scores[1, cut] = np.einsum("os->o", np.abs(ordered, out=ordered)) / size - half_spread
    return scores


def root_mean_square(values: Array) -> float:
    return math.sqrt(np.mean(values**2))


def coverage(observed: Array, lower: Array, upper: Array) -> float:
    """The share inside the interval, ends included, among those that can be told."""
    known = np.isfinite(observed) & np.isfinite(lower) & np.isfinite(upper)
    inside = (lower <= observed) & (observed <= upper)
    return float(inside[known].mean()) if known.any() else math.nan


def autocorrelation(series: Array) -> float:
    """Lag-one autocorrelation within the rows of (series, time), each with equal weight."""
    centred = series - series.mean(axis=1, keepdims=True)
    power = (centred**2).sum(axis=1)
    lagged = (centred[:, 1:] * centred[:, :-1]).sum(axis=1)
    return float((lagged[power > 0] / power[power > 0]).mean()) if (power > 0).any() else math.nan
