"""PyMC-Marketing's saturation curves, by class name (1.x) and by lookup name (0.x)."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Curve:
    class_name: str
    lookup_name: str
    function: Callable[..., Any]

    @property
    def parameters(self) -> list[str]:
        return list(inspect.signature(self.function).parameters)[1:]


def _sigmoid(x: Any) -> Any:
    return 1 / (1 + np.exp(-x))


CURVES = (
    Curve("LogisticSaturation", "logistic", lambda x, lam, beta: beta * np.tanh(lam * x / 2)),
    Curve(
        "InverseScaledLogisticSaturation",
        "inverse_scaled_logistic",
        lambda x, lam, beta: beta * np.tanh(np.log(3) / lam * x / 2),
    ),
    Curve("TanhSaturation", "tanh", lambda x, b, c: b * np.tanh(x / (b * c))),
    Curve(
        "TanhSaturationBaselined",
        "tanh_baselined",
        lambda x, x0, gain, r, beta: beta * gain * x0 * np.tanh(x * np.arctanh(r) / x0) / r,
    ),
    Curve(
        "MichaelisMentenSaturation", "michaelis_menten", lambda x, alpha, lam: alpha * x / (lam + x)
    ),
    Curve(
        "HillSaturation", "hill", lambda x, slope, kappa, beta: beta / (1 + (kappa / x) ** slope)
    ),
    Curve(
        "HillSaturationSigmoid",
        "hill_sigmoid",
        lambda x, sigma, beta, lam: sigma * (_sigmoid(beta * (x - lam)) - _sigmoid(-beta * lam)),
    ),
    Curve("RootSaturation", "root", lambda x, alpha, beta: beta * x**alpha),
    Curve("LogSaturation", "log", lambda x, beta: beta * np.log1p(x)),
    Curve("NoSaturation", "no_saturation", lambda x, beta: beta * x),
)


def find_curve(saturation: dict[str, Any]) -> Curve | None:
    """The library's curve that a saved `saturation` names. None for a user's own class."""
    module, _, class_name = str(saturation.get("__type__", "")).rpartition(".")
    for curve in CURVES:
        built_in = module.startswith("pymc_marketing.") and class_name == curve.class_name
        if built_in or saturation.get("lookup_name") == curve.lookup_name:
            return curve
    return None
