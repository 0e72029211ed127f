"""The terms of Meridian's linear predictor, which is the standardised KPI per head."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import xarray as xr

from pytest_mmm.errors import EvidenceError, MissingEvidence
from pytest_mmm.io.tiling import SAMPLE_DIMS
from pytest_mmm.libraries.meridian.names import COVARIATES, KINDS, WITH_REACH
from pytest_mmm.libraries.meridian.options import DECAYS, SATURATIONS, chosen_for
from pytest_mmm.libraries.meridian.panel import Panel
from pytest_mmm.model.cubes import Cube, Cubes
from pytest_mmm.model.curves import STRAIGHT, Curves, Decay, Parameters, Saturation
from pytest_mmm.model.grid import Block, Grid
from pytest_mmm.model.labels import SAVE_AS_SAMPLED, names_of
from pytest_mmm.model.memo import Memo
from pytest_mmm.numerics import Array, adstock
from pytest_mmm.numerics.saturation import hill


class Posterior:
    """Its parameters over the grid, each read once for all the labels that it has."""

    def __init__(self, draws: xr.Dataset, grid: Grid) -> None:
        self.draws, self._grid, self._cubes = draws, grid, Memo()

    def _laid_out(self, name: str, dim: str) -> Cubes:
        if name not in self.draws:
            cause = f"The model needs {name}, which the posterior lacks."
            raise MissingEvidence(cause, SAVE_AS_SAMPLED)
        array = self.draws[name]
        # A national model has one geo, and some versions give a shared sigma a dimension of 1.
        strays = [own for own in array.dims if own not in (*SAMPLE_DIMS, *self._grid.labels, dim)]
        if wide := [own for own in strays if array.sizes[own] > 1]:
            cause = f"{name} varies by {wide[0]}, which is not reproduced."
            raise EvidenceError(cause, "Upgrade pytest-mmm.")
        return self._grid.cubes(array.squeeze(strays, drop=True), dim)

    def cube(self, name: str, dim: str = "", label: str = "") -> Cube:
        return self._cubes.get(name, partial(self._laid_out, name, dim)).of(label)


def _choice(
    chosen: str | Mapping[str, str], channel: str, option: str, known: Sequence[str]
) -> str:
    if (choice := chosen_for(channel, chosen, known)) not in known:
        raise EvidenceError(f"Meridian's {option} {choice!r} is not known.", "Upgrade pytest-mmm.")
    return choice


class Channel:
    def __init__(self, posterior: Posterior, panel: Panel, suffix: str, name: str) -> None:
        self.name, self.suffix = name, suffix
        self._alpha, self._half, self._slope, self.beta = (
            posterior.cube(f"{prefix}{suffix}", KINDS[suffix], name)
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
        on_air = self.exposure[block.geos] != 0
        total = (self._frequency[block.geos] * on_air).sum(axis=1)
        frequency = total / np.maximum(on_air.sum(axis=1), 1)
        return np.asarray(self.beta[block] * media * saturated(frequency[None, :, None]))


@dataclass(frozen=True)
class Covariates:
    """Controls or non-media treatments. `values` is (geo, period, name), per head where asked."""

    names: list[str]
    gammas: list[Cube]
    values: Array
    divisors: Array
    """(geo, 1, name): the population, or 1."""

    @classmethod
    def of(cls, posterior: Posterior, panel: Panel, suffix: str) -> Covariates | None:
        dim = COVARIATES[suffix]
        if not posterior.draws.sizes.get(dim):
            return None
        names, data = names_of(posterior.draws, dim), panel.modelled
        if "controls" not in data or not set(names) <= set(names_of(data, "control")):
            cause = f"Meridian's inputs lack some of the posterior's {dim}."
            raise EvidenceError(cause, SAVE_AS_SAMPLED)
        scaled = panel.is_population_scaled(suffix, names)
        divisors = np.where(scaled, panel.population[..., None], 1.0)
        values = data["controls"].sel(control=names).values / divisors
        gammas = [posterior.cube(f"gamma_g{suffix}", dim, name) for name in names]
        return cls(names, gammas, values, divisors)

    def standardised(self, values: Array) -> Array:
        mean, spread = self.values.mean(axis=(0, 1)), self.values.std(axis=(0, 1))
        full = np.broadcast_to(values, self.values.shape)
        return np.asarray((full - mean) / np.where(spread > 0, spread, np.inf))

    def levels(self, baselines: list[float | str]) -> Array:
        """One number for each, from a number, "min" or "max"."""
        ends = {"min": self.values.min(axis=(0, 1)), "max": self.values.max(axis=(0, 1))}
        return np.array([ends[b][i] if isinstance(b, str) else b for i, b in enumerate(baselines)])

    def term(self, block: Block, standardised: Array) -> Array:
        gammas = np.concatenate([gamma[block] for gamma in self.gammas], axis=2)
        return adstock.weighted_sum(gammas, standardised[block.geos])
