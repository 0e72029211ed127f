"""The model as its library fitted it, draw by draw and a block at a time."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from pytest_mmm.errors import EvidenceError, MissingEvidence
from pytest_mmm.model.grid import BLOCK_VALUES, Block, Grid
from pytest_mmm.model.memo import Memo
from pytest_mmm.numerics import Array
from pytest_mmm.numerics.noise import Noise
from pytest_mmm.numerics.workspace import keep_when_freed
from pytest_mmm.text import percent

# Single precision, and saves that were cut down to it, stay well inside this.
TOLERANCE = 1e-3
# Marginal ROI is that of this much more media, as in the libraries.
MARGINAL_STEP = 0.01
# From bfloat16 to half precision.
_COARSE_BITS = range(8, 12)

Terms = Callable[[str, Block], Iterable[Array]]
"""A channel's terms in a block, under several plans."""


class NoResponseModel(MissingEvidence):
    """Nothing in the trace says how its model responds to spend."""

    def __init__(self) -> None:
        super().__init__("The trace doesn't say how its model responds to spend.")


def _rounding(stored: Array) -> float:
    """The relative error of values that were cut to a few bits, to make a save smaller."""
    fractions, _ = np.frexp(np.asarray(stored, float))
    for bits in _COARSE_BITS:
        if np.array_equal(np.round(fractions * 2**bits), fractions * 2**bits, equal_nan=True):
            return 2.0 ** (1 - bits)
    return 0.0


def require_match(name: str, rebuilt: Array, stored: Array) -> None:
    """Raises unless what we work out is what the save holds under `name`."""
    size = float(np.nanmax(abs(stored), initial=0))
    tolerance = TOLERANCE + _rounding(stored)
    if np.allclose(rebuilt, stored, tolerance, TOLERANCE * size / 100, equal_nan=True):
        return
    gap = float(np.nanmax(abs(rebuilt - stored), initial=0)) / size if size else np.nan
    by = f", by up to {percent(gap)} of its size" if gap > 0 else ""
    raise EvidenceError(
        f"The model that is rebuilt from the saved parameters and inputs differs from the saved "
        f"{name}{by}, so it is not used.",
        "Save the fit again, unedited. If it is unedited, report this as a bug.",
    )


class ResponseModel(ABC):
    """target = to_target(the channels' terms + the other terms + noise).

    Every array is (draw, geo, period) for a block, and may have an axis of 1 where it doesn't
    vary. A `plan` multiplies a channel's media in each of `media_periods`. A method that meets an
    option which it can't reproduce raises an EvidenceError that names it.
    """

    is_additive = True
    """Whether `to_target` is linear, so that a channel's contribution is its own term's."""

    def __init__(self, grid: Grid, channels: tuple[str, ...]) -> None:
        self.grid, self.channels, self._checks = grid, channels, Memo()
        self.memo = Memo()
        """Its parts, and what has been worked out from it."""
        keep_when_freed(BLOCK_VALUES)

    # What a library's model gives.

    @property
    def media_periods(self) -> pd.Index[Any]:
        """The grid's periods, after any earlier ones from which media carry over."""
        return self.grid.periods

    def plan_without(self, channel: str, dropped: Array) -> Array:
        """The plan that takes away what was paid for in the `dropped` of `media_periods`."""
        return np.where(dropped, 0.0, 1.0)

    @abstractmethod
    def media_term(self, channel: str, block: Block, plan: Array | None = None) -> Array:
        """The channel's part of the linear predictor."""

    def media_terms_at(
        self, channel: str, block: Block, factors: Iterable[float]
    ) -> Iterator[Array]:
        """With all of its media times each factor. Override this where they can share work."""
        for factor in factors:
            yield self.media_term(channel, block, np.full(len(self.media_periods), factor))

    @abstractmethod
    def other_terms(self, block: Block) -> Array:
        """The rest of the linear predictor."""

    def media_terms(self, channels: Iterable[str], block: Block) -> Array:
        """Their sum, as a new array of the block's whole shape."""
        total = self.grid.zeros(block)
        for channel in channels:
            total += self.media_term(channel, block)
        return total

    def linear(self, block: Block) -> Array:
        """The linear predictor. Override this to read it where the save holds it."""
        total = self.media_terms(self.channels, block)
        total += self.other_terms(block)
        return total

    @abstractmethod
    def noise(self, block: Block) -> Noise:
        """On the scale of the linear predictor."""

    @abstractmethod
    def to_target(self, linear: Array, block: Block) -> Array:
        """The inverse of the link and of the library's scaling."""

    def unit_value(self, block: Block) -> Array | float:
        """What one unit of the target is worth, in the units of contributions."""
        return 1.0

    @abstractmethod
    def check_channel(self, channel: str) -> None:
        """Compare the channel's term with what the save holds, through `require_match`."""

    @abstractmethod
    def check_linear(self) -> None:
        """The same for `linear`, and so for every term that it is worked out from."""

    # What the checks call. Each answers only once the model has checked itself.

    def require_channel(self, channel: str) -> None:
        with np.errstate(all="ignore"):
            self._checks.get(channel, lambda: self.check_channel(channel))
        if not self.is_additive:
            self.require_linear()

    def require_linear(self) -> None:
        with np.errstate(all="ignore"):
            self._checks.get(None, self.check_linear)

    def expected(self, block: Block) -> Array:
        """The target without noise, which under a log link is its median."""
        self.require_linear()
        with np.errstate(all="ignore"):
            return np.broadcast_to(
                self.to_target(self.linear(block), block), self.grid.shape(block)
            )

    def worth(self, block: Block) -> Array:
        """What a unit of `gains` is worth in the units of contributions, as (geo, period)."""
        value = self.unit_value(block)
        if self.is_additive:
            zero, one = (self.to_target(np.full((1, 1, 1), x), block) for x in (0.0, 1.0))
            value = (one - zero) * value
        return np.asarray(np.broadcast_to(value, (1, *self.grid.shape(block)[1:]))[0])

    def gains(
        self, channels: Iterable[str], block: Block, terms: Terms
    ) -> Iterator[Iterable[Array]]:
        """For each channel, what the outcome would lose without it, with each of its `terms`.

        The other channels stay as they were. The caller has required these.
        """
        if self.is_additive:
            yield from (terms(channel, block) for channel in channels)
            return
        linear = self.linear(block)
        for channel in channels:
            rest = linear - self.media_term(channel, block)
            without = self.to_target(rest, block)
            yield [self.to_target(rest + term, block) - without for term in terms(channel, block)]
