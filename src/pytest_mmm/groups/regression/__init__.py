"""Did this change move the answers?"""

from typing import Any

from pytest_mmm.groups import BUILT_IN
from pytest_mmm.groups.base import Group
from pytest_mmm.groups.regression.checks import CHECKS
from pytest_mmm.groups.regression.comparison import measure, record
from pytest_mmm.groups.regression.limits import RegressionLimits
from pytest_mmm.groups.regression.report import RegressionReport
from pytest_mmm.groups.regression.view import view
from pytest_mmm.hooks import hookimpl
from pytest_mmm.model.contributions import share_the_read

GROUP = Group(
    "regression",
    CHECKS,
    marker=BUILT_IN["regression"],
    limits=RegressionLimits,
    prerequisites=("mcmc",),
    report=RegressionReport,
    measure=measure,
    view=view,
    phase="baseline_comparison",
    read_ahead=share_the_read,
    record=record,
    standing=None,
)


@hookimpl
def mmm_groups() -> list[Group[Any, Any]]:
    return [GROUP]
