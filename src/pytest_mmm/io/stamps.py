"""Tells whether a file was written to after it was opened."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

Stamps = dict[str, str]


def stamp(paths: Iterable[Path]) -> Stamps:
    """Of each file that is there, and of all those inside a folder."""
    stamps = {}
    for path in paths:
        for file in path.rglob("*") if path.is_dir() else [path]:
            with suppress(OSError):
                if file.is_file():
                    status = file.stat()
                    # A copy can keep the size and the time of change, but not the inode's time.
                    stamps[str(file)] = (
                        f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
                    )
    return stamps


def changed(stamps: Stamps) -> list[Path]:
    """A file that is gone has not changed: a fixture may tidy its own away."""
    now = stamp(map(Path, stamps))
    return [Path(name) for name, then in stamps.items() if now.get(name, then) != then]
