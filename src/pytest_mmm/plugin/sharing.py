"""Lets xdist's workers share costly results through a folder that the controller owns."""

from __future__ import annotations

import hashlib
import shutil
import tempfile
from collections.abc import Callable, Hashable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from pytest_mmm.model.trace import Arrays

FOLDER = pytest.StashKey[str]()


def offer_folder(node: Any) -> None:
    config = node.config
    if FOLDER not in config.stash:
        config.stash[FOLDER] = tempfile.mkdtemp(prefix="pytest-mmm-")
        config.add_cleanup(partial(shutil.rmtree, config.stash[FOLDER], ignore_errors=True))
    node.workerinput["mmm_folder"] = config.stash[FOLDER]


def shared_folder(config: pytest.Config) -> Path | None:
    folder = getattr(config, "workerinput", {}).get("mmm_folder")
    # A worker on another machine can't see it.
    return Path(folder) if folder and Path(folder).is_dir() else None


def compute_once(
    folder: Path, trace: Hashable, key: Hashable, compute: Callable[[], Arrays]
) -> Arrays:
    import numpy as np
    from filelock import FileLock

    path = folder / f"{hashlib.sha256(repr((trace, key)).encode()).hexdigest()}.npz"
    with FileLock(path.with_suffix(".lock")):
        if path.exists():
            with np.load(path, allow_pickle=False) as saved:
                return dict(saved)
        arrays: dict[str, Any] = compute()
        draft = path.with_suffix(".draft.npz")
        np.savez(draft, **arrays)
        draft.replace(path)
    return arrays
