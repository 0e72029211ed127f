import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.interpolate import CubicSpline

from pytest_mmm.numerics.spline import through


@pytest.mark.parametrize("count", [2, 3, 4, 5, 30])
@given(st.integers(0, 10_000), st.sampled_from([(), (3,)]), st.sampled_from([(), (9,), (2, 4)]))
def test_it_is_scipys_spline_within_and_beyond_uneven_knots(count, seed, columns, shape):
    rng = np.random.default_rng(seed)
    knots, values = np.cumsum(0.5 ** rng.integers(0, 9, count)), rng.normal(size=(count, *columns))
    for at in (knots, np.array(rng.uniform(knots[0] - 0.3, knots[-1] + 0.3, shape))):
        ours, expected = through(knots, values)(at), CubicSpline(knots, values)(at)
        assert ours.shape == expected.shape
        np.testing.assert_allclose(ours, expected, 1e-9, 1e-9)


@pytest.mark.parametrize("fault", [np.nan, np.inf])
def test_no_curve_goes_through_a_value_that_is_not_finite(fault):
    with pytest.raises(ValueError, match="infs or NaNs"):
        through(np.arange(5.0), np.array([0, 1, fault, 2, 3]))
