"""A fit's data and contributions, period by period."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from pytest_mmm.baseline.snapshot import Numbers, Series
from pytest_mmm.errors import EvidenceError, Irreproducible, MissingEvidence
from pytest_mmm.model import returns
from pytest_mmm.model.contributions import Contributions, contributions
from pytest_mmm.model.labels import is_dated, label_text, labels_of
from pytest_mmm.model.series import over_time
from pytest_mmm.model.shared import inputs_of
from pytest_mmm.model.trace import Trace

Value = TypeVar("Value")


def if_held(
    compute: Callable[[], Value],
    absent: type[Exception] | tuple[type[Exception], ...] = MissingEvidence,
) -> Value | None:
    try:
        return compute()
    except absent:
        return None


def held_contributions(trace: Trace) -> Contributions | None:
    return if_held(lambda: contributions(trace), (MissingEvidence, Irreproducible))


def _each_in_order(table: pd.DataFrame | None, periods: list[str]) -> dict[str, Numbers]:
    """The columns that have a finite value in every period."""
    if table is None or not periods:
        return {}
    table = table[sorted(table.columns)].set_axis([label_text(p) for p in table.index])
    columns = zip(table.columns, table.reindex(periods).to_numpy(float).T, strict=True)
    return {str(name): values.tolist() for name, values in columns if np.isfinite(values).all()}


def in_order(values: pd.Series[Any] | None, periods: list[str]) -> Numbers | None:
    """None unless every period has a finite value."""
    table = None if values is None else values.to_frame("values")
    return _each_in_order(table, periods).get("values")


def _target(trace: Trace) -> pd.Series[Any]:
    cells = trace.layout.observations.outcome()
    return over_time(trace, cells, cells.values.ravel()).sum(axis=1, skipna=False)


def _inputs(trace: Trace) -> pd.DataFrame | None:
    found = inputs_of(trace)
    if found.periods is None:
        return None
    return pd.DataFrame(found.columns, found.periods).groupby(level=0).sum()


def _take(trace: Trace) -> Series:
    parts, target = held_contributions(trace), if_held(lambda: _target(trace))
    means = parts.means if parts else None
    held = [values.index for values in (means, target) if values is not None]
    dated = filter(is_dated, (labels_of(trace.posterior, dim) for dim in trace.posterior.dims))
    periods = [label_text(period) for period in next(iter(held or dated), ())]
    # Without contributions, spend only helps to place the effect, and a fault in it doesn't matter.
    paid = (
        if_held(lambda: returns.spend(trace))
        if parts
        else if_held(trace.layout.media.spend, EvidenceError)
    )
    spend = _each_in_order(paid, periods)
    inputs = _each_in_order(if_held(lambda: _inputs(trace), EvidenceError), periods)
    return Series(
        periods=periods,
        target=in_order(target, periods),
        crps=None,
        spend=spend,
        contribution=_each_in_order(means, periods),
        inputs={
            name: values
            for name, values in inputs.items()
            if name not in spend or not np.allclose(values, spend[name])
        },
    )


def series_of(trace: Trace) -> Series:
    """All but the CRPS, which takes the predictions."""
    return trace.memo.get("series by period", lambda: _take(trace))
