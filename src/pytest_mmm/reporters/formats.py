"""The report formats by name, and the two that are made for programs."""

from __future__ import annotations

import csv
import io
import itertools
import json
from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module
from typing import Any

from pytest_mmm.errors import PolicyError, quietly
from pytest_mmm.findings import plain
from pytest_mmm.reporters import digest, terminal
from pytest_mmm.results import UNREADABLE, GateResult, Outcome
from pytest_mmm.text import number, suggest
from pytest_mmm.views import View

COLUMNS = (
    "trace",
    "phase",
    "check",
    "subject",
    "status",
    "value",
    "threshold",
    "message",
    "remedy",
    "waiver",
    "caveat",
    "key",
    "acceptance",
)
MAX_PROPERTIES = 400


def to_json(result: GateResult) -> str:
    return json.dumps(result.to_dict(), indent=1, allow_nan=False) + "\n"


def _cell(value: object) -> object:
    """A spreadsheet runs text that begins like a formula, unless an apostrophe comes first."""
    if not isinstance(value, str):
        return value
    text = digest.printable(value)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def _accepted_rows(result: GateResult) -> Iterator[dict[str, Any]]:
    for one in result.accepts:
        shared = {"phase": "run", "check": "accepts", "status": "known"}
        yield from (shared | {"message": f"{one.file}: {note}"} for note in one.notes)
        for move in one.moves:
            message = (
                f"{one.file}: {move.measure} went from {number(move.old)} to {number(move.new)}."
            )
            yield shared | {
                "subject": move.channel,
                "value": plain(move.change),
                "message": message,
            }


def to_csv(result: GateResult) -> str:
    rows = list(_accepted_rows(result))
    for trace in result.traces:
        for finding in trace.findings:
            view = (
                View(phase="loading") if finding.check == UNREADABLE else trace.views[finding.group]
            )
            shared = {"trace": trace.name, "phase": view.phase, "caveat": view.caveat}
            rows.append(finding.to_dict() | shared)
    for status, texts in (("fail", result.problems), ("warn", result.notices)):
        rows += [
            {"phase": "run", "check": "run", "status": status, "message": text} for text in texts
        ]
    out = io.StringIO()
    csv.writer(out).writerows(
        [COLUMNS, *([_cell(row.get(name)) for name in COLUMNS] for row in rows)]
    )
    return out.getvalue()


def junit_properties(outcome: Outcome, view: View) -> list[tuple[str, Any]]:
    figures = itertools.islice(view.properties.items(), MAX_PROPERTIES)
    found: list[tuple[str, Any]] = [("mmm.trace", outcome.trace.name)]
    found += [(f"mmm.{outcome.group}.{name}", plain(value)) for name, value in figures]
    found += [
        (f"mmm.waived.{f.check}[{f.subject or ''}]", f.waiver) for f in outcome.findings if f.waiver
    ]
    found += [(f"mmm.known.{f.key}", f.acceptance) for f in outcome.findings if f.acceptance]
    return [(digest.printable(name), value) for name, value in found if value is not None]


def _loaded_on_use(module: str, result: GateResult) -> str:
    """The plotting library takes longer to load than a gate takes to run."""
    with quietly():
        return str(import_module(f"pytest_mmm.reporters.{module}").render(result))


FORMATS: dict[str, Callable[[GateResult], str]] = {
    "text": terminal.render,
    "json": to_json,
    "csv": to_csv,
    "markdown": partial(_loaded_on_use, "markdown"),
    "html": partial(_loaded_on_use, "html"),
}


def render(result: GateResult, format: str = "text") -> str:
    """The result as "text", "json", "csv", "markdown" or "html"."""
    if format not in FORMATS:
        raise PolicyError(f"There is no report format {format!r}.", suggest(format, FORMATS))
    return FORMATS[format](result)
