"""Whether a posterior lies where its prior said that it almost never would."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pytest_mmm.findings import Finding
from pytest_mmm.groups.base import Context, verdict
from pytest_mmm.groups.robustness.limits import PRIOR_RANGE, RobustnessLimits
from pytest_mmm.groups.robustness.measurement import judged_effects
from pytest_mmm.groups.robustness.report import ChannelRobustness, RobustnessReport, by_channel
from pytest_mmm.groups.secondary import secondary
from pytest_mmm.model.values import Effect
from pytest_mmm.numerics import Array
from pytest_mmm.numerics.estimates import INTERVAL
from pytest_mmm.numerics.quantiles import quantiles
from pytest_mmm.numerics.tails import MIN_DRAWS, central_range
from pytest_mmm.text import number, sentence
from pytest_mmm.workers import with_progress

CONFLICT = "robustness.prior_conflict"
REMEDY = (
    "The prior and the data disagree. Check the units of both and the prior's source, and look "
    "for a missing control. Widen the prior only if you believe the estimate."
)

_Context = Context[RobustnessLimits, RobustnessReport]


class _Place(NamedTuple):
    """Where a posterior is, and the ends of its prior's range."""

    geo: str | None
    figure: str
    value: float
    low: float
    high: float

    @property
    def excess(self) -> float:
        """How far outside the range it is. Inside, this is negative."""
        return max(self.low - self.value, self.value - self.high)


def _place(geo: str | None, draws: Array, prior: Array) -> _Place:
    low, high = central_range(prior, PRIOR_RANGE)
    least, median, most = quantiles(draws, [INTERVAL[0], 0.5, INTERVAL[1]])
    # A prior of one sign leaves out a sliver next to zero, where any idle channel's median lies.
    if 0 <= median < low and most <= high:
        return _Place(geo, f"{INTERVAL[1]:.0%} quantile of", most, low, high)
    if high < median <= 0 and least >= low:
        return _Place(geo, f"{INTERVAL[0]:.0%} quantile of", least, low, high)
    return _Place(geo, "median", median, low, high)


def _places(posterior: Effect, prior: Effect) -> list[_Place]:
    """Geo by geo, because the prior of a mean over geos is far narrower than anyone stated."""
    pairs: dict[str | None, tuple[Array, Array]] = {None: (posterior.draws, prior.draws)}
    if len(posterior.geos) > 1 and posterior.geos.keys() <= prior.geos.keys():
        pairs = {geo: (draws, prior.geos[geo]) for geo, draws in posterior.geos.items()}
    places = []
    for geo, (draws, before) in pairs.items():
        before = before[np.isfinite(before)]
        if before.size >= MIN_DRAWS and np.ptp(before):
            places.append(_place(geo, draws, before))
    return places


def _judge(context: _Context, channel: str, rows: list[ChannelRobustness]) -> Finding:
    if untrusted := next((row for row in rows if row.reason), None):
        return Finding("skipped", untrusted.reason or "", untrusted.remedy or "", channel)
    if rows[0].prior_is_contradicted:
        cause = "The prior draws that were given contradict the trace's own."
        return Finding("skipped", cause, subject=channel)
    per_geo = context.limits.per_geo
    judged = judged_effects(context.trace, channel, per_geo)
    if not (places := _places(judged.posterior, judged.prior) if judged.prior else []):
        cause = f"This takes {MIN_DRAWS} or more prior draws of the effect, which must vary."
        return Finding("skipped", cause, sentence(context.trace.layout.advice.prior), channel)
    places.sort(key=lambda place: -place.excess)
    # The middle geo is outside exactly when most are.
    place = places[0 if per_geo else len(places) // 2]
    is_outside = not place.excess <= 0
    nearest = place.low if place.value - place.low < place.high - place.value else place.high
    message = (
        f"{place.figure} {judged.posterior.name} is {number(place.value, nearest)}, "
        f"{'outside' if is_outside else 'inside'} the prior's central {PRIOR_RANGE:.1%} (about "
        f"{number(place.low, place.value)} to {number(place.high, place.value)})."
    )
    if place.geo is None:
        message = f"The posterior's {message}"
    else:
        outside = sum(one.excess > 0 for one in places)
        message = (
            f"In {place.geo}, the posterior's {message} It is outside in {outside:,} of "
            f"{len(places):,} geos."
        )
    return verdict(is_outside, message, REMEDY, place.value, nearest, channel)


@secondary
def prior_conflict(context: _Context) -> Iterator[Finding]:
    for channel, rows in with_progress("prior conflict", by_channel(context.report).items()):
        yield _judge(context, channel, rows)
