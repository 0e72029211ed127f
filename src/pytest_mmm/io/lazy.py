"""Lets xarray treat a function that reads slices as an array on disk."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import xarray as xr
from xarray.core import indexing

Read = Callable[[tuple[Any, ...]], Any]


class _OnDisk(xr.backends.BackendArray):
    def __init__(self, shape: tuple[int, ...], dtype: np.dtype[Any], read: Read) -> None:
        self.shape, self.dtype, self._read = shape, dtype, read

    def __getitem__(self, key: Any) -> Any:
        basic = indexing.IndexingSupport.BASIC
        return indexing.explicit_indexing_adapter(key, self.shape, basic, self._read)


def lazy_array(shape: tuple[int, ...], dtype: np.dtype[Any], read: Read) -> Any:
    """`read` takes an integer or a slice for each axis."""
    return indexing.LazilyIndexedArray(_OnDisk(shape, dtype, read))
