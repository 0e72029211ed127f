"""How far single observations sway the fit."""

from __future__ import annotations

from typing import Any

import numpy as np
import xarray as xr

from pytest_mmm.errors import EvidenceError, quietly
from pytest_mmm.io.memory import import_arviz, to_arviz
from pytest_mmm.io.tiles import cell_count, tiles
from pytest_mmm.io.tiling import SAMPLE_DIMS
from pytest_mmm.model.memo import Arrays
from pytest_mmm.model.trace import Trace
from pytest_mmm.numerics import Array
from pytest_mmm.workers import Progress

MAX_PARETO_K = 0.7
# Few enough that ArviZ's copies of them stay small, and that progress shows.
OBSERVATIONS_AT_ONCE = 250


def _pareto_k(draws: Array) -> Any:
    if not np.isfinite(draws).all():
        raise EvidenceError("The log likelihood is NaN or infinite in places.", "Check the model.")
    group = xr.Dataset({"y": ((*SAMPLE_DIMS, "observation"), draws.astype(float))})
    data = to_arviz({"log_likelihood": group, "posterior": group}, {})
    with quietly():  # ArviZ warns of the very values that we report.
        return import_arviz().loo(data, pointwise=True, reff=1.0).pareto_k.values


def pareto_k(trace: Trace) -> Array:
    """ArviZ's Pareto k of each observation, in no set order."""

    def compute() -> Arrays:
        variable, parts = trace.layout.observations.log_likelihood(), []
        with Progress("leave-one-out", cell_count(variable)) as progress:
            for tile in tiles(variable):
                flat = tile.values.reshape(*tile.values.shape[:2], -1)
                for start in range(0, flat.shape[2], OBSERVATIONS_AT_ONCE):
                    parts.append(_pareto_k(flat[:, :, start : start + OBSERVATIONS_AT_ONCE]))
                    progress.advance(parts[-1].size)
        return {"k": np.concatenate(parts)}

    return trace.memo.arrays("pareto k", compute)["k"]
