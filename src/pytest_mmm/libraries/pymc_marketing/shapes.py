"""Each PyMC-Marketing channel's adstock and saturation, under the posterior and the prior."""

from __future__ import annotations

from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from pytest_mmm.errors import EvidenceError
from pytest_mmm.libraries.pymc_marketing.channels import ChannelSet
from pytest_mmm.libraries.pymc_marketing.priors import NotRebuildable
from pytest_mmm.libraries.pymc_marketing.response import Response
from pytest_mmm.libraries.pymc_marketing.transformations import Transformation
from pytest_mmm.model import curves
from pytest_mmm.model.cubes import Cubes
from pytest_mmm.model.memo import Memo
from pytest_mmm.numerics import Array

if TYPE_CHECKING:
    from pytest_mmm.libraries.pymc_marketing.layout import PyMCMarketing


class Shapes:
    """Draws a prior once for all the channels that share it."""

    def __init__(self, layout: PyMCMarketing, model: Response) -> None:
        self._layout, self._model, self._grid, self._priors = layout, model, model.grid, Memo()

    def _prior(self, among: ChannelSet, part: Transformation) -> list[Cubes] | None:
        layout = self._layout
        saved = layout.fit.group("prior") if layout.given_prior is None else layout.given_prior
        if (found := among.arguments(part, curves.thinned(saved, self._grid))) is None:
            with suppress(NotRebuildable):
                rebuilt = layout.rebuilt_prior(part.priors, curves.draws_to_keep(self._grid))
                found = among.arguments(part, rebuilt)
        return None if found is None else [self._grid.cubes(a, "channel") for a in found.values()]

    def _parameters(self, part: Transformation, channel: str) -> curves.Parameters:
        def own(arguments: list[Cubes]) -> list[Array]:
            return [curves.by_draw_and_geo(cubes, channel, self._grid) for cubes in arguments]

        laid_out = self._model.sets[channel]
        posterior = own(laid_out.fitted(part))
        with suppress(EvidenceError):
            prior = self._priors.get(part, partial(self._prior, laid_out.among, part))
            if prior is not None:
                return curves.Parameters(posterior, own(prior))
        return curves.Parameters(posterior, None)

    def of(self, channel: str) -> curves.Curves:
        self._model.require_channel(channel)
        laid_out = self._model.sets[channel]
        among = laid_out.among

        def by_geo(media: Cubes) -> Array:
            cells = media.of(channel)[curves.EVERYWHERE][0]
            return np.broadcast_to(cells, (len(self._grid.geos), len(self._grid.periods)))

        decay = curves.Decay(
            self._parameters(among.adstock, channel),
            among.adstock.weights,
            among.adstock.continued,
        )
        saturation = None
        with suppress(EvidenceError):
            parameters = self._parameters(among.saturation, channel)
            saturation = curves.Saturation(parameters, among.saturation.known_curve().function)
        totals = np.nansum(by_geo(laid_out.media), axis=1)
        media = by_geo(laid_out.scaled_media)
        return curves.Curves(media, totals, decay, saturation, among.adstock_first)
