"""The target, which mmm-framework standardises, or whose logarithm it does."""

from __future__ import annotations

from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import xarray as xr

from pytest_mmm.errors import EvidenceError, MissingEvidence
from pytest_mmm.model.observations import Observations
from pytest_mmm.model.values import DECLARE, Scaling

if TYPE_CHECKING:
    from pytest_mmm.libraries.mmm_framework.layout import MmmFramework

TARGET = "y_obs"
# In standard deviations. A table may be rounded.
SAME_VALUE = 1e-3


class StandardisedTarget(Observations):
    layout: MmmFramework

    def scaling(self) -> Scaling:
        return self._scaling

    def outcome(self) -> xr.DataArray:
        """With several outcomes, contributions are to the first."""
        if self.layout.has_several_outcomes:
            return self.fit.group("constant_data")["Y"].isel(outcome=0, drop=True)
        return super().outcome()

    def count(self) -> int | None:
        observed = self.fit.group("observed_data")
        return observed.sizes["obs"] if "obs" in observed.dims else super().count()

    def _target_name(self) -> str | None:
        """Mediators and experiments are observed too."""
        return TARGET if TARGET in self.fit.group("observed_data") else None

    @cached_property
    def _scaling(self) -> Scaling:
        facts = self.layout.facts
        if self.layout.has_several_outcomes:
            raise EvidenceError(
                "The model has several outcomes (MultivariateMMM or CombinedMMM), and "
                "predictions can be scored only for one.",
                "Score them with the library, and waive this check.",
            )
        if facts.y_std is not None and facts.y_mean is not None:
            return Scaling(xr.DataArray(facts.y_std), facts.y_mean, facts.multiplicative)
        if (found := self._scaling_in_table()) is not None:
            return found
        keep = "" if facts.extended else ", or keep scaling_params.json beside the trace"
        raise MissingEvidence(
            "The target's mean and standard deviation are not known.",
            f"Pass the rows that the model was fitted to, with the target, as --mmm-data{keep}.",
        )

    def _scaling_in_table(self) -> Scaling | None:
        """That of the one column which, standardised, has the values that were observed."""
        table, observed = self.layout.table, self.fit.group("observed_data").get(TARGET)
        if table is None or observed is None or len(table) != observed.size:
            return None
        is_log, found = self.layout.facts.multiplicative, set()
        declared = self.declared.target and table.find(self.declared.target)
        for name in [declared] if declared else filter(table.is_numeric, table.columns):
            with suppress(EvidenceError), np.errstate(all="ignore"):
                values = np.log(table.numbers(name)) if is_log else table.numbers(name)
                standard = np.sort(values - values.mean()) / values.std()
                if np.allclose(standard, np.sort(observed.values), rtol=0, atol=SAME_VALUE):
                    found.add((float(values.std()), float(values.mean())))
        if len(found) > 1:
            cause = f"Several columns of {table.label} could be the target, in different units."
            raise EvidenceError(cause, f"Name it as target {DECLARE}.")
        return next((Scaling(xr.DataArray(sd), mean, is_log) for sd, mean in found), None)
