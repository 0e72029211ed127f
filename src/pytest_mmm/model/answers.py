"""What is followed of each channel when the data or the model change: its ROI, where it has one."""

from __future__ import annotations

from contextlib import suppress
from functools import cached_property

import numpy as np

from pytest_mmm.errors import EvidenceError, MissingEvidence
from pytest_mmm.model.contributions import contributions
from pytest_mmm.model.returns import roi_draws
from pytest_mmm.model.shared import posterior_effects
from pytest_mmm.model.trace import Trace
from pytest_mmm.numerics import Array
from pytest_mmm.numerics.monte_carlo import effective_draws

ROI = "ROI"


class Answer:
    """`draws` are (chain, draw)."""

    def __init__(self, measure: str, draws: Array) -> None:
        self.measure, self.draws = measure, draws
        self._effective_draws: dict[int, float] = {}

    @cached_property
    def mean(self) -> float:
        return float(self.draws.mean())

    @cached_property
    def sd(self) -> float:
        return float(self.draws.std(ddof=1))

    def effective_draws(self, step: int = 1) -> float:
        if step not in self._effective_draws:
            self._effective_draws[step] = effective_draws(self.draws[:, ::step])
        return self._effective_draws[step]


def by_returns(trace: Trace, channel: str) -> Answer | None:
    """Its ROI, or else its contribution."""
    with suppress(EvidenceError):
        return Answer(ROI, roi_draws(trace, channel))
    with suppress(EvidenceError, KeyError):
        return Answer("contribution", contributions(trace).totals[channel])
    return None


def _answer(trace: Trace, channel: str) -> Answer | None:
    if found := by_returns(trace, channel):
        return found
    effect = posterior_effects(trace).get(channel)
    return None if effect is None else Answer("effect", effect.draws)


def answers(trace: Trace) -> dict[str, Answer]:
    """Of the channels whose draws are finite and vary. It raises where there are none."""

    def find() -> dict[str, Answer]:
        found = {channel: _answer(trace, channel) for channel in trace.channels}
        usable = {
            c: a for c, a in found.items() if a and np.isfinite(a.draws).all() and np.ptp(a.draws)
        }
        if not usable:
            raise MissingEvidence("No channel has an effect that varies.", "See robustness.")
        return usable

    return trace.memo.get("answers", find)
