"""Checks of how the outcome is split between media and all else."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from pytest_mmm.errors import EvidenceError
from pytest_mmm.findings import Finding
from pytest_mmm.groups.base import Context, verdict
from pytest_mmm.groups.plausibility import without_media
from pytest_mmm.groups.plausibility.limits import MAX_NEGATIVE_PERIODS, PlausibilityLimits
from pytest_mmm.groups.secondary import secondary
from pytest_mmm.model.labels import label_text
from pytest_mmm.numerics.estimates import INTERVAL
from pytest_mmm.numerics.quantiles import quantiles
from pytest_mmm.text import listing, percent

_Context = Context[PlausibilityLimits, Any]

BY_PERIOD = "periods"
DOUBTFUL_FROM = 0.2
CHECK_PRIORS = "check that the channels' priors allow only effects that you believe"


def _in_total(context: _Context) -> Finding:
    probability, limits = without_media.media_exceed_target(context.trace), context.limits
    limit = limits.max_negative_baseline
    message = (
        "The probability that the total outcome would be negative without marketing is "
        f"{percent(probability, limit)} (limit {percent(limit, limit)})."
    )
    remedy = (
        "In those draws, marketing is credited with more than all of it. Look for a missing trend "
        f"or control, and {CHECK_PRIORS}."
    )
    finding = verdict(limits.negative_baseline(probability), message, remedy, probability, limit)
    doubtful = not finding.blocks and probability >= DOUBTFUL_FROM
    return replace(finding, status="warn", remedy=remedy) if doubtful else finding


def _by_period(context: _Context) -> Finding:
    try:
        chances = (without_media.by_period(context.trace) < 0).mean(axis=1)
    except EvidenceError as error:
        return Finding("skipped", f"It can't be judged by period. {error.cause}", error.remedy)
    negative = [label_text(at) for at, p in chances.items() if context.limits.negative_baseline(p)]
    share, limit = len(negative) / len(chances), MAX_NEGATIVE_PERIODS
    which = f": {listing(negative, most=3)}" if negative else ""
    return verdict(
        context.limits.often_negative(share),
        f"Without marketing, the model's outcome is below zero in {len(negative):,} of "
        f"{len(chances):,} periods, or {percent(share, limit)} (limit {percent(limit)}){which}.",
        "In those periods, marketing is credited with more than all of it. Look for a missing "
        f"season, trend or control, and {CHECK_PRIORS}. A target that falls to nearly zero may "
        "need a multiplicative model.",
        share,
        limit,
    )


def target_without_media(context: _Context) -> Iterator[Finding]:
    try:
        yield _in_total(context)
    except without_media.NegativeTarget as reason:
        # The check doesn't apply, which blocks only if its own limit was written.
        if "max_negative_baseline" in context.policy.limits.get(PlausibilityLimits, {}):
            remedy = "Remove max_negative_baseline, which can't apply to this fit."
            raise EvidenceError(reason.cause, remedy) from None
        yield Finding("skipped", reason.cause)
        return
    yield replace(_by_period(context), case=BY_PERIOD)


@secondary
def media_share(context: _Context) -> Iterator[Finding]:
    shares, limit = without_media.media_shares(context.trace), context.limits.max_media_share
    share, (low, high) = float(shares.mean()), quantiles(shares, INTERVAL)
    has_organic = bool(context.trace.layout.media.unpaid_channels() & {*context.trace.channels})
    yield verdict(
        context.limits.too_much_media(share),
        f"Media{', paid and organic,' if has_organic else ''} bring {percent(share, limit)} of the "
        f"outcome (90% interval {percent(low)} to {percent(high)}; limit {percent(limit, limit)}).",
        f"Look for a missing trend, season or control, and {CHECK_PRIORS}. If the business does "
        "depend on media this much, raise max_media_share.",
        share,
        limit,
    )
