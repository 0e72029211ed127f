"""Where each trace's baseline is, and which of a fleet's baselines have lost their trace."""

from __future__ import annotations

import glob
import os
import re
from collections import Counter
from collections.abc import Collection, Iterable
from functools import cache, partial
from pathlib import Path

from pytest_mmm.engine.policies import Home
from pytest_mmm.engine.traces import Target
from pytest_mmm.errors import MmmError, PolicyError
from pytest_mmm.files import anchored, is_remote, shorten
from pytest_mmm.groups.base import BaselineSource
from pytest_mmm.io.opening import UnknownFormat, open_fit
from pytest_mmm.outputs import BASELINE, is_ours

NAME = "{name}"


def is_snapshot(path: str) -> bool:
    return not is_remote(path) and Path(path).suffix.lower() == ".json"


def as_glob(template: str) -> str:
    return "*".join(map(glob.escape, template.split(NAME)))


def _is_trace(path: Path) -> bool:
    if not path.is_dir():
        return path.exists() or bool(path.suffix) or "*" in path.name
    try:
        open_fit(path).close()
    except UnknownFormat:
        return False
    except MmmError:
        return True  # A damaged one. The comparison says what is wrong with it.
    return True


class Baselines:
    """Finds each trace's own in what the user gave: a file, a folder, a `{name}` or a fit."""

    def __init__(self, given: object, update: bool, accept: str | None) -> None:
        """`given` takes the place of each policy's own baseline."""
        self._given, self._update = given, update
        self._source = partial(BaselineSource, update=update, accept=accept)
        self._is_trace = cache(_is_trace)
        self._targets: dict[Target, None] = {}
        self._peers: dict[Home, Counter[Home]] = {}

    def add(self, target: Target) -> None:
        """Where a trace's baseline is depends on which others the run has."""
        self._targets[target] = None
        self._peers.clear()

    def given(self, home: Home) -> object:
        return home.policy.baseline if self._given is None else self._given

    def to_update(self, home: Home) -> BaselineSource | None:
        if not self._update:
            return None
        if (given := self.given(home)) is None:
            remedy = "Add --mmm-baseline=baseline.json."
            raise PolicyError("Updating the baseline needs a path to write to.", remedy)
        return self._named(given, "fit", several=False)

    def of(self, target: Target) -> BaselineSource | None:
        if (given := self.given(target.home)) is None:
            return None
        return self._named(given, self._name(target), self._is_one_of_several(target))

    def claimed(self, targets: Iterable[Target]) -> tuple[list[str], list[str]]:
        """The paths of these traces' baselines, and the templates of those that are a fleet's."""
        paths, fleets = [], []
        for target in targets:
            if target.source is None or (baseline := self.of(target)) is None:
                continue
            several = self._is_one_of_several(target)
            if template := self._template(self.given(target.home), several):
                paths.append(str(baseline.path or baseline.fit))
                if several or target.is_globbed:
                    fleets.append(template)
        return list(dict.fromkeys(paths)), list(dict.fromkeys(fleets))

    def _sharing(self, home: Home) -> Counter[Home]:
        """By policy, the number of traces that are given the same baseline as `home`'s."""
        if home not in self._peers:
            self._peers[home] = Counter(
                other.home
                for other in self._targets
                if self._given is not None or other.home.policy.baseline == home.policy.baseline
            )
        return self._peers[home]

    def _name(self, target: Target) -> str:
        is_private = self._sharing(target.home).keys() <= {target.home}
        return target.own_name if is_private else target.name

    def _is_one_of_several(self, target: Target) -> bool:
        if target.has_siblings or self._sharing(target.home).total() > 1:
            return True
        if not target.is_globbed:
            return False
        # The last of a fleet still has the baseline that it had among the others.
        own = self._named(self.given(target.home), self._name(target), several=True).path
        return own is not None and own.exists()

    def _template(self, given: object, several: bool) -> str | None:
        """The path, with NAME in it where each trace has its own. None for a fit in memory."""
        if not isinstance(given, str | os.PathLike):
            return None
        text = os.fspath(given)
        if is_remote(text):
            return text
        path = Path(anchored(text, Path.cwd()))
        if NAME in text or (is_snapshot(text) and not several):
            return str(path)
        if is_snapshot(text):
            return str(path.with_suffix(f".{NAME}{path.suffix}"))
        return str(path if self._is_trace(path) else path / f"{NAME}.json")

    def _named(self, given: object, name: str, several: bool) -> BaselineSource:
        if (template := self._template(given, several)) is None:
            return self._source(fit=given)
        path = template.replace(NAME, re.sub(r'[\\:*?"<>|]', "_", name).replace("/", "--"))
        return self._source(path=Path(path)) if is_snapshot(path) else self._source(fit=path)


def require_snapshot(baseline: BaselineSource) -> Path:
    if baseline.path is None:
        what = shorten(Path(baseline.fit)) if isinstance(baseline.fit, str) else "a fit"
        cause = f"A baseline is written only as a .json file, so this won't overwrite {what}."
        raise PolicyError(cause, "Give the baseline a .json path, or a folder.")
    return baseline.path


def unclaimed(template: str, claimed: Collection[str]) -> list[str]:
    """The baselines that fit the template and belong to no trace of the run."""
    if NAME not in template or is_remote(template):
        return []
    found = glob.glob(as_glob(template))  # noqa: PTH207
    return [
        shorten(Path(path))
        for path in sorted(set(found) - set(claimed))
        if not is_snapshot(path) or is_ours(Path(path), BASELINE)
    ]
