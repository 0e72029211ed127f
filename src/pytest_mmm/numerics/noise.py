"""The likelihood's noise about the linear predictor."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from pytest_mmm.numerics import Array
from pytest_mmm.numerics.normal_scores import truncated_quantiles

# A draw that is still out of bounds after this many tries lies in a tail, where inversion is surer.
_TRIES = 10


@dataclass(frozen=True)
class Noise:
    """Normal, or Student-t with `nu`, and truncated where there are bounds. All broadcast."""

    scale: Array
    nu: Array | None = None
    lower: Array | float | None = None
    upper: Array | float | None = None

    @property
    def is_symmetric(self) -> bool:
        return self.lower is None and self.upper is None

    def at(self, places: Array) -> Noise:
        """Where each of its parts has a value for every place."""
        own: dict[str, Any] = {
            n: part[places] for n, part in vars(self).items() if part is not None
        }
        return Noise(**own)

    def _untruncated(self, centre: Array, rng: np.random.Generator) -> Array:
        if self.nu is None:
            return np.asarray(centre + self.scale * rng.standard_normal(centre.shape))
        return np.asarray(centre + self.scale * rng.standard_t(self.nu, centre.shape))

    def _by_inversion(self, centre: Array, rng: np.random.Generator) -> Array:
        low = (-np.inf if self.lower is None else self.lower) - centre
        high = (np.inf if self.upper is None else self.upper) - centre
        ends, shares = (low / self.scale, high / self.scale), rng.random(centre.shape)
        if self.nu is None:
            return np.asarray(centre + self.scale * truncated_quantiles(shares, *ends))
        from scipy import stats  # Slow to import and to run, and rarely needed.

        first, last = (stats.t.cdf(end, self.nu) for end in ends)
        return np.asarray(
            centre + self.scale * stats.t.ppf(first + shares * (last - first), self.nu)
        )

    def around(self, centre: Array, rng: np.random.Generator, tries: int = _TRIES) -> Array:
        """One draw for each value of `centre`. Those out of bounds are drawn again."""
        if not tries:
            return self._by_inversion(centre, rng)
        drawn = self._untruncated(centre, rng)
        if self.is_symmetric:
            return drawn
        outside = drawn < (-np.inf if self.lower is None else self.lower)
        outside |= drawn > (np.inf if self.upper is None else self.upper)
        if outside.any():
            own: dict[str, Any] = {
                name: np.broadcast_to(value, drawn.shape)[outside]
                for name, value in vars(self).items()
                if value is not None
            }
            drawn[outside] = Noise(**own).around(centre[outside], rng, tries - 1)
        return drawn
