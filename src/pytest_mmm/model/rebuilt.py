"""Contributions worked out from the response model, where the save holds none."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from pytest_mmm.errors import EvidenceError, Irreproducible, MissingEvidence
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


def totals(
    model: ResponseModel, channel: str, terms: Callable[[Block], Iterable[Array]], step: int = 1
) -> Array:
    """The channel's contribution with each of `terms`, as (term, chain, every `step`th draw)."""
    model.require_channel(channel)
    grid, found = model.grid, None

    def work(block: Block) -> tuple[Block, Array]:
        with np.errstate(all="ignore"):
            return block, model.totals(channel, block, terms(block))

    # The first is done alone, so that the threads don't each build the model's parts.
    first, *others = grid.blocks(step=step)
    for block, part in itertools.chain([work(first)], in_parallel(work, others, ahead=2)):
        found = np.zeros((len(part), grid.chains, grid.draws)) if found is None else found
        found[:, block.chain, block.draws] += part
    assert found is not None
    return found[:, :, ::step]


def contributions(model: ResponseModel) -> Iterator[Piece]:
    """A channel that the model can't reproduce is left out, unless all are. Its ROI says why."""
    faults: list[EvidenceError] = []
    with Progress("contributions", len(model.channels)) as progress:
        for channel in model.channels:
            try:
                yield Piece(channel, model.grid.periods, by_period(model, channel))
            except EvidenceError as fault:
                faults.append(fault)
            progress.advance()
    if faults and len(faults) == len(model.channels):
        raise unusable(faults[0])


def unusable(fault: EvidenceError) -> EvidenceError:
    return (
        fault if isinstance(fault, MissingEvidence) else Irreproducible(fault.cause, fault.remedy)
    )
