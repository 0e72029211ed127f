"""The variables of a NetCDF-4 group, straight from HDF5.

h5netcdf takes milliseconds to open each variable, and again for each read. This covers the groups
that ArviZ and xarray write, by netcdf-c's rules, and says where a group is of another kind.
"""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any, NamedTuple

import h5py
import numpy as np
from h5py import h5a, h5d, h5o, h5s
from numpy.typing import NDArray

from pytest_mmm.errors import TraceError
from pytest_mmm.io.chunks import inflate, is_deflated
from pytest_mmm.io.tiling import Source

# Under this many values, threads cost more than they save in inflating an array.
_LARGE = 500_000
_DIMENSION, _DIMENSIONS = "_Netcdf4Dimid", "_Netcdf4Coordinates"
_BOOKKEEPING = {_DIMENSION, _DIMENSIONS, "_NCProperties", "_nc3_strict"}
_BOOKKEEPING |= {"CLASS", "NAME", "DIMENSION_LIST", "REFERENCE_LIST"}
_NO_VARIABLE = b"This is a netCDF dimension but not a netCDF variable"
_RENAMED = "_nc4_non_coord_"
_MEMORY_TYPES: dict[type, Any] = {
    np.int64: h5py.h5t.NATIVE_INT64,
    np.float64: h5py.h5t.NATIVE_DOUBLE,
}


class Unusual(Exception):
    """The group has unnamed or growing dimensions, or types of its own."""


class Variable(NamedTuple):
    source: Source
    attrs: dict[str, Any]
    is_chunked: bool


def require_open(handle: object, label: str) -> None:
    """An HDF5 object is false once its file is closed."""
    if not handle:
        raise TraceError(
            f"{label} has been closed.", "Read it inside its `with`, or load it again."
        )


def open_file(path: os.PathLike[str] | str) -> h5py.File:
    access = h5py.h5p.create(h5py.h5p.FILE_ACCESS)
    # A tile takes a few kilobytes from each draw, and by default HDF5 reads 64 for each.
    access.set_sieve_buf_size(4096)
    # Every array stays open, and each would keep megabytes of chunks.
    access.set_cache(0, 0, 0, 1.0)
    return h5py.File(h5py.h5f.open(os.fsencode(path), h5py.h5f.ACC_RDONLY, access))


def version_of(file: h5py.File) -> str:
    """Differs between any two files, and after any write."""
    now = os.fstat(file.id.get_vfd_handle())
    return f"{now.st_dev} {now.st_ino} {now.st_size} {now.st_mtime_ns} {now.st_ctime_ns}"


def arrays_in(group: h5py.Group) -> dict[str, h5d.DatasetID]:
    members = ((name.decode(), h5o.open(group.id, name)) for name in group.id)
    return {name: member for name, member in members if isinstance(member, h5d.DatasetID)}


def _attribute_names(owner: Any) -> list[str]:
    names: list[bytes] = []
    h5a.iterate(owner, names.append)
    return [name.decode() for name in names]


def _numbers(owner: Any, name: str, dtype: type[Any], count: int) -> list[Any]:
    attribute = h5a.open(owner, name.encode())
    if attribute.get_space().get_simple_extent_npoints() != count:
        raise Unusual
    values: NDArray[Any] = np.empty(count, dtype)
    attribute.read(values, _MEMORY_TYPES[dtype])
    numbers: list[Any] = values.tolist()
    return numbers


def _plain(value: Any) -> Any:
    """Text as str, and a list of one as its item."""
    if isinstance(value, h5py.Empty):
        return "" if value.dtype.kind == "S" else np.array([], value.dtype)
    if isinstance(value, np.ndarray) and value.dtype.kind in "SO":
        value = [_plain(item) for item in value.flat]
    if isinstance(value, np.ndarray | list) and len(value) == 1:
        return value[0]
    return value.decode(errors="surrogateescape") if isinstance(value, bytes) else value


def attributes(owner: h5py.Group | h5py.Dataset) -> dict[str, Any]:
    stored = owner.attrs
    return {name: _plain(stored[name]) for name in stored if name not in _BOOKKEEPING}


def _reader(
    array: h5d.DatasetID, shape: tuple[int, ...], dtype: np.dtype[Any], label: str
) -> Callable[[tuple[Any, ...]], Any]:
    whole = [(0, size, 1) for size in shape]

    @cache
    def opened() -> tuple[h5py.Dataset, bool]:
        dataset = h5py.Dataset(array, readonly=True)
        return dataset, dataset.size >= _LARGE and is_deflated(dataset)

    def read(key: tuple[Any, ...]) -> Any:
        require_open(array, label)
        if dtype.kind == "O":
            return np.asarray(opened()[0].asstr("utf-8")[key], object)
        if all(isinstance(cut, slice) for cut in key):
            spans = [cut.indices(size) for cut, size in zip(key, shape, strict=True)]
            if spans == whole and math.prod(shape) < _LARGE:
                array.read(h5s.ALL, h5s.ALL, values := np.empty(shape, dtype))
                return values
            dataset, is_ours = opened()
            if is_ours and all(
                step == 1 and start < stop and start % chunk == 0
                for (start, stop, step), chunk in zip(spans, dataset.chunks, strict=True)
            ):
                return inflate(dataset, [slice(*span) for span in spans])
        return np.asarray(opened()[0][key])

    return read


class Group:
    """Holds its arrays open. Their values stay on disk."""

    def __init__(self, group: h5py.Group, label: str, parent: Group | None = None) -> None:
        self._label, self._prefix = label, f"{version_of(group.file)} {group.name}"
        self._arrays = arrays_in(group)
        self.shapes: dict[str, tuple[int, ...]] = {
            name: array.shape or () for name, array in self._arrays.items()
        }
        self._parent = parent

    def _dimensions(self) -> dict[int, tuple[str, int]]:
        """The name and size of each that is in scope, by its number."""
        found = self._parent._dimensions() if self._parent else {}
        for name, array in self._arrays.items():
            if h5a.exists(array, _DIMENSION.encode()) and h5a.exists(array, b"CLASS"):
                (number,) = _numbers(array, _DIMENSION, np.int64, 1)
                if number in found or len(self.shapes[name]) != 1:
                    raise Unusual
                found[number] = name, self.shapes[name][0]
        return found

    def variables(self) -> Iterator[Variable]:
        dimensions = self._dimensions()
        for name, array in self._arrays.items():
            shape, dtype, keys = self.shapes[name], array.dtype, _attribute_names(array)
            if "NAME" in keys and _NO_VARIABLE in h5py.Dataset(array).attrs["NAME"]:
                continue
            is_text = dtype.kind == "O" and h5py.check_string_dtype(dtype)
            if not (is_text or (dtype.kind in "iuf" and not dtype.metadata)):
                raise Unusual
            key = _DIMENSIONS if _DIMENSIONS in keys or "CLASS" not in keys else _DIMENSION
            if shape and key not in keys:
                raise Unusual
            numbers = _numbers(array, key, np.int64, len(shape)) if shape else []
            own = [dimensions.get(number, ("", -1)) for number in numbers]
            if tuple(size for _, size in own) != shape:
                raise Unusual
            layout = array.get_create_plist()
            is_chunked = layout.get_layout() == h5d.CHUNKED
            source = Source(
                name.removeprefix(_RENAMED),
                tuple(dim for dim, _ in own),
                shape,
                dtype,
                layout.get_chunk() if is_chunked else (1,) * len(shape),
                _reader(array, shape, dtype, self._label),
                f"{self._prefix}/{name}",
            )
            yield Variable(source, _attributes_of(array, dtype, keys), is_chunked)


def _attributes_of(array: h5d.DatasetID, dtype: np.dtype[Any], keys: list[str]) -> dict[str, Any]:
    """Most arrays say only that NaN stands for a missing value, which needs no decoding."""
    own = [key for key in keys if key not in _BOOKKEEPING]
    is_filled = own == ["_FillValue"] and dtype.kind == "f"
    if not own or (is_filled and math.isnan(_numbers(array, own[0], np.float64, 1)[0])):
        return {}
    return attributes(h5py.Dataset(array))
