"""The outcome that would be left without media."""

from __future__ import annotations

import numpy as np

from pytest_mmm.errors import EvidenceError
from pytest_mmm.model.contributions import contributions
from pytest_mmm.model.trace import Trace
from pytest_mmm.numerics import Array
from pytest_mmm.text import listing


def _outcome_less_media(trace: Trace) -> Array:
    totals, layout = contributions(trace).totals, trace.layout
    if (media := layout.media.total_contribution()) is None:
        if lacking := [channel for channel in trace.channels if channel not in totals]:
            cause = f"The contribution of {listing(lacking)} is not known."
            raise EvidenceError(cause, "See plausibility.roi.")
        media = np.sum(list(totals.values()), axis=0)
    return np.asarray(layout.observations.outcome().values.sum() - media)


def media_exceed_target(trace: Trace) -> float:
    """The probability that media explain more than the whole target."""
    if (rest := trace.layout.media.outcome_without_media()) is None:
        rest = _outcome_less_media(trace)
    if not np.isfinite(rest).all():
        cause = "The target or the contributions are NaN or infinite in places."
        raise EvidenceError(cause, "Fill in the target, or see mcmc.draws.")
    return float(np.mean(rest < 0))
