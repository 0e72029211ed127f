"""The run's traces: what each is called, and which policy governs it."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pytest_mmm.engine.policies import Home, Policies
from pytest_mmm.errors import PolicyError, TraceError
from pytest_mmm.files import anchored
from pytest_mmm.io.locations import Location, distinct_names, locate
from pytest_mmm.model.trace import identify
from pytest_mmm.results import TraceInfo


@dataclass(frozen=True)
class Target:
    """A Location or a user's object, under the name that reports and test ids give it."""

    source: object = field(compare=False)
    name: str
    home: Home
    own_name: str = field(compare=False)
    """Its name among its own policy's traces, which is the same from wherever the run starts."""
    has_siblings: bool = field(default=False, compare=False)
    is_globbed: bool = field(default=False, compare=False)
    absence: TraceError | None = field(default=None, compare=False)
    """Why its pattern names no trace."""

    @property
    def info(self) -> TraceInfo:
        label = "not yet known" if self.source is None else identify(self.source).source
        return TraceInfo(self.name, label)

    @property
    def exists(self) -> bool:
        return self.absence is None and (
            not isinstance(self.source, Location) or self.source.exists
        )

    def require_exists(self) -> None:
        if self.absence:
            raise self.absence
        if isinstance(self.source, Location):
            self.source.require_exists()


def _listed(source: object) -> Sequence[Any]:
    return source if isinstance(source, list | tuple) else [source]


def is_paths(source: object) -> bool:
    return all(isinstance(one, str | os.PathLike) for one in _listed(source))


class _Names:
    """Gives each key a name that no other has, and keeps to it."""

    def __init__(self) -> None:
        self._given: dict[Hashable, str] = {}
        self._taken: set[str] = set()

    def claim(self, key: Hashable, *choices: str) -> str:
        if key not in self._given:
            last_resort = f"{choices[-1]}-{len(self._taken) + 1}"
            self._given[key] = next((n for n in choices if n not in self._taken), last_resort)
            self._taken.add(self._given[key])
        return self._given[key]


class Traces:
    def __init__(self, policies: Policies) -> None:
        self._policies = policies
        self._names, self._own_names = _Names(), dict[Home, _Names]()

    def named(self, source: object, home: Home, key: Hashable, *names: str) -> Target:
        """An object in memory or, with None, one that is yet to be made."""
        name = self._names.claim(key, *names)
        return Target(source, name, home, name)

    def of(self, source: object, home: Home, folder: Path, name: str) -> list[Target]:
        """`source` is paths and globs, which are relative to `folder`, or one object."""
        if not is_paths(source):
            return [Target(source, name, home, name)]
        if not _listed(source):
            raise PolicyError("The list of traces is empty.", "Name at least one.")
        return self._located([os.fspath(path) for path in _listed(source)], home, folder)

    def declared(self, home: Home) -> list[Target]:
        return self._located(home.policy.trace or (), home, Path.cwd(), is_declared=True)

    def _located(
        self, patterns: Sequence[str], home: Home, folder: Path, *, is_declared: bool = False
    ) -> list[Target]:
        found: dict[Location, dict[str, Any]] = {}
        for pattern in patterns:
            if not pattern:
                raise PolicyError("A trace's path is empty.", "Is a variable in the command unset?")
            path = anchored(pattern, folder)
            try:
                for location in locate(path):
                    is_literal = location.parts[0] in (path, os.path.abspath(path))  # noqa: PTH100
                    found[location] = {"is_globbed": not is_literal and len(location.parts) == 1}
            except TraceError as absence:
                found[Location((path,))] = {"absence": absence}
        homes = {at: self._policies.governing(at, home, is_declared=is_declared) for at in found}
        names, own_names = distinct_names(list(found)), dict[Location, str]()
        for governor in dict.fromkeys(homes.values()):
            own_names |= distinct_names([at for at in found if homes[at] == governor])
        package = home.folder if is_declared and home != self._policies.main else None
        prefix, sizes = f"{package.name}/" if package else "", Counter(homes.values())
        return [
            Target(
                at,
                self._names.claim((at, homes[at]), prefix + names[at], at.label),
                homes[at],
                self._own_names.setdefault(homes[at], _Names()).claim(at, own_names[at], at.label),
                has_siblings=sizes[homes[at]] > 1,
                **facts,
            )
            for at, facts in found.items()
        ]
