"""Lays a value for each observation out by period."""

from __future__ import annotations

import numpy as np
import pandas as pd
import xarray as xr

from pytest_mmm.errors import MissingEvidence
from pytest_mmm.model.labels import time_dim
from pytest_mmm.model.trace import Trace
from pytest_mmm.numerics import Array

ROUNDING = 1e-12


def over_time(trace: Trace, cells: xr.DataArray, values: Array) -> pd.DataFrame:
    """Flat `values` of the cells, as a row for each period, in order, by series."""
    if (dim := time_dim(cells)) is None:
        raise MissingEvidence(
            "The observations have no dimension of time.", "Label them with dates."
        )
    grid = np.moveaxis(values.reshape(cells.shape), cells.dims.index(dim), 0)
    frame = pd.DataFrame(grid.reshape(len(grid), -1), trace.layout.periods(cells, dim))
    if not frame.index.is_unique:
        # A flat panel lists each period once for each geo, always in the same order.
        repeat = frame.groupby(level=0).cumcount().to_numpy()
        frame = pd.DataFrame(frame.set_index(repeat, append=True).unstack(fill_value=0))
    # Names, unlike dates and numbers, are already in the only order that is known.
    return frame if frame.index.inferred_type == "string" else frame.sort_index()


def is_constant(cells: xr.DataArray) -> bool:
    """Whether no series changes over time, beyond the rounding of scaling it and back."""
    dim = time_dim(cells)
    along = [dim] if dim is not None and cells.sizes[dim] > 1 else list(cells.dims)
    if cells.size < 2:
        return False
    spread = cells.max(along) - cells.min(along)
    return bool((spread <= ROUNDING * abs(cells).max(along)).all())
