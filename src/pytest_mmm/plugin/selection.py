"""Where pytest was pointed, and what its command line picks."""

from __future__ import annotations

import os
from argparse import Namespace
from pathlib import Path

import pytest

from pytest_mmm.policy import toml

LEFT_NO_GATE = "The MMM gate didn't run: the command line picks no test of it."
SWITCHED_OFF = "The MMM gate didn't run: --mmm-off is given."
NAME_A_TRACE = "Pass --mmm-trace=PATH, or set trace in [tool.mmm]."
_DRY_RUNS = (
    "collectonly",
    "setuponly",
    "setupplan",
    "showfixtures",
    "show_fixtures_per_test",
    "help",
    "markers",
)


def _typed(config: pytest.Config) -> list[str]:
    return [str(argument) for argument in config.invocation_params.args]


def test_paths(config: pytest.Config) -> list[Path]:
    """Where collection starts: the arguments, or else `testpaths` or the current folder."""
    here = config.invocation_params.dir
    return [Path(os.path.normpath(here / str(given).partition("::")[0])) for given in config.args]


def pointed(config: pytest.Config) -> list[Path]:
    """The places from which the policy is looked for."""
    places, here = test_paths(config), config.invocation_params.dir
    if config.args_source is not pytest.Config.ArgsSource.ARGS and toml.nearest(here):
        places = [here]
    if config.getoption("inifilename") or config.getoption("rootdir"):
        places.append(config.rootpath)
    return places


def picks_files(config: pytest.Config) -> bool:
    """Whether the command line names test files or node ids, and no folder."""
    are_typed = all(str(argument) in _typed(config) for argument in config.args)
    return are_typed and all(path.is_file() for path in test_paths(config))


def picks_node_ids(config: pytest.Config) -> bool:
    return any("::" in str(argument) for argument in config.args)


def picks_keywords(config: pytest.Config) -> bool:
    """A -k in addopts is no choice of the moment, so it doesn't count."""
    keyword = config.getoption("keyword")
    typed = _typed(config)
    has_option = any(
        text.startswith("-") and not text.startswith("--") and "k" in text for text in typed
    )
    return bool(keyword) and has_option and any(text.endswith(keyword) for text in typed)


def is_dry_run(parsed: Namespace) -> bool:
    return any(getattr(parsed, name, False) for name in _DRY_RUNS)
