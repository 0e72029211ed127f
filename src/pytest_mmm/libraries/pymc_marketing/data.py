"""The data that a PyMC-Marketing model was fitted to, from whichever group still holds them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from pytest_mmm.errors import EvidenceError, MissingEvidence
from pytest_mmm.io.base import Fit
from pytest_mmm.model.labels import comparable, labels_of, names_of
from pytest_mmm.model.values import Inputs


def _missing(what: str) -> MissingEvidence:
    return MissingEvidence(
        f"The trace lacks {what}.",
        "Save with mmm.save and all its groups (PyMC-Marketing 0.19 or later), or declare "
        "effect and n_obs in [tool.mmm.model].",
    )


class TrainingData:
    def __init__(self, fit: Fit, channels: Sequence[str], controls: Sequence[str]) -> None:
        self._fit, self._constant = fit, fit.group("constant_data")
        self._columns = {"channel": list(channels), "control": list(controls)}

    def _attribute(self, name: str, default: str) -> str:
        return str(self._fit.attrs.get(name, default)).strip('"')

    @cached_property
    def _fit_data(self) -> xr.Dataset:
        data, date = self._fit.group("fit_data"), self._attribute("date_column", "date")
        if date in data.data_vars and data[date].ndim == 1:
            data = data.swap_dims({data[date].dims[0]: date}).reset_coords(drop=True)
        if date not in data.dims:
            return xr.Dataset()
        return data.assign_coords({date: labels_of(data, date)}).rename({date: "date"})

    @cached_property
    def _overwritten(self) -> bool:
        """0.x's predictive sampling puts its own inputs, and a zero target, in constant_data."""
        target = self._constant.get("target_data")
        return target is not None and not target.values.any()

    def scale(self, name: str) -> xr.DataArray:
        if name not in self._constant:
            raise _missing(f"constant_data/{name}")
        scale = self._constant[name].astype(float)
        stray = [dim for dim, size in scale.sizes.items() if size == 1 and dim != "channel"]
        return scale.squeeze(stray, drop=True)

    def _array(self, kind: str) -> xr.DataArray:
        stored, columns = self._constant.get(f"{kind}_data"), self._columns[kind]
        if (stored is None or self._overwritten) and all(c in self._fit_data for c in columns):
            return self._fit_data[columns].astype(float).to_dataarray(kind)
        if stored is None:
            raise _missing(f"constant_data/{kind}_data")
        return stored.astype(float)

    @cached_property
    def mean_spend(self) -> xr.DataArray:
        return self._array("channel").mean("date", skipna=False)

    @cached_property
    def observed(self) -> xr.DataArray:
        """What the likelihood saw, in the target's units."""
        return self._first(self._unscaled, self._stored, self._tabled)

    @cached_property
    def target(self) -> xr.DataArray:
        """The target as it was given."""
        return self._first(self._stored, self._tabled, self._unscaled)

    def _first(self, *places: Callable[[], xr.DataArray | None]) -> xr.DataArray:
        for place in places:
            if (found := place()) is not None and found.values.any():
                return found.astype(float)
        # Predictive sampling can zero the others, so only this one shows a target that is zero.
        if (tabled := self._tabled()) is not None:
            return tabled.astype(float)
        raise _missing("the target, in observed_data, constant_data and fit_data alike")

    def _unscaled(self) -> xr.DataArray | None:
        scaled = self._fit.group("observed_data").get("y")
        if scaled is None or "target_scale" not in self._constant:
            return None
        return scaled * self.scale("target_scale")

    def _stored(self) -> xr.DataArray | None:
        return self._constant.get("target_data")

    def _tabled(self) -> xr.DataArray | None:
        return self._fit_data.get(self._attribute("target_column", "y"), self._fit_data.get("y"))

    def inputs(self) -> Inputs:
        arrays = {kind: self._array(kind) for kind, columns in self._columns.items() if columns}
        grid = arrays["channel"].isel(channel=0, drop=True).transpose(..., "date")
        columns = {
            str(name): array.sel({kind: name})
            .broadcast_like(grid)
            .transpose(*grid.dims)
            .values.ravel()
            for kind, array in arrays.items()
            for name in array[kind].values
        }
        geos = np.arange(grid.size) // grid.sizes["date"]
        return Inputs(columns, geos if grid.ndim > 1 else None)

    def spend(self, cost_per_unit: dict[str, Any] | None) -> pd.DataFrame:
        if "channel_spend" in self._constant:
            spend = self._constant["channel_spend"]
        elif cost_per_unit:
            # Prior sampling drops channel_spend, but the prices stay in an attribute.
            spend = self._priced(self._array("channel"), cost_per_unit)
        else:
            spend = self._array("channel")
        total = spend.sum([d for d in spend.dims if d not in ("date", "channel")], skipna=False)
        values = total.transpose("date", "channel").values
        return pd.DataFrame(values, labels_of(total, "date"), names_of(total, "channel"))

    @staticmethod
    def _priced(units: xr.DataArray, table: dict[str, Any]) -> xr.DataArray:
        try:
            rows = pd.DataFrame(table["data"], columns=table["columns"])
            rows["date"] = comparable(pd.Index(rows["date"].str.removesuffix("Z")))
            keys = [dim for dim in units.dims if dim != "channel"]
            prices = rows.set_index(keys).to_xarray().to_dataarray("channel")
        except (KeyError, ValueError):
            cause = "The trace's attribute cost_per_unit is not a table of prices."
            raise EvidenceError(cause, "Run mmm.set_cost_per_unit before mmm.save.") from None
        return units * prices.reindex(channel=units["channel"], fill_value=1.0).reindex_like(units)
