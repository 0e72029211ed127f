"""The Monte Carlo errors of many quantities' means and sds (Vehtari et al. 2021, section 4.4)."""

from __future__ import annotations

import numpy as np

from pytest_mmm.numerics import Array
from pytest_mmm.numerics.series import centre, sums_of_squares


class Moments:
    """Sets out the two series whose ESS the errors need: the draws, and their squared deviations.

    `values` is (row, chain, draw) and `split` its half chains. `padded` gets every row's first
    series and then every row's second, centred, and `means` has what was taken from them.
    """

    def __init__(self, values: Array, split: Array, padded: Array) -> None:
        rows, half = len(values), split.shape[2]
        self._half, self._count = half, values[0].size
        # Splitting drops the middle draw of an odd number, which still counts towards the sd.
        middles = values[:, :, half : values.shape[2] - half].reshape(rows, -1)
        means = centre(split, padded[:rows])
        mean = (half * means.sum(axis=1) + middles.sum(axis=1))[:, None] / self._count
        padded, self._middles = padded[rows:], (middles - mean) ** 2
        squares = np.subtract(split, mean[:, :, None], out=padded[:, :, :half])
        padded *= padded
        self.means = means, centre(squares, padded)

    def errors(self, sizes: Array, within: Array) -> dict[str, Array]:
        """From both series' ESS and mean variance of a half chain, each as (series, row)."""
        half, count, means, middles = self._half, self._count, self.means[1], self._middles
        variance = (half * means.sum(axis=1) + middles.sum(axis=1)) / count
        of_halves = within[1] * (half - 1) * means.shape[1] + half * sums_of_squares(means)
        spread = (of_halves + sums_of_squares(middles)) / count - variance**2
        return {
            "mcse_mean": np.sqrt(variance / (1 - 1 / count) / sizes[0]),
            "mcse_sd": np.sqrt(spread / sizes[1] / variance / 4),
        }
