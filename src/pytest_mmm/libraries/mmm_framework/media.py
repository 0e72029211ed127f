"""mmm-framework's inputs and contributions, which it keeps with a row for each observation."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from pytest_mmm.libraries.mmm_framework import spend
from pytest_mmm.libraries.mmm_framework.facts import CONTRIBUTION, ROWS
from pytest_mmm.libraries.mmm_framework.reader import RAW_MEDIA
from pytest_mmm.model import rebuilt
from pytest_mmm.model.grid import Block
from pytest_mmm.model.labels import names_of
from pytest_mmm.model.media import Media
from pytest_mmm.model.stored import StoredContribution
from pytest_mmm.model.values import Comparable, Inputs, Piece, Summed
from pytest_mmm.numerics import Array

if TYPE_CHECKING:
    from pytest_mmm.libraries.mmm_framework.layout import MmmFramework


class MediaByRow(Media):
    layout: MmmFramework

    def inputs(self) -> Inputs:
        data = self.fit.group("constant_data")
        media = self.fit.group(RAW_MEDIA).get("media", data.get("X_media_raw", data.get("X_media")))
        if media is None:
            return super().inputs()
        columns = {
            name: column
            for array in (media, data.get("X_controls"))
            if array is not None
            for name, column in zip(names_of(array, array.dims[1]), array.values.T, strict=True)
        }
        return Inputs(columns, self.layout.row_places, self.layout.periods(media, media.dims[0]))

    def ran_by_geo(self, channel: str) -> dict[str, bool]:
        """Rows give their geo as a position along the dimension of the channel's coefficient."""
        rows = self.fit.group("constant_data").get("geo_idx")
        effect = self.layout.effects(self.posterior, per_geo=True).get(channel)
        if rows is None or effect is None or len(effect.geos) != rows.values.max() + 1:
            return {}
        geos = np.array(list(effect.geos))[rows.values]
        return Inputs(self.inputs().columns, geos).any_by_geo(channel)

    def find_spend(self) -> pd.DataFrame:
        paid = [name for name in self.layout.channels if name not in self.unpaid_channels()]
        return pd.DataFrame({channel: spend.by_period(self.layout, channel) for channel in paid})

    def find_contributions(self) -> Iterable[Piece | Summed]:
        layout = self.layout
        if CONTRIBUTION not in self.posterior:
            raise self.no_contributions()
        stored = self.posterior[CONTRIBUTION]
        if layout.facts.multiplicative:
            periods = layout.periods(stored, ROWS)
            pieces = rebuilt.contributions(layout.response, rebuilt.as_fitted)
            return (replace(piece, periods=periods) for piece in pieces)
        scale = None if layout.facts.extended else layout.observations.scaling().scale
        return StoredContribution(stored, layout.channels, layout.periods, scale)

    def total_contribution(self) -> Array | None:
        """Channels that multiply each bring more, when removed alone, than their share of this."""
        if not self.layout.facts.multiplicative or self.layout.declared.contribution:
            return None
        model = self.layout.response

        def gain(block: Block) -> Array:
            return np.asarray(
                model.expected(block) - model.to_target(model.other_terms(block), block)
            )

        return rebuilt.total(model.grid, gain, "all media")

    def comparable_effects(self, at_spend: dict[str, list[float]]) -> Comparable:
        facts = self.layout.facts
        scale = 1.0 if facts.extended else facts.y_std
        if self.layout.declared.effect or facts.multiplicative or not scale:
            return super().comparable_effects(at_spend)
        found = self.layout.effects(self.posterior)
        return Comparable({c: replace(e, draws=e.draws * scale) for c, e in found.items()}, True)
