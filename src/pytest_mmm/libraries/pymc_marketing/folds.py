"""The folds of a TimeSliceCrossValidator, which stacks them along `cv` and pads them with NaN."""

from __future__ import annotations

import json
from collections.abc import Mapping
from functools import cache, partial
from typing import Any

import numpy as np
import xarray as xr

from pytest_mmm.io.base import Fit, LazyGroups
from pytest_mmm.libraries.pymc_marketing.names import CONTRIBUTION, first_of
from pytest_mmm.model.labels import names_of

FOLD = "cv"
TEST_TARGET = "observed_in_any_fold"
"""A group of our own in a fold: what all the folds observed, as `y` in the target's units."""
METADATA = "cv_metadata"


def is_stacked(fit: Fit) -> bool:
    """Such a file has no root attributes, so the library is known by its variables."""
    posterior = fit.group("posterior")
    is_ours = "pymc_marketing_version" in posterior.attrs or "channel_columns" in fit.attrs
    is_ours = is_ours or first_of(posterior, CONTRIBUTION) is not None
    return FOLD in posterior.dims and "channel" in posterior.dims and is_ours


def is_fold(fit: Fit) -> bool:
    return TEST_TARGET in fit.groups


def _one_draw(array: xr.DataArray) -> xr.DataArray:
    return array.isel(chain=0, draw=0, missing_dims="ignore", drop=True)


def _trimmed(group: xr.Dataset) -> xr.Dataset:
    """Without the dates on which nothing has a value. Only one draw is read."""
    dated = [_one_draw(array) for array in group.data_vars.values() if "date" in array.dims]
    if not dated:
        return group
    held = [array.notnull().any([d for d in array.dims if d != "date"]).values for array in dated]
    kept = np.flatnonzero(np.any(held, axis=0))
    is_run = len(kept) and kept[-1] - kept[0] + 1 == len(kept)
    return group.isel(date=slice(kept[0], kept[-1] + 1) if is_run else kept)


class _Folds:
    def __init__(self, fit: Fit) -> None:
        self._fit, self.names = fit, names_of(fit.group("posterior"), FOLD)
        self._stored = cache(self._read)
        self._observed = cache(self._all_observed)

    def _read(self, position: int, name: str) -> xr.Dataset:
        group = self._fit.group(name)
        if FOLD not in group.dims:
            return group
        if self.names[position] not in (held := names_of(group, FOLD)):
            return xr.Dataset()
        return _trimmed(group.isel({FOLD: held.index(self.names[position])}, drop=True))

    def _constant(self, position: int) -> xr.Dataset:
        """1.x leaves constant_data out. The target's scale shows in the predictions' two forms."""
        constant = self._stored(position, "constant_data")
        predicted = self._stored(position, "posterior_predictive")
        if "target_scale" in constant or not {"y", "y_original_scale"} <= set(predicted):
            return constant
        ratio = _one_draw(predicted["y_original_scale"]) / _one_draw(predicted["y"])
        return constant.assign(target_scale=ratio.median("date"))

    def _all_observed(self) -> xr.Dataset:
        """A fold's test dates are among the training dates of later ones."""
        found = xr.Dataset()
        for position in range(len(self.names)):
            scaled, constant = self._stored(position, "observed_data"), self._constant(position)
            if "y" in scaled and "target_scale" in constant and scaled["y"].values.any():
                found = found.combine_first(xr.Dataset({"y": scaled["y"] * constant.target_scale}))
        return found

    def _group(self, position: int, name: str) -> xr.Dataset:
        if name == TEST_TARGET:
            return self._observed()
        return self._constant(position) if name == "constant_data" else self._stored(position, name)

    def _attrs(self) -> Mapping[Any, Any]:
        """The file's own, over what its variables show of the model."""
        posterior = self._fit.group("posterior")
        target = self._fit.group("observed_data").get("y", xr.DataArray())
        return {
            "channel_columns": json.dumps(names_of(posterior, "channel")),
            "dims": json.dumps([dim for dim in target.dims if dim not in (FOLD, "date")]),
            "link": "log" if "mu_original_scale" in posterior else "identity",
            **self._fit.attrs,
        }

    def fit(self, position: int) -> Fit:
        names = dict.fromkeys([*self._fit.groups, "constant_data", TEST_TARGET])
        groups = LazyGroups((n for n in names if n != METADATA), partial(self._group, position))
        return Fit(groups, self._attrs(), stamps=self._fit.stamps)


def find_folds(fit: Fit) -> dict[str, Fit]:
    if not is_stacked(fit):
        return {}
    folds = _Folds(fit)
    return {name: folds.fit(position) for position, name in enumerate(folds.names)}
