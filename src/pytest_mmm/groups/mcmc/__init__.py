"""Did the sampler explore the posterior?"""

from typing import Any

from pytest_mmm.groups import BUILT_IN
from pytest_mmm.groups.base import Group
from pytest_mmm.groups.mcmc.checks import CHECKS
from pytest_mmm.groups.mcmc.limits import McmcLimits
from pytest_mmm.groups.mcmc.report import McmcReport, measure
from pytest_mmm.groups.mcmc.view import pictures, view
from pytest_mmm.hooks import hookimpl

GROUP = Group(
    "mcmc",
    CHECKS,
    marker=BUILT_IN["mcmc"],
    limits=McmcLimits,
    report=McmcReport,
    measure=lambda context: measure(context.trace, context.limits),
    view=view,
    pictures=pictures,
    phase="sampler_diagnostics",
    standing=None,
)


@hookimpl
def mmm_groups() -> list[Group[Any, Any]]:
    return [GROUP]
