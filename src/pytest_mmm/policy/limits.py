"""What every table of the policy is made of."""

from __future__ import annotations

from typing import Annotated, Any, ClassVar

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
    FLOORS: ClassVar[tuple[str, ...]] = ()
    """The limits that are looser when they are lower, besides those named min_*."""
    CEILINGS: ClassVar[tuple[str, ...]] = ()
    """Those that are looser when they are higher, besides those named max_* or *tolerance."""

    @classmethod
    def is_looser(cls, key: str, old: Any, new: Any) -> bool | None:
        """None where that can't be told."""
        if key.endswith("_range"):
            return bool(new[0] < old[0] or new[1] > old[1])
        is_floor = key.startswith("min_") or key in cls.FLOORS
        if not (
            is_floor or key in cls.CEILINGS or key.startswith("max_") or key.endswith("tolerance")
        ):
            return None
        if old is None or new is None:
            return new is None
        return bool(new < old if is_floor else new > old)
