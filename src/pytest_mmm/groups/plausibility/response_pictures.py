"""Each channel's response curve, with today's spend on it."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from pytest_mmm.errors import EvidenceError
from pytest_mmm.model.response_curves import USUAL_REACH, response_curve
from pytest_mmm.model.returns import spend_shares
from pytest_mmm.model.trace import Trace
from pytest_mmm.numerics.spline import through
from pytest_mmm.views import Curve, Section
from pytest_mmm.workers import with_progress

MAX_CURVES = 9
POINTS = 41
_GUIDE = (
    "What each channel would have brought over the whole fit, had all of its spend been scaled up "
    "or down, with a 90% band. The flatter it is at today's spend, the less more money buys. The "
    "largest channels come first."
)


def _picture(trace: Trace, channel: str) -> Curve:
    curve, at = response_curve(trace, channel), np.linspace(0, USUAL_REACH, POINTS)
    line, low, high = (through(curve.factors, part) for part in (curve.means, *curve.band))
    return Curve(
        channel,
        ("spend", "contribution"),
        (at * curve.spend).tolist(),
        line(at).tolist(),
        (low(at).tolist(), high(at).tolist()),
        "today's spend",
        (curve.spend, float(line(np.array(1.0)))),
    )


def response_curves(trace: Trace) -> Iterator[Section]:
    shares, figures = spend_shares(trace), []
    largest = sorted(filter(shares.get, shares), key=lambda name: -shares[name])[:MAX_CURVES]
    for channel in with_progress("response curves", largest):
        with suppress(EvidenceError):  # The summary says why it has no marginal ROI.
            figures.append(_picture(trace, channel))
    yield Section("Response curves", _GUIDE, tuple(figures), is_key=True)
