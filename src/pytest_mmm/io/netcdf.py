"""NetCDF files, as ArviZ saves them, and any readable file inside gzip."""

from __future__ import annotations

import errno
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import Any

import h5py
import xarray as xr
from isal import igzip

from pytest_mmm.errors import TraceError
from pytest_mmm.files import MEGABYTE
from pytest_mmm.hooks import hookimpl
from pytest_mmm.io import hdf5
from pytest_mmm.io.base import (
    Fit,
    Scratch,
    Stored,
    grouped_file,
    opened_by_xarray,
    reading,
    require_size,
)
from pytest_mmm.io.lazy import lazy_source
from pytest_mmm.io.opening import open_stored

KIND = "NetCDF file"
MAX_INFLATED_GB = 64
MAX_INFLATION = 500
_NO_LOCKS = (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP)


def _being_written(label: str) -> TraceError:
    return TraceError(
        f"{label} is locked by a program that has it open for writing, so it may be unfinished.",
        "Wait for the save to end, or close the file in that program, and run again.",
    )


def _open_file(source: Stored) -> h5py.File:
    try:
        return hdf5.open_file(source.path)
    except OSError as fault:
        # HDF5 tells these apart only in its text.
        if "already open for write" in str(fault):
            raise TraceError(
                f"{source.label} is marked as open for writing: its save is under way or died.",
                "Wait for the save to end, or save the fit again.",
            ) from None
        if "unable to lock file" not in str(fault):
            raise
        if fault.errno in _NO_LOCKS:
            raise TraceError(
                f"{source.label} is on a file system that can't lock files.",
                "Copy it to a local disk, or set HDF5_USE_FILE_LOCKING=FALSE.",
            ) from None
        raise _being_written(source.label) from None


def _dataset(group: hdf5.Group, attrs: dict[str, Any], path: str) -> xr.Dataset:
    stored, coded = {}, {}
    for source, own, is_chunked in group.variables():
        is_text = source.dtype.kind == "O"
        encoding: dict[str, Any] = {"source": path, "dtype": str if is_text else source.dtype}
        if is_chunked:
            encoding["preferred_chunks"] = dict(zip(source.dims, source.chunks, strict=True))
        stored[source.name] = variable = xr.Variable(
            source.dims, lazy_source(source), own, encoding
        )
        if own or is_text or not source.dtype.isnative:
            coded[source.name] = variable
    # xarray decodes dates, flags and masks, and tells which variables are labels.
    named = [attrs, *(variable.attrs for variable in coded.values())]
    labels = {name for each in named for name in str(each.get("coordinates", "")).split()}
    coded |= {name: stored[name] for name in labels & stored.keys()}
    decoded, rest, coords = xr.conventions.decode_cf_variables(coded, attrs, decode_timedelta=False)
    data = xr.Dataset({**stored, **decoded}, attrs=rest)
    return data.set_coords(coords & stored.keys()) if coords else data


def _open_hdf5(source: Stored) -> Fit:
    with reading(source.label, KIND), ExitStack() as opened:
        file = opened.enter_context(_open_file(source))
        if file.mode != "r":  # Within one process, HDF5 shares the writer's handle.
            raise _being_written(source.label)
        root = hdf5.Group(file, source.label)
        names = [
            name for name in file if name not in root.shapes and isinstance(file[name], h5py.Group)
        ]
        groups = {None: root} | {name: hdf5.Group(file[name], source.label, root) for name in names}
        shapes = {
            f"/{f'{place}/' if place else ''}{name}": shape
            for place, group in groups.items()
            for name, shape in group.shapes.items()
        }
        require_size(source.label, shapes)

        def read(name: str | None) -> xr.Dataset:
            hdf5.require_open(file, source.label)
            try:
                return _dataset(groups[name], hdf5.attributes(file[name or "/"]), str(source.path))
            except hdf5.Unusual:
                return opened_by_xarray(source, name, engine="h5netcdf", phony_dims="access")

        fit = grouped_file(source, KIND, names, read)
        opened.callback(fit.close)
        return replace(fit, close=opened.pop_all().close)


def _inflate(source: Stored) -> Stored:
    if source.path.parent in [scratch.path / "inflated" for scratch in source.scratch]:
        raise TraceError(f"{source.label} is gzipped twice.", "Unpack it with gunzip.")
    scratch = Scratch()
    target = scratch.path / "inflated" / (source.path.name.removesuffix(".gz") or "trace")
    target.parent.mkdir()
    plausible = max(256 * MEGABYTE, MAX_INFLATION * source.path.stat().st_size)
    room = min(plausible, MAX_INFLATED_GB * 2**30)
    with (
        reading(source.label, "gzip file"),
        igzip.open(source.path) as packed,
        target.open("wb") as unpacked,
    ):
        while piece := packed.read(MEGABYTE):
            if unpacked.tell() > room:
                raise TraceError(
                    f"{source.label} inflates past the limit of {room // MEGABYTE:,} MB.",
                    "If it is a real trace, unpack it with gunzip.",
                )
            unpacked.write(piece)
    return Stored((target,), source.label, (*source.scratch, scratch))


@hookimpl
def mmm_read(source: object) -> Fit | None:
    if not isinstance(source, Stored):
        return None
    if source.head.startswith(b"\x1f\x8b"):
        return open_stored(_inflate(source))
    if source.head.startswith(b"\x89HDF"):
        return _open_hdf5(source)
    if source.head.startswith(b"CDF\x05"):
        cause = f"{source.label} is in NetCDF's CDF-5 format, which is not supported."
        raise TraceError(cause, "Save it with format='NETCDF4'.")
    if source.head.startswith(b"CDF"):
        return grouped_file(
            source, KIND, [], partial(opened_by_xarray, source, engine="scipy", mmap=False)
        )
    return None
