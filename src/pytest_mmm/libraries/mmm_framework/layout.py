"""What an mmm-framework save means."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import replace
from functools import cached_property
from typing import Any

import pandas as pd
import xarray as xr

from pytest_mmm.conventions import Advice
from pytest_mmm.errors import MissingEvidence
from pytest_mmm.io.tiles import average
from pytest_mmm.libraries.mmm_framework import response
from pytest_mmm.libraries.mmm_framework.facts import CONTRIBUTION, ROWS, Facts, of_fit
from pytest_mmm.libraries.mmm_framework.media import MediaByRow
from pytest_mmm.libraries.mmm_framework.observations import StandardisedTarget
from pytest_mmm.model import effects, tabular
from pytest_mmm.model.curves import Curves
from pytest_mmm.model.layout import Layout
from pytest_mmm.model.media import Media
from pytest_mmm.model.observations import Observations
from pytest_mmm.model.response import ResponseModel
from pytest_mmm.model.values import DECLARE, Effect
from pytest_mmm.numerics import Array

ADVICE = Advice(
    # The default sampler, NumPyro through PyMC, doesn't record reaching the tree depth.
    sample="fit a Bayesian model with model.fit(method='nuts', nuts_sampler='pymc', chains=4)",
    smaller_steps="pass target_accept=0.95 to model.fit, then 0.99",
    more_draws="pass draws={draws} to model.fit",
    deeper_trees="pass nuts_sampler='pymc' and max_treedepth=12 to model.fit",
    more_lags="l_max={lags} or more in this channel's AdstockConfig",
    prior="run model.sample_prior_predictive(1000).to_netcdf('prior.nc'), and pass --mmm-prior",
    predictive="give the whole folder of model.save, with every variable of model.fit",
    contribution=f"keep {CONTRIBUTION} in the posterior, and pass spend with --mmm-data",
)


class MmmFramework(Layout):
    library = "mmm-framework"

    @cached_property
    def facts(self) -> Facts:
        return of_fit(self.fit) or Facts()

    @cached_property
    def has_several_outcomes(self) -> bool:
        return self.facts.extended and "Y" in self.fit.group("constant_data")

    @cached_property
    def row_numbers(self) -> pd.Index[Any] | None:
        """The number of each row's period."""
        index = self.fit.group("constant_data").get("time_idx")
        return None if index is None else pd.Index(index.values)

    @cached_property
    def row_places(self) -> Array | None:
        """A number for each row's geo and product."""
        data = self.fit.group("constant_data")
        if "geo_idx" not in data or "product_idx" not in data:
            return None
        geos, products = data["geo_idx"].values, data["product_idx"].values
        places: Array = geos * (products.max() + 1) + products
        return places

    def find_channels(self) -> list[str]:
        return list(self.facts.channel_names or ())

    def find_controls(self) -> list[str] | None:
        names, stated = self.facts.control_names, self.facts.n_controls
        if names is not None and stated in (None, len(names)):
            return list(names)
        if stated is None:  # An extended model lists controls only if it has some.
            return [] if self.facts.extended else None
        return [f"control_{i}" for i in range(stated)]

    def find_n_obs(self) -> int | None:
        return self.facts.n_obs or super().find_n_obs()

    def find_effects(self, group: xr.Dataset, per_geo: bool) -> dict[str, Effect]:
        if not self.facts.extended:
            return super().find_effects(group, per_geo)
        if CONTRIBUTION not in group:
            return {}
        # A channel acts along several paths, so no one coefficient is its effect.
        mean = average(group[CONTRIBUTION], [ROWS])
        return effects.from_vector(mean, self.channels, CONTRIBUTION)

    def find_settings(self) -> dict[str, str]:
        facts = self.facts
        found = {"specification": "multiplicative" if facts.multiplicative else "additive"}
        if facts.likelihood:
            found["likelihood"] = str(facts.likelihood.get("family"))
        for own in facts.media or ():
            for role, curve in (("adstock", own.adstock), ("saturation", own.saturation)):
                if curve:
                    found[f"{role} of {own.name}"] = str(curve.get("type"))
            if own.adstock:
                found[f"l_max of {own.name}"] = str(own.adstock.get("l_max"))
        return found

    def find_response(self) -> ResponseModel:
        return response.build(self)

    def find_curves(self, channel: str) -> Curves:
        if self.facts.extended or self.facts.subclass:
            raise MissingEvidence("Only BayesianMMM's carry-over can be worked out.")
        return response.checked_curve(self, channel).curves()

    @property
    def advice(self) -> Advice:
        if self.facts.subclass:
            return replace(ADVICE, predictive=f"name expected and noise {DECLARE}")
        if self.has_several_outcomes:
            return replace(ADVICE, predictive="score them with the library's own predict")
        if self.facts.extended:
            fitted = "pass the rows that the model was fitted to, with the target, as --mmm-data"
            return replace(ADVICE, predictive=f"keep mu in the posterior, and {fitted}")
        return ADVICE

    @cached_property
    def observations(self) -> Observations:
        return StandardisedTarget(self)

    @cached_property
    def media(self) -> Media:
        return MediaByRow(self)

    def periods(self, array: xr.DataArray, dim: Hashable) -> pd.Index[Any]:
        numbers = self.row_numbers
        if numbers is None or len(numbers) != array.sizes[dim]:
            return super().periods(array, dim)
        return tabular.periods(self.table, numbers) if self.table else numbers
