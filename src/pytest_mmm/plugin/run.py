"""One session's state."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import pytest

from pytest_mmm.engine.gate import Gate, Task
from pytest_mmm.engine.policies import Home
from pytest_mmm.engine.traces import Target
from pytest_mmm.errors import MmmError
from pytest_mmm.results import Outcome

TASKS = pytest.StashKey[list[Task]]()
POSITION = pytest.StashKey[int]()


@dataclass(eq=False, repr=False)
class Run:
    config: pytest.Config
    gate: Gate
    given: list[Target]
    """The traces of --mmm-trace."""
    reports: dict[str, Path]
    outcomes: dict[tuple[int, str], list[Outcome]] = field(default_factory=dict)
    """By the test's position and id, so that their order doesn't depend on xdist."""
    declared: dict[Home, list[Target]] = field(default_factory=dict)
    homes: dict[Path, Home] = field(default_factory=dict)
    """The policy of each test file."""
    announced: set[str] = field(default_factory=set)
    """The traces that a test has already called unreadable."""


@contextmanager
def usage_errors() -> Iterator[None]:
    try:
        yield
    except MmmError as error:
        raise pytest.UsageError(str(error)) from None
