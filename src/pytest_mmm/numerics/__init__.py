"""Arrays in, numbers out. Nothing here knows of labels, files or thresholds."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]


@contextmanager
def block_arithmetic() -> Iterator[None]:
    """No warnings for NaN, and small ufunc buffers, with which broadcasting is twice as quick."""
    usual = np.setbufsize(256)
    try:
        with np.errstate(all="ignore"):
            yield
    finally:
        np.setbufsize(usual)
