import json

import numpy as np
import pytest
import xarray as xr
from scipy import stats
from synthetic import SAMPLES, found, judge, linear_fit

from pytest_mmm import Diagnostics, run_gate
from pytest_mmm.numerics.tails import central_range

CONFLICT = "robustness.prior_conflict"


def fit(mean, sd=0.1, prior_draws=1000):
    """The prior's central 99.8% is 0.21 to 4.7."""
    groups, rng = linear_fit(effects={"tv": (mean, sd)}), np.random.default_rng(1)
    groups["prior"] = xr.Dataset({"beta_tv": (SAMPLES, rng.lognormal(0, 0.5, (1, prior_draws)))})
    return groups


@pytest.mark.parametrize("prior_draws", [200, 500, 4000])
@pytest.mark.parametrize(
    ("mean", "sd", "status"),
    [(3.5, 0.1, "pass"), (12, 0.1, "warn"), (0.05, 0.005, "warn"), (0.15, 0.1, "pass")],
)
def test_a_posterior_outside_its_prior(mean, sd, status, prior_draws):
    assert judge(fit(mean, sd, prior_draws), CONFLICT, "tv").status == status


def test_the_figures_are_the_median_and_the_nearer_end():
    finding = judge(fit(12, prior_draws=50_000), CONFLICT, "tv")
    assert (finding.value, finding.threshold) == pytest.approx((12, 4.69), rel=0.1)


@pytest.mark.parametrize(("prior_draws", "status"), [(99, "skipped"), (1000, "warn")])
def test_it_changes_no_verdict(prior_draws, status, tmp_path):
    groups, path = fit(9, prior_draws=prior_draws), tmp_path / "baseline.json"
    result = run_gate(groups, baseline=path, update_baseline=True)
    assert (found(result, CONFLICT, "tv").status, result.passed) == (status, True)
    assert Diagnostics(groups).robustness_report().channels[0].evidence == "supported"
    assert json.loads(path.read_text(encoding="utf-8"))["channels"]["tv"]["passed_robustness"]


@pytest.mark.parametrize(
    ("outside", "per_geo", "status"),
    [(0, False, "pass"), (1, False, "pass"), (1, True, "warn"), (16, False, "warn")],
)
def test_each_geo_is_compared_with_its_own_prior(outside, per_geo, status):
    """The prior of the mean over 30 geos is 1.1 ± 0.1, which 2 is far outside."""
    groups, rng, dims = fit(2), np.random.default_rng(2), (*SAMPLES, "geo")
    means = np.where(np.arange(30) < outside, 12, 2)
    groups["posterior"]["beta_tv"] = dims, rng.normal(means, 0.1, (4, 400, 30))
    groups["prior"] = xr.Dataset({"beta_tv": (dims, rng.lognormal(0, 0.5, (1, 1000, 30)))})
    policy = {"model": {"channels": ["tv"]}, "robustness": {"per_geo": per_geo}}
    assert judge(groups, CONFLICT, "tv", policy).status == status


@pytest.mark.parametrize("size", [100, 500, 2000])
@pytest.mark.parametrize("prior", [stats.norm(), stats.halfnorm(), stats.halfcauchy()])
def test_the_range_holds_its_share_however_few_the_draws(prior, size):
    draws = prior.rvs((200, size), random_state=0)
    low, high = np.transpose([central_range(row, 0.998) for row in draws])
    assert 0.0003 < np.mean(prior.cdf(low) + prior.sf(high)) < 0.005
