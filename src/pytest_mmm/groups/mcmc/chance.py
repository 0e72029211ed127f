"""Whether chance explains the R-hats that reach the limit."""

from __future__ import annotations

import numpy as np

from pytest_mmm.groups.mcmc.limits import McmcLimits
from pytest_mmm.groups.mcmc.quantities import Quantities
from pytest_mmm.groups.mcmc.roles import channel_effects, shapes_effects
from pytest_mmm.model.trace import Trace
from pytest_mmm.numerics import Array
from pytest_mmm.numerics.convergence import NEARLY_MIXED, Convergence

# The share of converged fits in which some R-hat may be taken for more than chance.
LEVEL = 0.01


def _effects_agree(trace: Trace, limits: McmcLimits) -> bool:
    """An effect may be worked out from several quantities, and so have no row of its own."""
    if not (effects := channel_effects(trace)):
        return True
    draws = np.stack([effect.draws for effect in effects.values()], axis=2)
    rows, _ = Convergence(draws.shape[0], draws.shape[1], mcse=False, rows=len(effects))(draws)
    return not (limits.high_rhat(rows["r_hat"]) & ~rows["is_fixed"]).any()


def explains(trace: Trace, quantities: Quantities, breached: Array, limits: McmcLimits) -> bool:
    """Whether it explains all of them."""
    rhats = quantities.table["r_hat"]
    names = [str(variable.name) for variable, cells in quantities.spans() if breached[cells].any()]
    if (
        rhats[breached].max() >= NEARLY_MIXED
        or any(shapes_effects(trace, name) for name in names)
        or not _effects_agree(trace, limits)
    ):
        return False
    least = LEVEL / np.count_nonzero(~np.isnan(rhats))
    return bool((quantities.chances(breached) >= least).all())
