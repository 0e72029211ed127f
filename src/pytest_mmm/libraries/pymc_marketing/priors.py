"""Draws from the priors that a PyMC-Marketing save states, where that can be done exactly."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import xarray as xr

from pytest_mmm.io.tiles import cell_dims
from pytest_mmm.libraries.pymc_marketing.settings import kind_of
from pytest_mmm.model.shelf import put_away

SEED = 20270102
DRAWS = 4000


class NotRebuildable(ValueError):
    """The prior uses something that only PyMC can evaluate."""


def _sd(sigma: Any, tau: Any) -> Any:
    return sigma if tau is None else tau**-0.5


def _gamma(
    rng: Any, size: Any, alpha: Any = None, beta: Any = None, mu: Any = None, sigma: Any = None
) -> Any:
    if alpha is None:
        alpha, beta = (mu / sigma) ** 2, mu / sigma**2
    return rng.gamma(alpha, 1 / beta, size)


def _inverse_gamma(
    rng: Any, size: Any, alpha: Any = None, beta: Any = 1, mu: Any = None, sigma: Any = None
) -> Any:
    if alpha is None:
        alpha, beta = 2 + (mu / sigma) ** 2, mu * (1 + (mu / sigma) ** 2)
    return 1 / _gamma(rng, size, alpha, beta)


def _beta(
    rng: Any,
    size: Any,
    alpha: Any = None,
    beta: Any = None,
    mu: Any = None,
    sigma: Any = None,
    nu: Any = None,
) -> Any:
    if alpha is None:
        nu = mu * (1 - mu) / sigma**2 - 1 if nu is None else nu
        alpha, beta = mu * nu, (1 - mu) * nu
    return rng.beta(alpha, beta, size)


def _normal(rng: Any, size: Any, mu: Any = 0, sigma: Any = 1, tau: Any = None) -> Any:
    return rng.normal(mu, _sd(sigma, tau), size)


def _student(rng: Any, size: Any, nu: Any, mu: Any = 0, sigma: Any = 1, lam: Any = None) -> Any:
    return mu + _sd(sigma, lam) * rng.standard_t(nu, size)


def _truncated_normal(
    rng: Any,
    size: Any,
    mu: Any = 0,
    sigma: Any = 1,
    tau: Any = None,
    lower: Any = -np.inf,
    upper: Any = np.inf,
) -> Any:
    from scipy.stats import truncnorm  # Slow to import, and rarely needed.

    sd = _sd(sigma, tau)
    return truncnorm.rvs((lower - mu) / sd, (upper - mu) / sd, mu, sd, size, random_state=rng)


def _exponential(rng: Any, size: Any, lam: Any = 1, scale: Any = None) -> Any:
    return rng.exponential(1 / lam if scale is None else scale, size)


DISTRIBUTIONS: dict[str, Callable[..., Any]] = {
    "Beta": _beta,
    "Cauchy": lambda rng, size, alpha, beta: _student(rng, size, 1, alpha, beta),
    "Exponential": _exponential,
    "Gamma": _gamma,
    "HalfCauchy": lambda rng, size, beta: abs(_student(rng, size, 1, 0, beta)),
    "HalfNormal": lambda rng, size, **spread: abs(_normal(rng, size, 0, **spread)),
    "HalfStudentT": lambda rng, size, nu, **spread: abs(_student(rng, size, nu, 0, **spread)),
    "InverseGamma": _inverse_gamma,
    "Laplace": lambda rng, size, mu, b: rng.laplace(mu, b, size),
    "LogNormal": lambda rng, size, **normal: np.exp(_normal(rng, size, **normal)),
    "Normal": _normal,
    "StudentT": _student,
    "TruncatedNormal": _truncated_normal,
    "Uniform": lambda rng, size, lower=0, upper=1: rng.uniform(lower, upper, size),
    "Weibull": lambda rng, size, alpha, beta: beta * rng.weibull(alpha, size),
}
TRANSFORMS: dict[str | None, Callable[[Any], Any]] = {
    None: lambda x: x,
    "abs": np.abs,
    "exp": np.exp,
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "softplus": lambda x: np.logaddexp(0, x),
}


def _dims(spec: Mapping[str, Any]) -> tuple[str, ...]:
    dims = spec.get("dims") or ()
    return (dims,) if isinstance(dims, str) else tuple(dims)


def is_constant(spec: object) -> bool:
    if not isinstance(spec, Mapping):
        return True
    return spec.get("class") == "DataArray" or {"data", "dims", "coords"} <= spec.keys()


def over(spec: Any, draws: xr.DataArray) -> Any:
    """A prior that states no dimensions has those that the model gave its variable."""
    if isinstance(spec, Mapping) and "dist" in spec and not _dims(spec):
        return {**spec, "dims": cell_dims(draws)}
    return spec


def constant(spec: Any, dims: tuple[str, ...]) -> xr.DataArray:
    """A number, a labelled array, or a list that lines up with the last of `dims`."""
    if isinstance(spec, Mapping):
        return xr.DataArray(np.asarray(spec["data"], float), dims=_dims(spec))
    values = np.asarray(spec, float)
    if values.ndim > 1:
        raise NotRebuildable("a nested list, whose axes the library's versions order differently")
    return xr.DataArray(values, dims=dims[len(dims) - values.ndim :])


def _draw(
    spec: Any, outer: tuple[str, ...], sizes: Mapping[Any, int], rng: np.random.Generator
) -> xr.DataArray:
    if spec is None:
        raise LookupError
    if is_constant(spec):
        return constant(spec, outer)
    if spec.get("class") == "Scaled":
        inner = spec["data"]["dist"]
        return _draw(inner, outer, sizes, rng) * constant(spec["data"]["factor"], _dims(inner))
    if spec.get("dist") not in DISTRIBUTIONS or spec.get("transform") not in TRANSFORMS:
        raise NotRebuildable(f"{kind_of(spec)} {spec.get('transform') or ''}".strip())
    dims = ("draw", *_dims(spec))
    shape = tuple(sizes[dim] for dim in dims)
    arguments = {
        name: _draw(value, dims[1:], sizes, rng).variable.set_dims(dims).values
        for name, value in spec.get("kwargs", {}).items()
        if value is not None
    }
    draws = DISTRIBUTIONS[spec["dist"]](rng, shape, **arguments)
    return xr.DataArray(TRANSFORMS[spec.get("transform")](draws), dims=dims)


def rebuild(specs: Mapping[str, Any], labels: xr.Dataset, size: int = DRAWS) -> xr.Dataset:
    """Draws of each named prior. Lists of arguments follow the order of `labels`."""
    rng = np.random.default_rng(SEED)
    prior = xr.Dataset()
    for name, spec in specs.items():
        try:
            draws = _draw(spec, (), {**labels.sizes, "draw": size}, rng).expand_dims("chain")
        except NotRebuildable as fault:
            raise NotRebuildable(
                f"the prior of {name} ({fault}) can't be drawn without PyMC"
            ) from None
        except (ArithmeticError, LookupError, TypeError, ValueError):
            raise NotRebuildable(f"the save doesn't state the prior of {name} in full") from None
        draws = put_away(draws.rename(name).assign_coords({d: labels[d] for d in draws.dims[2:]}))
        prior[name] = draws
    return prior
