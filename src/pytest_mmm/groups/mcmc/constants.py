"""Tells a stuck sampler from what the model or the data hold still, or leave undefined."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from enum import IntEnum
from typing import Any

import numpy as np
import xarray as xr

from pytest_mmm.errors import EvidenceError
from pytest_mmm.groups.mcmc.roles import is_series, must_be_defined
from pytest_mmm.io.tiles import cell_count, cell_dims, cell_shape, scan
from pytest_mmm.io.tiling import SAMPLE_DIMS
from pytest_mmm.model.effects import is_sampled
from pytest_mmm.model.labels import labels_of
from pytest_mmm.model.trace import Trace
from pytest_mmm.numerics import Array, constants

# Bounds on the search for what a discrete variable is computed from.
MAX_OUTCOMES = 20
MAX_SOURCE_VALUES = 4_000_000

_RANGE = np.dtype([("low", float), ("high", float), ("varies", bool), ("is_finite", bool)])


class Kind(IntEnum):
    """Why a quantity has no R-hat. Among constants, a later kind is more suspect."""

    MOVING = 0
    FIXED = 1
    """Its prior is constant too, or the data settle it."""
    DOUBTFUL = 2
    """An indicator that may be settled, or sampled and stuck."""
    STUCK = 3
    UNDEFINED = 4
    """It has no value in any draw, as a ratio to a spend of zero has none."""
    BROKEN = 5


def _by_cell(
    variable: xr.DataArray, work: Callable[[Array, Array], Array], dtype: Any = int
) -> Array:
    found = np.zeros(cell_count(variable), dtype)
    for positions, result in scan([variable], work, "constants"):
        found[positions] = result
    return found


def _range(values: Array, _: Array) -> Array:
    """Of the finite draws. A cell varies if it does so beyond rounding."""
    finite, found = np.isfinite(values), np.empty(values.shape[2], _RANGE)
    found["low"] = low = np.where(finite, values, np.inf).min(axis=(0, 1))
    found["high"] = high = np.where(finite, values, -np.inf).max(axis=(0, 1))
    rounding = 1e-5 if values.dtype == np.float32 else 1e-10
    size = np.minimum(np.maximum(abs(found["low"]), abs(found["high"])), 1e300)
    found["varies"], found["is_finite"] = high - low > rounding * size, finite.any(axis=(0, 1))
    return found


def _places(variable: xr.DataArray, prior: xr.DataArray) -> Array:
    """Each cell's position in the prior, matched by label, or -1."""
    dims = cell_dims(variable)
    # Dimensions that ArviZ named by itself may go by other names in the prior.
    theirs = dims if set(dims) == set(cell_dims(prior)) else cell_dims(prior)
    grid = np.arange(cell_count(prior)).reshape(cell_shape(prior))
    grid = grid.transpose([cell_dims(prior).index(dim) for dim in theirs])
    for axis, (own, other) in enumerate(zip(dims, theirs, strict=True)):
        wanted, held = labels_of(variable, own), labels_of(prior, other)
        if not wanted.equals(held):
            places = held.get_indexer(wanted) if held.is_unique else np.full(len(wanted), -1)
            grid = np.insert(grid, grid.shape[axis], -1, axis).take(places, axis)
    return grid.ravel()


def _priors_of(trace: Trace, variable: xr.DataArray) -> Iterator[xr.Dataset]:
    """A prior that is given can't vouch for what the trace's own says should vary."""
    for group in (trace.layout.own_prior, trace.layout.given_prior):
        prior = None if group is None else group.data_vars.get(variable.name)
        if group is not None and prior is not None and prior.size:
            is_alike = is_sampled(prior) and prior.ndim == variable.ndim
            if is_alike and prior.dtype.kind in "biuf":
                yield group


def _observed(trace: Trace) -> Iterator[xr.DataArray]:
    series = trace.fit.group("observed_data").data_vars.values()
    yield from (data for data in series if data.dtype.kind in "biuf")
    with suppress(EvidenceError):
        yield trace.layout.observations.target()


def _echoes_the_data(trace: Trace, values: xr.DataArray, fixed: Array) -> Array:
    """Which cells are observations, perhaps rescaled. The prior simulates those, and so varies."""
    echoes, held = np.zeros(fixed.size, bool), values.values.ravel()[fixed]
    for data in _observed(trace):
        is_alike = dict(data.sizes) == dict(values.sizes)
        grid = (data.transpose(*values.dims) if is_alike else data).values
        known = grid[np.isfinite(grid)]
        pairs = [(held, known)] if held.size == known.size else []
        if is_alike and fixed.all():  # Each geo may have a scale of its own.
            pairs += [
                (np.moveaxis(values.values, axis, -1), np.moveaxis(grid, axis, -1))
                for axis in range(grid.ndim)
            ]
        is_rescaled = any(constants.keeps_order(*pair) for pair in pairs)
        echoes[fixed] |= is_rescaled or constants.repeats(held, known)
    return echoes


def _may_be_a_start(trace: Trace, values: xr.DataArray) -> bool:
    """Whether it is all an exact copy of observations, as a latent series that began there is.

    The prior tells: a true copy equals the simulated observations too.
    """
    simulated, prior = trace.fit.group("prior_predictive"), trace.layout.prior.get(values.name)
    held = values.values.astype("f4").ravel()
    for name, data in trace.fit.group("observed_data").data_vars.items():
        if data.dtype.kind in "biuf" and np.array_equal(held, data.values.astype("f4").ravel()):
            return prior is None or not np.array_equal(prior, simulated.get(name, ()))
    return False


def _is_computed(trace: Trace, group: xr.Dataset, name: str, outcomes: list[Array]) -> bool:
    """Whether the prior shows that a discrete variable follows from continuous ones.

    A series counts only if this is its peak or trough, for it may as well follow from this, as
    from a change point.
    """
    sources, room = [], MAX_SOURCE_VALUES
    for other in sorted(group.data_vars.values(), key=lambda variable: variable.size):
        is_source = other.name != name and other.name in trace.posterior and is_sampled(other)
        if not (is_source and other.dtype.kind == "f" and 0 < other.size <= room):
            continue
        draws, room = other.transpose(*SAMPLE_DIMS, ...).values, room - other.size
        draws = draws.reshape(-1, *draws.shape[2:])
        if constants.marks_an_extreme(outcomes[0], draws):
            return True
        if not is_series(other):
            cells = draws.reshape(len(draws), -1).T
            sources += [c for c in cells if np.isfinite(c).all() and not constants.is_discrete(c)]
    return bool(sources) and constants.are_decided(np.stack(outcomes, 1), np.stack(sources, 1))


def _against_prior(
    trace: Trace, variable: xr.DataArray, group: xr.Dataset, values: Array, suspect: Array
) -> Array:
    """The kind of each suspect cell, which has one of `values` in every draw."""
    name = str(variable.name)
    prior, kinds = group[name], np.full(values.size, Kind.FIXED)
    places, ranges = _places(variable, prior), _by_cell(prior, _range, _RANGE)
    suspect = suspect & (places >= 0) & ranges["varies"][places]
    if not suspect.any() or name in trace.layout.find_free_parameters():
        return np.where(suspect, Kind.STUCK, kinds)
    wanted = np.full(cell_count(prior), np.nan)
    wanted[places[suspect]] = values[suspect]
    # A curve that saturates stops at a value which its other cells reach exactly.
    moving = np.concatenate([ranges, _by_cell(variable, _range, _RANGE)])
    moving = moving[moving["low"] < moving["high"]]
    is_bound = np.isin(wanted, [moving["low"], moving["high"]])

    def discrete_cells(draws: Array, positions: Array) -> tuple[Array, dict[int, Array]]:
        """Which cells are settled, and the draws of those that are if they are computed."""
        settled, discrete = np.zeros(positions.size, bool), {}
        for i in np.flatnonzero(~np.isnan(wanted[positions])):
            column, value = draws[:, :, i].ravel().astype(float), wanted[positions[i]]
            finite = column[np.isfinite(column)]
            recurs = np.count_nonzero(finite == value) > 1
            if not constants.is_discrete(finite):
                settled[i] = recurs or is_bound[positions[i]]
            elif recurs or constants.is_whole(np.append(finite, value)):
                discrete[int(positions[i])] = column
        return settled, discrete

    found, if_computed = np.full(wanted.size, Kind.STUCK), []
    outcomes: list[Array] = []
    for positions, (settled, discrete) in scan([prior], discrete_cells, "constants"):
        found[positions[settled]] = Kind.FIXED
        for position, column in discrete.items():
            if_computed.append(position)
            if np.unique(np.append(column, wanted[position])).size == 2:
                found[position] = Kind.DOUBTFUL
        outcomes += list(discrete.values())[: MAX_OUTCOMES - len(outcomes)]
    if outcomes and _is_computed(trace, group, name, outcomes):
        found[if_computed] = Kind.FIXED
    return np.where(suspect, found[places], kinds)


def _of_constants(trace: Trace, variable: xr.DataArray, fixed: Array) -> Array:
    is_free = variable.name in trace.layout.find_free_parameters()
    if not (groups := list(_priors_of(trace, variable))):
        return np.full(fixed.size, Kind.STUCK if is_free else Kind.FIXED)
    first = variable.isel(chain=0, draw=0).astype(float)
    is_latent = is_free or (fixed.all() and _may_be_a_start(trace, first))
    suspect = fixed if is_latent else fixed & ~_echoes_the_data(trace, first, fixed)
    kinds = [_against_prior(trace, variable, g, first.values.ravel(), suspect) for g in groups]
    return np.asarray(np.max(kinds, axis=0))


def _is_left_undefined(trace: Trace, variable: xr.DataArray, rows: Array) -> Array:
    """Cells without any value, where the inputs and not the sampler can be the cause."""
    name, undefined = str(variable.name), rows["is_undefined"].copy()
    if not rows["is_finite"].any() or must_be_defined(trace, name):
        return np.zeros(len(rows), bool)
    for group in _priors_of(trace, variable):
        places = _places(variable, group[name])
        undefined &= (places < 0) | ~_by_cell(group[name], _range, _RANGE)["is_finite"][places]
    return np.asarray(undefined)


def kinds_of(trace: Trace, name: str, rows: Array) -> Array:
    """The Kind of each of a variable's cells, given their rows of the convergence table."""
    kinds: Array = np.where(rows["is_finite"], Kind.MOVING, Kind.BROKEN)
    if (fixed := rows["is_fixed"]).any():
        kinds[fixed] = _of_constants(trace, trace.posterior[name], fixed)[fixed]
    if rows["is_undefined"].any():
        kinds[_is_left_undefined(trace, trace.posterior[name], rows)] = Kind.UNDEFINED
    return kinds
