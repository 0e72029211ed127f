"""The noise of the likelihood that model_config states."""

from __future__ import annotations

import numpy as np
import xarray as xr

from pytest_mmm.errors import EvidenceError
from pytest_mmm.libraries.pymc_marketing import priors
from pytest_mmm.libraries.pymc_marketing.settings import Settings, kind_of, not_stated
from pytest_mmm.libraries.pymc_marketing.terms import required
from pytest_mmm.model.grid import Block, Grid
from pytest_mmm.numerics.noise import Noise

# A LogNormal is normal on the scale of the linear predictor. `tau` and `lam` are precisions.
ARGUMENTS = {
    "Normal": {"sigma", "tau"},
    "LogNormal": {"sigma", "tau"},
    "StudentT": {"sigma", "lam", "nu"},
    "TruncatedNormal": {"sigma", "tau", "lower", "upper"},
}


def _unknown(what: str) -> EvidenceError:
    return EvidenceError(
        f"pytest-mmm can't work out the noise of the model's likelihood, {what}.",
        "For predictive scores, run mmm.sample_posterior_predictive(X) before mmm.save.",
    )


class Likelihood:
    def __init__(self, settings: Settings, posterior: xr.Dataset, grid: Grid) -> None:
        if not (saved := settings.likelihood):
            raise not_stated("likelihood")
        if (kind := kind_of(saved)) not in ARGUMENTS:
            raise _unknown(kind)
        stated = {name: spec for name, spec in saved.get("kwargs", {}).items() if spec is not None}
        if strays := sorted(stated.keys() - ARGUMENTS[kind]):
            raise _unknown(f"{kind} with {strays[0]}")
        self._cubes = {}
        for name, spec in stated.items():
            if not priors.is_constant(spec):
                self._cubes[name] = grid.cube(required(posterior, f"y_{name}"))
                continue
            try:
                self._cubes[name] = grid.cube(priors.constant(spec, ("date", *settings.dims)))
            except priors.NotRebuildable as fault:
                raise _unknown(f"whose {name} is {fault}") from None

    def noise(self, block: Block) -> Noise:
        given = {name: cube[block] for name, cube in self._cubes.items()}
        precision = given.get("tau", given.get("lam", np.ones((1, 1, 1))))
        scale = given.get("sigma", precision**-0.5)
        return Noise(scale, given.get("nu"), given.get("lower"), given.get("upper"))
