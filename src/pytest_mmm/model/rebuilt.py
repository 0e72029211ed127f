"""Contributions worked out from the response model, where the save holds none."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from pytest_mmm.errors import EvidenceError
from pytest_mmm.model.grid import Block
from pytest_mmm.model.response import ResponseModel
from pytest_mmm.model.values import Piece
from pytest_mmm.numerics import Array
from pytest_mmm.workers import Progress, in_parallel


def by_period(model: ResponseModel, channel: str, plan: Array | None = None) -> Array:
    """The channel's contribution as (chain, draw, period), summed over geos."""
    model.require_channel(channel)
    grid = model.grid
    total = np.zeros((grid.chains, grid.draws, len(grid.periods)))

    def work(block: Block) -> tuple[Block, Array]:
        return block, model.contribution(channel, block, plan).sum(axis=1)

    for block, part in in_parallel(work, grid.blocks(), ahead=2):
        total[block.chain, block.draws] += part
    return total


def contributions(model: ResponseModel) -> Iterator[Piece]:
    """A channel that the model can't reproduce is left out. Its ROI says why."""
    with Progress("contributions", len(model.channels)) as progress:
        for channel in model.channels:
            with suppress(EvidenceError):
                yield Piece(channel, model.grid.periods, by_period(model, channel))
            progress.advance()
