"""The outcome that would be left without media, in total and in each period."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import suppress

import numpy as np
import pandas as pd

from pytest_mmm.errors import EvidenceError, MissingEvidence
from pytest_mmm.groups.predictive.scoring import scored
from pytest_mmm.model.contributions import contributions
from pytest_mmm.model.grid import BLOCK_VALUES, Block, Grid
from pytest_mmm.model.labels import is_dated
from pytest_mmm.model.response import NoResponseModel
from pytest_mmm.model.series import over_time
from pytest_mmm.model.trace import Trace
from pytest_mmm.numerics import Array
from pytest_mmm.text import listing

# Enough for each period's probability to within a few points, at a small part of a whole pass.
SAMPLED_DRAWS = 200
# Scaling a target and back, in single precision, can leave a zero this far below zero.
_ROUNDING = 1e-6
# So few negative values are a week of refunds, which must not switch the checks off.
_STRAY_SHARE = 0.01


class NegativeTarget(MissingEvidence):
    """A profit, or a centred target, can be below zero with or without media."""

    def __init__(self) -> None:
        super().__init__("The target has negative values, so zero is no floor for it.")


def _require_no_negative_target(trace: Trace) -> None:
    try:
        values = trace.layout.observations.outcome().values
    except MissingEvidence:  # Whatever needs the target says that it is missing.
        return
    values = values[np.isfinite(values)]
    negatives = np.count_nonzero(values < -_ROUNDING * values.max(initial=0))
    if negatives > max(1, _STRAY_SHARE * values.size) or values.sum() < 0:
        raise NegativeTarget


def _require_finite(values: Array) -> Array:
    if not np.isfinite(values).all():
        cause = "The target or the contributions are NaN or infinite in places."
        raise EvidenceError(cause, "Fill in the target, or see mcmc.draws.")
    return values


def _joint_contribution(trace: Trace) -> Array | None:
    return trace.memo.get("joint contribution", trace.layout.media.total_contribution)


def _require_every_contribution(trace: Trace) -> None:
    totals = contributions(trace).totals
    if lacking := [channel for channel in trace.channels if channel not in totals]:
        cause = f"The contribution of {listing(lacking)} is not known."
        raise EvidenceError(cause, "See plausibility.roi.")


def _brought_by_media(trace: Trace) -> Array:
    totals = contributions(trace).totals
    if (joint := _joint_contribution(trace)) is not None:
        return joint
    _require_every_contribution(trace)
    return np.asarray(np.sum(list(totals.values()), axis=0))


def _total_outcome(trace: Trace) -> float:
    return float(trace.layout.observations.outcome().values.sum())


def media_exceed_target(trace: Trace) -> float:
    """The probability that media explain more than the whole target."""
    _require_no_negative_target(trace)
    rest = trace.memo.get("total without media", trace.layout.media.outcome_without_media)
    if rest is None:
        brought = _brought_by_media(trace)
        rest = _total_outcome(trace) - brought
    return float(np.mean(_require_finite(rest) < 0))


def media_shares(trace: Trace) -> Array:
    """For each draw, the share of the whole outcome that would be lost without any media."""
    _require_no_negative_target(trace)
    brought, total = _brought_by_media(trace), _total_outcome(trace)
    if total == 0:
        raise MissingEvidence("The target is zero throughout, so media have no share of it.")
    return _require_finite(brought / total)


def _sampled_blocks(grid: Grid, draws: int) -> Iterator[Block]:
    """Each chain's first draws, which lie together in a file."""
    width = max(1, BLOCK_VALUES // (draws * len(grid.periods)))
    for chain in range(grid.chains):
        for start in range(0, len(grid.geos), width):
            yield Block(chain, slice(0, draws), slice(start, min(start + width, len(grid.geos))))


def _from_the_model(trace: Trace) -> pd.DataFrame:
    layout, model = trace.layout, trace.layout.response
    if not model.channels or set(trace.channels) - set(model.channels):
        raise NoResponseModel
    grid = model.grid
    draws = min(grid.draws, math.ceil(SAMPLED_DRAWS / grid.chains))
    total = np.zeros((grid.chains, draws, len(grid.periods)))
    for block in _sampled_blocks(grid, draws):
        part = np.broadcast_to(layout.media.without_media(block), grid.shape(block))
        total[block.chain] += part.sum(axis=1)
    periods = layout.periods(grid.cells, grid.time)
    rows = pd.DataFrame(np.concatenate(_require_finite(total)).T, periods)
    # A flat panel lists each period once for each geo.
    return rows.groupby(level=0, sort=rows.index.inferred_type != "string").sum()


def _from_the_predictions(trace: Trace) -> pd.DataFrame:
    if _joint_contribution(trace) is not None:
        raise MissingEvidence("The channels multiply, and the model can't be rebuilt without them.")
    _require_every_contribution(trace)
    found, means = scored(trace), contributions(trace).means
    expected = over_time(trace, found.cells, found.mean).sum(axis=1, skipna=False)
    media = means.sum(axis=1, skipna=False)
    if set(media.index) == set(expected.index):
        media = media.reindex(expected.index)
    elif len(media) != len(expected) or (is_dated(media.index) and is_dated(expected.index)):
        raise MissingEvidence("The predictions and the contributions are for different periods.")
    rest = _require_finite(expected.to_numpy(float) - media.to_numpy(float))
    return pd.DataFrame(rest, expected.index)


def by_period(trace: Trace) -> pd.DataFrame:
    """Period by draw, over all geos. Without a model, the one column is the posterior mean.

    It is never the observed target less media, which noise alone can take below zero.
    """

    def compute() -> pd.DataFrame:
        with np.errstate(all="ignore"):
            with suppress(EvidenceError):
                return _from_the_model(trace)
            return _from_the_predictions(trace)

    return trace.memo.get("without media by period", compute)
