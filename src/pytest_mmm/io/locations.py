"""Expands what users type into the traces that it names, and gives each a distinct name."""

from __future__ import annotations

import glob
import os
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path, PurePath

from pytest_mmm.conventions import conventions
from pytest_mmm.errors import TraceError
from pytest_mmm.files import anchored, is_in_mlflow, is_remote, shorten
from pytest_mmm.text import listing

_SUFFIXES = (".nc", ".nc4", ".netcdf", ".h5", ".zarr")
_WILDCARD = re.compile(r"[*?\[]")


def split_query(url: str) -> tuple[str, str]:
    """The address and its query. Off the web, a `?` with no `key=` after it is a wildcard."""
    on_web = re.search(r"(?i)(^|::)https?://", url)
    query = re.search(r"[?#].*" if on_web else r"\?[\w.-]+=.*", url, re.DOTALL)
    return (url[: query.start()], query[0]) if query else (url, "")


@dataclass(frozen=True)
class Location:
    """One trace: a path or URL, or one for each chain of a run."""

    parts: tuple[str, ...]

    @property
    def label(self) -> str:
        """For messages and reports: short, and free of credentials."""
        parts = [split_query(part)[0] if is_remote(part) else part for part in self.parts]
        where = parts[0]
        if len(parts) > 1:
            where = os.path.commonprefix(parts) + "*" + PurePath(where).suffix  # noqa: RUF071
        if is_remote(where):
            return re.sub(r"(?<=://)[^/]*@", "", where)
        return shorten(Path(where))

    @property
    def exists(self) -> bool:
        """A remote one is taken to, until it is fetched."""
        return all(is_remote(p) or Path(p).is_file() or Path(p).is_dir() for p in self.parts)

    def require_exists(self) -> None:
        if not self.exists:
            cause = f"{self.label} does not exist."
            raise TraceError(cause, "Check the path, or fit the model first.")


def _remote_matches(pattern: str) -> list[str]:
    address, query = split_query(pattern)
    try:
        system, path = import_module("fsspec").core.url_to_fs(address)
        # Brackets in the name of a real file are not a pattern.
        if "*" not in path and system.exists(path + query):
            return [pattern]
        if not address.endswith(path):
            return [system.unstrip_protocol(match) + query for match in system.glob(path)]
        # What comes before the path may hold the host and the user.
        return [address.removesuffix(path) + match + query for match in system.glob(path)]
    except ImportError:
        return [pattern]  # Fetching it names what to install.
    except Exception as fault:  # Each file system has its own errors.
        cause = f"{Location((pattern,)).label} can't be listed ({type(fault).__name__})."
        raise TraceError(cause, "Check the address and your credentials.") from None


def locate(pattern: str) -> list[Location]:
    """The traces that a path, URL or glob names. A folder's matching chains are one run."""
    if is_in_mlflow(pattern):
        return [Location((pattern,))]
    if is_remote(pattern):
        # An IPv6 host is written in brackets.
        if not _WILDCARD.search(re.sub(r"://([^/]*@)?\[[^/]*", "", split_query(pattern)[0])):
            return [Location((pattern,))]
        matches = _remote_matches(pattern)
    else:
        path = Path(os.path.normpath(anchored(pattern, Path.cwd())))
        # Brackets in the name of a real folder are not a pattern.
        root = next(folder for folder in (path, *path.parents) if os.path.lexists(folder))
        rest = str(path.relative_to(root))
        if not _WILDCARD.search(rest):
            return [Location((str(path),))]
        matches = [str(root / m) for m in glob.glob(rest, root_dir=root, recursive=True)]  # noqa: PTH207
    if not matches:
        cause = f"{Location((pattern,)).label} matches nothing."
        raise TraceError(cause, "Check the pattern, or fit the models first.")
    runs: dict[str, list[str]] = {}
    chain_suffixes = tuple(c.chain_suffix for c in conventions() if c.chain_suffix)
    for match in sorted(matches):
        address = split_query(match)[0] if is_remote(match) else match
        is_chain = address.lower().endswith(chain_suffixes)
        runs.setdefault(f"{PurePath(address).parent}/*" if is_chain else match, []).append(match)
    return [Location(tuple(parts)) for parts in runs.values()]


def locate_one(pattern: str) -> Location:
    found = locate(pattern)
    if len(found) > 1:
        labels = listing([location.label for location in found])
        cause = f"{Location((pattern,)).label} names several traces: {labels}."
        raise TraceError(cause, "Give one here.")
    return found[0]


def _stem(name: str) -> str:
    suffixes = (*_SUFFIXES, *(suffix for known in conventions() for suffix in known.suffixes))
    return re.sub(rf"(?i)(?<=.)({'|'.join(map(re.escape, suffixes))})?(\.gz)?$", "", name)


def _ever_longer_names(location: Location) -> list[str]:
    if model := re.match(r"models:/+(([^/@]+).*)", location.label):
        return [model[2], model[1]]  # So that a new version keeps its baseline and waivers.
    path = PurePath(location.label if is_remote(location.parts[0]) else location.parts[0])
    parts = [part for part in path.parts if part != path.anchor]
    # A run of several files goes by its folder.
    short = parts[:-1] if len(location.parts) > 1 else [*parts[:-1], _stem(path.name)]
    return ["/".join(p[-depth:]) for depth in range(1, len(parts) + 1) for p in (short, parts)]


def distinct_names(locations: Sequence[Location]) -> dict[Location, str]:
    """Each file's stem, with as much more of its path as tells it from the others."""
    options = {location: _ever_longer_names(location) or ["trace"] for location in locations}
    claims = Counter(name for names in options.values() for name in set(names))
    return {
        location: next((name for name in names if claims[name] == 1), f"{names[0]}-{index}")
        for index, (location, names) in enumerate(options.items(), start=1)
    }
