"""Each PyMC-Marketing channel's adstock and saturation, under the posterior and the prior."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import xarray as xr

from pytest_mmm.errors import EvidenceError
from pytest_mmm.libraries.pymc_marketing import terms
from pytest_mmm.libraries.pymc_marketing.channels import ChannelSet
from pytest_mmm.libraries.pymc_marketing.priors import NotRebuildable
from pytest_mmm.libraries.pymc_marketing.transformations import Transformation
from pytest_mmm.model import curves
from pytest_mmm.model.memo import Memo
from pytest_mmm.numerics import Array

if TYPE_CHECKING:
    from pytest_mmm.libraries.pymc_marketing.layout import PyMCMarketing

Arguments = Mapping[str, xr.DataArray]


class Shapes:
    """Draws a prior once for all the channels that share it."""

    def __init__(self, layout: PyMCMarketing) -> None:
        self._layout, self._grid, self._priors = layout, layout.response.grid, Memo()

    def _prior(self, among: ChannelSet, part: Transformation) -> Arguments | None:
        layout = self._layout
        saved = layout.fit.group("prior") if layout.given_prior is None else layout.given_prior
        if (found := among.arguments(part, curves.thinned(saved, self._grid))) is not None:
            return found
        try:
            rebuilt = layout.rebuilt_prior(part.priors, curves.draws_to_keep(self._grid))
        except NotRebuildable:
            return None
        return among.arguments(part, rebuilt)

    def _parameters(
        self, among: ChannelSet, part: Transformation, channel: str
    ) -> curves.Parameters:
        def own(arguments: Arguments) -> list[Array]:
            picked = (terms.pick(array, "channel", channel) for array in arguments.values())
            return [curves.by_draw_and_geo(array, self._grid) for array in picked]

        posterior = own(among.fitted_arguments(part))
        with suppress(EvidenceError):
            if (prior := self._priors.get(part, partial(self._prior, among, part))) is not None:
                return curves.Parameters(posterior, own(prior))
        return curves.Parameters(posterior, None)

    def of(self, channel: str) -> curves.Curves:
        self._layout.response.require_channel(channel)
        among = next(each for each in self._layout.channel_sets if channel in each.channels)

        def by_geo(media: xr.DataArray) -> Array:
            cells = self._grid.cube(terms.pick(media, "channel", channel))[curves.EVERYWHERE][0]
            return np.broadcast_to(cells, (len(self._grid.geos), len(self._grid.periods)))

        decay = curves.Decay(
            self._parameters(among, among.adstock, channel),
            among.adstock.weights,
            among.adstock.continued,
        )
        saturation = None
        with suppress(EvidenceError):
            parameters = self._parameters(among, among.saturation, channel)
            saturation = curves.Saturation(parameters, among.saturation.known_curve().function)
        totals = np.nansum(by_geo(among.media), axis=1)
        media = by_geo(among.scaled_media)
        return curves.Curves(media, totals, decay, saturation, among.adstock_first)
