"""Lets the processes of one run share costly results through a folder."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Hashable
from pathlib import Path
from typing import Any

import numpy as np

from pytest_mmm.model.memo import Arrays


def compute_once(
    folder: Path, trace: Hashable, key: Hashable, compute: Callable[[], Arrays]
) -> Arrays:
    from filelock import FileLock  # Slow to import, and a serial run never needs it.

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
