"""Meridian saves no contributions or predictions, so they come from its parameters and inputs."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from pytest_mmm.errors import EvidenceError
from pytest_mmm.libraries.meridian import rounding
from pytest_mmm.libraries.meridian.names import COVARIATES, KINDS, carrier_in
from pytest_mmm.libraries.meridian.panel import Panel
from pytest_mmm.libraries.meridian.terms import Channel, Covariates, Posterior
from pytest_mmm.model import rebuilt
from pytest_mmm.model.curves import Curves, Parameters
from pytest_mmm.model.grid import Block, Grid
from pytest_mmm.model.labels import SAVE_AS_SAMPLED, labels_of
from pytest_mmm.model.response import MARGINAL_STEP, ResponseModel, require_match
from pytest_mmm.model.values import ByGeo, Effect
from pytest_mmm.numerics import Array
from pytest_mmm.numerics.noise import Noise
from pytest_mmm.text import listing

# Meridian's own error in a sum, as a share of the sizes of its parts. Where the geos' effects
# differ in sign and cancel, that can be a large share of the sum.
_SINGLE_PRECISION = 1e-4


class MeridianResponse(ResponseModel):
    """Its parts are built when first needed, so that a fault in one doesn't cost the others."""

    def __init__(self, posterior: xr.Dataset, panel: Panel, kinds: Mapping[str, list[str]]) -> None:
        if names := panel.options.unsupported:
            raise EvidenceError(
                f"The model uses Meridian's option {listing(names)}, which is not reproduced.",
                "Upgrade pytest-mmm, or judge ROI and fit with Meridian's own Analyzer.",
            )
        self._suffix = {name: suffix for suffix, names in kinds.items() for name in names}
        grid = Grid(panel.target, "time", posterior.sizes["chain"], posterior.sizes["draw"])
        super().__init__(grid, tuple(self._suffix))
        self._posterior, self._panel, self._kinds = posterior, panel, kinds
        self._parameters = Posterior(posterior, grid)
        self._kpi = np.asarray(panel.modelled["kpi"].values, float)
        with np.errstate(all="ignore"):
            per_head = self._kpi / panel.population
            self._scale = per_head.std() * panel.population
            self._offset = per_head.mean() * panel.population

    @cached_property
    def media_periods(self) -> pd.Index[Any]:
        return labels_of(self._panel.data, "time")

    def _channel(self, name: str) -> Channel:
        build = partial(Channel, self._parameters, self._panel, self._suffix[name], name)
        return self.memo.get(("channel", name), build)

    def _covariates(self, suffix: str) -> Covariates | None:
        return self.memo.get(suffix, partial(Covariates.of, self._parameters, self._panel, suffix))

    def _standardised(self, covariates: Covariates, at_baseline: bool) -> Array:
        def compute() -> Array:
            if not at_baseline:
                return covariates.standardised(covariates.values)
            levels = covariates.levels(self._panel.baselines(covariates.names))
            return covariates.standardised(levels)

        return self.memo.get((*covariates.names, at_baseline), compute)

    def plan_without(self, channel: str, dropped: Array) -> Array:
        """Spend from before the first KPI counts as the first period's, and so goes with it."""
        plan, earlier = super().plan_without(channel, dropped), self._panel.history
        spend = self._panel.spend(channel)
        if spend is not None and spend[:earlier].any():
            plan[:earlier] = plan[earlier]
        return plan

    def media_term(self, channel: str, block: Block, plan: Array | None = None) -> Array:
        own = self._channel(channel)
        return np.asarray(own.beta[block] * own.transformed(block, plan, own.saturates))

    def media_terms_at(
        self, channel: str, block: Block, factors: Iterable[float]
    ) -> Iterator[Array]:
        own = self._channel(channel)
        return (
            own.beta[block] * x for x in own.transformed_at(block, None, own.saturates, factors)
        )

    def other_terms(self, block: Block, treated: bool = True) -> Array:
        total: Array = self._parameters.cube("tau_g")[block] + self._parameters.cube("mu_t")[block]
        for suffix in COVARIATES:
            if own := self._covariates(suffix):
                total += own.term(block, self._standardised(own, suffix == "n" and not treated))
        return total

    def noise(self, block: Block) -> Noise:
        return Noise(self._parameters.cube("sigma")[block])

    def to_target(self, linear: Array, block: Block) -> Array:
        return np.asarray(linear * self._scale[block.geos] + self._offset[block.geos])

    def unit_value(self, block: Block) -> Array:
        return self._panel.price[None, block.geos]

    def _steady_response(self, channel: str, exposure: Array, geos: slice) -> Array:
        """The KPI that each geo's `exposure` brings in every period, as (geo, chain, draw)."""
        self.require_channel(channel)
        own, scale = self._channel(channel), self._scale[geos]
        blocks = (Block(chain, slice(None), geos) for chain in range(self.grid.chains))
        with np.errstate(all="ignore"):
            chains = [(own.steady_term(block, exposure) * scale)[..., 0] for block in blocks]
        return np.stack(chains).transpose(2, 0, 1)

    def steady_effect(self, channel: str, exposure: Array) -> Effect:
        def in_geo(geo: str) -> Array:
            at = self.grid.geos.index(geo)
            return np.asarray(self._steady_response(channel, exposure, slice(at, at + 1))[0])

        mean = self._steady_response(channel, exposure, slice(None)).mean(axis=0)
        return Effect("response at mean exposure", mean, ByGeo(self.grid.geos, in_geo))

    def curves(self, channel: str, prior: xr.Dataset) -> Curves:
        self.require_channel(channel)
        own = self._channel(channel)

        def parameters(*stems: str) -> Parameters:
            names = [f"{stem}_{own.suffix}" for stem in stems]
            return Parameters.named(
                names, self._posterior, prior, self.grid, KINDS[own.suffix], channel
            )

        return own.curves(parameters)

    def baseline(self, block: Block) -> Array:
        """The outcome without media, and with non-media treatments at their baseline values."""
        with np.errstate(all="ignore"):
            self.memo.get("checked", self._check_other_terms)
            target = self.to_target(self.other_terms(block, treated=False), block)
            return np.asarray(target * self.unit_value(block))

    def total_baseline(self) -> Array:
        """As (chain, draw)."""
        return rebuilt.total(self.grid, self.baseline, "outcome without media")

    # Meridian derives each coefficient from the parameter that carries its prior. The checks
    # work that parameter out again from the coefficient.

    def _require_stored(
        self,
        name: str,
        at: tuple[str, str],
        per: float,
        *terms: Callable[[Block], Array],
    ) -> None:
        """What one of `terms` brings, over `per`, must be the stored parameter `at` a label."""
        probes = self.grid.probes()
        parameter = self._parameters.cube(name, *at)
        stored = np.concatenate([parameter[block].ravel() for block in probes])
        worth = self._scale * self._panel.price / per

        def compare(term: Callable[[Block], Array]) -> None:
            parts = np.concatenate([term(block) * worth for block in probes])
            found, gross = parts.sum(axis=(1, 2)), abs(parts).sum(axis=(1, 2))
            is_noise = abs(found - stored) <= _SINGLE_PRECISION * gross
            require_match(name, np.where(is_noise, stored, found), stored)

        for term in terms[1:]:
            with suppress(EvidenceError):
                return compare(term)
        return compare(terms[0])

    def _compare_channel(self, own: Channel, carrier: str) -> None:
        plan, per = np.zeros(len(self.media_periods)), self._total_outcome
        if not carrier.startswith("contribution"):
            if (spend := self._panel.spend(own.name)) is None:
                cause = f"Meridian's inputs lack the spend of {own.name}."
                raise EvidenceError(cause, SAVE_AS_SAMPLED)
            if carrier.startswith("mroi"):
                plan, per = plan + 1 + MARGINAL_STEP, spend.sum() * MARGINAL_STEP
            else:
                inside = self._panel.calibrated(own.suffix, self._kinds[own.suffix], own.name)
                plan, per = 1.0 - inside, spend[inside].sum()

        def change(saturates: bool, block: Block) -> Array:
            actual = own.transformed(block, None, own.saturates)
            return np.asarray(
                own.beta[block] * abs(actual - own.transformed(block, plan, saturates))
            )

        # Meridian puts the other plan through Hill's curve even for a channel that has none.
        ways = [partial(change, saturates) for saturates in dict.fromkeys([own.saturates, True])]
        self._require_stored(carrier, (KINDS[own.suffix], own.name), per, *ways)

    @property
    def _total_outcome(self) -> float:
        return float((self._kpi * self._panel.price).sum())

    def check_channel(self, channel: str) -> None:
        own = self._channel(channel)
        doubt = rounding.of_reach(self._panel, own)
        if (carrier := carrier_in(self._posterior, own.suffix)) is None:
            if doubt:
                raise doubt
            self._require_population()
            return
        try:
            self._compare_channel(own, carrier)
        except EvidenceError as mismatch:
            raise doubt or rounding.of_population(self._panel) or mismatch from None

    def _require_population(self) -> None:
        """Rounding did no harm if any channel's stored parameter is reproduced."""
        if (doubt := rounding.of_population(self._panel)) is None:
            return None
        for channel, suffix in self._suffix.items():
            if carrier_in(self._posterior, suffix):
                with suppress(EvidenceError):
                    return self.require_channel(channel)
        raise doubt

    def _check_other_terms(self) -> None:
        self._require_population()
        self.other_terms(self.grid.probes()[0])
        if (own := self._covariates("n")) is None or "contribution_n" not in self._posterior:
            return
        levels = own.levels(self._panel.baselines(own.names))

        def change(index: int, baseline: Array, block: Block) -> Array:
            above = self._standardised(own, False) - own.standardised(baseline)
            return np.asarray(own.gammas[index][block] * above[..., index])

        for index, name in enumerate(own.names):
            # For this parameter alone, Meridian divides the baseline by the population twice.
            ways = [partial(change, index, level) for level in (levels, levels / own.divisors)]
            self._require_stored(
                "contribution_n", (COVARIATES["n"], name), self._total_outcome, *ways
            )

    def check_linear(self) -> None:
        for channel in self.channels:
            self.require_channel(channel)
        self.memo.get("checked", self._check_other_terms)
