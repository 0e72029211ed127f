import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from pytest_mmm.numerics import adstock, saturation

MEDIA = np.array([0, 0.01, 0.3, 1])


@given(rate=st.floats(-30, 6), size=st.floats(-6, 9))
def test_a_logistic_curve_keeps_its_digits_at_any_scale(rate, size):
    rates, media = 10**rate * np.array([[1], [7]]), 10**size * MEDIA
    expected = np.tanh(rates * media / 2)
    np.testing.assert_allclose(saturation.logistic(media, rates), expected, rtol=1e-9)


def test_a_logistic_curve_hides_no_gap():
    found = saturation.logistic(np.array([np.nan, 0, 1]), np.array([[2], [np.nan]]))
    np.testing.assert_allclose(found, [[np.nan, 0, np.tanh(1)], [np.nan] * 3])


def test_a_gap_costs_a_logistic_curve_near_zero_no_digits():
    found = saturation.logistic(np.array([np.nan, 1]), np.array(2e-20))
    np.testing.assert_allclose(found, [np.nan, 1e-20])


def test_geometric_weights_are_the_powers_in_double_precision():
    alpha = np.array([[0, 0.1], [0.97, 1]], np.float32).T
    expected = alpha.astype(float)[..., None] ** np.arange(200)
    np.testing.assert_allclose(adstock.geometric(alpha, 200), expected, rtol=1e-13)
