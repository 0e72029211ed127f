"""Which of the posterior's variables belong to the channels, and so get no benefit of the doubt."""

from __future__ import annotations

from contextlib import suppress

import numpy as np
import xarray as xr

from pytest_mmm.errors import EvidenceError
from pytest_mmm.io.table import TIME_NAMES
from pytest_mmm.io.tiles import cell_dims
from pytest_mmm.model.coefficients import STEM
from pytest_mmm.model.effects import is_over_channels
from pytest_mmm.model.labels import is_dated, labels_of, names_of
from pytest_mmm.model.trace import Trace
from pytest_mmm.model.values import Effect


def is_series(variable: xr.DataArray) -> bool:
    return any(
        str(dim).lower() in TIME_NAMES or is_dated(labels_of(variable, dim))
        for dim in cell_dims(variable)
    )


def channel_effects(trace: Trace) -> dict[str, Effect]:
    """Empty where they can't be told. The checks that need them say why."""

    def find() -> dict[str, Effect]:
        with suppress(EvidenceError):
            return trace.layout.effects(trace.posterior)
        return {}

    return trace.memo.get("effects to converge", find)


def holds_effects(trace: Trace, name: str) -> bool:
    """Where the effects can't be told, whatever is named like a coefficient may hold them."""
    if effects := channel_effects(trace):
        return any(effect.name == name for effect in effects.values())
    return name == trace.layout.declared.effect or name.lower().startswith(STEM)


def must_be_defined(trace: Trace, name: str) -> bool:
    """Whether the model's answers are made from it. No input leaves those without a value."""
    declared = trace.layout.declared
    return (
        name in {*trace.layout.find_free_parameters(), declared.contribution, declared.expected}
        or "contribution" in name.lower()
        or holds_effects(trace, name)
        or not all(np.isfinite(effect.draws).all() for effect in channel_effects(trace).values())
    )


def shapes_effects(trace: Trace, name: str) -> bool:
    """Whether it holds the effects, or is a parameter by channel that they may be made from."""
    variable, channels = trace.posterior[name], channel_effects(trace).keys()
    is_by_channel = any(
        is_over_channels(dim) or channels & set(names_of(variable, dim))
        for dim in cell_dims(variable)
    )
    return holds_effects(trace, name) or (is_by_channel and not is_series(variable))
