"""A run's numbers, parsed into a scratch file: a wide run costs no more memory than a narrow."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import h5py
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from isal.isal_zlib import crc32
from numpy.typing import NDArray

from pytest_mmm.errors import TraceError
from pytest_mmm.io.base import Scratch, reading
from pytest_mmm.io.hdf5 import require_open
from pytest_mmm.io.lazy import lazy_array
from pytest_mmm.libraries.stan.chains import KIND, Chain, commas
from pytest_mmm.workers import Progress, in_parallel

# With more, the allocator hands each batch's buffers back to the system, which is slow.
BATCH_VALUES = 50_000


def _numbers(lines: list[bytes]) -> NDArray[Any]:
    """Arrow rounds exactly, as NumPy does, and unlike NumPy lets other threads run meanwhile."""
    text = b",".join([*lines, b""])
    edges = np.append(0, np.flatnonzero(commas(text)) + 1)
    cells = pa.LargeStringArray.from_buffers(edges.size - 1, *map(pa.py_buffer, (edges, text)))
    values = pc.ascii_trim(cells, ", \t\r\n").cast(pa.float64())
    return np.reshape(values.to_numpy(), (len(lines), -1))


def _batches(chain: Chain, order: NDArray[Any]) -> Iterator[NDArray[Any]]:
    rows, step = chain.rows(), max(1, BATCH_VALUES // order.size)
    batches = iter(lambda: list(itertools.islice(rows, step)), [])
    return in_parallel(lambda lines: _numbers(lines).take(order, axis=1), batches, ahead=2)


class Draws:
    """Every chain's draws, with the columns in `order`."""

    def __init__(self, chains: Sequence[Chain], order: NDArray[Any]) -> None:
        self._scratch = Scratch()
        self._file = h5py.File(self._scratch.path / "draws", "w")
        shape = (len(chains), chains[0].draws, order.size)
        self._table = self._file.create_dataset("draws", shape, float)
        seen: dict[tuple[int, ...], Chain] = {}
        with Progress("Reading draws", len(chains) * chains[0].draws) as progress:
            for index, chain in enumerate(chains):
                start, checksums = 0, []
                with reading(chain.label, KIND):
                    for values in _batches(chain, order):
                        self._table[index, start : start + len(values)] = values
                        start += len(values)
                        checksums.append(crc32(values.data))
                        progress.advance(len(values))
                # Copies agree perfectly, so R-hat would vouch for a single chain.
                if (original := seen.setdefault(tuple(checksums), chain)) is not chain:
                    raise TraceError(
                        f"{chain.label} repeats the draws of {original.label}.",
                        "Remove the copy, or give each chain its own id or seed.",
                    )

    def columns(self, places: NDArray[Any]) -> Any:
        """One variable, read when it is used. `places` are its column numbers, which ascend."""

        def read(key: tuple[Any, ...]) -> Any:
            require_open(self._table, "The trace")
            wanted = np.asarray(places[key[2:]])
            low, high = (wanted.min(), wanted.max()) if wanted.size else (0, 0)
            span = self._table[*key[:2], low : high + 1]
            if span.shape[-1] == wanted.size:
                return span.reshape(span.shape[:-1] + wanted.shape)
            return span.take(wanted - low, axis=-1)

        return lazy_array((*self._table.shape[:2], *places.shape), self._table.dtype, read)

    def close(self) -> None:
        self._file.close()
