"""Turns TOML, dictionaries and marker arguments into a validated Policy."""

from __future__ import annotations

import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

import msgspec
from msgspec import inspect, structs

from pytest_mmm.errors import PolicyError
from pytest_mmm.files import read_text
from pytest_mmm.policy.limits import Table
from pytest_mmm.policy.tables import Policy
from pytest_mmm.text import suggest

Parsed = TypeVar("Parsed", bound=Table)
PolicySource: TypeAlias = Policy | Mapping[str, Any] | str | os.PathLike[str] | None

_LISTS = ("var_names", "channels", "variables")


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


def overridden(policy: Policy, group: str, arguments: Mapping[str, Any], where: str) -> Policy:
    """The policy with a marker's or a method's arguments on top, channel limits included."""
    if not arguments:
        return policy
    limits = getattr(policy, group)
    given = {k: [v] if k in _LISTS and isinstance(v, str) else v for k, v in arguments.items()}
    merged = _validate(structs.asdict(limits) | given, type(limits), where)
    channels = {
        name: structs.replace(own, **{key: None for key in given if hasattr(own, key)})
        for name, own in policy.channels.items()
    }
    return structs.replace(policy, channels=channels, **{group: merged})


def anchored(location: str, folder: Path) -> str:
    # Path.expanduser raises on a name that only looks like a user's, such as ~$fit.nc.
    return location if "://" in location else str(folder / os.path.expanduser(location))  # noqa: PTH111


def read_policy(path: Path) -> Policy | None:
    """The policy in a TOML file, or None where it has none."""
    try:
        document = tomllib.loads(read_text(path, 1, PolicyError))
    except (tomllib.TOMLDecodeError, RecursionError) as fault:
        raise PolicyError(f"{path} is not valid TOML: {fault}.", "Correct the file.") from None
    if not document:
        return None
    values: Any = document
    if path.name == "pyproject.toml" or "tool" in document:
        tools = document.get("tool")
        tools = tools if isinstance(tools, dict) else {}
        spellings = ("mmm", "pytest-mmm", "pytest_mmm")
        stray = [f"tool.{name}" for name in tools if name != "mmm" and name.lower() in spellings]
        if stray := stray + [name for name in document if name.lower() in spellings]:
            raise PolicyError(f"{path}: [{stray[0]}] is not read.", "Rename it to [tool.mmm].")
        if (values := tools.get("mmm")) is None:
            return None
        if not isinstance(values, dict):
            raise PolicyError(f"{path}: tool.mmm is not a table.", "Write it as [tool.mmm].")
    return _anchor_paths(_validate(values, Policy, str(path)), path.parent)


def _anchor_paths(policy: Policy, folder: Path) -> Policy:
    def anchor(location: str | None) -> str | None:
        return location and anchored(location, folder)

    traces = (policy.trace,) if isinstance(policy.trace, str) else policy.trace
    return structs.replace(
        policy,
        trace=traces and tuple(anchored(trace, folder) for trace in traces),
        predictive=structs.replace(policy.predictive, holdout=anchor(policy.predictive.holdout)),
        **{key: anchor(getattr(policy, key)) for key in ("prior", "data", "baseline")},
    )


def load_policy(source: PolicySource = None) -> Policy:
    """A Policy from a TOML file's path or a dictionary shaped like `[tool.mmm]`."""
    if source is None or isinstance(source, Policy):
        return source or Policy()
    if isinstance(source, Mapping):
        return _validate(source, Policy, "policy")
    policy = read_policy(Path(source))
    if policy is None:
        raise PolicyError(f"{source} has no [tool.mmm] table.", "Add one, or give another file.")
    return policy
