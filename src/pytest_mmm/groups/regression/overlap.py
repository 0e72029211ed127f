"""What two snapshots have in common: their periods, and the units to compare them in."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pytest_mmm.errors import EvidenceError
from pytest_mmm.groups.regression.baseline import Snapshot
from pytest_mmm.numerics import Array
from pytest_mmm.text import number

ACCEPT = "If the change is meant, accept it with --mmm-update-baseline."
# Series restated in other units agree this closely. Revised ones don't.
_EXACT = 1e-3
_REVISED = 1.25


@dataclass(frozen=True)
class Overlap:
    """Positions of the shared periods in each, and the new fit's units per old unit."""

    old: Array
    new: Array
    is_partial: bool
    target_factor: float = 1.0
    spend_factor: float = 1.0


def _factor(old: Array, new: Array, *, shifted: bool = False) -> float | None:
    """k, where new = k × old but for a few revised periods; with `shifted`, plus a constant."""
    if shifted:
        old, new = np.diff(old), np.diff(new)
    moving = (old != 0) | (new != 0)
    with np.errstate(all="ignore"):
        ratios = new[moving] / old[moving]
        if ratios.size < 3 or not 0 < (factor := float(np.median(ratios))) < np.inf:
            return None
        if np.mean(abs(ratios / factor - 1) < _EXACT) < 0.8:
            return None
    return 1.0 if abs(factor - 1) < _EXACT / 10 else factor


def _target_factor(old: Array, new: Array, dated: bool) -> float:
    # A target that the user standardised is shifted as well as scaled when the data grow.
    if factor := _factor(old, new) or _factor(old, new, shifted=True):
        return factor
    before, after = abs(old).mean(), abs(new).mean()
    if not before / _REVISED <= after <= before * _REVISED:
        raise EvidenceError(
            f"On the shared periods the target averages {number(after)} against the baseline's "
            f"{number(before)}, and no single factor turns one into the other, so their units "
            "differ.",
            ACCEPT,
        )
    if not dated and not np.linalg.norm(new - old) <= np.linalg.norm(old - old.mean()) / 2:
        raise EvidenceError(
            "The periods are numbered, not dated, and the same numbers hold different targets.",
            f"Label the observations with dates. {ACCEPT}",
        )
    return 1.0


def _spend_factor(pairs: Sequence[tuple[Array, Array]]) -> float:
    """Only a factor common to all channels is a change of units. One channel's moves its ROI."""
    factors = [_factor(old, new) for old, new in pairs if np.count_nonzero(old) >= 3]
    known = [factor for factor in factors if factor is not None]
    return (
        known[0]
        if known and len(known) == len(factors) and np.allclose(known, known[0], _EXACT, 0)
        else 1.0
    )


def find(old: Snapshot, new: Snapshot) -> Overlap:
    if not (old.periods and new.periods):
        return Overlap(np.arange(len(old.periods)), np.arange(len(new.periods)), is_partial=False)
    places = {period: place for place, period in enumerate(new.periods)}
    before = np.array([i for i, period in enumerate(old.periods) if period in places], int)
    after = np.array([places[old.periods[i]] for i in before], int)
    if not before.size:
        raise EvidenceError(
            f"The fits share no period: the baseline covers {old.periods[0]} to {old.periods[-1]}, "
            f"and this fit {new.periods[0]} to {new.periods[-1]}.",
            ACCEPT,
        )

    def shared(one: Sequence[float], other: Sequence[float]) -> tuple[Array, Array]:
        return np.array(one)[before], np.array(other)[after]

    target = 1.0
    if old.target_by_period and new.target_by_period and old.geos == new.geos:
        dated = re.match(r"\d{4}-", old.periods[0]) is not None
        target = _target_factor(*shared(old.target_by_period, new.target_by_period), dated)
    spends = [
        shared(was.spend_by_period, now.spend_by_period)
        for name, was in old.channels.items()
        if (now := new.channels.get(name)) and was.spend_by_period and now.spend_by_period
    ]
    is_partial = before.size < max(len(old.periods), len(new.periods))
    return Overlap(
        before, after, is_partial, target, _spend_factor(spends) if old.geos == new.geos else 1.0
    )
