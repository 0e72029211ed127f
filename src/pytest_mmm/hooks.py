"""The hooks through which readers, layouts, checks and groups register, ours and anyone's."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import pluggy

if TYPE_CHECKING:
    from pytest_mmm.conventions import Conventions
    from pytest_mmm.groups.base import Check, Group
    from pytest_mmm.io.base import Fit
    from pytest_mmm.model.layout import Layout

PROJECT = "pytest_mmm"
# The attribute that `hookimpl` leaves on a function.
MARK = f"{PROJECT}_impl"
HOOK_NAMES = ("mmm_read", "mmm_layout", "mmm_checks", "mmm_groups", "mmm_conventions")

hookspec = pluggy.HookspecMarker(PROJECT)
hookimpl = pluggy.HookimplMarker(PROJECT)


@hookspec(firstresult=True)
def mmm_read(source: object) -> Fit | None:
    """Open `source`, a `Stored` file or folder or a user's object. None if it isn't yours."""


@hookspec(firstresult=True)
def mmm_layout(fit: Fit) -> type[Layout] | None:
    """The Layout that knows this fit's channels and effects. None if it isn't yours."""


@hookspec
def mmm_checks() -> Iterable[Check] | None:
    """Checks to add, each named `group.check`."""


@hookspec
def mmm_groups() -> Iterable[Group[Any, Any]] | None:
    """Groups to add, each with its marker, limits, report and checks."""


@hookspec
def mmm_conventions() -> Conventions | None:
    """A library's file formats, advice and names."""
