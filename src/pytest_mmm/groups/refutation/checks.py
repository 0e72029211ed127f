"""Checks that can refute a model. Passing them proves no causation."""

from __future__ import annotations

import math
from collections.abc import Iterator

from pytest_mmm.findings import Finding
from pytest_mmm.groups.base import Check, Context, verdict
from pytest_mmm.groups.refutation.benchmarks import confounding
from pytest_mmm.groups.refutation.limits import RefutationLimits
from pytest_mmm.groups.refutation.report import ChannelRefutation, RefutationReport
from pytest_mmm.groups.refutation.shifts import leads, placebos
from pytest_mmm.model.rows import REFIT
from pytest_mmm.numerics.normal_scores import critical_score
from pytest_mmm.text import number, percent

RefutationContext = Context[RefutationLimits, RefutationReport]

# How often chance alone may fail the check of future spend, over all the channels.
LEVEL = 0.05
# Beyond this, how much stronger a confounder must be says nothing more.
_FAR_STRONGER = 100


def placebo(context: RefutationContext) -> Iterator[Finding]:
    made = sum(map(len, placebos(context.trace).values()))
    share, limit = context.report.placebo_share or 0.0, context.limits.max_placebo_share
    yield verdict(
        context.limits.credulous(share),
        f"Of {made} fake channels, made by shifting real spend in time, {percent(share, limit)} "
        f"would be significant at 5% (limit {percent(limit, limit)}).",
        "The model finds effects that can't be real, so its intervals are too narrow. Look for a "
        "trend, a season or a control that it lacks.",
        share,
        limit,
    )


def future_spend(context: RefutationContext) -> Iterator[Finding]:
    found = leads(context.trace)
    limit = critical_score(LEVEL, len(found))
    for channel in context.trace.channels:
        if (lead := found.get(channel)) is None:
            message = (
                "Its next period's spend is too like what the model has already to be tested."
                if channel in found
                else "Its input isn't known, or never changes."
            )
            yield Finding("unavailable", message, REFIT, channel)
            continue
        yield verdict(
            not abs(lead.z_value) <= limit,
            f"Its next period's spend has a correlation of {number(lead.correlation, digits=2)} "
            "with what the model leaves unexplained in this one: "
            f"{number(abs(lead.z_value), limit, 2)} standard errors, allowing for autocorrelation "
            f"(limit {limit:.1f}).",
            "Spend can't cause earlier sales, so this budget seems to follow demand, and its "
            "effect may be biased. Add a control for what sets the budget, or test the channel "
            "by experiment.",
            abs(lead.z_value),
            limit,
            channel,
        )


def _times(strength: float) -> str:
    if strength > _FAR_STRONGER:
        return f"over {_FAR_STRONGER} times as strong"
    return f"{number(strength, 1, 2)} times as strong"


def _in_words(row: ChannelRefutation) -> str:
    opening = (
        f"A confounder as strong as {row.control} would take its {row.measure} from "
        f"{number(row.estimate)} to"
    )
    if not row.strength_to_erase > 1:
        return f"{opening} zero or past it. One {_times(row.strength_to_erase)} is enough for that."
    opening += f" {number(row.confounded_estimate)}"
    if math.isnan(row.strength_to_break_even) or not row.strength_to_break_even:
        return f"{opening}; it takes one {_times(row.strength_to_erase)} to erase it."
    return (
        f"{opening}; it takes one {_times(row.strength_to_break_even)} to reach break-even (RV "
        f"{number(row.break_even_robustness_value, digits=2)}), and one "
        f"{_times(row.strength_to_erase)} to erase it."
    )


def benchmark(context: RefutationContext) -> Iterator[Finding]:
    found, rows = confounding(context.trace), {row.channel: row for row in context.report.channels}
    for channel in context.trace.channels:
        if found.get(channel) is None:
            message = "Least squares can't tell its effect from those of the model's other inputs."
            yield Finding("unavailable", message, "See the findings of design.", channel)
            continue
        row, limits = rows[channel], context.limits_for(channel)
        yield verdict(
            limits.erased(row.strength_to_erase),
            _in_words(row),
            "Ask whether something as strong as that control is missing from the model. If it "
            "could be, add it, or test the channel by experiment.",
            row.strength_to_erase,
            limits.min_confounder_strength,
            channel,
        )


CHECKS = (
    Check("refutation.placebo", placebo, reads=("max_placebo_share",)),
    Check("refutation.future_spend", future_spend),
    Check("refutation.benchmark", benchmark, reads=("min_confounder_strength",)),
)
