"""What a PyMC-Marketing model was fitted to, and what its stored predictions are for."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import xarray as xr

from pytest_mmm.errors import MissingEvidence
from pytest_mmm.libraries.pymc_marketing.data import dated
from pytest_mmm.libraries.pymc_marketing.folds import TEST_TARGET
from pytest_mmm.model.labels import labels_of
from pytest_mmm.model.observations import Observations
from pytest_mmm.model.values import Scaling

if TYPE_CHECKING:
    from pytest_mmm.libraries.pymc_marketing.layout import PyMCMarketing

PREDICTED_FOR = "posterior_predictive_constant_data"
# Inputs that have been through single precision still count as the same.
SAME_INPUT = 1e-6


def _agree(given: xr.DataArray, trained: xr.DataArray) -> bool:
    """On the dates that they share."""
    given, trained = xr.broadcast(*xr.align(dated(given), dated(trained), join="inner"))
    return bool(np.allclose(given, trained.transpose(*given.dims), SAME_INPUT, 0, equal_nan=True))


class ScaledTarget(Observations):
    layout: PyMCMarketing

    def scaling(self) -> Scaling:
        return Scaling(self.layout.data.scale("target_scale"))

    def target(self) -> xr.DataArray:
        return self.layout.data.observed

    def outcome(self) -> xr.DataArray:
        return self.layout.data.target

    def predictions_are_scaled(self, draws: xr.DataArray) -> bool | None:
        if str(draws.name).endswith("_original_scale"):
            return False
        # The legacy class stores either scale, and doesn't say which.
        return None if self.layout.settings.is_legacy else True

    def target_columns(self) -> list[str]:
        named = (self.declared.target, self.fit.attrs.get("target_column"))
        return [*(str(name) for name in named if name), *super().target_columns()]

    def _predicted_for(self) -> xr.Dataset:
        """The inputs of the stored predictions; an empty dataset where the save doesn't say."""
        if PREDICTED_FOR not in self.fit.groups and self.layout.data.is_overwritten:
            return self.fit.group("constant_data")
        return self.fit.group(PREDICTED_FOR)

    def _looks_ahead(self) -> bool:
        """Whether a prediction depends on which later dates were predicted with it."""
        modes = {among.adstock.mode for among in self.layout.channel_sets}
        # The library stretches a LinearTrendEffect over whichever dates it is given.
        return modes != {"After"} or "LinearTrendEffect" in self.layout.added.others.values()

    def predicts_the_training_inputs(self) -> bool:
        given = self._predicted_for()
        if "date" not in given.dims:
            return True
        try:
            trained, inputs = labels_of(self.target(), "date"), self.layout.data.as_stored()
        except MissingEvidence:
            return True
        dates = labels_of(given, "date")
        if not dates.isin(trained).any():
            return True
        # Predictions that start part of the way through lack the carry-over from before.
        shared = min(len(dates), len(trained))
        if not dates[:shared].equals(trained[:shared]):
            return False
        if len(dates) != len(trained) and self._looks_ahead():
            return False
        return all(_agree(given[name], array) for name, array in inputs.items() if name in given)

    def later_observations(self) -> xr.DataArray | None:
        places = ((PREDICTED_FOR, "target_data"), (TEST_TARGET, "y"))
        for given in (self.fit.group(group).get(name) for group, name in places):
            if given is not None:
                last = labels_of(self.target(), "date").max()
                later = given.isel(date=labels_of(given, "date") > last)
                # Where it is given no target, the library fills in zeros.
                if later.values.any():
                    return later.astype(float)
        return None
