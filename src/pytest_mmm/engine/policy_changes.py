"""What differs between two policies, taken as written because the old may no longer parse."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from pytest_mmm import registry
from pytest_mmm.policy.limits import Limits

Table = Mapping[str, Any]
Key = tuple[str, ...]
_LISTS = {"waivers": "waiver", "experiments": "lift test"}


def _flat(table: Table, above: Key = ()) -> dict[Key, Any]:
    found: dict[Key, Any] = {}
    for key, value in table.items():
        found |= (
            _flat(value, (*above, key)) if isinstance(value, Mapping) else {(*above, key): value}
        )
    return found


def _text(value: Any) -> str:
    if isinstance(value, Mapping):
        return ", ".join(f"{key} = {_text(item)}" for key, item in value.items())
    return json.dumps(value, ensure_ascii=False, default=str)


def _owner(key: Key) -> tuple[str, type[Limits]] | None:
    """The group that has this limit."""
    for name, group in registry.groups().items():
        is_by_channel = len(key) == 3 and key[0] == "channels" and key[2] in group.limits.BY_CHANNEL
        if is_by_channel or (key[:-1] == (name,) and key[-1] in group.limits.__struct_fields__):
            return name, group.limits
    return None


def _limit(
    key: Key, old: dict[Key, Any], new: dict[Key, Any], group: str, kind: type[Limits]
) -> str:
    default = getattr(kind(), key[-1])
    then, now = (own.get(key, own.get((group, key[-1]), default)) for own in (old, new))
    looser = None
    with suppress(TypeError, LookupError):  # The old value may be of any type.
        looser = kind.is_looser(key[-1], then, now)
    same = _text(then) == _text(now)
    kind_of_change = "Changed" if same or looser is None else "Looser" if looser else "Stricter"
    before, after = ("unset" if value is None else _text(value) for value in (then, now))
    moved = f"is still {after}" if same else f"went from {before} to {after}"
    unwritten = "" if key in new else ", and is no longer written, so it enforces nothing by itself"
    return f"{kind_of_change}: {'.'.join(key)} {moved}{unwritten}."


def _lines(old: dict[Key, Any], new: dict[Key, Any]) -> Iterator[str]:
    for key in (key for key in new | old if old.get(key) != new.get(key)):
        then, now = old.get(key, []), new.get(key, [])
        if len(key) == 1 and key[0] in _LISTS and isinstance(then, list) and isinstance(now, list):
            yield from (f"New {_LISTS[key[0]]}: {_text(one)}." for one in now if one not in then)
            yield from (
                f"Removed {_LISTS[key[0]]}: {_text(one)}." for one in then if one not in now
            )
        elif owner := _owner(key):
            yield _limit(key, old, new, *owner)
        else:
            before, after = (_text(own[key]) if key in own else "unset" for own in (old, new))
            yield f"Changed: {'.'.join(key)} went from {before} to {after}."


def between(old: Table, new: Table) -> list[str]:
    """A sentence for each difference. What is only stricter comes last."""
    return sorted(_lines(_flat(old), _flat(new)), key=lambda line: line.startswith("Stricter"))
