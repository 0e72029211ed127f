"""Would the answers survive a refit without some periods, or under wider priors?"""

from typing import Any

from pytest_mmm.groups import BUILT_IN
from pytest_mmm.groups.base import Group
from pytest_mmm.groups.stability.checks import CHECKS
from pytest_mmm.groups.stability.limits import StabilityLimits
from pytest_mmm.groups.stability.report import StabilityReport, measure
from pytest_mmm.groups.stability.view import pictures, view
from pytest_mmm.hooks import hookimpl
from pytest_mmm.model.contributions import share_the_read

GROUP = Group(
    "stability",
    CHECKS,
    marker=BUILT_IN["stability"],
    limits=StabilityLimits,
    report=StabilityReport,
    measure=lambda context: measure(context.trace),
    view=view,
    pictures=pictures,
    read_ahead=share_the_read,
)


@hookimpl
def mmm_groups() -> list[Group[Any, Any]]:
    return [GROUP]
