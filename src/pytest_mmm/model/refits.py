"""The fit without some periods, or with one more control, worked out without refitting."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pytest_mmm.errors import Untrustworthy
from pytest_mmm.model.answers import Answer
from pytest_mmm.model.periods import quarter
from pytest_mmm.model.rows import REFIT, Rows
from pytest_mmm.numerics import Array, likelihood
from pytest_mmm.numerics.linear_response import MAX_LEVERAGE, LeftOut
from pytest_mmm.text import number
from pytest_mmm.workers import Progress

# H is formed for each block, so its rows are bounded: the more tightly where there are many.
MAX_ROWS_TOGETHER, MAX_ROWS_IN_A_PART = 1500, 200
# Where each period has a parameter of its own, the other geos must stay to tell it.
GEO_PARTS = 4
# A move whose Monte Carlo error is over this many posterior sds is not given.
MAX_MONTE_CARLO_SDS = 0.25
_IN_TURNS = " Or pass in_turns=True, to leave out a part of the geos at a time."


def padded(blocks: Sequence[Array]) -> Array:
    table = np.full((len(blocks), max(map(len, blocks))), -1)
    for line, block in zip(table, blocks, strict=True):
        line[: len(block)] = block
    return table


def by_geos(rows: Rows, block: Array) -> list[Array]:
    """The block's rows in parts, each with a share of the geos. A single geo's stay together."""
    parts = max(GEO_PARTS, math.ceil(len(block) / MAX_ROWS_IN_A_PART))
    remainders = rows.geo[block] % parts
    return [block[remainders == part] for part in np.unique(remainders)]


class Forecast(NamedTuple):
    """Of rows that were left out, in the target's units."""

    rows: Array
    mean: Array
    sd: Array
    is_covered: Array
    """By the central 90% of the forecast."""


def forecast(rows: Rows, blocks: Array, left: LeftOut, kept: Array | None = None) -> Forecast:
    """From the blocks that are `kept`, or all."""
    is_row = (blocks >= 0) & (True if kept is None else kept[:, None])
    at, root = blocks[is_row], rows.root_weights[blocks[is_row]]
    centre = rows.mean[at] + (rows.response.scores[at] - left.residuals[is_row]) / root
    sd = np.sqrt(np.maximum(left.variances[is_row] - 1, 0)) / root
    noise = rows.noise.at(at)
    mean, spread = rows.link.moments(at, *likelihood.predictive(centre, sd, noise))
    covered = likelihood.is_covered(rows.link.to_linear(rows.observed)[at], centre, sd, noise)
    return Forecast(at, mean, spread, covered)


def errors_of(rows: Rows, answers: Sequence[Answer]) -> Array:
    """The Monte Carlo error of each one's mean, over the draws that were kept."""
    return np.array([one.sd / math.sqrt(one.effective_draws(rows.step)) for one in answers])


class Moves(NamedTuple):
    """How far each answer would move, by chance alone, and with what error. All in its units."""

    move: Array
    chance: Array
    monte_carlo: Array


class Without(NamedTuple):
    """Some periods' rows, left out together or a part of the geos at a time."""

    blocks: Array
    left: LeftOut

    @property
    def leverage(self) -> float:
        return float(self.left.leverage.max())

    def moves(self, rows: Rows, answers: Sequence[Answer]) -> Moves:
        """The parts' moves are added up, which leaves out how they would reinforce each other."""
        return Moves(
            self.left.moves.sum(axis=0),
            np.sqrt(self.left.chance.sum(axis=0)),
            math.sqrt(max(0, self.left.monte_carlo.sum())) * errors_of(rows, answers),
        )


def covariances(rows: Rows, answers: Sequence[Answer]) -> Array:
    return rows.response.covariances(rows.thinned(answer.draws for answer in answers))


def rows_in(rows: Rows, periods: Array) -> Array:
    """The positions of the rows that the likelihood saw in the periods that are marked."""
    return np.flatnonzero(periods[rows.period] & rows.is_seen)


def last_periods(rows: Rows, count: int | None = None) -> Array:
    """Marks the last that the likelihood saw: that many, or a quarter's."""
    seen = np.isin(np.arange(len(rows.periods)), rows.period[rows.is_seen])
    return np.asarray(
        seen & (np.cumsum(seen[::-1])[::-1] <= (count or quarter(rows.periods[seen])))
    )


def each_left_out(rows: Rows, blocks: Array, pulls: Array | None = None) -> LeftOut:
    """`blocks` are `padded`, and `pulls` are the `covariances` of what is followed."""
    with Progress("leaving periods out", len(blocks)) as progress:
        return rows.response.without(blocks, pulls, progress.advance)


def without(rows: Rows, block: Array, pulls: Array, *, in_turns: bool = True) -> Without:
    """All of the block's rows together or, failing that, a panel's geos in turns."""
    ways = [[block]] if len(block) <= MAX_ROWS_TOGETHER else []
    has_parts = len(parts := by_geos(rows, block)) > 1
    if has_parts and in_turns:
        ways.append(parts)
    turns = _IN_TURNS if has_parts and not in_turns else ""
    if not ways or max(map(len, ways[-1])) > MAX_ROWS_TOGETHER:
        cause = f"Those periods have {len(block):,} rows, and the limit is {MAX_ROWS_TOGETHER:,}."
        raise Untrustworthy(cause, f"Leave out fewer periods.{turns}")
    for blocks in map(padded, ways):
        found = Without(blocks, each_left_out(rows, blocks, pulls))
        if found.leverage < MAX_LEVERAGE:
            return found
    raise Untrustworthy(
        f"The leverage of those periods is {number(found.leverage, MAX_LEVERAGE, 2)}: some "
        f"parameter rests on them alone. From {MAX_LEVERAGE} up, a refit can't be foretold.",
        REFIT + turns,
    )
