"""A model's channels, effects and priors: what the policy declares, and ArviZ's conventions.

A library's layout overrides what its files say for themselves, here or in one of the two parts:
`Observations` for the target and its predictions, and `Media` for spend and what it brought.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from functools import cached_property, partial
from typing import Any, ClassVar

import pandas as pd
import xarray as xr

from pytest_mmm.conventions import Advice, conventions
from pytest_mmm.errors import EvidenceError, MissingEvidence
from pytest_mmm.hooks import hookimpl
from pytest_mmm.io.base import Fit
from pytest_mmm.io.table import InputTable
from pytest_mmm.model import coefficients, effects, tabular
from pytest_mmm.model.curves import Curves
from pytest_mmm.model.labels import is_dated, labels_of, names_of
from pytest_mmm.model.media import Media
from pytest_mmm.model.memo import Memo
from pytest_mmm.model.observations import Observations
from pytest_mmm.model.response import NoResponseModel, ResponseModel
from pytest_mmm.model.stored_response import StoredResponse
from pytest_mmm.model.values import DECLARE, Effect, LiftTest
from pytest_mmm.policy.tables import Model
from pytest_mmm.text import count, listing, suggest


class Layout:
    """Subclass this for a library of your own, and override the `find_` methods that it needs."""

    library: ClassVar[str | None] = None

    def __init__(
        self,
        fit: Fit,
        declared: Model,
        given_prior: xr.Dataset | None = None,
        table: Callable[[], InputTable] | None = None,
    ) -> None:
        self.fit, self.declared, self.posterior = fit, declared, fit.groups["posterior"]
        self.given_prior, self._table = given_prior, table
        self.assumptions: set[str] = set()

    def find_channels(self) -> list[str]:
        """The channels that the file itself names."""
        dim, labels = self._effect_labels
        # Beside a declared list, the other cells of a vector of regressors may be controls.
        if self.declared.channels and not effects.is_over_channels(dim):
            return []
        return [name for name in labels if name not in (self.declared.controls or ())]

    def find_controls(self) -> list[str] | None:
        """The controls' names, or None where the file doesn't say."""
        return None

    def find_n_obs(self) -> int | None:
        """The number of observations that the likelihood saw."""
        return self.observations.count()

    def find_effects(self, group: xr.Dataset, per_geo: bool) -> dict[str, Effect]:
        """Each channel's effect in the posterior or the prior. Those not found are left out."""
        return effects.from_pattern(group, coefficients.PATTERN, self.channels, per_geo)

    def find_sizes(self, group: xr.Dataset) -> dict[str, Effect]:
        """The parameter whose prior says how large each channel's effect can be."""
        return self.effects(group)

    def find_prior(self) -> xr.Dataset:
        """The fit's own prior draws; an empty dataset where there are none."""
        return self.fit.group("prior")

    def find_other_media(self) -> list[str]:
        """Media in the model whose effects can't be judged."""
        return []

    def find_free_parameters(self) -> set[str]:
        """Variables known to have a prior that varies, even without prior draws."""
        return set()

    def find_response(self) -> ResponseModel:
        """The model itself, where the file holds enough to rebuild it."""
        raise NoResponseModel

    def find_curves(self, channel: str) -> Curves:
        """The channel's adstock and saturation, once the response model has checked itself."""
        raise MissingEvidence("The trace doesn't say how its media carry over.")

    def find_lift_tests(self) -> list[LiftTest]:
        """Those that the file holds, each beside what the model makes of it."""
        return []

    def find_settings(self) -> dict[str, str]:
        """The model's options in words, such as {"saturation": "Hill"}, to name what changed."""
        return {}

    def find_stated_priors(self) -> dict[str, str]:
        """Each prior in words, by variable, where the file states them all."""
        return {}

    def find_folds(self) -> dict[str, Fit]:
        """By name, the fits of a cross-validation that the file holds together."""
        return {}

    def find_sampler_statistics(self) -> xr.Dataset:
        """Divergences, energy and the like, for each draw."""
        return self.fit.group("sample_stats")

    def find_version(self) -> str:
        """The version of the library that made the fit, or nothing."""
        return ""

    @property
    def advice(self) -> Advice:
        """What remedies tell a user of this library to do."""
        sampler = str(self.posterior.attrs.get("inference_library"))
        return next((c.advice[sampler] for c in conventions() if sampler in c.advice), Advice())

    @cached_property
    def observations(self) -> Observations:
        """The target, and the predictions of it."""
        return Observations(self)

    @cached_property
    def media(self) -> Media:
        """The channels' inputs and spend."""
        return Media(self)

    def periods(self, array: xr.DataArray, dim: Hashable) -> pd.Index[Any]:
        """The period of each position along `dim`, dated from the table if need be."""
        labels = labels_of(array, dim)
        return labels if is_dated(labels) or not self.table else tabular.periods(self.table, labels)

    # The rest puts the policy's declarations on top, and is not overridden.

    @cached_property
    def table(self) -> InputTable | None:
        """The table of inputs that the user gave, if any."""
        return self._table() if self._table else None

    @cached_property
    def channels(self) -> tuple[str, ...]:
        """Every channel that the file or the policy names. Neither can hide the other's."""
        if named := (*self.find_channels(), *(self.declared.channels or ())):
            return tuple(dict.fromkeys(named))
        guessed = coefficients.guess_channels(self.posterior, self.declared.effect, self.controls)
        pattern = self.declared.effect or coefficients.PATTERN
        self.assumptions.add(
            f"every {pattern} is a channel ({listing(guessed, most=8)}); declare channels {DECLARE}"
        )
        return tuple(guessed)

    @cached_property
    def controls(self) -> Sequence[str] | None:
        """The controls' names, as declared or else found."""
        return self.find_controls() if self.declared.controls is None else self.declared.controls

    @cached_property
    def _effect_labels(self) -> tuple[Hashable, list[str]]:
        """The dimension of a declared vector of effects, and its names if it has any."""
        name = self.declared.effect
        if name is None or effects.PLACEHOLDER in name:
            return None, []
        variable = self.variable(name, "effect")
        dim = effects.channel_dim(variable, self.declared.channels or ())
        return dim, names_of(variable, dim) if effects.is_named(variable, dim) else []

    @cached_property
    def other_coefficients(self) -> list[str]:
        """Those kept as the channels' are, and of no channel, where the file lists no channels."""
        if self.find_channels():
            return []
        named = self._effect_labels[1] or coefficients.names(self.posterior, self.declared.effect)
        return [name for name in named if name not in self.channels]

    @cached_property
    def n_obs(self) -> int | None:
        """The number of observations, as declared or else found."""
        return self.declared.n_obs or self.find_n_obs()

    @cached_property
    def n_controls(self) -> int:
        """The number of controls, as declared or else found."""
        if self.declared.n_controls is not None:
            return self.declared.n_controls
        if self.controls is not None:
            return len(self.controls)
        others = self.other_coefficients
        which = f" ({listing(others, most=8)})" if others else ""
        self.assumptions.add(
            f"the model has {count(len(others), 'control')}{which}; declare controls {DECLARE}"
        )
        return len(others)

    @cached_property
    def response(self) -> ResponseModel:
        """The model that gives contributions under any spend."""
        return self.find_response()

    @cached_property
    def predictor(self) -> ResponseModel:
        """What gives the expected outcome: the declared variables, or else the response model."""
        expected, noise = self.declared.expected, self.declared.noise
        if expected is None or noise is None:
            return self.response
        spread = self.variable(noise, "noise") if isinstance(noise, str) else noise
        scaling = self.observations.scaling()
        return StoredResponse(self, self.variable(expected, "expected"), spread, scaling)

    @cached_property
    def own_prior(self) -> xr.Dataset:
        """The prior draws in the fit itself."""
        return self.find_prior()

    @property
    def prior(self) -> xr.Dataset:
        """The prior draws that were given, or else the fit's own."""
        return self.own_prior if self.given_prior is None else self.given_prior

    def effects(self, group: xr.Dataset, per_geo: bool = False) -> dict[str, Effect]:
        """Each channel's effect in the posterior or the prior, as declared or else found."""
        if group is not self.posterior:
            return self._effects(group, per_geo)
        return dict(self._fitted_effects.get(per_geo, partial(self._effects, group, per_geo)))

    @cached_property
    def _fitted_effects(self) -> Memo:
        return Memo()

    def _effects(self, group: xr.Dataset, per_geo: bool) -> dict[str, Effect]:
        name = self.declared.effect
        if name is None:
            return self.find_effects(group, per_geo)
        if effects.PLACEHOLDER in name:
            return effects.from_pattern(group, name, self.channels, per_geo)
        if group is not self.posterior and not (name in group and effects.is_sampled(group[name])):
            return {}
        self.variable(name, "effect")
        return effects.from_vector(group[name], self.channels, name, per_geo)

    def variable(self, name: str, role: str) -> xr.DataArray:
        """The posterior's draws of `name`, which the policy declares as its `role`."""
        if name not in self.posterior.data_vars or not effects.is_sampled(self.posterior[name]):
            cause = f"The posterior has no draws of {name!r}, the declared {role}."
            raise EvidenceError(cause, suggest(name, map(str, self.posterior.data_vars)))
        return self.posterior[name]


@hookimpl(trylast=True)
def mmm_layout() -> type[Layout]:
    return Layout
