"""The rows that a model was fitted to, each with its expected outcome in every draw."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from pytest_mmm.errors import EvidenceError, MissingEvidence, Untrustworthy
from pytest_mmm.model.expected import LEAST_DRAWS, everywhere, expected_of
from pytest_mmm.model.grid import Grid
from pytest_mmm.model.response import NoResponseModel, ResponseModel
from pytest_mmm.model.trace import Trace
from pytest_mmm.model.values import DECLARE
from pytest_mmm.numerics import Array, likelihood
from pytest_mmm.numerics.linear_response import LinearResponse
from pytest_mmm.numerics.monte_carlo import effective_draws
from pytest_mmm.numerics.noise import Noise

LEAST_EFFECTIVE_DRAWS = 100
# The noise's scale is averaged as a variance, and its degrees of freedom as their inverse.
_POWERS = {"scale": 2, "nu": -1}
REFIT = "Refit the model to find out."


class Link(NamedTuple):
    """target = offset + slope × linear in each row, or the exponential of that."""

    offset: Array
    slope: Array
    is_log: bool

    def to_linear(self, target: Array) -> Array:
        return np.asarray(((np.log(target) if self.is_log else target) - self.offset) / self.slope)

    def moments(self, rows: Array, mean: Array, variance: Array) -> tuple[Array, Array]:
        """The target's mean and sd in some rows, from those on the linear scale."""
        mean, variance = (
            self.offset[rows] + self.slope[rows] * mean,
            self.slope[rows] ** 2 * variance,
        )
        if not self.is_log:
            return mean, np.sqrt(variance)
        level = np.exp(mean + variance / 2)
        return level, level * np.sqrt(np.expm1(variance))


def flat(grid: Grid, values: Array) -> Array:
    """A value for each row, from (1, geo, period) or whatever broadcasts to that."""
    return np.broadcast_to(values, (1, len(grid.geos), len(grid.periods))).ravel()


def _link(model: ResponseModel) -> Link:
    block = everywhere(model.grid)
    ends = np.array(
        [flat(model.grid, model.to_target(np.full((1, 1, 1), x), block)) for x in (0, 1)]
    )
    zero, one = ends if model.is_additive else np.log(ends)
    return Link(zero, one - zero, is_log=not model.is_additive)


def _mean_noise(model: ResponseModel, step: int) -> tuple[Noise, Array]:
    """Each row's, over every `step`th draw, and each of those draws' mean log of its scale."""
    grid = model.grid
    sums: defaultdict[str, Array] = defaultdict(
        lambda: np.zeros((len(grid.geos), len(grid.periods)))
    )
    log_scales = np.zeros((grid.chains, math.ceil(grid.draws / step)))
    for block in grid.blocks(step=step):
        noise = model.noise(block)
        start, (draws, geos, _) = block.draws.start // step, grid.shape(block)
        logs = np.log(np.array(noise.scale, float, ndmin=3)).mean(axis=(1, 2))
        log_scales[block.chain, start : start + draws] += logs * geos / len(grid.geos)
        for name, part in vars(noise).items():
            if part is not None:
                values = np.array(part, float, ndmin=3) ** _POWERS.get(name, 1)
                sums[name][block.geos] += values.mean(axis=0) * draws
    means = {n: (t.ravel() / log_scales.size) ** (1 / _POWERS.get(n, 1)) for n, t in sums.items()}
    return Noise(**means), log_scales.ravel()


class Rows:
    """In the order of the model's grid. Those that the likelihood never saw have no weight."""

    def __init__(self, trace: Trace) -> None:
        expected = expected_of(trace)
        self.model, self.grid, self.step = expected.model, expected.model.grid, expected.step
        self.link = _link(self.model)
        self.observed = np.asarray(self.grid.cells.values, float).ravel()
        self.noise, self.log_scales = _mean_noise(self.model, self.step)
        self.mean, spread = expected.hand_over()
        if not np.isfinite(self.mean).all():
            raise EvidenceError(
                "The expected outcome is NaN or infinite in places.", "See mcmc.draws."
            )
        if self.noise.nu is not None and not self.noise.is_symmetric:
            raise Untrustworthy(
                "The noise is a truncated Student-t, which isn't worked out.", REFIT
            )
        held_out = trace.layout.observations.held_out()
        linear = self.link.to_linear(self.observed)
        self.is_seen = np.isfinite(linear) & (True if held_out is None else self.of(held_out) == 0)
        draws = spread.shape[1]
        self.sd = np.sqrt(np.einsum("rd,rd->r", spread, spread, dtype=float) / max(1, draws - 1))
        found = likelihood.working(linear, self.mean, self.sd, self.noise)
        self.root_weights, scores, surprises = (
            np.where(self.is_seen, values, 0)
            for values in (np.sqrt(found.weights), found.scores, found.surprises)
        )
        if not np.isfinite(self.root_weights + scores).all():
            raise EvidenceError("The noise is zero, NaN or infinite in places.", "See mcmc.draws.")
        spread *= (self.root_weights / math.sqrt(max(1, draws - 1))).astype(np.float32)[:, None]
        self.response = LinearResponse(spread, scores, surprises)
        self._place(trace)

    def _place(self, trace: Trace) -> None:
        """`period` and `geo` number each row's, even where a panel is listed in one dimension."""
        grid = self.grid
        labels = trace.layout.periods(grid.cells, grid.time)
        positions, periods = pd.factorize(labels, sort=labels.inferred_type != "string")
        repeats = pd.Series(positions).groupby(positions).cumcount().to_numpy()
        self.periods: pd.Index[Any] = pd.Index(periods)
        self.period: Array = np.tile(positions, len(grid.geos))
        self.geo: Array = np.add.outer(
            np.arange(len(grid.geos)) * (repeats.max() + 1), repeats
        ).ravel()

    def of(self, array: xr.DataArray) -> Array:
        """A value for each row, matched by label."""
        return flat(self.grid, self.grid.cube(array)[everywhere(self.grid)])

    def thinned(self, quantities: Iterable[Array]) -> Array:
        """(quantity, draw), from (chain, draw) values, at the draws that were kept."""
        kept = [draws[:, :: self.step].ravel() for draws in quantities]
        return np.array(kept, float).reshape(len(kept), self.response.spread.shape[1])

    @cached_property
    def effective_draws(self) -> float:
        """Of the fit as a whole: the mean square of its rows' deviations mixes most slowly."""
        spread = self.response.spread
        return effective_draws(np.einsum("rd,rd->d", spread, spread).reshape(self.grid.chains, -1))

    def centred_in_geos(self, values: Array) -> Array:
        """(column, row) values, less their mean over each geo's rows that were seen."""
        order = np.argsort(self.geo, kind="stable")
        starts = np.searchsorted(self.geo[order], np.arange(self.geo.max() + 1))
        seen = np.where(self.is_seen, values, 0)
        sums, counts = (
            np.add.reduceat(seen[:, order], starts, 1),
            np.bincount(self.geo, self.is_seen),
        )
        return np.asarray((seen - (sums / counts.clip(1))[:, self.geo]) * self.is_seen)


def _rows(trace: Trace) -> Rows:
    try:
        with np.errstate(all="ignore"):
            rows = Rows(trace)
    except NoResponseModel:
        cause = "The trace doesn't give the model's expected outcome and noise."
        raise MissingEvidence(cause, f"Name them as expected and noise {DECLARE}.") from None
    except EvidenceError as fault:
        raise (
            fault if isinstance(fault, MissingEvidence) else Untrustworthy(fault.cause, REFIT)
        ) from None
    draws = rows.response.spread.shape[1]
    if draws < LEAST_DRAWS or not rows.effective_draws >= LEAST_EFFECTIVE_DRAWS:
        raise Untrustworthy(
            f"It takes {LEAST_DRAWS} draws that are worth {LEAST_EFFECTIVE_DRAWS} independent "
            f"ones to tell what a refit would give. This fit has {draws:,}, worth "
            f"{np.nan_to_num(rows.effective_draws):,.0f}.",
            "Keep more draws.",
        )
    return rows


def rows_of(trace: Trace) -> Rows:
    return trace.memo.get("rows", lambda: _rows(trace))
