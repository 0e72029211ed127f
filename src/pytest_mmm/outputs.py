"""The files that we write: whole or not at all, and never over anything but our own."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from pytest_mmm.errors import MmmError
from pytest_mmm.files import MEGABYTE, shorten
from pytest_mmm.spelling import respelt

BASELINE = "baseline"
_REPORT_OPENINGS = {
    "json": rb'\{\s*"schema": \d+,\s*"passed": \w+,\s*"policy":',
    "csv": rb"trace,phase,check,subject,status,value,threshold,message,remedy,",
    "markdown": rb"## \S+ MMM gate \w+\s+(Why|Findings): ",
    "html": rb"(?s)\s*<!DOCTYPE html>.{0,600}<title>MMM gate \w+</title>",
}
# Looked for as text, so that a baseline with a merge conflict in it can still be written again.
_BASELINE_KEYS = (
    b'"schema"',
    b'"libraries"',
    b'"data_fingerprint"',
    b'"(passed_robustness|known)"',
)


class OutputError(MmmError):
    def __init__(self, cause: str, remedy: str, path: Path | None = None) -> None:
        super().__init__(cause, remedy)
        self.path = path


class Output(NamedTuple):
    """`kind` is a report's format, or BASELINE."""

    path: Path
    kind: str
    text: str


def _opening(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(MEGABYTE)


def is_ours(path: Path, kind: str) -> bool:
    if not path.is_file():
        return False
    text = _opening(path)
    if kind == BASELINE:
        return all(re.search(key, text) for key in _BASELINE_KEYS)
    return re.match(_REPORT_OPENINGS[kind], text) is not None


def _failed(path: Path, fault: OSError) -> OutputError:
    cause = f"{shorten(path)} can't be written: {fault.strerror}."
    return OutputError(cause, "Choose another path.", path)


def require_replaceable(path: Path, kind: str) -> None:
    try:
        if not path.exists() or is_ours(path, kind) or (path.is_file() and not path.stat().st_size):
            return
    except OSError as fault:
        raise _failed(path, fault) from None
    what = BASELINE if kind == BASELINE else respelt(f"--mmm-{kind} report")
    cause = f"The {what} would overwrite {shorten(path)}, which is not an earlier one."
    raise OutputError(cause, "Choose another path.", path)


def _followed(path: Path) -> Path:
    return Path(os.path.realpath(path))


def clear(reports: Mapping[str, Path]) -> None:
    """Removes an earlier run's reports, so that whatever stops this one, none looks current."""
    refusals = []
    for kind, path in reports.items():
        try:
            require_replaceable(path, kind)
            if is_ours(path, kind):
                _followed(path).unlink()
        except OutputError as refusal:
            refusals.append(refusal)
        except OSError as fault:
            refusals.append(_failed(path, fault))
    if refusals:
        raise refusals[0]


def announcement(reports: Mapping[str, Path]) -> str:
    written = [shorten(path) for kind, path in reports.items() if is_ours(path, kind)]
    return f"Reports: {', '.join(written)}" if written else ""


def require_distinct(paths: list[Path]) -> None:
    seen = set()
    for path in paths:
        if _followed(path) in seen:
            cause = f"Two files would be written to {shorten(path)}."
            raise OutputError(cause, "Give each a path of its own.", path)
        seen.add(_followed(path))


def write_together(outputs: list[Output]) -> None:
    """No file takes its place until all have been drafted. A link's target is what is replaced."""
    require_distinct([output.path for output in outputs])
    drafts = {}
    with ExitStack() as cleanup:
        try:
            for output in outputs:
                require_replaceable(output.path, output.kind)
                path = _followed(output.path)
                path.parent.mkdir(parents=True, exist_ok=True)
                draft = path.with_name(f".pytest-mmm-{os.urandom(8).hex()}.tmp")
                cleanup.callback(draft.unlink, missing_ok=True)
                draft.write_text(output.text, "utf-8", "backslashreplace", newline="")
                if path.exists():
                    shutil.copymode(path, draft)
                drafts[output.path] = draft
            for output in outputs:
                drafts[output.path].replace(_followed(output.path))
        except OSError as fault:
            raise _failed(output.path, fault) from None
