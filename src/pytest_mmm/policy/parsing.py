"""Turns TOML, dictionaries and marker arguments into a validated Policy."""

from __future__ import annotations

import itertools
import os
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

import msgspec
from msgspec import inspect, structs

from pytest_mmm import registry
from pytest_mmm.errors import PolicyError
from pytest_mmm.files import anchored
from pytest_mmm.policy.limits import Limits, Names, Table
from pytest_mmm.policy.tables import Policy, Settings
from pytest_mmm.policy.toml import read_table
from pytest_mmm.text import suggest

Parsed = TypeVar("Parsed", bound=Table)
PolicySource: TypeAlias = Policy | Mapping[str, Any] | str | os.PathLike[str] | None


def _reject_unknown_keys(value: object, kind: inspect.Type, where: str, path: str = "") -> None:
    """msgspec refuses these too, but can't suggest the right name."""
    if isinstance(kind, inspect.StructType) and isinstance(value, Mapping):
        known = {field.name: field.type for field in kind.fields}
        for key, item in value.items():
            if key not in known:
                homes = [
                    f"It belongs in the table {name!r}."
                    for name, table in known.items()
                    if any(field.name == key for field in getattr(table, "fields", ()))
                ]
                remedy = homes[0] if homes else suggest(str(key), known)
                raise PolicyError(f"{where}: unknown key {path + str(key)!r}.", remedy)
            _reject_unknown_keys(item, known[key], where, f"{path}{key}.")
    elif isinstance(kind, inspect.DictType) and isinstance(value, Mapping):
        for key, item in value.items():
            _reject_unknown_keys(item, kind.value_type, where, f"{path}{key}.")
    elif isinstance(kind, inspect.VarTupleType) and isinstance(value, list | tuple):
        for item in value:
            _reject_unknown_keys(item, kind.item_type, where, path)


def _builtin(value: Any) -> Any:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"a {type(value).__name__} is not a valid setting")


def _validate(values: Mapping[str, Any], kind: type[Parsed], where: str) -> Parsed:
    _reject_unknown_keys(values, inspect.type_info(kind), where)
    try:
        return msgspec.convert(msgspec.to_builtins(dict(values), enc_hook=_builtin), kind)
    except (msgspec.ValidationError, TypeError) as fault:
        cause = str(fault).replace("$.", "").replace(" | null", "")
        raise PolicyError(f"{where}: {cause}.", "Correct that value.") from None


@cache
def _document(groups: tuple[tuple[str, type[Limits]], ...]) -> Any:
    """The type of a whole policy, with a table for each of these groups."""
    by_channel: list[Any] = [
        (field.name, field.type | None, None)
        for _, kind in groups
        for field in structs.fields(kind)
        if field.name in kind.BY_CHANNEL
    ]
    channel: Any = msgspec.defstruct("Channel", by_channel, bases=(Table,))
    tables: list[Any] = [(name, kind, msgspec.field(default_factory=kind)) for name, kind in groups]
    tables.append(("channels", dict[str, channel], {}))
    return msgspec.defstruct("Document", tables, bases=(Settings,))


def document_type() -> Any:
    tables: Any = tuple((name, group.limits) for name, group in registry.groups().items())
    return _document(tables)


def _written(limits: Limits, keys: Iterable[str], folder: Path | None) -> dict[str, Any]:
    values = {key: getattr(limits, key) for key in keys}
    paths = [key for key in limits.PATHS if values.get(key)]
    return values | {key: anchored(values[key], folder) for key in paths if folder}


def parse(values: Mapping[str, Any], where: str, folder: Path | None = None) -> Policy:
    """Paths are taken as relative to `folder`, if there is one."""
    document = _validate(values, document_type(), where)
    settings = {name: getattr(document, name) for name in Settings.__struct_fields__}
    for name in ("trace", "prior", "data", "baseline"):
        if settings[name] == "":
            raise PolicyError(f"{where}: {name} is empty.", "Give a path, or remove the key.")
    if isinstance(document.trace, str):
        settings["trace"] = (document.trace,)
    if folder:
        paths = [name for name in ("prior", "data", "baseline") if settings[name]]
        settings |= {name: anchored(settings[name], folder) for name in paths}
        if settings["trace"]:
            settings["trace"] = tuple(anchored(trace, folder) for trace in settings["trace"])
    policy = Policy(
        **settings,
        limits={
            group.limits: _written(getattr(document, name), values[name], folder)
            for name, group in registry.groups().items()
            if name in values
        },
        channels={
            name: {key: value for key, value in structs.asdict(own).items() if value is not None}
            for name, own in document.channels.items()
        },
    )
    for channel, group in itertools.product(policy.channels, registry.groups().values()):
        try:
            policy.of(group.limits, channel)
        except ValueError as fault:
            cause = f"{where}: {fault} - at `channels.{channel}`."
            raise PolicyError(cause, "Correct that value.") from None
    return policy


def overridden(
    policy: Policy,
    kind: type[Limits],
    arguments: Mapping[str, Any],
    where: str,
    folder: Path | None = None,
) -> Policy:
    """The policy with a marker's or a method's arguments on top, channel limits included."""
    if not arguments:
        return policy
    lists = [field.name for field in structs.fields(kind) if field.type == Names | None]
    given = {k: [v] if k in lists and isinstance(v, str) else v for k, v in arguments.items()}
    before = policy.limits.get(kind, {})
    written = before | _written(_validate(before | given, kind, where), given, folder)
    replaced = given.keys() & set(kind.BY_CHANNEL)
    channels = {
        name: {key: value for key, value in own.items() if key not in replaced}
        for name, own in policy.channels.items()
    }
    return structs.replace(policy, limits=policy.limits | {kind: written}, channels=channels)


def load_policy(source: PolicySource = None) -> Policy:
    """A Policy from a TOML file's path or a dictionary shaped like `[tool.mmm]`."""
    if source is None or isinstance(source, Policy):
        return source or Policy()
    if isinstance(source, Mapping):
        return parse(source, "policy")
    path = Path(source)
    if (values := read_table(path)) is None:
        raise PolicyError(f"{source} has no [tool.mmm] table.", "Add one, or give another file.")
    return parse(values, str(path), path.parent)
