"""Finds the header and the rows of values among whatever else an export holds."""

from __future__ import annotations

import csv
import io
import re
from collections import Counter
from pathlib import Path

import pandas as pd

from pytest_mmm.errors import TraceError
from pytest_mmm.files import read_bytes
from pytest_mmm.io import cells

MAX_CELLS = 20_000_000
MAX_MEGABYTES = 200
_SEPARATORS = ("\t", ";", "|", ",")
_NOT_A_ROW = re.compile(r"#(?!\w)|sep=")
_TOTAL = re.compile(r"(grand |sub)?(totals?|sum)\b.*", re.IGNORECASE)

Rows = dict[int, list[str]]


def require_size(count: int, label: str) -> None:
    if count > MAX_CELLS:
        raise TraceError(
            f"{label} has over {MAX_CELLS:,} cells.", "Export only the model's inputs."
        )


def _separator(text: str) -> str:
    """The one that cuts most lines into the same number of fields."""
    lines = [line for line in text[:200_000].splitlines()[:60] if line.strip()]

    def merit(separator: str) -> tuple[float, bool]:
        widths = Counter(len(row) for row in csv.reader(lines, delimiter=separator))
        agreeing = max((times for width, times in widths.items() if width > 1), default=0)
        # Decimal commas also cut lines evenly, so the comma yields to a rival that nearly ties.
        return agreeing * (1 if separator == "," else 1.2), separator == ","

    return max(_SEPARATORS, key=merit)


def _has_values(row: list[str]) -> bool:
    return cells.mostly_numbers(row) or sum(map(cells.is_number, row)) > 1


def _is_data(row: list[str]) -> bool:
    return _has_values(row) or cells.look_like_dates(row[:1])


def _header_and_body(rows: Rows, label: str) -> tuple[list[str], Rows]:
    filled = {line: len(row) - row.count("") for line, row in rows.items()}
    usual = Counter(filled.values()).most_common(1)
    # Titles above the header and notes below the data fill fewer cells than the data do.
    full = [line for line in rows if 2 * filled[line] > usual[0][0]]
    start = next((line for line in full if _has_values(rows[line])), None)
    above = full[:-1][:1] if start is None else [line for line in full if line < start]
    if not above:
        cause = f"{label} has no row of column names followed by rows of values."
        raise TraceError(cause, "Export the model's inputs with a header row.")
    top = max(above, key=lambda line: (len(set(rows[line]) - {""}), -line))
    body = {
        line: row
        for line, row in rows.items()
        if line > top and row != rows[top] and (line <= full[-1] or _is_data(row))
    }
    if _TOTAL.fullmatch(rows[full[-1]][0]):
        body.pop(full[-1], None)
    for line in list(body)[:1] if start is not None else ():
        if not any(_is_data([cell]) for cell in body[line]):  # A row of units.
            del body[line]
    return rows[top], body


def _decoded(path: Path, label: str) -> str:
    # It takes valid UTF-8 as such. Statistical detectors garble the lone accent among numbers.
    from ftfy import guess_bytes

    text, _ = guess_bytes(read_bytes(path, MAX_MEGABYTES))
    if "\0" in text:
        cause = f"{label} is not text in UTF-8, Windows-1252, or UTF-16 with a byte-order mark."
        raise TraceError(cause, "Save it again as CSV in UTF-8.")
    return text.removeprefix("\ufeff")


def read_rows(path: Path, label: str) -> Rows:
    text = _decoded(path, label)
    separator = _separator(text)
    require_size(text.count(separator) + max(map(text.count, "\r\n")), label)
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True)
    return {reader.line_num: list(map(str.strip, row)) for row in reader}  # noqa: B035


def as_frame(lines: Rows, label: str) -> pd.DataFrame:
    """The cells as text, indexed by their line numbers."""
    rows = {line: row for line, row in lines.items() if any(row) and not _NOT_A_ROW.match(row[0])}
    header, body = _header_and_body(rows, label)
    require_size(len(body) * len(header), label)
    for line, row in body.items():
        if any(row[len(header) :]):
            cause = f"{label}, row {line}: {len(row)} values under {len(header)} column names."
            raise TraceError(cause, "Quote the values that hold the separator.")
        row[len(header) :] = [""] * (len(header) - len(row))
    frame = pd.DataFrame(list(body.values()), index=list(body), columns=header, dtype=object)
    return frame.loc[:, [bool(name) and not name.startswith("Unnamed: ") for name in header]]
