"""Finds each channel's draws in a variable over channels, or in one variable for each."""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from pytest_mmm.errors import EvidenceError
from pytest_mmm.io.table import TIME_NAMES
from pytest_mmm.io.tiles import Dimensioned, average, cell_dims
from pytest_mmm.io.tiling import SAMPLE_DIMS
from pytest_mmm.model.labels import is_dated, labels_of, names_of
from pytest_mmm.model.shelf import Shelf
from pytest_mmm.model.values import ByGeo, Effect

PLACEHOLDER = "{channel}"
# Values by geo beyond this many are averaged to bound memory, unless geos are judged apart.
MAX_KEPT = 25_000_000


def is_sampled(variable: Dimensioned) -> bool:
    return set(SAMPLE_DIMS) <= set(variable.dims)


def channels_matching(group: xr.Dataset, pattern: str) -> list[str]:
    before, _, after = pattern.partition(PLACEHOLDER)
    shape = re.compile(f"{re.escape(before)}(.+){re.escape(after)}", re.DOTALL)
    return [match[1] for name in group.data_vars if (match := shape.fullmatch(str(name)))]


def is_named(variable: xr.DataArray, dim: Hashable) -> bool:
    return labels_of(variable, dim).inferred_type == "string"


def is_over_channels(dim: Hashable) -> bool:
    return any(word in str(dim).lower() for word in ("channel", "media"))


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


def _place_names(variable: xr.DataArray, places: Sequence[Hashable]) -> list[str]:
    return list(map("/".join, itertools.product(*(names_of(variable, dim) for dim in places))))


def by_place(cells: xr.DataArray) -> dict[str, Any]:
    """The value of each cell, by the name that an effect gives to that geo."""
    places = sorted(cells.dims, key=str)
    values = cells.transpose(*places).values.ravel().tolist()
    return dict(zip(_place_names(cells, places), values, strict=True))


def _each_effect(
    variable: xr.DataArray, channel: Hashable, name: str, per_geo: bool, one_of: int = 1
) -> list[Effect]:
    """One for each position along `channel`, averaged over dates."""
    others = [dim for dim in cell_dims(variable) if dim != channel]
    timeless = (
        d
        for d in others
        if str(d).lower() not in TIME_NAMES and not is_dated(labels_of(variable, d))
    )
    places = sorted(timeless, key=str)
    kept = math.prod(n for dim, n in variable.sizes.items() if dim in places or dim not in others)
    if kept > MAX_KEPT and not per_geo:
        places = []
    names = _place_names(variable, places)
    geos = {geo: position for position, geo in enumerate(names) if places}
    over = [dim for dim in others if dim not in places]
    dims = [dim for dim in (channel, *places) if dim in variable.dims]
    shelf = Shelf(average(variable, over) if over else variable, dims, one_of if places else 1)

    def effect(start: int) -> Effect:
        def read(geo: str) -> NDArray[Any]:
            return np.asarray(shelf.cells(start + geos[geo], start + geos[geo] + 1)[0])

        with np.errstate(all="ignore"):
            draws = shelf.cells(start, start + len(names)).mean(axis=0)
        return Effect(name, draws, ByGeo(geos, read) if geos else {})

    return [effect(position * len(names)) for position in range(variable.sizes.get(channel, 1))]


def from_vector(
    variable: xr.DataArray, channels: Sequence[str], name: str, per_geo: bool = False
) -> dict[str, Effect]:
    if not is_sampled(variable):
        return {}
    dim = channel_dim(variable, channels)
    found = _each_effect(variable, dim, name, per_geo)
    positions = channel_positions(variable, dim, channels)
    return {channel: found[i] for channel, i in positions.items()}


def from_pattern(
    group: xr.Dataset, pattern: str, channels: Sequence[str], per_geo: bool
) -> dict[str, Effect]:
    found = {}
    for channel in channels:
        name = pattern.replace(PLACEHOLDER, channel)
        if name in group.data_vars and is_sampled(group.variables[name]):
            [found[channel]] = _each_effect(group[name], None, name, per_geo, len(channels))
    return found
