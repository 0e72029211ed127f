"""mmm-framework's expected outcome and noise, from the terms that it stores for each row."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import xarray as xr

from pytest_mmm.errors import EvidenceError, MissingEvidence
from pytest_mmm.io.tiles import SAMPLE_DIMS, cell_dims
from pytest_mmm.libraries.mmm_framework.facts import CONTRIBUTION, ROWS
from pytest_mmm.model.grid import Block, Cube, Grid
from pytest_mmm.model.response import ResponseModel, require_match
from pytest_mmm.model.values import DECLARE
from pytest_mmm.numerics import Array
from pytest_mmm.numerics.noise import Noise

if TYPE_CHECKING:
    from pytest_mmm.libraries.mmm_framework.layout import MmmFramework

MEDIA = "media_total"
ALWAYS = (
    "intercept",
    "trend_component",
    "seasonality_component",
    "geo_component",
    "product_component",
    "controls_total",
)
# Terms that only some models have, and how the name of a variable that goes with each begins.
OPTIONAL = {
    "event_component": "beta_events",
    "interaction_component": "beta_int_",
    "lever_component": "X_levers_raw",
    "latent_confounder_component": "latent_confounder",
}
IN_TARGET_UNITS = "latent_confounder_component"
DEFAULT_NU = 4.0


def _stored(layout: MmmFramework, name: str) -> xr.DataArray:
    """Over rows, a dimension that the library leaves unnamed in some terms."""
    if name not in layout.posterior:
        raise MissingEvidence(
            f"The posterior lacks {name}, so the model's predictions can't be worked out.",
            "Save the fit with every variable that model.fit gives it.",
        )
    variable = layout.posterior[name]
    unnamed = [dim for dim in cell_dims(variable) if dim == f"{name}_dim_0"]
    return variable.drop_vars(unnamed, errors="ignore").rename(dict.fromkeys(unnamed, ROWS))


class _Standardised(ResponseModel):
    """Its periods are the rows of the data, so a panel's repeat their dates."""

    def __init__(self, layout: MmmFramework) -> None:
        if layout.facts.subclass:
            raise EvidenceError(
                f"The model is a {layout.facts.subclass}, whose terms and likelihood are its own.",
                f"Save its predictions, or name expected and noise {DECLARE}.",
            )
        self.layout, self.scaling = layout, layout.observations.scaling()
        chains, draws = (layout.posterior.sizes[dim] for dim in SAMPLE_DIMS)
        grid = Grid(layout.observations.target(), ROWS, chains, draws)
        super().__init__(grid, tuple(layout.find_channels()))
        self.is_additive, self.sd = not self.scaling.log, float(self.scaling.scale)
        self._media: dict[str, Cube] = {}

    def cube(self, name: str) -> Cube:
        return self.grid.cube(_stored(self.layout, name))

    def media_term(self, channel: str, block: Block, plan: Array | None = None) -> Array:
        if plan is not None:
            raise MissingEvidence(
                "An mmm-framework save doesn't give a channel's contribution under other spend.",
                "Use the library's what_if_scenario.",
            )
        if channel not in self._media:
            stored = _stored(self.layout, CONTRIBUTION).sel(channel=channel, drop=True)
            self._media[channel] = self.grid.cube(stored)
        return self._media[channel][block] / (self.sd if self.layout.facts.extended else 1)

    def other_terms(self, block: Block) -> Array:
        media = np.sum([self.media_term(channel, block) for channel in self.channels], axis=0)
        return np.asarray(self.linear(block) - media)

    def to_target(self, linear: Array, block: Block) -> Array:
        return np.asarray(self.scaling.to_target(linear, self.sd))

    def check_channel(self, channel: str) -> None:
        """Its term is the stored one."""

    def check_linear(self) -> None:
        """Its terms are the stored ones."""


class Core(_Standardised):
    """BayesianMMM, which stores each term of its sum, and not the sum."""

    def __init__(self, layout: MmmFramework) -> None:
        super().__init__(layout)
        held = [str(name) for name in (*layout.posterior, *layout.fit.group("constant_data"))]
        optional = [
            term
            for term, sign in OPTIONAL.items()
            if term in held or any(name.startswith(sign) for name in held)
        ]
        self._terms = {name: self.cube(name) for name in (*ALWAYS, MEDIA, *optional)}
        self._sigma = self.cube("sigma")

    def linear(self, block: Block) -> Array:
        total = np.zeros(self.grid.shape(block))
        for name, term in self._terms.items():
            total += term[block] / (self.sd if name == IN_TARGET_UNITS else 1)
        return total

    def noise(self, block: Block) -> Noise:
        if (likelihood := self.layout.facts.likelihood) is None:
            cause = "The model's likelihood is not known."
            raise MissingEvidence(cause, "Keep configs.json beside the trace.")
        if (family := likelihood.get("family")) == "normal":
            return Noise(self._sigma[block])
        if family != "student_t":
            cause = f"Noise can't be drawn for the likelihood {family!r}."
            raise EvidenceError(cause, "Add the library's predictions to the trace.")
        nu = (likelihood.get("params") or {}).get("nu", DEFAULT_NU)
        return Noise(self._sigma[block], np.asarray(nu, float))

    def check_linear(self) -> None:
        if CONTRIBUTION in self.layout.posterior:
            for block in self.grid.probes():
                parts = [self.media_term(channel, block) for channel in self.channels]
                require_match(MEDIA, np.sum(parts, axis=0), self._terms[MEDIA][block])


class Extended(_Standardised):
    """NestedMMM and StructuralNestedMMM, which store the sum, in the target's units."""

    def __init__(self, layout: MmmFramework) -> None:
        super().__init__(layout)
        self._mu, self._sigma = self.cube("mu"), self.cube("sigma_y")
        self._nu = self.cube("nu_y") if "nu_y" in layout.posterior else None

    def linear(self, block: Block) -> Array:
        return np.asarray(self.scaling.to_model(self._mu[block], self.sd))

    def noise(self, block: Block) -> Noise:
        return Noise(self._sigma[block], None if self._nu is None else self._nu[block])
