"""Hands a path, a URL or an object to the reader that knows it, or says why none does."""

from __future__ import annotations

import os
from contextlib import suppress
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from types import ModuleType

from pytest_mmm.conventions import conventions
from pytest_mmm.errors import TraceError, describe, quietly
from pytest_mmm.files import is_in_mlflow, is_remote
from pytest_mmm.io import mlflow
from pytest_mmm.io.base import Fit, Scratch, Stored, unreadable
from pytest_mmm.io.locations import Location, locate_one, split_query
from pytest_mmm.io.stamps import stamp
from pytest_mmm.registry import manager

LFS_POINTER = b"version https://git-lfs"


class UnknownFormat(TraceError):
    """No reader takes the file or folder for one of its own."""


def optional(module: str, extra: str, need: str) -> ModuleType:
    try:
        with quietly():
            return import_module(module)
    except ImportError:
        cause = f"{need}, which needs the package {module.partition('.')[0]}."
        raise TraceError(cause, f"Install the extra: pip install 'pytest-mmm[{extra}]'") from None


def _copy(fsspec: ModuleType, url: str, folder: Path) -> Path:
    copy = folder / Path(split_query(url)[0]).name
    system, path = fsspec.core.url_to_fs(url)
    # A web server can't be relied on to list a folder.
    if not url.startswith("http") and system.isdir(path):
        system.get(path, str(copy), recursive=True)
    else:
        system.get_file(path, str(copy))
    return copy


def _copy_companions(fsspec: ModuleType, url: str, folder: Path) -> None:
    """Those that can be had. The library's reader says what it lacks without the others."""
    address, query = split_query(url)
    parent, _, name = address.rpartition("/")
    for companion in (each for known in conventions() for each in known.companions.get(name, ())):
        with suppress(Exception):
            _copy(fsspec, f"{parent}/{companion}{query}", folder)


def fetch(location: Location) -> Stored:
    """The location's files on this machine: themselves, or copies of remote ones."""
    label = location.label
    if not is_remote(location.parts[0]):
        location.require_exists()
        return Stored(tuple(map(Path, location.parts)), label)
    if is_in_mlflow(uri := location.parts[0]):
        package, scratch = optional("mlflow", "mlflow", f"{label} is in MLflow"), Scratch()
        with quietly():
            return Stored((mlflow.copy(package, uri, scratch.path),), label, (scratch,))
    fsspec = optional("fsspec", "remote", f"{label} is remote")
    if label.startswith("http") and label.endswith(("/", ".zarr")):
        raise TraceError(
            f"{label} is a folder on a web server.", "Serve one file, or download the folder."
        )
    scratch, copies = Scratch(), []
    for url in location.parts:
        try:
            copies.append(_copy(fsspec, url, scratch.path))
        except ImportError as fault:
            cause = f"{label} needs another package ({describe(fault)})."
            raise TraceError(cause, "Install fsspec's package for that store.") from None
        except Exception as fault:  # Each file system has its own errors.
            # Their text may quote the URL, and with it a password or a signature.
            cause = f"{label} can't be fetched ({type(fault).__name__})."
            raise TraceError(cause, "Check the address and your credentials.") from None
        _copy_companions(fsspec, url, scratch.path)
    return Stored(tuple(copies), label, (scratch,))


def refuse_usual_mistakes(source: Stored) -> None:
    head, label = source.head, source.label
    if source.path.is_dir():
        return
    if not head:
        raise TraceError(f"{label} is empty.", "The save or the download failed: do it again.")
    if head.startswith(LFS_POINTER):
        raise TraceError(f"{label} is a Git LFS pointer, not the file.", "Run: git lfs pull")
    if head[:2] in (b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05") or (
        source.path.suffix.lower() in (".pkl", ".pickle", ".joblib")
    ):
        exports = ["idata.to_netcdf('fit.nc')", *(c.export for c in conventions() if c.export)]
        raise TraceError(
            f"{label} is a pickle, which runs code when loaded, so it is never opened.",
            f"Load it where you trust it, and export it: {', or '.join(exports)}.",
        )


def open_stored(source: Stored) -> Fit:
    try:
        refuse_usual_mistakes(source)
        fit: Fit | None = manager().hook.mmm_read(source=source)
    except OSError as fault:
        raise unreadable(source.label, fault) from None
    if fit is None:
        kind = "a zip archive" if source.head.startswith(b"PK") else "not of a known kind"
        *most, last = "NetCDF", "Zarr", *(c.file_format for c in conventions() if c.file_format)
        raise UnknownFormat(f"{source.label} is {kind}.", f"Give {', '.join(most)} or {last}.")
    return fit


def open_fit(source: object) -> Fit:
    if isinstance(source, Fit):
        return replace(source, close=lambda: None)  # It is its owner's to close.
    if isinstance(source, str | os.PathLike):
        source = locate_one(os.fspath(source))
    if isinstance(source, Location):
        stored = fetch(source)
        opened = open_stored(stored)
        return replace(opened, stamps=stamp(opened.files or stored.paths))
    fit: Fit | None = manager().hook.mmm_read(source=source)
    if fit is None:
        raise TraceError(
            f"A {type(source).__name__} is not a fit.",
            "Give a path, an InferenceData, a DataTree or a fitted model.",
        )
    return fit
