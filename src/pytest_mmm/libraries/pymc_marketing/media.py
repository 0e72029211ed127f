"""A PyMC-Marketing model's spend, and what it brought."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import xarray as xr

from pytest_mmm.errors import EvidenceError, MissingEvidence
from pytest_mmm.io.tiles import cell_dims
from pytest_mmm.io.tiling import SAMPLE_DIMS
from pytest_mmm.libraries.pymc_marketing.channels import RESPONSE, ChannelSet
from pytest_mmm.libraries.pymc_marketing.data import by_date
from pytest_mmm.libraries.pymc_marketing.names import CONTRIBUTION, first_of
from pytest_mmm.libraries.pymc_marketing.response import TOTAL_MEDIA, Response
from pytest_mmm.model import effects, rebuilt
from pytest_mmm.model.media import Media
from pytest_mmm.model.stored import Index, StoredContribution
from pytest_mmm.model.values import Comparable, Effect, Inputs, Piece, Summed
from pytest_mmm.numerics import Array
from pytest_mmm.text import listing

if TYPE_CHECKING:
    from pytest_mmm.libraries.pymc_marketing.layout import PyMCMarketing


def _points(among: ChannelSet, at_spend: dict[str, list[float]]) -> xr.DataArray:
    """Each channel's mean media by geo, or those of `at_spend` where it has as many."""
    own = among.mean_media
    own = own.sortby([d for d in own.dims if d != "channel"] or "channel").transpose("channel", ...)
    rows = [
        at if len(at := at_spend.get(channel, [])) == row.size else row.ravel().tolist()
        for channel, row in zip(own["channel"].values, own.values, strict=True)
    ]
    return own.copy(data=np.reshape(rows, own.shape))


class _WithAddedMedia:
    """The save holds only the sum of an added effect's channels, so each one is rebuilt."""

    def __init__(self, stored: Iterable[Piece | Summed], layout: PyMCMarketing) -> None:
        self._stored, self._layout = stored, layout

    def __iter__(self) -> Iterator[Piece | Summed]:
        yield from self._stored
        added = [c for among in self._layout.added.channel_sets for c in among.channels]
        with suppress(EvidenceError):
            yield from rebuilt.known(rebuilt.beside_margins(self._layout.response, added), added)


class ScaledMedia(Media):
    layout: PyMCMarketing

    def inputs(self) -> Inputs:
        return self.layout.data.inputs([among.media for among in self.layout.channel_sets])

    def ran_by_geo(self, channel: str) -> dict[str, bool]:
        holder = next((s for s in self.layout.channel_sets if channel in s.channels), None)
        if holder is None:
            return {}
        return effects.by_place((holder.media.sel(channel=channel, drop=True) != 0).any("date"))

    def find_spend(self) -> pd.DataFrame:
        try:
            tables = [self.layout.data.spend(self.layout.settings.get("cost_per_unit", None))]
        except MissingEvidence:
            return super().find_spend()
        for among in self.layout.added.channel_sets:
            self.layout.assumptions.add(
                f"the MediaMuEffect's input is the spend of {listing(among.channels)}"
            )
            tables.append(by_date(among.media))
        return pd.concat(tables, axis=1)

    def find_contributions(self) -> Iterable[Piece | Summed]:
        self.layout.data.require_real_target()
        layout, variable = self.layout, first_of(self.posterior, CONTRIBUTION)
        is_log = layout.settings.is_multiplicative
        if variable is None or (is_log and "mu" not in self.posterior):
            return super().find_contributions()

        def lost_without(tile: xr.DataArray, index: Index) -> xr.DataArray:
            """What the target would lose without each channel, as the library works it out."""
            mu = self.posterior["mu"].isel({d: index[d] for d in SAMPLE_DIMS if d in index})
            mu = mu.sel({dim: tile[dim].values for dim in cell_dims(mu)})
            return xr.DataArray(-np.expm1(-tile) * np.exp(mu))

        scale, linear = layout.observations.scaling().scale, lost_without if is_log else None
        stored = StoredContribution(variable, layout.own.channels, layout.periods, scale, linear)
        return _WithAddedMedia(stored, layout) if layout.added.channel_sets else stored

    def total_contribution(self) -> Array | None:
        layout = self.layout
        if not layout.settings.is_multiplicative:
            return None
        is_whole = layout.settings.link == "log" and not layout.added.channel_sets
        if is_whole and TOTAL_MEDIA in self.posterior:
            return self.posterior[TOTAL_MEDIA].transpose(*SAMPLE_DIMS).values
        model = layout.response
        assert isinstance(model, Response)
        model.require_linear()
        return rebuilt.total(model.grid, partial(model.lost_without, model.channels), "all media")

    def comparable_effects(self, at_spend: dict[str, list[float]]) -> Comparable:
        layout = self.layout
        if layout.declared.effect or not layout.own.has_known_effect:
            return super().comparable_effects(at_spend)
        layout.data.require_real_target()
        linear = not layout.settings.is_multiplicative
        name = RESPONSE if linear else f"log {RESPONSE}"
        unit = layout.observations.scaling().scale if linear else 1.0
        found: dict[str, Effect] = {}
        spend: dict[str, list[float]] = {}
        for among in layout.channel_sets:
            points = _points(among, at_spend)
            if (response := among.steady_response(self.posterior, points, unit)) is None:
                return super().comparable_effects(at_spend)
            found |= effects.from_vector(response, among.channels, name)
            spend |= {str(row["channel"].item()): row.values.ravel().tolist() for row in points}
        return Comparable(found, linear, spend)
