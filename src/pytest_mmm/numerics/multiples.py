"""Finds quantities whose draws rank exactly as an earlier quantity's did.

A parameter times a column of data is such a quantity on every date. R-hat and ESS depend only on
the ranks of the draws and of their distances from the median, so the earlier figures are its own.
Rounding can swap two distances, and then all but the R-hat of the distances still are.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from pytest_mmm.numerics import Array

# The mean of this many draws, as a place in the range of all, is the same for every multiple.
_PROBED_DRAWS = 64
# Rounding may swap distances that differ by less than this share of the greatest.
_CLOSE = 1e-12
# These bound the memory that is kept.
_MOST_SIGNS, _MOST_BYTES = 50_000, 8_000_000
_BYTES_OF_FIGURES = 400


def _median(ordered: Array) -> float:
    return float((ordered.item((ordered.size - 1) // 2) + ordered.item(ordered.size // 2)) / 2)


class _Family:
    """The ranks of one quantity's draws, and the figures of the quantities that share them.

    A variant is one way for the distances that are close to one another to rank.
    """

    def __init__(self, values: Array, figures: Any) -> None:
        self.first = figures
        self.variants: dict[bytes, Any] = {}
        self._order = values.argsort()
        ordered = values.take(self._order)
        self._rises = ordered[1:] > ordered[:-1]
        # Draws that are equal are equally far, so one of them speaks for the others.
        distinct = self._order[np.append(True, self._rises)]
        distances = abs(values.take(distinct) - _median(ordered))
        self._by_distance = distinct[nearest_first := distances.argsort()]
        is_close = np.diff(distances[nearest_first]) <= _CLOSE * distances.max()
        self._close = is_close.nonzero()[0]
        self._movable = (np.append(is_close, False) | np.append(False, is_close)).nonzero()[0]

    def median(self, values: Array) -> float | None:
        """None unless these draws rank as the family's do."""
        ordered = values.take(self._order, mode="wrap")
        before, after = ordered[:-1], ordered[1:]
        differ = np.count_nonzero((after > before) != self._rises) or (after < before).any()
        return None if differ else _median(ordered)

    def variant(self, values: Array, median: float) -> bytes | None:
        """Of a member. It is equal only where the distances rank alike. None if others moved."""
        distances = values.take(self._by_distance, mode="wrap")
        distances -= median
        np.abs(distances, out=distances)
        movable = distances[self._movable]
        moves = movable.argsort(kind="stable")
        distances[self._movable] = movable[moves]
        ties = distances[self._close] == distances[1:][self._close]
        rises = np.count_nonzero(distances[1:] > distances[:-1])
        is_sorted = rises + np.count_nonzero(ties) == distances.size - 1
        return moves.tobytes() + ties.tobytes() if is_sorted else None


class Recalled(NamedTuple):
    row: int
    figures: Any
    median: float | None
    """Given where the distances from it rank anew."""


def signs_of(values: Array, least: Array, most: Array, wanted: Array) -> dict[int, float]:
    """For each wanted row, a number that its multiples share. It suggests, and proves nothing."""
    place = (values[:, :_PROBED_DRAWS].mean(axis=1) - least) / (most - least)
    rows = wanted.nonzero()[0]
    return dict(zip(rows.tolist(), place[rows].astype(np.float32).tolist(), strict=True))


class Multiples:
    """Keeps a quantity's ranks and figures once its sign has been met in two blocks."""

    def __init__(self) -> None:
        self._met: set[float] = set()
        self._families: dict[float, _Family] = {}
        self._new_variants: list[tuple[int, _Family, bytes]] = []
        self._held = 0

    def recall(self, values: Array, signs: dict[int, float]) -> Iterator[Recalled]:
        """Each row that ranks as a known quantity does, with that quantity's figures."""
        self._new_variants = []
        for row, sign in signs.items():
            family = self._families.get(sign)
            if family is None or (median := family.median(values[row])) is None:
                continue
            variant = family.variant(values[row], median)
            if variant in family.variants:
                yield Recalled(row, family.variants[variant], None)
                continue
            if variant is not None:
                self._new_variants.append((row, family, variant))
            yield Recalled(row, family.first, median)

    def learn(self, figures: Array, measured: Array, rows: Array, signs: dict[int, float]) -> None:
        """From the `figures` of the block last recalled. `measured` has the draws of its `rows`."""
        for row, family, variant in self._new_variants:
            family.variants[variant] = figures[row].item()
            self._held += len(variant) + _BYTES_OF_FIGURES
        if len(self._met) > _MOST_SIGNS or self._held > _MOST_BYTES:
            self._met, self._families, self._held = set(), {}, 0
        for values, row in zip(measured, rows.tolist(), strict=False):
            if signs[row] in self._met and signs[row] not in self._families:
                self._families[signs[row]] = _Family(values, figures[row].item())
                self._held += 2 * values.nbytes
        self._met.update(signs.values())
