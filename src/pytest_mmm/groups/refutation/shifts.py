"""Real spend, shifted in time, can't have caused the sales that it is set against."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from pytest_mmm.errors import MissingEvidence, Untrustworthy
from pytest_mmm.model.refits import quarter
from pytest_mmm.model.regressors import inputs_by_row
from pytest_mmm.model.rows import REFIT, Rows, rows_of
from pytest_mmm.model.trace import Trace
from pytest_mmm.numerics import Array
from pytest_mmm.numerics.linear_response import MAX_LEVERAGE, Added
from pytest_mmm.numerics.normal_scores import t_as_normal

PLACEBOS, LEAST_FOR_A_CHANNEL, LEAST_PLACEBOS = 150, 8, 20
LEAST_PERIODS = 24
# What the model leaves of a fake must be this many Monte Carlo errors of its leverage.
_CLEAR_BY_ERRORS = 3
# Shifts within this share of the periods may carry the very link that is being tested.
_NEAR = 1 / 8


def _as_table(rows: Rows, values: Array) -> Array:
    table = np.zeros((rows.geo.max() + 1, len(rows.periods)))
    table[rows.geo, rows.period] = values
    return table


def _standardised(table: Array) -> Array:
    """Each geo counts alike, however much it spends."""
    centred = table - table.mean(axis=-1, keepdims=True)
    sd, size = centred.std(axis=-1, keepdims=True), abs(table).max(axis=-1, keepdims=True)
    return np.asarray(centred / np.where(sd > 1e-9 * size, sd, np.inf))


def _media(trace: Trace) -> Iterator[tuple[str, Array]]:
    """Each channel's input that varies over time, as (geo, period)."""
    rows, inputs = rows_of(trace), inputs_by_row(trace)
    if len(rows.periods) < LEAST_PERIODS:
        cause = f"It takes {LEAST_PERIODS} periods to shift spend in time."
        raise MissingEvidence(cause, "Fit more periods.")
    for channel in (channel for channel in trace.channels if channel in inputs):
        if (table := _standardised(_as_table(rows, inputs[channel]))).any():
            yield channel, table


def _is_trusted(rows: Rows, added: Added) -> Array:
    noise = added.leverage * math.sqrt(2 / rows.effective_draws)
    return np.asarray(added.leverage < np.minimum(MAX_LEVERAGE, 1 - _CLEAR_BY_ERRORS * noise))


def _tried(rows: Rows, fakes: Array) -> tuple[Array, Added]:
    """(fake, geo, period) values as controls, less what geos share if time effects absorb that."""
    typical = np.bincount(rows.geo, rows.root_weights) / np.bincount(rows.geo, rows.is_seen).clip(1)
    weights = rows.root_weights / np.where(typical > 0, typical, 1)[rows.geo]

    def attempt(values: Array) -> tuple[Array, Added]:
        controls = rows.centred_in_geos(values[:, rows.geo, rows.period]) * weights
        return controls, rows.response.with_each(controls)

    controls, added = attempt(fakes)
    if fakes.shape[1] > 1 and _is_trusted(rows, added).mean() < 0.5:
        return attempt(fakes - fakes.mean(axis=1, keepdims=True))
    return controls, added


def _placebos(trace: Trace) -> dict[str, Array]:
    rows, media = rows_of(trace), dict(_media(trace))
    # Within a quarter either way, a shifted channel is still partly its own carry-over.
    gap, each = quarter(rows.periods), max(LEAST_FOR_A_CHANNEL, PLACEBOS // max(1, len(media)))
    shifts = np.unique(np.linspace(gap, len(rows.periods) - gap, each).round().astype(int))
    found = {}
    for channel, table in media.items():
        _, added = _tried(rows, np.array([np.roll(table, shift, axis=1) for shift in shifts]))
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


@dataclass(frozen=True)
class Lead:
    correlation: float
    z_value: float


def _lead(rows: Rows, table: Array) -> Lead | None:
    """The link at one shift, against those at all the far shifts.

    Those keep the autocorrelation of both series, and whatever the geos have in common.
    """
    ahead = np.c_[table[:, 1:], np.zeros(len(table))]
    controls, added = _tried(rows, ahead[None])
    if not _is_trusted(rows, added)[0]:
        return None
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


def leads(trace: Trace) -> dict[str, Lead | None]:
    """How well each channel's next period explains this one's residual, if that can be told."""
    rows = rows_of(trace)
    return trace.memo.get("leads", lambda: {c: _lead(rows, table) for c, table in _media(trace)})
