"""Whether the fit has measured a rare control's effect, however few rows it has."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress

import numpy as np
import xarray as xr

from pytest_mmm.errors import EvidenceError
from pytest_mmm.io.tiles import cell_dims
from pytest_mmm.io.tiling import SAMPLE_DIMS
from pytest_mmm.model.coefficients import STEM
from pytest_mmm.model.effects import is_sampled
from pytest_mmm.model.labels import is_dated, labels_of, names_of
from pytest_mmm.model.trace import Trace

# In posterior sds from zero. The noise of one row puts an event this far 3 times in 1,000.
CLEAR_FROM = 3
# A posterior wider than this share of its prior may owe that distance to the prior.
MAX_SHARE_OF_PRIOR_SD = 0.5


def _parameters(group: xr.Dataset, control: str) -> Iterator[xr.DataArray]:
    """Those named or labelled after the control. Its contributions by date are not among them."""
    for name, variable in group.data_vars.items():
        dims = cell_dims(variable)
        if not is_sampled(variable) or any(is_dated(labels_of(variable, dim)) for dim in dims):
            continue
        if name == f"{STEM}_{control}":
            yield variable
        for dim in dims:
            if control in (names := names_of(variable, dim)):
                yield variable.isel({dim: names.index(control)})


def measured_distance(trace: Trace, control: str) -> float | None:
    """How many posterior sds its effect is from zero, if that is clear in all of its parameters."""
    with suppress(EvidenceError), np.errstate(all="ignore"):
        if control not in (trace.layout.controls or ()):
            return None
        priors = {prior.name: prior for prior in _parameters(trace.layout.prior, control)}
        distances = []
        for draws in _parameters(trace.posterior, control):
            spread = draws.std(SAMPLE_DIMS, skipna=False).values
            if not spread.any():
                continue
            if (prior := priors.get(draws.name)) is not None:
                widest = MAX_SHARE_OF_PRIOR_SD * prior.std(SAMPLE_DIMS).values.min()
                if not spread.max() <= widest:
                    return None
            distances.append(np.min(abs(draws.mean(SAMPLE_DIMS).values) / spread))
        if distances and (least := float(np.min(distances))) >= CLEAR_FROM:
            return least
    return None
