"""Finds quantities whose draws rank exactly as an earlier quantity's did.

A parameter times a column of data is such a quantity on every date. R-hat and ESS depend only on
the ranks of the draws and of their distances from the median, so the earlier figures are its own.
Where rounding has swapped two distances, all but the R-hat of the distances still are.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from pytest_mmm.numerics import Array

# The mean of this many draws, as a place in the range of all, is the same for every multiple.
_PROBED_DRAWS = 64
# Rounding decides whether the two middle draws are equally far from the median, or which is nearer.
_MOST_VARIANTS = 3
# These bound the memory that is kept.
_MOST_SIGNS, _MOST_VALUES = 50_000, 1_000_000


class _Ranking(NamedTuple):
    order: Array
    rises: Array
    """Whether each value, in that order, exceeds the one before it. If not, it equals it."""

    @classmethod
    def of(cls, values: Array) -> _Ranking:
        ordered = values.take(order := values.argsort())
        return cls(order, ordered[1:] > ordered[:-1])

    def fits(self, values: Array) -> bool:
        ordered = values.take(self.order, mode="wrap")
        before, after = ordered[:-1], ordered[1:]
        return ((after > before) == self.rises).all().item() and not (after < before).any()

    def median(self, values: Array) -> float:
        lower, upper = values[self.order[[(values.size - 1) // 2, values.size // 2]]]
        return float((lower + upper) / 2)

    def distances(self, values: Array) -> Array:
        return np.asarray(abs(values - self.median(values)))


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
        self._known: dict[float, tuple[_Ranking, list[tuple[_Ranking, Any]]]] = {}
        self._held = 0

    def recall(self, values: Array, signs: dict[int, float]) -> Iterator[Recalled]:
        """Each row that ranks as a known quantity does, with that quantity's figures."""
        for row, sign in signs.items():
            if (known := self._known.get(sign)) and known[0].fits(values[row]):
                ranking, variants = known
                distances = ranking.distances(values[row])
                fitting = (figures for folded, figures in variants if folded.fits(distances))
                if figures := next(fitting, None):
                    yield Recalled(row, figures, None)
                elif len(variants) == _MOST_VARIANTS:
                    yield Recalled(row, variants[0][1], ranking.median(values[row]))

    def learn(self, values: Array, signs: list[float], figures: Array) -> None:
        """From the first rows of `values`, which have just been measured."""
        if len(self._met) > _MOST_SIGNS or self._held > _MOST_VALUES:
            self._met, self._known, self._held = set(), {}, 0
        for sign, row in {s: row for row, s in enumerate(signs) if s in self._met}.items():
            if sign not in self._known:
                self._known[sign] = _Ranking.of(values[row]), []
                self._held += values[row].size
            ranking, variants = self._known[sign]
            if len(variants) < _MOST_VARIANTS and ranking.fits(values[row]):
                variants.append((_Ranking.of(ranking.distances(values[row])), figures[row].item()))
                self._held += values[row].size
        self._met.update(signs)
