"""The picture of the outcome without media, period by period."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from pytest_mmm.errors import EvidenceError
from pytest_mmm.groups.plausibility import without_media
from pytest_mmm.model.labels import label_text
from pytest_mmm.model.series import over_time
from pytest_mmm.model.trace import Trace
from pytest_mmm.numerics.estimates import INTERVAL
from pytest_mmm.views import MAX_POINTS, Band, Section

_GUIDE = (
    "The line is what the model expects without marketing, summed over any geos. The gap up to "
    "the dots is what marketing brought, and noise."
)


def without_media_over_time(trace: Trace) -> Iterator[Section]:
    """Nothing where it can't be worked out: plausibility.baseline says why."""
    try:
        draws = without_media.by_period(trace).tail(MAX_POINTS)
        outcome = trace.layout.observations.outcome()
        observed = over_time(trace, outcome, outcome.values.ravel()).sum(axis=1, skipna=False)
    except EvidenceError:
        return
    low, high = np.quantile(draws, INTERVAL, axis=1).tolist()
    figure = Band(
        "The outcome without marketing",
        [label_text(period) for period in draws.index],
        ("without marketing", "90% interval" if draws.shape[1] > 1 else "", "observed"),
        draws.mean(axis=1).tolist(),
        (low, high),
        observed.reindex(draws.index).tolist(),
    )
    yield Section("Without marketing", _GUIDE, (figure,))
