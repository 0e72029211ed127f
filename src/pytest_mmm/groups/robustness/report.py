"""How much hidden confounding each channel's effect survives, and whether data support it."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from statistics import NormalDist

from pytest_mmm.errors import MissingEvidence
from pytest_mmm.findings import Record
from pytest_mmm.groups.robustness.diagnosis import Diagnosis, diagnose
from pytest_mmm.groups.robustness.limits import PRIOR_DOMINATED_CONTRACTION, RobustnessLimits
from pytest_mmm.groups.robustness.measurement import Measured, measure_channel
from pytest_mmm.model.trace import Trace
from pytest_mmm.numerics.sensitivity import partial_r2_from_t, robustness_value
from pytest_mmm.policy.tables import Policy
from pytest_mmm.text import number
from pytest_mmm.workers import with_progress

CAVEAT = (
    "These effects assume no hidden confounder. The robustness value (RV) borrows from least "
    "squares and is approximate. A high RV doesn't prove causation, which takes experiments, "
    "and RVs under priors of different tightness aren't comparable."
)


@dataclass(frozen=True)
class ChannelRobustness(Record):
    channel: str
    geo: str | None
    geos_left_out: tuple[str, ...]
    effect: str | None
    evidence: Diagnosis | None
    estimate: float
    std_error: float
    t_value: float
    t_value_mcse: float | None
    dof: int | None
    partial_r2: float
    robustness_value: float
    robustness_value_half: float
    prior_draws: int
    prior_is_contradicted: bool
    prior_contraction: float | None
    prior_contraction_mcse: float | None
    prior_shift: float | None
    prior_rank: float | None
    data_t_value: float | None
    data_t_value_mcse: float | None
    data_p_value: float | None
    data_robustness_value: float | None
    is_one_sided: bool
    is_fragile: bool
    is_prior_dominated: bool
    is_assessable: bool
    rv_is_quotable: bool
    fragile_threshold: float
    prior_dominated_threshold: float
    reason: str | None
    remedy: str | None


@dataclass(frozen=True)
class RobustnessReport(Record):
    """How much of each channel's effect the data support, with a row for each channel."""

    channels: tuple[ChannelRobustness, ...]
    dof: int | None
    q: float
    num_prior_dominated: int
    num_unchecked: int
    caveat: str


def prior_inflation_warning(
    contraction: float | None,
    robustness_value: float,
    *,
    threshold: float = PRIOR_DOMINATED_CONTRACTION,
) -> str | None:
    """A sentence where a robustness value may look sound only because the prior is tight."""
    limits = RobustnessLimits(min_contraction=threshold)
    if contraction is None or not math.isfinite(contraction):
        return None
    if limits.fragile(robustness_value) or not limits.prior_dominated(contraction):
        return None
    return (
        f"The effect is prior-dominated (contraction {number(contraction, threshold)}, under "
        f"{threshold:g}), so its RV of {number(robustness_value)} may owe more to the prior "
        "than to the data."
    )


def data_p_and_rv(toward: float, one_sided: bool, dof: int | None, q: float) -> tuple[float, float]:
    """`toward` is the data's t, positive where it has the posterior's sign."""
    p_value = min(1.0, NormalDist().cdf(-toward) * (1 if one_sided else 2))
    return p_value, robustness_value(max(toward, 0), dof or 0, q)


def by_channel(report: RobustnessReport) -> dict[str, list[ChannelRobustness]]:
    found: dict[str, list[ChannelRobustness]] = {}
    for row in report.channels:
        found.setdefault(row.channel, []).append(row)
    return found


def weakest_first(rows: Iterable[ChannelRobustness]) -> list[ChannelRobustness]:
    def strength(row: ChannelRobustness) -> tuple[bool, float]:
        rv = row.robustness_value
        return row.evidence == "supported", 0 if math.isnan(rv) else rv

    return sorted(rows, key=strength)


def _judge(
    channel: str, measured: Measured, dof: int | None, limits: RobustnessLimits
) -> ChannelRobustness:
    reason, remedy = measured.reason, measured.remedy
    if dof is None and reason is None:
        reason, remedy = (
            "The number of observations is not known.",
            "Declare n_obs in [tool.mmm.model].",
        )
    t = measured.t_value
    rv = robustness_value(t, dof or 0, limits.q)
    data_p = data_rv = None
    if measured.data_t_value is not None:
        toward = measured.data_t_value * math.copysign(1, measured.estimate)
        data_p, data_rv = data_p_and_rv(toward, measured.one_sided, dof, limits.q)
    contraction = measured.prior_contraction
    dominated = contraction is not None and limits.prior_dominated(contraction)
    return ChannelRobustness(
        channel=channel,
        geo=measured.geo,
        geos_left_out=measured.geos_left_out,
        effect=measured.effect,
        evidence=None if reason else diagnose(measured, rv, data_p, data_rv, limits),
        estimate=measured.estimate,
        std_error=measured.std_error,
        t_value=t,
        t_value_mcse=measured.t_value_mcse,
        dof=dof,
        partial_r2=partial_r2_from_t(t, dof or 0),
        robustness_value=rv,
        robustness_value_half=robustness_value(t, dof or 0, limits.q / 2),
        prior_draws=measured.prior_draws,
        prior_is_contradicted=measured.prior_is_contradicted,
        prior_contraction=contraction,
        prior_contraction_mcse=measured.prior_contraction_mcse,
        prior_shift=measured.prior_shift,
        prior_rank=measured.overlap.rank if measured.overlap else None,
        data_t_value=measured.data_t_value,
        data_t_value_mcse=measured.data_t_value_mcse,
        data_p_value=data_p,
        data_robustness_value=data_rv,
        is_one_sided=measured.one_sided,
        is_fragile=not math.isnan(rv) and limits.fragile(rv),
        is_prior_dominated=dominated,
        is_assessable=reason is None,
        rv_is_quotable=reason is None and contraction is not None and not dominated,
        fragile_threshold=limits.min_rv,
        prior_dominated_threshold=limits.min_contraction,
        reason=reason,
        remedy=remedy,
    )


def degrees_of_freedom(trace: Trace, geos: int = 1) -> int | None:
    layout = trace.layout
    if layout.n_obs is None:
        return None
    return max(1, layout.n_obs // geos - len(layout.channels) - layout.n_controls - 1)


def channel_rows(trace: Trace, policy: Policy, channel: str) -> list[ChannelRobustness]:
    """One, or one for each geo where they are judged apart."""
    limits, per_geo = policy.of(RobustnessLimits, channel), policy.of(RobustnessLimits).per_geo
    parts = trace.memo.get(
        ("measured", channel, per_geo), partial(measure_channel, trace, channel, per_geo)
    )
    geos = 1 if parts[0].geo is None else len(parts) + len(parts[0].geos_left_out)
    return [_judge(channel, part, degrees_of_freedom(trace, geos), limits) for part in parts]


def measure(trace: Trace, policy: Policy) -> RobustnessReport:
    limits = policy.of(RobustnessLimits)
    if not (channels := dict.fromkeys(limits.channels or trace.channels)):
        raise MissingEvidence("The model has no channels.", "Declare channels in [tool.mmm.model].")
    rows = [
        row
        for channel in with_progress("robustness", channels)
        for row in channel_rows(trace, policy, channel)
    ]
    return _of_rows(rows, limits.q)


def tally(dominated: int, unchecked: int) -> str:
    if not (dominated or unchecked):
        return ""
    return (
        f"Channels whose contraction is under its limit: {dominated}; that couldn't be checked: "
        f"{unchecked}."
    )


def _of_rows(rows: Sequence[ChannelRobustness], q: float) -> RobustnessReport:
    dominated = len({row.channel for row in rows if row.is_prior_dominated})
    unchecked = len({row.channel for row in rows if row.evidence is None})
    caveat = f"{CAVEAT} {tally(dominated, unchecked)}".strip()
    return RobustnessReport(tuple(rows), rows[0].dof, q, dominated, unchecked, caveat)


def merge(reports: Sequence[RobustnessReport]) -> RobustnessReport:
    """The first, with the channels that only later tests judged."""
    rows: dict[tuple[str, str | None], ChannelRobustness] = {}
    for row in (row for report in reports for row in report.channels):
        rows.setdefault((row.channel, row.geo), row)
    return _of_rows(list(rows.values()), reports[0].q)
