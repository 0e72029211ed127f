"""The terms of Meridian's linear predictor, which is the standardised KPI per head."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import xarray as xr

from pytest_mmm.errors import EvidenceError, MissingEvidence
from pytest_mmm.io.tiles import SAMPLE_DIMS
from pytest_mmm.libraries.meridian.names import COVARIATES, KINDS, WITH_REACH
from pytest_mmm.libraries.meridian.options import DECAYS, SATURATIONS, chosen_for
from pytest_mmm.libraries.meridian.panel import Panel
from pytest_mmm.model.curves import STRAIGHT, Curves, Decay, Parameters, Saturation
from pytest_mmm.model.grid import Block
from pytest_mmm.model.labels import names_of
from pytest_mmm.numerics import Array, adstock
from pytest_mmm.numerics.saturation import hill


class Parameter:
    """`parameter[block]` is (draw, geo, last), with an axis of 1 where it doesn't vary."""

    def __init__(
        self, posterior: xr.Dataset, name: str, last: str = "time", **position: int
    ) -> None:
        if name not in posterior:
            cause = f"The model needs {name}, which the posterior lacks."
            raise MissingEvidence(cause, "Save the fit whole, as it was sampled.")
        variable, dims = posterior[name].variable.isel(position), (*SAMPLE_DIMS, "geo", last)
        # Some versions give a shared sigma a dimension of its own, of length 1.
        strays = [dim for dim in variable.dims if dim not in dims]
        if wide := [dim for dim in strays if variable.sizes[dim] > 1]:
            cause = f"{name} varies by {wide[0]}, which is not reproduced."
            raise EvidenceError(cause, "Upgrade pytest-mmm.")
        self._values = variable.squeeze(strays).set_dims(dims).values

    def __getitem__(self, block: Block) -> Array:
        draws = self._values[block.chain, block.draws]
        return np.asarray(draws[:, block.geos] if draws.shape[1] > 1 else draws, float)


def _choice(
    chosen: str | Mapping[str, str], channel: str, option: str, known: Sequence[str]
) -> str:
    if (choice := chosen_for(channel, chosen, known)) not in known:
        raise EvidenceError(f"Meridian's {option} {choice!r} is not known.", "Upgrade pytest-mmm.")
    return choice


class Channel:
    def __init__(self, posterior: xr.Dataset, panel: Panel, suffix: str, name: str) -> None:
        self.name, self.suffix = name, suffix
        self.position = {KINDS[suffix]: names_of(posterior, KINDS[suffix]).index(name)}
        self._alpha, self._half, self._slope, self.beta = (
            Parameter(posterior, f"{prefix}{suffix}", "time", **self.position)
            for prefix in ("alpha_", "ec_", "slope_", "beta_g")
        )
        own, options = panel.data.sel(channel=name), panel.options
        self.exposure = np.asarray(own["exposure"].values, float)
        # Meridian scales media by each geo's population, and then by the median while on air.
        per_head = self.exposure / panel.population
        on_air = per_head[per_head != 0]
        self._unit = panel.population * (np.median(on_air) if on_air.size else 1)
        self._media = self.exposure / self._unit
        self._frequency = own["frequency"].values if suffix in WITH_REACH else None
        self._history, self._hill_first = panel.history, options.hill_before_adstock
        periods = own.sizes["time"]
        self._lags = periods if options.max_lag is None else min(options.max_lag + 1, periods)
        self._decay = _choice(options.decay, name, "adstock_decay_spec", DECAYS)
        saturation = _choice(options.saturation, name, "saturation_spec", SATURATIONS)
        self.saturates = saturation == "hill"

    def _weights(self, alpha: Array) -> Array:
        if self._decay == "binomial":
            return adstock.normalised(adstock.binomial(alpha, self._lags, self._lags))
        return adstock.normalised(adstock.geometric(alpha, self._lags))

    def curves(self, parameters: Callable[..., Parameters]) -> Curves:
        """More spend buys more reach at the same frequency, so such a channel's is straight."""

        def continued(lags: int, alpha: Array) -> Array:
            return adstock.geometric(alpha, lags)

        ends = self._decay == "binomial"
        decay = Decay(parameters("alpha"), self._weights, None if ends else continued)
        bends = self.saturates and self._frequency is None
        saturation = Saturation(parameters("ec", "slope"), hill) if bends else STRAIGHT
        totals = self.exposure.sum(axis=1)
        return Curves(self._media, totals, decay, saturation, not self._hill_first)

    def transformed(self, block: Block, plan: Array | None, saturates: bool) -> Array:
        """What `beta` multiplies."""
        return next(self.transformed_at(block, plan, saturates, [1]))

    def transformed_at(
        self, block: Block, plan: Array | None, saturates: bool, factors: Iterable[float]
    ) -> Iterator[Array]:
        weights = self._weights(self._alpha[block][..., 0])

        def carried(x: Array) -> Array:
            return adstock.carry_over(x, weights)[..., self._history :]

        def saturated(x: Array) -> Array:
            return hill(x, self._half[block], self._slope[block]) if saturates else x

        media = self._media[None, block.geos] * (1 if plan is None else plan)
        if self._frequency is not None:
            reached = carried(media * saturated(self._frequency[None, block.geos]))
            return (reached * factor for factor in factors)
        if self._hill_first:
            return (carried(saturated(media * factor)) for factor in factors)
        stock = carried(media)
        return (saturated(stock if factor == 1 else stock * factor) for factor in factors)

    def steady_term(self, block: Block, exposure: Array) -> Array:
        """With each geo's `exposure` in every period, at its mean frequency while on air."""

        def saturated(x: Array) -> Array:
            return hill(x, self._half[block], self._slope[block]) if self.saturates else x

        media = (exposure[:, None] / self._unit)[None, block.geos]
        if self._frequency is None:
            return np.asarray(self.beta[block] * saturated(media))
        on_air = self.exposure != 0
        frequency = (self._frequency * on_air).sum(axis=1) / np.maximum(on_air.sum(axis=1), 1)
        return np.asarray(self.beta[block] * media * saturated(frequency[None, block.geos, None]))


@dataclass(frozen=True)
class Covariates:
    """Controls or non-media treatments. `values` is (geo, period, name), per head where asked."""

    names: list[str]
    gamma: Parameter
    values: Array
    divisors: Array
    """(geo, 1, name): the population, or 1."""

    @classmethod
    def of(cls, posterior: xr.Dataset, panel: Panel, suffix: str) -> Covariates | None:
        dim = COVARIATES[suffix]
        if not posterior.sizes.get(dim):
            return None
        names, data = names_of(posterior, dim), panel.modelled
        if "controls" not in data or not set(names) <= set(names_of(data, "control")):
            cause = f"Meridian's inputs lack some of the posterior's {dim}."
            raise EvidenceError(cause, "Save the fit whole, as it was sampled.")
        scaled = panel.is_population_scaled(suffix, names)
        divisors = np.where(scaled, panel.population[..., None], 1.0)
        values = data["controls"].sel(control=names).values / divisors
        return cls(names, Parameter(posterior, f"gamma_g{suffix}", dim), values, divisors)

    def standardised(self, values: Array) -> Array:
        mean, spread = self.values.mean(axis=(0, 1)), self.values.std(axis=(0, 1))
        full = np.broadcast_to(values, self.values.shape)
        return np.asarray((full - mean) / np.where(spread > 0, spread, np.inf))

    def levels(self, baselines: list[float | str]) -> Array:
        """One number for each, from a number, "min" or "max"."""
        ends = {"min": self.values.min(axis=(0, 1)), "max": self.values.max(axis=(0, 1))}
        return np.array([ends[b][i] if isinstance(b, str) else b for i, b in enumerate(baselines)])

    def term(self, block: Block, standardised: Array) -> Array:
        by_geo = self.gamma[block].transpose(1, 0, 2) @ standardised[block.geos].transpose(0, 2, 1)
        return np.asarray(by_geo.transpose(1, 0, 2))
