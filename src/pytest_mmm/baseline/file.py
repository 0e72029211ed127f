"""A snapshot as JSON."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

import msgspec

from pytest_mmm.baseline.schema_1 import Schema1
from pytest_mmm.baseline.snapshot import SCHEMA, Snapshot
from pytest_mmm.errors import TraceError
from pytest_mmm.files import decode_json, read_text, shorten
from pytest_mmm.findings import plain
from pytest_mmm.outputs import BASELINE, is_ours

REWRITE = "Restore it from version control, or write it again with --mmm-update-baseline."
REPLACE = (
    "Check the path. If this is the baseline, restore it from version control, or remove it and "
    "write it again with --mmm-update-baseline."
)
MAX_MEGABYTES = 50
# Enough for any comparison, and few enough that another machine writes the same bytes.
DIGITS = 7
_INDENT = "  "


class NewerSchema(TraceError):
    """A later version wrote it."""


def _rounded(value: Any) -> Any:
    if isinstance(value, float):
        return float(f"{value:.{DIGITS}g}")
    if isinstance(value, dict):
        return {key: _rounded(item) for key, item in value.items()}
    return [_rounded(item) for item in value] if isinstance(value, list) else value


def _laid_out(value: Any, indent: str = "") -> str:
    """A line for each list and each set of figures, so that a diff shows one for each change."""
    if isinstance(value, list):
        return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    if not isinstance(value, dict) or all(isinstance(item, float) for item in value.values()):
        return json.dumps(value, ensure_ascii=False)
    inner = indent + _INDENT
    lines = (f"{inner}{_laid_out(key)}: {_laid_out(item, inner)}" for key, item in value.items())
    return "{\n" + ",\n".join(lines) + f"\n{indent}}}"


def dumps(snapshot: Snapshot) -> str:
    return _laid_out(_rounded(plain(msgspec.to_builtins(snapshot)))) + "\n"


def loads(text: str, label: object, remedy: str = REWRITE) -> Snapshot:
    content = decode_json(text, label, remedy)
    if isinstance(schema := content.get("schema"), int) and schema > SCHEMA:
        cause = (
            f"The baseline {label} has schema {schema}, which is newer than this version's "
            f"{SCHEMA}."
        )
        raise NewerSchema(cause, "Upgrade pytest-mmm.")
    try:
        if schema == 1:
            return msgspec.convert(content, Schema1).migrated()
        if schema != SCHEMA:
            raise ValueError("it has no schema number")
        return msgspec.convert(content, Snapshot)
    except (msgspec.ValidationError, ValueError) as fault:
        raise TraceError(f"The baseline {label} is damaged: {fault}.", remedy) from None


def read(path: Path) -> Snapshot:
    label = Path(shorten(path.absolute()))
    if not path.exists():
        remedy = "Run once with --mmm-update-baseline on the accepted model, and commit the file."
        raise TraceError(f"The baseline {label} does not exist.", remedy)
    remedy = REWRITE if is_ours(path, BASELINE) else REPLACE
    return loads(read_text(label, MAX_MEGABYTES), label, remedy)
