"""Which findings block, through the Python API."""

import numpy as np
import pytest
import xarray as xr
from synthetic import (
    HEALTHY,
    MEDIA,
    SAMPLES,
    blocked,
    found,
    linear_fit,
    media_fit,
    read,
    save,
    with_predictions,
)

from pytest_mmm import Diagnostics, TraceError, load_trace, render, run_gate
from pytest_mmm.numerics.two_samples import differ

ONLY_MCMC = {"enforce": ["mcmc"]}
LIFT_TEST = {"channel": "tv", "roi": 9.0, "std_error": 0.1}


def sound():
    groups, table = media_fit()
    return with_predictions(groups), table


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ({}, set()),
        ({"channels": {"tv": {"roi_range": [5, 6]}}}, {("plausibility.roi", "tv")}),
        ({"plausibility": {"roi_range": [0, 3]}}, {("plausibility.roi", "search")}),
        ({"predictive": {"min_r2": 0.999}}, {("predictive.fit", None)}),
        ({"predictive": {"max_crps": 0.01}}, {("predictive.fit", None)}),
        ({"predictive": {"max_crps": None}}, set()),
        ({"design": {"vif_threshold": 1}}, {("design.vif", "tv"), ("design.vif", "search")}),
        ({"channels": {"tv": {"min_contraction": 1}}}, {("robustness.prior_dominated", "tv")}),
        ({"experiments": [LIFT_TEST]}, {("plausibility.experiment", "tv")}),
        (
            {"predictive": {"holdout": "absent.nc"}},
            {("predictive.fit", None), ("predictive.coverage", None)},
        ),
    ],
)
def test_what_the_user_wrote_is_enforced(written, expected):
    groups, table = sound()
    assert blocked(run_gate(groups, MEDIA | ONLY_MCMC | written, data=table)) == expected


def test_a_channels_limit_enforces_nothing_for_the_others():
    groups, table = media_fit(roi={"tv": (2, 0.1), "search": (30, 0.2)})
    result = run_gate(
        groups, MEDIA | ONLY_MCMC | {"channels": {"tv": {"roi_range": [1, 3]}}}, data=table
    )
    assert (result.passed, found(result, "plausibility.roi", "search").status) == (True, "warn")


def test_a_holdout_is_enforced_and_the_fit_beside_it_is_not(groups, tmp_path):
    bad = with_predictions(groups, error=30)
    policy = ONLY_MCMC | {"predictive": {"holdout": save(bad, tmp_path / "holdout.nc")}}
    assert blocked(run_gate(bad, policy)) == {
        (f"predictive.{c}", "holdout") for c in ("fit", "coverage")
    }


@pytest.mark.parametrize(
    ("written", "check"),
    [
        ({"channels": {"tv": {"roi_range": [1, 3]}}}, "plausibility.roi"),
        ({"predictive": {"min_r2": 0}}, "predictive.fit"),
        ({"mcmc": {"min_bfmi": 0.3}}, "mcmc.bfmi"),
    ],
)
def test_a_written_limit_without_its_evidence_blocks(groups, written, check):
    groups["sample_stats"] = groups["sample_stats"].drop_vars("energy")
    assert run_gate(groups)
    assert blocked(run_gate(groups, written)) == {(check, None)}


def test_limits_against_a_baseline_wait_for_one(groups):
    result = run_gate(groups, {"channels": {"tv": {"tolerance": 0.05}}})
    assert (result.passed, "tolerance had nothing to judge" in result.notices[0]) == (True, True)


def useless_predictions():
    return with_predictions(linear_fit(), error=30, spread=30), {}, None


def negative_baseline():
    groups, table = media_fit(roi={"tv": (19, 0.1), "search": (19, 0.1)})
    return groups | {"observed_data": groups["observed_data"] / 2}, MEDIA, table


def constant_target():
    groups = linear_fit()
    return groups | {"observed_data": groups["observed_data"] * 0 + 7}, {}, None


@pytest.mark.parametrize("fault", [useless_predictions, negative_baseline, constant_target])
@pytest.mark.parametrize(
    ("enforce", "blocks"), [(None, True), (["design"], True), (["mcmc", "robustness"], False)]
)
def test_gross_faults_block_until_the_groups_are_chosen(fault, enforce, blocks):
    groups, policy, table = fault()
    checks = {
        check for check, _ in blocked(run_gate(groups, policy | {"enforce": enforce}, data=table))
    }
    assert bool(checks & {"predictive.fit", "plausibility.baseline"}) == blocks


def test_a_target_of_zeros_is_constant():
    groups = read(HEALTHY)
    for group, name in (
        ("observed_data", "y"),
        ("constant_data", "target_data"),
        ("fit_data", "sales"),
    ):
        groups[group][name] *= 0
    assert found(run_gate(groups), "predictive.fit").key == "predictive.fit/constant_target"


@pytest.mark.parametrize(
    ("name", "dims"), [("beta_media", ("k",)), ("beta", ("k",)), ("Beta0", ())]
)
def test_scalars_are_no_channels_beside_another_beta(groups, name, dims):
    shape = (4, 400, *(3 for _ in dims))
    groups["posterior"][name] = ((*SAMPLES, *dims), np.random.default_rng(1).normal(size=shape))
    finding = found(run_gate(groups), "robustness.fragile")
    assert (finding.status, name in finding.message) == ("unavailable", True)
    assert run_gate(groups, {"model": {"channels": ["tv", "search"]}})


@pytest.mark.parametrize("narrowing", [{}, {"robustness": {"channels": ["tv"]}}])
def test_a_stale_list_of_channels(narrowing):
    result = run_gate(HEALTHY, {"model": {"channels": ["tv", "search"]}} | narrowing)
    assert blocked(result) == {("robustness.omitted", "social")}
    assert found(result, "plausibility.roi", "social").status == "pass"
    assert run_gate(HEALTHY, narrowing)


@pytest.mark.parametrize(
    ("declared", "expected"),
    [
        ({"controls": ["price"]}, {("robustness.omitted", "search")}),
        ({"n_controls": 0}, {("robustness.omitted", None)}),
        ({"controls": ["search"]}, set()),
        ({"n_controls": 1}, set()),
    ],
)
@pytest.mark.parametrize("as_vector", [False, True])
def test_a_coefficient_that_nothing_accounts_for(groups, declared, expected, as_vector):
    if as_vector:
        for name in ("posterior", "prior"):
            beta = groups[name][["beta_tv", "beta_search"]].to_dataarray("feature")
            groups[name] = xr.Dataset({"beta": beta.assign_coords(feature=["tv", "search"])})
    model = {"channels": ["tv"], "effect": "beta" if as_vector else None} | declared
    assert blocked(run_gate(groups, {"model": model})) == expected


@pytest.mark.parametrize("change", [lambda p: p * 1.5, lambda p: p / 1.5, lambda p: p + 1.5])
def test_another_models_prior(groups, change):
    result = run_gate(groups, prior={"prior": change(linear_fit(1)["prior"])})
    assert "contradict" in found(result, "robustness.prior_dominated", "tv").message
    assert not result
    assert run_gate(groups, prior={"prior": linear_fit(1)["prior"]})


@pytest.mark.parametrize("draw", ["normal", "standard_cauchy", "lognormal"])
def test_draws_of_one_prior_agree_however_they_mix(draw):
    rng = np.random.default_rng(0)
    for _ in range(100):
        sticky = np.repeat(getattr(rng, draw)(size=(4, 100)), 10, axis=1)
        assert not differ(getattr(rng, draw)(size=(1, rng.integers(20, 1000))), sticky)


def test_keys_are_distinct_and_do_not_depend_on_the_verdict():
    groups, table = sound()
    policy = MEDIA | {"experiments": [LIFT_TEST, LIFT_TEST, LIFT_TEST | {"start": "2025-02-03"}]}
    keys = [f.key for f in run_gate(groups, policy, data=table).findings]
    assert len(set(keys)) == len(keys)
    assert {"robustness.fragile[tv]", "plausibility.experiment[tv]/2025-02-03.."} <= set(keys)
    stricter = policy | {"robustness": {"min_rv": 0.99}, "mcmc": {"ess_threshold": 1e6}}
    assert [f.key for f in run_gate(groups, stricter, data=table).findings] == keys


@pytest.mark.parametrize(
    "policy", [None, {"mcmc": {"ess_threshold": 10}}, {"model": {"n_obs": 99}}]
)
def test_a_borrowed_trace_stays_open(policy):
    with load_trace(HEALTHY) as trace:
        with Diagnostics(trace, policy), load_trace(trace, policy):
            pass
        assert run_gate(trace, policy, baseline=trace)
        assert run_gate(trace, baseline=trace)


def test_a_closed_trace_is_not_called_damaged():
    with load_trace(HEALTHY) as trace:
        pass
    with pytest.raises(TraceError, match="has been closed"):
        Diagnostics(trace).predictive_report()


def test_a_fleet_shows_each_caveat_once_and_each_traces_own_counts(tmp_path):
    for count, name in enumerate(("a", "b", "c")):
        groups = linear_fit()
        groups["prior"] = groups["prior"].drop_vars(["beta_tv", "beta_search"][:count])
        save(groups, tmp_path / f"{name}.nc")
    text = " ".join(render(run_gate(tmp_path / "*.nc")).split())
    assert [text.count(part) for part in ("no hidden confounder", "checked: 1", "checked: 2")] == [
        1
    ] * 3
