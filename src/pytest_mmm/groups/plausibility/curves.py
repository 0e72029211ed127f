"""Each channel's half-life and saturation, what set them, and what its last lag cuts off."""

from __future__ import annotations

import math
from typing import NamedTuple

from pytest_mmm.errors import EvidenceError, MissingEvidence
from pytest_mmm.model.curves import Curves, Draws
from pytest_mmm.model.trace import Trace
from pytest_mmm.numerics.curve_figures import SetBy, set_by
from pytest_mmm.numerics.estimates import INTERVAL
from pytest_mmm.numerics.quantiles import quantiles


class Figure(NamedTuple):
    """A median, because a half-life has a long tail."""

    median: float = math.nan
    low: float = math.nan
    high: float = math.nan
    set_by: SetBy = "unknown"


def summary(draws: Draws | None) -> Figure:
    if draws is None:
        return Figure()
    median, low, high = quantiles(draws.posterior, [0.5, *INTERVAL])
    return Figure(median, low, high, set_by(draws.posterior, draws.prior))


def curves_of(trace: Trace, channel: str) -> Curves:
    curves = trace.layout.find_curves(channel)
    if not (curves.totals > 0).any():
        raise MissingEvidence("The channel has no media in any period.")
    return curves


class CurveFigures(NamedTuple):
    half_life: Figure = Figure()
    saturation: Figure = Figure()
    cut_off: Draws | None = None
    lags: int = 0
    why_unknown: str = "The adstock's weights are NaN or infinite in every draw."


def curve_figures(trace: Trace, channel: str) -> CurveFigures:
    def measure() -> CurveFigures:
        try:
            curves = curves_of(trace, channel)
        except EvidenceError as error:
            return CurveFigures(why_unknown=error.cause)
        half_life, saturation = summary(curves.half_life()), summary(curves.saturated())
        return CurveFigures(half_life, saturation, curves.cut_off(), curves.lags)

    return trace.memo.get(("curve figures", channel), measure)
