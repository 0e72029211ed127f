"""Does each channel's effect come from the data, and survive some confounding?"""

from typing import Any

from pytest_mmm.groups import BUILT_IN
from pytest_mmm.groups.base import Group
from pytest_mmm.groups.robustness.borderline import excuse
from pytest_mmm.groups.robustness.checks import CHECKS
from pytest_mmm.groups.robustness.limits import RobustnessLimits
from pytest_mmm.groups.robustness.report import RobustnessReport, measure, merge
from pytest_mmm.groups.robustness.standing import standing
from pytest_mmm.groups.robustness.view import pictures, view
from pytest_mmm.hooks import hookimpl

GROUP = Group(
    "robustness",
    CHECKS,
    marker=BUILT_IN["robustness"],
    limits=RobustnessLimits,
    report=RobustnessReport,
    measure=lambda context: measure(context.trace, context.policy),
    merge=merge,
    view=view,
    pictures=pictures,
    phase="sensitivity_analysis",
    standing=standing,
    excuse=excuse,
)


@hookimpl
def mmm_groups() -> list[Group[Any, Any]]:
    return [GROUP]
