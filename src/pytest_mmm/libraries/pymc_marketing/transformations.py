"""An adstock or a saturation as the model was built with it: its curve and its parameters."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import xarray as xr

from pytest_mmm.errors import EvidenceError
from pytest_mmm.libraries.pymc_marketing import curves
from pytest_mmm.libraries.pymc_marketing.settings import kind_of, not_stated
from pytest_mmm.numerics import Array, adstock

# Before this release, the Weibull CDF adstock had one lag more than l_max.
WEIBULL_CDF_SHORTENED = (1, 3)


class Transformation:
    def __init__(self, role: str, saved: Mapping[str, Any], among: Sequence[curves.Curve]) -> None:
        self.role, self.saved = role, saved
        self.curve = curves.find_curve(saved, among)
        self.prefix = str(saved.get("prefix", role))
        names = self.curve.parameters if self.curve else []
        self.variables = {name: f"{self.prefix}_{name}" for name in names}

    @property
    def priors(self) -> dict[str, Any]:
        """By variable. These built the model; model_config keeps only what the user typed."""
        stated = self.saved.get("priors", {})
        return {variable: stated.get(name) for name, variable in self.variables.items()}

    def known_curve(self) -> curves.Curve:
        if not self.saved:
            raise not_stated(self.role)
        if self.curve is None:
            raise EvidenceError(
                f"The model's {self.role}, {kind_of(self.saved)}, is not one of PyMC-Marketing's "
                "own that pytest-mmm can work out.",
                "Work this out with PyMC-Marketing itself.",
            )
        return self.curve


class Saturation(Transformation):
    def __init__(self, saved: Mapping[str, Any]) -> None:
        super().__init__("saturation", saved, curves.SATURATIONS)

    def at(self, media: xr.DataArray, arguments: Mapping[str, xr.DataArray]) -> xr.DataArray:
        function, ordered = self.known_curve().function, [arguments[n] for n in self.variables]
        return xr.DataArray(xr.apply_ufunc(function, media, *ordered, join="inner"))


class Adstock(Transformation):
    def __init__(self, saved: Mapping[str, Any], release: tuple[int, ...]) -> None:
        by_half_life = saved.get("parametrization") == "halflife"
        among = curves.HALF_LIFE_ADSTOCKS if by_half_life else curves.ADSTOCKS
        super().__init__("adstock", saved, among)
        self._release, self.mode = release, str(saved.get("mode", "After"))

    @property
    def keeps_the_total(self) -> bool:
        return self.curve is curves.NO_ADSTOCK or bool(self.saved.get("normalize", True))

    @property
    def lags(self) -> int:
        if self.curve is curves.NO_ADSTOCK:
            return 1
        if self.curve is not curves.WEIBULL_CDF:
            return int(self.saved["l_max"])
        if not self._release:
            raise EvidenceError(
                "The length of WeibullCDFAdstock depends on PyMC-Marketing's version, which the "
                "posterior doesn't record.",
                "Fit with mmm.fit, and save with mmm.save.",
            )
        return int(self.saved["l_max"]) + int(self._release < WEIBULL_CDF_SHORTENED)

    @property
    def ahead(self) -> int:
        """How many periods before the spend its effect starts."""
        by_mode = {"After": 0, "Before": self.lags - 1, "Overlap": (self.lags - 1) // 2}
        if self.mode not in by_mode:
            cause = f"The adstock's mode {self.mode!r} is not known."
            raise EvidenceError(cause, "Upgrade pytest-mmm.")
        return by_mode[self.mode]

    @property
    def weights(self) -> Callable[..., Array]:
        """From the parameters in the order of `variables`, with the lags as a last axis."""
        function = partial(self.known_curve().function, self.lags)
        if not self.keeps_the_total:
            return function
        return lambda *arguments: adstock.normalised(function(*arguments))

    @property
    def continued(self) -> Callable[..., Array] | None:
        """The same decay over any number of lags. None for one that is made to end."""
        if self.curve is curves.WEIBULL_PDF:
            return lambda lags, lam, k: adstock.weibull_density(lam, k, lags, self.lags)
        ends = self.curve in (curves.BINOMIAL, curves.NO_ADSTOCK)
        return None if ends else self.known_curve().function
