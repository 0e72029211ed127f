"""Channels that share an adstock and a saturation: the model's own, or a MediaMuEffect's."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import xarray as xr

from pytest_mmm.errors import EvidenceError
from pytest_mmm.libraries.pymc_marketing import priors
from pytest_mmm.libraries.pymc_marketing.settings import lacking
from pytest_mmm.libraries.pymc_marketing.transformations import (
    Adstock,
    Saturation,
    Transformation,
)
from pytest_mmm.model.derived import derived
from pytest_mmm.model.effects import is_sampled
from pytest_mmm.model.labels import names_of
from pytest_mmm.numerics import Array

RESPONSE = "response at mean spend"


@dataclass(frozen=True)
class ChannelSet:
    """Its arrays come back over a dimension `channel` that is labelled with our names."""

    posterior: xr.Dataset
    dim: str
    names: Mapping[str, str]
    """Our name for each label of `dim`, in the order that the model was built in."""
    adstock: Adstock
    saturation: Saturation
    adstock_first: bool
    read_media: Callable[[], xr.DataArray]
    read_scale: Callable[[], xr.DataArray] = lambda: xr.DataArray(1.0)
    stored_sum: str | None = None
    """The variable in which an added effect keeps the sum of its channels' terms."""

    @property
    def channels(self) -> list[str]:
        return list(self.names.values())

    def labelled(self, array: xr.DataArray) -> xr.DataArray:
        if self.dim not in array.dims:
            return array
        labels = names_of(array, self.dim) if self.dim in array.coords else list(self.names)
        ours = [self.names.get(label, label) for label in labels]
        renamed = array if self.dim == "channel" else array.rename({self.dim: "channel"})
        return renamed.assign_coords(channel=ours)

    @cached_property
    def media(self) -> xr.DataArray:
        return self.labelled(self.read_media()).astype(float)

    @cached_property
    def mean_media(self) -> xr.DataArray:
        return self.media.mean("date", skipna=False)

    @cached_property
    def scaled_media(self) -> xr.DataArray:
        # The model takes missing media as none.
        return self.scaled(self.media).fillna(0.0)

    def scaled(self, media: xr.DataArray) -> xr.DataArray:
        scale = self.labelled(self.read_scale())
        # The model takes a channel whose scale is zero in some geo to have no media there.
        return media / scale.where(scale != 0, np.inf)

    def arguments(self, of: Transformation, group: xr.Dataset) -> dict[str, xr.DataArray] | None:
        """Each parameter's draws in `group`, or its fixed value. None if any is lacking."""
        found, stated = {}, of.priors
        for name, variable in of.variables.items():
            spec = stated[variable]
            if variable in group:
                found[name] = self.labelled(group[variable])
            elif variable not in self.posterior and spec is not None and priors.is_constant(spec):
                found[name] = self.labelled(self._fixed(variable, spec))
            else:
                return None
        return found

    def fitted_arguments(self, of: Transformation) -> dict[str, xr.DataArray]:
        """Those of the posterior. Raises where the curve or a parameter is not known."""
        of.known_curve()
        if (found := self.arguments(of, self.posterior)) is None:
            raise lacking([name for name in of.priors if name not in self.posterior])
        return found

    def _fixed(self, variable: str, spec: Any) -> xr.DataArray:
        try:
            return priors.constant(spec, (self.dim,)).rename(variable)
        except priors.NotRebuildable as fault:
            cause = f"The fixed value of {variable} is {fault}."
            raise EvidenceError(cause, "Give it as a DataArray with named dimensions.") from None

    @property
    def in_the_effect(self) -> list[Transformation]:
        """An adstock that keeps the total leaves steady media as they are."""
        return [self.saturation, *([] if self.adstock.keeps_the_total else [self.adstock])]

    @property
    def has_known_effect(self) -> bool:
        return all(part.curve for part in self.in_the_effect)

    @property
    def effect_priors(self) -> dict[str, Any]:
        return {name: spec for part in self.in_the_effect for name, spec in part.priors.items()}

    def steady_response(
        self, group: xr.Dataset, media: xr.DataArray, unit: xr.DataArray | float = 1.0
    ) -> xr.DataArray | None:
        """What `media` in every period bring in each, by draw: the model's term times `unit`."""
        shape = self.arguments(self.saturation, group)
        decay = {} if self.adstock.keeps_the_total else self.arguments(self.adstock, group)
        if shape is None or decay is None:
            return None
        curve = self.saturation.known_curve().function
        weights = self.adstock.weights if decay else None

        def response(level: Array, worth: Array, *values: Array) -> Array:
            own = values[: len(shape)]
            gain = weights(*values[len(shape) :]).sum(axis=-1) if weights else 1.0
            found = curve(level * gain, *own) if self.adstock_first else curve(level, *own) * gain
            return np.asarray(found * worth)

        parameters = (*shape.values(), *decay.values())
        found = derived(RESPONSE, response, self.scaled(media), xr.DataArray(unit), *parameters)
        return found if is_sampled(found) else None
