"""Placebos, future spend and confounder benchmarks, channel by channel."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from pytest_mmm.findings import Record
from pytest_mmm.groups.base import Reasons
from pytest_mmm.groups.plausibility.limits import PlausibilityLimits
from pytest_mmm.groups.refutation.benchmarks import Confounding, confounding
from pytest_mmm.groups.refutation.shifts import leads, placebos
from pytest_mmm.model.answers import ROI, answers
from pytest_mmm.model.trace import Trace
from pytest_mmm.numerics.estimates import INTERVAL
from pytest_mmm.numerics.normal_scores import critical_score
from pytest_mmm.numerics.quantiles import quantiles
from pytest_mmm.numerics.sensitivity import robustness_value
from pytest_mmm.policy.tables import Policy

SIGNIFICANT = critical_score(0.05)


@dataclass(frozen=True)
class ChannelRefutation(Record):
    channel: str
    measure: str
    estimate: float
    t_value: float
    placebo_t_low: float = math.nan
    placebo_t_high: float = math.nan
    future_correlation: float = math.nan
    future_z: float = math.nan
    control: str | None = None
    confounder_r2_with_media: float = math.nan
    confounder_r2_with_target: float = math.nan
    confounded_estimate: float = math.nan
    strength_to_erase: float = math.nan
    strength_to_break_even: float = math.nan
    break_even_robustness_value: float = math.nan


@dataclass(frozen=True)
class RefutationReport(Record):
    """Whether the model finds effects where there can be none, with a row for each channel."""

    num_placebos: int
    placebo_share: float | None
    channels: tuple[ChannelRefutation, ...]


def _confounded(row: ChannelRefutation, found: Confounding, break_even: float) -> ChannelRefutation:
    benchmark = found.benchmark
    with_media, with_target = benchmark.confounder()
    row = replace(
        row,
        control=found.control,
        confounder_r2_with_media=with_media,
        confounder_r2_with_target=with_target,
        confounded_estimate=row.estimate - math.copysign(benchmark.bias(), row.estimate),
        strength_to_erase=benchmark.strength_for(abs(row.estimate)),
    )
    if row.measure != ROI:
        return row
    margin = max(0.0, row.estimate - break_even)
    return replace(
        row,
        strength_to_break_even=benchmark.strength_for(margin),
        break_even_robustness_value=robustness_value(margin / benchmark.std_error, benchmark.dof),
    )


def measure(trace: Trace, policy: Policy) -> RefutationReport:
    """What can't be worked out is left out. It raises the reason where that is everything."""
    reasons = Reasons()
    fakes, ahead = reasons.attempt(placebos, trace) or {}, reasons.attempt(leads, trace) or {}
    bounds = reasons.attempt(confounding, trace) or {}
    if not (fakes or ahead or bounds) and reasons:
        raise reasons[0]
    rows = []
    for channel, answer in (reasons.attempt(answers, trace) or {}).items():
        row = ChannelRefutation(channel, answer.measure, answer.mean, answer.mean / answer.sd)
        if len(fakes.get(channel, ())):
            low, high = quantiles(fakes[channel], INTERVAL)
            row = replace(row, placebo_t_low=low, placebo_t_high=high)
        if lead := ahead.get(channel):
            row = replace(row, future_correlation=lead.correlation, future_z=lead.z_value)
        if bound := bounds.get(channel):
            row = _confounded(row, bound, policy.of(PlausibilityLimits, channel).break_even)
        rows.append(row)
    t_values = np.concatenate([[], *fakes.values()])
    share = float(np.mean(abs(t_values) > SIGNIFICANT)) if fakes else None
    return RefutationReport(len(t_values), share, tuple(rows))
