"""Which policy governs a run, and each of its traces."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from msgspec import structs

from pytest_mmm.errors import PolicyError
from pytest_mmm.files import is_remote, shorten
from pytest_mmm.io.locations import Location
from pytest_mmm.policy import toml
from pytest_mmm.policy.parsing import PolicySource, load_policy
from pytest_mmm.policy.tables import Policy
from pytest_mmm.text import listing


@dataclass(frozen=True)
class Home:
    """A policy, and the folder in which a search found it."""

    policy: Policy = field(compare=False)
    label: str = field(compare=False)
    folder: Path | None = None
    file: Path | None = field(default=None, compare=False)

    @property
    def id(self) -> str:
        return "" if self.folder is None else str(self.folder)


class Policies:
    """The `given` policy, or else those nearest to the places that the run was `pointed` at.

    `options` replace keys of whichever policy is found.
    """

    def __init__(
        self,
        given: PolicySource = None,
        pointed: Sequence[Path] = (),
        options: Mapping[str, str] | None = None,
    ) -> None:
        self._options, self._searches = options or {}, given is None and bool(pointed)
        policy = load_policy(given)
        label = "defaults" if policy == Policy() else "given in code"
        file = Path(given) if isinstance(given, str | os.PathLike) else None
        label = shorten(file) if file else label
        self._homes = {"": Home(structs.replace(policy, **self._options), label, file=file)}
        self.start = Path(os.path.commonpath(pointed)) if pointed else Path.cwd()
        homes = (self.near(place) for place in pointed)
        self.pointed = list(dict.fromkeys(home for home in homes if home.folder))
        if len(self.pointed) > 1:
            self.main = self.near(self.start)
        else:
            self.main = self.pointed[0] if self.pointed else self._homes[""]

    def by_id(self, folder: str) -> Home:
        if folder not in self._homes:
            path = Path(folder, toml.PYPROJECT)
            policy = structs.replace(load_policy(path), **self._options)
            self._homes[folder] = Home(policy, shorten(path), path.parent, path)
        return self._homes[folder]

    def near(self, place: Path) -> Home:
        folder = toml.nearest(place) if self._searches else None
        return self.by_id("" if folder is None else os.path.realpath(folder))

    def search_start(self, home: Home, trace: str) -> Path | None:
        """The deepest folder in which a policy would govern the trace in place of `home`."""
        if not self._searches:
            return None
        above = Path(os.path.realpath(home.folder or self.start))
        above = above if above.is_dir() else above.parent
        folder = Path(os.path.realpath(trace)).parent
        return folder if os.path.exists(trace) and folder.is_relative_to(above) else above  # noqa: PTH110

    def for_tests_in(self, place: Path) -> Home:
        own = self.near(place)
        return own if own.folder else self.main

    def governing(self, trace: Location, home: Home, *, is_declared: bool = False) -> Home:
        """A policy that lies nearer to the trace governs it, if it lies inside `home`'s folder."""
        path = trace.parts[0]
        own = self._homes[""] if is_remote(path) else self.near(Path(path))
        if own.folder is None:
            if home == self.main and len(self.pointed) > 1 and not is_declared:
                raise _unclear(trace, self.pointed)
            return home
        if home.folder is None or own.folder.is_relative_to(home.folder):
            return own
        # A package may keep the trace that it names in the folders of the repository around it.
        if is_declared and home.folder.is_relative_to(own.folder):
            return home
        raise _unclear(trace, [home, own])


def _unclear(trace: Location, rivals: Sequence[Home]) -> PolicyError:
    return PolicyError(
        f"It is unclear which policy governs {trace.label}: {listing([h.label for h in rivals])}.",
        "Choose one with --mmm-policy=PATH.",
    )
