"""What a refit would give, from the covariance of one fit's draws with its expected outcome.

Everything is whitened: a row's values are in units of its noise. H is then the covariance of the
rows' expected outcomes, and the answers are exact for a linear model with normal noise and priors.
H is only ever formed for one block of rows.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pytest_mmm.numerics import Array

# From here up, the rest of the data hardly know the rows, and dividing by 1 − H goes astray.
MAX_LEVERAGE = 0.9
# An eigenvalue from draws can exceed 1. Such a block is refused, but must not stop its batch.
_HIGHEST_EIGENVALUE = 0.999
_VALUES_IN_A_BATCH = 500_000


class LeftOut(NamedTuple):
    """Blocks of rows, each left out alone. The first axis of every array runs over the blocks."""

    leverage: Array
    residuals: Array
    """(block, row), of the forecast without the block."""
    variances: Array
    """(block, row), of those residuals, the noise's 1 included."""
    misfit: Array
    """The squared length of the block's surprises, given the rest. A chi-square under the model."""
    moves: Array
    """(block, quantity): how far each would move without the block."""
    chance: Array
    """(block, quantity): the variance of that move under the model."""
    monte_carlo: Array
    """The variance of a move's Monte Carlo error, times the ESS over the quantity's variance."""


class Added(NamedTuple):
    """Controls, each added alone under a flat prior. The first axis runs over them."""

    leverage: Array
    coefficient: Array
    std_error: Array
    moves: Array
    """(control, quantity)."""
    monte_carlo: Array
    """As in `LeftOut`."""


class LinearResponse:
    """`spread` is (row, draw), centred, and times its own transpose gives H.

    `scores` are the slopes of each row's log likelihood, and `surprises` its residual as a
    standard normal. With normal noise, both are the residual. A row of zeros counts for nothing.
    """

    def __init__(self, spread: Array, scores: Array, surprises: Array) -> None:
        self.spread, self.scores, self.surprises = spread, scores, surprises

    @cached_property
    def leverages(self) -> Array:
        """Each row's own."""
        return np.asarray(np.einsum("rd,rd->r", self.spread, self.spread), float)

    def _spread_times(self, columns: Array) -> Array:
        """In parts, because BLAS would copy half of a large panel, and keep the room."""
        parts = np.array_split(self.spread, 1 + self.spread.size // _VALUES_IN_A_BATCH)
        return np.concatenate([part @ columns for part in parts])

    def covariances(self, quantities: Array) -> Array:
        """Of (quantity, draw) values with each row, as (row, quantity)."""
        centred = quantities - quantities.mean(axis=1, keepdims=True)
        sizes = np.linalg.norm(centred, axis=1, keepdims=True)
        unit = (centred / np.where(sizes > 0, sizes, 1)).astype(self.spread.dtype)
        return np.asarray(self._spread_times(unit.T) * sizes.T / math.sqrt(quantities.shape[1] - 1))

    def _batch(self, blocks: Array, covariances: Array) -> tuple[Array, ...]:
        is_row = blocks >= 0
        part = self.spread[blocks]
        part[~is_row] = 0
        scores, surprises = self.scores[blocks] * is_row, self.surprises[blocks] * is_row
        eigenvalues, vectors = np.linalg.eigh((part @ part.transpose(0, 2, 1)).astype(float))
        gains = 1 / (1 - eigenvalues.clip(0, _HIGHEST_EIGENVALUE))
        along, surprising = (np.einsum("brv,br->bv", vectors, x) for x in (scores, surprises))
        pulls = vectors.transpose(0, 2, 1) @ (covariances[blocks] * is_row[..., None])
        return (
            eigenvalues[:, -1],
            np.einsum("brv,bv->br", vectors, gains * along),
            np.einsum("brv,bv->br", vectors**2, gains),
            (gains * surprising**2).sum(axis=1),
            -np.einsum("bvq,bv->bq", pulls, gains * along),
            np.einsum("bvq,bv->bq", pulls**2, gains),
            (eigenvalues * (gains * along) ** 2).sum(axis=1),
        )

    def without(
        self,
        blocks: Array,
        covariances: Array | None = None,
        advance: Callable[[int], None] = lambda _: None,
    ) -> LeftOut:
        """`blocks` is (block, row) positions, with -1 where a block is shorter than the others.

        `advance` is told how many more are done.
        """
        if covariances is None:
            covariances = np.zeros((len(self.spread), 0))
        size = max(1, _VALUES_IN_A_BATCH // (blocks.shape[1] * self.spread.shape[1]))
        batches = []
        for start in range(0, len(blocks), size):
            batches.append(self._batch(batch := blocks[start : start + size], covariances))
            advance(len(batch))
        return LeftOut(*map(np.concatenate, zip(*batches, strict=True)))

    def unexplained(self, columns: Array) -> Array:
        """(I − H) times each of (column, row) values."""
        along = columns.astype(self.spread.dtype) @ self.spread
        return np.asarray(columns - self._spread_times(along.T).T)

    def with_each(self, controls: Array, covariances: Array | None = None) -> Added:
        """`controls` is (control, row)."""
        along = controls.astype(self.spread.dtype) @ self.spread
        whole, explained = (np.einsum("cr,cr->c", x, x, dtype=float) for x in (controls, along))
        with np.errstate(all="ignore"):
            variance = 1 / (whole - explained)
            coefficient = controls @ self.scores * variance
            pulls = np.zeros((len(controls), 0)) if covariances is None else controls @ covariances
            return Added(
                explained / whole,
                coefficient,
                np.sqrt(variance),
                -coefficient[:, None] * pulls,
                coefficient**2 * explained,
            )
