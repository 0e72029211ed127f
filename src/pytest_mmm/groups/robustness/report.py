"""How much hidden confounding each channel's effect survives, and whether data support it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from statistics import NormalDist

import numpy as np

from pytest_mmm.errors import MissingEvidence
from pytest_mmm.findings import Record
from pytest_mmm.groups.robustness.limits import (
    PRIOR_DOMINATED_CONTRACTION,
    UNTRUSTED_RHAT,
    RobustnessLimits,
)
from pytest_mmm.model.trace import Trace
from pytest_mmm.model.values import Effect
from pytest_mmm.numerics import Array
from pytest_mmm.numerics.convergence import MIN_DRAWS, Convergence
from pytest_mmm.numerics.evidence import MIN_PRIOR_DRAWS, evidence_of_mean
from pytest_mmm.numerics.sensitivity import partial_r2_from_t, robustness_value
from pytest_mmm.numerics.two_samples import differ
from pytest_mmm.policy.tables import Policy
from pytest_mmm.text import count, number, suggest

CAVEAT = (
    "These effects assume no hidden confounder. The robustness value (RV) borrows from least "
    "squares and is approximate. A high RV doesn't prove causation, which takes experiments, "
    "and RVs under priors of different tightness aren't comparable."
)
CURE_SAMPLER = "Cure the sampler first: see the mcmc findings."


@dataclass(frozen=True)
class Measured:
    """What is known of one effect before any limit is applied."""

    effect: str | None = None
    geo: str | None = None
    estimate: float = math.nan
    std_error: float = math.nan
    prior_draws: int = 0
    prior_is_contradicted: bool = False
    prior_contraction: float | None = None
    prior_shift: float | None = None
    data_t_value: float | None = None
    one_sided: bool = False
    reason: str | None = None
    remedy: str | None = None


@dataclass(frozen=True)
class ChannelRobustness(Record):
    channel: str
    geo: str | None
    effect: str | None
    estimate: float
    std_error: float
    t_value: float
    dof: int | None
    partial_r2: float
    robustness_value: float
    robustness_value_half: float
    prior_draws: int
    prior_is_contradicted: bool
    prior_contraction: float | None
    prior_shift: float | None
    data_t_value: float | None
    data_p_value: float | None
    data_robustness_value: float | None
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
    """A sentence where a robustness value looks sound only because the prior is tight."""
    limits = RobustnessLimits(min_contraction=threshold)
    if contraction is None or not math.isfinite(contraction):
        return None
    if limits.fragile(robustness_value) or not limits.prior_dominated(contraction):
        return None
    return (
        f"The effect is prior-dominated (contraction {number(contraction, threshold)}, under "
        f"{threshold:g}), so its RV of {number(robustness_value)} comes from the prior, not the "
        "data."
    )


def effects(trace: Trace, per_geo: bool = False) -> tuple[dict[str, Effect], dict[str, Effect]]:
    """Each channel's effect in the posterior, and in the prior."""
    layout = trace.layout
    return trace.memo.get(
        ("effects", per_geo),
        lambda: (layout.effects(layout.posterior, per_geo), layout.effects(layout.prior, per_geo)),
    )


def _prior_is_contradicted(trace: Trace, channel: str, per_geo: bool) -> bool:
    """Whether prior draws that were given apart are not of the prior that the trace holds."""
    layout, given = trace.layout, effects(trace, per_geo)[1].get(channel)
    if layout.given_prior is None or given is None:
        return False
    owns = trace.memo.get(
        ("own priors", per_geo), lambda: layout.effects(layout.own_prior, per_geo)
    )
    if (own := owns.get(channel)) is None:
        return False
    geos = [geo for geo in own.geos if per_geo and geo in given.geos]
    pairs = [(own.draws, given.draws), *((own.geos[geo], given.geos[geo]) for geo in geos)]
    return any(differ(*pair) for pair in pairs)


def _distrust(draws: Array, convergence: np.void) -> str | None:
    if not convergence["is_finite"]:
        return "Some draws of the effect are NaN or infinite."
    if draws.shape[0] < 2 or draws.shape[1] < MIN_DRAWS:
        held = f"{count(draws.shape[0], 'chain')} of {count(draws.shape[1], 'draw')}"
        return f"With {held}, the effect's draws can't be trusted."
    if convergence["is_fixed"]:
        return "The effect is the same in every draw, so it has no t."
    if convergence["is_copied"]:
        return "The effect's chains are copies, so its draws can't be trusted."
    if not convergence["r_hat"] < UNTRUSTED_RHAT:
        rhat = number(convergence["r_hat"], UNTRUSTED_RHAT)
        return (
            f"The effect's R-hat is {rhat}: from {UNTRUSTED_RHAT} up, its draws can't be trusted."
        )
    return None


def _measure_one(effect: Effect, before: Effect | None, convergence: np.void) -> Measured:
    draws, prior = effect.draws, before.draws if before else np.empty(0)
    reason = _distrust(draws, convergence)
    measured = Measured(effect.name, reason=reason, remedy=reason and CURE_SAMPLER)
    if not convergence["is_finite"]:
        return measured
    if convergence["is_fixed"]:
        remedy = "Check that the channel has spend, and that its parameters are sampled."
        measured = replace(measured, estimate=float(draws[0, 0]), std_error=0.0)
        return replace(measured, remedy=remedy) if draws.size > 1 else measured
    mean, sd, prior = float(draws.mean()), float(draws.std(ddof=1)), prior[np.isfinite(prior)]
    measured = replace(measured, estimate=mean, std_error=sd, prior_draws=prior.size)
    if prior.size < 2 or not np.ptp(prior):
        return measured
    with np.errstate(over="ignore", invalid="ignore"):
        prior_sd, prior_mean = float(prior.std(ddof=1)), float(prior.mean())
    shift, contraction = (mean - prior_mean) / prior_sd, 1 - (sd / prior_sd) ** 2
    measured = replace(measured, prior_contraction=contraction, prior_shift=shift)
    if prior.size < MIN_PRIOR_DRAWS:
        return measured
    geos = [
        (own, before.geos[geo]) for geo, own in effect.geos.items() if before and geo in before.geos
    ]
    size = np.fmin(convergence["ess_bulk"], draws.size)
    evidence = evidence_of_mean(draws, prior, geos if len(geos) == len(effect.geos) else [], size)
    return replace(measured, data_t_value=evidence.t_value, one_sided=evidence.one_sided)


def _measure_channel(trace: Trace, channel: str, per_geo: bool) -> list[Measured]:
    posterior, priors = effects(trace, per_geo)
    if channel not in posterior:
        hint = suggest(channel, posterior) or "Declare effect in [tool.mmm.model]."
        return [Measured(reason=f"The posterior has no effect for {channel!r}.", remedy=hint)]
    is_contradicted = _prior_is_contradicted(trace, channel, per_geo)
    effect, prior = posterior[channel], None if is_contradicted else priors.get(channel)
    parts: dict[str | None, tuple[Effect, Effect | None]] = {None: (effect, prior)}
    if per_geo and effect.geos:
        before = {
            geo: Effect(effect.name, draws) for geo, draws in (prior.geos if prior else {}).items()
        }
        parts = {
            geo: (Effect(effect.name, draws), before.get(geo)) for geo, draws in effect.geos.items()
        }
    draws = np.stack([part.draws for part, _ in parts.values()], axis=2)
    convergence, _ = Convergence(*draws.shape[:2], mcse=False, rows=min(32, len(parts)))(draws)
    return [
        replace(_measure_one(*pair, row), geo=geo, prior_is_contradicted=is_contradicted)
        for (geo, pair), row in zip(parts.items(), convergence, strict=True)
    ]


def _judge(
    channel: str, measured: Measured, dof: int | None, limits: RobustnessLimits
) -> ChannelRobustness:
    reason, remedy = measured.reason, measured.remedy
    if dof is None and reason is None:
        reason, remedy = (
            "The number of observations is not known.",
            "Declare n_obs in [tool.mmm.model].",
        )
    t = measured.estimate / measured.std_error if measured.std_error > 0 else math.nan
    rv = robustness_value(t, dof or 0, limits.q)
    data_p = data_rv = None
    if measured.data_t_value is not None:
        toward = measured.data_t_value * math.copysign(1, measured.estimate)
        data_p = min(1.0, NormalDist().cdf(-toward) * (1 if measured.one_sided else 2))
        data_rv = robustness_value(max(toward, 0), dof or 0, limits.q)
    contraction = measured.prior_contraction
    dominated = contraction is not None and limits.prior_dominated(contraction)
    return ChannelRobustness(
        channel=channel,
        geo=measured.geo,
        effect=measured.effect,
        estimate=measured.estimate,
        std_error=measured.std_error,
        t_value=t,
        dof=dof,
        partial_r2=partial_r2_from_t(t, dof or 0),
        robustness_value=rv,
        robustness_value_half=robustness_value(t, dof or 0, limits.q / 2),
        prior_draws=measured.prior_draws,
        prior_is_contradicted=measured.prior_is_contradicted,
        prior_contraction=contraction,
        prior_shift=measured.prior_shift,
        data_t_value=measured.data_t_value,
        data_p_value=data_p,
        data_robustness_value=data_rv,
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


def measure(trace: Trace, policy: Policy) -> RobustnessReport:
    layout, limits = trace.layout, policy.of(RobustnessLimits)
    channels = tuple(dict.fromkeys(limits.channels or layout.channels))
    if not channels:
        raise MissingEvidence("The model has no channels.", "Declare channels in [tool.mmm.model].")

    rows: list[ChannelRobustness] = []
    for channel in channels:
        key = ("measured", channel, limits.per_geo)
        parts = trace.memo.get(key, partial(_measure_channel, trace, channel, limits.per_geo))
        own = policy.of(RobustnessLimits, channel)
        rows += [
            _judge(channel, part, degrees_of_freedom(trace, len(parts)), own) for part in parts
        ]
    return _of_rows(rows, limits.q)


def tally(dominated: int, unchecked: int) -> str:
    if not (dominated or unchecked):
        return ""
    return f"Channels that are prior-dominated: {dominated}; that couldn't be checked: {unchecked}."


def _of_rows(rows: Sequence[ChannelRobustness], q: float) -> RobustnessReport:
    dominated = len({row.channel for row in rows if row.is_prior_dominated})
    unchecked = len({r.channel for r in rows if r.prior_contraction is None or not r.is_assessable})
    caveat = f"{CAVEAT} {tally(dominated, unchecked)}".strip()
    return RobustnessReport(tuple(rows), rows[0].dof, q, dominated, unchecked, caveat)


def merge(reports: Sequence[RobustnessReport]) -> RobustnessReport:
    """The first, with the channels that only later tests judged."""
    rows: dict[tuple[str, str | None], ChannelRobustness] = {}
    for row in (row for report in reports for row in report.channels):
        rows.setdefault((row.channel, row.geo), row)
    return _of_rows(list(rows.values()), reports[0].q)
