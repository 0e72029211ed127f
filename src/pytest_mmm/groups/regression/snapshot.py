"""Reduces a fit to what a later one is compared with."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Collection
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from pytest_mmm.errors import EvidenceError, Irreproducible, MissingEvidence
from pytest_mmm.groups.predictive.scoring import scored
from pytest_mmm.groups.regression.baseline import SCHEMA, ChannelSnapshot, Snapshot
from pytest_mmm.groups.robustness import report as robustness
from pytest_mmm.model import returns
from pytest_mmm.model.contributions import contributions
from pytest_mmm.model.inputs import chosen
from pytest_mmm.model.labels import is_dated, label_text, labels_of, names_of, time_dim
from pytest_mmm.model.series import over_time
from pytest_mmm.model.trace import Trace
from pytest_mmm.model.values import Comparable, Effect
from pytest_mmm.numerics.estimates import Estimate, estimate

Value = TypeVar("Value")


def _if_held(
    compute: Callable[[], Value],
    absent: type[Exception] | tuple[type[Exception], ...] = MissingEvidence,
) -> Value | None:
    try:
        return compute()
    except absent:
        return None


def _fingerprint(trace: Trace) -> str | None:
    """Of the inputs and the target, whatever the order of their rows and columns."""
    inputs = _if_held(lambda: chosen(trace.layout), EvidenceError)
    columns = dict(inputs.columns) if inputs else {}
    if (target := _if_held(trace.layout.observations.outcome)) is not None:
        columns[""] = target.values
    digest = hashlib.sha256()
    for name in sorted(columns):
        # Single precision hides the last digits, which differ between versions of a library.
        digest.update(
            name.encode() + (np.sort(columns[name], axis=None).astype("<f4") + 0).tobytes()
        )
    return digest.hexdigest()[:16] if columns else None


def _estimate(effect: Effect | None, *, independent: bool = False) -> Estimate | None:
    if effect is None:
        return None
    return estimate(effect.draws[np.isfinite(effect.draws)][None] if independent else effect.draws)


def _periods(trace: Trace, *series: pd.Series[Any] | pd.DataFrame | None) -> pd.Index[Any]:
    held = [values.index for values in series if values is not None]
    dims = (labels_of(trace.posterior, dim) for dim in trace.posterior.dims)
    return next(iter(held or [labels for labels in dims if is_dated(labels)]), pd.Index([]))


def take(trace: Trace, passed: Collection[str], like: Snapshot | None = None) -> Snapshot:
    """`passed` names the channels that pass robustness. `like` is the baseline to compare with."""
    layout = trace.layout

    def target_by_period() -> pd.Series[Any]:
        cells = layout.observations.outcome()
        return over_time(trace, cells, cells.values.ravel()).sum(axis=1, skipna=False)

    def crps_by_period() -> pd.Series[Any]:
        found = scored(trace)
        return over_time(trace, found.cells, found.crps).mean(axis=1, skipna=False)

    parts = _if_held(lambda: contributions(trace), (MissingEvidence, Irreproducible))
    # Without contributions, spend only helps to place the effect, and a fault in it doesn't matter.
    spend = (
        _if_held(lambda: returns.spend(trace))
        if parts
        else _if_held(layout.media.spend, EvidenceError)
    )
    target, crps = _if_held(target_by_period), _if_held(crps_by_period, EvidenceError)
    periods = _periods(trace, parts.means if parts else None, target)

    def listed(values: pd.Series[Any] | None) -> list[float] | None:
        if (
            values is None
            or not np.isfinite(ordered := values.reindex(periods).to_numpy(float)).all()
        ):
            return None
        return list(ordered.tolist())

    # New periods would move the mean spend, so effects are taken where the baseline took them.
    at_spend = {name: c.effect_at_spend for name, c in like.channels.items()} if like else {}
    comparable = _if_held(lambda: layout.media.comparable_effects(at_spend)) or Comparable({})
    judged, priors = _if_held(lambda: robustness.effects(trace)) or ({}, {})

    def channel(name: str) -> ChannelSnapshot:
        total = parts.totals.get(name) if parts else None
        roi = _if_held(lambda: returns.roi_draws(trace, name), EvidenceError)
        effect = comparable.effects.get(name)
        return ChannelSnapshot(
            passed_robustness=name in passed,
            roi=None if roi is None else estimate(roi),
            contribution=None if total is None else estimate(total),
            effect_name=effect.name if effect else None,
            effect=_estimate(effect),
            effect_in_target_units=comparable.in_target_units,
            effect_at_spend=comparable.at_spend.get(name, []),
            judged_posterior=_estimate(judged.get(name)),
            judged_prior=_estimate(priors.get(name), independent=True),
            spend_by_period=listed(None if spend is None else spend.get(name)),
            contribution_by_period=listed(parts.means.get(name) if parts else None),
        )

    cells = _if_held(layout.observations.outcome)
    places = [] if cells is None else [dim for dim in cells.dims if dim != time_dim(cells)]
    return Snapshot(
        schema=SCHEMA,
        libraries=trace.versions,
        data_fingerprint=_fingerprint(trace),
        dof=robustness.degrees_of_freedom(trace),
        channels={name: channel(name) for name in sorted(layout.channels)},
        geos=sorted(name for dim in places if cells is not None for name in names_of(cells, dim)),
        periods=[label_text(period) for period in periods],
        target_by_period=listed(target),
        crps_by_period=listed(crps),
    )
