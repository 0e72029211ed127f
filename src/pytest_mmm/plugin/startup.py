"""Keeps the engine's start quick. On a small fit, imports take longer than the checks."""

from __future__ import annotations

import gc
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.machinery import ModuleSpec, PathFinder


class _PlainImports:
    """pytest would recompile each of our modules to rewrite its asserts, on every fresh runner."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: object = None
    ) -> ModuleSpec | None:
        return PathFinder.find_spec(name, path) if name.startswith("pytest_mmm.") else None


@contextmanager
def importing_engine() -> Iterator[None]:
    """Imports leave no garbage, so the collector is spared them. All is as it was afterwards."""
    finder, was_collecting = _PlainImports(), gc.isenabled()
    sys.meta_path.insert(0, finder)
    gc.disable()
    try:
        yield
    finally:
        sys.meta_path.remove(finder)
        if was_collecting:
            gc.enable()
