"""Pairs each observation with exactly one prediction, by label, in the target's units."""

from __future__ import annotations

import math
from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from pytest_mmm.errors import EvidenceError
from pytest_mmm.io.tiles import average, cell_dims
from pytest_mmm.io.tiling import SAMPLE_DIMS
from pytest_mmm.model.labels import label_text, labels_of
from pytest_mmm.model.values import Scaling
from pytest_mmm.numerics import Array
from pytest_mmm.text import listing, number

REMEDY = "Predict for exactly the observed rows, with the same labels on both."
DRAW_DIMS = {*SAMPLE_DIMS, "sample"}
# Stored values are on a scale if that puts them within this factor of the target's size.
_SAME_SIZE = 2.0


class Pair(NamedTuple):
    """`observed` is in target units, and in the order of the cells of `draws`."""

    draws: xr.DataArray
    observed: xr.DataArray
    scaling: Scaling
    draws_are_scaled: bool


def as_chains(draws: xr.DataArray) -> xr.DataArray:
    """Draws along chain and draw, however they were stacked."""
    along = [dim for dim in draws.dims if dim in DRAW_DIMS]
    if not along or not all(draws.sizes[dim] for dim in along):
        raise EvidenceError(
            "The predictions have no draws.", "Give them a draw or sample dimension."
        )
    if len(along) > 1:
        return draws
    stacked = [
        name for name, coord in draws.coords.items() if along[0] in coord.dims or name in DRAW_DIMS
    ]
    return draws.drop_vars(stacked).rename({along[0]: "draw"}).expand_dims("chain")


def _labels(array: xr.DataArray, dim: Hashable, side: str) -> pd.Index[Any]:
    if dim not in array.coords:
        raise EvidenceError(f"The {side}' dimension {dim} has no labels.", REMEDY)
    labels = labels_of(array, dim)
    if labels.to_frame().isna().to_numpy().any():
        raise EvidenceError(f"The {side} have a null label in {dim}.", REMEDY)
    if not labels.is_unique:
        repeated = label_text(labels[labels.duplicated()][0])
        raise EvidenceError(f"The {side} repeat the label {repeated} in {dim}.", REMEDY)
    return labels


def aligned(draws: xr.DataArray, observed: xr.DataArray) -> xr.DataArray:
    """The observations, reordered to the predictions' cells. Nothing is broadcast."""
    dims = cell_dims(draws)
    if odd := set(dims) ^ set(observed.dims):
        cause = (
            "Only one of predictions and observations has the dimension "
            f"{listing(sorted(map(str, odd)))}."
        )
        raise EvidenceError(cause, REMEDY)
    if not observed.size:
        raise EvidenceError("There are no observations.", REMEDY)
    if not {draws.dtype.kind, observed.dtype.kind} <= set("biuf"):
        raise EvidenceError("Predictions and observations must be numbers.", REMEDY)
    values = observed.transpose(*dims).values.astype(float)
    for axis, dim in enumerate(dims):
        wanted, held = _labels(draws, dim, "predictions"), _labels(observed, dim, "observations")
        for own, other, lacking in ((held, wanted, "prediction"), (wanted, held, "observation")):
            if lone := [label_text(label) for label in own[other.get_indexer(own) < 0]]:
                raise EvidenceError(
                    f"There is no {lacking} for {dim} {listing(lone, most=3)}.", REMEDY
                )
        values = values.take(held.get_indexer(wanted), axis)
    return xr.DataArray(values, {dim: draws[dim].variable for dim in dims}, dims)


def scale_by_cell(scaling: Scaling, cells: xr.DataArray) -> Array:
    """The scale of each of the cells, flattened."""
    scale = scaling.scale
    try:
        scale = scale.sel({dim: cells[dim].values for dim in scale.dims})
    except KeyError:
        raise EvidenceError("The target's scale is not known for every geo.", REMEDY) from None
    return np.asarray(scale.variable.set_dims(dict(cells.sizes)).values).ravel()


def _size(values: Array) -> float:
    finite = values[np.isfinite(values)]
    return float(abs(finite).mean()) if finite.size else math.nan


def scales_that_fit(stored: xr.DataArray, target: xr.DataArray, scaling: Scaling) -> list[bool]:
    """Which of "scaled" (True) and "in target units" (False) give `stored` the target's size."""
    flat, size = stored.values.ravel(), _size(target.values)
    with np.errstate(all="ignore"):
        readings = {False: flat, True: scaling.to_target(flat, scale_by_cell(scaling, stored))}
    return [
        scaled
        for scaled, v in readings.items()
        if size / _SAME_SIZE <= _size(v) <= size * _SAME_SIZE
    ]


def pair(
    draws: xr.DataArray, observed: xr.DataArray, scaling: Scaling, scaled: bool | None
) -> Pair:
    """`scaled` says whether the draws are on the model's scale; None leaves it to their size."""
    draws = as_chains(draws)
    observed = aligned(draws, observed)
    if scaled is None and not scaling.is_identity:
        means = average(draws.isel(chain=slice(1), draw=slice(100)), []).mean(SAMPLE_DIMS)
        fitting = scales_that_fit(means, observed, scaling)
        if len(fitting) != 1:
            raise EvidenceError(
                "The predictions' scale can't be established: their size is "
                f"{number(_size(means.values))} "
                f"and the target's {number(_size(observed.values))}, which fits "
                f"{'both' if fitting else 'neither'} of the model's scale and the target's units.",
                "Sample the predictions again from this fit, and save them unchanged.",
            )
        scaled = fitting[0]
    return Pair(draws, observed, scaling, bool(scaled))
