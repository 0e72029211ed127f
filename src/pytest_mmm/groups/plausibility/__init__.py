"""Do the answers make business sense?"""

from collections.abc import Iterator
from typing import Any

from pytest_mmm.groups import BUILT_IN
from pytest_mmm.groups.base import Group
from pytest_mmm.groups.plausibility.checks import CHECKS, PlausibilityContext
from pytest_mmm.groups.plausibility.limits import PlausibilityLimits
from pytest_mmm.groups.plausibility.over_time import without_media_over_time
from pytest_mmm.groups.plausibility.report import RoiReport, measure
from pytest_mmm.groups.plausibility.response_pictures import response_curves
from pytest_mmm.groups.plausibility.standing import standing
from pytest_mmm.groups.plausibility.view import view
from pytest_mmm.hooks import hookimpl
from pytest_mmm.model.contributions import share_the_read
from pytest_mmm.views import Section


def pictures(context: PlausibilityContext) -> Iterator[Section]:
    yield from response_curves(context.trace)
    yield from without_media_over_time(context.trace)


GROUP = Group(
    "plausibility",
    CHECKS,
    marker=BUILT_IN["plausibility"],
    limits=PlausibilityLimits,
    report=RoiReport,
    measure=lambda context: measure(context.trace, context.policy),
    view=view,
    pictures=pictures,
    phase="business_plausibility",
    read_ahead=share_the_read,
    standing=standing,
)


@hookimpl
def mmm_groups() -> list[Group[Any, Any]]:
    return [GROUP]
