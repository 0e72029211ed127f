"""Convergence of every scalar in the posterior, and their labels."""

from __future__ import annotations

import itertools
import threading
from collections.abc import Hashable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import xarray as xr

from pytest_mmm.errors import EvidenceError
from pytest_mmm.io.tiles import SAMPLE_DIMS, cell_count, cell_dims, cell_shape, scan, unlabelled
from pytest_mmm.model.effects import is_sampled
from pytest_mmm.model.labels import labels_of, names_of
from pytest_mmm.model.memo import Arrays
from pytest_mmm.model.trace import Trace
from pytest_mmm.numerics import Array
from pytest_mmm.numerics.convergence import RESULT, Convergence
from pytest_mmm.text import suggest


def _selected(posterior: xr.Dataset, var_names: Sequence[str] | None) -> list[xr.DataArray]:
    for name in var_names or ():
        if name not in posterior.data_vars:
            cause = f"var_names lists {name!r}, which the posterior lacks."
            raise EvidenceError(cause, suggest(name, map(str, posterior.data_vars)))
    variables = []
    for variable in unlabelled(posterior):
        key = variable.name
        if (var_names and key not in var_names) or not set(variable.dims) & set(SAMPLE_DIMS):
            continue
        if not is_sampled(variable) or variable.dtype.kind not in "biuf":
            cause = f"The posterior's {key} is not a number for each chain and draw."
            raise EvidenceError(cause, "Drop it, or leave it out with var_names.")
        if len(set(variable.dims)) < variable.ndim:
            cause = f"The posterior's {key} has one dimension twice, {variable.dims}."
            raise EvidenceError(cause, "Give each its own name, or leave it out with var_names.")
        variables.append(variable)
    if not sum(map(cell_count, variables)):
        raise EvidenceError("The posterior has no sampled quantity.", "Fit the model first.")
    return variables


def _converge(trace: Trace, variables: Sequence[xr.DataArray], mcse: bool) -> Arrays:
    chains, draws = (variables[0].sizes[dim] for dim in SAMPLE_DIMS)
    own = threading.local()

    def work(values: Array, _: Array) -> tuple[Array, Array]:
        if not hasattr(own, "kernel"):
            own.kernel = Convergence(chains, draws, mcse=mcse)
        kernel: Convergence = own.kernel
        return kernel(values)

    table, moves = np.empty(sum(map(cell_count, variables)), RESULT), np.zeros(chains, bool)
    for positions, (rows, moved) in scan(variables, work, "R-hat and ESS", trace.tiles):
        table[positions] = rows
        moves |= moved
    return {"table": table, "moves": moves}


def _varies(values: Array, _: Array) -> Array:
    """Beyond rounding, among the finite draws."""
    finite = np.isfinite(values)
    low = np.where(finite, values, np.inf).min(axis=(0, 1))
    high = np.where(finite, values, -np.inf).max(axis=(0, 1))
    rounding = 1e-5 if values.dtype == np.float32 else 1e-10
    return np.asarray(high - low > rounding * np.minimum(np.maximum(abs(low), abs(high)), 1e300))


def _prior_varies(variable: xr.DataArray, prior: xr.DataArray) -> Array:
    """For each cell of `variable`, matched by label."""
    dims = cell_dims(variable)
    if not is_sampled(prior) or len(dims) != len(cell_dims(prior)):
        return np.zeros(cell_count(variable), bool)
    varies = np.zeros(cell_count(prior), bool)
    for positions, result in scan([prior], _varies, "prior"):
        varies[positions] = result
    # Dimensions that ArviZ named by itself may go by other names in the prior.
    theirs = dims if set(dims) == set(cell_dims(prior)) else cell_dims(prior)
    grid = varies.reshape(cell_shape(prior)).transpose([cell_dims(prior).index(d) for d in theirs])
    for axis, (own, other) in enumerate(zip(dims, theirs, strict=True)):
        wanted, held = labels_of(variable, own), labels_of(prior, other)
        if not wanted.equals(held):
            places = held.get_indexer(wanted) if held.is_unique else np.full(len(wanted), -1)
            # A label that the prior lacks takes the added, unvarying slice.
            grid = np.insert(grid, grid.shape[axis], False, axis).take(places, axis)
    return grid.ravel()


class Quantities:
    """`table` has a row for each scalar, in array order."""

    def __init__(
        self, trace: Trace, var_names: Sequence[str] | None, *, mcse: bool = False
    ) -> None:
        self._trace, self._var_names = trace, var_names
        self.variables = trace.memo.get(
            ("variables", var_names), lambda: _selected(trace.posterior, var_names)
        )
        self._starts = np.cumsum([0, *map(cell_count, self.variables)])
        mcse = mcse or ("convergence", var_names, True) in trace.memo
        found = trace.memo.arrays(
            ("convergence", var_names, mcse), lambda: _converge(trace, self.variables, mcse)
        )
        self.table, self.chain_moves = found["table"], found["moves"]

    def cell(self, position: int) -> tuple[xr.DataArray, dict[Any, int]]:
        which = int(np.searchsorted(self._starts, position, side="right")) - 1
        variable = self.variables[which]
        index = np.unravel_index(position - self._starts[which], cell_shape(variable))
        return variable, dict(zip(cell_dims(variable), map(int, index), strict=True))

    def _names(self, dim: Hashable) -> list[str]:
        return self._trace.memo.get(("names", dim), lambda: names_of(self._trace.posterior, dim))

    def label(self, position: int) -> str:
        variable, index = self.cell(position)
        names = [self._names(dim)[place] for dim, place in index.items()]
        return f"{variable.name}[{', '.join(names)}]" if index else str(variable.name)

    def labels(self) -> list[str]:
        return [
            f"{variable.name}[{', '.join(names)}]" if names else str(variable.name)
            for variable in self.variables
            for names in itertools.product(*(self._names(dim) for dim in cell_dims(variable)))
        ]

    @cached_property
    def stuck(self) -> Array:
        """Constant, although the prior varies."""
        return self._trace.memo.arrays(("stuck", self._var_names), self._find_stuck)["stuck"]

    def _echoes_the_data(self, variable: xr.DataArray) -> bool:
        """A deterministic of the observations is fixed, although the prior simulates them."""
        sizes = [v.size for v in self._trace.fit.group("observed_data").data_vars.values()]
        if cell_count(variable) not in (*sizes, self._trace.layout.n_obs):
            return False
        return np.unique(variable.isel(chain=0, draw=0)).size > 1

    def _priors_of(self, variable: xr.DataArray) -> list[xr.DataArray]:
        """A prior that is given can't vouch for what the trace's own says should vary."""
        groups = (self._trace.layout.own_prior, self._trace.layout.given_prior)
        return [g[variable.name] for g in groups if g is not None and variable.name in g.data_vars]

    def _find_stuck(self) -> Arrays:
        layout, stuck = self._trace.layout, self.table["is_fixed"].copy()
        for variable, start, stop in zip(
            self.variables, self._starts, self._starts[1:], strict=False
        ):
            if not stuck[start:stop].any():
                continue
            if stuck[start:stop].all() and self._echoes_the_data(variable):
                stuck[start:stop] = False
            elif priors := self._priors_of(variable):
                own = layout.posterior[variable.name]
                stuck[start:stop] &= np.any([_prior_varies(own, prior) for prior in priors], axis=0)
            else:
                stuck[start:stop] &= variable.name in layout.find_free_parameters()
        return {"stuck": stuck}
