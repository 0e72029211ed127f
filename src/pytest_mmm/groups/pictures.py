"""The few numbers behind the HTML report's pictures. They stay small however large the trace."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from pytest_mmm.errors import EvidenceError, quietly
from pytest_mmm.findings import plain
from pytest_mmm.groups.mcmc.quantities import Quantities
from pytest_mmm.groups.predictive import report as predictive
from pytest_mmm.groups.robustness import report as robustness
from pytest_mmm.io.tiles import SAMPLE_DIMS
from pytest_mmm.model.labels import label_text, names_of, time_dim
from pytest_mmm.model.sampler import statistic
from pytest_mmm.model.trace import Trace
from pytest_mmm.numerics import Array
from pytest_mmm.policy.limits import NOMINAL_COVERAGE
from pytest_mmm.policy.tables import Policy

MAX_CHANNELS = 12
MAX_QUANTITIES = 3
MAX_CHAINS = 8
MAX_SERIES = 4
MAX_POINTS = 400
BINS = 40


def _chains(trace: Trace, policy: Policy) -> dict[str, Any]:
    quantities = Quantities(trace, policy.mcmc.var_names)
    table, shown = quantities.table, []
    diverged = np.zeros([trace.posterior.sizes[dim] for dim in SAMPLE_DIMS], bool)
    with suppress(EvidenceError):
        diverged = statistic(trace, "divergence flags").astype(bool)
    sizes = np.minimum(table["ess_bulk"], table["ess_tail"])
    by_rhat, by_size = (
        np.argsort(v, kind="stable")[:MAX_QUANTITIES] for v in (-table["r_hat"], sizes)
    )
    ranked = dict.fromkeys(np.column_stack([by_rhat, by_size]).ravel().tolist())
    step = -(-diverged.shape[1] // MAX_POINTS)
    for position in [p for p in ranked if not np.isnan(sizes[p])][:MAX_QUANTITIES]:
        variable, index = quantities.cell(position)
        draws = variable.isel(index).transpose(*SAMPLE_DIMS).values.astype(float)
        shown.append(
            {
                "label": quantities.label(position),
                "r_hat": table["r_hat"][position],
                "ess": sizes[position],
                "step": step,
                "chains": draws[:MAX_CHAINS, ::step],
                "divergent_at": np.nonzero(diverged)[1][:MAX_POINTS],
                "divergent_values": draws[diverged][:MAX_POINTS],
            }
        )
    return {"chains": shown}


def _histogram(draws: Array, upper: float) -> dict[str, Any] | None:
    finite = draws[np.isfinite(draws)]
    if finite.size < 2:
        return None
    low, high = np.quantile(finite, (0.002, upper))
    if not high - low > 1e-9 * abs(high):
        return None
    heights, edges = np.histogram(finite, BINS, (low, high))
    return {"heights": heights / heights.max(), "edges": edges}


def _priors(trace: Trace, policy: Policy) -> dict[str, Any]:
    posterior, prior = robustness.effects(trace)
    rows = robustness.report(trace, policy).channels
    weakest_first = sorted(rows, key=lambda row: row.data_robustness_value or 0)
    channels = [c for c in dict.fromkeys(row.channel for row in weakest_first) if c in posterior]
    return {
        "priors": [
            {
                "channel": channel,
                "effect": posterior[channel].name,
                "posterior": _histogram(posterior[channel].draws, 0.998),
                "prior": _histogram(prior[channel].draws, 0.9) if channel in prior else None,
            }
            for channel in channels[:MAX_CHANNELS]
        ]
    }


def _fitted(trace: Trace, _: Policy) -> dict[str, Any]:
    found = predictive.scored(trace)
    columns = (found.observed, found.mean, *found.interval(NOMINAL_COVERAGE))
    observed, mean, low, high = (predictive.over_time(trace, found.cells, v) for v in columns)
    places = [dim for dim in found.cells.dims if dim != time_dim(found.cells)]
    names = names_of(found.cells, places[0]) if len(places) == 1 else None
    misfit = ((observed - mean).abs().mean() / observed.abs().mean()).to_numpy()
    recent = slice(-3 * MAX_POINTS, None)
    return {
        "fitted": [
            {
                "series": names[i] if names else f"series {i + 1}" if len(misfit) > 1 else None,
                "periods": [label_text(period) for period in observed.index[recent]],
                **{
                    name: frame.to_numpy()[recent, i]
                    for name, frame in {
                        "observed": observed,
                        "mean": mean,
                        "low": low,
                        "high": high,
                    }.items()
                },
            }
            for i in np.argsort(-misfit, kind="stable")[:MAX_SERIES].tolist()
        ]
    }


_GATHERERS: dict[str, Callable[[Trace, Policy], dict[str, Any]]] = {
    "mcmc": _chains,
    "robustness": _priors,
    "predictive": _fitted,
}


def gather(trace: Trace, group: str, policy: Policy) -> dict[str, Any]:
    # Whatever stops a picture has stopped a check too, and its finding says so.
    with suppress(Exception), quietly():
        if group in _GATHERERS:
            return dict(plain(_GATHERERS[group](trace, policy)))
    return {}
