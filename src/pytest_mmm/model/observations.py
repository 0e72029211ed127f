"""What a model was fitted to, and what it predicts for that."""

from __future__ import annotations

from collections.abc import Hashable
from typing import TYPE_CHECKING

import xarray as xr

from pytest_mmm.conventions import conventions
from pytest_mmm.errors import MissingEvidence
from pytest_mmm.model import tabular
from pytest_mmm.model.values import DECLARE, Scaling
from pytest_mmm.text import listing, sentence

if TYPE_CHECKING:
    from pytest_mmm.model.layout import Layout


class Observations:
    def __init__(self, layout: Layout) -> None:
        self.layout, self.fit, self.declared = layout, layout.fit, layout.declared

    def count(self) -> int | None:
        observed = self.fit.group("observed_data")
        sizes = {variable.size for variable in observed.data_vars.values()}
        if len(sizes) > 1:
            name = self._target_name()
            return None if name is None else int(observed[name].size)
        if sizes:
            return int(sizes.pop())
        return len(self.layout.table) if self.layout.table else None

    def scaling(self) -> Scaling:
        return Scaling()

    def target(self) -> xr.DataArray:
        """What was observed, in its own units."""
        if (name := self._target_name()) is not None:
            stored = self.fit.group("observed_data")[name].astype(float)
            return xr.DataArray(self.scaling().to_target(stored))
        if self.declared.target and self.layout.table:
            return tabular.observations(self.layout.table, self.declared.target, self._cells())
        remedy = f"Save observed_data, or name the target {DECLARE} and pass --mmm-data."
        raise MissingEvidence("The trace doesn't say what was observed.", remedy)

    def _cells(self) -> xr.DataArray:
        """A variable that has a cell for each observation."""
        try:
            return self.predictions()
        except MissingEvidence:
            if self.declared.expected is None:
                raise
            return self.layout.variable(self.declared.expected, "expected")

    def outcome(self) -> xr.DataArray:
        """The target in the units of contributions."""
        return self.target()

    def target_columns(self) -> list[str]:
        """What the target may be called in a table, the likeliest first."""
        return [name for name in (self.declared.target, *tabular.USUAL_TARGETS) if name]

    def predictions(self) -> xr.DataArray:
        group, name = self.fit.group("posterior_predictive"), self.declared.predicted
        if name is not None and name not in group:
            return self.layout.variable(name, "predicted")
        if (draws := self.predicted_in(group)) is not None:
            return draws
        for name in (name for known in conventions() for name in known.generated_predictions):
            if name in self.layout.posterior:
                return self.layout.posterior[name]
        remedy = sentence(self.layout.advice.predictive)
        raise MissingEvidence("The trace has no predictive draws.", remedy)

    def predicts_the_training_inputs(self) -> bool:
        """False where posterior_predictive was made, on training dates, for other inputs."""
        return True

    def held_out(self) -> xr.DataArray | None:
        """True for the cells of `target()` that the likelihood never saw, if there are any."""
        return None

    def later_observations(self) -> xr.DataArray | None:
        """The target on dates after the training data, in its own units, if the file holds it."""
        return None

    def predictions_are_scaled(self, draws: xr.DataArray) -> bool | None:
        """Whether predictions are stored on the model's scale. None if only their size tells."""
        return True

    def log_likelihood(self) -> xr.DataArray:
        if (found := self.predicted_in(self.fit.group("log_likelihood"))) is not None:
            return found
        for name in (name for known in conventions() for name in known.generated_log_likelihood):
            if name in self.layout.posterior:
                return self.layout.posterior[name]
        raise MissingEvidence("The trace has no log likelihood.", self.layout.advice.log_likelihood)

    def predicted_in(self, group: xr.Dataset) -> xr.DataArray | None:
        """The target's variable in a group of predictions or observations."""
        usual = [self.declared.predicted, self._target_name(), self.declared.target, "y"]
        usual += [name for known in conventions() for name in known.predictions]
        names = [name for name in usual if name in group.data_vars] or list(group.data_vars)
        if len(names) > 1 and names[0] not in usual:
            cause = f"It is unclear which of {listing(names)} predicts the target."
            raise MissingEvidence(cause, f"Name it as predicted {DECLARE}.")
        return group[names[0]] if names else None

    def _target_name(self) -> Hashable | None:
        observed = self.fit.group("observed_data").data_vars
        if self.declared.target in observed:
            return self.declared.target
        if len(observed) > 1:
            predicted = self.fit.group("posterior_predictive").data_vars
            names = [name for name in observed if name in predicted]
            return names[0] if len(names) == 1 else "y" if "y" in observed else None
        return next(iter(observed), None)
