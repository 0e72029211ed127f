"""A PyMC-Marketing model, rebuilt from its saved parameters and inputs."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cached_property, partial, reduce
from typing import TYPE_CHECKING

import numpy as np
import xarray as xr

from pytest_mmm.errors import EvidenceError, MissingEvidence
from pytest_mmm.io.tiling import SAMPLE_DIMS
from pytest_mmm.libraries.pymc_marketing import terms
from pytest_mmm.libraries.pymc_marketing.channels import ChannelSet
from pytest_mmm.libraries.pymc_marketing.likelihood import Likelihood
from pytest_mmm.libraries.pymc_marketing.names import CONTRIBUTION, MULTIPLIER, first_of
from pytest_mmm.libraries.pymc_marketing.transformations import Transformation
from pytest_mmm.model.cubes import Cube, Cubes
from pytest_mmm.model.grid import Block, Grid
from pytest_mmm.model.memo import Memo
from pytest_mmm.model.response import ResponseModel, require_match
from pytest_mmm.numerics import Array, adstock
from pytest_mmm.numerics.noise import Noise

if TYPE_CHECKING:
    from pytest_mmm.libraries.pymc_marketing.layout import PyMCMarketing

TOTAL_MEDIA = "total_media_contribution_original_scale"
LEGACY_TOTAL_MEDIA = ("total_contribution", "total_contributions")
TOTAL_RESPONSE = "total_response_original_scale"


class LaidOut:
    """A set of channels' arrays over the grid, each read once for all of its channels."""

    def __init__(self, grid: Grid, among: ChannelSet) -> None:
        self._grid, self.among, self._fitted = grid, among, Memo()

    def fitted(self, part: Transformation) -> list[Cubes]:
        def read() -> list[Cubes]:
            arrays = self.among.fitted_arguments(part).values()
            return [self._grid.cubes(array, "channel") for array in arrays]

        return self._fitted.get(part, read)

    @cached_property
    def media(self) -> Cubes:
        return self._grid.cubes(self.among.media, "channel")

    @cached_property
    def scaled_media(self) -> Cubes:
        return self._grid.cubes(self.among.scaled_media, "channel")


class _Channel:
    """One channel's way from media to its term."""

    def __init__(self, laid_out: LaidOut, name: str, multiplier: Cubes | None) -> None:
        among = self._among = laid_out.among
        self._curve = among.saturation.known_curve().function
        self._shape = [cubes.of(name) for cubes in laid_out.fitted(among.saturation)]
        if any(cubes.varies_over_time for cubes in laid_out.fitted(among.adstock)):
            cause = "The adstock's parameters vary by date, which pytest-mmm can't work out."
            raise EvidenceError(cause, "Work this out with PyMC-Marketing itself.")
        self._decay = [cubes.of(name) for cubes in laid_out.fitted(among.adstock)]
        self._weights, self._ahead = among.adstock.weights, among.adstock.ahead
        self._media = laid_out.scaled_media.of(name)
        self._multiplier = None if multiplier is None else multiplier.of(name)

    def _carried(self, media: Array, block: Block) -> Array:
        if not self._decay:
            return media
        weights = self._weights(*(cube[block][..., 0] for cube in self._decay))
        return adstock.carry_over(media, weights, self._ahead)

    def terms(self, block: Block, plan: Array | None, factors: Iterable[float]) -> Iterator[Array]:
        media = self._media[block] if plan is None else self._media[block] * plan
        shape, is_first = [cube[block] for cube in self._shape], self._among.adstock_first
        # Carrying over is linear, so it is done once for all the factors.
        media = self._carried(media, block) if is_first else media
        for factor in factors:
            term = self._curve(media if factor == 1 else media * factor, *shape)
            term = term if is_first else self._carried(term, block)
            yield np.asarray(term if self._multiplier is None else term * self._multiplier[block])


class Response(ResponseModel):
    def __init__(self, layout: PyMCMarketing) -> None:
        posterior = layout.posterior
        chains, draws = (posterior.sizes[dim] for dim in SAMPLE_DIMS)
        grid = Grid(layout.data.observed, "date", chains, draws)
        sets = [LaidOut(grid, among) for among in layout.channel_sets]
        self.sets = {name: each for each in sets for name in each.among.channels}
        super().__init__(grid, tuple(self.sets))
        self._layout, self._posterior = layout, posterior
        self.is_additive = not layout.settings.is_multiplicative
        self._scale = grid.cube(layout.data.scale("target_scale"))
        self._mu = grid.cube(posterior["mu"]) if "mu" in posterior else None

    def _by_channel(self, array: xr.DataArray) -> Cubes:
        return self.memo.get(("cubes", array.name), lambda: self.grid.cubes(array, "channel"))

    def _channel(self, name: str) -> _Channel:
        def build() -> _Channel:
            own, multiplier = self.sets[name], None
            if own.among is self._layout.own and self._layout.settings.get(
                "time_varying_media", False
            ):
                multiplier = self._by_channel(terms.required(self._posterior, *MULTIPLIER))
            return _Channel(own, name, multiplier)

        return self.memo.get(("rebuilt", name), build)

    @cached_property
    def _contribution(self) -> xr.DataArray | None:
        return first_of(self._posterior, CONTRIBUTION)

    def _stored(self, name: str) -> Cube | None:
        if self._contribution is None or self.sets[name].among is not self._layout.own:
            return None
        return self._by_channel(self._contribution).of(name)

    def media_term(self, channel: str, block: Block, plan: Array | None = None) -> Array:
        try:
            rebuilt = self._channel(channel)
        except EvidenceError:
            # What can't be rebuilt is still known for the media as they were.
            if plan is not None or (stored := self._stored(channel)) is None:
                raise
            return stored[block]
        return next(rebuilt.terms(block, plan, [1]))

    def media_terms_at(
        self, channel: str, block: Block, factors: Iterable[float]
    ) -> Iterator[Array]:
        return self._channel(channel).terms(block, None, factors)

    def _rebuilt_others(self, block: Block) -> Array:
        build = partial(terms.other_terms, self._layout, self.grid)
        total = self.grid.zeros(block)
        for factors in self.memo.get("other terms", build):
            total += reduce(np.multiply, (factor[block] for factor in factors))
        return total

    def other_terms(self, block: Block) -> Array:
        try:
            return self._rebuilt_others(block)
        except EvidenceError:
            if self._mu is None:
                raise
            return np.asarray(self._mu[block] - self.media_terms(self.channels, block))

    def linear(self, block: Block) -> Array:
        return super().linear(block) if self._mu is None else self._mu[block]

    @cached_property
    def _likelihood(self) -> Likelihood:
        return Likelihood(self._layout.settings, self._posterior, self.grid)

    def noise(self, block: Block) -> Noise:
        return self._likelihood.noise(block)

    def to_target(self, linear: Array, block: Block) -> Array:
        return np.asarray((linear if self.is_additive else np.exp(linear)) * self._scale[block])

    def lost_without(self, channels: Iterable[str], block: Block) -> Array:
        """What the target would lose without all of these channels at once."""
        linear = self.linear(block)
        rest = linear - self.media_terms(channels, block)
        return np.asarray(self.to_target(linear, block) - self.to_target(rest, block))

    def _compare(self, name: str, stored: Cube, rebuilt: Callable[[Block], Array]) -> None:
        for block in self.grid.probes():
            require_match(name, *np.broadcast_arrays(rebuilt(block), stored[block]))

    def _compare_total(self, stored: xr.DataArray, rebuilt: Callable[[Block], Array]) -> None:
        def total(block: Block) -> Array:
            return np.asarray(rebuilt(block).sum(axis=(1, 2), keepdims=True))

        self._compare(str(stored.name), self.grid.cube(stored), total)

    def _check_sum(self, among: ChannelSet) -> None:
        """Against a sum over channels, where the save holds no single one's term."""

        def added(block: Block) -> Array:
            return self.media_terms(among.channels, block)

        if (name := among.stored_sum) is not None:
            if name in self._posterior:
                self._compare(name, self.grid.cube(self._posterior[name]), added)
            elif self._mu is not None or TOTAL_RESPONSE in self._posterior:
                with suppress(MissingEvidence):
                    self.require_linear()
        elif (stored := first_of(self._posterior, LEGACY_TOTAL_MEDIA)) is not None:
            self._compare_total(stored, added)
        elif (stored := self._posterior.get(TOTAL_MEDIA)) is not None:
            if self._layout.settings.link == "log":
                self._compare_total(stored, lambda block: self.lost_without(among.channels, block))
            else:
                self._compare_total(stored, lambda block: added(block) * self._scale[block])
        elif self._mu is not None:
            self.require_linear()

    def check_channel(self, channel: str) -> None:
        if channel not in self.sets:
            raise EvidenceError(f"The model has no channel {channel!r}.", "Check its name.")
        if (stored := self._stored(channel)) is not None:
            self._compare(CONTRIBUTION[0], stored, lambda block: self.media_term(channel, block))
            return
        self._channel(channel)
        among = self.sets[channel].among
        self.memo.get(("sum", among.stored_sum), lambda: self._check_sum(among))

    def check_linear(self) -> None:
        def rebuilt(block: Block) -> Array:
            return np.asarray(self.other_terms(block) + self.media_terms(self.channels, block))

        if self._mu is not None:
            try:
                rebuilt(self.grid.probes()[0])
            except EvidenceError:
                return  # Nothing is rebuilt, so the stored mu has nothing to disagree with.
            self._compare("mu", self._mu, rebuilt)
        elif (stored := self._posterior.get(TOTAL_RESPONSE)) is not None:
            self._compare_total(stored, lambda block: self.to_target(rebuilt(block), block))
        else:
            rebuilt(self.grid.probes()[0])
            for channel in self.channels:
                self.check_channel(channel)
