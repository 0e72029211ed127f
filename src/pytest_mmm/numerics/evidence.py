"""What the data alone say about an effect: the posterior with the prior divided out.

Both steps are one convex problem, the fit of an exponential family on a grid. The first gives
the prior's draws a smooth density. The second finds the Gaussian likelihood N(b, s) which,
times that density, has the posterior's mean and variance. b / s is then the data's t.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pytest_mmm.numerics import Array
from pytest_mmm.numerics.monte_carlo import error_of_mean, relative_error_of_variance

MIN_PRIOR_DRAWS = 20
_CELLS = 48
# Gauss and Legendre's rule of three points.
_NODES, _NODE_WEIGHTS = math.sqrt(3 / 5) * np.array([-1, 0, 1]), np.array([5, 8, 5]) / 9
# A family that fits this well, relative to the best, may be the true one.
_PLAUSIBLE = 0.05
# A prior that moves the estimate by less than this share of it needs no closer look.
_HARDLY = 0.05

# Each family is the list of its sufficient statistics, as rows of `_statistics`.
_ONE_SIGNED = (
    ("square",),  # half-normal
    ("x",),  # exponential
    ("x", "square"),  # truncated normal
    ("log", "x"),  # gamma
    ("log", "log_square"),  # log-normal
    ("log", "inverse"),  # inverse gamma
    ("log", "square"),  # Nakagami
    ("narrow_t",),  # half-Cauchy
    ("wide_t",),  # half-Student
    ("log", "root"),  # products and scale mixtures
    ("log", "log_square", "x"),
    ("log", "x", "square"),
    (),  # uniform
)
_TWO_SIGNED = (("x", "square"), ("absolute",), ("narrow_t",), ("wide_t",), ())


class Evidence(NamedTuple):
    t_value: float | None
    """None where the draws don't show the likelihood's curvature, and so give it no width."""
    one_sided: bool
    mcse: float | None = None


class _Priors(NamedTuple):
    """The families that could be the prior, at the posterior's nodes."""

    log_density: Array
    """As (family, node)."""
    statistics: Array
    """As (family, term, node)."""
    drawn: Array
    """The same statistics of the prior's draws, as (family, term, draw)."""


def _statistics(x: Array, centre: float, scale: float, one_signed: bool) -> dict[str, Array]:
    z = (x - centre) / scale
    rows = {"x": z, "square": z * z, "narrow_t": np.log1p(z * z), "wide_t": np.log1p(z * z / 7)}
    if not one_signed:
        return rows | {"absolute": np.abs(z)}
    log = np.log(z)
    return rows | {"log": log, "log_square": log * log, "inverse": 1 / z, "root": np.sqrt(z)}


def _grid(ordered: Array, one_signed: bool) -> tuple[Array, Array]:
    """Nodes and log weights over the range of the draws, densest where they lie.

    A family cut off at that range has the same shape, so unknown bounds do no harm.
    """
    places = (1 - np.cos(np.linspace(0, np.pi, _CELLS + 1))) / 2
    edges = np.unique(ordered[np.rint(places * (ordered.size - 1)).astype(int)])
    edges = np.log(edges) if one_signed else edges
    half = np.diff(edges)[:, None] / 2
    nodes = (edges[:-1, None] + half * (1 + _NODES)).ravel()
    log_weights = np.log(half * _NODE_WEIGHTS).ravel()
    return (np.exp(nodes), log_weights + nodes) if one_signed else (nodes, log_weights)


def _log_sum(exponents: Array) -> Array:
    top = exponents.max(axis=-1, keepdims=True)
    return np.asarray(top[..., 0] + np.log(np.exp(exponents - top).sum(axis=-1)))


def _match_means(log_base: Array, statistics: Array) -> tuple[Array, Array]:
    """Natural parameters under which each family's (statistic, node) rows have mean zero.

    Also gives each family's mean log likelihood. Newton's method, with a line search.
    """
    families, terms, _ = statistics.shape
    theta, each = np.zeros((families, terms)), np.arange(families)
    steps = 0.25 ** np.arange(8)[:, None, None]
    exponents = np.broadcast_to(log_base, statistics[:, 0].shape).copy()
    loss = _log_sum(exponents)
    for _ in range(60):
        weights = np.exp(exponents - loss[:, None])
        mean = np.einsum("ftn,fn->ft", statistics, weights)
        centred = statistics - mean[:, :, None]
        curvature = (centred * weights[:, None]) @ centred.transpose(0, 2, 1)
        curvature += np.eye(terms) * (1e-12 * np.einsum("ftt->ft", curvature) + 1e-12)[:, None]
        direction = -np.linalg.solve(curvature, mean[:, :, None])[:, :, 0]
        trials = exponents + steps * np.einsum("ft,ftn->fn", direction, statistics)
        losses = _log_sum(trials)
        best = losses.argmin(axis=0)
        gain = loss - losses[best, each]
        if not (better := gain > 1e-9).any():
            break
        theta[better] += (steps[best, 0] * direction)[better]
        exponents[better], loss[better] = trials[best, each][better], losses[best, each][better]
    return theta, -loss


def _fit_priors(ordered: Array, at: Array, one_signed: bool) -> _Priors:
    median = float(ordered[ordered.size // 2])
    centre, scale = (
        (0.0, median) if one_signed else (median, float(np.median(abs(ordered - median))))
    )
    # A lone outlier would let a family score by spiking on the grid's last node.
    outliers = ordered.size // 200
    ordered = ordered[0 if one_signed else outliers : ordered.size - outliers]
    nodes, log_weights = _grid(ordered, one_signed)
    ordered = ordered.clip(nodes[0], nodes[-1])
    families = _ONE_SIGNED if one_signed else _TWO_SIGNED
    rows = _statistics(
        np.concatenate([ordered, nodes, at]), centre, scale or ordered.std(), one_signed
    )
    for row in rows.values():
        row -= row[: ordered.size].mean()
        row /= row[: ordered.size].std() or 1
    statistics = np.zeros((len(families), 3, ordered.size + nodes.size + at.size))
    for index, family in enumerate(families):
        for term, name in enumerate(family):
            statistics[index, term] = rows[name]
    drawn, on_grid, there = np.split(statistics, [ordered.size, -at.size], axis=2)
    theta, fit = _match_means(log_weights, on_grid)
    # Schwarz's criterion: few draws lie near zero, so a simple family must speak for there.
    score = ordered.size * fit - np.array([len(f) for f in families]) * math.log(ordered.size) / 2
    kept = score > np.nanmax(score) + math.log(_PLAUSIBLE)
    return _Priors(np.einsum("ft,ftn->fn", theta[kept], there[kept]), there[kept], drawn[kept])


def _moments(z: Array) -> Array:
    return np.array([z, z * z - 1])


def _error_from_prior(priors: _Priors, family: int, weighted_influence: Array) -> float:
    """What the error of a family's fitted parameters does to the data's t."""
    drawn = priors.drawn[family]
    pull = priors.statistics[family] @ weighted_influence
    return math.sqrt(abs(pull @ np.linalg.pinv(np.cov(drawn)) @ pull) / drawn.shape[1])


def data_evidence(posterior: Array, prior: Array, effective_draws: float) -> Evidence:
    """The data's own t, from finite draws that vary."""
    sign = -1 if max(posterior.max(), prior.max()) <= 0 else 1
    chains = sign * np.asarray(posterior, float)
    posterior, prior = np.sort(sign * posterior.ravel()), np.sort(sign * prior.ravel())
    one_signed = bool(min(posterior[0], prior[0]) >= 0)
    if one_signed:
        # Draws that underflowed to zero, or nearly, would stretch a grid of logarithms.
        posterior, prior = (x[x > 1e-30 * x.mean()] for x in (posterior, prior))
    core = prior[prior.size // 100 : -1 - prior.size // 100]
    if not all(ordered.size and ordered[0] < ordered[-1] for ordered in (posterior, core)):
        return Evidence(None, one_signed)
    mean, sd = posterior.mean(), posterior.std()
    with np.errstate(all="ignore"):
        nodes, log_weights = _grid(posterior, one_signed)
        priors, moments = _fit_priors(prior, nodes, one_signed), _moments((nodes - mean) / sd)
        log_base = log_weights + priors.log_density
        theta, _ = _match_means(log_base, np.tile(moments, (len(log_base), 1, 1)))
    # In these units, the precision is the data's share of the posterior's.
    slope, precision = theta[:, 0], -2 * theta[:, 1]
    if not (precision > math.sqrt(2 / prior.size + 2 / effective_draws) * 2).all():
        return Evidence(None, one_signed)
    t_values = (slope + precision * mean / sd) / np.sqrt(precision)
    # Where the draws leave the prior's family open, the least flattering one speaks.
    family = int(t_values.argmin() if mean > 0 else t_values.argmax())
    t_value, root = float(t_values[family]), math.sqrt(precision[family])

    # The delta method: how t follows theta, and theta the posterior's two moments.
    exponents = log_base[family] + theta[family] @ moments
    weights = np.exp(exponents - _log_sum(exponents))
    gradient = np.array([1, t_value / root - 2 * mean / sd]) / root
    by_moment = np.linalg.pinv((moments * weights) @ moments.T) @ gradient
    mcse = math.hypot(
        error_of_mean(np.tensordot(by_moment, _moments((chains - mean) / sd), 1)),
        _error_from_prior(priors, family, weights * (by_moment @ moments)),
        float(t_values.std()),  # Other prior draws would keep other families.
    )
    return Evidence(sign * t_value, one_signed, mcse)


def evidence_of_mean(
    posterior: Array, prior: Array, parts: Sequence[tuple[Array, Array]], effective_draws: float
) -> Evidence:
    """As `data_evidence`, for an effect that is the mean of (posterior, prior) parts.

    The mean of independent priors is so narrow that a posterior may lie far beyond its draws,
    where no fitted density can be trusted. Each part's own prior does cover its posterior.
    """
    whole, sd = data_evidence(posterior, prior, effective_draws), posterior.std()
    mean = posterior.mean()
    prior_hardly_matters = abs((whole.t_value or 0) * sd - mean) < _HARDLY * abs(mean)
    if len(parts) < 2 or prior_hardly_matters:
        return whole
    parts = [(own, before[np.isfinite(before)]) for own, before in parts]
    if not prior.var() < 2 * sum(before.var() for _, before in parts) / len(parts) ** 2:
        return whole
    found = [
        (own.std(), data_evidence(own, before, effective_draws))
        for own, before in parts
        if np.ptp(own) and np.ptp(before)
    ]
    terms = [
        (spread, one.t_value, one.mcse or 0) for spread, one in found if one.t_value is not None
    ]
    if not terms:
        return Evidence(None, whole.one_sided)
    spreads, t_values, errors = np.array(terms).T
    weights = spreads / len(parts) / sd
    # Under flat priors, this is the posterior's own mean / sd.
    t_value = float(weights @ t_values)
    mcse = math.hypot(*weights * errors, t_value * relative_error_of_variance(posterior) / 2)
    return Evidence(t_value, whole.one_sided, mcse)
