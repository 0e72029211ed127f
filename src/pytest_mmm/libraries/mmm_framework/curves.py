"""A BayesianMMM channel's term under other spend: adstock, saturation and a coefficient."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from pytest_mmm.errors import MissingEvidence
from pytest_mmm.libraries.mmm_framework.facts import ROWS, ChannelConfig
from pytest_mmm.model.curves import Curves, Decay, Parameters, Saturation
from pytest_mmm.model.grid import Block, Grid
from pytest_mmm.numerics import Array, adstock, saturation

if TYPE_CHECKING:
    from pytest_mmm.libraries.mmm_framework.layout import MmmFramework

# The library raises no smaller input to a power.
FLOOR = 1e-9
Curve = tuple[Callable[..., Array], tuple[str, ...]]


def _weibull(shape: Array, scale: Array, lags: int) -> Array:
    time, shape = np.arange(1, lags + 1) / scale[..., None], shape[..., None]
    return np.asarray(shape / scale[..., None] * time ** (shape - 1) * np.exp(-(time**shape)))


# Each with how the names of its parameters begin.
ADSTOCKS: dict[str, Curve] = {
    "none": (lambda lags: np.ones((1, 1, 1)), ()),
    "geometric": (adstock.geometric, ("adstock_alpha",)),
    "delayed": (adstock.delayed, ("adstock_alpha", "adstock_theta")),
    "weibull": (_weibull, ("adstock_shape", "adstock_scale")),
}
SATURATIONS: dict[str, Curve] = {
    "none": (lambda x: x, ()),
    "logistic": (lambda x, rate: -np.expm1(-rate * np.maximum(x, 0)), ("sat_lam",)),
    "hill": (
        lambda x, half, slope: saturation.hill(np.maximum(x, FLOOR), half, slope),
        ("sat_half", "sat_slope"),
    ),
    "michaelis_menten": (lambda x, half: saturation.hill(x, half, np.ones(1)), ("sat_half",)),
    "tanh": (lambda x, half: saturation.tanh(x / half, np.ones(1), np.ones(1)), ("sat_half",)),
    "root": (lambda x, power: saturation.root(np.maximum(x, FLOOR), power), ("sat_exponent",)),
}


def _unknown(channel: str, why: str) -> MissingEvidence:
    return MissingEvidence(f"The response of {channel} to other spend can't be worked out {why}.")


def _config(layout: MmmFramework, channel: str) -> ChannelConfig:
    config = next((each for each in layout.facts.media or () if each.name == channel), None)
    if config is None or config.adstock is None or config.saturation is None:
        raise _unknown(channel, "without the model's configs.json")
    if "X_media_low" in layout.fit.group("constant_data"):
        raise _unknown(channel, "under use_parametric_adstock=False")
    if channel in layout.facts.reach_channels:
        raise _unknown(channel, "under reach_frequency")
    return config


class ChannelCurve:
    def __init__(self, layout: MmmFramework, channel: str) -> None:
        self._layout, self._channel, self._config = layout, channel, _config(layout, channel)
        self._lags = self._config.adstock or {}
        self._adstock = self._curve(ADSTOCKS, self._lags.get("type"))
        self._saturation = self._curve(SATURATIONS, (self._config.saturation or {}).get("type"))
        data = layout.fit.group("constant_data")
        if "X_media_raw" not in data or layout.row_numbers is None or layout.row_places is None:
            raise _unknown(channel, "without the trace's constant_data")
        rows, sizes = data["X_media_raw"].sel(channel=channel, drop=True), layout.posterior.sizes
        self._input, self.grid = rows.values, Grid(rows, ROWS, sizes["chain"], sizes["draw"])
        self._times, self._places = layout.row_numbers.to_numpy(), layout.row_places
        self._geos = data["geo_idx"].values

    def _curve(self, known: dict[str, Curve], kind: str | None) -> Curve:
        if kind is None or kind not in known:
            raise _unknown(self._channel, f"for a curve of type {kind!r}")
        return known[kind]

    def _draws(self, stem: str, block: Block) -> Array:
        """As (draw, cell)."""
        if (name := f"{stem}_{self._channel}") not in self._layout.posterior:
            raise _unknown(self._channel, f"without {name}")
        draws = self._layout.posterior[name].isel(chain=block.chain, draw=block.draws)
        return np.asarray(draws.transpose("draw", ...).values, float).reshape(len(draws.draw), -1)

    def _continued(self, lags: int, *parameters: Array) -> Array:
        return self._adstock[0](*parameters, lags)

    def _weights(self, *parameters: Array) -> Array:
        weights = self._continued(self._lags["l_max"], *parameters)
        return adstock.normalised(weights) if self._lags["normalize"] else weights

    def _by_place(self, media: Array) -> Array:
        """From (draw, row), as (draw, place, time)."""
        by_place = np.zeros((len(media), self._places.max() + 1, self._times.max() + 1))
        by_place[:, self._places, self._times] = media
        return by_place

    def _carried(self, media: Array, block: Block) -> Array:
        weights = self._weights(*(self._draws(stem, block) for stem in self._adstock[1]))
        return adstock.carry_over(self._by_place(media), weights)[:, self._places, self._times]

    def _saturated(self, media: Array, block: Block) -> Array:
        function, stems = self._saturation
        return function(media, *(self._draws(stem, block) for stem in stems))

    def _coefficient(self, block: Block) -> Array:
        if self._config.time_varying and not self._layout.facts.multiplicative:
            return self._draws("beta_tv", block)[:, self._times]
        draws = self._draws("beta", block)
        return draws if draws.shape[1] == 1 else draws[:, self._geos]

    @property
    def _adstock_first(self) -> bool:
        return self._config.transform_order != "saturation_then_adstock"

    def curves(self) -> Curves:
        def parameters(stems: tuple[str, ...]) -> Parameters:
            names = [f"{stem}_{self._channel}" for stem in stems]
            return Parameters.named(names, self._layout.posterior, self._layout.prior, self.grid)

        (curve, shape), stems = self._saturation, self._adstock[1]
        decay = Decay(parameters(stems), self._weights, self._continued if stems else None)
        media, bend = self._by_place(self._input[None])[0], Saturation(parameters(shape), curve)
        return Curves(media, media.sum(axis=1), decay, bend, self._adstock_first)

    def term(self, block: Block, plan: Array | float) -> Array:
        """As (draw, 1, row), with each row's input multiplied by `plan`."""
        steps, media = [self._carried, self._saturated], (self._input * plan)[None]
        if not self._adstock_first:
            steps.reverse()
        for step in steps:
            media = step(media, block)
        return np.asarray(self._coefficient(block) * media)[:, None]
