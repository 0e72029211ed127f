"""The data that a PyMC-Marketing model was fitted to, from whichever group still holds them."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from pytest_mmm.errors import EvidenceError, MissingEvidence
from pytest_mmm.io.base import Fit
from pytest_mmm.libraries.pymc_marketing.settings import Settings
from pytest_mmm.model.labels import comparable, labels_of, names_of
from pytest_mmm.model.values import Inputs

# A model whose mu is under this share of the target's size was not fitted to that target.
NEXT_TO_NOTHING = 0.01


def _missing(what: str) -> MissingEvidence:
    return MissingEvidence(
        f"The trace lacks {what}.",
        "Save with mmm.save and all its groups, or declare effect and n_obs in [tool.mmm.model].",
    )


def dated(array: xr.DataArray) -> xr.DataArray:
    """With its dates in the form that compares across groups."""
    return array.assign_coords(date=labels_of(array, "date"))


def by_date(spend: xr.DataArray) -> pd.DataFrame:
    """A row for each date and a column for each channel, summed over geos."""
    total = spend.sum([d for d in spend.dims if d not in ("date", "channel")], skipna=False)
    values = total.transpose("date", "channel").values
    return pd.DataFrame(values, labels_of(total, "date"), names_of(total, "channel"))


class TrainingData:
    def __init__(
        self, fit: Fit, settings: Settings, channels: Sequence[str], controls: Sequence[str]
    ) -> None:
        self._fit, self._settings, self._constant = fit, settings, fit.group("constant_data")
        self._columns = {"channel": list(channels), "control": list(controls)}

    @cached_property
    def _fit_data(self) -> xr.Dataset:
        data, date = self._fit.group("fit_data"), self._settings.text("date_column", "date")
        keys = [date, *self._settings.dims]
        if all(key in data.data_vars and data[key].ndim == 1 for key in keys):
            rows = data.to_dataframe().set_index(keys)
            if not rows.index.is_unique:
                return xr.Dataset()
            # The library fills the rows that a panel lacks with zeros.
            data = rows.to_xarray().fillna(0) if len(keys) > 1 else rows.to_xarray()
        if date not in data.dims:
            return xr.Dataset()
        return data.assign_coords({date: labels_of(data, date)}).rename({date: "date"})

    @cached_property
    def is_overwritten(self) -> bool:
        """0.x's predictive sampling puts its own inputs, and a zero target, in constant_data."""
        target = self._constant.get("target_data", self._fit.group("observed_data").get("y"))
        return target is not None and (not target.values.any() or self._holds_a_warm_up)

    @cached_property
    def _holds_a_warm_up(self) -> bool:
        """With include_last_observations, the zeros follow the last few training dates."""
        if "date" not in self._constant.dims:
            return False
        dates, posterior = labels_of(self._constant, "date"), self._fit.group("posterior")
        # The posterior's dates are the training dates, and fit_data is slow to open.
        if "date" in posterior.coords and dates.equals(labels_of(posterior, "date")):
            return False
        if "date" not in self._fit_data.dims:
            return False
        trained = labels_of(self._fit_data, "date")
        return bool(dates[0] in trained[1:] and dates[-1] not in trained)

    @cached_property
    def _is_prescaled(self) -> bool:
        """The legacy class once scaled its data before the model saw them, and saved no scales."""
        is_scaling_class = self._settings.text("model_type", "") == "MMM"
        return is_scaling_class and "channel_scale" not in self._constant

    def scale(self, name: str) -> xr.DataArray:
        if self._is_prescaled:
            raw = self.media if name == "channel_scale" else self.target
            largest = abs(raw).max("date")
            return largest.where(largest != 0, 1.0)
        if name not in self._constant:
            raise _missing(f"constant_data/{name}")
        scale = self._constant[name].astype(float)
        stray = [dim for dim, size in scale.sizes.items() if size == 1 and dim != "channel"]
        return scale.squeeze(stray, drop=True)

    def _array(self, kind: str) -> xr.DataArray:
        stored, columns = self._constant.get(f"{kind}_data"), self._columns[kind]
        is_scaled = self._is_prescaled and kind == "channel"
        if stored is not None and not self.is_overwritten and not is_scaled:
            return stored.astype(float)
        if all(column in self._fit_data for column in columns):
            return self._fit_data[columns].astype(float).to_dataarray(kind, name="fit_data")
        if stored is None or is_scaled:
            raise _missing("fit_data" if is_scaled else f"constant_data/{kind}_data")
        return stored.astype(float)

    @cached_property
    def media(self) -> xr.DataArray:
        return self._array("channel")

    @cached_property
    def controls(self) -> xr.DataArray:
        return self._array("control")

    def extra(self, name: str) -> xr.DataArray | None:
        """The input of an added effect."""
        return self._constant.get(name)

    @cached_property
    def day_of_year(self) -> xr.DataArray:
        if "dayofyear" in self._constant and not self.is_overwritten:
            return self._constant["dayofyear"].astype(float)
        return xr.DataArray(dated(self.observed)["date"].dt.dayofyear.astype(float))

    def as_stored(self) -> dict[str, xr.DataArray]:
        """The dated inputs of the training run, named and scaled as constant_data has them."""
        found = {
            str(name): array
            for name, array in self._constant.data_vars.items()
            if "date" in array.dims and not str(name).startswith("target")
        }
        scale = self.scale("channel_scale") if self._is_prescaled else 1.0
        found["channel_data"] = self.media / scale
        return found | ({"control_data": self.controls} if self._columns["control"] else {})

    @cached_property
    def _placeholder(self) -> str | None:
        """What the model was built on, if that was a stand-in for the target."""
        scale, stored = self._constant.get("target_scale"), self._stored()
        if scale is not None and not scale.values.any() and self.is_overwritten:
            return "zeros"
        is_ones = stored is not None and bool((stored.values == 1).all())
        if not (is_ones or self.is_overwritten) or (tabled := self._tabled()) is None:
            return None
        if is_ones and (tabled != 1).any():
            return "ones"
        mu = self._fit.group("posterior").get("mu")
        if mu is None or not self.is_overwritten or self._settings.is_multiplicative:
            return None
        # Predictive sampling leaves zeros too, so only the posterior tells the two apart.
        size = abs(tabled / self.scale("target_scale")).mean()
        last = abs(mu.isel(chain=-1, draw=-1)).mean()
        return "zeros" if last < NEXT_TO_NOTHING * size else None

    def require_real_target(self) -> None:
        if self._placeholder:
            raise EvidenceError(
                f"The model was fitted to a target of {self._placeholder}. That happens when "
                "sample_prior_predictive(X) builds the model without y, and fit then reuses it.",
                "Make a new MMM, and run mmm.fit(X, y) before mmm.sample_prior_predictive(X, y).",
            )

    @cached_property
    def observed(self) -> xr.DataArray:
        """What the likelihood saw, in the target's units."""
        return self._first(self._unscaled, self._stored, self._tabled)

    @cached_property
    def target(self) -> xr.DataArray:
        """The target as it was given."""
        return self._first(self._stored, self._tabled, self._unscaled)

    def _first(self, *places: Callable[[], xr.DataArray | None]) -> xr.DataArray:
        for place in (self._tabled,) if self._holds_a_warm_up else places:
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
        return self._fit_data.get(
            self._settings.text("target_column", "y"), self._fit_data.get("y")
        )

    def inputs(self, media: Sequence[xr.DataArray]) -> Inputs:
        arrays = [("channel", array) for array in media]
        arrays += [("control", self.controls)] if self._columns["control"] else []
        grid = self.media.isel(channel=0, drop=True).transpose(..., "date")
        columns: dict[str, Any] = {}
        for kind, array in arrays:
            values = array.broadcast_like(grid).transpose(kind, *grid.dims).values
            columns |= zip(
                map(str, array[kind].values), values.reshape(len(values), -1), strict=True
            )
        geos, dates = np.divmod(np.arange(grid.size), grid.sizes["date"])
        places = itertools.product(*(names_of(grid, dim) for dim in grid.dims[:-1]))
        names = np.array(["/".join(place) for place in places])[geos] if grid.ndim > 1 else None
        return Inputs(columns, names, labels_of(grid, "date")[dates])

    def spend(self, cost_per_unit: dict[str, Any] | None) -> pd.DataFrame:
        if "channel_spend" in self._constant:
            spend = self._constant["channel_spend"]
        elif cost_per_unit:
            # Prior sampling drops channel_spend, but the prices stay in an attribute.
            spend = self._priced(self.media, cost_per_unit)
        else:
            spend = self.media
        return by_date(spend)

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
