"""Checks that the inputs vary, and vary apart."""

from __future__ import annotations

import math
from collections.abc import Iterator

from pytest_mmm.findings import Finding
from pytest_mmm.groups.base import Check, Context, verdict
from pytest_mmm.groups.design import report as design
from pytest_mmm.groups.design.amount import copies, rows
from pytest_mmm.groups.design.events import measured_distance
from pytest_mmm.groups.design.limits import DesignLimits
from pytest_mmm.text import count, listing, number, percent

DesignContext = Context[DesignLimits, design.DesignReport]

# Further digits of a correlation are mostly rounding error.
NEARLY_PERFECT = 0.999

TOGETHER = (
    "Inputs that move together are hard to tell apart, so trust their total more than its split. "
    "Vary them separately, calibrate one with a test, or merge channels that are bought together. "
    "Leaving one out would credit its effect to the others."
)
DEPENDENT = (
    "Remove a column only if it restates others: a copy, their total, or one of a full set of "
    "dummies. Distinct causes must stay, and only new data or priors can separate their effects."
)
TOO_FEW_ROWS = "There are too few rows for this many inputs. Fit a longer period, or more geos."


def _scope(report: design.DesignReport) -> str:
    return {"within geo": " within geo", "pooled": " pooled over geos"}.get(report.screening, "")


def _if_constant(report: design.DesignReport) -> str:
    intercept = "the geos' intercepts" if report.screening == "within geo" else "the intercept"
    return (
        f"The data can't tell its effect from {intercept}, so don't quote it. Check that the "
        "column is right; then fit a period in which it varies, or give it a prior from an "
        "experiment."
    )


def constant(context: DesignContext) -> Iterator[Finding]:
    report, limit = context.report, context.limits.near_constant_threshold
    is_strict = "near_constant_threshold" in context.policy.limits.get(DesignLimits, {})
    for row in report.variables:
        figures = row.variable, row.dominant_share, limit
        if row.is_constant:
            message = f"It is constant{_scope(report)}."
            yield Finding("fail", message, _if_constant(report), *figures, case="constant")
            continue
        others = round(report.num_rows * (1 - row.dominant_share))
        message = (
            f"Its commonest value fills {report.num_rows - others:,} of {report.num_rows:,} rows, "
            f"or {percent(row.dominant_share, limit)}"
        )
        is_rare = row.is_near_constant and not is_strict
        if is_rare and (distance := measured_distance(context.trace, row.variable)):
            message += f", but its effect is clear: {number(distance)} posterior sds from zero."
            yield Finding("pass", message, "", *figures)
            continue
        yield verdict(
            row.is_near_constant,
            f"{message} (limit {percent(limit, limit)}).",
            f"What the data say of its effect comes from {count(others, 'row')}, and includes "
            "whatever else happened then. If it marks a real event, keep it in the model and "
            "waive this. If it is a channel, run it in more periods, or calibrate it with a test.",
            row.dominant_share,
            limit,
            row.variable,
        )


def _correlation(row: design.VariableDesign) -> str:
    if row.max_abs_corr > NEARLY_PERFECT:
        return f"absolute correlation over {NEARLY_PERFECT}"
    return f"absolute correlation {number(row.max_abs_corr)}"


def vif(context: DesignContext) -> Iterator[Finding]:
    report, limit = context.report, context.limits.vif_threshold
    for row in report.variables:
        closest = report.most_correlated.get(row.variable)
        partner = f" It is closest to {closest} ({_correlation(row)})." if closest else ""
        value = "infinite" if math.isinf(row.vif) else number(row.vif, limit)
        yield verdict(
            row.high_vif,
            f"Its VIF{_scope(report)} is {value} (limit {limit:g}).{partner}",
            _if_constant(report) if row.is_constant else TOGETHER,
            row.vif,
            limit,
            row.variable,
        )


def rank(context: DesignContext) -> Iterator[Finding]:
    report = context.report
    columns = len(report.variables)
    dependent = [row.variable for row in report.variables if math.isinf(row.vif)]
    culprits = f" Constant or exactly dependent: {listing(dependent)}." if dependent else ""
    yield verdict(
        report.matrix_rank < columns,
        f"The {columns} inputs have rank {report.matrix_rank}{_scope(report)}.{culprits}",
        TOO_FEW_ROWS if report.num_rows <= columns else DEPENDENT,
        report.matrix_rank,
        columns,
    )


CHECKS = (
    Check("design.constant", constant, reads=("near_constant_threshold",)),
    Check("design.vif", vif, reads=("vif_threshold",)),
    Check("design.rank", rank),
    Check("design.rows", rows, optional=True),
    Check("design.copies", copies, optional=True),
)
