"""Convergence of every scalar in the posterior, and their labels."""

from __future__ import annotations

import itertools
from collections.abc import Hashable, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import xarray as xr

from pytest_mmm.errors import EvidenceError
from pytest_mmm.groups.mcmc.constants import kinds_of
from pytest_mmm.groups.mcmc.measuring import converge, kernels
from pytest_mmm.io.tiles import cell_count, cell_dims, scan, source_of
from pytest_mmm.io.tiling import SAMPLE_DIMS, Source
from pytest_mmm.model.effects import is_sampled
from pytest_mmm.model.labels import names_of
from pytest_mmm.model.memo import Arrays
from pytest_mmm.model.trace import Trace
from pytest_mmm.numerics import Array
from pytest_mmm.text import suggest

# Rounding can swap two ranks in a multiple of a quantity, which moves its figures this little.
SAME_MIXING = 1e-6


def _selected(posterior: xr.Dataset, var_names: Sequence[str] | None) -> list[Source]:
    for name in var_names or ():
        if name not in posterior.data_vars:
            cause = f"var_names lists {name!r}, which the posterior lacks."
            raise EvidenceError(cause, suggest(name, map(str, posterior.data_vars)))
    variables = []
    for key in posterior.data_vars:
        # `posterior[key]` would take time in the number of variables.
        variable = posterior.variables[key]
        if (var_names and key not in var_names) or not set(variable.dims) & set(SAMPLE_DIMS):
            continue
        if not is_sampled(variable) or variable.dtype.kind not in "biuf":
            cause = f"The posterior's {key} is not a number for each chain and draw."
            raise EvidenceError(cause, "Leave it out with var_names.")
        if len(set(variable.dims)) < variable.ndim:
            cause = f"The posterior's {key} has one dimension twice, {variable.dims}."
            raise EvidenceError(cause, "Give each its own name, or leave it out with var_names.")
        variables.append(source_of(variable, key))
    if not sum(map(cell_count, variables)):
        raise EvidenceError("The posterior has no sampled quantity.", "Fit the model first.")
    return variables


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
            ("convergence", var_names, mcse), lambda: converge(trace, self.variables, mcse)
        )
        self.table, self.chain_moves = found["table"], found["moves"]

    def chances(self, flagged: Array) -> Array:
        """Of these R-hats, had the chains converged. Any that the table lacks are read again."""
        chances = self.table["r_hat_chance"].copy()
        work = kernels(self.variables[0], mcse=False, doubted_from=0)
        lacking = flagged & np.isnan(chances)
        if lacking.any():
            for positions, (rows, _) in scan(self.variables, work, "chance R-hat", wanted=lacking):
                chances[positions] = rows["r_hat_chance"]
        return np.asarray(chances[flagged])

    def cell(self, position: int) -> tuple[Source, dict[Any, int]]:
        which = int(np.searchsorted(self._starts, position, side="right")) - 1
        variable = self.variables[which]
        index = np.unravel_index(position - self._starts[which], variable.cell_shape)
        return variable, dict(zip(cell_dims(variable), map(int, index), strict=True))

    def _names(self, dim: Hashable) -> list[str]:
        return self._trace.memo.get(("names", dim), lambda: names_of(self._trace.posterior, dim))

    def label(self, position: int) -> str:
        variable, index = self.cell(position)
        names = [self._names(dim)[place] for dim, place in index.items()]
        return f"{variable.name}[{', '.join(names)}]" if index else str(variable.name)

    def one_of_each(self, ranked: Array, most: int) -> list[int]:
        """The first `most` of `ranked`, less any with the R-hat and ESS of an earlier one.

        A coefficient times a dummy mixes exactly as the coefficient does, on each of its dates.
        """
        figures = np.column_stack([self.table[name] for name in ("r_hat", "ess_bulk")])
        kept: list[int] = []
        while ranked.size and len(kept) < most:
            first, others = int(ranked[0]), ranked[1:]
            kept.append(first)
            is_repeat = np.isclose(figures[others], figures[first], rtol=SAME_MIXING).all(axis=1)
            ranked = others[~(is_repeat & np.isfinite(figures[first]).all())]
        return kept

    def labels(self) -> list[str]:
        return [
            f"{variable.name}[{', '.join(names)}]" if names else str(variable.name)
            for variable in self.variables
            for names in itertools.product(*(self._names(dim) for dim in cell_dims(variable)))
        ]

    def spans(self) -> Iterator[tuple[Source, slice]]:
        """Each variable, and its rows of the table."""
        return zip(self.variables, map(slice, self._starts, self._starts[1:]), strict=True)

    @cached_property
    def kinds(self) -> Array:
        """The Kind of each quantity."""

        def find() -> Arrays:
            kinds = [kinds_of(self._trace, str(v.name), self.table[s]) for v, s in self.spans()]
            return {"kinds": np.concatenate(kinds)}

        return self._trace.memo.arrays(("kinds", self._var_names), find)["kinds"]
