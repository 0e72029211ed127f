"""Numbers and dates as people and spreadsheets spell them. Ambiguous ones are refused."""

from __future__ import annotations

import re
import warnings
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

_DECORATION = re.compile(r"[\s'’$€£¥₹]|^(USD|EUR|GBP|CHF)|(USD|EUR|GBP|CHF)$")  # noqa: RUF001
_GRAMMAR = {
    ".": re.compile(r"[+-]?(\d*|[1-9]\d{0,2}(,\d{2,3})*,\d{3})(\.\d*)?(?<=[\d.])([eE][+-]?\d+)?"),
    ",": re.compile(r"[+-]?(\d*|[1-9]\d{0,2}(\.\d{3})+)(,\d*)?(?<=[\d,])([eE][+-]?\d+)?"),
}
_WORDS = {"true": "1", "false": "0", "yes": "1", "no": "0"}
_MISSING = ("", "na", "n/a", "#n/a", "nan", "null", "none", "<na>")
_DAY_OR_MONTH_FIRST = re.compile(r"(\d{1,2})[./-](\d{1,2})[./-](\d{2}|\d{4})\b")
_DATE = re.compile(r"\d{1,4}([./-])\d{1,2}\1\d{1,4}|\d.*[a-z]{3}.*\d|[a-z]{3}.*\d.*\d{4}", re.I)
_SPREADSHEET_DAYS = range(25_000, 80_000)


class CellError(Exception):
    def __init__(self, position: int, cause: str, remedy: str) -> None:
        self.position, self.cause, self.remedy = position, cause, remedy


def _bare(cell: str) -> str:
    """The cell without currency, spaces and accounting notation."""
    text = _DECORATION.sub("", cell[:100]).replace("−", "-")
    if text.startswith("(") and text.endswith(")"):
        text = "-" + text[1:-1]
    elif text.endswith("-") and len(text) > 1:
        text = "-" + text[:-1]
    return _WORDS.get(text.lower(), text[:-1] + "e-2" if text.endswith("%") else text)


def _marks(text: str) -> list[str]:
    """The decimal marks under which the text is a number."""
    if not any(map(str.isdigit, text)):
        return []
    return [mark for mark, grammar in _GRAMMAR.items() if grammar.fullmatch(text)]


def is_number(cell: str) -> bool:
    return bool(_marks(_bare(cell)))


def mostly_numbers(cells: Sequence[str]) -> bool:
    filled = [cell for cell in cells[:200] if cell.lower() not in _MISSING]
    return bool(filled) and 2 * sum(map(is_number, filled)) >= len(filled)


def decimal_mark(columns: Iterable[Sequence[str]]) -> str | None:
    """The mark that the cells prove, where they agree."""
    readings = (_marks(_bare(cell)) for column in columns for cell in set(column))
    proven = {marks[0] for marks in readings if len(marks) == 1}
    return proven.pop() if len(proven) == 1 else None


def numbers(cells: Sequence[str], table_mark: Callable[[], str | None]) -> NDArray[np.float64]:
    """`table_mark` settles a column that proves no decimal mark of its own."""
    with suppress(ValueError):
        plain = np.array(cells, float)
        # Most columns are plain, and soon show that their points are no thousands separators.
        if "." not in "".join(cells) or any(_marks(cell) == ["."] for cell in cells):
            return plain
    places = {cell: position for position, cell in reversed(list(enumerate(cells)))}
    bare = {cell: _bare(cell) for cell in places if cell.lower() not in _MISSING}
    marks = {cell: _marks(text) for cell, text in bare.items()}
    proven = [options[0] for options in marks.values() if len(options) == 1]
    mark = max(_GRAMMAR, key=proven.count) if proven else None
    values = dict.fromkeys(places, np.nan)
    for cell in sorted(bare, key=places.__getitem__):
        text = bare[cell]
        undecided = mark is None and marks[cell] and ("." in text or "," in text)
        if undecided and (mark := table_mark()) is None:
            raise CellError(
                places[cell],
                f"{cell!r} may hold a decimal mark or a thousands separator.",
                'Set decimal = "." or "," in [tool.mmm.table].',
            )
        if (mark or ".") not in marks[cell]:
            cause = (
                "uses another decimal mark than its column" if marks[cell] else "is not a number"
            )
            raise CellError(places[cell], f"{cell[:40]!r} {cause}.", "Correct that cell.")
        digits = text.replace(".", "").replace(",", ".") if mark == "," else text.replace(",", "")
        values[cell] = float(digits)
    return np.array([values[cell] for cell in cells])


def look_like_dates(cells: Sequence[str]) -> bool:
    return bool(cells) and all(_DATE.match(cell[:60]) and not is_number(cell) for cell in cells)


def _day_first(cells: Sequence[str]) -> bool:
    matches = [(i, m) for i, cell in enumerate(cells) if (m := _DAY_OR_MONTH_FIRST.match(cell))]
    day_first, month_first = (any(int(m[part]) > 12 for _, m in matches) for part in (1, 2))
    unclear = [i for i, m in matches if int(m[1]) != int(m[2])]
    if unclear and day_first == month_first:
        raise CellError(
            unclear[0],
            f"{cells[unclear[0]]!r} may have the day or the month first.",
            "Write dates as 2027-01-31, or set day_first in [tool.mmm.table].",
        )
    return day_first


def dates(cells: Sequence[str], day_first: bool | None) -> pd.DatetimeIndex | None:
    """None where the cells only number the periods."""
    if all(cell.isdecimal() and len(cell) < 8 for cell in cells):
        days = [int(cell) for cell in cells]
        if not all(day in _SPREADSHEET_DAYS for day in days):
            return None
        return pd.to_datetime(days, unit="D", origin="1899-12-30").as_unit("ns")
    if day_first is None:
        day_first = _day_first(cells)
    parsed: dict[str, Any] = {}
    for position, cell in enumerate(cells):
        if cell not in parsed:
            # pandas would apply `dayfirst` to 2027-01-02 as well.
            swap = day_first and _DAY_OR_MONTH_FIRST.match(cell) is not None
            try:
                with warnings.catch_warnings(action="error", category=UserWarning):
                    parsed[cell] = (
                        pd.to_datetime(cell, dayfirst=swap).tz_localize(None).as_unit("ns")
                    )
            except (ValueError, OverflowError, UserWarning):
                parsed[cell] = pd.NaT
            if pd.isna(parsed[cell]):
                raise CellError(
                    position, f"{cell[:40]!r} is not a date.", "Write it as 2027-01-31."
                )
    return pd.DatetimeIndex([parsed[cell] for cell in cells])
