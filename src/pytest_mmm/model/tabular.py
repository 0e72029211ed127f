"""Takes from a user's table what the trace doesn't hold."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import pandas as pd
import xarray as xr

from pytest_mmm.errors import EvidenceError, MmmError
from pytest_mmm.io.table import InputTable
from pytest_mmm.io.tiles import cell_count, cell_dims
from pytest_mmm.model.labels import is_dated, labels_of, names_of, time_dim
from pytest_mmm.model.values import Inputs

USUAL_TARGETS = ("sales", "y", "revenue", "kpi", "conversions", "target")


def regressors(table: InputTable, target: str | None = None) -> list[str]:
    """Every column of numbers except the target's."""
    targets = {table.find(name) for name in ([target] if target else USUAL_TARGETS)}
    return [name for name in table.columns if name not in targets and table.is_numeric(name)]


def _column_of(table: InputTable, channel: str) -> str:
    return table.find(channel) or table.find(f"{channel}_spend") or channel


def inputs(table: InputTable, variables: Sequence[str]) -> Inputs:
    table.require_periods()
    columns = {name: table.numbers(_column_of(table, name)) for name in variables}
    dates = None
    with suppress(MmmError):  # Whatever needs the dates says what is wrong with them.
        dates = table.dates()
    return Inputs(columns, table.geos(), dates)


def spend(table: InputTable, channels: Sequence[str]) -> pd.DataFrame:
    columns = {c: table.numbers(table.find(f"{c}_spend") or c) for c in channels}
    return pd.DataFrame(columns, index=table.dates()).groupby(level=0).sum()


def periods(table: InputTable, numbers: pd.Index[Any]) -> pd.Index[Any]:
    """Dates for numbered periods, where the table has exactly as many."""
    dates = table.dates()
    order, distinct = pd.factorize(numbers, sort=True)
    if dates is not None and dates.nunique() == len(distinct):
        return dates.unique().sort_values()[order]
    return dates[order] if dates is not None and len(dates) == len(distinct) else numbers


def observations(table: InputTable, column: str, like: xr.DataArray) -> xr.DataArray:
    """A column labelled as the predictions `like` are: by date and geo, or else row by row."""
    values, dims, by_time = table.numbers(column), cell_dims(like), time_dim(like)
    dates = table.dates()
    if by_time is None or not is_dated(labels_of(like, by_time)) or dates is None:
        if len(dims) != 1 or cell_count(like) != len(table):
            raise EvidenceError(
                f"{table.label} has {len(table):,} rows for {cell_count(like):,} predictions.",
                "Give one row for each prediction, or label both with dates.",
            )
        labels = labels_of(like, dims[0]).sort_values()
        if dates is not None and dates.is_unique:
            values = values[dates.argsort()]
        return xr.DataArray(values, {dims[0]: labels.to_numpy()}, dims)
    keys: dict[Any, Any] = {by_time: dates}
    for dim in dims:
        if dim != by_time:
            spelt = dict(zip(names_of(like, dim), like[dim].values, strict=True))
            keys[dim] = [
                spelt.get(text, text)
                for text in table.texts(table.find(str(dim)) or table.geo_column or str(dim))
            ]
    rows = pd.DataFrame(keys).assign(_observed=values)[dates.isin(labels_of(like, by_time))]
    observed = rows.set_index(list(keys))["_observed"]
    if not observed.index.is_unique:
        cause = f"{table.label} repeats {observed.index[observed.index.duplicated()][0]}."
        raise EvidenceError(cause, "Give one row for each observation.")
    return xr.DataArray.from_series(observed)
