"""Tables of inputs, as analysts export them: CSV, Excel, Parquet or a DataFrame."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pytest_mmm.errors import EvidenceError, TraceError
from pytest_mmm.io import cells, csv_text, workbook
from pytest_mmm.io.base import Stored, reading
from pytest_mmm.io.locations import locate_one
from pytest_mmm.io.opening import fetch, refuse_usual_mistakes
from pytest_mmm.io.stamps import Stamps, stamp
from pytest_mmm.policy.tables import TableFormat
from pytest_mmm.text import suggest

SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".xlsm", ".parquet", ".pq")
TIME_NAMES = ("date", "time", "week", "period", "day", "month", "ds")
GEO_NAMES = ("geo", "geography", "region", "market", "dma", "state", "country")


def _key(name: object) -> str:
    return re.sub(r"[\s_-]+", "_", str(name).strip().casefold())


class InputTable:
    """Columns found whatever their letter case, and converted only when asked for."""

    def __init__(self, frame: pd.DataFrame, label: str, style: TableFormat, stamps: Stamps) -> None:
        self._frame, self.label, self._style, self.stamps = frame, label, style, stamps
        self.columns = [str(name) for name in frame.columns]

    def __len__(self) -> int:
        return len(self._frame)

    def find(self, name: str) -> str | None:
        exact = [column for column in self.columns if column == name]
        found = exact or [column for column in self.columns if _key(column) == _key(name)]
        if len(found) > 1:
            raise EvidenceError(f"{self.label} has two columns named {name!r}.", "Rename one.")
        return found[0] if found else None

    def _column(self, name: str) -> pd.Series[Any]:
        if (found := self.find(name)) is None:
            raise EvidenceError(
                f"{self.label} has no column {name!r}.", suggest(name, self.columns)
            )
        return self._frame.iloc[:, self.columns.index(found)]

    def _refuse(self, name: str, fault: cells.CellError) -> EvidenceError:
        where = f"row {self._frame.index[fault.position]}, column {name!r}"
        return EvidenceError(f"{self.label}, {where}: {fault.cause}", fault.remedy)

    def is_numeric(self, name: str) -> bool:
        """Whether the column is meant as numbers, even if some of its cells are not."""
        return self._holds_numbers(name) and name not in (self.date_column, self.geo_column)

    @cached_property
    def _decimal(self) -> str | None:
        texts = (
            _text(self._frame.iloc[:, i]) for i, t in enumerate(self._frame.dtypes) if t.kind == "O"
        )
        return self._style.decimal or cells.decimal_mark(texts)

    def numbers(self, name: str) -> NDArray[np.float64]:
        column = self._column(name)
        try:
            if column.dtype.kind in "biuf":
                values = column.to_numpy(float, na_value=np.nan)
            else:
                values = cells.numbers(_text(column), lambda: self._decimal)
            if not np.isfinite(values).all():
                position = int(np.isfinite(values).argmin())
                raise cells.CellError(position, "the value is missing or infinite.", "Fill it in.")
        except cells.CellError as fault:
            raise self._refuse(name, fault) from None
        return values

    def _named(self, usual: Sequence[str]) -> list[str]:
        return [column for name in usual for column in self.columns if _key(column) == name]

    def _holds_numbers(self, name: str) -> bool:
        column = self._column(name)
        return column.dtype.kind in "biuf" or cells.mostly_numbers(_text(column))

    def _holds_geo_codes(self, name: str) -> bool:
        """A panel repeats its periods for each code, which a control called `market` doesn't."""
        codes = self.texts(name)
        rows = Counter(codes)
        if self.date_column is None or len(rows) == 1:
            return len(rows) < len(codes) and len(set(rows.values())) == 1
        periods = self.texts(self.date_column)
        pairs, n_periods = len(set(zip(codes, periods, strict=True))), len(set(periods))
        # Geos may start late or stop early, so half of the full panel is enough.
        return pairs > n_periods and 2 * pairs > len(rows) * n_periods

    @cached_property
    def geo_column(self) -> str | None:
        if self._style.geo_column:
            return str(self._column(self._style.geo_column).name)
        named = self._named(GEO_NAMES)
        labelled = [name for name in named if not self._holds_numbers(name)]
        return next(iter(labelled or filter(self._holds_geo_codes, named)), None)

    @cached_property
    def date_column(self) -> str | None:
        if self._style.date_column:
            return str(self._column(self._style.date_column).name)
        dated = [
            name
            for index, name in enumerate(self.columns)
            if (column := self._frame.iloc[:, index]).dtype.kind == "M"
            or (column.dtype.kind == "O" and cells.look_like_dates(_text(column.head(5))))
        ]
        named = next(iter(self._named(TIME_NAMES)), None)
        return dated[0] if dated and named not in dated else named

    def texts(self, name: str) -> list[str]:
        return _text(self._column(name))

    def geos(self) -> NDArray[Any] | None:
        if self.geo_column is None:
            return None
        names = self.texts(self.geo_column)
        if "" in names and any(names):  # As merged cells leave it.
            fault = cells.CellError(names.index(""), "the geo is missing.", "Name it in every row.")
            raise self._refuse(self.geo_column, fault)
        return np.array(names)

    def require_periods(self) -> None:
        """A total or a note among dated rows would pass for an observation."""
        periods = self.texts(self.date_column) if self.date_column else []
        strays = [row for row, cell in enumerate(periods) if not any(map(str.isdigit, cell))]
        if self.date_column and strays and 2 * len(strays) < len(periods):
            cause = f"{periods[strays[0]][:40]!r} is not a date."
            raise self._refuse(
                self.date_column, cells.CellError(strays[0], cause, "Remove that row, or date it.")
            )

    def dates(self) -> pd.DatetimeIndex | None:
        """Each row's date, or None where the periods are only numbered."""
        if self.date_column is None:
            return None
        column = self._column(self.date_column)
        try:
            if column.dtype.kind == "M":
                return pd.DatetimeIndex(column).tz_localize(None).as_unit("ns")
            return cells.dates(_text(column), self._style.day_first)
        except cells.CellError as fault:
            raise self._refuse(self.date_column, fault) from None


def _text(column: pd.Series[Any]) -> list[str]:
    return [cell.strip() if isinstance(cell, str) else str(cell) for cell in column.tolist()]


def _parse_parquet(path: Path, label: str) -> pd.DataFrame:
    from pyarrow import parquet

    size = parquet.read_metadata(path)
    csv_text.require_size(size.num_rows * size.num_columns, label)
    return pd.read_parquet(path)


def _parse(stored: Stored) -> pd.DataFrame:
    path, label = stored.path, stored.label
    refuse_usual_mistakes(stored)
    if path.is_dir():
        raise TraceError(f"{label} is a folder.", "Give the table's own file.")
    if stored.head.startswith(b"\xd0\xcf"):
        raise TraceError(f"{label} is an .xls or a password-protected workbook.", workbook.SAVE_AS)
    if stored.head.startswith(b"\x1f\x8b"):
        raise TraceError(f"{label} is gzipped.", "Unpack it with gunzip.")
    if stored.head.startswith(b"PAR1"):
        return _parse_parquet(path, label)
    reader = workbook if stored.head.startswith(b"PK\x03\x04") else csv_text
    return csv_text.as_frame(reader.read_rows(path, label), label)


def read_table(source: Any, style: TableFormat) -> InputTable:
    if isinstance(source, str | os.PathLike):
        stored = fetch(locate_one(os.fspath(source)))
        label, stamps = stored.label, stamp(stored.paths)
        with reading(label, "table"):
            frame = _parse(stored)
    else:
        frame, label, stamps = pd.DataFrame(source), "the table", {}
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index()
    if frame.empty:
        raise TraceError(f"{label} has no rows of values.", "Export the model's inputs again.")
    return InputTable(frame, label, style, stamps)
