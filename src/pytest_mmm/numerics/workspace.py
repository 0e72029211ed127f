"""Memory for work that goes block by block. Touching a page for the first time is slow."""

from __future__ import annotations

import itertools
import math

import numpy as np

from pytest_mmm.numerics import Array

_CACHE_LINE, _HUGE_PAGE = 64, 2**21
_ARRAYS_IN_A_BLOCK = 8


def keep_when_freed(values: int) -> None:
    """Lets each block's temporary arrays, of about this many doubles, reuse the last one's memory.

    glibc hands freed memory back to the system once it is twice the largest array yet freed, and
    taking it again can double a pass's time. So a larger array is made here, untouched, and freed.
    """
    np.empty(_ARRAYS_IN_A_BLOCK * values // 2)


def buffers(*shapes: tuple[int, ...]) -> list[Array]:
    """Empty arrays of doubles in one piece of memory, each at the start of a cache line.

    NumPy asks for huge pages only for a large array. They are much quicker to touch for the first
    time, and what is never touched takes no memory.
    """
    sizes = (math.ceil(8 * math.prod(shape) / _CACHE_LINE) * _CACHE_LINE for shape in shapes)
    *starts, end = itertools.accumulate(sizes, initial=0)
    memory = np.empty(end + _HUGE_PAGE, np.uint8)
    first = -memory.ctypes.data % _HUGE_PAGE
    return [
        np.ndarray(shape, float, memory, first + start)
        for shape, start in zip(shapes, starts, strict=True)
    ]
