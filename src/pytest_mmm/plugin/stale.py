"""Removes an earlier run's reports, so that whatever stops this one, none looks current."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from pytest_mmm.errors import PolicyError

_INPUT_SUFFIXES = (".nc", ".nc4", ".h5", ".gz", ".binpb", ".zarr", ".parquet", ".toml", ".py")
_INPUT_SIGNS = (b"stan_version_major", b'"data_fingerprint"', b"\x00")
_ELSEWHERE = "Choose another path."


def _holds_something_else(path: Path) -> bool:
    """A folder, a device, a trace, a chain of draws or a baseline."""
    if not path.is_file():
        return path.exists()
    with path.open("rb") as file:
        head = file.read(1024)
    return any(sign in head for sign in _INPUT_SIGNS)


def clear(reports: Mapping[str, Path], inputs: Iterable[str]) -> None:
    taken, refused = set(map(os.path.realpath, inputs)), []
    for name, path in reports.items():
        try:
            is_input = os.path.realpath(path) in taken or path.suffix.lower() in _INPUT_SUFFIXES
            if is_input or _holds_something_else(path):
                refused.append(f"--mmm-{name} would overwrite {path}, which is not its report.")
            else:
                path.unlink(missing_ok=True)
        except OSError as fault:
            refused.append(f"{path} can't be replaced: {fault.strerror}.")
        taken.add(os.path.realpath(path))
    if refused:
        raise PolicyError(refused[0], _ELSEWHERE)
