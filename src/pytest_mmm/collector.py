"""Spares the garbage collector the engine's imports, which would cost it half a second a run."""

from __future__ import annotations

import atexit
import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def paused() -> Iterator[None]:
    """For imports, which leave no garbage. The collector is as it was afterwards."""
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        # Freezing ages everything, so that the frequent collections of young objects pass it by.
        with frozen():
            pass
        if was_collecting:
            gc.enable()


@contextmanager
def frozen() -> Iterator[None]:
    """Collections pass by all that exists now. A program with its own freeze is left alone."""
    if gc.get_freeze_count():
        yield
        return
    gc.freeze()
    try:
        yield
    finally:
        gc.unfreeze()


def skip_at_exit() -> None:
    """Python would take every module apart, only for the system to take the memory back.

    Never call this where a user's code has run: a file that it left open might not be flushed.
    """
    atexit.register(gc.freeze)
