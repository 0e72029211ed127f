"""Reads the options and the policy, refuses what is wrong with them, and starts the run."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING

import pytest
from msgspec import structs

from pytest_mmm.errors import MmmError, PolicyError
from pytest_mmm.plugin import options, stale
from pytest_mmm.policy.parsing import anchored, load_policy, read_policy
from pytest_mmm.policy.tables import Policy

if TYPE_CHECKING:
    from pytest_mmm.plugin.run import Run

_CONFIG_FILES = (
    "pytest.toml",
    "pytest.ini",
    ".pytest.ini",
    "pyproject.toml",
    "tox.ini",
    "setup.cfg",
)


@contextmanager
def usage_errors() -> Iterator[None]:
    try:
        yield
    except MmmError as error:
        raise pytest.UsageError(str(error)) from None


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
    moved = any(
        _nearest(here, *names) != _nearest(config.rootpath, *names)
        for names in (_CONFIG_FILES, ["pyproject.toml"])
    )
    if spaced and moved and not (config.getoption("rootdir") or config.getoption("inifilename")):
        option, value = spaced[0]
        raise PolicyError(
            f"'{option} {value}', with a space, moved pytest's rootdir to {config.rootpath}, which "
            "drops this project's settings and policy.",
            f"Write {option}={value}.",
        )


def _find_policy(given: str | None, rootdir: Path) -> tuple[Policy, Path | None]:
    if given:
        return load_policy(given), Path(given)
    path = _nearest(rootdir, "pyproject.toml")
    policy = read_policy(path) if path else None
    return (policy, path) if policy else (Policy(), None)


def prepare(
    config: pytest.Config, parsed: Namespace
) -> tuple[Policy, Path | None, dict[str, Path]]:
    """The policy with the options on top, its file, and the reports' paths, now cleared."""
    here, policy = config.invocation_params.dir, Policy()
    typed = {name: getattr(parsed, f"mmm_{name}") for name in (*options.PATHS, *options.REPORTS)}
    given = {name: anchored(value, here) for name, value in typed.items() if value}
    reports = {name: Path(given.pop(name)) for name in options.REPORTS if name in given}
    try:
        policy, policy_path = _find_policy(given.get("policy"), config.rootpath)
    finally:
        inputs = [*given.values(), *(anchored(trace, here) for trace in parsed.mmm_trace)]
        if not (hasattr(config, "workerinput") or options.is_dry_run(parsed)):
            stale.clear(reports, [*inputs, *filter(None, (policy.data, policy.predictive.holdout))])
    if empty := [name for name, value in typed.items() if value == ""]:
        raise PolicyError(f"--mmm-{empty[0]} is empty.", "Is a variable in the command unset?")
    given.pop("policy", None)
    return structs.replace(policy, **given), policy_path, reports


def activate(config: pytest.Config) -> Run:
    with usage_errors():
        settings = prepare(config, config.option)
        _refuse_moved_rootdir(config)

        from pytest_mmm.plugin.run import Run

        return Run(config, *settings)
