"""Contributions worked out from the response model, in one pass for all channels."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np

from pytest_mmm.errors import EvidenceError, Irreproducible, MissingEvidence
from pytest_mmm.model.grid import Block, Grid
from pytest_mmm.model.response import MARGINAL_STEP, ResponseModel, Terms
from pytest_mmm.model.values import Summed
from pytest_mmm.numerics import Array
from pytest_mmm.workers import Progress, in_parallel

_ONE_CELL = Block(0, slice(0, 1), slice(0, 1))

Done = TypeVar("Done")


class ChannelSums(NamedTuple):
    """A channel's contribution with each of some terms."""

    totals: Array
    """(term, chain, draw)."""
    first: Summed
    """With the first term, by period too."""


Sums = dict[str, ChannelSums | EvidenceError]
"""By channel. An error says why the model can't give them."""


def each_block(
    grid: Grid, work: Callable[[Block], Done], label: str, step: int = 1
) -> Iterator[tuple[Block, Done]]:
    def labelled(block: Block) -> tuple[Block, Done]:
        with np.errstate(all="ignore"):
            return block, work(block)

    # One cell is done first, so that the threads don't each build the model's parts.
    labelled(_ONE_CELL)
    blocks = list(grid.blocks(step=step))
    with Progress(label, len(blocks)) as progress:
        for done in in_parallel(labelled, blocks, ahead=2):
            progress.advance()
            yield done


def total(grid: Grid, values: Callable[[Block], Array], label: str) -> Array:
    """Over all geos and periods, as (chain, draw)."""
    found = np.zeros((grid.chains, grid.draws))
    for block, part in each_block(grid, lambda block: values(block).sum(axis=(1, 2)), label):
        found[block.chain, block.draws] += part
    return found


def _add_up(
    model: ResponseModel, counts: dict[str, int], terms: Terms, step: int
) -> dict[str, ChannelSums]:
    """`counts` has the number of each channel's terms."""
    grid = model.grid

    def work(block: Block) -> tuple[list[Array], list[Array]]:
        shape, worth, by_draw, by_period = grid.shape(block), model.worth(block), [], []
        for gains in model.gains(counts, block, terms):
            for place, gain in enumerate(gains):
                whole = np.broadcast_to(gain, shape)
                by_draw.append(np.einsum("dgt,gt->d", whole, worth))
                if not place:
                    by_period.append((np.einsum("dgt->gt", whole) * worth).sum(axis=0))
        return by_draw, by_period

    totals = np.zeros((sum(counts.values()), grid.chains, grid.draws))
    means = np.zeros((len(counts), len(grid.periods)))
    with np.errstate(all="ignore"):
        for block, (by_draw, by_period) in each_block(grid, work, "contributions", step):
            totals[:, block.chain, block.draws] += by_draw
            means += by_period
    by_channel = np.split(totals[:, :, ::step], np.cumsum(list(counts.values()))[:-1])
    return {
        channel: ChannelSums(own, Summed(channel, grid.periods, own[0], mean / own[0].size))
        for channel, own, mean in zip(counts, by_channel, means, strict=True)
    }


def sums(model: ResponseModel, channels: Sequence[str], terms: Terms, step: int = 1) -> Sums:
    """Over every `step`th draw. A channel's fault doesn't stop the others."""
    counts, faults = {}, {}
    for channel in channels:
        try:
            model.require_channel(channel)
            with np.errstate(all="ignore"):
                counts[channel] = len(list(terms(channel, _ONE_CELL)))
        except EvidenceError as fault:
            faults[channel] = fault
    return {**faults, **(_add_up(model, counts, terms, step) if counts else {})}


def totals_in(found: Sums, channel: str) -> Array:
    """As (term, chain, draw). It raises the channel's fault."""
    if isinstance(own := found[channel], EvidenceError):
        raise own
    return own.totals


def totals(model: ResponseModel, channel: str, terms: Terms, step: int = 1) -> Array:
    """One channel's contribution with each of `terms`, as (term, chain, every `step`th draw)."""
    return totals_in(sums(model, [channel], terms, step), channel)


def now_and_further(model: ResponseModel) -> Sums:
    """At today's spend and a marginal step above it, which share their carry-over."""
    terms = partial(model.media_terms_at, factors=[1, 1 + MARGINAL_STEP])
    return model.memo.get("now and further", partial(sums, model, model.channels, terms))


def as_fitted(model: ResponseModel, channels: Sequence[str]) -> Sums:
    return sums(model, channels, lambda channel, block: [model.media_term(channel, block)])


def beside_margins(model: ResponseModel, channels: Sequence[str]) -> Sums:
    """The same from the margins' pass, for each channel whose margin can be worked out."""
    found = {channel: now_and_further(model)[channel] for channel in channels}
    lacking = [channel for channel, own in found.items() if isinstance(own, EvidenceError)]
    return found | as_fitted(model, lacking)


def contributions(
    model: ResponseModel, add_up: Callable[[ResponseModel, Sequence[str]], Sums] = beside_margins
) -> Iterator[Summed]:
    """A channel that the model can't reproduce is left out, unless all are. Its ROI says why."""
    found = add_up(model, model.channels)
    faults = [own for c in model.channels if isinstance(own := found[c], EvidenceError)]
    if faults and len(faults) == len(found):
        raise unusable(faults[0])
    yield from known(found, model.channels)


def known(found: Sums, channels: Iterable[str]) -> Iterator[Summed]:
    """The first contribution of each channel that has no fault."""
    return (own.first for channel in channels if isinstance(own := found[channel], ChannelSums))


def unusable(fault: EvidenceError) -> EvidenceError:
    return (
        fault if isinstance(fault, MissingEvidence) else Irreproducible(fault.cause, fault.remedy)
    )
