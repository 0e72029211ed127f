"""A channel's adstock and saturation, with some draws of their parameters, and their figures."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import numpy as np
import xarray as xr

from pytest_mmm.errors import EvidenceError
from pytest_mmm.io.tiling import SAMPLE_DIMS
from pytest_mmm.model.cubes import Cubes
from pytest_mmm.model.grid import BLOCK_VALUES, Block, Grid
from pytest_mmm.numerics import Array, adstock, curve_figures

Labelled = TypeVar("Labelled", xr.DataArray, xr.Dataset)

# Enough to place a median and an interval. A model of many geos gets the fewer.
_FEWEST_DRAWS, _MOST_DRAWS, _DRAWS_BY_GEOS = 250, 1000, 50_000
# Each has a value for every lag or level, and together those fit in the processor's cache.
_CURVES_AT_ONCE = 5000
# This many levels of media stand for all of a geo's periods.
_LEVELS = 12
# A decay is followed to this many times its lags, and extrapolated from there.
_HORIZON = 4
EVERYWHERE = Block(0, slice(None), slice(None))


def draws_to_keep(grid: Grid) -> int:
    return min(max(_DRAWS_BY_GEOS // len(grid.geos), _FEWEST_DRAWS), _MOST_DRAWS)


def _step(chains: int, draws: int, grid: Grid) -> int:
    return max(1, math.ceil(chains * draws / draws_to_keep(grid)))


def thinned(draws: Labelled, grid: Grid) -> Labelled:
    chains, length = (draws.sizes.get(dim, 1) for dim in SAMPLE_DIMS)
    return draws.isel(draw=slice(None, None, _step(chains, length, grid)), missing_dims="ignore")


def by_draw_and_geo(parameter: Cubes, label: str, grid: Grid) -> Array:
    """Some of its draws, with an axis of 1 where it doesn't vary."""
    if parameter.varies_over_time:
        cause = f"{parameter.name} varies over time, so the channel has no one curve."
        raise EvidenceError(cause, "Read its curves with the library that made the fit.")
    cube, kept = (
        parameter.of(label),
        slice(None, None, _step(parameter.chains, parameter.draws, grid)),
    )
    blocks = (Block(chain, kept, slice(None)) for chain in range(parameter.chains))
    return np.concatenate([cube[block][..., 0] for block in blocks])


@dataclass(frozen=True)
class Parameters:
    """Each is (draw, geo), and may have axes of 1."""

    posterior: Sequence[Array] = ()
    prior: Sequence[Array] | None = ()

    @classmethod
    def named(
        cls,
        names: Sequence[str],
        posterior: xr.Dataset,
        prior: xr.Dataset,
        grid: Grid,
        dim: str = "channel",
        label: str = "",
    ) -> Parameters:
        """These variables of both groups, at `label` if they vary along `dim`."""

        def read(group: xr.Dataset) -> list[Array]:
            return [by_draw_and_geo(grid.cubes(group[name], dim), label, grid) for name in names]

        fitted = read(posterior)
        try:
            return cls(fitted, read(prior))
        except (EvidenceError, KeyError):
            return cls(fitted, None)


@dataclass(frozen=True)
class Decay:
    parameters: Parameters
    weights: Callable[..., Array]
    """From the parameters, the weights that the model uses, with the lags as a last axis."""
    continued: Callable[..., Array] | None
    """From a number of lags and the parameters, the same decay over that many. None if it ends."""


@dataclass(frozen=True)
class Saturation:
    parameters: Parameters
    curve: Callable[..., Array]
    """From the media and the parameters."""


STRAIGHT = Saturation(Parameters(), lambda media: media)


@dataclass(frozen=True)
class Draws:
    """A figure's finite draws. Where geos differ, each is their mean, weighted by their media."""

    posterior: Array
    prior: Array | None


@dataclass(frozen=True)
class Curves:
    media: Array
    """As (geo, period), on the model's scale."""
    totals: Array
    """Each geo's media, in units that all geos share."""
    decay: Decay
    saturation: Saturation | None
    """None where it can't be worked out."""
    adstock_first: bool

    def _over_geos(self, values: Array) -> Array:
        """From (draw, geo, ...), without the geos."""
        if values.shape[1] == 1:
            return values[:, 0]
        ran = self.totals > 0
        return np.asarray(np.average(values[:, ran], axis=1, weights=self.totals[ran]))

    def _draws(self, figure: Callable[..., Array], of: Parameters) -> Draws | None:
        def finite(parameters: Sequence[Array]) -> Array | None:
            step = max(1, _CURVES_AT_ONCE // len(self.totals))
            parts = (
                [own[start : start + step] if len(own) > 1 else own for own in parameters]
                for start in range(0, max(map(len, parameters), default=1), step)
            )
            with np.errstate(all="ignore"):
                values = np.concatenate([self._over_geos(np.atleast_2d(figure(*p))) for p in parts])
            return values[np.isfinite(values)] if np.isfinite(values).any() else None

        if (posterior := finite(of.posterior)) is None:
            return None
        return Draws(posterior, None if of.prior is None else finite(of.prior))

    @cached_property
    def _mean_weights(self) -> Array:
        """As (1, geo, lag)."""
        with np.errstate(all="ignore"):
            weights = np.array(self.decay.weights(*self.decay.parameters.posterior), ndmin=3)
            return np.asarray(np.nan_to_num(weights).mean(axis=0, keepdims=True))

    @property
    def lags(self) -> int:
        return int(self._mean_weights.shape[-1])

    def half_life(self) -> Draws | None:
        def figure(*parameters: Array) -> Array:
            return curve_figures.half_life(self.decay.weights(*parameters))

        return self._draws(figure, self.decay.parameters)

    def saturated(self) -> Draws | None:
        """The prior is given the same carried-over media, so that only the curve differs."""
        if (saturation := self.saturation) is None:
            return None
        media = self.media
        if self.adstock_first:
            media = adstock.carry_over(media[None], self._mean_weights)[0]
        levels = curve_figures.usual_levels(media, _LEVELS)[None]

        def figure(*parameters: Array) -> Array:
            shape = [values[..., None] for values in parameters]
            return curve_figures.saturation(lambda x: saturation.curve(x, *shape), levels)

        return self._draws(figure, saturation.parameters)

    def cut_off(self) -> Draws | None:
        """The share of the whole decay that lies beyond the last lag."""
        continued, lags = self.decay.continued, self.lags
        # Lags that span the data leave out nothing that the data could show.
        if continued is None or lags >= self.media.shape[-1]:
            return Draws(np.zeros(1), np.zeros(1))

        def figure(*parameters: Array) -> Array:
            weights = continued(_HORIZON * lags, *parameters)
            return np.asarray(
                1 - weights[..., :lags].sum(axis=-1) / curve_figures.whole_decay(weights)
            )

        return self._draws(figure, self.decay.parameters)

    def lags_that_cut_off(self, share: float) -> int | None:
        """The fewest that cut off no more than this in half the draws, if the data span them."""
        assert self.decay.continued is not None
        periods, parameters = self.media.shape[-1], self.decay.parameters.posterior
        horizon = max(periods, _HORIZON * self.lags)
        step = math.ceil(np.broadcast(*parameters).size * horizon / BLOCK_VALUES)
        with np.errstate(all="ignore"):
            weights = self.decay.continued(horizon, *(values[::step] for values in parameters))
            beyond = self._over_geos(curve_figures.share_beyond(weights))
        enough = np.mean(beyond <= share, axis=0)[:periods] >= 0.5
        enough[: self.lags] = False
        return int(enough.argmax()) + 1 if enough.any() else None
