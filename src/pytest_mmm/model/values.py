"""What layouts hand to the diagnostics."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray


@dataclass(frozen=True)
class Effect:
    """One channel's effect as (chain, draw), and each geo's, of which it is the mean."""

    name: str
    draws: NDArray[Any]
    geos: dict[str, NDArray[Any]] = field(default_factory=dict)


@dataclass(frozen=True)
class Comparable:
    """Effects free of the model's own scaling, and each geo's spend that they were taken at."""

    effects: dict[str, Effect]
    in_target_units: bool = False
    at_spend: dict[str, list[float]] = field(default_factory=dict)


@dataclass(frozen=True)
class Piece:
    """Part of one channel's contribution in target units, as (chain, draw, period)."""

    channel: str
    periods: pd.Index[Any]
    draws: NDArray[Any]


@dataclass(frozen=True)
class Inputs:
    """The model's channels and controls, a row for each observation."""

    columns: dict[str, NDArray[Any]]
    geos: NDArray[Any] | None = None


@dataclass(frozen=True)
class Scaling:
    """target = stored × scale + offset, or its exponential."""

    scale: xr.DataArray = field(default_factory=lambda: xr.DataArray(1.0))
    offset: float = 0.0
    log: bool = False

    @property
    def is_identity(self) -> bool:
        return bool((self.scale == 1).all()) and not self.offset and not self.log

    def to_target(self, stored: Any, scale: Any = None) -> Any:
        linear = stored * (self.scale if scale is None else scale) + self.offset
        return np.exp(linear) if self.log else linear

    def to_model(self, target: Any, scale: Any = None) -> Any:
        linear = np.log(target) if self.log else target
        return (linear - self.offset) / (self.scale if scale is None else scale)


@dataclass(frozen=True)
class Advice:
    """Remedies, in the terms of the library that made the fit."""

    sample: str = "run NUTS with four chains, and save the whole result with its sample_stats"
    smaller_steps: str = "raise the target acceptance rate to 0.95, then 0.99"
    more_draws: str = "keep {draws} draws in each chain"
    deeper_trees: str = "raise the maximum tree depth to 12"
    prior: str = "add a prior group to the trace, or pass prior draws with --mmm-prior"
    predictive: str = "add posterior_predictive and observed_data groups to the trace"
    contribution: str = (
        "save each channel's contribution by period, name it as contribution in "
        "[tool.mmm.model], and pass spend with --mmm-data"
    )


PYMC = Advice(
    sample="fit with pm.sample(chains=4), and save the whole result",
    smaller_steps="pass target_accept=0.95 to pm.sample, then 0.99",
    more_draws="pass draws={draws} to pm.sample",
    prior="add pm.sample_prior_predictive(1000) to the trace before saving",
    predictive="run pm.sample_posterior_predictive(idata, extend_inferencedata=True) before saving",
)
SAMPLER_ADVICE = {
    "pymc": PYMC,
    "nutpie": PYMC,
    "numpyro": Advice(
        sample="run MCMC(NUTS(model), num_chains=4, ...), and save az.from_numpyro(mcmc)",
        smaller_steps="pass target_accept_prob=0.95 to NUTS, then 0.99",
        more_draws="pass num_samples={draws} to MCMC",
        deeper_trees="pass max_tree_depth=12 to NUTS",
        prior="pass prior=Predictive(model, num_samples=1000)(key, ...) to az.from_numpyro",
        predictive=(
            "pass posterior_predictive=Predictive(model, samples)(key, ...) to az.from_numpyro"
        ),
    ),
    "cmdstan": Advice(
        sample="run method=sample algorithm=hmc with four chains",
        smaller_steps="set adapt delta=0.95 (adapt_delta in CmdStanPy), then 0.99",
        more_draws="set num_samples={draws} (iter_sampling in CmdStanPy)",
        deeper_trees="set max_depth=12",
        prior=(
            "sample the model with its likelihood switched off, and pass that run with --mmm-prior"
        ),
        predictive=(
            "generate y_rep, name the target in [tool.mmm.model], and pass it with --mmm-data"
        ),
    ),
}
