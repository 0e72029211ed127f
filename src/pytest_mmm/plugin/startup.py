"""Keeps the engine's start quick. On a small fit, imports take longer than the checks."""

from __future__ import annotations

import gc
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.machinery import ModuleSpec, PathFinder

import pytest


class _PlainImports:
    """pytest would recompile each of our modules to rewrite its asserts, on every fresh runner."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: object = None
    ) -> ModuleSpec | None:
        return PathFinder.find_spec(name, path) if name.startswith("pytest_mmm.") else None


def skip_assertion_rewriting(config: pytest.Config) -> None:
    finder = _PlainImports()
    sys.meta_path.insert(0, finder)
    config.add_cleanup(lambda: sys.meta_path.remove(finder))


@contextmanager
def importing_engine() -> Iterator[None]:
    """Imports leave no garbage, so the collector is spared them, now and at exit."""
    if "xarray" in sys.modules or not gc.isenabled():
        yield
        return
    gc.disable()
    try:
        yield
        gc.freeze()
    finally:
        gc.enable()
