"""The periods that two snapshots share, and how their data differ on them.

A difference is only ever named. Undoing one as a change of units would hide a change of prices.
"""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pytest_mmm.errors import EvidenceError
from pytest_mmm.groups.regression.baseline import Snapshot
from pytest_mmm.numerics import Array

ACCEPT = "If the change is meant, accept it with --mmm-update-baseline."
# Ratios that agree this closely are one factor, as far as a baseline's seven digits can show.
_EXACT = 1e-4
# Numbered periods are the same ones if their targets correlate this well, revisions and all.
_SAME_SERIES = 0.875

Series = Sequence[float] | None


@dataclass(frozen=True)
class Overlap:
    """Positions of the shared periods in each."""

    old: Array
    new: Array
    is_partial: bool

    def of(self, old: Series, new: Series) -> tuple[Array, Array] | None:
        """Both series on the shared periods, or None where either is unknown."""
        return (np.array(old)[self.old], np.array(new)[self.new]) if old and new else None

    def growth(self, old: Series, new: Series) -> float | None:
        """The change in a series' size on the shared periods, as a share of the old."""
        if (pair := self.of(old, new)) is None:
            return None
        before, after = (float(abs(values).sum()) for values in pair)
        return after / before - 1 if before else math.inf if after else 0.0

    def common_factor(self, *series: tuple[Series, Series]) -> float | None:
        """k, where every new value is k × the old, and k is not 1."""
        pairs = [pair for old, new in series if (pair := self.of(old, new)) is not None]
        old, new = np.concatenate(pairs, axis=1) if pairs else np.zeros((2, 0))
        if not old.any():
            return None
        factor = float(old @ new / (old @ old))
        is_common = np.allclose(new, factor * old, _EXACT, 0)
        return factor if is_common and abs(factor - 1) > _EXACT else None


def _require_same_periods(old: Array, new: Array) -> None:
    before, after = old - old.mean(), new - new.mean()
    if not before @ after >= _SAME_SERIES * np.linalg.norm(before) * np.linalg.norm(after):
        raise EvidenceError(
            "The periods are numbered, not dated, and the same numbers hold different targets.",
            f"Label the observations with dates. {ACCEPT}",
        )


def find(old: Snapshot, new: Snapshot) -> Overlap:
    if not (old.periods and new.periods):
        return Overlap(np.arange(len(old.periods)), np.arange(len(new.periods)), is_partial=False)
    places = {period: place for place, period in enumerate(new.periods)}
    before = np.array([i for i, period in enumerate(old.periods) if period in places], int)
    after = np.array([places[old.periods[i]] for i in before], int)
    shared = Overlap(before, after, before.size < max(len(old.periods), len(new.periods)))
    if not before.size:
        raise EvidenceError(
            f"The fits share no period: the baseline covers {old.periods[0]} to {old.periods[-1]}, "
            f"and this fit {new.periods[0]} to {new.periods[-1]}.",
            ACCEPT,
        )
    is_dated = re.match(r"\d{4}-", old.periods[0]) is not None
    targets = shared.of(old.target_by_period, new.target_by_period)
    if targets is not None and not is_dated and old.geos == new.geos:
        _require_same_periods(*targets)
    return shared
