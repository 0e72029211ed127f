"""What every reader takes and gives, and the limits on size that all of them keep."""

from __future__ import annotations

import math
import shutil
import tempfile
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd
import xarray as xr

from pytest_mmm.errors import MmmError, TraceError, describe, quietly

MAX_DIMENSION = 10_000_000
MAX_VALUES = 20_000_000_000
MAX_VARIABLES = 100_000
SAVE_AGAIN = "Copy or save it again."


class Scratch:
    """A temporary folder that lasts as long as something refers to it."""

    def __init__(self) -> None:
        self.path = Path(tempfile.mkdtemp(prefix="pytest-mmm-"))
        weakref.finalize(self, shutil.rmtree, self.path, ignore_errors=True)


@dataclass(frozen=True)
class Stored:
    """A local file or folder, or the several files of one run. `label` is for messages."""

    paths: tuple[Path, ...]
    label: str
    scratch: tuple[Scratch, ...] = ()

    @property
    def path(self) -> Path:
        """The file or folder, or the first of several files."""
        return self.paths[0]

    @cached_property
    def head(self) -> bytes:
        """The file's first kilobyte; nothing for a folder."""
        return b"" if self.path.is_dir() else first_bytes(self.path)


def first_bytes(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(1024)


class LazyGroups(Mapping[str, xr.Dataset]):
    """Groups that are opened when first asked for."""

    def __init__(self, names: Iterable[str], open_group: Callable[[str], xr.Dataset]) -> None:
        self._names, self._open_group = list(names), open_group
        self._opened: dict[str, xr.Dataset] = {}

    def __getitem__(self, name: str) -> xr.Dataset:
        if name not in self._opened:
            if name not in self._names:
                raise KeyError(name)
            self._opened[name] = self._open_group(name)
        return self._opened[name]

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


@dataclass(frozen=True)
class Fit:
    """Groups named as ArviZ names them, and the root's attributes."""

    groups: Mapping[str, xr.Dataset]
    attrs: Mapping[Any, Any] = field(default_factory=dict)
    close: Callable[[], None] = field(default=lambda: None, repr=False)
    files: tuple[Path, ...] = field(default=(), repr=False)
    """Those that it was read from, where its folder may hold others too."""
    stamps: Mapping[str, str] = field(default_factory=dict, repr=False)

    def group(self, name: str) -> xr.Dataset:
        """The group, or an empty one."""
        return self.groups[name] if name in self.groups else xr.Dataset()


def unreadable(label: str, fault: OSError) -> TraceError:
    # Windows denies access to a file that another program has open for writing.
    return TraceError(
        f"{label} can't be read: {fault.strerror}.",
        "Check its permissions, and that no program has it open for writing.",
    )


@contextmanager
def reading(label: str, kind: str) -> Iterator[None]:
    """Name the file, whichever error the library that decodes it raises."""
    try:
        with quietly():
            yield
    except MmmError:
        raise
    except PermissionError as fault:
        raise unreadable(label, fault) from None
    except Exception as fault:
        cause = f"{label} is a damaged or incomplete {kind} ({describe(fault)})."
        raise TraceError(cause, SAVE_AGAIN) from None


def require_size(label: str, shapes: Mapping[str, Sequence[int]]) -> None:
    """Refuse what a file declares before anything is allocated for it."""
    remedy = "Save the fit without its largest variables."
    if len(shapes) > MAX_VARIABLES:
        cause = f"{label} declares {len(shapes):,} variables; the limit is {MAX_VARIABLES:,}."
        raise TraceError(cause, remedy)
    for name, shape in shapes.items():
        if max(shape, default=0) > MAX_DIMENSION or math.prod(shape) > MAX_VALUES:
            raise TraceError(
                f"{label} declares {name} with shape {tuple(shape)}; the limits are "
                f"{MAX_DIMENSION:,} along a dimension and {MAX_VALUES:,} values.",
                remedy,
            )


def lone_group(data: xr.Dataset) -> str | None:
    """What draws are that were saved outside any group. None where there are no draws."""
    shapes = (set(data.variables[name].dims) for name in data.data_vars)
    drawn = [dims for dims in shapes if dims & {"draw", "sample"}]
    dated = {dim for dim, index in data.indexes.items() if isinstance(index, pd.DatetimeIndex)}
    if not drawn:
        return None
    # Every model has some parameter that doesn't vary by date.
    return "predictions" if all(dated & dims for dims in drawn) else "posterior"


def opened_by_xarray(source: Stored, group: str | None, **options: Any) -> xr.Dataset:
    return xr.open_dataset(source.path, group=group, cache=False, decode_timedelta=False, **options)


def grouped_file(
    source: Stored, kind: str, names: Iterable[str], read: Callable[[str | None], xr.Dataset]
) -> Fit:
    """A Fit over a file's groups. `read` opens one by name, and the root for None."""

    def open_group(name: str | None) -> xr.Dataset:
        with reading(source.label, kind):
            return read(name)

    root = open_group(None)
    opened = [root]

    def child(name: str) -> xr.Dataset:
        opened.append(data := open_group(name))
        # A DataTree stores the labels that its groups share once, in the root.
        shared = [d for d in data.dims if d not in data.coords and d in root.coords]
        return data.assign_coords({dim: root[dim] for dim in shared}) if shared else data

    def close() -> None:
        for data in opened:
            data.close()

    groups = list(names)
    if not groups and (name := lone_group(root)):
        return Fit({name: root.copy()}, root.attrs, close)
    return Fit(LazyGroups(groups, child), root.attrs, close)
