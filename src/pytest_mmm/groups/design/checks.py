"""Checks that the inputs vary, and vary apart."""

from __future__ import annotations

import math
from collections.abc import Iterator

from pytest_mmm.findings import Finding
from pytest_mmm.groups.base import Check, Context, verdict
from pytest_mmm.groups.design import report as design
from pytest_mmm.groups.design.limits import DesignLimits
from pytest_mmm.text import listing, number, percent

DesignContext = Context[DesignLimits, design.DesignReport]


def _scope(report: design.DesignReport) -> str:
    return {"within geo": " within geo", "pooled": " pooled over geos"}.get(report.screening, "")


def constant(context: DesignContext) -> Iterator[Finding]:
    report, limit = context.report, context.limits.near_constant_threshold
    for row in report.variables:
        share = (
            f"Its commonest value fills {percent(row.dominant_share, limit)} of the rows (limit "
            f"{percent(limit, limit)})."
        )
        yield verdict(
            row.is_near_constant,
            f"It is constant{_scope(report)}." if row.is_constant else share,
            "The data can't tell its effect from the intercept. Drop it, or fit a period in "
            "which it varies.",
            row.dominant_share,
            limit,
            row.variable,
        )


def vif(context: DesignContext) -> Iterator[Finding]:
    report, limit = context.report, context.limits.vif_threshold
    for row in report.variables:
        closest = report.most_correlated.get(row.variable)
        partner = (
            f" It is closest to {closest} (correlation {number(row.max_abs_corr, 1)})."
            if closest
            else ""
        )
        value = "infinite" if math.isinf(row.vif) else number(row.vif, limit)
        yield verdict(
            row.high_vif,
            f"Its VIF{_scope(report)} is {value} (limit {limit:g}).{partner}",
            "Inputs that move together can't be told apart. Merge them, drop one, or vary them "
            "separately.",
            row.vif,
            limit,
            row.variable,
        )


def rank(context: DesignContext) -> Iterator[Finding]:
    report = context.report
    columns, dependent = (
        len(report.variables),
        [r.variable for r in report.variables if math.isinf(r.vif)],
    )
    culprits = f" Exactly dependent: {listing(dependent)}." if dependent else ""
    yield verdict(
        report.matrix_rank < columns,
        f"The {columns} inputs have rank {report.matrix_rank}{_scope(report)}.{culprits}",
        "Drop an input that is constant, or that the others add up to.",
        report.matrix_rank,
        columns,
    )


CHECKS = (
    Check("design.constant", constant, reads=("near_constant_threshold",)),
    Check("design.vif", vif, reads=("vif_threshold",)),
    Check("design.rank", rank),
)
