"""Real spend, shifted in time, can't have caused the sales that it is set against."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from pytest_mmm.errors import MissingEvidence, Untrustworthy
from pytest_mmm.model.periods import quarter
from pytest_mmm.model.regressors import inputs_by_row
from pytest_mmm.model.rows import REFIT, Rows, rows_of
from pytest_mmm.model.trace import Trace
from pytest_mmm.numerics import Array
from pytest_mmm.numerics.linear_response import MAX_LEVERAGE, Added
from pytest_mmm.numerics.normal_scores import t_as_normal
from pytest_mmm.workers import with_progress

PLACEBOS, LEAST_FOR_A_CHANNEL, LEAST_PLACEBOS = 150, 8, 20
LEAST_PERIODS = 24
# What the model leaves of a fake must be this many Monte Carlo errors of its leverage.
_CLEAR_BY_ERRORS = 3
# Shifts within this share of the periods may carry the very link that is being tested.
_NEAR = 1 / 8
_VALUES_IN_A_BATCH = 500_000


def _as_table(rows: Rows, values: Array) -> Array:
    table = np.zeros((rows.geo.max() + 1, len(rows.periods)))
    table[rows.geo, rows.period] = values
    return table


def _standardised(table: Array) -> Array:
    """Each geo counts alike, however much it spends."""
    centred = table - table.mean(axis=-1, keepdims=True)
    sd, size = centred.std(axis=-1, keepdims=True), abs(table).max(axis=-1, keepdims=True)
    return np.asarray(centred / np.where(sd > 1e-9 * size, sd, np.inf))


def _media(trace: Trace) -> dict[str, Array]:
    """Each channel's input that varies over time, as (geo, period)."""
    rows, inputs = rows_of(trace), inputs_by_row(trace)
    if len(rows.periods) < LEAST_PERIODS:
        cause = f"It takes {LEAST_PERIODS} periods to shift spend in time."
        raise MissingEvidence(cause, "Fit more periods.")
    tables = {c: _standardised(_as_table(rows, inputs[c])) for c in trace.channels if c in inputs}
    return {channel: table for channel, table in tables.items() if table.any()}


def _is_trusted(rows: Rows, added: Added) -> Array:
    noise = added.leverage * math.sqrt(2 / rows.effective_draws)
    return np.asarray(added.leverage < np.minimum(MAX_LEVERAGE, 1 - _CLEAR_BY_ERRORS * noise))


def _controls(rows: Rows, table: Array, shifts: Array) -> Array:
    """(shift, row): the (geo, period) values, moved later by each shift, whitened."""
    typical = np.bincount(rows.geo, rows.root_weights) / np.bincount(rows.geo, rows.is_seen).clip(1)
    weights = rows.root_weights / np.where(typical > 0, typical, 1)[rows.geo]
    shifted = np.array([np.roll(table, shift, axis=1)[rows.geo, rows.period] for shift in shifts])
    return np.asarray(rows.centred_in_geos(shifted) * weights)


def _added(rows: Rows, table: Array, shifts: Array) -> Added:
    size = max(1, _VALUES_IN_A_BATCH // table.size)
    batches = (
        rows.response.with_each(_controls(rows, table, shifts[start : start + size]))
        for start in range(0, len(shifts), size)
    )
    return Added(*map(np.concatenate, zip(*batches, strict=True)))


def _tried(rows: Rows, table: Array, shifts: Array) -> tuple[Array, Added]:
    """Each shift as a control. The table loses what geos share, if time effects absorb that."""
    added = _added(rows, table, shifts)
    if len(table) > 1 and _is_trusted(rows, added).mean() < 0.5:
        table = table - table.mean(axis=0)
        added = _added(rows, table, shifts)
    return table, added


def _placebos(trace: Trace) -> dict[str, Array]:
    rows, media = rows_of(trace), _media(trace)
    # Within a quarter either way, a shifted channel is still partly its own carry-over.
    gap, each = quarter(rows.periods), max(LEAST_FOR_A_CHANNEL, PLACEBOS // max(1, len(media)))
    shifts = np.unique(np.linspace(gap, len(rows.periods) - gap, each).round().astype(int))
    found = {}
    for channel, table in with_progress("placebos", media.items()):
        _, added = _tried(rows, table, shifts)
        found[channel] = (added.coefficient / added.std_error)[_is_trusted(rows, added)]
    if (usable := sum(map(len, found.values()))) < LEAST_PLACEBOS:
        raise Untrustworthy(
            f"Only {usable} shifted copies of the channels differ enough from what the model has "
            f"already, and it takes {LEAST_PLACEBOS}.",
            REFIT,
        )
    return found


def placebos(trace: Trace) -> dict[str, Array]:
    """By channel, the t that each shifted copy of it would get as one more control."""
    return trace.memo.get("placebos", lambda: _placebos(trace))


class Lead(NamedTuple):
    correlation: float
    z_value: float


def _lead(rows: Rows, table: Array) -> Lead | None:
    """The link at one shift, against those at all the far shifts.

    Those keep the autocorrelation of both series, and whatever the geos have in common.
    """
    unshifted = np.zeros(1, int)
    ahead, added = _tried(rows, np.c_[table[:, 1:], np.zeros(len(table))], unshifted)
    if not _is_trusted(rows, added)[0]:
        return None
    controls = _controls(rows, ahead, unshifted)
    rest = _as_table(rows, rows.response.unexplained(controls)[0])
    residuals, size = _as_table(rows, rows.response.scores), len(rows.periods)
    spectrum = (np.fft.rfft(rest) * np.fft.rfft(residuals).conj()).sum(axis=0)
    near = math.ceil(_NEAR * size)
    far = np.fft.irfft(spectrum, size)[near:-near]
    link = float(controls[0] @ rows.response.scores)
    # Neighbouring shifts are alike, so together they tell the spread less well than their number.
    alike = np.correlate(far, far, "full")[len(far) - 1 : len(far) - 1 + near] / (far @ far)
    dof = max(2.0, len(far) / (2 * float(alike @ alike) - 1))
    z_value = float(t_as_normal(np.array(link / math.sqrt(np.mean(far**2))), dof))
    correlation = link * float(added.std_error[0]) / float(np.linalg.norm(residuals))
    return Lead(float(np.clip(correlation, -1, 1)), z_value) if math.isfinite(z_value) else None


def _leads(trace: Trace) -> dict[str, Lead | None]:
    rows, media = rows_of(trace), _media(trace)
    return {c: _lead(rows, table) for c, table in with_progress("future spend", media.items())}


def leads(trace: Trace) -> dict[str, Lead | None]:
    """How well each channel's next period explains this one's residual, if that can be told."""
    return trace.memo.get("leads", lambda: _leads(trace))
