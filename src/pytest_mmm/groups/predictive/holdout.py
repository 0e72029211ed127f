"""Finds predictions and observations that the model wasn't fitted on."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import numpy as np
import xarray as xr

from pytest_mmm.conventions import conventions
from pytest_mmm.errors import EvidenceError, MissingEvidence
from pytest_mmm.groups.predictive.pairing import (
    DRAW_DIMS,
    Pair,
    aligned,
    as_chains,
    pair,
    scale_by_cell,
    scales_that_fit,
)
from pytest_mmm.io.base import Fit
from pytest_mmm.io.opening import open_fit
from pytest_mmm.io.table import InputTable, read_table
from pytest_mmm.model import tabular
from pytest_mmm.model.labels import is_dated, labels_of
from pytest_mmm.model.layout import Layout
from pytest_mmm.model.trace import Trace

TABLES = (".csv", ".tsv", ".txt", ".parquet")


def predictions_first(one: xr.DataArray, other: xr.DataArray) -> tuple[xr.DataArray, xr.DataArray]:
    if not (isinstance(one, xr.DataArray) and isinstance(other, xr.DataArray)):
        raise EvidenceError(
            "Predictions and observations must be labelled.", "Give two DataArrays."
        )
    swapped = set(other.dims) & DRAW_DIMS and not set(one.dims) & DRAW_DIMS
    return (other, one) if swapped else (one, other)


def _observations(
    layout: Layout, fit: Fit, table: InputTable | None, draws: xr.DataArray
) -> Iterator[xr.DataArray]:
    is_apart = fit is not layout.fit
    prefixes = ("predictions_", "") if is_apart else ("predictions_",)
    observed = (layout.observations.predicted_in(fit.group(f"{p}observed_data")) for p in prefixes)
    names = [name for known in conventions() for name in known.constant_targets]
    constant = (fit.group(f"{p}constant_data").get(name) for p in prefixes for name in names)
    for found in itertools.chain(observed, constant):
        # A library that is given no target to predict for fills it with zeros.
        if found is not None and found.values.any():
            yield found
    if table is not None:
        columns = [name for name in layout.observations.target_columns() if table.find(name)]
        if not columns:
            cause = f"It is unclear which column of {table.label} is the target."
            raise EvidenceError(cause, "Name it as target in [tool.mmm.model].")
        yield tabular.observations(table, columns[0], draws)


def _paired(
    layout: Layout, draws: xr.DataArray, observed: xr.DataArray, scaled: bool | None
) -> Pair:
    draws, scaling = as_chains(draws), layout.observations.scaling()
    observed = aligned(draws, observed)
    if not scaling.is_identity and scales_that_fit(
        observed, layout.observations.target(), scaling
    ) == [True]:
        values = scaling.to_target(observed.values.ravel(), scale_by_cell(scaling, observed))
        observed = observed.copy(data=values.reshape(observed.shape))
    return pair(draws, observed, scaling, scaled)


@contextmanager
def opened(trace: Trace, source: object) -> Iterator[Pair]:
    """`source` is two labelled arrays, a saved fit, a table of observations, or None."""
    if isinstance(source, tuple):
        yield _paired(trace.layout, *predictions_first(*source), scaled=None)
    elif source is None or (isinstance(source, str) and Path(source).suffix.lower() in TABLES):
        yield _find(trace, trace.fit, source)
    else:
        with closing(open_fit(source)) as fit:
            trace.stamps.update(fit.stamps)
            yield _find(trace, fit, source)


def _find(trace: Trace, fit: Fit, source: object) -> Pair:
    layout, is_table = trace.layout, fit is trace.fit and source is not None
    names = ["predictions"] if fit is layout.fit else ["predictions", "posterior_predictive"]
    absent = MissingEvidence if source is None else EvidenceError
    found = [
        draws
        for name in names
        if (draws := layout.observations.predicted_in(fit.group(name))) is not None
    ]
    if not found:
        where = trace.label if fit is layout.fit else "The holdout"
        raise absent(f"{where} has no predictions group.", "Save the holdout's predictions in one.")
    table = read_table(source, trace.policy.table) if is_table else layout.table
    scaled = layout.observations.predictions_are_scaled(found[0]) if fit is layout.fit else None
    faults: list[EvidenceError] = []
    for observed in _observations(layout, fit, table, found[0]):
        if source is None and not observed.size:
            continue  # The table ends before the predictions begin: they are a forecast.
        try:
            return _paired(layout, found[0], observed, scaled)
        except EvidenceError as fault:
            faults.append(fault)
    remedy = (
        "Save them as observed_data beside the predictions, or name a table of them as holdout."
    )
    raise faults[0] if faults else absent("The holdout has no observations.", remedy)


def seen_in_training(trace: Trace, holdout: Pair) -> int:
    """How many of the holdout's observations have the labels of a training observation."""
    with suppress(MissingEvidence):
        target, held = trace.layout.observations.target(), holdout.observed
        if set(target.dims) == set(held.dims) and any(
            is_dated(labels_of(held, d)) for d in held.dims
        ):
            return int(
                np.prod([labels_of(held, d).isin(labels_of(target, d)).sum() for d in held.dims])
            )
    return 0
