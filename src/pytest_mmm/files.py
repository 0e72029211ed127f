"""Paths as users type them, and small text files read within limits."""

from __future__ import annotations

import io
import os
from pathlib import Path
from typing import Any

from pytest_mmm.errors import MmmError, TraceError

MEGABYTE = 2**20


def read_bytes(path: Path, megabytes: int, error: type[MmmError] = TraceError) -> bytes:
    try:
        if path.stat().st_size > megabytes * MEGABYTE:
            raise error(f"{path} is over the limit of {megabytes} MB.", "Is it the right file?")
        return path.read_bytes()
    except OSError as fault:
        raise error(f"{path} can't be read: {fault.strerror}.", "Check the path.") from None


def decoded(content: bytes, label: object, error: type[MmmError] = TraceError) -> str:
    try:
        return io.TextIOWrapper(io.BytesIO(content), encoding="utf-8-sig").read()
    except UnicodeDecodeError:
        raise error(f"{label} is not UTF-8 text.", "Save it again as UTF-8.") from None


def read_text(path: Path, megabytes: int, error: type[MmmError] = TraceError) -> str:
    return decoded(read_bytes(path, megabytes, error), path, error)


def decode_json(text: str, label: object, remedy: str) -> dict[str, Any]:
    import msgspec  # Runs that only look for a policy are spared it.

    try:
        return msgspec.json.decode(text, type=dict[str, Any])
    except (msgspec.MsgspecError, RecursionError) as fault:
        raise TraceError(f"{label} is damaged: {fault}.", remedy) from None


def read_json(path: Path, remedy: str) -> dict[str, Any]:
    return decode_json(read_text(path, 50), path, remedy)


def is_in_mlflow(location: str) -> bool:
    return location.startswith(("runs:/", "models:/"))


def is_remote(location: str) -> bool:
    return "://" in location or is_in_mlflow(location)


def anchored(location: str, folder: Path) -> str:
    # Path.expanduser raises on a name that only looks like a user's, such as ~$fit.nc.
    return location if is_remote(location) else str(folder / os.path.expanduser(location))  # noqa: PTH111


def shorten(path: Path) -> str:
    here = Path.cwd()
    return (path.relative_to(here) if path.is_relative_to(here) else path).as_posix()
