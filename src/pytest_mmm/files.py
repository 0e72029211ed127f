"""Small text files: read within limits, and written whole or not at all."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

import msgspec

from pytest_mmm.errors import MmmError, TraceError

MEGABYTE = 2**20


def read_text(path: Path, megabytes: int, error: type[MmmError] = TraceError) -> str:
    try:
        if path.stat().st_size > megabytes * MEGABYTE:
            raise error(f"{path} is over the limit of {megabytes} MB.", "Is it the right file?")
        return path.read_text(encoding="utf-8-sig")
    except OSError as fault:
        raise error(f"{path} can't be read: {fault.strerror}.", "Check the path.") from None
    except UnicodeDecodeError:
        raise error(f"{path} is not UTF-8 text.", "Save it again as UTF-8.") from None


def read_json(path: Path, remedy: str) -> dict[str, Any]:
    try:
        return msgspec.json.decode(read_text(path, 50), type=dict[str, Any])
    except (msgspec.MsgspecError, RecursionError) as fault:
        raise TraceError(f"{path} is damaged: {fault}.", remedy) from None


def write_atomically(path: Path, text: str) -> None:
    draft = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            draft.write_text(text, encoding="utf-8", errors="backslashreplace", newline="")
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as fault:
        cause = f"{path} can't be written: {fault.strerror}."
        raise MmmError(cause, "Choose another path.") from None
