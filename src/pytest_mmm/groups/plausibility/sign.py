"""Checks that no channel lowers the target."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from pytest_mmm.errors import EvidenceError, MissingEvidence
from pytest_mmm.findings import Finding
from pytest_mmm.groups.base import Context, verdict
from pytest_mmm.groups.plausibility.limits import CREDIBLY_NEGATIVE, PlausibilityLimits
from pytest_mmm.groups.secondary import secondary
from pytest_mmm.model.answers import by_returns
from pytest_mmm.model.shared import posterior_effects
from pytest_mmm.model.trace import Trace
from pytest_mmm.model.values import DECLARE, Effect
from pytest_mmm.text import count, number, percent

# With fewer, no draw is expected in the tail that decides.
MIN_DRAWS = round(1 / (1 - CREDIBLY_NEGATIVE))
_LOGARITHM = re.compile(r"(^|_)(log|ln)(_|$)", re.IGNORECASE)
# Where channels are only guessed from the coefficients' names, these are controls that hurt sales.
_USUAL_CONTROL = re.compile(
    r"(^|_)(price|pricing|competitor|competition|comp|unemployment|inflation|temp|temperature|rain"
    r"|weather|holiday|covid|lockdown|stockout|trend|season|seasonality|sin|cos|control)s?(_|\d|$)",
    re.IGNORECASE,
)
REMEDY = (
    "Look for a missing control, such as spend that rises when demand falls, and for a channel "
    "that moves with this one. A prior that allows only positive effects would hide the cause."
)


def _coefficient(trace: Trace, channel: str) -> Effect:
    layout, declared = trace.layout, trace.layout.declared.effect
    if declared and layout.library:
        # What is declared may be a logarithm. A library's own effect never is.
        with suppress(EvidenceError):
            own = trace.memo.get("own effects", lambda: layout.find_effects(trace.posterior, False))
            if channel in own:
                return own[channel]
    if declared and _LOGARITHM.search(declared):
        raise MissingEvidence(f"By its name, {declared} is a logarithm, whose sign says nothing.")
    if (effect := posterior_effects(trace).get(channel)) is None:
        raise MissingEvidence(f"The posterior has no effect for {channel!r}.")
    return effect


def signed_effect(trace: Trace, channel: str) -> Effect:
    """ROI, or else contribution: unlike a coefficient, their sign is the same on every scale."""
    found = by_returns(trace, channel)
    return Effect(found.measure, found.draws) if found else _coefficient(trace, channel)


def _judge(context: Context[PlausibilityLimits, Any], channel: str) -> Finding:
    effect, layout = signed_effect(context.trace, channel), context.trace.layout
    if not np.isfinite(effect.draws).all():
        raise EvidenceError(f"Its {effect.name} is NaN or infinite in places.", "See mcmc.draws.")
    if effect.draws.size < MIN_DRAWS:
        held = count(effect.draws.size, "draw")
        raise MissingEvidence(f"With {held}, no sign is credible: that takes {MIN_DRAWS}.")
    probability, limit = float(np.mean(effect.draws < 0)), CREDIBLY_NEGATIVE
    is_negative = context.limits.credibly_negative(probability)
    is_guessed = not (layout.declared.channels or layout.find_channels())
    if is_negative and is_guessed and _USUAL_CONTROL.search(channel):
        cause = "Its effect is negative, but by its name it is a control, and no channel."
        raise MissingEvidence(cause, f"Declare channels and controls {DECLARE}.")
    return verdict(
        is_negative,
        f"Its {effect.name} is {number(float(effect.draws.mean()))}, and below zero with "
        f"probability {percent(probability, limit)} (limit {limit:.1%}).",
        f"If it is no channel, list it in controls {DECLARE}. {REMEDY}" if is_guessed else REMEDY,
        probability,
        limit,
        channel,
    )


@secondary
def sign(context: Context[PlausibilityLimits, Any]) -> Iterator[Finding]:
    if not context.trace.channels:
        raise MissingEvidence("The model has no channels.", f"Declare channels {DECLARE}.")
    for channel in context.trace.channels:
        try:
            yield _judge(context, channel)
        except EvidenceError as error:
            yield Finding("skipped", error.cause, error.remedy, channel)
