"""The not-a-knot cubic spline (de Boor 1978). SciPy takes longer to import than checks to run."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from pytest_mmm.numerics import Array


def _end(widths: Array, secants: Array) -> Array:
    """The right side of the equation that makes an end's two pieces one cubic."""
    near, far = widths[:2]
    return np.asarray(
        ((3 * near + 2 * far) * far * secants[0] + near**2 * secants[1]) / (near + far)
    )


def _slopes(knots: Array, values: Array) -> Array:
    """At each knot. They solve a tridiagonal system that keeps the curvature continuous."""
    if len(knots) < 4:  # A line or a parabola.
        return np.asarray(np.gradient(values, knots, axis=0, edge_order=2 if len(knots) > 2 else 1))
    widths = np.diff(knots)
    secants = np.diff(values, axis=0) / widths[:, None]
    before, after = widths[:-1], widths[1:]
    below, above = np.r_[after, widths[-2:].sum()], np.r_[widths[:2].sum(), before]
    diagonal = np.r_[widths[1], 2 * (before + after), widths[-2]]
    inner = 3 * (after[:, None] * secants[:-1] + before[:, None] * secants[1:])
    slopes = np.vstack([_end(widths, secants), inner, _end(widths[::-1], secants[::-1])])
    for row, entry in enumerate(below):
        diagonal[row + 1] -= entry / diagonal[row] * above[row]
        slopes[row + 1] -= entry / diagonal[row] * slopes[row]
    slopes /= diagonal[:, None]
    for row in reversed(range(len(above))):
        slopes[row] -= above[row] / diagonal[row] * slopes[row + 1]
    return slopes


def through(knots: Array, values: Array) -> Callable[[Array], Array]:
    """The smooth curve through `values`, whose first axis runs along the rising `knots`.

    Beyond the ends, the outer pieces go on.
    """
    heights = np.asarray_chkfinite(values, float).reshape(len(knots), -1)
    slopes, widths = _slopes(knots, heights), np.diff(knots)[:, None]
    secants = np.diff(heights, axis=0) / widths
    cubic = (slopes[:-1] + slopes[1:] - 2 * secants) / widths**2
    quadratic = (secants - slopes[:-1]) / widths - cubic * widths

    def curve(at: Array) -> Array:
        piece = knots[1:-1].searchsorted(at, "right")
        along = (at - knots[piece])[..., None]
        rise = ((cubic[piece] * along + quadratic[piece]) * along + slopes[piece]) * along
        return np.asarray(heights[piece] + rise).reshape(np.shape(at) + values.shape[1:])

    return curve
