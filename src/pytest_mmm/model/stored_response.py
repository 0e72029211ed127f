"""The expected outcome and noise of a fit that stores them, and says nothing of other spend."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import xarray as xr

from pytest_mmm.errors import EvidenceError
from pytest_mmm.io.tiles import cell_dims, cell_shape
from pytest_mmm.io.tiling import SAMPLE_DIMS
from pytest_mmm.model.grid import Block, Grid
from pytest_mmm.model.labels import time_dim
from pytest_mmm.model.response import NoResponseModel, ResponseModel
from pytest_mmm.model.values import Scaling
from pytest_mmm.numerics import Array
from pytest_mmm.numerics.noise import Noise

if TYPE_CHECKING:
    from pytest_mmm.model.layout import Layout

_UNNAMED = re.compile(r".+_dim_\d+")


def _like(array: xr.DataArray, target: xr.DataArray) -> xr.DataArray:
    """ArviZ names each unnamed dimension after its variable. Those can only match by position."""
    dims = cell_dims(array)
    is_unnamed = all(_UNNAMED.fullmatch(str(dim)) and dim not in target.dims for dim in dims)
    if not (dims and is_unnamed and cell_shape(array) == target.shape):
        return array
    return array.drop_vars(dims, errors="ignore").rename(dict(zip(dims, target.dims, strict=True)))


class StoredResponse(ResponseModel):
    """`expected`, or its parts, and the sd of normal `noise`, both on the scale of `scaling`."""

    def __init__(
        self,
        layout: Layout,
        expected: xr.DataArray | Sequence[xr.DataArray],
        noise: xr.DataArray | float,
        scaling: Scaling,
    ) -> None:
        target = layout.observations.target()
        if not target.dims:
            raise EvidenceError("The target is a single number.", "Save one for each observation.")
        chains, draws = (layout.posterior.sizes[dim] for dim in SAMPLE_DIMS)
        grid = Grid(target, time_dim(target) or target.dims[-1], chains, draws)
        super().__init__(grid, ())
        parts = [
            _like(p, target)
            for p in ([expected] if isinstance(expected, xr.DataArray) else expected)
        ]
        if flat := set(target.dims).difference(*(part.dims for part in parts)):
            cause = f"{parts[0].name} doesn't vary over the target's dimension {flat.pop()}."
            raise EvidenceError(cause, "Name a variable with a value for each observation.")
        self._parts = [grid.cube(part) for part in parts]
        self._noise = grid.cube(_like(xr.DataArray(noise), target))
        self._scaling, self._scale = scaling, grid.cube(scaling.scale)
        self.is_additive = not scaling.log

    def media_term(self, channel: str, block: Block, plan: Array | None = None) -> Array:
        raise NoResponseModel

    def other_terms(self, block: Block) -> Array:
        return np.asarray(sum(part[block] for part in self._parts))

    def noise(self, block: Block) -> Noise:
        if np.any((scale := self._noise[block]) <= 0):
            cause = "The noise is zero or negative in some draws, so it is no standard deviation."
            raise EvidenceError(cause, "Name the likelihood's standard deviation as noise.")
        return Noise(scale)

    def to_target(self, linear: Array, block: Block) -> Array:
        return np.asarray(self._scaling.to_target(linear, self._scale[block]))

    def check_channel(self, channel: str) -> None:
        """Nothing is rebuilt, so there is nothing to compare."""

    def check_linear(self) -> None:
        """Nothing is rebuilt, so there is nothing to compare."""
