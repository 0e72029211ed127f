"""What an mmm-framework save means."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from dataclasses import replace
from functools import cached_property
from typing import Any

import pandas as pd
import xarray as xr

from pytest_mmm.conventions import Advice
from pytest_mmm.errors import MissingEvidence
from pytest_mmm.hooks import hookimpl
from pytest_mmm.io.base import Fit
from pytest_mmm.libraries.mmm_framework.reader import FACTS, RAW_MEDIA
from pytest_mmm.model import tabular
from pytest_mmm.model.labels import names_of
from pytest_mmm.model.layout import Layout
from pytest_mmm.model.media import Media
from pytest_mmm.model.observations import Observations
from pytest_mmm.model.stored import StoredContribution
from pytest_mmm.model.values import Comparable, Inputs, Piece, Scaling

CONTRIBUTION = "channel_contributions"
ADVICE = Advice(
    sample="fit with model.fit(method='nuts', chains=4)",
    smaller_steps="pass target_accept=0.95 to model.fit, then 0.99",
    more_draws="pass draws={draws} to model.fit",
    prior=(
        "keep the prior group that model.fit attaches, or pass model.get_prior(1000) with "
        "--mmm-prior"
    ),
    predictive="add pm.sample_posterior_predictive's group to model._trace before saving",
    contribution=f"keep {CONTRIBUTION} in the posterior, and pass spend with --mmm-data",
)


def _row_periods(layout: Layout) -> pd.Index[Any] | None:
    index = layout.fit.group("constant_data").get("time_idx")
    if index is None:
        return None
    numbers = pd.Index(index.values)
    return tabular.periods(layout.table, numbers) if layout.table else numbers


class StandardisedTarget(Observations):
    def scaling(self) -> Scaling:
        facts = self.fit.attrs[FACTS]
        if facts["y_std"] is None or facts["y_mean"] is None:
            cause = "The target's mean and standard deviation are not known."
            raise MissingEvidence(cause, "Keep scaling_params.json in the model's folder.")
        return Scaling(
            xr.DataArray(float(facts["y_std"])), facts["y_mean"], facts["multiplicative"]
        )


class NormalisedMedia(Media):
    def inputs(self) -> Inputs:
        data = self.fit.group("constant_data")
        media = self.fit.group(RAW_MEDIA).get("media", data.get("X_media_raw"))
        if media is None:
            return super().inputs()
        columns = {
            name: column
            for array in (media, data.get("X_controls"))
            if array is not None
            for name, column in zip(names_of(array, array.dims[1]), array.values.T, strict=True)
        }
        if "geo_idx" not in data or "product_idx" not in data:
            return Inputs(columns)
        products = data["product_idx"].values
        return Inputs(columns, data["geo_idx"].values * (products.max() + 1) + products)

    def find_spend(self) -> pd.DataFrame:
        # A saved folder holds media only as shares of their peak.
        if self.layout.table or RAW_MEDIA not in self.fit.groups:
            return super().find_spend()
        media = self.fit.groups[RAW_MEDIA]["media"].values
        rows = pd.DataFrame(media, _row_periods(self.layout), self.layout.find_channels())
        return rows.groupby(level=0).sum().mask(rows.isna().groupby(level=0).any())

    def find_contributions(self) -> Iterable[Piece]:
        if CONTRIBUTION not in self.posterior:
            raise self.no_contributions()
        if self.fit.attrs[FACTS]["multiplicative"]:
            raise MissingEvidence(
                "A multiplicative model's stored contributions are not in the target's units.",
                "Save them in those units, and name them as contribution in [tool.mmm.model].",
            )
        layout, scale = self.layout, self.layout.observations.scaling().scale
        return StoredContribution(
            self.posterior[CONTRIBUTION], layout.channels, layout.periods, scale
        )

    def comparable_effects(self, at_spend: dict[str, list[float]]) -> Comparable:
        facts = self.fit.attrs[FACTS]
        if self.layout.declared.effect or facts["multiplicative"] or not facts["y_std"]:
            return super().comparable_effects(at_spend)
        found, scale = self.layout.effects(self.posterior), float(facts["y_std"])
        return Comparable({c: replace(e, draws=e.draws * scale) for c, e in found.items()}, True)


class MmmFramework(Layout):
    library = "mmm-framework"

    def find_channels(self) -> list[str]:
        return [str(name) for name in self.fit.attrs[FACTS]["channel_names"] or ()]

    def find_controls(self) -> list[str] | None:
        names, stated = (self.fit.attrs[FACTS][key] for key in ("control_names", "n_controls"))
        if names is not None and stated in (None, len(names)):
            return [str(name) for name in names]
        return None if stated is None else [f"control_{i}" for i in range(stated)]

    def find_n_obs(self) -> int | None:
        return self.fit.attrs[FACTS]["n_obs"] or super().find_n_obs()

    @property
    def advice(self) -> Advice:
        return ADVICE

    @cached_property
    def observations(self) -> Observations:
        return StandardisedTarget(self)

    @cached_property
    def media(self) -> Media:
        return NormalisedMedia(self)

    def periods(self, array: xr.DataArray, dim: Hashable) -> pd.Index[Any]:
        periods = _row_periods(self)
        fits = periods is not None and len(periods) == array.sizes[dim]
        return periods if periods is not None and fits else super().periods(array, dim)


@hookimpl
def mmm_layout(fit: Fit) -> type[Layout] | None:
    return MmmFramework if FACTS in fit.attrs else None
