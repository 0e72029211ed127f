"""Which dimensions mean time and place, and their labels in one comparable form."""

from __future__ import annotations

import re
from collections.abc import Hashable, Sequence
from functools import lru_cache
from typing import Any

import pandas as pd
import xarray as xr

from pytest_mmm.errors import EvidenceError
from pytest_mmm.io.table import GEO_NAMES, TIME_NAMES
from pytest_mmm.io.tiles import cell_dims

SAVE_AS_SAMPLED = "Save the fit whole, as it was sampled."

_ZONE = r"(?:Z|[+-]\d\d:?\d\d)"
_ISO_DATE = rf"\d{{4}}-\d\d-\d\d(?:[ T]\d\d:\d\d[\d:.]*{_ZONE}?)?"
_IS_DATE = re.compile(_ISO_DATE).fullmatch


@lru_cache(maxsize=16)
def _as_dates(texts: tuple[object, ...]) -> pd.DatetimeIndex | None:
    """Kept, because every variable over time has the same labels."""
    if not all(_IS_DATE(str(text)) for text in texts):
        return None
    local = [re.sub(f"{_ZONE}$", "", str(text)) for text in texts]
    return pd.to_datetime(local, format="ISO8601", errors="coerce").as_unit("ns")


def comparable(labels: pd.Index[Any]) -> pd.Index[Any]:
    """Dates of any dtype or unit as one kind of index. Other labels as they are.

    A zone is dropped, not converted, so that local midnight stays on its calendar date.
    """
    kind = labels.inferred_type
    if kind == "bytes":
        return comparable(labels.str.decode("utf-8"))
    if isinstance(labels, pd.PeriodIndex):
        labels = labels.to_timestamp()
    elif kind == "string" and (dates := _as_dates(tuple(labels.tolist()))) is not None:
        return dates.rename(labels.name)
    elif kind in ("date", "datetime"):
        labels = pd.DatetimeIndex([pd.Timestamp(label).tz_localize(None) for label in labels])
    if isinstance(labels, pd.DatetimeIndex) and labels.dtype != "datetime64[ns]":
        return labels.tz_localize(None).as_unit("ns")
    return labels


def labels_of(array: xr.DataArray | xr.Dataset, dim: Hashable) -> pd.Index[Any]:
    """The dimension's labels, or its positions where it has none."""
    index = array.xindexes.get(dim)
    return comparable(array[dim].to_index() if index is None else index.to_pandas_index())


def names_of(array: xr.DataArray | xr.Dataset, dim: Hashable) -> list[str]:
    return [label_text(label) for label in labels_of(array, dim).tolist()]


def position_of(label: str, labels: Sequence[str], name: Hashable, dim: str) -> int:
    """Among the labels that the variable `name` has along `dim`."""
    if label not in labels:
        raise EvidenceError(f"{name} has no {dim} {label!r}.", SAVE_AS_SAMPLED)
    return labels.index(label)


def label_text(label: object) -> str:
    if isinstance(label, pd.Timestamp):
        return label.isoformat().removesuffix("T00:00:00")
    return str(label)


def is_dated(labels: pd.Index[Any]) -> bool:
    return isinstance(labels, pd.DatetimeIndex)


def time_dim(array: xr.DataArray, besides: Hashable = None) -> Hashable | None:
    """The dimension of dates, or one named like time, or the only one that isn't a place."""
    dims = [d for d in cell_dims(array) if d != besides and str(d).lower() not in GEO_NAMES]
    dated = [dim for dim in dims if is_dated(labels_of(array, dim))]
    named = [dim for dim in dims if str(dim).lower() in TIME_NAMES]
    return next(iter(dated or named or (dims if len(dims) == 1 else [])), None)
