"""Did the answers move between two snapshots, and by more than the samplers' noise?"""

from __future__ import annotations

import math
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from pytest_mmm.findings import Record
from pytest_mmm.groups.regression import overlap
from pytest_mmm.groups.regression.baseline import ChannelSnapshot, Snapshot
from pytest_mmm.numerics import Array
from pytest_mmm.numerics.estimates import Estimate
from pytest_mmm.text import listing, number

# The chance, for each check and over all channels, that noise alone exceeds what we allow it.
# Three checks share the 1% of reseeds that may be blocked, with room for noisy error estimates.
FALSE_ALARMS = 0.001


@dataclass(frozen=True)
class ChannelChange(Record):
    """Changes and noise are shares of the old value."""

    channel: str
    measure: str | None = None
    old: float = math.nan
    old_low: float = math.nan
    old_high: float = math.nan
    new: float = math.nan
    new_low: float = math.nan
    new_high: float = math.nan
    change: float = math.nan
    noise: float = math.nan
    widening: float = math.nan
    widening_beyond_noise: float = math.nan
    exceeds_noise: bool = False
    evidence_changed: bool = True
    lost_measure: str | None = None
    spend_change: float | None = None


@dataclass(frozen=True)
class RegressionReport(Record):
    channels: tuple[ChannelChange, ...]
    added_channels: tuple[str, ...]
    removed_channels: tuple[str, ...]
    shared_periods: int | None
    old_crps: float | None
    new_crps: float | None
    baseline_periods: int
    spend_factor: float | None
    target_factor: float | None
    target_change: float | None
    data_changed: bool
    libraries_changed: bool
    notes: tuple[str, ...]


def _share(part: float, whole: float) -> float:
    return part / abs(whole) if whole else math.copysign(math.inf, part) if part else 0.0


def _in_window(whole: Estimate, by_period: list[float], window: Array) -> Estimate:
    """The mean is exact. The spread is the whole's, times the window's share of the total."""
    values = np.array(by_period)
    part = whole.scaled(_share(float(abs(values[window]).sum()), float(abs(values).sum())))
    shift = float(values[window].sum()) - part.mean
    return Estimate(
        part.mean + shift, part.mean_mcse, part.low + shift, part.high + shift, part.width_mcse
    )


def _measures(
    channel: ChannelSnapshot, window: Array, is_partial: bool
) -> dict[str, Estimate | None]:
    roi, total = channel.roi, channel.contribution
    if is_partial and total and channel.contribution_by_period:
        total = _in_window(total, channel.contribution_by_period, window)
        spend = np.array(channel.spend_by_period)[window].sum() if channel.spend_by_period else 0
        roi = total.scaled(1 / float(spend)) if spend > 0 else None
    return {"ROI": roi, "contribution": total, "effect": channel.effect}


def _log_widening(old: Estimate, new: Estimate) -> tuple[float, float]:
    """The logarithm of the ratio of widths, and its Monte Carlo error."""
    if not (old.width and new.width):
        return (0.0 if old.width == new.width else math.copysign(700, new.width - old.width)), 0.0
    ratio = math.log(new.width) - math.log(old.width)
    return min(ratio, 700), math.hypot(old.width_mcse / old.width, new.width_mcse / new.width)


def _differs(old: Estimate | None, new: Estimate | None, z: float) -> bool:
    if old is None or new is None:
        return old is not new
    widening, error = _log_widening(old, new)
    return (
        abs(new.mean - old.mean) > z * math.hypot(old.mean_mcse, new.mean_mcse)
        or abs(widening) > z * error
    )


def _change(
    name: str, old: Snapshot, new: Snapshot, shared: overlap.Overlap, z: float
) -> ChannelChange:
    was, now = old.channels[name], new.channels[name]
    before, after = (
        _measures(was, shared.old, shared.is_partial),
        _measures(now, shared.new, shared.is_partial),
    )
    # Totals over different geos, and effects of different names, measure different things.
    alike = {"contribution": old.geos == new.geos, "effect": was.effect_name == now.effect_name}
    common = [m for m in before if before[m] and after[m] and alike.get(m, True)]
    evidence_changed = (
        old.dof != new.dof
        or _differs(was.judged_posterior, now.judged_posterior, z)
        or _differs(was.judged_prior, now.judged_prior, z)
    )
    best = next((measure for measure in before if before[measure]), None)
    lost = best if best and not after[best] else None
    spend_change = shared.growth(was.spend_by_period, now.spend_by_period)
    if not common:
        return ChannelChange(name, evidence_changed=evidence_changed, lost_measure=lost)
    measure = common[0]
    first, second = before[measure], after[measure]
    assert first is not None
    assert second is not None
    move, noise = second.mean - first.mean, z * math.hypot(first.mean_mcse, second.mean_mcse)
    widening, error = _log_widening(first, second)
    return ChannelChange(
        name,
        measure,
        *(first.mean, first.low, first.high),
        *(second.mean, second.low, second.high),
        change=_share(move, first.mean),
        noise=_share(noise, first.mean),
        widening=math.expm1(widening),
        widening_beyond_noise=math.expm1(widening - z * error),
        exceeds_noise=not abs(move) <= noise,
        evidence_changed=evidence_changed,
        lost_measure=lost,
        spend_change=spend_change,
    )


def _data_changed(old: Snapshot, new: Snapshot) -> bool:
    """As far as is known: a file that holds no data has no fingerprint."""
    known = old.data_fingerprint and new.data_fingerprint
    return bool(known) and old.data_fingerprint != new.data_fingerprint


def _notes(old: Snapshot, new: Snapshot, shared: overlap.Overlap) -> list[str]:
    def versions(snapshot: Snapshot) -> str:
        return (
            listing([f"{name} {version}".strip() for name, version in snapshot.libraries.items()])
            or "none"
        )

    notes = []
    if _data_changed(old, new):
        notes.append("The data differ from the baseline's.")
    if shared.is_partial:
        counts = (
            f"{shared.old.size} of the baseline's {len(old.periods)} and of this fit's "
            f"{len(new.periods)}"
        )
        by_period = all(c.contribution_by_period for s in (old, new) for c in s.channels.values())
        how = (
            "Compared on the shared periods"
            if by_period
            else "Without contributions by period, effects are compared whole. Shared periods"
        )
        notes.append(f"{how}: {counts}.")
    if old.geos != new.geos and old.target_by_period and new.target_by_period:
        notes.append(f"The geos differ: {listing(sorted(set(old.geos) ^ set(new.geos)))}.")
    if old.libraries != new.libraries:
        notes.append(f"The library versions differ: {versions(old)} then, and {versions(new)} now.")
    return notes


def factors(spend: float | None, target: float | None) -> list[str]:
    return [
        f"{what} is {number(factor, 1)} times the baseline's in every shared period."
        for what, factor in (("All spend", spend), ("The target", target))
        if factor is not None
    ]


def compare(old: Snapshot, new: Snapshot) -> RegressionReport:
    shared = overlap.find(old, new)
    names = [name for name in new.channels if name in old.channels]
    z = NormalDist().inv_cdf(1 - FALSE_ALARMS / 2 / max(1, len(names)))
    old_crps = new_crps = None
    if old.crps_by_period and new.crps_by_period and old.geos == new.geos:
        old_crps = float(np.array(old.crps_by_period)[shared.old].mean())
        new_crps = float(np.array(new.crps_by_period)[shared.new].mean())
    spends = [(old.channels[n].spend_by_period, new.channels[n].spend_by_period) for n in names]
    targets = (old.target_by_period, new.target_by_period)
    spend_factor, target_factor = shared.common_factor(*spends), shared.common_factor(targets)
    return RegressionReport(
        channels=tuple(_change(name, old, new, shared, z) for name in names),
        added_channels=tuple(name for name in new.channels if name not in old.channels),
        removed_channels=tuple(name for name in old.channels if name not in new.channels),
        shared_periods=shared.old.size if old.periods and new.periods else None,
        old_crps=old_crps,
        new_crps=new_crps,
        baseline_periods=len(old.periods),
        spend_factor=spend_factor,
        target_factor=target_factor,
        target_change=shared.growth(*targets),
        data_changed=_data_changed(old, new),
        libraries_changed=old.libraries != new.libraries,
        notes=(*_notes(old, new, shared), *factors(spend_factor, target_factor)),
    )
