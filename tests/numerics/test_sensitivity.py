import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from synthetic import REFERENCE

from pytest_mmm import partial_r2_from_t, prior_inflation_warning, robustness_value
from pytest_mmm.numerics.evidence import data_evidence
from pytest_mmm.numerics.sensitivity import t_needed


def test_matches_the_reference():
    table = pd.read_csv(REFERENCE / "robustness.csv")
    ours = [robustness_value(row.t, row.dof, row.q, row.alpha) for row in table.itertuples()]
    np.testing.assert_allclose(ours, table["robustness_value"], rtol=1e-6, atol=1e-12)
    shares = [partial_r2_from_t(row.t, row.dof) for row in table.itertuples()]
    np.testing.assert_allclose(shares, table["partial_r2"], rtol=1e-10)


@pytest.mark.parametrize(("t", "dof"), [(3, 0), (3, -1), (math.nan, 10)])
def test_is_nan_without_a_t_or_degrees_of_freedom(t, dof):
    assert math.isnan(robustness_value(t, dof))
    assert math.isnan(partial_r2_from_t(t, dof))


@given(st.floats(allow_nan=False), st.integers(1, 10**7))
def test_is_a_share_that_ignores_the_sign(t, dof):
    assert 0 <= robustness_value(t, dof) == robustness_value(-t, dof) <= 1
    assert 0 <= partial_r2_from_t(t, dof) <= 1


@given(st.floats(0.01, 0.99), st.integers(1, 10**5), st.floats(0.1, 2))
def test_the_t_needed_reaches_the_limit(limit, dof, q):
    assert robustness_value(t_needed(limit, dof, q), dof, q) == pytest.approx(limit)


@pytest.mark.parametrize(
    ("contraction", "value", "warns"),
    [
        (0.19, 0.10, True),
        (0.2, 0.5, False),
        (0.1, 0.09, False),
        (None, 0.5, False),
        (math.nan, 0.5, False),
        (0.1, math.nan, False),
    ],
)
def test_prior_inflation_warning(contraction, value, warns):
    assert (prior_inflation_warning(contraction, value) is not None) == warns


def exact_posterior(prior, estimate, error, rng):
    grid = np.linspace(
        max(prior.support()[0], estimate - 9 * error), max(estimate, 0) + 9 * error, 3000
    )[1:]
    weights = prior.pdf(grid) * stats.norm.pdf(grid, estimate, error)
    return np.interp(rng.random(4000), np.cumsum(weights) / weights.sum(), grid)


PRIORS = {
    "normal": stats.norm(0.3, 1),
    "half-normal": stats.halfnorm(),
    "log-normal": stats.lognorm(0.9),
    "gamma": stats.gamma(2.25, scale=0.5),
    "half-Cauchy": stats.halfcauchy(),
    "uniform": stats.uniform(0, 5),
    "Laplace": stats.laplace(),
}


@pytest.mark.parametrize("name", PRIORS)
@pytest.mark.parametrize("true_t", [0, 1, 5])
def test_recovers_the_likelihoods_t(name, true_t):
    rng, prior = np.random.default_rng(1), PRIORS[name]
    posterior = exact_posterior(prior, true_t * 0.2, 0.2, rng)
    found = [data_evidence(posterior, prior.rvs(1000, random_state=rng), 4000) for _ in range(9)]
    assert np.median([evidence.t_value for evidence in found]) == pytest.approx(true_t, abs=0.45)
    assert found[0].one_sided == (prior.support()[0] == 0)


@pytest.mark.parametrize("name", PRIORS)
def test_no_data_are_no_evidence(name):
    rng, prior = np.random.default_rng(2), PRIORS[name]
    found = [
        data_evidence(*(prior.rvs(n, random_state=rng) for n in (4000, 500)), 4000)
        for _ in range(20)
    ]
    assert all(evidence.t_value is None or evidence.t_value < 1.645 for evidence in found)


@pytest.mark.parametrize("factor", [-1, 1e-9, 1e9])
def test_units_and_sign_carry_through(factor):
    rng, prior = np.random.default_rng(3), PRIORS["gamma"]
    posterior, draws = exact_posterior(prior, 0.6, 0.2, rng), prior.rvs(500, random_state=rng)
    expected = np.sign(factor) * data_evidence(posterior, draws, 4000).t_value
    assert data_evidence(posterior * factor, draws * factor, 4000).t_value == pytest.approx(
        expected, rel=1e-3
    )
