"""The likelihood's noise about the linear predictor."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from pytest_mmm.numerics import Array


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

    def around(self, centre: Array, rng: np.random.Generator) -> Array:
        """One draw for each value of `centre`."""
        if self.is_symmetric and self.nu is None:
            return np.asarray(centre + self.scale * rng.standard_normal(centre.shape))
        if self.is_symmetric and self.nu is not None:
            return np.asarray(centre + self.scale * rng.standard_t(self.nu, centre.shape))
        from scipy import stats  # Slow to import, and rarely needed.

        low = (-np.inf if self.lower is None else self.lower) - centre
        high = (np.inf if self.upper is None else self.upper) - centre
        ends, shares = (low / self.scale, high / self.scale), rng.random(centre.shape)
        if self.nu is None:
            return np.asarray(centre + self.scale * stats.truncnorm.ppf(shares, *ends))
        first, last = (stats.t.cdf(end, self.nu) for end in ends)
        return np.asarray(
            centre + self.scale * stats.t.ppf(first + shares * (last - first), self.nu)
        )
