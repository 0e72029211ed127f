"""The policy as a whole: what to judge, what the model is, and the known exceptions."""

from __future__ import annotations

import datetime
from typing import Annotated, Literal, TypeVar

from msgspec import Meta, field, structs

from pytest_mmm.policy.limits import (
    ChannelLimits,
    DesignLimits,
    Finite,
    McmcLimits,
    Names,
    PlausibilityLimits,
    Positive,
    PredictiveLimits,
    RegressionLimits,
    RobustnessLimits,
    Table,
)

Limits = TypeVar("Limits", bound=Table)

DEFAULT_GROUPS = ("mcmc", "robustness")


class Model(Table, frozen=True):
    """What the trace doesn't say about itself."""

    effect: str | None = None
    channels: Names | None = None
    controls: tuple[str, ...] | None = None
    n_obs: Annotated[int, Meta(ge=1)] | None = None
    n_controls: Annotated[int, Meta(ge=0)] | None = None
    target: str | None = None
    predicted: str | None = None
    contribution: str | None = None

    def __post_init__(self) -> None:
        if self.channels and len(set(self.channels)) < len(self.channels):
            raise ValueError("channels lists a name twice")


class TableFormat(Table, frozen=True):
    """How to read a table of inputs, where the file leaves it open."""

    date_column: str | None = None
    geo_column: str | None = None
    decimal: Literal[".", ","] | None = None
    day_first: bool | None = None


class Experiment(Table, frozen=True):
    channel: str
    roi: Finite
    std_error: Positive
    start: datetime.date | None = None
    end: datetime.date | None = None

    def __post_init__(self) -> None:
        if self.start and self.end and self.start > self.end:
            raise ValueError("start is after end")


class Waiver(Table, frozen=True):
    check: str
    reason: str
    subject: str | None = None
    trace: str | None = None
    expires: datetime.date | None = None
    covers: Annotated[tuple[Literal["fail", "unavailable"], ...], Meta(min_length=1)] = ("fail",)

    def __post_init__(self) -> None:
        if not self.reason.strip():
            raise ValueError("a waiver needs a reason")


class Policy(Table, frozen=True):
    """The `[tool.mmm]` table."""

    trace: str | Names | None = None
    prior: str | None = None
    data: str | None = None
    baseline: str | None = None
    enforce: Names | None = None
    model: Model = field(default_factory=Model)
    table: TableFormat = field(default_factory=TableFormat)
    mcmc: McmcLimits = field(default_factory=McmcLimits)
    robustness: RobustnessLimits = field(default_factory=RobustnessLimits)
    design: DesignLimits = field(default_factory=DesignLimits)
    predictive: PredictiveLimits = field(default_factory=PredictiveLimits)
    plausibility: PlausibilityLimits = field(default_factory=PlausibilityLimits)
    regression: RegressionLimits = field(default_factory=RegressionLimits)
    channels: dict[str, ChannelLimits] = field(default_factory=dict)
    experiments: tuple[Experiment, ...] = ()
    waivers: tuple[Waiver, ...] = ()

    def for_channel(self, limits: Limits, channel: str) -> Limits:
        """A group's limits, with those set for one channel in their place."""
        if channel not in self.channels:
            return limits
        own = structs.asdict(self.channels[channel]).items()
        return structs.replace(
            limits, **{k: v for k, v in own if v is not None and hasattr(limits, k)}
        )
