"""Reduces a fit to what a later one is compared with."""

from __future__ import annotations

import hashlib
from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd
from msgspec import structs

from pytest_mmm.baseline.description import describe, prior_quantiles
from pytest_mmm.baseline.series import held_contributions, if_held, in_order, series_of
from pytest_mmm.baseline.snapshot import SCHEMA, ChannelSnapshot, Curve, GeoEffects, Snapshot
from pytest_mmm.errors import EvidenceError
from pytest_mmm.groups.predictive.scoring import scored
from pytest_mmm.groups.robustness.borderline import judged
from pytest_mmm.groups.robustness.report import degrees_of_freedom
from pytest_mmm.model import returns
from pytest_mmm.model.budget import paid_curves
from pytest_mmm.model.labels import names_of, time_dim
from pytest_mmm.model.series import over_time
from pytest_mmm.model.shared import inputs_of
from pytest_mmm.model.trace import Trace
from pytest_mmm.model.values import Comparable, Effect
from pytest_mmm.numerics.estimates import estimate, estimates
from pytest_mmm.workers import with_progress


def _fingerprint(trace: Trace) -> str | None:
    """Of the inputs and the target, whatever the order of their rows and columns."""
    inputs = if_held(lambda: inputs_of(trace), EvidenceError)
    columns = dict(inputs.columns) if inputs else {}
    if (target := if_held(trace.layout.observations.outcome)) is not None:
        columns[""] = target.values
    digest = hashlib.sha256()
    for name in sorted(columns):
        # Single precision hides the last digits, which differ between versions of a library.
        digest.update(
            name.encode() + (np.sort(columns[name], axis=None).astype("<f4") + 0).tobytes()
        )
    return digest.hexdigest()[:16] if columns else None


def _crps(trace: Trace) -> pd.Series[Any]:
    found = scored(trace)
    return over_time(trace, found.cells, found.crps).mean(axis=1, skipna=False)


def _geos(trace: Trace) -> list[str]:
    if (cells := if_held(trace.layout.observations.outcome)) is None:
        return []
    places = [dim for dim in cells.dims if dim != time_dim(cells)]
    return sorted(name for dim in places for name in names_of(cells, dim))


def _by_geo(effect: Effect) -> GeoEffects:
    geos = sorted(effect.geos)
    found = zip(geos, estimates([effect.geos[geo] for geo in geos]), strict=True)
    return GeoEffects(effect.name, {geo: own for geo, own in found if own})


def _channel(trace: Trace, name: str, comparable: Comparable, passed: bool) -> ChannelSnapshot:
    parts, effect = held_contributions(trace), comparable.effects.get(name)
    total = parts.totals.get(name) if parts else None
    roi = if_held(lambda: returns.roi_draws(trace, name), EvidenceError)
    posterior, prior = if_held(lambda: judged(trace, name)) or (None, None)
    return ChannelSnapshot(
        roi=None if roi is None else estimate(roi),
        contribution=None if total is None else estimate(total),
        passed_robustness=passed,
        excused_by_refresh=None,
        effect_name=effect.name if effect else None,
        effect=estimate(effect.draws) if effect else None,
        effect_in_target_units=comparable.in_target_units,
        effect_at_spend=comparable.at_spend.get(name, []),
        judged_posterior=posterior,
        judged_prior=prior,
    )


def curves(trace: Trace) -> dict[str, Curve]:
    """Of every paid channel, or of none: a budget takes them all."""
    found = if_held(lambda: paid_curves(trace), EvidenceError) or {}
    return {
        name: Curve(own.factors.tolist(), (own.means / own.spend).tolist())
        for name, own in sorted(found.items())
    }


def take(
    trace: Trace, passed: Collection[str], like: Snapshot | None = None, *, per_geo: bool = True
) -> Snapshot:
    """`passed` names the channels that pass robustness. `like` is the baseline to compare with."""
    series, channels = series_of(trace), sorted(trace.channels)
    crps = in_order(if_held(lambda: _crps(trace), EvidenceError), series.periods)
    # New periods would move the mean spend, so effects are taken where the baseline took them.
    at_spend = {name: c.effect_at_spend for name, c in like.channels.items()} if like else {}
    media = trace.layout.media
    comparable = if_held(lambda: media.comparable_effects(at_spend)) or Comparable({})
    split = (comparable.by_geo or comparable.effects) if per_geo else {}
    in_geos = [c for c in channels if c in split and split[c].geos]
    return Snapshot(
        schema=SCHEMA,
        libraries=trace.versions,
        data_fingerprint=_fingerprint(trace),
        model=if_held(lambda: describe(trace), EvidenceError),
        known={},
        channels={name: _channel(trace, name, comparable, name in passed) for name in channels},
        curves={},
        dof=degrees_of_freedom(trace),
        geos=_geos(trace),
        by_geo={c: _by_geo(split[c]) for c in with_progress("effects by geo", in_geos)},
        prior_quantiles=prior_quantiles(trace),
        by_period=structs.replace(series, crps=crps),
    )
