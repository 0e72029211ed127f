"""NetCDF files, as ArviZ saves them, and any readable file inside gzip."""

from __future__ import annotations

import errno
import os
from contextlib import ExitStack

import h5py
import xarray as xr
from isal import igzip

from pytest_mmm.errors import TraceError
from pytest_mmm.files import MEGABYTE
from pytest_mmm.hooks import hookimpl
from pytest_mmm.io.base import (
    Fit,
    LazyGroups,
    Scratch,
    Stored,
    grouped_file,
    reading,
    require_open,
    require_size,
)
from pytest_mmm.io.chunks import with_parallel_reads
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
    access = h5py.h5p.create(h5py.h5p.FILE_ACCESS)
    # A tile takes a few kilobytes from each draw, and by default HDF5 reads 64 for each.
    access.set_sieve_buf_size(4096)
    try:
        return h5py.File(h5py.h5f.open(os.fsencode(source.path), h5py.h5f.ACC_RDONLY, access))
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


def _open_hdf5(source: Stored) -> Fit:
    with reading(source.label, KIND), ExitStack() as opened:
        file = opened.enter_context(_open_file(source))
        if file.mode != "r":  # Within one process, HDF5 shares the writer's handle.
            raise _being_written(source.label)
        groups = {name: item for name, item in file.items() if isinstance(item, h5py.Group)}
        shapes = {
            str(item.name): item.shape or ()
            for group in (file, *groups.values())
            for item in group.values()
            if isinstance(item, h5py.Dataset)
        }
        require_size(source.label, shapes)
        fit = grouped_file(source, KIND, groups, engine="h5netcdf", phony_dims="access")
        opened.callback(fit.close)

        def open_group(name: str) -> xr.Dataset:
            require_open(file, source.label)
            with reading(source.label, KIND):
                return with_parallel_reads(fit.groups[name], groups.get(name, file))

        return Fit(LazyGroups(fit.groups, open_group), fit.attrs, opened.pop_all().close)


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
        return grouped_file(source, KIND, [], engine="scipy", mmap=False)
    return None
