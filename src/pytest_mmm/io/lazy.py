"""Lets xarray treat a function that reads slices as an array on disk."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import xarray as xr
from xarray.core import indexing

from pytest_mmm.io.tiling import Source

Read = Callable[[tuple[Any, ...]], Any]


class _OnDisk(xr.backends.BackendArray):
    def __init__(self, shape: tuple[int, ...], dtype: np.dtype[Any], read: Read) -> None:
        self.shape, self.dtype, self._read = shape, dtype, read

    def __getitem__(self, key: Any) -> Any:
        basic = indexing.IndexingSupport.BASIC
        return indexing.explicit_indexing_adapter(key, self.shape, basic, self._read)

    def __deepcopy__(self, _: object) -> _OnDisk:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        """An open file can't go to another process, so the values do."""
        return indexing.NumpyIndexingAdapter, (self._read((slice(None),) * len(self.shape)),)


class _Whole(indexing.LazilyIndexedArray):
    """Any selection from it is a new object, and so has no `source`."""

    source: Source | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return indexing.LazilyIndexedArray, (self.array, self.key)


def lazy_array(shape: tuple[int, ...], dtype: np.dtype[Any], read: Read) -> Any:
    """`read` takes an integer or a slice for each axis."""
    return indexing.LazilyIndexedArray(_OnDisk(shape, dtype, read))


def lazy_source(source: Source) -> Any:
    """The same, for a source whose `read` takes those. `as_stored` gives it back."""
    array: Any = _Whole(_OnDisk(source.shape, source.dtype, source.read))
    array.source = source
    return indexing.CopyOnWriteArray(array)


def as_stored(variable: Any) -> Source | None:
    """Its source, unless its values have since been decoded, selected, loaded or replaced."""
    data: object = variable._data
    inner = data.array if isinstance(data, indexing.CopyOnWriteArray) else None
    return inner.source if isinstance(inner, _Whole) else None
