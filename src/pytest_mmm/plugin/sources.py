"""The run's traces: what each is called, loaded once, and which baseline is its own."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from pytest_mmm.errors import MmmError, PolicyError, TraceError
from pytest_mmm.findings import TraceInfo
from pytest_mmm.io.locations import Location, distinct_names, is_remote, locate
from pytest_mmm.model.trace import Memo, Trace, identify, load_trace
from pytest_mmm.plugin.sharing import compute_once
from pytest_mmm.policy.parsing import anchored
from pytest_mmm.policy.tables import Policy


def locate_all(patterns: Iterable[str | os.PathLike[str]], folder: Path) -> list[Location]:
    found = []
    for pattern in (os.fspath(pattern) for pattern in patterns):
        if not pattern:
            raise PolicyError("A trace's path is empty.", "Is a variable in the command unset?")
        found += locate(anchored(pattern, folder))
    return list(dict.fromkeys(found))


def require_exists(location: Location) -> None:
    if not is_remote(location.parts[0]) and not Path(location.parts[0]).exists():
        raise TraceError(
            f"{location.label} does not exist.", "Check the path, or fit the model first."
        )


@dataclass(frozen=True)
class Target:
    """A Location or a user's object, under the name that reports and test ids give it."""

    source: object = field(compare=False)
    name: str

    @property
    def info(self) -> TraceInfo:
        return TraceInfo(self.name, identify(self.source).source)


class Sources:
    def __init__(self, policy: Policy, shared_folder: Path | None) -> None:
        self._policy, self._folder = policy, shared_folder
        self._names: dict[Location, str] = {}
        self._loaded = Memo()
        self._open: list[Trace] = []
        # An object is known by its id, which is its own only while it lives.
        self._kept: list[object] = []

    def located(self, locations: Sequence[Location]) -> list[Target]:
        for location, name in distinct_names(locations).items():
            if location not in self._names:
                self._names[location] = location.label if name in self._names.values() else name
        return [Target(location, self._names[location]) for location in locations]

    def load(self, target: Target) -> Trace:
        source = target.source

        def load() -> Trace:
            self._kept.append(source)
            trace = load_trace(source, self._policy)
            if not isinstance(source, Trace):
                self._open.append(trace)
            trace.name = target.name
            if self._folder and isinstance(source, Location):
                trace.memo.share = partial(compute_once, self._folder, source.parts)
            return trace

        return self._loaded.get(source if isinstance(source, Location) else id(source), load)

    def close(self) -> None:
        for trace in self._open:
            trace.close()


def baseline_for(template: str, name: str, several: bool) -> str:
    """With several traces, each has its own snapshot. One accepted trace stands for them all."""
    path, safe = Path(template), re.sub(r'[\\:*?"<>|]', "_", name).replace("/", "--")
    if "{name}" in template:
        return template.replace("{name}", safe)
    if is_remote(template):
        return template
    if path.suffix.lower() == ".json":
        return str(path.with_suffix(f".{safe}{path.suffix}")) if several else template
    return template if _is_trace(path) else str(path / f"{safe}.json")


def _is_trace(path: Path) -> bool:
    if not path.is_dir():
        return path.exists() or bool(path.suffix) or "*" in path.name
    try:
        load_trace(path).close()
    except MmmError:
        return any(path.glob("*.csv"))
    return True
