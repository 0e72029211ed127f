"""Fits that are already in memory: ArviZ's objects, and models that hold one."""

from __future__ import annotations

from collections.abc import Mapping
from importlib import import_module
from typing import Any

import pandas as pd
import xarray as xr

from pytest_mmm.errors import TraceError, quietly
from pytest_mmm.hooks import hookimpl
from pytest_mmm.io.base import Fit, LazyGroups, lone_group
from pytest_mmm.io.opening import open_fit


def import_arviz() -> Any:
    """Only where it is needed: it takes longer to import than a gate takes to run."""
    with quietly():
        return import_module("arviz")


def fit_of(model: object, holder: str) -> Fit:
    """The fit that a model keeps in the attribute `holder`."""
    held = getattr(model, holder)
    if held is None:
        raise TraceError(f"This {type(model).__name__} has no posterior.", "Fit the model first.")
    return open_fit(held)


def _in_local_time(data: xr.Dataset) -> xr.Dataset:
    """Dates without their zone. xarray would hand them out in UTC, often a day early."""
    zoned = {
        name: (data[name].dims, index.tz_localize(None), data[name].attrs)
        for name, index in data.indexes.items()
        if isinstance(index, pd.DatetimeIndex) and index.tz
    }
    return data.assign_coords(zoned) if zoned else data


@hookimpl
def mmm_read(source: Any) -> Fit | None:
    if (fit := _held_in(source)) is None:
        return None
    return Fit(LazyGroups(fit.groups, lambda name: _in_local_time(fit.groups[name])), fit.attrs)


def _held_in(source: Any) -> Fit | None:
    if isinstance(source, xr.DataArray):
        source = source.to_dataset(name=source.name or "draws")
    if isinstance(source, xr.DataTree) and source.is_leaf and source.data_vars:
        if source.parent is not None:  # One group of a larger tree, which says what it is.
            return Fit({str(source.name): source.to_dataset()})
        source = source.to_dataset()
    if isinstance(source, xr.DataTree):
        return Fit(
            LazyGroups(source.children, lambda name: source[name].to_dataset()), source.attrs
        )
    if isinstance(source, xr.Dataset):
        return Fit({lone_group(_in_local_time(source)) or "posterior": source})
    if callable(getattr(source, "groups", None)):  # InferenceData
        return Fit({name: source[name] for name in source.groups()}, source.attrs or {})
    if isinstance(source, Mapping) and all(isinstance(v, xr.Dataset) for v in source.values()):
        groups = {name.strip("/"): data for name, data in source.items()}
        return Fit(groups, groups.pop("", xr.Dataset()).attrs)
    # Not getattr: a model's own `posterior` is a property, which raises until it is fitted.
    held = {k: v for k, v in getattr(source, "__dict__", {}).items() if isinstance(v, xr.Dataset)}
    if "posterior" in held:
        return Fit(held)
    return None


def to_arviz(groups: Mapping[str, xr.Dataset], attrs: Mapping[Any, Any]) -> Any:
    """ArviZ's own object: an InferenceData under 0.x, and a DataTree from 1.0."""
    arviz = import_arviz()
    if arviz.__version__.startswith("0."):
        known = import_module("arviz.data.inference_data").SUPPORTED_GROUPS_ALL
        data = arviz.InferenceData(**{n: g for n, g in groups.items() if n in known})
        data.attrs = dict(attrs)
        return data
    return xr.DataTree.from_dict({"/": xr.Dataset(attrs=dict(attrs)), **groups})
