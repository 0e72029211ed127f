"""Checks that there are enough rows, and that each geo's are its own."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress

import pandas as pd

from pytest_mmm.errors import EvidenceError, MissingEvidence
from pytest_mmm.findings import Finding
from pytest_mmm.groups.base import Context, verdict
from pytest_mmm.groups.design.limits import MIN_ROWS_PER_INPUT, DesignLimits
from pytest_mmm.groups.design.report import DesignReport
from pytest_mmm.groups.secondary import secondary
from pytest_mmm.model.grid import Grid
from pytest_mmm.model.labels import time_dim
from pytest_mmm.model.series import over_time
from pytest_mmm.model.trace import Trace
from pytest_mmm.model.values import DECLARE
from pytest_mmm.numerics.copies import MIN_DISTINCT, can_be_compared, sets_of_copies
from pytest_mmm.text import count, listing, number

_Context = Context[DesignLimits, DesignReport]

_SETS_SHOWN = 3


@secondary
def rows(context: _Context) -> Iterator[Finding]:
    """The model's own counts come first: a table may have more rows, and `variables` fewer."""
    layout, observations, inputs = context.trace.layout, context.trace.layout.n_obs, 0
    with suppress(EvidenceError):
        inputs = len(layout.channels) + layout.n_controls
    with suppress(EvidenceError):
        observations = min(observations or context.report.num_rows, context.report.num_rows)
        inputs = max(inputs, len(context.report.variables))
    if not (observations and inputs):
        cause = "The numbers of rows and of inputs are not both known."
        raise MissingEvidence(cause, f"Declare n_obs and channels {DECLARE}, or pass --mmm-data.")
    each = observations / inputs
    yield verdict(
        context.limits.too_few_rows(each),
        f"The fit has {count(observations, 'row')} for {count(inputs, 'input')}: "
        f"{number(each, MIN_ROWS_PER_INPUT)} for each (limit {MIN_ROWS_PER_INPUT}).",
        "So few rows can't measure this many effects. Fit a longer period, shorter periods or more "
        "geos, merge channels that are bought together, or calibrate them with tests.",
        each,
        MIN_ROWS_PER_INPUT,
    )


def _targets_in_trace(trace: Trace) -> pd.DataFrame:
    cells = trace.layout.observations.target()
    targets = over_time(trace, cells, cells.values.ravel())
    names = Grid(cells, time_dim(cells), chains=1, draws=1).geos
    if len(names) != targets.shape[1]:  # A flat panel, whose target doesn't name its geos.
        names = [f"series {position + 1}" for position in range(targets.shape[1])]
    return targets.set_axis(names, axis=1)


def _targets_in_table(trace: Trace) -> pd.DataFrame | None:
    if (table := trace.layout.table) is None or (geos := table.geos()) is None:
        return None
    column = next(filter(None, map(table.find, trace.layout.observations.target_columns())), None)
    if column is None or (dates := table.dates()) is None:
        return None
    targets = pd.DataFrame({"date": dates, "geo": geos, "target": table.numbers(column)})
    return targets.pivot_table("target", "date", "geo", aggfunc="sum", fill_value=0)


def _targets(trace: Trace) -> pd.DataFrame:
    """Period by geo."""
    try:
        own = _targets_in_trace(trace)
    except MissingEvidence:
        if (given := _targets_in_table(trace)) is None:
            raise
        return given
    given = _targets_in_table(trace) if own.shape[1] == 1 else None
    # A flat target is a panel only if the table has a row for each of its values.
    return given if given is not None and given.size == own.size else own


@secondary
def copies(context: _Context) -> Iterator[Finding]:
    """By the target alone. Real geos share national media, but never their noise."""
    targets = _targets(context.trace)
    if (geos := targets.shape[1]) < 2:
        raise MissingEvidence("The target is a single series, so there are no geos to compare.")
    targets = targets.loc[:, can_be_compared(targets.to_numpy(float).T)]
    if targets.shape[1] < 2:
        cause = f"Under two geos have a whole target with {MIN_DISTINCT} or more different values."
        raise MissingEvidence(cause)
    sets = [targets.columns[found].tolist() for found in sets_of_copies(targets.to_numpy(float).T)]
    repeats = sum(len(names) - 1 for names in sets)
    shown = "; ".join(listing(names) for names in sets[:_SETS_SHOWN])
    more = f"; and {count(len(sets) - _SETS_SHOWN, 'more set')}" if sets[_SETS_SHOWN:] else ""
    yield verdict(
        repeats > 0,
        f"In {repeats:,} of {geos:,} geos the target repeats another's, apart from scale and "
        f"level. These are alike: {shown}{more}."
        if sets
        else f"None of the {targets.shape[1]:,} geos compared repeats another's target.",
        "The model counts the same evidence more than once, so its intervals are too narrow. Give "
        "each geo its own measured target, or add the copies up and fit them as one market.",
        repeats,
        0,
    )
