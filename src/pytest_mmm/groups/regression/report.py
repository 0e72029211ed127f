"""Did the answers move between two snapshots, and by more than chance explains?"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from pytest_mmm.baseline import changes
from pytest_mmm.baseline.overlap import Overlap
from pytest_mmm.baseline.refresh import refreshed_share
from pytest_mmm.baseline.snapshot import Snapshot
from pytest_mmm.findings import Record
from pytest_mmm.groups.regression import moves
from pytest_mmm.groups.regression.moves import Chance, ChannelChange
from pytest_mmm.numerics import Array
from pytest_mmm.numerics.estimates import Estimate, share_of

# With less of a channel's spend than this, the shared periods hold little but carry-over.
MIN_SHARED_SPEND = 0.25
# Spend that differs by less than this is the same, but for a late invoice.
_SAME_SPEND = 0.01
_UNDESCRIBED = (
    "The baseline doesn't record the model's priors, controls or curves, so a change in them "
    "can't be named. It will once it is updated."
)


@dataclass(frozen=True)
class RegressionReport(Record):
    channels: tuple[ChannelChange, ...]
    by_geo: tuple[ChannelChange, ...]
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
    causes: tuple[str, ...]
    notes: tuple[str, ...]


def _in_window(whole: Estimate, by_period: list[float], window: Array) -> Estimate:
    """The mean is exact. The spread is the whole's, times the window's share of the total."""
    values = np.array(by_period)
    part = whole.scaled(share_of(float(abs(values[window]).sum()), float(abs(values).sum())))
    return part.shifted(float(values[window].sum()) - part.mean)


def _measures(
    snapshot: Snapshot, name: str, window: Array | None = None
) -> dict[str, Estimate | None]:
    """The best comes first."""
    channel, series = snapshot.channels[name], snapshot.by_period
    roi, total = channel.roi, channel.contribution
    if window is not None and total and name in series.contribution:
        total = _in_window(total, series.contribution[name], window)
        spend = np.array(series.spend[name])[window].sum() if name in series.spend else 0
        roi = total.scaled(1 / float(spend)) if spend > 0 else None
    return {"ROI": roi, "contribution": total, "effect": channel.effect}


def _window(name: str, old: Snapshot, new: Snapshot, shared: Overlap) -> Overlap:
    """Without the first periods, into which only the fit that starts earlier carries media over."""
    first = Overlap(shared.old[: shared.run_in], shared.new[: shared.run_in], is_partial=True)
    revision = first.growth(old.by_period.spend.get(name), new.by_period.spend.get(name))
    return shared if abs(revision or 0) > _SAME_SPEND else shared.after_run_in()


def _is_mostly_elsewhere(name: str, old: Snapshot, new: Snapshot, window: Overlap) -> bool:
    """Whether nearly all of its spend, or else of its contribution, is outside the window."""
    for kind in ("spend", "contribution"):
        then, now = (getattr(fit.by_period, kind).get(name) for fit in (old, new))
        if pair := window.of(then, now):
            return bool(
                max(abs(part).sum() for part in pair) < MIN_SHARED_SPEND * np.abs(then).sum()
            )
    return False


def _has_left_the_window(name: str, old: Snapshot, new: Snapshot, shared: Overlap) -> bool:
    then, now = old.by_period.spend.get(name), new.by_period.spend.get(name)
    pair = shared.of(then, now)
    return bool(shared.is_partial and pair and np.any(then) and not (pair[0].any() or np.any(now)))


def _pairs(
    name: str, old: Snapshot, new: Snapshot, shared: Overlap
) -> Iterator[tuple[str, Estimate, Estimate]]:
    """Each measure that both fits have, the best first."""
    before, after = _measures(old, name), _measures(new, name)
    order = list(before)
    if shared.is_partial:
        window = _window(name, old, new, shared)
        if _is_mostly_elsewhere(name, old, new, window):
            order = ["effect", "ROI"]
        else:
            before, after = _measures(old, name, window.old), _measures(new, name, window.new)
    # Totals over different geos, and effects of different names, measure different things.
    alike = {
        "contribution": old.geos == new.geos,
        "effect": old.channels[name].effect_name == new.channels[name].effect_name,
    }
    for measure in order:
        if (then := before[measure]) and (now := after[measure]) and alike.get(measure, True):
            yield measure, then, now


def _change(name: str, old: Snapshot, new: Snapshot, shared: Overlap, count: int) -> ChannelChange:
    was, now = old.channels[name], new.channels[name]
    chance = Chance(count, refreshed_share(old.by_period, new.by_period, shared, name))
    if _has_left_the_window(name, old, new, shared):
        return ChannelChange(name, has_left_the_window=True)
    pair = next(_pairs(name, old, new, shared), None)
    best = next((measure for measure, held in _measures(old, name).items() if held), None)
    return replace(
        moves.between(name, *pair, chance) if pair else ChannelChange(name),
        evidence_changed=old.dof != new.dof
        or moves.differs(was.judged_posterior, now.judged_posterior, chance)
        or moves.differs(was.judged_prior, now.judged_prior, chance),
        lost_measure=best if best and not _measures(new, name)[best] else None,
        spend_change=shared.growth(old.by_period.spend.get(name), new.by_period.spend.get(name)),
    )


def _by_geo(old: Snapshot, new: Snapshot, shared: Overlap) -> Iterator[ChannelChange]:
    count = sum(len(effects.geos) for effects in new.by_geo.values())
    for name, now in new.by_geo.items():
        if (was := old.by_geo.get(name)) is None or was.name != now.name:
            continue
        chance = Chance(count, refreshed_share(old.by_period, new.by_period, shared, name))
        for geo in (geo for geo in now.geos if geo in was.geos):
            yield replace(
                moves.between(name, now.name, was.geos[geo], now.geos[geo], chance), geo=geo
            )


def _how_compared(old: Snapshot, new: Snapshot, shared: Overlap) -> Iterator[str]:
    if shared.is_partial:
        fits = (old, new)
        is_cut = all(fit.channels.keys() <= fit.by_period.contribution.keys() for fit in fits)
        how = (
            "Compared on the shared periods"
            if is_cut
            else "Without contributions by period, effects are compared whole. Shared periods"
        )
        then, now = (len(fit.by_period.periods) for fit in fits)
        yield f"{how}: {shared.old.size} of the baseline's {then} and of this fit's {now}."


def compare(old: Snapshot, new: Snapshot, shared: Overlap) -> RegressionReport:
    then, now = old.by_period, new.by_period
    names = [name for name in new.channels if name in old.channels]
    rows = tuple(_change(name, old, new, shared, len(names)) for name in names)
    crps = shared.after_run_in().of(then.crps, now.crps) if old.geos == new.geos else None
    spend_factor, target_factor = changes.factors(then, now, shared)
    causes = changes.between(old, new, shared)
    notes = [*map(str, causes), *_how_compared(old, new, shared)]
    if old.model is None and any(row.exceeds_noise for row in rows):
        notes.append(_UNDESCRIBED)
    return RegressionReport(
        channels=rows,
        by_geo=tuple(_by_geo(old, new, shared)),
        added_channels=tuple(name for name in new.channels if name not in old.channels),
        removed_channels=tuple(name for name in old.channels if name not in new.channels),
        shared_periods=shared.old.size if then.periods and now.periods else None,
        old_crps=float(crps[0].mean()) if crps else None,
        new_crps=float(crps[1].mean()) if crps else None,
        baseline_periods=len(then.periods),
        spend_factor=spend_factor,
        target_factor=target_factor,
        target_change=shared.growth(then.target, now.target),
        data_changed=changes.data_differ(old, new),
        libraries_changed=old.libraries != new.libraries,
        causes=tuple(cause.brief for cause in causes),
        notes=tuple(notes),
    )
