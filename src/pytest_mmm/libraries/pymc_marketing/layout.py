"""What a PyMC-Marketing save means."""

from __future__ import annotations

import json
from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from pytest_mmm.conventions import Advice
from pytest_mmm.errors import EvidenceError, MissingEvidence
from pytest_mmm.hooks import hookimpl
from pytest_mmm.io.base import Fit
from pytest_mmm.io.tiles import SAMPLE_DIMS, cell_dims
from pytest_mmm.libraries.pymc_marketing import priors
from pytest_mmm.libraries.pymc_marketing.data import TrainingData
from pytest_mmm.libraries.pymc_marketing.saturation import Curve, find_curve
from pytest_mmm.model import effects
from pytest_mmm.model.labels import names_of
from pytest_mmm.model.layout import Layout
from pytest_mmm.model.media import Media
from pytest_mmm.model.observations import Observations
from pytest_mmm.model.stored import StoredContribution
from pytest_mmm.model.values import Comparable, Effect, Inputs, Piece, Scaling
from pytest_mmm.text import listing

RESPONSE = "response at mean spend"
CONTRIBUTION = "channel_contribution"
ADVICE = Advice(
    sample="fit with mmm.fit(X, y, chains=4), which runs NUTS, and save with mmm.save",
    smaller_steps="pass target_accept=0.95 to mmm.fit, then 0.99",
    more_draws="pass draws={draws} to mmm.fit",
    deeper_trees="raise the sampler's maximum tree depth to 12",
    prior="run mmm.sample_prior_predictive(X, y, samples=1000) before mmm.save",
    predictive="run mmm.sample_posterior_predictive(X) before mmm.save",
    contribution=f"keep {CONTRIBUTION} in the posterior, as mmm.save does",
)


class PyMCMarketing(Layout):
    library = "PyMC-Marketing"

    @property
    def advice(self) -> Advice:
        return ADVICE

    def find_version(self) -> str:
        return str(self.posterior.attrs.get("pymc_marketing_version", ""))

    def setting(self, name: str, default: Any) -> Any:
        try:
            return json.loads(self.fit.attrs.get(name, "null")) or default
        except (TypeError, ValueError):
            cause = f"The trace's attribute {name} is not the JSON that PyMC-Marketing writes."
            raise EvidenceError(cause, "Save the model again with mmm.save.") from None

    @cached_property
    def data(self) -> TrainingData:
        return TrainingData(self.fit, self.find_channels(), self.find_controls())

    @cached_property
    def curve(self) -> Curve | None:
        return find_curve(self.setting("saturation", {}))

    @cached_property
    def _parameters(self) -> dict[str, tuple[str, Any]]:
        """Each of the curve's parameters: its variable's name, and its prior as saved."""
        saturation, config = self.setting("saturation", {}), self.setting("model_config", {})
        names = self.curve.parameters if self.curve else []
        variables = {name: f"{saturation.get('prefix', 'saturation')}_{name}" for name in names}
        stated = saturation.get("priors", {})
        return {name: (v, config.get(v, stated.get(name))) for name, v in variables.items()}

    def _columns(self, dim: str) -> list[str]:
        """The labels that the arrays carry, in the order that the model was built in."""
        stated = [str(name) for name in self.setting(f"{dim}_columns", [])]
        groups = (self.posterior, self.fit.group("constant_data"))
        held = dict.fromkeys(
            n for group in groups if dim in group.coords for n in names_of(group, dim)
        )
        return stated if set(stated) == held.keys() or not held else list(held)

    def find_channels(self) -> list[str]:
        return self._columns("channel")

    def find_controls(self) -> list[str]:
        return self._columns("control")

    def find_n_obs(self) -> int | None:
        try:
            return int(self.observations.target().size)
        except EvidenceError:
            return super().find_n_obs()

    def find_free_parameters(self) -> set[str]:
        config = self.setting("model_config", {})
        noise = config.get("likelihood", {}).get("kwargs", {})
        stated = config | {f"y_{name}": spec for name, spec in noise.items()}
        return {name for name, spec in stated.items() if isinstance(spec, dict) and "dist" in spec}

    def find_prior(self) -> xr.Dataset:
        saved = self.fit.group("prior")
        sampled = {v: spec for v, spec in self._parameters.values() if v in self.posterior}
        if all(name in saved for name in sampled):
            return saved
        # Lists of arguments follow the order that the model was built in.
        labels = self.posterior.coords.to_dataset().assign_coords(channel=self.find_channels())
        try:
            rebuilt = priors.rebuild(sampled, labels)
        except priors.NotRebuildable as fault:
            self.assumptions.add(f"the trace has no prior draws, and {fault}")
            return saved
        self.assumptions.add(
            f"the priors of {listing(list(sampled))} were rebuilt from model_config "
            f"({priors.DRAWS:,} draws, fixed seed)"
        )
        return rebuilt

    def curve_at(self, group: xr.Dataset, spend: xr.DataArray) -> xr.DataArray | None:
        """The saturation curve at `spend`, for each draw, on the model's scale."""
        assert self.curve is not None
        arguments = {}
        for name, (variable, spec) in self._parameters.items():
            if variable in group:
                arguments[name] = group[variable].astype(float)
            elif variable not in self.posterior and spec is not None and priors.is_constant(spec):
                fixed = priors.constant(spec, (*self.setting("dims", []), "channel"))
                known = {"channel": self.find_channels()} if "channel" in fixed.dims else {}
                arguments[name] = fixed.assign_coords(known)
            else:
                return None
        scale = self.data.scale("channel_scale")
        with np.errstate(all="ignore"):
            # The model takes 0 / 0, a channel without spend in a geo, as no spend.
            response = self.curve.function((spend / scale).where(spend != 0, 0.0), **arguments)
        return response if effects.is_sampled(response) else None

    def find_effects(self, group: xr.Dataset, per_geo: bool) -> dict[str, Effect]:
        if self.curve is None:
            name, variable = f"mean {CONTRIBUTION}", group.get(CONTRIBUTION)
        else:
            name, variable = RESPONSE, self.curve_at(group, self.data.mean_spend)
        if variable is not None:
            return effects.from_vector(variable, self.channels, name, per_geo)
        if group is not self.posterior:
            return {}
        needs = [variable for variable, _ in self._parameters.values()] or [CONTRIBUTION]
        raise MissingEvidence(
            f"The effect of this model's saturation is worked out from {listing(needs)}, "
            "and the posterior lacks some of that.",
            "Save the whole posterior, or declare effect in [tool.mmm.model].",
        )

    @property
    def has_log_link(self) -> bool:
        link = str(self.fit.attrs.get("link", "identity")).strip('"')
        if link not in ("identity", "log"):
            raise EvidenceError(f"The link {link!r} is not known.", "Upgrade pytest-mmm.")
        return link == "log"

    def find_other_media(self) -> list[str]:
        added = self.setting("mu_effects", [])
        media = [effect for effect in added if "media_transformation" in effect]
        return [f"{effect.get('prefix')}_effect_contribution" for effect in media]

    @cached_property
    def observations(self) -> Observations:
        return ScaledTarget(self)

    @cached_property
    def media(self) -> Media:
        return ScaledMedia(self)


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
        # 0.x stores either scale, and doesn't say which.
        return True if "__serialization_version__" in self.fit.attrs else None

    def target_columns(self) -> list[str]:
        named = (self.declared.target, self.fit.attrs.get("target_column"))
        return [*(str(name) for name in named if name), *super().target_columns()]


class ScaledMedia(Media):
    layout: PyMCMarketing

    def inputs(self) -> Inputs:
        return self.layout.data.inputs()

    def find_spend(self) -> pd.DataFrame:
        return self.layout.data.spend(self.layout.setting("cost_per_unit", None))

    def find_contributions(self) -> Iterable[Piece]:
        if CONTRIBUTION not in self.posterior:
            raise self.no_contributions()
        scale, log_link = self.layout.observations.scaling().scale, self.layout.has_log_link
        if log_link and "mu" not in self.posterior:
            cause = "Under a log link, contributions need mu, which the posterior lacks."
            raise MissingEvidence(cause, "Keep mu in the posterior, as mmm.save does.")

        def lost_without(tile: xr.DataArray) -> xr.DataArray:
            """What the target would lose without each channel, as the library works it out."""
            mu = self.posterior["mu"]
            mu = mu.sel({dim: tile[dim].values for dim in cell_dims(mu)})
            return xr.DataArray(-np.expm1(-tile) * np.exp(mu))

        return StoredContribution(
            self.posterior[CONTRIBUTION],
            self.layout.channels,
            self.layout.periods,
            scale,
            lost_without if log_link else None,
        )

    def total_contribution(self) -> NDArray[Any] | None:
        total = self.posterior.get("total_media_contribution_original_scale")
        if total is None or not self.layout.has_log_link:
            return None
        return total.transpose(*SAMPLE_DIMS).values

    def comparable_effects(self, at_spend: dict[str, list[float]]) -> Comparable:
        if self.layout.declared.effect or self.layout.curve is None:
            return super().comparable_effects(at_spend)
        own = self.layout.data.mean_spend
        own = own.sortby([d for d in own.dims if d != "channel"] or "channel").transpose(
            "channel", ...
        )
        spend = {
            str(channel): at
            if len(at := at_spend.get(channel, [])) == row.size
            else row.ravel().tolist()
            for channel, row in zip(own["channel"].values, own.values, strict=True)
        }
        points = own.copy(data=np.reshape(list(spend.values()), own.shape))
        if (response := self.layout.curve_at(self.posterior, points)) is None:
            return super().comparable_effects(at_spend)
        linear = not self.layout.has_log_link
        name = RESPONSE if linear else f"log {RESPONSE}"
        response = response * self.layout.observations.scaling().scale if linear else response
        return Comparable(effects.from_vector(response, self.layout.channels, name), linear, spend)


@hookimpl
def mmm_layout(fit: Fit) -> type[Layout] | None:
    return PyMCMarketing if "channel_columns" in fit.attrs else None
