"""Finds each channel's draws in a variable over channels, or in one variable for each."""

from __future__ import annotations

import itertools
import re
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from pytest_mmm.blocks import SAMPLE_DIMS, Dimensioned, average, cell_dims
from pytest_mmm.errors import EvidenceError
from pytest_mmm.layouts.base import Effect
from pytest_mmm.layouts.labels import is_dated, labels_of, names_of
from pytest_mmm.readers.table import TIME_NAMES

PLACEHOLDER = "{channel}"


def is_sampled(variable: Dimensioned) -> bool:
    return set(SAMPLE_DIMS) <= set(variable.dims)


def channels_matching(group: xr.Dataset, pattern: str) -> list[str]:
    before, _, after = pattern.partition(PLACEHOLDER)
    shape = re.compile(f"{re.escape(before)}(.+){re.escape(after)}", re.DOTALL)
    return [match[1] for name in group.data_vars if (match := shape.fullmatch(str(name)))]


def is_named(variable: xr.DataArray, dim: Hashable) -> bool:
    return labels_of(variable, dim).inferred_type == "string"


def channel_dim(variable: xr.DataArray, channels: Sequence[str]) -> Hashable:
    dims = cell_dims(variable)
    for candidates in (
        [d for d in dims if is_named(variable, d) and set(names_of(variable, d)) & set(channels)],
        [d for d in dims if "channel" in str(d).lower()],
        dims,
        [d for d in dims if variable.sizes[d] == len(channels)],
    ):
        if len(candidates) == 1:
            return candidates[0]
    raise EvidenceError(
        f"It is unclear which dimension of {variable.name}, {tuple(dims)}, holds the channels.",
        f"Name that dimension 'channel', or declare a pattern such as 'beta_{PLACEHOLDER}'.",
    )


def channel_positions(
    variable: xr.DataArray, dim: Hashable, channels: Sequence[str]
) -> dict[str, int]:
    """By label where there are names. Numbered cells take `channels` in ascending order."""
    names = names_of(variable, dim)
    if len(set(names)) < len(names):
        raise EvidenceError(f"{variable.name} repeats a label of {dim}.", "Make the labels unique.")
    if is_named(variable, dim) or set(names) == set(channels):
        return {name: position for position, name in enumerate(names)}
    if len(names) != len(channels):
        raise EvidenceError(
            f"{variable.name} has {len(names)} unnamed cells for {len(channels)} channels.",
            "List one name for each, in order, as channels in [tool.mmm.model].",
        )
    return dict(zip(channels, np.argsort(labels_of(variable, dim)).tolist(), strict=True))


def _reduced(
    variable: xr.DataArray, channel: Hashable, per_geo: bool
) -> tuple[xr.DataArray, tuple[str, ...]]:
    """Averaged over dates, and over geos unless they are judged apart."""
    others = [dim for dim in cell_dims(variable) if dim != channel]
    places = [
        dim
        for dim in others
        if per_geo and str(dim).lower() not in TIME_NAMES and not is_dated(labels_of(variable, dim))
    ]
    places.sort(key=str)
    geos = map("/".join, itertools.product(*(names_of(variable, dim) for dim in places)))
    mean = average(variable, [dim for dim in others if dim not in places])
    return mean.transpose(..., *SAMPLE_DIMS, *places), tuple(geos) if places else ()


def _effect(name: str, draws: xr.DataArray | NDArray[Any], geos: tuple[str, ...]) -> Effect:
    values = np.asarray(draws)
    return Effect(name, values.reshape(*values.shape[:2], -1) if geos else values, geos)


def from_vector(
    variable: xr.DataArray, channels: Sequence[str], name: str, per_geo: bool
) -> dict[str, Effect]:
    if not is_sampled(variable):
        return {}
    dim = channel_dim(variable, channels)
    mean, geos = _reduced(variable, dim, per_geo)
    values = mean.values
    positions = channel_positions(variable, dim, channels)
    return {channel: _effect(name, values[i], geos) for channel, i in positions.items()}


def from_pattern(
    group: xr.Dataset, pattern: str, channels: Sequence[str], per_geo: bool
) -> dict[str, Effect]:
    names = {channel: pattern.replace(PLACEHOLDER, channel) for channel in channels}
    return {
        channel: _effect(name, *_reduced(group[name], None, per_geo))
        for channel, name in names.items()
        if name in group.data_vars and is_sampled(group[name])
    }
