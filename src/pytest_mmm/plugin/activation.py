"""Reads the options and the policy, refuses what is wrong with them, and starts the run."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING

import pytest
from msgspec import structs

from pytest_mmm.errors import MmmError, PolicyError
from pytest_mmm.plugin import options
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
_INPUT_SUFFIXES = (".nc", ".nc4", ".h5", ".gz", ".binpb", ".zarr", ".parquet", ".toml", ".py")


@contextmanager
def usage_errors() -> Iterator[None]:
    try:
        yield
    except MmmError as error:
        raise pytest.UsageError(str(error)) from None


def path_option(config: pytest.Config, name: str) -> str | None:
    value = config.getoption(f"--mmm-{name}")
    if value == "":
        raise PolicyError(f"--mmm-{name} is empty.", "Is a variable in the command unset?")
    return value and anchored(value, config.invocation_params.dir)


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


def _find_policy(config: pytest.Config) -> tuple[Policy, Path | None]:
    if given := path_option(config, "policy"):
        return load_policy(given), Path(given)
    path = _nearest(config.rootpath, "pyproject.toml")
    policy = read_policy(path) if path else None
    return (policy, path) if policy else (Policy(), None)


def _clear_stale(config: pytest.Config, reports: dict[str, Path], policy: Policy) -> None:
    """First of all, so that whatever stops this run leaves no earlier verdict looking current."""
    if hasattr(config, "workerinput"):
        return
    inputs = [
        policy.data,
        policy.predictive.holdout,
        *map(config.getoption, [f"--mmm-{n}" for n in options.PATHS]),
    ]
    inputs += config.getoption("--mmm-trace")
    taken = {
        os.path.realpath(anchored(path, config.invocation_params.dir)) for path in inputs if path
    }
    for name, path in reports.items():
        if (
            os.path.realpath(path) in taken
            or path.suffix.lower() in _INPUT_SUFFIXES
            or (path.exists() and not _is_report(path))
        ):
            raise PolicyError(
                f"--mmm-{name} would overwrite {path}, which is not a report.",
                "Choose another path.",
            )
        taken.add(os.path.realpath(path))
    for path in reports.values():
        try:
            path.unlink(missing_ok=True)
        except OSError as fault:
            raise PolicyError(
                f"{path} can't be replaced: {fault.strerror}.", "Choose another path."
            ) from None


def _is_report(path: Path) -> bool:
    """As far as can be told: it is a plain file, and no chain of draws or baseline."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        head = file.read(1024)
    return not any(sign in head for sign in (b"stan_version_major", b'"data_fingerprint"', b"\x00"))


def activate(config: pytest.Config) -> Run:
    with usage_errors():
        reports = {
            name: Path(path) for name in options.REPORTS if (path := path_option(config, name))
        }
        try:
            policy, policy_path = _find_policy(config)
        except MmmError:
            _clear_stale(config, reports, Policy())
            raise
        _clear_stale(config, reports, policy)
        _refuse_moved_rootdir(config)
        given = {
            name: value
            for name in ("prior", "data", "baseline")
            if (value := path_option(config, name))
        }

        from pytest_mmm.plugin.run import Run

        return Run(config, structs.replace(policy, **given), policy_path, reports)
