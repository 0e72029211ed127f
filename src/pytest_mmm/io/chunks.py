"""Inflates an HDF5 array's gzip chunks on several threads. h5py does it under one lock."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

import h5py
import numpy as np
import xarray as xr
from isal import isal_zlib
from numpy.typing import NDArray

from pytest_mmm.files import MEGABYTE
from pytest_mmm.io.base import require_open
from pytest_mmm.io.lazy import Read, lazy_array
from pytest_mmm.workers import in_parallel

_LARGE = 500_000


def _is_deflated(dataset: h5py.Dataset) -> bool:
    """Gzip, after an optional shuffle, with no other filter and every chunk written."""
    if dataset.compression != "gzip" or dataset.dtype.kind != "f":
        return False
    properties = dataset.id.get_create_plist()
    filters = [properties.get_filter(i)[0] for i in range(properties.get_nfilters())]
    chunks = np.prod(
        [-(-size // step) for size, step in zip(dataset.shape, dataset.chunks, strict=True)]
    )
    usual = filters in (
        [h5py.h5z.FILTER_DEFLATE],
        [h5py.h5z.FILTER_SHUFFLE, h5py.h5z.FILTER_DEFLATE],
    )
    return bool(usual and dataset.id.get_num_chunks() == chunks)


def _inflate(dataset: h5py.Dataset, box: Sequence[slice]) -> NDArray[Any]:
    """A box that starts at the corner of a chunk."""
    shape, dtype, shuffled = dataset.chunks, dataset.dtype, dataset.shuffle
    size = int(np.prod(shape)) * dtype.itemsize
    out = np.empty([cut.stop - cut.start for cut in box], dtype)

    def inflate(stored: list[tuple[Any, ...]]) -> None:
        for corner, skipped, raw in stored:
            # HDF5 marks each filter that it skipped for a chunk with a bit.
            if not skipped >> shuffled & 1:
                raw = isal_zlib.decompressobj().decompress(raw, size + 1)
            values = np.frombuffer(raw, np.uint8)
            if shuffled and not skipped & 1:
                values = np.stack(list(values.reshape(dtype.itemsize, -1)), axis=1)
            place = out[
                tuple(
                    slice(at - cut.start, at - cut.start + n)
                    for at, cut, n in zip(corner, box, shape, strict=True)
                )
            ]
            place[:] = values.view(dtype).reshape(shape)[tuple(map(slice, place.shape))]

    corners = itertools.product(
        *(range(c.start, c.stop, n) for c, n in zip(box, shape, strict=True))
    )
    chunks = ((corner, *dataset.id.read_direct_chunk(corner)) for corner in corners)
    jobs = iter(lambda: list(itertools.islice(chunks, max(1, MEGABYTE // size))), [])
    for _ in in_parallel(inflate, jobs, ahead=2):
        pass
    return out


def _reader(dataset: h5py.Dataset) -> Read:
    def read(key: tuple[Any, ...]) -> Any:
        require_open(dataset, "The trace")
        if all(isinstance(cut, slice) for cut in key):
            box = [slice(*cut.indices(size)) for cut, size in zip(key, dataset.shape, strict=True)]
            if all(
                c.step == 1 and c.start < c.stop and c.start % n == 0
                for c, n in zip(box, dataset.chunks, strict=True)
            ):
                return _inflate(dataset, box)
        return dataset[key]

    return read


def with_parallel_reads(data: xr.Dataset, group: h5py.Group) -> xr.Dataset:
    """Large arrays that xarray would hand over as stored are read here instead."""
    for name, variable in list(data.variables.items()):
        encoding = variable.encoding
        if variable.size < _LARGE or name in data.coords or not encoding.get("zlib"):
            continue
        decoded = {"scale_factor", "add_offset", "missing_value"} & encoding.keys()
        as_stored = not decoded and np.isnan(encoding.get("_FillValue", np.nan))
        dataset = group[name]
        if (
            as_stored
            and (dataset.shape, dataset.dtype) == (variable.shape, variable.dtype)
            and _is_deflated(dataset)
        ):
            array = lazy_array(dataset.shape, dataset.dtype, _reader(dataset))
            data[name] = xr.Variable(variable.dims, array, variable.attrs, encoding)
    return data
