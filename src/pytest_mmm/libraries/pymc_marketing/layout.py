"""What a PyMC-Marketing save means."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import xarray as xr

from pytest_mmm.conventions import Advice
from pytest_mmm.errors import EvidenceError, MissingEvidence
from pytest_mmm.io.base import Fit
from pytest_mmm.libraries.pymc_marketing import description, folds, lift, priors, terms
from pytest_mmm.libraries.pymc_marketing.added import AddedEffects, find_added
from pytest_mmm.libraries.pymc_marketing.advice import advice_for
from pytest_mmm.libraries.pymc_marketing.channels import RESPONSE, ChannelSet
from pytest_mmm.libraries.pymc_marketing.data import TrainingData
from pytest_mmm.libraries.pymc_marketing.media import ScaledMedia
from pytest_mmm.libraries.pymc_marketing.names import CONTRIBUTION, first_of
from pytest_mmm.libraries.pymc_marketing.response import Response
from pytest_mmm.libraries.pymc_marketing.settings import Settings
from pytest_mmm.libraries.pymc_marketing.shapes import Shapes
from pytest_mmm.libraries.pymc_marketing.target import ScaledTarget
from pytest_mmm.libraries.pymc_marketing.transformations import Adstock, Saturation
from pytest_mmm.model import effects
from pytest_mmm.model.curves import Curves
from pytest_mmm.model.labels import names_of
from pytest_mmm.model.layout import Layout
from pytest_mmm.model.media import Media
from pytest_mmm.model.observations import Observations
from pytest_mmm.model.response import ResponseModel
from pytest_mmm.model.values import DECLARE, Effect, LiftTest
from pytest_mmm.text import listing


class PyMCMarketing(Layout):
    library = "PyMC-Marketing"

    @property
    def advice(self) -> Advice:
        return advice_for(self.fit, self.settings)

    @cached_property
    def settings(self) -> Settings:
        return Settings(self.fit)

    @cached_property
    def data(self) -> TrainingData:
        return TrainingData(self.fit, self.settings, self._columns("channel"), self.find_controls())

    @cached_property
    def own(self) -> ChannelSet:
        """The channels of channel_columns."""
        return ChannelSet(
            self.posterior,
            "channel",
            {name: name for name in self._columns("channel")},
            Adstock(self.settings.get("adstock", {}), self.settings.release),
            Saturation(self.settings.get("saturation", {})),
            self.settings.get("adstock_first", True),
            lambda: self.data.media,
            lambda: self.data.scale("channel_scale"),
        )

    @cached_property
    def added(self) -> AddedEffects:
        added = find_added(self.settings, self.posterior, self.data, self._columns("channel"))
        if unknown := [*added.unknown, *terms.unlisted_variables(self)]:
            self.assumptions.add(f"there are no media in {listing(unknown, most=8)}")
        return added

    @property
    def channel_sets(self) -> list[ChannelSet]:
        return [self.own, *self.added.channel_sets]

    def _columns(self, dim: str) -> list[str]:
        """The labels that the arrays carry, in the order that the model was built in."""
        stated = [str(name) for name in self.settings.get(f"{dim}_columns", [])]
        groups = (self.posterior, self.fit.group("constant_data"))
        held = dict.fromkeys(
            n for group in groups if dim in group.coords for n in names_of(group, dim)
        )
        return stated if set(stated) == held.keys() or not held else list(held)

    def find_version(self) -> str:
        return self.settings.version

    def find_channels(self) -> list[str]:
        added = (name for among in self.added.channel_sets for name in among.channels)
        return [*self._columns("channel"), *added]

    def find_controls(self) -> list[str]:
        return self._columns("control")

    def find_other_media(self) -> list[str]:
        return self.added.other_media

    def find_n_obs(self) -> int | None:
        try:
            return int(self.observations.target().size)
        except EvidenceError:
            return super().find_n_obs()

    def find_free_parameters(self) -> set[str]:
        noise = self.settings.likelihood.get("kwargs", {})
        stated = self.settings.get("model_config", {})
        stated |= {f"y_{name}": spec for name, spec in noise.items()}
        for among in self.channel_sets:
            stated |= among.adstock.priors | among.saturation.priors
        return {name for name, spec in stated.items() if isinstance(spec, dict) and "dist" in spec}

    def rebuilt_prior(self, specs: Mapping[str, Any], size: int = priors.DRAWS) -> xr.Dataset:
        """Draws from the stated priors of those variables that the posterior holds."""
        sampled = {
            name: priors.over(spec, self.posterior[name])
            for name, spec in specs.items()
            if name in self.posterior
        }
        # Lists of arguments follow the order that the model was built in.
        built = {among.dim: list(among.names) for among in self.channel_sets}
        return priors.rebuild(sampled, self.posterior.coords.to_dataset().assign(built), size)

    def find_prior(self) -> xr.Dataset:
        saved = self.fit.group("prior")
        sampled = {
            name: spec
            for among in self.channel_sets
            for name, spec in among.effect_priors.items()
            if name in self.posterior
        }
        if all(name in saved for name in sampled):
            return saved
        try:
            rebuilt = self.rebuilt_prior(sampled)
        except priors.NotRebuildable as fault:
            self.assumptions.add(f"the trace has no prior draws, and {fault}")
            return saved
        self.assumptions.add(
            f"the priors of {listing(list(sampled))} were rebuilt as the save states them "
            f"({priors.DRAWS:,} draws, fixed seed)"
        )
        return rebuilt

    def find_effects(self, group: xr.Dataset, per_geo: bool) -> dict[str, Effect]:
        self.data.require_real_target()
        found: dict[str, Effect] = {}
        for among in self.channel_sets:
            if among.has_known_effect:
                name, needs = RESPONSE, list(among.effect_priors)
                variable = among.steady_response(group, among.mean_media)
            else:
                name, needs = f"mean {CONTRIBUTION[0]}", [CONTRIBUTION[0]]
                variable = first_of(group, CONTRIBUTION)
            if variable is not None:
                found |= effects.from_vector(variable, among.channels, name, per_geo)
            elif group is self.posterior:
                raise MissingEvidence(
                    f"The effect of this model's saturation is worked out from {listing(needs)}, "
                    "and the posterior lacks some of that.",
                    f"Save the whole posterior, or declare effect {DECLARE}.",
                )
        return found

    def find_sizes(self, group: xr.Dataset) -> dict[str, Effect]:
        if self.declared.effect:
            return super().find_sizes(group)
        found: dict[str, Effect] = {}
        for among in self.channel_sets:
            name = among.saturation.variables[among.saturation.known_curve().size]
            if name in group:
                # One parameter may be shared by all the channels.
                draws = among.labelled(group[name])
                draws = (
                    draws if "channel" in draws.dims else draws.expand_dims(channel=among.channels)
                )
                found |= effects.from_vector(draws, among.channels, name)
        return found

    def find_response(self) -> ResponseModel:
        self.data.require_real_target()
        return Response(self)

    @cached_property
    def _shapes(self) -> Shapes:
        assert isinstance(self.response, Response)
        return Shapes(self, self.response)

    def find_curves(self, channel: str) -> Curves:
        return self._shapes.of(channel)

    def find_lift_tests(self) -> list[LiftTest]:
        return lift.find_lift_tests(self)

    def find_settings(self) -> dict[str, str]:
        return description.settings(self)

    def find_stated_priors(self) -> dict[str, str]:
        return description.stated_priors(self)

    def find_folds(self) -> dict[str, Fit]:
        return folds.find_folds(self.fit)

    @cached_property
    def observations(self) -> Observations:
        return ScaledTarget(self)

    @cached_property
    def media(self) -> Media:
        return ScaledMedia(self)
