"""Checks that the adstock has lags enough for the decay that was fitted."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from pytest_mmm.errors import MissingEvidence
from pytest_mmm.findings import Finding
from pytest_mmm.groups.base import Check, Context
from pytest_mmm.groups.plausibility.curves import curve_figures, curves_of, summary
from pytest_mmm.model.curves import Draws
from pytest_mmm.model.trace import Trace
from pytest_mmm.numerics.curve_figures import FEWEST_DRAWS
from pytest_mmm.text import count, percent

MAX_CUT_OFF = 0.1
# Jeffreys's mark of very strong evidence: the data multiply the prior's odds by this much.
_BAYES_FACTOR = 30
# Smaller shares would be shown with an exponent.
_DECIMALS = 4
_STANDS_IN = "look for a missing trend or control that this channel's slow decay stands in for"


def _data_say_so(cut_off: Draws) -> bool:
    if cut_off.prior is None or cut_off.prior.size < FEWEST_DRAWS:
        return False
    after, before = (float(np.mean(d > MAX_CUT_OFF)) for d in (cut_off.posterior, cut_off.prior))
    return after * (1 - before) > _BAYES_FACTOR * before * (1 - after)


def _remedy(trace: Trace, channel: str) -> str:
    held = percent(1 - MAX_CUT_OFF)
    if (lags := curves_of(trace, channel).lags_that_cut_off(MAX_CUT_OFF)) is None:
        return (
            f"The data have too few periods for lags that would hold {held} of this decay. Check "
            f"the decay's prior or fixed value, and {_STANDS_IN}."
        )
    option = trace.layout.advice.more_lags.format(lags=lags, last_lag=lags - 1)
    return (
        f"Refit with {option}, which would hold {held} of this decay. If you don't believe in so "
        f"long an effect, {_STANDS_IN}."
    )


def _judge(trace: Trace, channel: str) -> Finding:
    figures = curve_figures(trace, channel)
    if figures.cut_off is None:
        return Finding("skipped", figures.why_unknown, subject=channel)
    share = summary(figures.cut_off)
    median, low, high = (round(x, _DECIMALS) for x in (share.median, share.low, share.high))
    interval = f"90% interval {percent(low)} to {percent(high)}; " if low < high else ""
    message = (
        f"The adstock stops after {count(figures.lags, 'period')}, which cuts off "
        f"{percent(median, MAX_CUT_OFF)} of the carry-over ({interval}limit "
        f"{percent(MAX_CUT_OFF)})."
    )
    if median <= MAX_CUT_OFF:
        return Finding("pass", message, "", channel, share.median, MAX_CUT_OFF)
    if low > MAX_CUT_OFF or _data_say_so(figures.cut_off):
        return Finding("fail", message, _remedy(trace, channel), channel, share.median, MAX_CUT_OFF)
    doubt = "The decay is too uncertain to say whether the lags are too few."
    return Finding("skipped", f"{message} {doubt}", "", channel, share.median, MAX_CUT_OFF)


def carry_over(context: Context[Any, Any]) -> Iterator[Finding]:
    findings = [_judge(context.trace, channel) for channel in context.trace.channels]
    reasons = {finding.message for finding in findings}
    if len(reasons) == 1 and findings[0].value is None:
        raise MissingEvidence(*reasons)
    yield from findings


CARRY_OVER = Check("plausibility.carry_over", carry_over, optional=True)
