"""What a baseline holds, in the order of its file: what a reviewer reads comes first."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Annotated

import msgspec

from pytest_mmm.numerics.estimates import Estimate
from pytest_mmm.results import Known

SCHEMA = 2
Numbers = list[float]


class Part(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Every field is required, so that one lost in a merge can't switch a check off."""


class Description(Part, frozen=True):
    """What the model is. It serves only to name the cause of a move."""

    settings: dict[str, str]
    controls: list[str] | None
    lift_tests: dict[str, list[str]]
    variables: list[str]
    """The posterior's, where the save doesn't state its priors."""


class ChannelSnapshot(Part, frozen=True):
    roi: Estimate | None
    contribution: Estimate | None
    passed_robustness: bool
    excused_by_refresh: Annotated[float, msgspec.Meta(ge=0)] | None
    """The refreshed share that let it cross a limit of robustness with a warning."""
    effect_name: str | None
    effect: Estimate | None
    effect_in_target_units: bool
    effect_at_spend: Numbers
    judged_posterior: Estimate | None
    judged_prior: Estimate | None

    @property
    def was_let_through(self) -> bool:
        """By robustness, outright or with a warning."""
        return self.passed_robustness or self.excused_by_refresh is not None


class GeoEffects(Part, frozen=True):
    name: str
    geos: dict[str, Estimate]


class Curve(Part, frozen=True):
    """What a channel brings at each multiple of its spend, over that spend as it is."""

    factors: Numbers
    returns: Numbers

    def __post_init__(self) -> None:
        if len(self.factors) != len(self.returns) or len(self.factors) < 2:
            raise ValueError("a curve doesn't have one return for each factor")
        if self.factors != sorted(set(self.factors)):
            raise ValueError("a curve's factors don't rise")


class Series(Part, frozen=True):
    """Totals over geos. A channel or an input whose values aren't known is left out."""

    periods: list[str]
    target: Numbers | None
    crps: Numbers | None
    spend: dict[str, Numbers]
    contribution: dict[str, Numbers]
    inputs: dict[str, Numbers]
    """Controls, and media that are not measured in spend."""

    def __post_init__(self) -> None:
        named = (self.spend, self.contribution, self.inputs)
        series = [self.target, self.crps, *(values for part in named for values in part.values())]
        if any(values is not None and len(values) != len(self.periods) for values in series):
            raise ValueError("a series doesn't have one value for each period")
        if len(set(self.periods)) < len(self.periods):
            raise ValueError("a period is listed twice")


class Snapshot(Part, frozen=True):
    schema: int
    libraries: dict[str, str]
    data_fingerprint: str | None
    model: Description | None
    known: dict[str, Known]
    channels: dict[str, ChannelSnapshot]
    curves: dict[str, Curve] | None
    """Empty where the fit had no response model, and None in a baseline of schema 1."""
    dof: int | None
    geos: list[str]
    by_geo: dict[str, GeoEffects]
    prior_quantiles: dict[str, list[tuple[float, float]]]
    """For each cell, the range in which each of a few quantiles of its prior lies."""
    by_period: Series

    def _estimates(self) -> Iterator[Estimate | None]:
        for own in self.channels.values():
            yield from (own.roi, own.contribution, own.effect)
            yield from (own.judged_posterior, own.judged_prior)
        for effects in self.by_geo.values():
            yield from effects.geos.values()

    def __post_init__(self) -> None:
        if any(e and min(e.mean_mcse, e.width_mcse, e.width, e.sd) < 0 for e in self._estimates()):
            raise ValueError("an error or an interval is negative")
        if not self.channels:
            raise ValueError("it has no channels")
