"""Puts into words and a few numbers what a fit says about its own model."""

from __future__ import annotations

import itertools
import math
from contextlib import suppress

import numpy as np
import xarray as xr

from pytest_mmm.baseline.snapshot import Description
from pytest_mmm.errors import EvidenceError
from pytest_mmm.io.table import TIME_NAMES
from pytest_mmm.io.tiles import cell_count, cell_dims
from pytest_mmm.io.tiling import SAMPLE_DIMS
from pytest_mmm.model.effects import is_sampled
from pytest_mmm.model.labels import is_dated, labels_of, names_of
from pytest_mmm.model.trace import Trace
from pytest_mmm.text import number

_QUANTILES = np.array([0.1, 0.5, 0.9])
# Two ranges of this many standard errors fail to meet by chance about once in 100,000 times.
_ERRORS = 3.1
_MIN_DRAWS = 50
# Larger variables are by geo or period, and follow from the small ones.
_MAX_CELLS_IN_A_VARIABLE = 64
_MAX_CELLS = 400


def _lift_tests(trace: Trace) -> dict[str, list[str]]:
    """Those that the model was calibrated with. One that is only declared moves nothing."""
    found: dict[str, list[str]] = {}
    with suppress(EvidenceError):  # The check of lift tests says what is wrong with them.
        for test in trace.lift_tests:
            result = f"{number(test.found)} ± {number(test.std_error)}"
            found.setdefault(test.channel, []).append(f"{test.measure}: {result}")
    return {channel: sorted(found[channel]) for channel in sorted(found)}


def describe(trace: Trace) -> Description:
    layout = trace.layout
    priors = layout.find_stated_priors()
    settings = layout.find_settings() | {f"prior of {name}": text for name, text in priors.items()}
    return Description(
        settings=dict(sorted(settings.items())),
        controls=None if layout.controls is None else sorted(layout.controls),
        lift_tests=_lift_tests(trace),
        variables=[] if priors else sorted(map(str, layout.posterior.data_vars)),
    )


def _is_small(variable: xr.DataArray) -> bool:
    if not is_sampled(variable) or cell_count(variable) > _MAX_CELLS_IN_A_VARIABLE:
        return False
    return variable.dtype.kind == "f" and not any(
        str(dim).lower() in TIME_NAMES or is_dated(labels_of(variable, dim))
        for dim in cell_dims(variable)
    )


def prior_quantiles(trace: Trace) -> dict[str, list[tuple[float, float]]]:
    """Where the save doesn't state its priors, their draws show which of them changed."""
    layout = trace.layout
    found: dict[str, list[tuple[float, float]]] = {}
    if layout.find_stated_priors():
        return found
    for name in sorted(layout.prior.data_vars, key=str):
        variable = layout.prior[name]
        if len(found) >= _MAX_CELLS or not _is_small(variable):
            continue
        dims, size = cell_dims(variable), math.prod(variable.sizes[dim] for dim in SAMPLE_DIMS)
        draws = variable.transpose(*SAMPLE_DIMS, *dims).values.reshape(size, -1)
        if size < _MIN_DRAWS or not np.isfinite(draws).all():
            continue
        error = _ERRORS * np.sqrt(_QUANTILES * (1 - _QUANTILES) / size)
        low, high = np.quantile(draws, np.clip([_QUANTILES - error, _QUANTILES + error], 0, 1), 0)
        for cell, labels in enumerate(itertools.product(*(names_of(variable, d) for d in dims))):
            label = f"{name}[{', '.join(labels)}]" if labels else str(name)
            found[label] = list(zip(low[:, cell].tolist(), high[:, cell].tolist(), strict=True))
    return dict(sorted(found.items()))
