"""What a Meridian save means."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from pytest_mmm.conventions import Advice
from pytest_mmm.errors import EvidenceError, MissingEvidence
from pytest_mmm.libraries.meridian.advice import ADVICE, SAVE_WHOLE
from pytest_mmm.libraries.meridian.depth import AT_THE_LIMIT, DEFAULT_MAX_DEPTH, with_tree_depths
from pytest_mmm.libraries.meridian.names import INPUTS, KINDS, PAID, SPEC, carrier_in
from pytest_mmm.libraries.meridian.options import Options
from pytest_mmm.libraries.meridian.panel import Panel
from pytest_mmm.libraries.meridian.response import MeridianResponse
from pytest_mmm.model import effects
from pytest_mmm.model.curves import Curves
from pytest_mmm.model.grid import Block
from pytest_mmm.model.labels import SAVE_AS_SAMPLED, label_text, labels_of, names_of
from pytest_mmm.model.layout import Layout
from pytest_mmm.model.media import Media
from pytest_mmm.model.observations import Observations
from pytest_mmm.model.values import Comparable, Effect, Inputs
from pytest_mmm.numerics import Array
from pytest_mmm.text import listing


class Meridian(Layout):
    library = "Meridian"

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if AT_THE_LIMIT in self.find_sampler_statistics():
            self.assumptions.add(
                f"max_tree_depth was Meridian's default of {DEFAULT_MAX_DEPTH}, as it isn't saved"
            )

    @property
    def advice(self) -> Advice:
        return ADVICE

    @property
    def options(self) -> Options | None:
        """An export has none."""
        found = self.fit.attrs.get(SPEC)
        return found if isinstance(found, Options) else None

    def find_sampler_statistics(self) -> xr.Dataset:
        return with_tree_depths(super().find_sampler_statistics())

    def find_version(self) -> str:
        return self.options.version if self.options else ""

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
        sizes, held = self.posterior.sizes, self.observations.held_out()
        rows = sizes.get("geo", 0) * sizes.get("time", 0)
        return rows - (0 if held is None else int(held.sum())) or None

    def find_effects(self, group: xr.Dataset, per_geo: bool) -> dict[str, Effect]:
        found: dict[str, Effect] = {}
        if not group.data_vars:
            return found
        per_geo = per_geo and self.posterior.sizes["geo"] > 1
        for suffix, channels in self.kinds.items():
            carrier = carrier_in(self.posterior, suffix)
            if carrier_in(group, suffix) != carrier:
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
    def panel(self) -> Panel:
        data = self.fit.group(INPUTS)
        if self.options is None or "kpi" not in data or "exposure" not in data:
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
        data = data.sel(geo=needed["geo"]).transpose("geo", "time", ...)
        if list(data["time"].values[-len(needed["time"]) :]) != list(needed["time"]):
            cause = "The posterior's periods are not the last ones of Meridian's inputs, in order."
            raise EvidenceError(cause, SAVE_AS_SAMPLED)
        return Panel(data, data.sel(time=needed["time"]), self.options)

    def find_settings(self) -> dict[str, str]:
        found = {
            f"prior type of {KINDS[suffix]}": carrier_in(self.posterior, suffix) or "coefficient"
            for suffix in self.kinds
        }
        found["number of knots"] = str(self.posterior.sizes.get("knots", 1))
        if (options := self.options) is None or INPUTS not in self.fit.groups:
            return found
        held = self.observations.held_out()
        found["number of held-out rows"] = str(0 if held is None else int(held.sum()))
        for suffix in self.kinds.keys() & set(PAID):
            for channel in (channels := self.kinds[suffix]):
                inside = self.panel.calibrated(suffix, channels, channel)
                periods = labels_of(self.panel.data, "time")[inside]
                span = f"{len(periods)} periods from {listing(list(map(label_text, periods[:1])))}"
                found[f"calibration period of {channel}"] = "all" if inside.all() else span
        return found | options.in_words(self.find_channels())

    def find_response(self) -> MeridianResponse:
        return MeridianResponse(self.posterior, self.panel, self.kinds)

    def find_curves(self, channel: str) -> Curves:
        model = self.response
        assert isinstance(model, MeridianResponse)
        return model.curves(channel, self.prior)

    @cached_property
    def observations(self) -> Observations:
        return Kpi(self)

    @cached_property
    def media(self) -> Media:
        return MeridianMedia(self)


class Kpi(Observations):
    layout: Meridian

    def target(self) -> xr.DataArray:
        return self.layout.panel.target if self.layout.options else super().target()

    def outcome(self) -> xr.DataArray:
        if self.layout.options is None:
            return super().outcome()
        return self.layout.panel.modelled["kpi"] * self.layout.panel.price

    def held_out(self) -> xr.DataArray | None:
        if self.layout.options is None or self.layout.options.holdout is None:
            return None
        held, target = self.layout.panel.held_out(), self.target()
        return target.copy(data=held.reshape(target.shape)) if held.any() else None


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
        layout = self.layout
        found = layout.find_effects(self.posterior, False)
        stated = {channel: e for channel, e in found.items() if e.name.startswith("roi_")}
        if layout.options is None:
            if stated:
                layout.assumptions.add(
                    "the ROI parameters cover every period; an export doesn't say whether the "
                    "model has a calibration period"
                )
            return stated
        if layout.options.unsupported:
            return {}
        return {
            channel: stated[channel]
            for suffix, channels in layout.kinds.items()
            for channel in channels
            if channel in stated and layout.panel.calibrated(suffix, channels, channel).all()
        }

    def inputs(self) -> Inputs:
        data, media = self.layout.panel.modelled, self.layout.panel.impressions
        columns = {c: media.sel(channel=c).values.ravel() for c in self.layout.find_channels()}
        for name in data["control"].values if "controls" in data else ():
            columns[str(name)] = data["controls"].sel(control=name).values.ravel()
        geos, times = np.indices(data["kpi"].shape).reshape(2, -1)
        return Inputs(columns, data["geo"].values[geos], labels_of(data, "time")[times])

    def ran_by_geo(self, channel: str) -> dict[str, bool]:
        own = self.layout.panel.data.sel(channel=channel, drop=True)
        ran = own["exposure"] != 0
        if "spend" in own:
            ran = ran | (own["spend"].fillna(0) != 0)
        return effects.by_place(ran.any("time"))

    def find_spend(self) -> pd.DataFrame:
        panel = self.layout.panel
        paid = (channel for suffix in PAID for channel in self.layout.kinds.get(suffix, ()))
        columns = {c: spend for c in paid if (spend := panel.spend(c)) is not None}
        table = pd.DataFrame(columns, labels_of(panel.data, "time"))
        # Meridian's ROI counts any spend from before the first KPI, as it counts what that brought.
        table.iloc[panel.history] += table.iloc[: panel.history].sum()
        return table.iloc[panel.history :]

    def comparable_effects(self, at_spend: dict[str, list[float]]) -> Comparable:
        """A geo's coefficient is on a scale that new data change. Its response is not."""
        found, layout = super().comparable_effects(at_spend), self.layout
        geos = names_of(self.posterior, "geo")
        if len(geos) < 2:
            return found
        by_geo = layout.effects(self.posterior, per_geo=True)
        points: dict[str, list[float]] = {}
        for channel in layout.find_channels():
            with suppress(EvidenceError):
                model = layout.response
                assert isinstance(model, MeridianResponse)
                own = layout.panel.modelled["exposure"].sel(channel=channel).mean("time").values
                order = np.argsort(geos)
                if len(at_spend.get(channel, [])) == len(geos):
                    own[order] = at_spend[channel]
                by_geo[channel] = model.steady_effect(channel, own)
                points[channel] = own[order].tolist()
        return replace(found, at_spend=points, by_geo=by_geo)

    def without_media(self, block: Block) -> Array:
        model = self.layout.response
        assert isinstance(model, MeridianResponse)
        return model.baseline(block)

    def outcome_without_media(self) -> Array | None:
        model = self.layout.response if self.layout.options else None
        return model.total_baseline() if isinstance(model, MeridianResponse) else None
