"""NetCDF files, as ArviZ saves them, and any readable file inside gzip."""

from __future__ import annotations

import gzip

import h5py

from pytest_mmm.errors import TraceError
from pytest_mmm.files import MEGABYTE
from pytest_mmm.hooks import hookimpl
from pytest_mmm.readers.base import Fit, Scratch, Stored, grouped_file, reading, require_size
from pytest_mmm.readers.opening import open_stored

KIND = "NetCDF file"
MAX_INFLATED_GB = 64
MAX_INFLATION = 500


def _group_names(source: Stored) -> list[str]:
    with reading(source.label, KIND), h5py.File(source.path, "r") as file:
        groups = {name: item for name, item in file.items() if isinstance(item, h5py.Group)}
        shapes = {
            str(item.name): item.shape or ()
            for group in (file, *groups.values())
            for item in group.values()
            if isinstance(item, h5py.Dataset)
        }
    require_size(source.label, shapes)
    return list(groups)


def _inflate(source: Stored) -> Stored:
    if source.path.parent in [scratch.path / "inflated" for scratch in source.scratch]:
        raise TraceError(f"{source.label} is gzipped twice.", "Unpack it with gunzip.")
    scratch = Scratch()
    target = scratch.path / "inflated" / (source.path.name.removesuffix(".gz") or "trace")
    target.parent.mkdir()
    plausible = max(256 * MEGABYTE, MAX_INFLATION * source.path.stat().st_size)
    room = min(plausible, MAX_INFLATED_GB * 2**30)
    with reading(source.label, "gzip file"), gzip.open(source.path) as packed:
        with target.open("wb") as unpacked:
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
        names = _group_names(source)
        return grouped_file(source, KIND, names, engine="h5netcdf", phony_dims="access")
    if source.head.startswith(b"CDF"):
        return grouped_file(source, KIND, [], engine="scipy", mmap=False)
    return None
