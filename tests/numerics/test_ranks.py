"""Normal scores beside SciPy's ranks, whichever keys sorted the draws."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from pytest_mmm.numerics import block_arithmetic, ranks
from pytest_mmm.numerics.ranks import Ranker

KINDS = {
    "smooth": lambda rng, shape: rng.normal(size=shape),
    "ties": lambda rng, shape: rng.integers(-3, 3, shape).astype(float),
    "repeats": lambda rng, shape: rng.choice(rng.normal(size=shape[1]), shape),
    "skewed": lambda rng, shape: np.exp(rng.uniform(1, 6) * rng.normal(size=shape)),
    "skewed repeats": lambda rng, shape: rng.choice(rng.standard_cauchy(shape[1]) ** 3, shape),
    "ulps": lambda rng, shape: rng.choice([-1, 1], shape) + rng.integers(0, 50, shape) / 2**52,
    "ulps of one sign": lambda rng, shape: (
        rng.choice([-1, 1], (shape[0], 1)) * (1 + rng.integers(0, 50, shape) / 2**52)
    ),
    "zeros": lambda rng, shape: rng.choice([-0.0, 0.0, 5e-324, -5e-324, 1.0], shape),
    "tiny": lambda rng, shape: rng.normal(size=shape) * 1e-310,
    "huge": lambda rng, shape: rng.choice([-1, 1, 0.5], shape) * np.finfo(float).max,
}


def expected_scores(values):
    places = stats.rankdata(np.searchsorted(np.unique(values), values), axis=1)
    return stats.norm.ppf((places - 3 / 8) / (values.shape[1] + 1 / 4))


@pytest.mark.parametrize("kind", KINDS)
@given(
    seed=st.integers(0, 10_000),
    size=st.integers(4, 300) | st.sampled_from([4096, 4097, 8192, 8193]),
    # The first gives up short keys at one fall, and the last never does.
    most_falls=st.sampled_from([0, ranks._MOST_FALLS, 1]),
)
def test_scores_match_scipy(kind, seed, size, most_falls):
    values = KINDS[kind](np.random.default_rng(seed), (2, size))
    bounds = np.column_stack([values.min(axis=1), values.max(axis=1)])
    ranker, scores = Ranker(3, size), np.empty_like(values)
    with block_arithmetic(), pytest.MonkeyPatch.context() as patch:
        patch.setattr(ranks, "_MOST_FALLS", most_falls)
        order = ranker.normal_scores(values, bounds, scores)
        np.testing.assert_array_equal(values.take(order), np.sort(values, axis=1))
        assert abs(scores - expected_scores(values)).max() < 1e-12

        median = np.median(values, axis=1, keepdims=True)
        ranker.folded_scores(values, bounds, median, scores)
        assert abs(scores - expected_scores(abs(values - median))).max() < 1e-12
