"""What a Meridian save means."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property

import numpy as np
import pandas as pd
import xarray as xr

from pytest_mmm.conventions import Advice
from pytest_mmm.errors import EvidenceError, MissingEvidence
from pytest_mmm.hooks import hookimpl
from pytest_mmm.io.base import Fit
from pytest_mmm.libraries.meridian.reader import INPUTS, SPEC
from pytest_mmm.libraries.meridian.response import PARAMETERS, incremental_outcome
from pytest_mmm.model import effects
from pytest_mmm.model.labels import labels_of, names_of
from pytest_mmm.model.layout import Layout
from pytest_mmm.model.media import Media
from pytest_mmm.model.observations import Observations
from pytest_mmm.model.values import Effect, Inputs, Piece
from pytest_mmm.text import listing

# The suffix of each kind of channel's variables, and its dimension.
KINDS = {
    "m": "media_channel",
    "rf": "rf_channel",
    "om": "organic_media_channel",
    "orf": "organic_rf_channel",
}
PAID = ("m", "rf")
PRIOR_TYPES = ("roi", "mroi", "contribution")
SAVE_WHOLE = "save with meridian_serde.save_meridian(mmm, 'fit.binpb'), which keeps the inputs"
ADVICE = Advice(
    sample="run mmm.sample_posterior(n_chains=4, ...), and save all of its groups",
    smaller_steps=(
        "raise n_adapt, and pass dual_averaging_kwargs=immutabledict(target_accept_prob=0.95) to "
        "mmm.sample_posterior (from immutabledict import immutabledict)"
    ),
    more_draws="pass n_keep={draws} to mmm.sample_posterior",
    deeper_trees="pass max_tree_depth=12 to mmm.sample_posterior",
    prior="run mmm.sample_prior(1000) before saving",
    predictive=(
        "Meridian saves none: gate a holdout file of your own, as holdout in [tool.mmm.predictive]"
    ),
    contribution=SAVE_WHOLE,
)


def _carrier(group: xr.Dataset, suffix: str) -> str | None:
    """The parameter that carries the prior. Meridian stores no other of these."""
    return next((name for kind in PRIOR_TYPES if (name := f"{kind}_{suffix}") in group), None)


class Meridian(Layout):
    library = "Meridian"

    @property
    def advice(self) -> Advice:
        return ADVICE

    def find_version(self) -> str:
        return str(self.fit.attrs.get(SPEC, {}).get("version", ""))

    @cached_property
    def kinds(self) -> dict[str, list[str]]:
        present = {s: dim for s, dim in KINDS.items() if self.posterior.sizes.get(dim)}
        return {suffix: names_of(self.posterior, dim) for suffix, dim in present.items()}

    def find_channels(self) -> list[str]:
        return [channel for channels in self.kinds.values() for channel in channels]

    def find_controls(self) -> list[str]:
        has_controls = "control_variable" in self.posterior.coords
        return names_of(self.posterior, "control_variable") if has_controls else []

    def find_n_obs(self) -> int | None:
        sizes = self.posterior.sizes
        return sizes.get("geo", 0) * sizes.get("time", 0) or None

    def find_effects(self, group: xr.Dataset, per_geo: bool) -> dict[str, Effect]:
        found: dict[str, Effect] = {}
        if not group.data_vars:
            return found
        per_geo = per_geo and self.posterior.sizes["geo"] > 1
        for suffix, channels in self.kinds.items():
            carrier = _carrier(self.posterior, suffix)
            if _carrier(group, suffix) != carrier:
                self.assumptions.add(
                    f"the prior draws of {KINDS[suffix]} are of another prior type than the "
                    "posterior, and are not used"
                )
                continue
            # beta_m is a logarithm in geo models. Each geo's own coefficient never is.
            name = f"beta_g{suffix}" if per_geo or carrier is None else carrier
            if name in group:
                found |= effects.from_vector(group[name], channels, name, per_geo)
        return found

    @cached_property
    def data(self) -> xr.Dataset:
        data = self.fit.group(INPUTS)
        if "kpi" not in data or "exposure" not in data:
            raise MissingEvidence(
                "The trace holds none of Meridian's inputs.", f"Instead, {SAVE_WHOLE}."
            )
        needed = {dim: self.posterior[dim].values for dim in ("geo", "time")}
        needed["channel"] = np.array(self.find_channels())
        for dim, labels in needed.items():
            if not (held := pd.Index(labels).isin(data.indexes[dim])).all():
                cause = (
                    f"Meridian's inputs lack the posterior's {dim} "
                    f"{listing(labels[~held].tolist())}."
                )
                raise EvidenceError(cause, f"The file is damaged: {SAVE_WHOLE}.")
        return data.sel(geo=self.posterior["geo"].values).transpose("geo", "time", ...)

    @cached_property
    def modelled(self) -> xr.Dataset:
        """The inputs, less the media from before the first KPI."""
        return self.data.sel(time=self.posterior["time"].values)

    @cached_property
    def observations(self) -> Observations:
        return Kpi(self)

    @cached_property
    def media(self) -> Media:
        return MeridianMedia(self)


class Kpi(Observations):
    layout: Meridian

    def target(self) -> xr.DataArray:
        if INPUTS not in self.fit.groups:
            return super().target()
        kpi = self.layout.modelled["kpi"]
        return kpi.squeeze("geo", drop=True) if kpi.sizes["geo"] == 1 else kpi

    def outcome(self) -> xr.DataArray:
        if INPUTS not in self.fit.groups:
            return super().outcome()
        return self.layout.modelled["kpi"] * self.layout.modelled.get("revenue_per_kpi", 1.0)


class MeridianMedia(Media):
    layout: Meridian

    def find_unpaid_channels(self) -> set[str]:
        return {
            c
            for suffix, channels in self.layout.kinds.items()
            if suffix not in PAID
            for c in channels
        }

    def stated_roi(self) -> dict[str, Effect]:
        return {
            c: e
            for c, e in self.layout.find_effects(self.posterior, False).items()
            if e.name.startswith("roi_")
        }

    def _impressions(self) -> xr.DataArray:
        data = self.layout.modelled
        return data["exposure"] * (data["frequency"].fillna(1) if "frequency" in data else 1)

    def inputs(self) -> Inputs:
        data, media = self.layout.modelled, self._impressions()
        columns = {c: media.sel(channel=c).values.ravel() for c in self.layout.find_channels()}
        for name in data["control"].values if "controls" in data else ():
            columns[str(name)] = data["controls"].sel(control=name).values.ravel()
        return Inputs(columns, np.repeat(data["geo"].values, data.sizes["time"]))

    def find_spend(self) -> pd.DataFrame:
        data, columns = self.layout.modelled, {}
        for channel in (c for suffix in PAID for c in self.layout.kinds.get(suffix, ())):
            own = data.sel(channel=channel)
            if "total_spend" in own and np.isfinite(own["total_spend"]):
                # Meridian spreads spend given only in total as the impressions fell.
                impressions = self._impressions().sel(channel=channel).sum("geo")
                columns[channel] = (own["total_spend"] * impressions / impressions.sum()).values
            elif "spend" in own:
                columns[channel] = own["spend"].sum("geo", skipna=False).values
        return pd.DataFrame(columns, labels_of(data, "time"))

    def find_contributions(self) -> Iterable[Piece]:
        data, spec = self.layout.data, self.fit.attrs[SPEC]
        if spec["changepoints"]:
            cause = "Contributions are not worked out for a model with changepoints."
            raise MissingEvidence(cause, "Judge its ROI with Meridian's own Analyzer.")
        needed = [f"{name}{suffix}" for suffix in self.layout.kinds for name in PARAMETERS]
        if lacking := [name for name in needed if name not in self.posterior]:
            cause = f"Contributions need {listing(lacking)}, which the posterior lacks."
            raise MissingEvidence(cause, f"Instead, {SAVE_WHOLE}.")
        channels = [(s, KINDS[s], c) for s, names in self.layout.kinds.items() for c in names]
        return incremental_outcome(self.posterior, data, spec, channels)


@hookimpl
def mmm_layout(fit: Fit) -> type[Layout] | None:
    posterior = fit.groups["posterior"]
    is_meridian = "geo" in posterior.dims and ("beta_gm" in posterior or "beta_grf" in posterior)
    return Meridian if is_meridian else None
