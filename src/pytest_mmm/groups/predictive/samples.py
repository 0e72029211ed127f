"""Which stored predictions are the fit, and which are for later dates."""

from __future__ import annotations

from contextlib import suppress

import xarray as xr

from pytest_mmm.errors import MissingEvidence
from pytest_mmm.groups.predictive.pairing import as_chains
from pytest_mmm.model.labels import is_dated, labels_of, time_dim
from pytest_mmm.model.layout import Layout
from pytest_mmm.numerics import Array
from pytest_mmm.text import sentence


def is_later(layout: Layout, array: xr.DataArray) -> tuple[str, Array] | None:
    """The array's dimension of dates, and which lie after the training data, if any do."""
    with suppress(MissingEvidence):
        target = layout.observations.target()
        own, trained = time_dim(array), time_dim(target)
        if own is None or trained is None:
            return None
        dates, known = labels_of(array, own), labels_of(target, trained)
        if is_dated(dates) and is_dated(known) and (later := dates > known.max()).any():
            return str(own), later
    return None


def later_part(layout: Layout, array: xr.DataArray) -> xr.DataArray | None:
    found = is_later(layout, array)
    return None if found is None else array.isel({found[0]: found[1]})


def of_the_fit(layout: Layout) -> xr.DataArray:
    """The stored predictions for the training inputs."""
    draws = as_chains(layout.observations.predictions())
    remedy = sentence(layout.advice.predictive)
    if later := is_later(layout, draws):
        draws, target = draws.isel({later[0]: ~later[1]}), layout.observations.target()
        if draws.sizes[later[0]] < target.sizes[time_dim(target)]:
            raise MissingEvidence(
                "The stored predictions are for later dates than the fit.", remedy
            )
    if not layout.observations.predicts_the_training_inputs():
        raise MissingEvidence("The stored predictions are for other inputs than the fit's.", remedy)
    return draws
