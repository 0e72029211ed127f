"""Checks that the sampler explored the posterior."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from pytest_mmm.errors import EvidenceError
from pytest_mmm.findings import Finding
from pytest_mmm.groups.base import Check, Context, verdict
from pytest_mmm.groups.mcmc import chance
from pytest_mmm.groups.mcmc import report as mcmc
from pytest_mmm.groups.mcmc.constants import Kind
from pytest_mmm.groups.mcmc.limits import McmcLimits
from pytest_mmm.groups.mcmc.quantities import Quantities
from pytest_mmm.model.labels import names_of
from pytest_mmm.model.sampler import statistic
from pytest_mmm.numerics import Array
from pytest_mmm.numerics.convergence import MIN_DRAWS, NEARLY_MIXED
from pytest_mmm.text import count, listing, number, percent, sentence

McmcContext = Context[McmcLimits, mcmc.McmcReport]

OFFENDERS = 4
# The depth that each library's advice asks for.
ADVISED_DEPTH = 12


def _quantities(context: McmcContext) -> Quantities:
    return context.memo.get(
        "quantities", lambda: Quantities(context.trace, context.limits.var_names)
    )


def _named(quantities: Quantities, flagged: Array) -> str:
    positions = np.flatnonzero(flagged)
    return listing([quantities.label(p) for p in positions[:OFFENDERS].tolist()], positions.size)


def _worst(
    quantities: Quantities, flagged: Array, values: Array, limit: float, *, highest: bool
) -> str:
    positions = np.flatnonzero(flagged)
    order = np.argsort((-values if highest else values)[positions], kind="stable")
    ranked = quantities.one_of_each(positions[order], OFFENDERS)
    return listing(
        [f"{quantities.label(p)} ({number(values[p], limit, 4 if highest else 3)})" for p in ranked]
    )


def _more_draws(context: McmcContext, factor: float) -> str:
    draws = context.trace.posterior.sizes["draw"] * min(max(factor, 1.5), 1000)
    return context.trace.layout.advice.more_draws.replace(
        "{draws}", str(500 * math.ceil(draws / 500))
    )


def _after_divergences(context: McmcContext, remedy: str) -> str:
    """Divergences spoil mixing, and more draws would only add to them."""
    divergent = context.limits.too_divergent(context.report.divergence_count or 0)
    return f"Cure the divergences first, which may be enough. {remedy}" if divergent else remedy


def _require_chains(context: McmcContext, chains: int, what: str) -> None:
    sizes = context.trace.posterior.sizes
    if sizes["chain"] < chains or sizes["draw"] < MIN_DRAWS:
        raise EvidenceError(
            f"{what} needs {count(chains, 'chain')} of {MIN_DRAWS} draws or more, and this fit has "
            f"{count(sizes['chain'], 'chain')} of {count(sizes['draw'], 'draw')}.",
            sentence(context.trace.layout.advice.sample),
        )


def _computed(values: Array, what: str) -> Array:
    """Which quantities have a value. Raises where none has."""
    known = ~np.isnan(values)
    if not known.any():
        raise EvidenceError(
            f"No quantity has {what}: none is both finite and moving.", "See mcmc.draws."
        )
    return known


def _uncomputed(quantities: Quantities, flagged: Array, what: str) -> Iterator[Finding]:
    if flagged.any():
        message = f"{what} can't be computed for {_named(quantities, flagged)}."
        yield Finding("unavailable", message, "See mcmc.draws.", case="uncomputed")


def draws(context: McmcContext) -> Iterator[Finding]:
    quantities, posterior = _quantities(context), context.trace.posterior
    table = quantities.table
    if posterior.sizes["draw"] < 2:
        _require_chains(context, 1, "Telling whether the sampler moved")
    frozen = [
        name
        for name, moves in zip(names_of(posterior, "chain"), quantities.chain_moves, strict=True)
        if not moves
    ]
    # var_names may name fixed quantities alone, and then stillness says nothing of a chain.
    if frozen and not (context.limits.var_names and table["is_fixed"].all()):
        remedy = "The sampler is stuck: check the initial values and the scale of the data."
        yield Finding(
            "fail",
            f"Nothing moves in chain {listing(frozen)}.",
            remedy,
            None,
            len(frozen),
            0,
            case="frozen",
        )
    faults = [
        (
            "not_finite",
            quantities.kinds == Kind.BROKEN,
            "Draws are NaN or infinite",
            "Look for overflow, division by zero or a run that was cut off.",
        ),
        (
            "copied",
            table["is_copied"],
            "Chains are copies of each other",
            "Give each chain its own seed, and sample again.",
        ),
        (
            "stuck",
            quantities.kinds == Kind.STUCK,
            "Draws are constant although the prior varies",
            "Check that these are sampled, and not held at their initial values. If the data "
            "settle them, leave them out with var_names.",
        ),
    ]
    for case, flagged, fault, remedy in faults:
        if total := int(flagged.sum()):
            message = (
                f"{fault} for {count(total, 'quantity', 'quantities')}: "
                f"{_named(quantities, flagged)}."
            )
            yield Finding("fail", message, remedy, None, total, 0, case=case)
    if not frozen and not any(flagged.any() for _, flagged, _, _ in faults):
        yield _without_fault(quantities)


def _without_fault(quantities: Quantities) -> Finding:
    doubtful, undefined = (quantities.kinds == kind for kind in (Kind.DOUBTFUL, Kind.UNDEFINED))
    if total := int(doubtful.sum()):
        return Finding(
            "warn",
            f"Draws take one of the prior's two values throughout for "
            f"{count(total, 'quantity', 'quantities')}: {_named(quantities, doubtful)}.",
            "The data may settle these. If they are sampled rather than computed, check that "
            "chains which start from the other value end at this one.",
            value=total,
            threshold=0,
            case="indicator",
        )
    finite = count(int((~undefined).sum()), "quantity is", "quantities are")
    message = f"{'' if undefined.any() else 'All '}{finite} finite, and the chains move."
    for flagged, state in (
        (quantities.table["is_fixed"], "fixed"),
        (undefined, "undefined in every draw"),
    ):
        if total := int(flagged.sum()):
            message += f" {count(total, 'is', 'are')} {state}: {_named(quantities, flagged)}."
    return Finding("pass", message, value=0, threshold=0)


def divergences(context: McmcContext) -> Iterator[Finding]:
    flags, limits = statistic(context.trace, "divergence flags"), context.limits
    by_chain = np.count_nonzero(flags, axis=1)
    total, names = int(by_chain.sum()), names_of(context.trace.posterior, "chain")
    worst = [
        f"{by_chain[i]:,} in chain {names[i]}"
        for i in np.argsort(-by_chain, kind="stable")
        if by_chain[i]
    ]
    where = f": {listing(worst, most=OFFENDERS)}" if worst else ""
    yield verdict(
        limits.too_divergent(total),
        f"{count(total, 'divergence')} in {flags.size:,} draws (limit "
        f"{limits.max_divergences}){where}.",
        f"{sentence(context.trace.layout.advice.smaller_steps)} If they persist, make "
        "hierarchical priors non-centred, or narrow vague ones to the values that you believe.",
        total,
        limits.max_divergences,
    )


def rhat(context: McmcContext) -> Iterator[Finding]:
    quantities, limits = _quantities(context), context.limits
    _require_chains(context, 2, "R-hat")
    values, limit = quantities.table["r_hat"], limits.rhat_threshold
    known, high = (
        _computed(values, "an R-hat"),
        mcmc.breaches(quantities, limits)["high_rhat"],
    )
    top, breached = float(values[known].max()), high & known
    yield from _uncomputed(quantities, high & ~known, "R-hat")
    if not breached.any():
        yield Finding(
            "pass",
            f"The highest R-hat is {number(top, limit, 4)} (limit {limit:g}).",
            value=top,
            threshold=limit,
        )
        return
    if top < NEARLY_MIXED:
        longer = _more_draws(context, min(8, 2 * (top - 1) / max(limit - 1, 1e-9)))
        remedy = (
            "The chains nearly agree, so longer ones are the likely cure, not another model: "
            f"{longer}."
        )
    else:
        remedy = (
            "The chains disagree. Tune for longer; if that fails, look for parameters that trade "
            "off against each other or have several modes, and reparameterise them or give them "
            "priors from what you know."
        )
    message = (
        f"R-hat is at or above {limit:g} for {breached.sum():,} of {len(values):,} quantities. "
        f"Worst: {_worst(quantities, breached, values, limit, highest=True)}."
    )
    if chance.explains(context.trace, quantities, breached, limits):
        explained = "Chance explains it, given the ESS and the number of quantities"
        if limits.allow_chance:
            remedy = _after_divergences(context, remedy)
            yield Finding("warn", f"{message} {explained}.", remedy, None, top, limit)
            return
        remedy += f" {explained}: allow_chance = true in [tool.mmm.mcmc] lets that only warn."
    yield Finding("fail", message, _after_divergences(context, remedy), None, top, limit)


def ess(context: McmcContext) -> Iterator[Finding]:
    quantities, limits = _quantities(context), context.limits
    _require_chains(context, 1, "ESS")
    table, limit = quantities.table, limits.ess_threshold
    values = np.minimum(table["ess_bulk"], table["ess_tail"])
    flags = mcmc.breaches(quantities, limits)
    known, low = _computed(values, "an ESS"), flags["low_ess_bulk"] | flags["low_ess_tail"]
    least, breached = float(values[known].min()), low & known
    yield from _uncomputed(quantities, low & ~known, "ESS")
    lowest = " and ".join(
        f"{number(np.nanmin(table[f'ess_{k}']), limit)} in the {k}" for k in ("bulk", "tail")
    )
    message = f"The lowest ESS is {lowest} (limit {limit:g})."
    if breached.any():
        message += (
            f" {breached.sum():,} of {len(values):,} quantities are at or below it. "
            f"Worst: {_worst(quantities, breached, values, limit, highest=False)}."
        )
    remedy = f"At this efficiency, {_more_draws(context, 1.5 * limit / least)}."
    yield verdict(bool(breached.any()), message, _after_divergences(context, remedy), least, limit)


def bfmi(context: McmcContext) -> Iterator[Finding]:
    values, limits = mcmc.bfmi(context.trace), context.limits
    least, chain = float(values.min()), names_of(context.trace.posterior, "chain")[values.argmin()]
    yield verdict(
        limits.low_bfmi(least),
        f"The lowest BFMI is {number(least, limits.min_bfmi)}, in chain {chain} (limit "
        f"{limits.min_bfmi:g}).",
        "The sampler may miss the posterior's tails. Make hierarchical priors non-centred, or "
        "give heavy-tailed ones lighter tails.",
        least,
        limits.min_bfmi,
    )


def tree_depth(context: McmcContext) -> Iterator[Finding]:
    flags = statistic(context.trace, "tree-depth flags")
    hits = int(np.count_nonzero(flags))
    is_deep = (context.report.max_tree_depth_observed or 0) >= ADVISED_DEPTH
    other = "reparameterise the model" if is_deep else context.trace.layout.advice.deeper_trees
    yield verdict(
        hits > 0,
        f"{count(hits, 'draw')} ({percent(hits / flags.size)}) hit the maximum tree depth.",
        f"Where R-hat and ESS pass, this costs only time. Rescale the inputs, or {other}.",
        hits,
        0,
    )


CHECKS = (
    Check("mcmc.draws", draws),
    Check("mcmc.divergences", divergences, reads=("max_divergences",)),
    Check("mcmc.rhat", rhat, reads=("rhat_threshold",)),
    Check("mcmc.ess", ess, reads=("ess_threshold",)),
    Check("mcmc.bfmi", bfmi, optional=True, reads=("min_bfmi",)),
    Check("mcmc.tree_depth", tree_depth, optional=True, warns_only=True),
)
