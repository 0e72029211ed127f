"""Finds predictions and observations that the model wasn't fitted on."""

from __future__ import annotations

import itertools
import os
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

import numpy as np
import pandas as pd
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
from pytest_mmm.groups.predictive.samples import later_part
from pytest_mmm.io.base import Fit
from pytest_mmm.io.opening import open_fit
from pytest_mmm.io.table import SUFFIXES, InputTable, read_table
from pytest_mmm.model import tabular
from pytest_mmm.model.labels import is_dated, labels_of, time_dim
from pytest_mmm.model.layout import Layout
from pytest_mmm.model.trace import Trace

_GIVE_OBSERVATIONS = (
    "Save them as observed_data beside the predictions, or pass a table of them, as holdout or "
    "with --mmm-data."
)


def predictions_first(one: object, other: object) -> tuple[xr.DataArray, xr.DataArray]:
    if not (isinstance(one, xr.DataArray) and isinstance(other, xr.DataArray)):
        raise EvidenceError(
            "Predictions and observations must be labelled.", "Give two DataArrays."
        )
    swapped = set(other.dims) & DRAW_DIMS and not set(one.dims) & DRAW_DIMS
    return (other, one) if swapped else (one, other)


def _in_table(layout: Layout, table: InputTable, draws: xr.DataArray) -> xr.DataArray:
    columns = [name for name in layout.observations.target_columns() if table.find(name)]
    if not columns:
        cause = f"It is unclear which column of {table.label} is the target."
        raise MissingEvidence(cause, "Name it as target in [tool.mmm.model].")
    return tabular.observations(table, columns[0], draws)


def _observations(layout: Layout, fit: Fit, draws: xr.DataArray) -> Iterator[xr.DataArray]:
    """Wherever they may be, the likeliest place first."""
    prefixes = (
        ("predictions_",) if fit is layout.fit else ("predictions_", "", "posterior_predictive_")
    )
    observed = (layout.observations.predicted_in(fit.group(f"{p}observed_data")) for p in prefixes)
    names = [name for known in conventions() for name in known.constant_targets]
    constant = (fit.group(f"{p}constant_data").get(name) for p in prefixes for name in names)
    for found in itertools.chain(observed, constant):
        # A library that is given no target to predict for fills it with zeros.
        if found is not None and found.values.any():
            yield found
    if (later := layout.observations.later_observations()) is not None:
        yield later
    if layout.table is not None:
        yield _in_table(layout, layout.table, draws)


def _on_observed_dates(
    layout: Layout, draws: xr.DataArray, observed: xr.DataArray
) -> tuple[xr.DataArray, xr.DataArray]:
    """Of predictions that go on past the training data, only the later, observed dates count."""
    if (later := later_part(layout, draws)) is None:
        return draws, observed
    if (known := later_part(layout, observed)) is None:
        raise MissingEvidence(
            "No observations are given for the predicted dates after the fit.", _GIVE_OBSERVATIONS
        )
    own, other = time_dim(later), time_dim(known)
    is_observed = labels_of(later, own).isin(labels_of(known, other))
    return (later.isel({own: is_observed}) if is_observed.any() else later), known


def _paired(
    layout: Layout, draws: xr.DataArray, observed: xr.DataArray, scaled: bool | None
) -> Pair:
    draws, scaling = as_chains(draws), layout.observations.scaling()
    draws, observed = _on_observed_dates(layout, draws, observed)
    observed = aligned(draws, observed)
    if not scaling.is_identity and scales_that_fit(
        observed, layout.observations.target(), scaling
    ) == [True]:
        values = scaling.to_target(observed.values.ravel(), scale_by_cell(scaling, observed))
        observed = observed.copy(data=values.reshape(observed.shape))
    return pair(draws, observed, scaling, scaled)


def _given_apart(trace: Trace, predicted: object, observed: object) -> Pair:
    layout = trace.layout
    if isinstance(predicted, xr.Dataset):
        predicted = layout.observations.predicted_in(predicted)
    if isinstance(predicted, xr.DataArray) and isinstance(
        observed, pd.DataFrame | str | os.PathLike
    ):
        observed = _in_table(layout, read_table(observed, trace.policy.table), as_chains(predicted))
    return _paired(layout, *predictions_first(predicted, observed), scaled=None)


@contextmanager
def opened(trace: Trace, source: object) -> Iterator[Pair]:
    """`source` is predictions with observations, a saved fit, a table of observations, or None."""
    is_table = isinstance(source, str) and Path(source).suffix.lower() in SUFFIXES
    with ExitStack() as files:
        try:
            if isinstance(source, tuple):
                paired = _given_apart(trace, *source)
            elif source is None or is_table or isinstance(source, pd.DataFrame):
                table = None if source is None else read_table(source, trace.policy.table)
                trace.stamps.update(table.stamps if table else {})
                paired = _find(trace, trace.fit, table)
            else:
                fit = files.enter_context(closing(open_fit(source)))
                trace.stamps.update(fit.stamps)
                paired = _find(trace, fit, None)
        except MissingEvidence as lack:
            # Predictions that nobody declared may be a forecast. A declared holdout must be whole.
            raise (lack if source is None else EvidenceError(lack.cause, lack.remedy)) from None
        yield paired


def _predictions(trace: Trace, fit: Fit) -> xr.DataArray:
    layout, remedy = trace.layout, "Predict the test period before saving."
    names = ["predictions", "posterior_predictive"]
    if fit is not trace.fit and len(fit.groups) == 1:
        names += fit.groups
    for name in names:
        if (draws := layout.observations.predicted_in(fit.group(name))) is None:
            continue
        is_the_fit = fit is trace.fit and name != "predictions"
        if not is_the_fit or later_part(layout, as_chains(draws)) is not None:
            return as_chains(draws)
    if fit is trace.fit:
        raise MissingEvidence(f"{trace.label} has no predictions for dates after the fit.", remedy)
    raise MissingEvidence("The holdout has no predictions.", remedy)


def _find(trace: Trace, fit: Fit, table: InputTable | None) -> Pair:
    layout, draws = trace.layout, _predictions(trace, fit)
    scaled = layout.observations.predictions_are_scaled(draws) if fit is layout.fit else None
    faults: list[EvidenceError] = []
    for observed in (
        [_in_table(layout, table, draws)] if table else _observations(layout, fit, draws)
    ):
        try:
            if observed.size:
                return _paired(layout, draws, observed, scaled)
        except EvidenceError as fault:
            faults.append(fault)
    faults.sort(key=lambda fault: isinstance(fault, MissingEvidence))
    lack = MissingEvidence(
        "The holdout has no observations on the predicted dates.", _GIVE_OBSERVATIONS
    )
    raise faults[0] if faults else lack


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
