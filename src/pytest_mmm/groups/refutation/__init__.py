"""Does the model find effects that can't be real, and what would erase its own?"""

from typing import Any

from pytest_mmm.groups import BUILT_IN
from pytest_mmm.groups.base import Group
from pytest_mmm.groups.refutation.checks import CHECKS
from pytest_mmm.groups.refutation.limits import RefutationLimits
from pytest_mmm.groups.refutation.report import RefutationReport, measure
from pytest_mmm.groups.refutation.view import view
from pytest_mmm.hooks import hookimpl
from pytest_mmm.model.contributions import share_the_read

GROUP = Group(
    "refutation",
    CHECKS,
    marker=BUILT_IN["refutation"],
    limits=RefutationLimits,
    report=RefutationReport,
    measure=lambda context: measure(context.trace, context.policy),
    view=view,
    read_ahead=share_the_read,
)


@hookimpl
def mmm_groups() -> list[Group[Any, Any]]:
    return [GROUP]
