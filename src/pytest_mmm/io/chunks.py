"""Inflates an HDF5 array's gzip chunks on several threads. h5py does it under one lock."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import Any

import deflate
import h5py
import numpy as np
from numpy.typing import NDArray

from pytest_mmm.files import MEGABYTE
from pytest_mmm.workers import in_parallel


def is_deflated(dataset: h5py.Dataset) -> bool:
    """Gzip, after an optional shuffle, with no other filter and every chunk written."""
    if dataset.compression != "gzip" or dataset.dtype.kind != "f":
        return False
    properties = dataset.id.get_create_plist()
    filters = [properties.get_filter(i)[0] for i in range(properties.get_nfilters())]
    chunks = math.prod(
        -(-size // step) for size, step in zip(dataset.shape, dataset.chunks, strict=True)
    )
    usual = filters in (
        [h5py.h5z.FILTER_DEFLATE],
        [h5py.h5z.FILTER_SHUFFLE, h5py.h5z.FILTER_DEFLATE],
    )
    return bool(usual and dataset.id.get_num_chunks() == chunks)


def inflate(dataset: h5py.Dataset, box: Sequence[slice]) -> NDArray[Any]:
    """A box that starts at the corner of a chunk.

    The result's first two axes, a trace's chains and draws, are the innermost in memory. Chunks
    are longest along those, and R-hat wants them so.
    """
    shape, dtype, shuffled = dataset.chunks, dataset.dtype, dataset.shuffle
    size, extent = math.prod(shape) * dtype.itemsize, [cut.stop - cut.start for cut in box]
    inner = list(range(len(box))[:2])
    out = np.moveaxis(
        np.empty(extent[2:] + extent[:2], dtype), [a - len(inner) for a in inner], inner
    )

    def place(stored: list[tuple[Any, ...]]) -> None:
        for cuts, skipped, raw in stored:
            # HDF5 marks each filter that it skipped for a chunk with a bit.
            if not skipped >> shuffled & 1:
                raw = deflate.zlib_decompress(raw, size)
            values = np.frombuffer(raw, np.uint8)
            if shuffled and not skipped & 1:
                values = np.stack(list(values.reshape(dtype.itemsize, -1)), axis=1)
            part = out[cuts]
            part[:] = values.view(dtype).reshape(shape)[tuple(map(slice, part.shape))]

    corners = itertools.product(*map(range, (c.start for c in box), (c.stop for c in box), shape))
    places = itertools.product(
        *(
            [slice(at, at + n) for at in range(0, size, n)]
            for size, n in zip(extent, shape, strict=True)
        )
    )
    chunks = (
        (cuts, *dataset.id.read_direct_chunk(corner))
        for corner, cuts in zip(corners, places, strict=True)
    )
    jobs = iter(lambda: list(itertools.islice(chunks, max(1, MEGABYTE // size))), [])
    for _ in in_parallel(place, jobs, ahead=2):
        pass
    return out
