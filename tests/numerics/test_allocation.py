import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize

from pytest_mmm.numerics.allocation import best_factors, polished


def test_square_roots_have_a_closed_form():
    """Spend in proportion to the square of each coefficient equals their slopes."""
    spend, sizes = np.array([1e6, 2e3, 5e4]), np.array([3.0, 0.2, 1.0])
    responses = [lambda f, a=a, x=x: a * np.sqrt(f * x) for a, x in zip(sizes, spend, strict=True)]
    best = spend * best_factors(responses, spend, np.tile([0.1, 5], (3, 1)))
    assert best == pytest.approx(spend.sum() * sizes**2 / (sizes**2).sum(), rel=1e-3)


def test_an_s_curve_whose_slope_today_points_the_wrong_way():
    responses = [lambda f: 10 * f**12 / (f**12 + 1.7**12), lambda f: 1.0 * f]
    assert best_factors(responses, np.ones(2), np.tile([0, 2.0], (2, 1))) == pytest.approx([2, 0])


@given(st.integers(0, 10_000))
def test_no_plan_on_a_grid_is_better(seed):
    rng = np.random.default_rng(seed)
    spend, bounds = rng.lognormal(0, 1, 3), np.c_[rng.uniform(0, 1, 3), rng.uniform(1, 3, 3)]
    shapes = zip(
        spend * rng.uniform(1, 3, 3), rng.uniform(0.3, 2, 3), rng.uniform(0.7, 8, 3), strict=True
    )
    responses = [lambda f, a=a, k=k, s=s: a * f**s / (f**s + k**s) for a, k, s in shapes]

    def outcome(plans):
        return sum(response(plans[..., i]) for i, response in enumerate(responses))

    two = np.array(list(itertools.product(*np.linspace(*bounds[:2].T, 80).T)))
    plans = np.c_[two, (spend.sum() - two @ spend[:2]) / spend[2]]
    plans = plans[(plans[:, 2] >= bounds[2, 0]) & (plans[:, 2] <= bounds[2, 1])]
    best = best_factors(responses, spend, bounds)
    assert best @ spend == pytest.approx(spend.sum())
    assert np.all((bounds[:, 0] <= best) & (best <= bounds[:, 1]))
    assert outcome(best) >= outcome(plans).max(initial=0) - 1e-5 * spend.sum()


@pytest.mark.filterwarnings("ignore:Values in x were outside bounds")  # From older SciPy.
@given(st.integers(0, 10_000), st.sampled_from([2, 5, 40]), st.sampled_from([1.3, 5]))
def test_a_plan_is_polished_from_afar_as_well_as_by_scipy(seed, channels, most):
    """Channels multiply one another. Some are tiny, and some all but straight."""
    rng = np.random.default_rng(seed)
    spend, halves = rng.lognormal(0, 2, (2, channels))
    shares, bounds = spend / spend.sum(), np.tile([1 / most, most], (channels, 1))
    sizes = shares * rng.lognormal(-1, 0.5, channels) * (1 + halves)

    def outcome(factors):
        value = np.exp(sizes @ (factors / (factors + halves)))
        return value, value * sizes * halves / (factors + halves) ** 2

    theirs = minimize(
        lambda factors: -outcome(factors)[0],
        np.ones(channels),
        jac=lambda factors: -outcome(factors)[1],
        bounds=bounds,
        constraints={"type": "eq", "fun": lambda factors: factors @ shares - 1},
        tol=1e-12,
    )
    ours = polished(outcome, rng.uniform(*bounds.T), spend, bounds)
    assert ours @ shares == pytest.approx(1, abs=1e-10)
    assert np.all((bounds[:, 0] <= ours) & (ours <= bounds[:, 1]))
    assert outcome(ours)[0] >= -theirs.fun - 1e-8


def test_nothing_moves_where_nothing_is_gained_or_allowed():
    spend, lines = np.array([1.0, 3.0]), [lambda f: 2 * f, lambda f: 6 * f]
    for bounds in ([0.7, 1.3], [1, 2], [0, 1]):
        assert best_factors(lines, spend, np.tile(bounds, (2, 1))).tolist() == [1, 1]
