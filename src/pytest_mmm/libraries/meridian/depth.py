"""Tree depths, which Meridian doesn't record, from the leapfrog steps that it does."""

from __future__ import annotations

import numpy as np
import xarray as xr

from pytest_mmm.numerics import Array

DEFAULT_MAX_DEPTH = 10
AT_THE_LIMIT = "at_default_max_tree_depth"
# Far above any useful unrolled_leapfrog_steps.
_MOST_UNROLLED = 64


def _leaves(steps: Array) -> Array:
    """Each leaf is unrolled_leapfrog_steps steps, which the save doesn't record.

    Most trees are whole, with 2^depth − 1 leaves, and only the right number shows that.
    """
    common = int(np.gcd.reduce(steps, axis=None))
    candidates = (steps // size for size in range(1, _MOST_UNROLLED + 1) if common % size == 0)
    return max(candidates, key=lambda leaves: np.count_nonzero(leaves & (leaves + 1) == 0))


def with_tree_depths(statistics: xr.Dataset) -> xr.Dataset:
    steps = statistics.get("n_steps")
    if steps is None or steps.dtype.kind not in "iu" or not steps.size or steps.min() < 1:
        return statistics
    leaves = _leaves(steps.values.astype(np.int64))
    depths = np.floor(np.log2(leaves)).astype(int) + 1
    derived = {"tree_depth": (steps.dims, depths)}
    # A deeper tree shows that the limit was raised, and not to what.
    if depths.max() <= DEFAULT_MAX_DEPTH:
        derived[AT_THE_LIMIT] = (steps.dims, leaves == 2**DEFAULT_MAX_DEPTH - 1)
    return statistics.assign(derived)
