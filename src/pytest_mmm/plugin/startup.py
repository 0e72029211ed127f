"""Keeps the engine's start and end quick. On a small fit, they take longer than the checks."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from contextlib import AbstractContextManager, ExitStack
from functools import partial
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path

import pytest

from pytest_mmm import collector
from pytest_mmm.plugin import selection, xdist

_LAST_CLEANUP = pytest.StashKey[ExitStack]()
_PLAIN = ("pytest_mmm.", "h5py.", "numpy.", "pandas.", "pyarrow.", "scipy.", "xarray.")


class _PlainImports:
    """pytest would recompile each of our modules to rewrite its asserts, on every fresh runner.

    It would also weigh that for each of the libraries' hundreds.
    """

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: object = None
    ) -> ModuleSpec | None:
        return PathFinder.find_spec(name, path) if name.startswith(_PLAIN) else None


def importing_engine(config: pytest.Config) -> AbstractContextManager[None]:
    """Parts of the engine load when they are first used, so the finder stays for the run."""
    if not any(isinstance(finder, _PlainImports) for finder in sys.meta_path):
        sys.meta_path.insert(0, finder := _PlainImports())
        config.add_cleanup(partial(sys.meta_path.remove, finder))
    return collector.paused()


def start_ahead(config: pytest.Config) -> None:
    """Under xdist, the cores are the workers'."""
    if (
        xdist.is_worker(config)
        or config.getoption("dist", "no") != "no"
        or selection.is_dry_run(config.option)
    ):
        return
    with importing_engine(config):
        from pytest_mmm.head_start import head_start

    config.add_cleanup((running := ExitStack()).close)
    running.enter_context(head_start(config.option.mmm_trace, selection.pointed(config)[0]))


def reserve_last_cleanup(config: pytest.Config) -> None:
    config.stash[_LAST_CLEANUP] = last = ExitStack()
    config.add_cleanup(last.close)


def _has_users_plugins(config: pytest.Config) -> bool:
    """A program that calls pytest counts as one."""
    program = Path(sys.argv[0])
    command = program.parent.name if program.stem == "__main__" else program.stem
    plugins = (name for name, _ in config.pluginmanager.list_name_plugin())
    return (
        command != "pytest"
        or any(name.endswith("conftest.py") for name in plugins)
        or any(not name.startswith("no:") for name in config.option.plugins)
    )


def end_quickly(config: pytest.Config) -> None:
    """For a run that imported no test file, and so leaves no garbage that matters."""
    if _LAST_CLEANUP in config.stash and not _has_users_plugins(config):
        collector.skip_at_exit()
        config.stash[_LAST_CLEANUP].enter_context(collector.frozen())
