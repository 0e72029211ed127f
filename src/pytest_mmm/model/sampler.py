"""The sampler's own statistics, under any sampler's names, lined up with the posterior."""

from __future__ import annotations

import itertools

import numpy as np

from pytest_mmm.conventions import conventions
from pytest_mmm.errors import EvidenceError, MissingEvidence
from pytest_mmm.io.tiling import SAMPLE_DIMS
from pytest_mmm.model.labels import labels_of
from pytest_mmm.model.trace import Trace
from pytest_mmm.numerics import Array
from pytest_mmm.text import sentence

# ArviZ's names. Each library adds its own.
NAMES = {
    "divergence flags": "diverging",
    "energies": "energy",
    "tree depths": "tree_depth",
    "tree-depth flags": "reached_max_treedepth",
    "acceptance rates": "acceptance_rate",
}


def statistic(trace: Trace, what: str) -> Array:
    """One value for each of the posterior's (chain, draw)."""
    return trace.memo.get(("statistic", what), lambda: _read(trace, what))


def _read(trace: Trace, what: str) -> Array:
    remedy = sentence(trace.layout.advice.sample)
    libraries = conventions()
    names = [NAMES[what], *(name for known in libraries for name in known.statistics.get(what, ()))]
    usual = trace.memo.get("sampler statistics", trace.layout.find_sampler_statistics)
    homes = (name for known in libraries for name in known.statistics_groups)
    groups = itertools.chain([usual], map(trace.fit.group, homes))
    variable = next((group[name] for group in groups for name in names if name in group), None)
    if variable is None:
        # Where it saved other statistics, sampling in the same way again would add nothing.
        is_incurable = usual.data_vars and what != "divergence flags"
        more = trace.layout.advice.more_statistics
        raise MissingEvidence(f"The trace has no {what}.", more if is_incurable else remedy)
    if set(variable.dims) != set(SAMPLE_DIMS):
        cause = f"The {what} have dimensions {variable.dims}, not chain and draw."
        raise EvidenceError(cause, remedy)
    if variable.dtype.kind not in "biuf":
        raise EvidenceError(f"The {what} are not numbers.", remedy)
    order = []
    for dim in SAMPLE_DIMS:
        wanted, held = labels_of(trace.posterior, dim), labels_of(variable, dim)
        if wanted.equals(held):
            order.append(np.arange(len(held)))
        elif held.is_unique and len(held) == len(wanted) and set(held) == set(wanted):
            order.append(held.get_indexer(wanted))
        else:
            raise EvidenceError(
                f"The {what} don't cover exactly the posterior's {dim} labels "
                f"({len(held):,} against {len(wanted):,}, {held.isin(wanted).sum():,} shared).",
                "Thin or cut posterior and sample_stats together, or save the fit whole.",
            )
    values: Array = variable.transpose(*SAMPLE_DIMS).values[np.ix_(*order)]
    if not np.isfinite(values).all():
        raise EvidenceError(f"Some of the {what} are NaN or infinite.", remedy)
    if what.endswith("flags") and not np.isin(values, (0, 1)).all():
        raise EvidenceError(f"The {what} are not all true or false.", remedy)
    return values
