"""The sampler's figures: convergence of every quantity, and its own statistics."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from pytest_mmm.errors import EvidenceError
from pytest_mmm.findings import Record
from pytest_mmm.groups.mcmc.constants import Kind
from pytest_mmm.groups.mcmc.limits import McmcLimits
from pytest_mmm.groups.mcmc.quantities import Quantities
from pytest_mmm.model.sampler import statistic
from pytest_mmm.model.trace import Trace
from pytest_mmm.numerics import Array, convergence

CAVEAT = (
    "Passing the sampler checks says that the posterior was explored, and nothing about "
    "whether the model is right."
)
LISTED_FIXED = 100


@dataclass(frozen=True)
class McmcReport(Record):
    """Whether the sampler converged: R-hat, ESS, divergences and energy."""

    num_parameters: int
    num_fixed: int
    fixed_parameters: tuple[str, ...]
    divergence_count: int | None
    divergence_rate: float | None
    divergence_status: Literal["available", "unavailable"]
    divergence_reason: str | None
    max_rhat: float | None
    min_ess_bulk: float | None
    min_ess_tail: float | None
    num_high_rhat: int
    num_low_ess: int
    bfmi_mean: float | None
    bfmi_min: float | None
    max_tree_depth_hits: int | None
    max_tree_depth_observed: int | None
    mean_acceptance_rate: float | None
    caveat: str = CAVEAT


def breaches(quantities: Quantities, limits: McmcLimits) -> dict[str, Array]:
    table = quantities.table
    varies = ~table["is_fixed"]
    if table["is_undefined"].any():
        varies &= quantities.kinds != Kind.UNDEFINED
    return {
        "high_rhat": varies & limits.high_rhat(table["r_hat"]),
        "low_ess_bulk": varies & limits.low_ess(table["ess_bulk"]),
        "low_ess_tail": varies & limits.low_ess(table["ess_tail"]),
    }


def summary(trace: Trace, limits: McmcLimits) -> pd.DataFrame:
    quantities = Quantities(trace, limits.var_names, mcse=True)
    table = quantities.table
    columns = {
        name: table[name] for name in ("mcse_mean", "mcse_sd", "ess_bulk", "ess_tail", "r_hat")
    }
    columns |= breaches(quantities, limits) | {"is_fixed": table["is_fixed"]}
    return pd.DataFrame(columns, index=quantities.labels())


def bfmi(trace: Trace) -> Array:
    energy = statistic(trace, "energies").astype(float)
    if not np.ptp(energy, axis=1).all():
        cause = "The energy never changes in a chain, so its BFMI can't be computed."
        raise EvidenceError(cause, "Check that the chain ran, and sample again.")
    return convergence.bfmi(energy)


def _extreme(values: Array, pick: Any) -> float | None:
    known = values[~np.isnan(values)]
    return float(pick(known)) if known.size else None


def measure(trace: Trace, limits: McmcLimits) -> McmcReport:
    def figure(what: str, reduce: Callable[[Array], Any]) -> Any:
        """None where the sampler's statistic is missing or malformed."""
        try:
            return np.asarray(
                reduce(bfmi(trace) if what == "BFMI" else statistic(trace, what))
            ).item()
        except EvidenceError as error:
            reasons[what] = error.cause
            return None

    reasons: dict[str, str] = {}
    quantities = Quantities(trace, limits.var_names)
    table, divergences = quantities.table, figure("divergence flags", np.count_nonzero)
    reason = reasons.get("divergence flags")
    fixed, flags = np.flatnonzero(table["is_fixed"]), breaches(quantities, limits)
    return McmcReport(
        num_parameters=len(table),
        num_fixed=fixed.size,
        fixed_parameters=tuple(map(quantities.label, fixed[:LISTED_FIXED].tolist())),
        divergence_count=divergences,
        divergence_rate=figure("divergence flags", np.mean),
        divergence_status="unavailable" if reason else "available",
        divergence_reason=reason,
        max_rhat=_extreme(table["r_hat"], np.max),
        min_ess_bulk=_extreme(table["ess_bulk"], np.min),
        min_ess_tail=_extreme(table["ess_tail"], np.min),
        num_high_rhat=int(flags["high_rhat"].sum()),
        num_low_ess=int((flags["low_ess_bulk"] | flags["low_ess_tail"]).sum()),
        bfmi_mean=figure("BFMI", np.mean),
        bfmi_min=figure("BFMI", np.min),
        max_tree_depth_hits=figure("tree-depth flags", np.count_nonzero),
        max_tree_depth_observed=figure("tree depths", lambda depths: int(depths.max())),
        mean_acceptance_rate=figure("acceptance rates", np.mean),
    )
