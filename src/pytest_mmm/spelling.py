"""Options, as the front end in use spells them. Our own texts are written with pytest's names."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Literal

FrontEnd = Literal["pytest", "command", "python"]

_front_end: ContextVar[FrontEnd] = ContextVar("front_end", default="python")
_IN_PYTHON = {
    **{name: f"{name}={{}}" for name in ("prior", "data", "policy", "baseline", "accept", "since")},
    **{name: f'render(result, "{name}")' for name in ("json", "csv", "markdown", "html")},
    "update-baseline": "update_baseline=True",
}
_NAMES = "|".join((*_IN_PYTHON, "optional", "partial"))
# What is in quotes, or is part of a path or a longer word, is a name that the user chose.
_OPTION = re.compile(rf"""(?<![^\s(])--mmm-({_NAMES})(?:=("[^"]*"|\S*\w))?(?=[.,:;)]*(?:\s|$))""")


@contextmanager
def spoken_by(front_end: FrontEnd) -> Iterator[None]:
    token = _front_end.set(front_end)
    try:
        yield
    finally:
        _front_end.reset(token)


def _spelt(option: re.Match[str]) -> str:
    if _front_end.get() == "command":
        return option[0].replace("--mmm-", "--", 1)
    value = option[2] or ""
    is_literal = value and not value.isupper() and not value.startswith('"')
    return _IN_PYTHON.get(option[1], option[0]).format(f'"{value}"' if is_literal else value)


def respelt(text: str, keep: str | None = None) -> str:
    """For text that we wrote. `keep` is a name of the user's that may be in it."""
    if _front_end.get() == "pytest":
        return text
    if keep and "--mmm-" in keep:
        return keep.join(map(respelt, text.split(keep)))
    return _OPTION.sub(_spelt, text)
