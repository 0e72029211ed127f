"""What holds still, or is undefined, with and without the sampler's fault."""

import numpy as np
import pytest
import xarray as xr
from synthetic import SAMPLES, chains, found, judge

from pytest_mmm import Diagnostics, run_gate

MCMC = {"enforce": ["mcmc"]}


def derive(groups, compute, name="derived"):
    for group in ("posterior", "prior"):
        groups[group][name] = compute(groups[group])


def add(groups, posterior, prior=None, dims=(), name="z"):
    groups["posterior"][name] = ((*SAMPLES, *dims), np.array(posterior))
    if prior is not None:
        groups["prior"][name] = ((*SAMPLES, *dims), prior)


def held(values):
    return np.broadcast_to(values, (4, 400, *np.shape(values))).copy()


def outcome(groups):
    """The sampler's findings against the fit, by key."""
    findings = run_gate(groups, MCMC).findings
    against = (f for f in findings if f.group == "mcmc" and f.status not in ("pass", "skipped"))
    return {f.key: f.status for f in against}


STUCK = {"mcmc.draws/stuck": "fail"}
SPEND = xr.DataArray(np.geomspace(0.1, 200, 40), dims="week")
SETTLED = {
    "indicator": lambda g: g.beta_tv > 0,
    "indicator as a float": lambda g: (g.beta_tv > 0) * 1.0,
    "comparison": lambda g: (g.beta_tv > g.beta_search) * 1,
    "sign": lambda g: np.sign(g.beta_tv),
    "argmax": lambda g: g[["sigma", "beta_tv", "beta_search"]].to_dataarray().argmax("variable"),
    "count": lambda g: (g.beta_tv > 0) * 1 + (g.beta_search > 0),
    "clipped": lambda g: g.beta_tv.clip(max=0.5),
    "saturated": lambda g: np.tanh(g.sigma * SPEND).astype(np.float32),
}


@pytest.mark.parametrize("kind", SETTLED)
def test_what_the_data_settle_is_fixed(groups, kind):
    derive(groups, SETTLED[kind])
    assert outcome(groups) == {}
    assert Diagnostics(groups).mcmc_report().num_fixed >= 1


def test_the_peak_of_a_series(groups):
    rng = np.random.default_rng(1)
    peaked = rng.normal(size=(4, 400, 52)) + 20 * (np.arange(52) == 9)
    add(groups, peaked, rng.normal(size=(1, 1000, 52)), ["date"])
    derive(groups, lambda g: g.z.argmax("date") + 1)
    assert outcome(groups) == {}


def test_a_curve_that_saturates_only_in_the_posterior(groups):
    groups["prior"]["sigma"] = np.tanh(groups["prior"]["sigma"]) / 100
    derive(groups, SETTLED["saturated"])
    assert groups["prior"]["derived"].max() < 1
    assert outcome(groups) == {}


@pytest.mark.parametrize("value", [0.0, 0.5, 1.0])
@pytest.mark.parametrize("dtype", [np.float32, float])
def test_a_continuous_parameter_frozen_at_a_round_value(groups, value, dtype):
    rng = np.random.default_rng(0)
    draws = rng.beta(2, 2, (4, 400, 3)).astype(dtype)
    draws[:, :, 1] = value
    add(groups, draws, rng.uniform(size=(1, 1000, 3)).astype(dtype), ["k"])
    assert outcome(groups) == STUCK


def test_a_stuck_integer_parameter(groups):
    add(groups, held(30), np.random.default_rng(1).integers(0, 60, (1, 1000)))
    assert outcome(groups) == STUCK
    step = xr.DataArray(np.arange(60), dims="date")
    derive(groups, lambda g: g.sigma + 50.0 * (step > g.z), "mu")
    assert outcome(groups) == STUCK


def test_a_stuck_integer_is_not_excused_by_its_own_prior_s_parameter(groups):
    add(groups, held(1), np.random.default_rng(1).poisson(groups["prior"]["sigma"]))
    assert outcome(groups) == STUCK


def test_an_indicator_that_follows_from_nothing_warns(groups):
    add(groups, held(1), np.random.default_rng(1).integers(0, 2, (1, 1000)))
    assert outcome(groups) == {"mcmc.draws/indicator": "warn"}
    add(groups, held(0.5))
    assert outcome(groups) == STUCK


@pytest.mark.parametrize(("draws", "flips"), [(400, [3, 90, 91, 300]), (399, [199])])
def test_an_indicator_that_flips_rarely_and_not_in_every_chain(groups, draws, flips):
    add(groups, held(1.0))
    groups["posterior"]["z"][1, flips] = 0
    for name in ("posterior", "sample_stats"):
        groups[name] = groups[name].isel(draw=slice(draws))
    assert outcome(groups) == {}


def test_an_indicator_on_which_the_chains_disagree(groups):
    add(groups, held(1.0))
    groups["posterior"]["z"][1] = 0
    assert outcome(groups)["mcmc.rhat"] == "fail"


@pytest.mark.parametrize("rescale", [lambda y: 2 * y, np.log, lambda y: (3 - y).astype(np.float32)])
@pytest.mark.parametrize("missing", [[], [4, 17, 18]])
def test_observed_cells_of_a_series(groups, rescale, missing):
    rng, observed = np.random.default_rng(1), groups["observed_data"]["y"].values
    draws = held(observed)
    draws[:, :, missing] = rng.normal(100, 10, (4, 400, len(missing)))
    add(groups, rescale(draws), rng.normal(size=(1, 1000, 60)), ["date"])
    groups["observed_data"] = xr.Dataset({"y_observed": ("row", np.delete(observed, missing))})
    assert outcome(groups) == {}


def test_a_copy_of_the_observations_must_be_one_in_the_prior_too(groups):
    prior = np.random.default_rng(1).normal(size=(1, 1000, 60))
    add(groups, held(groups["observed_data"]["y"].values), prior, ["date"])
    assert outcome(groups) == STUCK
    groups["prior_predictive"] = groups["prior"]["z"].to_dataset(name="y")
    assert outcome(groups) == {}


def test_a_frozen_imputation_among_observed_cells(groups):
    values = groups["observed_data"]["y"].values.copy()
    groups["observed_data"]["y"][4], values[4] = np.nan, 100
    add(groups, held(values), np.random.default_rng(1).normal(size=(1, 1000, 60)), ["date"])
    assert judge(groups, "mcmc.draws").message.endswith("1 quantity: z[4].")


def test_observations_scaled_by_geo(groups):
    rng = np.random.default_rng(1)
    observed = rng.gamma(9, size=(30, 3)) * [1, 10, 100]
    groups["observed_data"] = xr.Dataset({"y": (("week", "geo"), observed)})
    scaled = (observed / observed.max(axis=0)).T
    add(groups, held(scaled), rng.normal(size=(1, 1000, 3, 30)), ["geo", "week"])
    assert outcome(groups) == {}


@pytest.mark.parametrize("start", [np.random.default_rng(2).normal(100, 10, 60), np.arange(60.0)])
def test_a_frozen_latent_as_long_as_the_data(groups, start):
    add(groups, held(start), np.random.default_rng(1).normal(size=(1, 1000, 60)), ["date"])
    assert outcome(groups) == STUCK


def with_gap(groups, gap=np.nan, **options):
    draws = chains(np.random.default_rng(1), (4, 400, 3))
    draws[:, :, 1] = gap
    add(groups, draws, dims=["channel"], **options)


@pytest.mark.parametrize("gap", [np.nan, np.inf])
@pytest.mark.parametrize("has_prior", [False, True])
def test_a_cell_that_is_undefined_in_every_draw(groups, gap, has_prior):
    prior = np.random.default_rng(2).normal(size=(1, 1000, 3)) + np.array([0, gap, 0])
    with_gap(groups, gap, prior=prior if has_prior else None)
    assert outcome(groups) == {}
    assert judge(groups, "mcmc.draws").message == (
        "5 quantities are finite, and the chains move. 1 is undefined in every draw: z[1]."
    )
    assert not Diagnostics(groups).mcmc_summary()["high_rhat"].any()


@pytest.mark.parametrize("fault", ["prior", "whole", "one chain", "effect", "beta", "contribution"])
def test_what_should_have_a_value_blocks(groups, fault):
    policy, prior = MCMC, np.ones((1, 1000, 3)) if fault == "prior" else None
    with_gap(groups, prior=prior, name=fault if fault in ("beta", "contribution") else "z")
    if fault == "whole":
        groups["posterior"]["z"][:] = np.nan
    elif fault == "one chain":
        groups["posterior"]["z"][0, :, 1] = 1
    elif fault == "effect":
        policy = MCMC | {"model": {"effect": "z", "channels": ["a", "b", "c"]}}
    assert found(run_gate(groups, policy), "mcmc.draws").key == "mcmc.draws/not_finite"


def test_an_undefined_cell_is_no_sign_that_a_chain_moves(groups):
    with_gap(groups)
    for variable in groups["posterior"].data_vars.values():
        variable[2] = variable[2, 0]
    assert judge(groups, "mcmc.draws").message == "Nothing moves in chain 2."
