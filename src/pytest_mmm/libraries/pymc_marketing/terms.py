"""The linear predictor's terms other than media, each as the factors of a product."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import xarray as xr

from pytest_mmm.errors import EvidenceError
from pytest_mmm.libraries.pymc_marketing.names import first_of
from pytest_mmm.libraries.pymc_marketing.settings import lacking, not_stated
from pytest_mmm.model.cubes import Cube
from pytest_mmm.model.grid import Grid
from pytest_mmm.model.labels import names_of, position_of
from pytest_mmm.text import listing

if TYPE_CHECKING:
    from pytest_mmm.libraries.pymc_marketing.layout import PyMCMarketing

Term = tuple[Cube, ...]
MODE = "fourier_mode"
DAYS_IN_YEAR = 365.25
# How the names begin of the variables that the library makes without any added effect.
OWN_VARIABLES = (
    *("baseline_", "channel_", "control_", "fourier_", "gamma_", "intercept", "media_"),
    *("target_", "total_", "y_", "yearly_seasonality"),
)


def required(posterior: xr.Dataset, *names: str) -> xr.DataArray:
    """The variable that goes by one of `names`."""
    if (found := first_of(posterior, names)) is None:
        raise lacking(names[:1])
    return found


def pick(array: xr.DataArray, dim: str, label: str) -> xr.DataArray:
    """One label's part, or the whole of an array that all labels share."""
    if dim not in array.dims:
        return array
    position = position_of(label, names_of(array, dim), array.name, dim)
    return array.isel({dim: position}, drop=True)


def _controls(layout: PyMCMarketing, grid: Grid) -> list[Term]:
    if not (names := layout.find_controls()):
        return []
    gamma = grid.cubes(required(layout.posterior, "gamma_control"), "control")
    inputs = grid.cubes(layout.data.controls, "control")
    return [(gamma.of(name), inputs.of(name)) for name in names]


def _seasons(layout: PyMCMarketing, grid: Grid) -> list[Term]:
    if not (orders := range(1, layout.settings.get("yearly_seasonality", 0) + 1)):
        return []
    gamma, day = (
        grid.cubes(required(layout.posterior, "gamma_fourier"), MODE),
        layout.data.day_of_year,
    )
    waves = {
        f"{wave.__name__}_{order}": wave(2 * np.pi * order * day.values / DAYS_IN_YEAR)
        for order in orders
        for wave in (np.sin, np.cos)
    }
    labels = {**day.coords, MODE: list(waves)}
    inputs = grid.cubes(
        xr.DataArray(list(waves.values()), labels, (MODE, *day.dims), day.name), MODE
    )
    return [(gamma.of(name), inputs.of(name)) for name in waves]


def unlisted_variables(layout: PyMCMarketing) -> list[str]:
    """Early versions add effects without listing them. Only their variables show them."""
    settings = layout.settings
    if "mu_effects" in settings or settings.is_legacy or "saturation" not in settings:
        return []
    own = (*OWN_VARIABLES, layout.own.adstock.prefix, layout.own.saturation.prefix)
    names = map(str, layout.posterior.data_vars)
    return sorted(name for name in names if name != "mu" and not name.startswith(own))


def other_terms(layout: PyMCMarketing, grid: Grid) -> list[Term]:
    if "yearly_seasonality" not in layout.settings:
        raise not_stated("seasonality")
    if strays := unlisted_variables(layout):
        raise EvidenceError(
            f"The posterior holds {listing(strays, most=3)}, and the save doesn't say how that "
            "enters the model.",
            "Fit it with PyMC-Marketing 0.19 or later, which lists mu_effects.",
        )
    intercept = required(layout.posterior, "intercept_contribution", "intercept")
    added = [(grid.cube(required(layout.posterior, name)),) for name in layout.added.others]
    return [(grid.cube(intercept),), *_controls(layout, grid), *_seasons(layout, grid), *added]
