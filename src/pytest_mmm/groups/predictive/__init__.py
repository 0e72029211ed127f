"""Does the model predict what was observed?"""

from typing import Any

from pytest_mmm.groups import BUILT_IN
from pytest_mmm.groups.base import Group
from pytest_mmm.groups.predictive.checks import CHECKS
from pytest_mmm.groups.predictive.limits import PredictiveLimits
from pytest_mmm.groups.predictive.report import PredictiveFigures, measure
from pytest_mmm.groups.predictive.view import pictures, view
from pytest_mmm.hooks import hookimpl

GROUP = Group(
    "predictive",
    CHECKS,
    marker=BUILT_IN["predictive"],
    limits=PredictiveLimits,
    report=PredictiveFigures,
    measure=measure,
    view=view,
    pictures=pictures,
    phase="predictive_evaluation",
)


@hookimpl
def mmm_groups() -> list[Group[Any, Any]]:
    return [GROUP]
