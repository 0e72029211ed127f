"""What the second process writes, and which of it holds for the arrays that the engine has."""

from __future__ import annotations

import io
import math
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import IO

import numpy as np

from pytest_mmm.head_start import stop
from pytest_mmm.io.tiling import Source
from pytest_mmm.numerics import Array


def _key(source: Source) -> str:
    return f"{source.identity} {source.dims}"


def write(file: IO[bytes], *arrays: Array) -> None:
    buffer = io.BytesIO()
    for array in arrays:
        np.save(buffer, array, allow_pickle=False)
    file.write(buffer.getvalue())
    file.flush()


def write_heading(file: IO[bytes], sources: Sequence[Source]) -> None:
    counts = [math.prod(source.cell_shape) for source in sources]
    write(file, np.array(list(map(_key, sources))), np.array(counts))


def taken(sources: Sequence[Source]) -> Iterator[tuple[Array, tuple[Array, Array]]]:
    """Positions among the cells of `sources`, their rows, and the chains that move in them."""
    counts = [math.prod(source.cell_shape) for source in sources]
    starts = dict(zip(map(_key, sources), np.cumsum([0, *counts]).tolist(), strict=False))
    for written in stop():
        file = io.BytesIO(os.pread(written.fileno(), os.fstat(written.fileno()).st_size, 0))
        # The process may have been stopped before its heading, or in the middle of a job's results.
        with suppress(EOFError, ValueError):
            keys, sizes = np.load(file).tolist(), np.load(file).tolist()
            places = np.concatenate(
                [
                    starts[key] + np.arange(size) if key in starts else np.full(size, -1)
                    for key, size in zip(keys, sizes, strict=True)
                ]
            )
            while True:
                positions, rows, moves = (np.load(file) for _ in range(3))
                if (places[positions] >= 0).all():
                    yield places[positions], (rows, moves)
