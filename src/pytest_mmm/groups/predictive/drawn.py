"""Predictions drawn from the model, where the save holds none for the fit."""

from __future__ import annotations

import numpy as np

from pytest_mmm.model.response import ResponseModel
from pytest_mmm.numerics import Array

SEED = 20270102
ASSUMPTION = "predictions were drawn from the model's expected outcome and noise, with a fixed seed"


def in_geo(model: ResponseModel, geo: int) -> tuple[Array, Array]:
    """Draws of the target as (chain, draw, period), and the mean of each period."""
    grid, rng = model.grid, np.random.default_rng([SEED, geo])
    draws = np.empty((grid.chains, grid.draws, len(grid.periods)))
    total = np.zeros(len(grid.periods))
    with np.errstate(all="ignore"):
        for block in grid.blocks(slice(geo, geo + 1)):
            centre, noise = (
                np.broadcast_to(model.linear(block), grid.shape(block)),
                model.noise(block),
            )
            drawn = model.to_target(noise.around(centre, rng), block)
            draws[block.chain, block.draws] = drawn[:, 0]
            # Where the noise averages out, the mean is known without the seed's luck in it.
            is_unbiased = model.is_additive and noise.is_symmetric
            total += (model.to_target(centre, block) if is_unbiased else drawn).sum(axis=(0, 1))
    return draws, total / (grid.chains * grid.draws)
