"""The sampler's line, and the chains that mixed worst."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np

from pytest_mmm.errors import EvidenceError
from pytest_mmm.findings import Finding
from pytest_mmm.groups.mcmc.checks import CHECKS, McmcContext
from pytest_mmm.groups.mcmc.quantities import Quantities
from pytest_mmm.groups.mcmc.report import McmcReport
from pytest_mmm.io.tiling import SAMPLE_DIMS
from pytest_mmm.model.sampler import statistic
from pytest_mmm.text import count, number
from pytest_mmm.views import (
    MAX_POINTS,
    Doubt,
    Lines,
    Section,
    View,
    figures_of,
)

MAX_QUANTITIES = 3
MAX_CHAINS = 8
_PROPERTIES = (
    "num_parameters",
    "divergence_count",
    "max_rhat",
    "min_ess_bulk",
    "min_ess_tail",
    "bfmi_min",
)
_GUIDE = (
    "The quantities that mixed worst, a line for each chain. The lines should overlap as one even "
    "band."
)
_UNSETTLED = Doubt(
    "The computation behind the model did not settle cleanly, so any of its figures may be off.",
    "The modeller cures that, and fits the model again.",
    is_grave=True,
)
# Deep trees cost only time.
_DOUBTS = {c.name: None if c.name == "mcmc.tree_depth" else _UNSETTLED for c in CHECKS}


def view(report: McmcReport, findings: Sequence[Finding]) -> View:
    limits = {finding.check: finding.threshold for finding in findings}
    bulk, tail = (
        number(ess, limits.get("mcmc.ess")) for ess in (report.min_ess_bulk, report.min_ess_tail)
    )
    line = (
        f"{count(report.num_parameters, 'quantity', 'quantities')} ({report.num_fixed:,} fixed), "
        f"divergences {number(report.divergence_count)}, max R-hat "
        f"{number(report.max_rhat, limits.get('mcmc.rhat'), 4)}, min ESS {bulk} bulk and {tail} "
        "tail"
    )
    return View(
        {"Sampler": line},
        caveat=report.caveat,
        properties=figures_of(report, *_PROPERTIES),
        topic="sampling",
        doubts=_DOUBTS,
    )


def pictures(context: McmcContext) -> Iterator[Section]:
    trace = context.trace
    quantities = Quantities(trace, context.limits.var_names)
    table, figures = quantities.table, []
    diverged = np.zeros([trace.posterior.sizes[dim] for dim in SAMPLE_DIMS], bool)
    with suppress(EvidenceError):
        diverged = statistic(trace, "divergence flags").astype(bool)
    sizes = np.minimum(table["ess_bulk"], table["ess_tail"])
    by_rhat, by_size = (
        quantities.one_of_each(np.argsort(v, kind="stable"), MAX_QUANTITIES)
        for v in (-table["r_hat"], sizes)
    )
    in_turn = [position for pair in zip(by_rhat, by_size, strict=False) for position in pair]
    ranked = quantities.one_of_each(np.array(in_turn), len(in_turn))
    step = math.ceil(diverged.shape[1] / MAX_POINTS)
    for position in [p for p in ranked if not np.isnan(sizes[p])][:MAX_QUANTITIES]:
        variable, index = quantities.cell(position)
        draws = (
            context.trace.posterior[variable.name]
            .isel(index)
            .transpose(*SAMPLE_DIMS)
            .values.astype(float)
        )
        caption = (
            f"{quantities.label(position)}: R-hat {number(table['r_hat'][position], digits=4)}, "
            f"ESS {number(sizes[position])}"
        )
        at, values = (
            v[:MAX_POINTS].tolist() for v in (np.nonzero(diverged)[1] * 1.0, draws[diverged])
        )
        chains = draws[:MAX_CHAINS, ::step].tolist()
        figures.append(Lines(caption, "draw", step, chains, "divergence", (at, values)))
    yield Section("Sampler", _GUIDE, tuple(figures))
