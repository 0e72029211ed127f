"""What every table of the policy is made of."""

from __future__ import annotations

from typing import Annotated, ClassVar

from msgspec import Meta, Struct

# As a bound, it keeps out infinity and NaN.
LARGE = 1e300
Finite = Annotated[float, Meta(ge=-LARGE, le=LARGE)]
Positive = Annotated[float, Meta(gt=0, le=LARGE)]
NonNegative = Annotated[float, Meta(ge=0, le=LARGE)]
Share = Annotated[float, Meta(ge=0, le=1)]
Level = Annotated[float, Meta(gt=0, lt=1)]
Names = Annotated[tuple[str, ...], Meta(min_length=1)]


class Table(Struct, frozen=True, forbid_unknown_fields=True):
    """A table of the policy."""


class Limits(Table, frozen=True):
    """A group's table of the policy, and its marker's arguments. Every field needs a default.

    Write each comparison once, as a method, and so that a NaN breaches it.
    """

    BY_CHANNEL: ClassVar[tuple[str, ...]] = ()
    """The fields that `[tool.mmm.channels.NAME]` may set."""
    PATHS: ClassVar[tuple[str, ...]] = ()
    """The fields that are paths, relative to the policy's file."""
