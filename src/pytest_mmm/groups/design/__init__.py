"""Could any model tell these inputs apart?"""

from typing import Any

from pytest_mmm.groups import BUILT_IN
from pytest_mmm.groups.base import Group
from pytest_mmm.groups.design.checks import CHECKS
from pytest_mmm.groups.design.limits import DesignLimits
from pytest_mmm.groups.design.report import DesignReport, measure
from pytest_mmm.groups.design.view import view
from pytest_mmm.groups.standing import by_distance
from pytest_mmm.hooks import hookimpl

GROUP = Group(
    "design",
    CHECKS,
    marker=BUILT_IN["design"],
    limits=DesignLimits,
    report=DesignReport,
    measure=lambda context: measure(context.trace, context.limits),
    view=view,
    phase="raw_input_screening",
    standing=lambda _, finding: by_distance(finding, is_sampled=False),
)


@hookimpl
def mmm_groups() -> list[Group[Any, Any]]:
    return [GROUP]
