"""PyMC-Marketing's saturations and adstocks, by class name and by 0.x's lookup name."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pytest_mmm.numerics import adstock, saturation


@dataclass(frozen=True)
class Curve:
    """`function` takes the media, or the number of lags, and then the library's parameters."""

    class_name: str
    lookup_name: str
    function: Callable[..., Any]
    size: str = "beta"
    """A saturation's parameter that sets its height."""

    @property
    def parameters(self) -> list[str]:
        return list(inspect.signature(self.function).parameters)[1:]


SATURATIONS = (
    Curve(
        "LogisticSaturation", "logistic", lambda x, lam, beta: beta * saturation.logistic(x, lam)
    ),
    Curve(
        "InverseScaledLogisticSaturation",
        "inverse_scaled_logistic",
        lambda x, lam, beta: beta * saturation.logistic_by_half(x, lam),
    ),
    Curve("TanhSaturation", "tanh", lambda x, b, c: saturation.tanh(x, b, c), size="b"),
    Curve(
        "TanhSaturationBaselined",
        "tanh_baselined",
        lambda x, x0, gain, r, beta: beta * saturation.tanh_through(x, x0, gain, r),
    ),
    Curve(
        "MichaelisMentenSaturation",
        "michaelis_menten",
        lambda x, alpha, lam: alpha * saturation.hill(x, lam, np.ones(())),
        size="alpha",
    ),
    Curve(
        "HillSaturation",
        "hill",
        lambda x, slope, kappa, beta: beta * saturation.hill(np.maximum(x, 0), kappa, slope),
    ),
    Curve(
        "HillSaturationSigmoid",
        "hill_sigmoid",
        lambda x, sigma, beta, lam: sigma * saturation.sigmoid(x, beta, lam),
        size="sigma",
    ),
    Curve("RootSaturation", "root", lambda x, alpha, beta: beta * saturation.root(x, alpha)),
    Curve("LogSaturation", "log", lambda x, beta: beta * np.log1p(x)),
    Curve("NoSaturation", "no_saturation", lambda x, beta: beta * x),
)

NO_ADSTOCK = Curve("NoAdstock", "no_adstock", lambda lags: np.ones(1))
WEIBULL_CDF = Curve(
    "WeibullCDFAdstock", "weibull_cdf", lambda lags, lam, k: adstock.weibull_survival(lam, k, lags)
)
BINOMIAL = Curve(
    "BinomialAdstock", "binomial", lambda lags, alpha: adstock.binomial(alpha, lags, lags + 1)
)
WEIBULL_PDF = Curve(
    "WeibullPDFAdstock", "weibull_pdf", lambda lags, lam, k: adstock.weibull_density(lam, k, lags)
)
ADSTOCKS = (
    Curve("GeometricAdstock", "geometric", lambda lags, alpha: adstock.geometric(alpha, lags)),
    Curve(
        "DelayedAdstock", "delayed", lambda lags, alpha, theta: adstock.delayed(alpha, theta, lags)
    ),
    BINOMIAL,
    WEIBULL_PDF,
    WEIBULL_CDF,
    NO_ADSTOCK,
)
HALF_LIFE_ADSTOCKS = (
    Curve(
        "GeometricAdstock",
        "geometric",
        lambda lags, halflife: adstock.geometric(0.5 ** (1 / halflife), lags),
    ),
    Curve(
        "DelayedAdstock",
        "delayed",
        lambda lags, halflife, theta: adstock.delayed(0.5 ** (1 / halflife**2), theta, lags),
    ),
)


def find_curve(saved: Mapping[str, Any], among: Sequence[Curve]) -> Curve | None:
    """The library's curve that a saved transformation names. None for a user's own class."""
    module, _, class_name = str(saved.get("__type__", "")).rpartition(".")
    for curve in among:
        built_in = module.startswith("pymc_marketing.") and class_name == curve.class_name
        if built_in or (not module and saved.get("lookup_name") == curve.lookup_name):
            return curve
    return None
