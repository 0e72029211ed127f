"""Variance inflation, rank and condition of a table of inputs."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pytest_mmm.numerics import Array

# Relative sizes below this are the rounding of a sum or a mean, not variation.
_ROUNDING = 1e-11


class Collinearity(NamedTuple):
    is_constant: Array
    vif: Array
    correlation: Array
    rank: int
    condition_number: float


def collinearity(values: Array, groups: Array) -> Collinearity:
    """Of (row, variable) values, with an intercept for each of the numbered `groups`."""
    sizes = np.bincount(groups)
    means = np.stack([np.bincount(groups, column) / sizes for column in values.T], axis=1)
    centred = values - means[groups]
    lengths = np.linalg.norm(centred, axis=0)
    varies = lengths > _ROUNDING / 100 * np.linalg.norm(values, axis=0)
    unit = centred[:, varies] / lengths[varies]

    count = values.shape[1]
    vif, correlation = np.full(count, np.inf), np.full((count, count), np.nan)
    if not varies.any():
        return Collinearity(~varies, vif, correlation, 0, np.inf)
    correlation[np.ix_(varies, varies)] = (unit.T @ unit).clip(-1, 1)
    np.fill_diagonal(correlation, np.nan)
    _, singular, directions = np.linalg.svd(np.linalg.qr(unit, mode="r"))
    rank = int((singular > _ROUNDING * singular[0]).sum())
    inflation = ((directions[:rank] / singular[:rank, None]) ** 2).sum(axis=0)
    # Only the variables that take part in an exact dependence are infinitely inflated.
    dependent = (directions[rank:] ** 2).sum(axis=0) > _ROUNDING
    vif[varies] = np.where(dependent, np.inf, np.maximum(inflation, 1))
    condition = singular[0] / singular[-1] if rank == count else np.inf
    return Collinearity(~varies, vif, correlation, rank, float(condition))
