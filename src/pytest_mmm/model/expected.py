"""The expected outcome of every row, worked out once for the predictions and the refits."""

from __future__ import annotations

import math

import numpy as np

from pytest_mmm.model.grid import Block, Grid
from pytest_mmm.model.response import ResponseModel
from pytest_mmm.model.trace import Trace
from pytest_mmm.numerics import Array
from pytest_mmm.workers import Progress, in_parallel

# The draws that are kept are thinned to this many values at most, and to about this many draws.
MAX_VALUES, MOST_DRAWS = 30_000_000, 8000
# With fewer, a leverage is too uncertain to tell whether the answers can be trusted.
LEAST_DRAWS = 200


def everywhere(grid: Grid) -> Block:
    """The first draw, in every geo."""
    return Block(0, slice(0, 1), slice(0, len(grid.geos)))


def _step(grid: Grid) -> int:
    draws = grid.chains * grid.draws
    to_fit = min(math.ceil(draws * grid.cells.size / MAX_VALUES), draws // LEAST_DRAWS)
    return max(1, to_fit, draws // MOST_DRAWS)


class Expected:
    """The model's linear predictor. Every `step`th draw is kept, whoever asked for it."""

    def __init__(self, model: ResponseModel) -> None:
        model.require_linear()
        self.model, self.step = model, _step(model.grid)
        grid, start = model.grid, everywhere(model.grid)
        # Single precision keeps enough digits only of what is left after taking one draw away.
        with np.errstate(all="ignore"):
            self._first = np.broadcast_to(model.linear(start), grid.shape(start))[0]
        samples = (grid.chains, math.ceil(grid.draws / self.step))
        self._kept = np.empty((*self._first.shape, *samples), np.float32)
        self._is_kept = np.zeros((len(grid.geos), *samples), bool)

    def _places(self, block: Block) -> tuple[slice, slice]:
        """Of the draws to keep: among the block's, and among all that are kept."""
        draws = range(self.model.grid.draws)[block.draws]
        own = slice(-draws.start % self.step, None, self.step // draws.step)
        start = draws[own].start // self.step
        return own, slice(start, start + len(draws[own]))

    def linear(self, block: Block) -> Array:
        """As (draw, geo, period), for a block of consecutive draws or of every `step`th."""
        own, places = self._places(block)
        with np.errstate(all="ignore"):
            values = np.broadcast_to(self.model.linear(block), self.model.grid.shape(block))
            if self._lacks(block):
                apart = values[own] - self._first[block.geos]
                self._kept[block.geos, :, block.chain, places] = apart.transpose(1, 2, 0)
                self._is_kept[block.geos, block.chain, places] = True
        return values

    def _lacks(self, block: Block) -> bool:
        return not self._is_kept[block.geos, block.chain, self._places(block)[1]].all()

    def hand_over(self) -> tuple[Array, Array]:
        """Each row's mean, and its (row, draw) deviations. Those are given once, and not copied."""
        lacking = list(filter(self._lacks, self.model.grid.blocks(step=self.step)))
        with Progress("expected outcome", len(lacking)) as progress:
            for _ in in_parallel(self.linear, lacking, ahead=2):
                progress.advance()
        spread = self._kept.reshape(self._first.size, -1)
        del self._kept
        shift = spread.mean(axis=1, dtype=float)
        spread -= shift[:, None].astype(np.float32)
        return self._first.ravel() + shift, spread


def expected_of(trace: Trace) -> Expected:
    return trace.memo.get("expected outcome", lambda: Expected(trace.layout.predictor))
