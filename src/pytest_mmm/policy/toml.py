"""Finds `[tool.mmm]` tables. Every pytest run looks for one, so this imports nothing heavy."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

from pytest_mmm.errors import PolicyError
from pytest_mmm.files import read_text

PYPROJECT = "pyproject.toml"
MAX_MEGABYTES = 1
_SPELLINGS = ("mmm", "pytest-mmm", "pytest_mmm")


def read_table(path: Path) -> dict[str, Any] | None:
    """The policy in a TOML file, as yet unchecked, or None where it has none."""
    return table_of(read_text(path, MAX_MEGABYTES, PolicyError), path)


def table_of(text: str, path: Path) -> dict[str, Any] | None:
    import tomllib

    try:
        document = tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as fault:
        raise PolicyError(f"{path} is not valid TOML: {fault}.", "Correct the file.") from None
    if path.name != PYPROJECT and "tool" not in document:
        return document or None
    tools = document.get("tool")
    tools = tools if isinstance(tools, dict) else {}
    stray = [f"tool.{name}" for name in tools if name != "mmm" and name.lower() in _SPELLINGS]
    if stray := stray + [name for name in document if name.lower() in _SPELLINGS]:
        raise PolicyError(f"{path}: [{stray[0]}] is not read.", "Rename it to [tool.mmm].")
    values = tools.get("mmm")
    if values is not None and not isinstance(values, dict):
        raise PolicyError(f"{path}: tool.mmm is not a table.", "Write it as [tool.mmm].")
    return values


def table_in(folder: Path) -> dict[str, Any] | None:
    """The folder's own policy. A pyproject.toml that never mentions us is not ours to judge."""
    path = folder / PYPROJECT
    if not os.access(path, os.R_OK) or not path.is_file():
        return None
    # Without its zero bytes, a policy that was saved as UTF-16 is noticed, and then refused.
    mentions_us = b"mmm" in path.read_bytes().replace(b"\0", b"").lower()
    return read_table(path) if mentions_us else None


def nearest(start: Path) -> Path | None:
    """The closest folder with a policy, from `start` up to its repository's root."""
    for folder in (start, *start.parents):
        if table_in(folder) is not None:
            return folder
        if os.path.lexists(folder / ".git"):
            break
    return None


def names_a_trace(folder: Path | None) -> bool:
    """A key that is misspelt or in the wrong table counts, so that it gets its error."""
    table = (table_in(folder) if folder else None) or {}
    inner = (key for value in table.values() if isinstance(value, dict) for key in value)
    return any(key.lower().startswith("trac") for key in (*table, *inner))
