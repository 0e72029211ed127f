"""Reads the options and the policy, refuses what is wrong with them, and starts the run."""

from __future__ import annotations

import os
from contextlib import ExitStack
from functools import partial
from itertools import pairwise
from pathlib import Path

import pytest

from pytest_mmm import options, outputs, registry
from pytest_mmm.engine.starting import open_gate
from pytest_mmm.errors import PolicyError
from pytest_mmm.plugin import markers, selection, xdist
from pytest_mmm.plugin.ending import Ending
from pytest_mmm.plugin.gating import Gating
from pytest_mmm.plugin.run import Run, usage_errors
from pytest_mmm.spelling import spoken_by
from pytest_mmm.workers import progress_stream


def _nearest(folder: Path, *names: str) -> Path | None:
    return next(
        (f / name for f in (folder, *folder.parents) for name in names if (f / name).is_file()),
        None,
    )


def _refuse_moved_rootdir(config: pytest.Config) -> None:
    """pytest takes `--mmm-trace path`, with a space, for a test path when it seeks the rootdir."""
    here, arguments = config.invocation_params.dir, list(map(str, config.invocation_params.args))
    takes_path = {f"--mmm-{name}" for name in ("trace", *options.PATHS, *options.REPORTS)}
    spaced = [(o, v) for o, v in pairwise(arguments) if o in takes_path and (here / v).exists()]
    moved = _nearest(here, *options.PYTEST_FILES) != _nearest(
        config.rootpath, *options.PYTEST_FILES
    )
    if spaced and moved and not (config.getoption("rootdir") or config.getoption("inifilename")):
        option, value = spaced[0]
        raise PolicyError(
            f"'{option} {value}', with a space, moved pytest's rootdir to {config.rootpath}, which "
            "drops this project's settings.",
            f"Write {option}={value}.",
        )


def _open_progress(config: pytest.Config) -> None:
    capture = config.pluginmanager.get_plugin("capturemanager")
    if capture is None or xdist.is_worker(config):
        return
    # A descriptor of our own still reaches the terminal while pytest captures output.
    with capture.global_and_fixture_disabled():
        if not os.isatty(1):
            return
        stream = os.fdopen(os.dup(1), "w")
    token = progress_stream.set(stream)
    config.add_cleanup(stream.close)
    config.add_cleanup(partial(progress_stream.reset, token))


def _start(config: pytest.Config) -> Run:
    parsed, here = config.option, config.invocation_params.dir
    reports = options.reports(parsed, here)
    if not xdist.is_worker(config):
        outputs.clear(reports)
    _refuse_moved_rootdir(config)
    markers.register(config, {name: group.marker for name, group in registry.groups().items()})
    gate, given = open_gate(parsed, here, selection.pointed(config), xdist.shared_folder(config))
    config.add_cleanup(gate.close)
    return Run(config, gate, given, reports)


def activate(config: pytest.Config) -> Run:
    session = ExitStack()
    session.enter_context(spoken_by("pytest"))
    config.add_cleanup(session.close)
    with usage_errors():
        run = _start(config)
    config.pluginmanager.register(Gating(run), "mmm-gating")
    config.pluginmanager.register(Ending(run), "mmm-ending")
    _open_progress(config)
    return run
