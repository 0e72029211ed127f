"""The layout of any fit: what `[tool.mmm.model]` declares, and ArviZ's conventions.

A library's layout subclasses it, and overrides what that library's files say for themselves.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import cached_property
from typing import Any, ClassVar

import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from pytest_mmm.errors import EvidenceError, MissingEvidence
from pytest_mmm.hooks import hookimpl
from pytest_mmm.io.base import Fit
from pytest_mmm.io.table import InputTable
from pytest_mmm.io.tiles import cell_dims
from pytest_mmm.model import effects, tabular
from pytest_mmm.model.labels import is_dated, labels_of, names_of
from pytest_mmm.model.stored import StoredContribution
from pytest_mmm.model.values import (
    SAMPLER_ADVICE,
    Advice,
    Comparable,
    Effect,
    Inputs,
    Piece,
    Scaling,
)
from pytest_mmm.policy.tables import Model
from pytest_mmm.text import listing, sentence, suggest

COEFFICIENTS = "beta_{channel}"
USUAL_PREDICTIONS = ("y", "y_original_scale")
DECLARE = "in [tool.mmm.model]"


class Layout:
    library: ClassVar[str | None] = None

    def __init__(
        self,
        fit: Fit,
        declared: Model,
        prior: xr.Dataset | None = None,
        table: Callable[[], InputTable] | None = None,
    ) -> None:
        self.fit, self.declared, self.posterior = fit, declared, fit.groups["posterior"]
        self._given_prior, self._table = prior, table
        self.assumptions: set[str] = set()

    # What a library's layout overrides.

    def versions(self) -> dict[str, str]:
        """The libraries that made the fit, the modelling library first."""
        attrs = self.posterior.attrs
        sampler = attrs.get("inference_library")
        found = {str(sampler): str(attrs.get("inference_library_version", ""))} if sampler else {}
        return {self.library: self.library_version()} | found if self.library else found

    def library_version(self) -> str:
        return ""

    @property
    def advice(self) -> Advice:
        sampler = str(self.posterior.attrs.get("inference_library"))
        return SAMPLER_ADVICE.get(sampler.removesuffix("py"), Advice())

    def find_channels(self) -> list[str]:
        """The channels that the file itself names."""
        name = self.declared.effect
        if name is None or effects.PLACEHOLDER in name:
            return []
        variable = self.variable(name, "effect")
        dim = effects.channel_dim(variable, self.declared.channels or ())
        return names_of(variable, dim) if effects.is_named(variable, dim) else []

    def find_controls(self) -> list[str] | None:
        return None

    def find_effects(self, group: xr.Dataset, per_geo: bool) -> dict[str, Effect]:
        """Each channel's effect in the posterior or the prior. Those not found are left out."""
        return effects.from_pattern(group, COEFFICIENTS, self.channels, per_geo)

    def find_prior(self) -> xr.Dataset:
        return self.fit.group("prior")

    def find_n_obs(self) -> int | None:
        sizes = {v.size for v in self.fit.group("observed_data").data_vars.values()}
        if len(sizes) > 1:
            name = self._target_name()
            return None if name is None else int(self.fit.group("observed_data")[name].size)
        return int(sizes.pop()) if sizes else len(self.table) if self.table else None

    def find_inputs(self) -> Inputs:
        raise MissingEvidence("The trace holds no inputs.", "Pass them with --mmm-data.")

    def free_parameters(self) -> set[str]:
        """Variables known to have a prior that varies, even without prior draws."""
        return set()

    def scaling(self) -> Scaling:
        return Scaling()

    def target(self) -> xr.DataArray:
        """What was observed, in its own units."""
        if (name := self._target_name()) is not None:
            stored = self.fit.group("observed_data")[name].astype(float)
            return xr.DataArray(self.scaling().to_target(stored))
        if self.declared.target and self.table:
            return tabular.observations(self.table, self.declared.target, self.predictions())
        remedy = f"Save observed_data, or name the target {DECLARE} and pass --mmm-data."
        raise MissingEvidence("The trace doesn't say what was observed.", remedy)

    def outcome(self) -> xr.DataArray:
        """The target in the units of contributions."""
        return self.target()

    def predictions(self) -> xr.DataArray:
        group, name = self.fit.group("posterior_predictive"), self.declared.predicted
        if name is not None and name not in group:
            return self.variable(name, "predicted")
        if (draws := self.predicted_in(group)) is not None:
            return draws
        if "y_rep" in self.posterior:
            return self.posterior["y_rep"]
        raise MissingEvidence(
            "The trace has no predictive draws.", sentence(self.advice.predictive)
        )

    def predictions_are_scaled(self, draws: xr.DataArray) -> bool | None:
        """Whether predictions are stored on the model's scale. None if only their size tells."""
        return True

    def contributions(self) -> Iterable[Piece]:
        if self.declared.contribution is None:
            raise self.no_contributions()
        variable = self.variable(self.declared.contribution, "contribution")
        return StoredContribution(variable, self.all_channels, self.periods)

    def total_contribution(self) -> NDArray[Any] | None:
        """All media's contribution for each draw, where that isn't the sum of the channels'."""
        return None

    def spend(self) -> pd.DataFrame:
        """A row for each period, and a column for each paid channel."""
        if self.table is None:
            raise MissingEvidence("The trace holds no spend.", "Pass it with --mmm-data.")
        return tabular.spend(self.table, self.channels)

    def unpaid_channels(self) -> set[str]:
        return set()

    def stated_roi(self) -> dict[str, Effect]:
        """ROI that the model has as a parameter, for when it can't be worked out."""
        return {}

    def comparable_effects(self, at_spend: dict[str, list[float]]) -> Comparable:
        """For comparison with a baseline, which took its effects at `at_spend`."""
        return Comparable(self.effects(self.posterior), in_target_units=self.library is None)

    def periods(self, array: xr.DataArray, dim: Hashable) -> pd.Index[Any]:
        """The period of each position along `dim`, dated from the table if need be."""
        labels = labels_of(array, dim)
        return labels if is_dated(labels) or not self.table else tabular.periods(self.table, labels)

    # What the diagnostics call. Declarations come first.

    @cached_property
    def table(self) -> InputTable | None:
        return self._table() if self._table else None

    @cached_property
    def all_channels(self) -> tuple[str, ...]:
        """Every channel of the model, those that the policy leaves out included."""
        if known := self.find_channels() or self.declared.channels:
            return tuple(known)
        if self.declared.effect and effects.PLACEHOLDER not in self.declared.effect:
            cause = f"The cells of {self.declared.effect} have no names."
            raise MissingEvidence(cause, f"List them in order as channels {DECLARE}.")
        pattern = self.declared.effect or COEFFICIENTS
        guessed = [name for name in self._coefficients() if name not in (self.controls or ())]
        if not guessed:
            variables = listing([str(name) for name in self.posterior.data_vars], most=8)
            raise MissingEvidence(
                f"No channel effect was found among {variables}.",
                f"Declare effect, channels, n_obs and n_controls {DECLARE}.",
            )
        self.assumptions.add(
            f"every {pattern} is a channel ({listing(guessed, most=8)}); declare channels {DECLARE}"
        )
        return tuple(guessed)

    @property
    def channels(self) -> tuple[str, ...]:
        return self.declared.channels or self.all_channels

    @cached_property
    def controls(self) -> Sequence[str] | None:
        return self.find_controls() if self.declared.controls is None else self.declared.controls

    @cached_property
    def n_obs(self) -> int | None:
        return self.declared.n_obs or self.find_n_obs()

    @cached_property
    def n_controls(self) -> int:
        if self.declared.n_controls is not None:
            return self.declared.n_controls
        if self.controls is not None:
            return len(self.controls)
        others = len(set(self._coefficients()) - set(self.all_channels))
        self.assumptions.add(f"the model has {others} controls; declare n_controls {DECLARE}")
        return others

    @cached_property
    def prior(self) -> xr.Dataset:
        """Prior draws; an empty dataset where there are none."""
        return self.find_prior() if self._given_prior is None else self._given_prior

    def effects(self, group: xr.Dataset, per_geo: bool = False) -> dict[str, Effect]:
        name = self.declared.effect
        if name is None:
            return self.find_effects(group, per_geo)
        if effects.PLACEHOLDER in name:
            return effects.from_pattern(group, name, self.channels, per_geo)
        if group is not self.posterior and not (name in group and effects.is_sampled(group[name])):
            return {}
        self.variable(name, "effect")
        return effects.from_vector(group[name], self.all_channels, name, per_geo)

    def inputs(
        self, variables: Sequence[str] | None = None, table: InputTable | None = None
    ) -> Inputs:
        if table := table or self.table:
            return tabular.inputs(table, variables or self._table_variables(table))
        found = self.find_inputs()
        for name in variables or ():
            if name not in found.columns:
                raise EvidenceError(
                    f"The trace has no input {name!r}.", suggest(name, found.columns)
                )
        return Inputs(
            {name: found.columns[name] for name in variables or found.columns}, found.geos
        )

    def variable(self, name: str, role: str) -> xr.DataArray:
        if name not in self.posterior.data_vars or not effects.is_sampled(self.posterior[name]):
            cause = f"The posterior has no draws of {name!r}, the declared {role}."
            raise EvidenceError(cause, suggest(name, map(str, self.posterior.data_vars)))
        return self.posterior[name]

    def predicted_in(self, group: xr.Dataset) -> xr.DataArray | None:
        """The target's variable in a group of predictions or observations."""
        usual = [
            self.declared.predicted,
            self._target_name(),
            self.declared.target,
            *USUAL_PREDICTIONS,
        ]
        names = [name for name in usual if name in group.data_vars] or list(group.data_vars)
        if len(names) > 1 and names[0] not in usual:
            cause = f"It is unclear which of {listing(names)} predicts the target."
            raise MissingEvidence(cause, f"Name it as predicted {DECLARE}.")
        return group[names[0]] if names else None

    def no_contributions(self) -> MissingEvidence:
        cause = "The trace holds no channel contributions."
        return MissingEvidence(cause, sentence(self.advice.contribution))

    def _coefficients(self) -> list[str]:
        pattern = self.declared.effect
        if pattern is not None:
            fits = effects.PLACEHOLDER in pattern
            return effects.channels_matching(self.posterior, pattern) if fits else []
        names = effects.channels_matching(self.posterior, COEFFICIENTS)
        return [name for name in names if not cell_dims(self.posterior.variables[f"beta_{name}"])]

    def _target_name(self) -> Hashable | None:
        observed = self.fit.group("observed_data").data_vars
        if self.declared.target in observed:
            return self.declared.target
        if len(observed) > 1:
            predicted = self.fit.group("posterior_predictive").data_vars
            names = [name for name in observed if name in predicted]
            return names[0] if len(names) == 1 else "y" if "y" in observed else None
        return next(iter(observed), None)

    def _table_variables(self, table: InputTable) -> list[str]:
        try:
            channels = [
                c for c in self.channels if table.find(c) or self.declared.channels or self.library
            ]
        except MissingEvidence:
            channels = []
        if self.controls is not None:
            return [*channels, *self.controls]
        taken = {table.find(name) for name in channels}
        others = [c for c in tabular.regressors(table, self.declared.target) if c not in taken]
        if others:
            self.assumptions.add(
                f"the columns {listing(others, most=8)} are inputs; declare controls {DECLARE}"
            )
        return [*channels, *others]


@hookimpl(trylast=True)
def mmm_layout() -> type[Layout]:
    return Layout
