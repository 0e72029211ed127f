"""A function of labelled draws, worked out only for the part that is read."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np
import xarray as xr

from pytest_mmm.io.lazy import lazy_array
from pytest_mmm.io.tiling import SAMPLE_DIMS
from pytest_mmm.model.grid import BLOCK_VALUES
from pytest_mmm.numerics import Array


def _in_parts(function: Callable[..., Array], arguments: list[Array]) -> Array:
    """A few draws at a time, because its temporary arrays can be many times their size."""
    shape = np.broadcast_shapes(*(values.shape for values in arguments))
    result, step = np.empty(shape), max(1, BLOCK_VALUES // max(1, math.prod(shape[1:])))
    with np.errstate(all="ignore"):
        for start in range(0, len(result), step):
            part = slice(start, start + step)
            result[part] = function(*(a[part] if len(a) > 1 else a for a in arguments))
    return result


def derived(name: str, function: Callable[..., Array], *arrays: xr.DataArray) -> xr.DataArray:
    """`function` works on each value apart. The result has the labels that the arrays share."""
    aligned = xr.align(*arrays, join="inner", copy=False)
    sizes = {dim: size for array in aligned for dim, size in array.sizes.items()}
    # Draws come first, to be split along.
    dims = list(dict.fromkeys([*(dim for dim in SAMPLE_DIMS[::-1] if dim in sizes), *sizes]))

    chunks = max(aligned, key=lambda array: array.size).encoding.get("preferred_chunks")

    def evaluate(cut: dict[Hashable, slice]) -> Array:
        parts = (array.variable.isel(cut, missing_dims="ignore") for array in aligned)
        loaded = (xr.Variable(part.dims, np.asarray(part.values, float)) for part in parts)
        return _in_parts(function, [np.atleast_1d(part.set_dims(dims).values) for part in loaded])

    def read(key: tuple[Any, ...]) -> Array:
        box = [at if isinstance(at, slice) else slice(at, at + 1) for at in key]
        cut = dict(zip(dims, box, strict=True))
        places = {dim: range(sizes[dim])[at] for dim, at in cut.items()}
        values = np.empty([len(own) for own in places.values()])
        if values.size > BLOCK_VALUES and "chain" in cut and (chunks or {}).get("chain", 1) == 1:
            # Its arguments, all at once, would take several times the room of the result.
            by_chain = np.split(values, len(places["chain"]), dims.index("chain"))
            for chain, own in zip(places["chain"], by_chain, strict=True):
                own[:] = evaluate(cut | {"chain": slice(chain, chain + 1)})
        else:
            values = evaluate(cut)
        return np.asarray(values[tuple(slice(None) if isinstance(at, slice) else 0 for at in key)])

    variable = xr.Variable(dims, lazy_array(tuple(sizes[d] for d in dims), np.dtype(float), read))
    labels = {
        dim: a.variable for array in aligned for dim, a in array.coords.items() if dim in dims
    }
    result = xr.DataArray(variable, labels, name=name)
    result.encoding["preferred_chunks"] = chunks
    return result
