"""The one sheet of an Excel workbook that holds data, as the rows of text that a CSV would give."""

from __future__ import annotations

import zipfile
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

from pytest_mmm.errors import TraceError
from pytest_mmm.files import MEGABYTE
from pytest_mmm.io.csv_text import MAX_MEGABYTES, Rows, require_size
from pytest_mmm.text import listing

SAVE_AS = "Save the table as .xlsx, CSV or Parquet."


def _text(value: object) -> str:
    if isinstance(value, float) and not value.is_integer():
        # With a fourth decimal, the point in 1.234 can't be a thousands separator.
        return np.format_float_positional(value, min_digits=4)
    return "" if value is None else str(value).strip()


def _rows(sheet: Any, label: str) -> Rows:
    sheet.reset_dimensions()  # Some writers state them wrongly.
    rows, seen = {}, 0
    for line, values in enumerate(sheet.iter_rows(values_only=True), start=1):
        seen += len(values) + 1
        require_size(seen, label)
        if any(row := list(map(_text, values))):
            rows[line] = row
    return rows


def read_rows(path: Path, label: str) -> Rows:
    import openpyxl  # Slow to import, and rarely needed.

    with zipfile.ZipFile(path) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            raise TraceError(f"{label} is a zip archive, but no .xlsx workbook.", SAVE_AS)
        # zipfile unpacks no more of a member than its stated size.
        if sum(member.file_size for member in archive.infolist()) > MAX_MEGABYTES * MEGABYTE:
            cause = f"{label} unpacks to over the limit of {MAX_MEGABYTES} MB."
            raise TraceError(cause, "Export only the model's inputs.")
    with (
        path.open("rb") as file,
        closing(openpyxl.load_workbook(file, read_only=True, data_only=True)) as book,
    ):
        filled: dict[str, Rows] = {}
        for sheet in book.worksheets:
            if rows := _rows(sheet, label):
                filled[sheet.title] = rows
            if len(filled) > 1:
                raise TraceError(
                    f"{label} has data on more than one sheet, such as {listing(list(filled))}.",
                    "Save the sheet of the model's inputs as a file of its own.",
                )
    return next(iter(filled.values()), {})
