"""Shows how far a loop has come, once it has lasted a moment."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from typing import TypeVar

from pytest_mmm.workers import Progress

Item = TypeVar("Item")


def with_progress(label: str, items: Collection[Item]) -> Iterator[Item]:
    with Progress(label, len(items)) as progress:
        for item in items:
            yield item
            progress.advance()
