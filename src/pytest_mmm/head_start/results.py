"""What the second process writes, and which of it holds for the arrays that the engine has.

A line of JSON names its arrays. Then comes a record for each quantity that it has finished.
"""

from __future__ import annotations

import json
import math
import os
from collections.abc import Sequence
from typing import IO, Any

import numpy as np

from pytest_mmm.io.tiling import Source
from pytest_mmm.numerics import Array
from pytest_mmm.numerics.convergence import RESULT


def _record(chains: int) -> np.dtype[Any]:
    return np.dtype([("position", np.int64), ("row", RESULT), ("moves", bool, (chains,))])


def _counts(sources: Sequence[Source]) -> list[tuple[str, int]]:
    return [
        (f"{source.identity} {source.dims}", math.prod(source.cell_shape)) for source in sources
    ]


def heading(sources: Sequence[Source]) -> bytes:
    return json.dumps(_counts(sources)).encode() + b"\n"


def records(positions: Array, rows: Array, moves: Array) -> bytes:
    found = np.empty(len(positions), _record(moves.shape[1]))
    found["position"], found["row"], found["moves"] = positions, rows, moves
    return found.tobytes()


class Results:
    """Reads a file that is still being written, and may end in the middle of anything."""

    def __init__(self, written: IO[bytes], sources: Sequence[Source]) -> None:
        self._written, self._read = written.fileno(), 0
        self._record = _record(sources[0].sizes["chain"])
        keys, counts = zip(*_counts(sources), strict=True)
        self._starts = dict(zip(keys, np.cumsum([0, *counts]).tolist(), strict=False))
        self._places: Array | None = None
        self._is_ours = False

    def _unread(self) -> bytes:
        return os.pread(self._written, os.fstat(self._written).st_size - self._read, self._read)

    def _read_heading(self) -> None:
        line, end, _ = self._unread().partition(b"\n")
        if end:
            self._read, theirs = len(line + end), json.loads(line)
            self._is_ours = any(key in self._starts for key, _ in theirs)
            self._places = np.concatenate(
                [
                    self._starts[key] + np.arange(size)
                    if key in self._starts
                    else np.full(size, -1)
                    for key, size in theirs
                ]
            )

    def latest(self) -> tuple[Array, Array, Array]:
        """Those not yet given: positions among the cells of `sources`, rows and moves."""
        if self._places is None:
            self._read_heading()
        unread = self._unread() if self._is_ours else b""
        found = np.frombuffer(unread, self._record, len(unread) // self._record.itemsize)
        self._read += found.nbytes
        places = found["position"] if self._places is None else self._places[found["position"]]
        return places[places >= 0], found["row"][places >= 0], found["moves"][places >= 0]
