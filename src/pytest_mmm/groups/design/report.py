"""How much each input varies, and how closely the others follow it."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from pytest_mmm.errors import EvidenceError
from pytest_mmm.findings import Record
from pytest_mmm.groups.design.limits import DesignLimits
from pytest_mmm.io.table import InputTable
from pytest_mmm.model.inputs import chosen
from pytest_mmm.model.shared import inputs_of
from pytest_mmm.model.trace import Trace
from pytest_mmm.model.values import Inputs
from pytest_mmm.numerics import Array
from pytest_mmm.numerics.collinearity import collinearity

MAX_VARIABLES = 2000


@dataclass(frozen=True)
class VariableDesign(Record):
    variable: str
    mean: float
    std: float
    n_unique: int
    dominant_share: float
    is_constant: bool
    is_near_constant: bool
    vif: float
    high_vif: bool
    max_abs_corr: float


@dataclass(frozen=True)
class DesignReport(Record):
    """Whether the model's inputs vary enough, and apart enough, to be told from one another."""

    screening: Literal["single series", "within geo", "pooled"]
    num_rows: int
    matrix_rank: int
    condition_number: float
    max_vif: float
    max_abs_corr: float
    constant_variables: tuple[str, ...]
    near_constant_variables: tuple[str, ...]
    high_vif_variables: tuple[str, ...]
    most_correlated: dict[str, str]
    variables: tuple[VariableDesign, ...]


def _matrix(inputs: Inputs) -> Array:
    if not 0 < len(inputs.columns) <= MAX_VARIABLES:
        cause = f"There are {len(inputs.columns):,} inputs to screen, not 1 to {MAX_VARIABLES:,}."
        raise EvidenceError(cause, "Name them with variables.")
    for name, column in inputs.columns.items():
        if not np.isfinite(column).all():
            raise EvidenceError(
                f"The input {name!r} has missing or infinite values.", "Fill them in."
            )
    values = np.column_stack(list(inputs.columns.values())).astype(float)
    if len(values) < 2:
        raise EvidenceError(
            "The inputs have fewer than two rows.", "Give every observation's inputs."
        )
    return values


def measure(trace: Trace, limits: DesignLimits, table: InputTable | None = None) -> DesignReport:
    is_narrowed = limits.variables or table
    inputs = chosen(trace.layout, limits.variables, table) if is_narrowed else inputs_of(trace)
    values, names = _matrix(inputs), list(inputs.columns)
    one_group = np.zeros(len(values), int)
    geos = one_group if inputs.geos is None else pd.factorize(inputs.geos)[0]
    # Large geos have more of everything, which pooling would take for collinearity.
    found = collinearity(values, one_group if limits.pooled else geos)
    closeness = np.nan_to_num(abs(found.correlation), nan=-1)
    rows = []
    for i, (name, column) in enumerate(zip(names, values.T, strict=True)):
        counts = np.unique(column, return_counts=True)[1]
        share, closest = float(counts.max() / column.size), float(closeness[i].max())
        rows.append(
            VariableDesign(
                variable=name,
                mean=float(column.mean()),
                std=float(column.std(ddof=1)),
                n_unique=counts.size,
                dominant_share=share,
                is_constant=bool(found.is_constant[i]),
                is_near_constant=bool(found.is_constant[i]) or limits.near_constant(share),
                vif=float(found.vif[i]),
                high_vif=limits.high_vif(float(found.vif[i])),
                max_abs_corr=closest if closest >= 0 else math.nan,
            )
        )
    return DesignReport(
        screening=("pooled" if limits.pooled else "within geo") if geos.any() else "single series",
        num_rows=len(values),
        matrix_rank=found.rank,
        condition_number=found.condition_number,
        max_vif=float(found.vif.max()),
        max_abs_corr=float(closeness.max()) if closeness.max() >= 0 else math.nan,
        constant_variables=tuple(row.variable for row in rows if row.is_constant),
        near_constant_variables=tuple(row.variable for row in rows if row.is_near_constant),
        high_vif_variables=tuple(row.variable for row in rows if row.high_vif),
        most_correlated={
            n: names[c.argmax()] for n, c in zip(names, closeness, strict=True) if c.max() >= 0
        },
        variables=tuple(rows),
    )
