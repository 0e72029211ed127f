"""Predictions drawn from the model, where the save holds none for the fit."""

from __future__ import annotations

import numpy as np

from pytest_mmm.model.expected import Expected
from pytest_mmm.model.grid import Block
from pytest_mmm.numerics import Array
from pytest_mmm.workers import in_parallel

SEED = 20270102
ASSUMPTION = "predictions were drawn from the model's expected outcome and noise, with a fixed seed"


def in_geo(expected: Expected, geo: int, threads: int) -> tuple[Array, Array]:
    """Draws of the target as (chain, draw, period), and the mean of each period."""
    model, grid, rng = expected.model, expected.model.grid, np.random.default_rng([SEED, geo])
    draws = np.empty((len(grid.periods), grid.chains, grid.draws)).transpose(1, 2, 0)
    total, blocks = np.zeros(len(grid.periods)), grid.blocks(slice(geo, geo + 1))

    def centred(block: Block) -> tuple[Block, Array]:
        return block, expected.linear(block)

    with np.errstate(all="ignore"):
        # Noise is drawn on this thread alone, so that the others change no result.
        for block, centre in in_parallel(centred, blocks, ahead=0, most_threads=threads):
            noise = model.noise(block)
            drawn = model.to_target(noise.around(centre, rng), block)
            draws[block.chain, block.draws] = drawn[:, 0]
            # Where the noise averages out, the mean is known without the seed's luck in it.
            if model.is_additive and noise.is_symmetric:
                drawn = model.to_target(centre.mean(axis=0, keepdims=True), block)
            total += drawn.mean(axis=(0, 1)) * len(centre)
    return draws, total / (grid.chains * grid.draws)
