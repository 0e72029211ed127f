"""What the draws say of each effect, before any limit is applied."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from pytest_mmm.groups.robustness.limits import UNTRUSTED_RHAT
from pytest_mmm.model.geos import never_bought
from pytest_mmm.model.shared import posterior_effects, prior_effects
from pytest_mmm.model.trace import Trace
from pytest_mmm.model.values import Effect
from pytest_mmm.numerics import Array
from pytest_mmm.numerics.convergence import MIN_DRAWS, Convergence
from pytest_mmm.numerics.evidence import MIN_PRIOR_DRAWS, evidence_of_mean
from pytest_mmm.numerics.monte_carlo import error_of_t, relative_error_of_variance
from pytest_mmm.numerics.overlap import Overlap, overlap
from pytest_mmm.numerics.two_samples import differ
from pytest_mmm.text import count, number, suggest

CURE_SAMPLER = "Cure the sampler first: see the mcmc findings."


class Measured(NamedTuple):
    effect: str | None = None
    geo: str | None = None
    geos_left_out: tuple[str, ...] = ()
    estimate: float = math.nan
    std_error: float = math.nan
    t_value: float = math.nan
    t_value_mcse: float | None = None
    prior_draws: int = 0
    prior_is_contradicted: bool = False
    prior_contraction: float | None = None
    prior_contraction_mcse: float | None = None
    overlap: Overlap | None = None
    prior_shift: float | None = None
    data_t_value: float | None = None
    data_t_value_mcse: float | None = None
    one_sided: bool = False
    reason: str | None = None
    remedy: str | None = None


class Judged(NamedTuple):
    posterior: Effect
    prior: Effect | None
    geos_left_out: tuple[str, ...]


def judged_effects(trace: Trace, channel: str, per_geo: bool = False) -> Judged:
    """Without the geos that never bought the channel: the data say nothing of its effect there."""

    def find() -> Judged:
        effect = posterior_effects(trace, per_geo)[channel]
        prior = prior_effects(trace, per_geo).get(channel)
        # Two means are comparable only over the same geos.
        can_part = per_geo or prior is None or prior.geos.keys() == effect.geos.keys()
        idle = never_bought(trace.layout, channel, effect.geos) if effect.geos and can_part else ()
        return Judged(effect.without(idle), prior and prior.without(idle), idle)

    return trace.memo.get(("judged effects", channel, per_geo), find)


def _prior_is_contradicted(trace: Trace, channel: str, per_geo: bool) -> bool:
    """Whether prior draws that were given apart are not of the prior that the trace holds."""
    layout, given = trace.layout, prior_effects(trace, per_geo).get(channel)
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
        measured = measured._replace(estimate=float(draws[0, 0]), std_error=0.0)
        return measured._replace(remedy=remedy) if draws.size > 1 else measured
    mean, sd, prior = float(draws.mean()), float(draws.std(ddof=1)), prior[np.isfinite(prior)]
    measured = measured._replace(estimate=mean, std_error=sd, prior_draws=prior.size)
    if sd > 0:
        measured = measured._replace(t_value=mean / sd, t_value_mcse=error_of_t(draws, mean / sd))
    if prior.size < 2 or not np.ptp(prior):
        return measured
    with np.errstate(over="ignore", invalid="ignore"):
        prior_sd, prior_mean = float(prior.std(ddof=1)), float(prior.mean())
    shift, contraction = (mean - prior_mean) / prior_sd, 1 - (sd / prior_sd) ** 2
    error = (1 - contraction) * math.hypot(*map(relative_error_of_variance, (draws, prior)))
    measured = measured._replace(
        prior_contraction=contraction, prior_contraction_mcse=error, prior_shift=shift
    )
    if prior.size < MIN_PRIOR_DRAWS:
        return measured
    geos = [
        (own, before.geos[geo]) for geo, own in effect.geos.items() if before and geo in before.geos
    ]
    size = np.fmin(convergence["ess_bulk"], draws.size)
    evidence = evidence_of_mean(draws, prior, geos if len(geos) == len(effect.geos) else [], size)
    return measured._replace(
        overlap=overlap(draws, prior, size),
        data_t_value=evidence.t_value,
        data_t_value_mcse=evidence.mcse,
        one_sided=evidence.one_sided,
    )


def measure_channel(trace: Trace, channel: str, per_geo: bool) -> list[Measured]:
    posterior = posterior_effects(trace, per_geo)
    if channel not in posterior:
        hint = suggest(channel, posterior) or "Declare effect in [tool.mmm.model]."
        return [Measured(reason=f"The posterior has no effect for {channel!r}.", remedy=hint)]
    is_contradicted = _prior_is_contradicted(trace, channel, per_geo)
    judged = judged_effects(trace, channel, per_geo)
    effect, prior = judged.posterior, None if is_contradicted else judged.prior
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
        _measure_one(*pair, row)._replace(
            geo=geo,
            geos_left_out=judged.geos_left_out,
            prior_is_contradicted=is_contradicted,
        )
        for (geo, pair), row in zip(parts.items(), convergence, strict=True)
    ]
