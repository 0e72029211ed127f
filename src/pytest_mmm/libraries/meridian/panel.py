"""Meridian's inputs by geo and period, with the options that pick among them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import xarray as xr

from pytest_mmm.errors import EvidenceError
from pytest_mmm.libraries.meridian.advice import IN_MEMORY
from pytest_mmm.libraries.meridian.options import Options, spanned
from pytest_mmm.model.labels import SAVE_AS_SAMPLED, labels_of, names_of
from pytest_mmm.numerics import Array
from pytest_mmm.text import sentence


def _fitting(mask: Array, shape: tuple[int, ...], option: str) -> Array:
    if mask.squeeze().shape != tuple(size for size in shape if size != 1):
        cause = f"Meridian's {option} has the shape {mask.shape}, where the fit has {shape}."
        raise EvidenceError(cause, SAVE_AS_SAMPLED)
    return mask.reshape(shape)


@dataclass(frozen=True)
class Panel:
    """`data` starts with the first media, and `modelled` with the first KPI."""

    data: xr.Dataset
    modelled: xr.Dataset
    options: Options

    @cached_property
    def target(self) -> xr.DataArray:
        kpi = self.modelled["kpi"].astype(float)
        return kpi.squeeze("geo", drop=True) if kpi.sizes["geo"] == 1 else kpi

    @cached_property
    def price(self) -> Array:
        """Revenue for each unit of the KPI, as (geo, period)."""
        found = self.modelled.get("revenue_per_kpi", xr.ones_like(self.modelled["kpi"]))
        return np.asarray(found.values, float)

    @cached_property
    def population(self) -> Array:
        """As (geo, 1)."""
        people = np.asarray(self.data["population"].values, float)[:, None]
        # A single geo's cancels out, so it does no harm that a file rounded it to zero.
        return people if len(people) > 1 or people.all() else np.ones((1, 1))

    @cached_property
    def impressions(self) -> xr.DataArray:
        data = self.modelled
        return data["exposure"] * (data["frequency"].fillna(1) if "frequency" in data else 1)

    def spend(self, channel: str) -> Array | None:
        """Over all geos, in each period of `data`."""
        own, earlier = self.data.sel(channel=channel), self.history
        if "total_spend" in own and np.isfinite(own["total_spend"]):
            # Meridian spreads spend given only in total as the impressions fell.
            shown = self.impressions.sel(channel=channel).sum("geo")
            return np.pad((own["total_spend"] * shown / shown.sum()).values, (earlier, 0))
        if "spend" not in own:
            return None
        spend = np.asarray(own["spend"].values, float).sum(axis=0)
        return np.concatenate([np.nan_to_num(spend[:earlier]), spend[earlier:]])

    @property
    def history(self) -> int:
        """The number of periods with media and no KPI yet."""
        return self.data.sizes["time"] - self.modelled.sizes["time"]

    def calibrated(self, suffix: str, channels: Sequence[str], channel: str) -> Array:
        """Whether the channel's ROI parameter covers each period of `data`."""
        chosen, periods = self.options.calibration.get(suffix), labels_of(self.data, "time")
        if isinstance(chosen, np.ndarray):
            mask = _fitting(chosen, (len(periods), len(channels)), "calibration period")
            return mask[:, channels.index(channel)]
        own = spanned(chosen or [], channel, periods)
        return np.ones(len(periods), bool) if own is None else own

    def held_out(self) -> Array:
        """As (geo, period)."""
        chosen, kpi = self.options.holdout, self.modelled["kpi"]
        if isinstance(chosen, np.ndarray):
            return _fitting(chosen, kpi.shape, "holdout_id")
        if chosen == []:
            cause = "The model has a holdout, and the file doesn't say which rows are in it."
            raise EvidenceError(cause, sentence(IN_MEMORY))
        periods = labels_of(kpi, "time")
        rows = [spanned(chosen or [], geo, periods) for geo in names_of(kpi, "geo")]
        return np.array([np.zeros(len(periods), bool) if row is None else row for row in rows])

    def is_population_scaled(self, suffix: str, names: Sequence[str]) -> Array:
        chosen = self.options.population_scaled[suffix]
        if isinstance(chosen, np.ndarray):
            return _fitting(chosen, (len(names),), "population scaling")
        return np.array([name in (chosen or ()) for name in names])

    def baselines(self, treatments: Sequence[str]) -> list[float | str]:
        """Each one's number, "min" or "max"."""
        chosen = self.options.baselines
        if chosen is None or isinstance(chosen, Mapping):
            return [(chosen or {}).get(name, "min") for name in treatments]
        _fitting(np.zeros(len(chosen)), (len(treatments),), "non_media_baseline_values")
        return list(chosen)
