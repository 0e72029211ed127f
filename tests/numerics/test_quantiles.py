import numpy as np
import pytest

from pytest_mmm.numerics.quantiles import quantiles

SHARES = [0, 0.05, 0.5, 0.95, 1]


@pytest.mark.parametrize("shape", [(1,), (2,), (4, 251)])
@pytest.mark.parametrize("kind", [float, np.float32, int])
def test_they_are_numpys(shape, kind):
    draws = np.random.default_rng(0).normal(0, 9, shape).astype(kind)
    assert quantiles(draws, SHARES) == pytest.approx(np.quantile(draws.astype(float), SHARES))


def test_one_nan_makes_them_all_nan():
    assert np.isnan(quantiles(np.r_[np.nan, np.arange(99)], SHARES)).all()
