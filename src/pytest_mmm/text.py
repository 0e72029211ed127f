"""Wording shared by errors, findings and reports."""

from __future__ import annotations

import difflib
import math
from collections.abc import Iterable, Sequence

_NEGLIGIBLE_CHANGE = 5e-5


def number(value: float | None, limit: float | None = None, digits: int = 3) -> str:
    """A value for display, with enough digits to tell it from `limit`."""
    if value is None or math.isnan(value):
        return "n/a"
    if isinstance(value, int):
        return f"{value:,}"
    for shown in range(digits, 18):
        if 100 <= float(f"{abs(value):.{shown}g}") < 1e15:
            text = f"{value:,.{shown - digits}f}"
        else:
            text = f"{value:#.{shown}g}".removesuffix(".") if value else "0"
        rounded = float(text.replace(",", ""))
        if limit is None or (rounded < limit, rounded > limit) == (value < limit, value > limit):
            break
    return text


def percent(share: float | None, limit: float | None = None, *, signed: bool = False) -> str:
    """A share is never rounded to none or all. A `signed` change that is negligible is 0%."""
    if share is None or math.isnan(share):
        return "n/a"
    if signed and abs(share) < _NEGLIGIBLE_CHANGE and limit != 0:
        return "0%"
    bound = None if limit is None else math.copysign(round(100 * limit, 12), share)
    sign = "+" if signed and share > 0 else ""
    value, digits = round(100 * share, 12), 2
    while abs(value) < 100 <= float(f"{abs(value):.{digits}g}"):
        digits += 1
    return f"{sign}{number(value, bound, digits)}%"


def count(amount: int, singular: str, plural: str | None = None) -> str:
    return f"{amount:,} {singular if amount == 1 else plural or singular + 's'}"


def listing(items: Sequence[object], total: int | None = None, most: int = 5) -> str:
    """The first few items, and how many others there are."""
    shown = items[:most]
    others = (len(items) if total is None else total) - len(shown)
    return ", ".join(map(str, shown)) + (f" and {others:,} more" if others > 0 else "")


def suggest(wrong: str, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest right name, or lists them."""
    names = list(choices)
    folded = wrong.casefold()
    near = difflib.get_close_matches(wrong, names, n=1) or [
        name for name in names if folded and folded in name.casefold()
    ]
    if near:
        return f"Did you mean {near[0]!r}?"
    return f"Choose from: {listing(names, most=12)}." if names else ""


def sentence(words: str) -> str:
    return f"{words[:1].upper()}{words[1:]}."
