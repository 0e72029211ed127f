"""How results look in a notebook: a short repr, and plain tables in the notebook's own style."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from typing import Any

from msgspec import UNSET

from pytest_mmm.text import count, listing, number

MAX_ROWS = 50
MAX_CHARACTERS = 300


def _fields(record: Any) -> dict[str, Any]:
    values = ((field.name, getattr(record, field.name)) for field in dataclasses.fields(record))
    return {name: value for name, value in values if value is not UNSET}


def _rows(value: Any) -> list[dict[str, Any]] | None:
    """Those of a DataFrame, or of a tuple of records."""
    if hasattr(value, "columns"):
        return list(value.to_dict("records"))
    is_table = isinstance(value, tuple) and value and dataclasses.is_dataclass(value[0])
    return [_fields(row) for row in value] if is_table else None


def clipped(text: str) -> str:
    return text if len(text) <= MAX_CHARACTERS else f"{text[:MAX_CHARACTERS]}..."


def _brief(value: object) -> str:
    rows = _rows(value)
    return clipped(repr(value)) if rows is None else f"<{count(len(rows), 'row')}>"


def _cell(value: object) -> str:
    if isinstance(value, float):
        return number(value, digits=4)
    if isinstance(value, Mapping):
        return listing([f"{key}: {_cell(item)}" for key, item in value.items()])
    if isinstance(value, tuple):
        return listing([_cell(item) for item in value])
    return "" if value is None else str(value)


def tag(name: str, text: str) -> str:
    # Notebooks typeset what lies between two dollar signs, unless an element parts them.
    return f"<{name}>{escape(text).replace('$', '<span>$</span>')}</{name}>"


def table(rows: Sequence[Mapping[str, object]]) -> str:
    """Its first rows, less the columns that are empty in all of them."""
    shown = rows[:MAX_ROWS]
    names = list(dict.fromkeys(name for row in shown for name in row if _cell(row[name])))
    head = "".join(tag("th", name) for name in names)
    lines = ("".join(tag("td", _cell(row.get(name))) for name in names) for row in shown)
    body = "".join(f"<tr>{line}</tr>" for line in lines)
    more = tag("p", f"... and {len(rows) - MAX_ROWS:,} more") if len(rows) > MAX_ROWS else ""
    return f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>{more}"


def folded(title: str, html: str) -> str:
    return f"<details>{tag('summary', title)}{html}</details>"


def page(title: str, parts: Iterable[str]) -> str:
    return f"<div><p>{tag('strong', title)}</p>{''.join(parts)}</div>"


def html_of(record: object) -> str:
    """A dataclass: its tables, its single figures, and then the records within it."""
    tables, figures, within = [], [], []
    for name, value in _fields(record).items():
        if (rows := _rows(value)) is not None:
            tables.append(tag("p", name) + table(rows))
        elif dataclasses.is_dataclass(value):
            within.append(folded(name, html_of(value)))
        elif _cell(value):
            figures.append({"field": name, "value": value})
    return page(type(record).__name__, [*tables, table(figures) if figures else "", *within])


class Displayed:
    """Gives a dataclass a short repr and an HTML view."""

    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        # @dataclass writes its own repr over one that is only inherited.
        setattr(cls, "__repr__", cls.__repr__)  # noqa: B010

    def __repr__(self) -> str:
        fields = (f"{name}={_brief(value)}" for name, value in _fields(self).items())
        return f"{type(self).__name__}({', '.join(fields)})"

    def _repr_html_(self) -> str:
        return html_of(self)
