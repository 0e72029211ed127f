"""The policy as a whole: what to judge, what the model is, and the known exceptions."""

from __future__ import annotations

import datetime
from typing import Annotated, Any, Literal, TypeVar

from msgspec import Meta, field

from pytest_mmm import registry
from pytest_mmm.policy.limits import Finite, Limits, Names, Positive, Table

GroupLimits = TypeVar("GroupLimits", bound=Limits)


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
    expected: str | None = None
    noise: str | Positive | None = None
    organic: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if (self.expected is None) != (self.noise is None):
            raise ValueError("expected and noise go together")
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


class Settings(Table, frozen=True):
    """The keys of `[tool.mmm]` that belong to no group."""

    trace: str | Names | None = None
    prior: str | None = None
    data: str | None = None
    baseline: str | None = None
    enforce: Names | None = None
    model: Model = field(default_factory=Model)
    table: TableFormat = field(default_factory=TableFormat)
    experiments: tuple[Experiment, ...] = ()
    waivers: tuple[Waiver, ...] = ()


class Policy(Settings, frozen=True):
    """The `[tool.mmm]` table. A group's limits are the attribute of its name: `policy.mcmc`."""

    # Only what the user wrote is kept, because writing a limit enforces it.
    limits: dict[type[Limits], dict[str, Any]] = field(default_factory=dict)
    channels: dict[str, dict[str, Any]] = field(default_factory=dict)

    def of(self, kind: type[GroupLimits], channel: str | None = None) -> GroupLimits:
        """A group's limits, with those set for `channel` in their place."""
        own = {} if channel is None else self.channels.get(channel, {})
        by_channel = {key: value for key, value in own.items() if key in kind.BY_CHANNEL}
        return kind(**self.limits.get(kind, {}) | by_channel)

    def __getattr__(self, name: str) -> Any:
        if name not in (groups := registry.groups()):
            raise AttributeError(f"A Policy has no attribute {name!r}.")
        return self.of(groups[name].limits)
