"""The periods that two fits share, and how their data differ on them.

A difference is only ever named. Undoing one as a change of units would hide a change of prices.
"""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from pytest_mmm.baseline.snapshot import Series
from pytest_mmm.errors import EvidenceError
from pytest_mmm.model.periods import QUARTER_DAYS, days_apart
from pytest_mmm.numerics import Array
from pytest_mmm.text import count

ACCEPT = "If the change is meant, accept it with --mmm-update-baseline."
# Values that agree this closely are the same, as far as a baseline's seven digits can show.
EXACT = 1e-4
# Numbered periods are the same ones if their targets correlate this well, revisions and all.
_SAME_SERIES = 0.875
_WEEK = 7
_MONTH = range(28, 32)

Values = Sequence[float] | None


class Overlap(NamedTuple):
    """Positions of the shared periods in each. `fault` says why they can't be compared."""

    old: Array
    new: Array
    is_partial: bool
    run_in: int = 0
    """How many of the first may hold carry-over from periods that only one of the fits has."""
    fault: EvidenceError | None = None

    def after_run_in(self) -> Overlap:
        return Overlap(self.old[self.run_in :], self.new[self.run_in :], self.is_partial)

    def of(self, old: Values, new: Values) -> tuple[Array, Array] | None:
        """Both series on the shared periods, or None where either is unknown."""
        if not (old and new and self.old.size) or self.fault:
            return None
        return np.array(old)[self.old], np.array(new)[self.new]

    def revised(self, old: Values, new: Values) -> Array:
        """The positions, among the shared periods, at which the values differ."""
        if (pair := self.of(old, new)) is None:
            return np.zeros(0, int)
        floor = EXACT**2 * abs(pair[0]).max()
        return np.flatnonzero(~np.isclose(*pair, EXACT, floor))

    def growth(self, old: Values, new: Values) -> float | None:
        """The change in a series' size on the shared periods, as a share of the old."""
        if (pair := self.of(old, new)) is None:
            return None
        before, after = (float(abs(values).sum()) for values in pair)
        return after / before - 1 if before else math.inf if after else 0.0

    def common_factor(self, *series: tuple[Values, Values]) -> float | None:
        """k, where every new value is k × the old, and k is not 1."""
        pairs = [pair for old, new in series if (pair := self.of(old, new)) is not None]
        old, new = np.concatenate(pairs, axis=1) if pairs else np.zeros((2, 0))
        if not old.any():
            return None
        factor = float(old @ new / (old @ old))
        is_common = np.allclose(new, factor * old, EXACT, 0)
        return factor if is_common and abs(factor - 1) > EXACT else None


def _dates(series: Series) -> pd.DatetimeIndex | None:
    if len(series.periods) < 2 or not re.match(r"\d{4}-", series.periods[0]):
        return None
    dates = pd.to_datetime(series.periods, format="ISO8601", errors="coerce")
    return None if dates.hasnans else dates


def _other_calendar(old: pd.DatetimeIndex, new: pd.DatetimeIndex) -> str | None:
    then, now = round(days_apart(old)), round(days_apart(new))
    if max(then, now) > 2 * min(then, now):
        return (
            f"The baseline's periods are {count(then, 'day')} apart, and this fit's {now:,}, so "
            "they are not the same periods."
        )
    if not old.intersection(new).empty or max(old[0], new[0]) > min(old[-1], new[-1]):
        return None
    if then == _WEEK and old[0].day_name() != new[0].day_name():
        return (
            f"The weeks start on another day: the baseline's are dated {old[0].day_name()}, and "
            f"this fit's {new[0].day_name()}. So the fits share no period."
        )
    if then in _MONTH and old[0].day != new[0].day:
        return (
            f"The months are dated on another day: {old[0].date()} in the baseline, and "
            f"{new[0].date()} in this fit. So the fits share no period."
        )
    return None


def _hold_the_same_targets(old: Array, new: Array) -> bool:
    before, after = old - old.mean(), new - new.mean()
    return bool(before @ after >= _SAME_SERIES * np.linalg.norm(before) * np.linalg.norm(after))


def _fault(old: Series, new: Series, shared: Overlap, same_geos: bool) -> EvidenceError | None:
    then, now = _dates(old), _dates(new)
    if then is not None and now is not None and (cause := _other_calendar(then, now)):
        return EvidenceError(cause, f"Date the periods as the baseline does. {ACCEPT}")
    if not shared.old.size:
        return EvidenceError(
            f"The fits share no period: the baseline covers {old.periods[0]} to {old.periods[-1]}, "
            f"and this fit {new.periods[0]} to {new.periods[-1]}.",
            ACCEPT,
        )
    targets = shared.of(old.target, new.target)
    if targets and then is None and same_geos and not _hold_the_same_targets(*targets):
        return EvidenceError(
            "The periods are numbered, not dated, and the same numbers hold different targets.",
            f"Label the observations with dates. {ACCEPT}",
        )
    return None


def find(old: Series, new: Series, *, same_geos: bool = True) -> Overlap:
    if not (old.periods and new.periods):
        return Overlap(np.arange(len(old.periods)), np.arange(len(new.periods)), is_partial=False)
    places = {period: place for place, period in enumerate(new.periods)}
    before = np.array([i for i, period in enumerate(old.periods) if period in places], int)
    after = np.array([places[old.periods[i]] for i in before], int)
    is_partial = before.size < max(len(old.periods), len(new.periods))
    if fault := _fault(old, new, Overlap(before, after, is_partial), same_geos):
        return Overlap(before[:0], after[:0], is_partial=False, fault=fault)
    dates = _dates(old)
    days = _WEEK if dates is None else max(1, round(days_apart(dates)))
    # Carry-over is taken to have died out after a quarter of a year, or of the shared periods.
    run_in = min(QUARTER_DAYS // days, before.size // 4) if before[0] or after[0] else 0
    return Overlap(before, after, is_partial, run_in)
