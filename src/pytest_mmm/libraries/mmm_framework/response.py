"""mmm-framework's expected outcome and noise, from the terms that it stores for each row."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from pytest_mmm.errors import EvidenceError, MissingEvidence
from pytest_mmm.libraries.mmm_framework.curves import ChannelCurve
from pytest_mmm.libraries.mmm_framework.facts import CONTRIBUTION, ROWS
from pytest_mmm.model.grid import Block
from pytest_mmm.model.response import require_match
from pytest_mmm.model.stored_response import StoredResponse
from pytest_mmm.model.values import DECLARE, Scaling
from pytest_mmm.numerics import Array
from pytest_mmm.numerics.noise import Noise

if TYPE_CHECKING:
    from pytest_mmm.libraries.mmm_framework.layout import MmmFramework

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
    if name not in layout.posterior:
        raise MissingEvidence(
            f"The posterior lacks {name}, so the model's predictions can't be worked out.",
            "Save the fit with every variable that model.fit gives it.",
        )
    return layout.posterior[name]


def _stated_nu(layout: MmmFramework) -> float | None:
    """A Student-t likelihood's degrees of freedom, and None for a normal one."""
    if (likelihood := layout.facts.likelihood) is None:
        cause = "The model's likelihood is not known."
        raise MissingEvidence(cause, "Give the saved folder, with its configs.json, or the model.")
    if (family := likelihood.get("family")) not in ("normal", "student_t"):
        cause = f"Noise can't be drawn for the likelihood {family!r}."
        raise EvidenceError(cause, "Add posterior_predictive draws to the trace.")
    parameters = likelihood.get("params") or {}
    return None if family == "normal" else float(parameters.get("nu", DEFAULT_NU))


def checked_curve(layout: MmmFramework, channel: str) -> ChannelCurve:
    """It is compared with the channel's contribution, where the posterior holds that."""
    curve = ChannelCurve(layout, channel)
    if CONTRIBUTION in layout.posterior:
        stored = curve.grid.cube(layout.posterior[CONTRIBUTION].sel(channel=channel, drop=True))
        for block in curve.grid.probes():
            require_match(CONTRIBUTION, curve.term(block, 1.0), stored[block])
    return curve


class Core(StoredResponse):
    """BayesianMMM, which stores each term of its sum. Its periods are the rows of the data."""

    def __init__(self, layout: MmmFramework) -> None:
        scaling = layout.observations.scaling()
        held = [str(name) for name in (*layout.posterior, *layout.fit.group("constant_data"))]
        optional = [
            term
            for term, sign in OPTIONAL.items()
            if term in held or any(name.startswith(sign) for name in held)
        ]
        terms = {name: _stored(layout, name) for name in (*ALWAYS, *optional)}
        if IN_TARGET_UNITS in terms:
            terms[IN_TARGET_UNITS] = terms[IN_TARGET_UNITS] / scaling.scale
        super().__init__(layout, list(terms.values()), _stored(layout, "sigma"), scaling)
        self._layout, self.channels = layout, tuple(layout.find_channels())
        media = self.grid.cubes(_stored(layout, CONTRIBUTION), "channel")
        self._media = {channel: media.of(channel) for channel in self.channels}

    @property
    def media_periods(self) -> pd.Index[Any]:
        return self._layout.periods(self.grid.cells, ROWS)

    def media_term(self, channel: str, block: Block, plan: Array | None = None) -> Array:
        if plan is None:
            return self._media[channel][block]
        return self._curve(channel).term(block, plan)

    def _curve(self, channel: str) -> ChannelCurve:
        return self.memo.get(("curve", channel), lambda: checked_curve(self._layout, channel))

    def noise(self, block: Block) -> Noise:
        nu = _stated_nu(self._layout)
        return replace(super().noise(block), nu=None if nu is None else np.asarray(nu))


class Extended(StoredResponse):
    """NestedMMM and StructuralNestedMMM, which store the sum, in the target's units."""

    def __init__(self, layout: MmmFramework) -> None:
        sd = layout.observations.scaling().scale
        super().__init__(layout, _stored(layout, "mu"), _stored(layout, "sigma_y") * sd, Scaling())
        self._nu = self.grid.cube(layout.posterior["nu_y"]) if "nu_y" in layout.posterior else None

    def noise(self, block: Block) -> Noise:
        return replace(super().noise(block), nu=None if self._nu is None else self._nu[block])


def build(layout: MmmFramework) -> StoredResponse:
    if layout.facts.subclass:
        raise EvidenceError(
            f"The model is a {layout.facts.subclass}, whose terms and likelihood are its own.",
            f"Save its predictions, or name expected and noise {DECLARE}.",
        )
    return Extended(layout) if layout.facts.extended else Core(layout)
