"""Bounds on a confounder from an observed covariate (Cinelli and Hazlett 2020, section 4.4)."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from pytest_mmm.numerics import Array
from pytest_mmm.numerics.sensitivity import partial_r2_from_t

# A column with less of its length outside the earlier ones is made of them.
_DEPENDENT = 1e-6
_HALVINGS = 50


class Regression(NamedTuple):
    """Least squares. A column that the earlier ones add up to is left out, and its figures NaN."""

    coefficients: Array
    std_errors: Array
    partial_correlations: Array
    dof: int


def unexplained_lengths(columns: Array) -> Array:
    """Of each of (row, column) values, outside the span of the earlier columns that count."""
    triangle, lengths = np.linalg.qr(columns, mode="r"), []
    basis = np.zeros((len(triangle), 0))
    for column in triangle.T:
        rest = column - basis @ (basis.T @ column)
        length = float(np.linalg.norm(rest))
        counts = length > _DEPENDENT * np.linalg.norm(column)
        basis = np.c_[basis, rest / length] if counts else basis
        lengths.append(length if counts else 0.0)
    return np.array(lengths)


def regress(outcome: Array, columns: Array, absorbed: int) -> Regression:
    """`absorbed` parameters, such as intercepts, have already been taken out of both."""
    kept = np.flatnonzero(unexplained_lengths(columns))
    basis, triangle = np.linalg.qr(columns[:, kept])
    inverse, along = np.linalg.inv(triangle), basis.T @ outcome
    residuals, dof = outcome - basis @ along, len(outcome) - len(kept) - absorbed
    precision, size = inverse @ inverse.T, columns.shape[1]
    spread = np.sqrt(np.diag(precision))
    coefficients, errors = np.full((2, size), np.nan)
    correlations = np.full((size, size), np.nan)
    coefficients[kept] = inverse @ along
    errors[kept] = spread * math.sqrt(residuals @ residuals / dof) if dof > 0 else np.nan
    correlations[np.ix_(kept, kept)] = -precision / np.outer(spread, spread)
    return Regression(coefficients, errors, correlations, dof)


class Benchmark(NamedTuple):
    """A covariate's partial R² with the treatment and the outcome, and the treatment's error."""

    with_treatment: float
    with_outcome: float
    std_error: float
    dof: int

    @classmethod
    def of(cls, fit: Regression, treatment: int, covariate: int) -> Benchmark:
        t_value = fit.coefficients[covariate] / fit.std_errors[covariate]
        return cls(
            float(fit.partial_correlations[treatment, covariate] ** 2),
            partial_r2_from_t(t_value, fit.dof),
            float(fit.std_errors[treatment]),
            fit.dof,
        )

    def confounder(self, strength: float = 1) -> tuple[float, float]:
        """Its partial R² with each, were it `strength` times as strong. It can't exceed 1."""
        own = self.with_treatment
        if strength * own >= 1 - own:
            return 1.0, 1.0
        shared = strength * own**2 / ((1 - strength * own) * (1 - own))
        gain = (math.sqrt(strength) + math.sqrt(shared)) ** 2 / (1 - shared)
        outcome = gain * self.with_outcome / (1 - self.with_outcome) if self.with_outcome < 1 else 1
        return strength * own / (1 - own), min(1.0, outcome)

    def bias(self, strength: float = 1) -> float:
        treatment, outcome = self.confounder(strength)
        if treatment >= 1:
            return math.inf
        return self.std_error * math.sqrt(self.dof * outcome * treatment / (1 - treatment))

    def strength_for(self, bias: float) -> float:
        """How many times as strong a confounder must be, to cause that bias."""
        if bias <= 0 or not (self.with_treatment and self.with_outcome):
            return 0.0 if bias <= 0 else math.inf
        low, high = 0.0, (1 - self.with_treatment) / self.with_treatment
        for _ in range(_HALVINGS):
            middle = (low + high) / 2
            low, high = (middle, high) if self.bias(middle) < bias else (low, middle)
        return high
