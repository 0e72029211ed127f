"""Where each trace's baseline is, and which of a fleet's baselines have lost their trace."""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Collection
from functools import cache, partial
from pathlib import Path

from pytest_mmm.errors import MmmError, PolicyError
from pytest_mmm.files import anchored, is_remote, shorten
from pytest_mmm.groups.base import BaselineSource
from pytest_mmm.io.opening import UnknownFormat, open_fit
from pytest_mmm.outputs import BASELINE, is_ours

NAME = "{name}"


def is_snapshot(path: str) -> bool:
    return not is_remote(path) and Path(path).suffix.lower() == ".json"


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

    def __init__(self, update: bool, accept: str | None) -> None:
        self._source = partial(BaselineSource, update=update, accept=accept)
        self._is_trace = cache(_is_trace)

    def template(self, given: object, several: bool) -> str | None:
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

    def of(self, given: object, name: str, several: bool) -> BaselineSource:
        if (template := self.template(given, several)) is None:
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
    found = glob.glob("*".join(map(glob.escape, template.split(NAME))))  # noqa: PTH207
    return [
        shorten(Path(path))
        for path in sorted(set(found) - set(claimed))
        if not is_snapshot(path) or is_ours(Path(path), BASELINE)
    ]
