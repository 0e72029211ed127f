"""What passes between xdist's controller and its workers."""

from __future__ import annotations

import shutil
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from pytest_mmm.results import Outcome

FOLDER = pytest.StashKey[str]()
LEDGER = "mmm_ledger"


def is_worker(config: pytest.Config) -> bool:
    return hasattr(config, "workerinput")


def offer_folder(node: Any) -> None:
    """Where the workers share costly results."""
    config = node.config
    if FOLDER not in config.stash:
        config.stash[FOLDER] = tempfile.mkdtemp(prefix="pytest-mmm-")
        config.add_cleanup(partial(shutil.rmtree, config.stash[FOLDER], ignore_errors=True))
    node.workerinput["mmm_folder"] = config.stash[FOLDER]


def shared_folder(config: pytest.Config) -> Path | None:
    folder = getattr(config, "workerinput", {}).get("mmm_folder")
    # A worker on another machine can't see it.
    return Path(folder) if folder and Path(folder).is_dir() else None


def packed(value: object) -> Any:
    """Built-in types only, with NaN kept."""
    import msgspec

    return msgspec.to_builtins(
        value, enc_hook=lambda v: v.tolist() if hasattr(v, "tolist") else str(v)
    )


def unpacked_outcome(fields: object) -> Outcome:
    """A report stays a dictionary where only the workers know its type."""
    import msgspec

    from pytest_mmm import registry
    from pytest_mmm.results import Outcome

    outcome = msgspec.convert(fields, Outcome)
    group = registry.groups().get(outcome.group)
    if outcome.report is None or group is None or group.report is None:
        return outcome
    try:
        return replace(outcome, report=msgspec.convert(outcome.report, group.report))
    except (msgspec.ValidationError, TypeError):
        return outcome  # A plugin's report may not keep to its own annotations.
