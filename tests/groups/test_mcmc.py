import dataclasses
import json
import re

import numpy as np
import pytest
import xarray as xr
from synthetic import SAMPLES, chains, found, judge

from pytest_mmm import Diagnostics, run_gate


def test_a_healthy_fit_passes_every_check(groups):
    result = run_gate(groups)
    assert result
    statuses = {f.check: f.status for f in result.findings if f.group == "mcmc"}
    assert statuses.pop("mcmc.tree_depth") == "skipped"
    assert set(statuses.values()) == {"pass"}


def test_divergences_block_only_above_the_limit(groups):
    groups["sample_stats"]["diverging"][2, :2] = True
    finding = judge(groups, "mcmc.divergences")
    assert (finding.status, finding.value, finding.threshold) == ("fail", 2, 0)
    assert "2 in chain 2" in finding.message
    for limit, status in ((1, "fail"), (2, "pass")):
        assert (
            judge(groups, "mcmc.divergences", policy={"mcmc": {"max_divergences": limit}}).status
            == status
        )


BAD_FLAGS = {
    "absent": lambda s: s.drop_vars("diverging"),
    "NaN": lambda s: s.assign(diverging=s.diverging.where(s.draw != 3)),
    "two": lambda s: s.assign(diverging=s.diverging + 2),
    "text": lambda s: s.assign(diverging=s.diverging.astype(str)),
    "empty": lambda s: s.isel(draw=slice(0)),
    "half": lambda s: s.isel(draw=slice(200)),
    "other draws": lambda s: s.assign_coords(draw=s.draw + 1),
    "repeated chain": lambda s: s.assign_coords(chain=[0, 0, 1, 2]),
    "one per chain": lambda s: s.assign(diverging=s.diverging.any("draw")),
}


@pytest.mark.parametrize("fault", BAD_FLAGS)
def test_bad_flags_are_unavailable_not_zero(groups, fault):
    groups["sample_stats"] = BAD_FLAGS[fault](groups["sample_stats"])
    report = Diagnostics(groups).mcmc_report()
    assert (report.divergence_count, report.divergence_rate, report.divergence_status) == (
        None,
        None,
        "unavailable",
    )
    assert judge(groups, "mcmc.divergences").status == "unavailable"
    assert report.divergence_reason


def test_statistics_in_another_order_give_the_same_report(groups):
    groups["sample_stats"]["diverging"][0, 0] = True
    expected, order = Diagnostics(groups).mcmc_report(), np.random.default_rng(0).permutation(400)
    groups["sample_stats"] = (
        groups["sample_stats"].isel(chain=[3, 1, 0, 2], draw=order).transpose().astype(float)
    )
    assert Diagnostics(groups).mcmc_report() == expected


def test_rhat_blocks_at_the_threshold(groups):
    top = Diagnostics(groups).mcmc_report().max_rhat
    for limit, status in ((top, "fail"), (np.nextafter(top, 2), "pass")):
        assert (
            judge(groups, "mcmc.rhat", policy={"mcmc": {"rhat_threshold": limit}}).status == status
        )
        assert Diagnostics(groups).mcmc_summary(rhat_threshold=limit)["high_rhat"].any() == (
            status == "fail"
        )


@pytest.mark.parametrize("kind", ["bulk", "tail"])
def test_ess_blocks_at_the_threshold(groups, kind):
    values = groups["posterior"]["sigma"].values
    if kind == "bulk":
        values[:] = chains(np.random.default_rng(0), values.shape, 0.8)
    else:
        values[:, :20] -= 1
    report = Diagnostics(groups).mcmc_report()
    least = getattr(report, f"min_ess_{kind}")
    assert least == min(report.min_ess_bulk, report.min_ess_tail)
    for limit, status in ((least, "fail"), (np.nextafter(least, 0), "pass")):
        assert judge(groups, "mcmc.ess", policy={"mcmc": {"ess_threshold": limit}}).status == status


def test_the_remedy_tells_short_chains_from_a_bad_model(groups):
    groups["posterior"]["sigma"][0] += 0.04
    assert "longer ones are the likely cure" in judge(groups, "mcmc.rhat").remedy
    groups["posterior"]["sigma"][0] += 1
    finding = judge(groups, "mcmc.rhat")
    assert "chains disagree" in finding.remedy
    assert "Worst: sigma" in finding.message


def test_the_ess_remedy_gives_enough_draws(groups):
    finding = judge(groups, "mcmc.ess", policy={"mcmc": {"ess_threshold": 4000}})
    draws = int(finding.remedy.split("keep ")[1].split()[0])
    assert 4000 < finding.value * draws / 400 < 10_000


@pytest.mark.parametrize("cut", [{"chain": [0]}, {"draw": slice(3)}])
def test_rhat_needs_two_chains_of_four_draws(groups, cut):
    groups["posterior"] = groups["posterior"].isel(cut)
    assert judge(groups, "mcmc.rhat").status == "unavailable"


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
def test_a_draw_that_is_not_finite_blocks_three_checks(groups, bad):
    groups["posterior"]["sigma"][1, 7] = bad
    result = run_gate(groups)
    blocking = {f.check: f for f in result.findings if f.blocks}
    assert blocking.keys() == {"mcmc.draws", "mcmc.rhat", "mcmc.ess"}
    assert "sigma" in blocking["mcmc.draws"].message
    json.dumps(result.to_dict(), allow_nan=False)


def test_frozen_and_copied_chains_fail(groups):
    for variable in groups["posterior"].data_vars.values():
        variable[2] = variable[2, 0]
    assert judge(groups, "mcmc.draws").message == "Nothing moves in chain 2."
    for variable in groups["posterior"].data_vars.values():
        variable[2] = variable[0]
    assert "copies" in judge(groups, "mcmc.draws").message


def test_a_constant_is_stuck_only_where_its_own_prior_varies(groups):
    def add(group, values, labels):
        groups[group]["slope"] = xr.DataArray(values, {"k": labels}, (*SAMPLES, "k"))

    varying = np.random.default_rng(0).normal(size=(4, 1000))
    add("posterior", np.stack([np.ones((4, 400)), varying[:, :400]], -1), ["a", "b"])
    add("prior", np.stack([varying[:1], 1 + varying[:1] * 1e-16], -1), ["b", "a"])
    assert judge(groups, "mcmc.draws").status == "pass"
    assert Diagnostics(groups).mcmc_report().fixed_parameters == ("slope[a]",)
    groups["prior"] = groups["prior"].assign_coords(k=["a", "b"])
    finding = judge(groups, "mcmc.draws")
    assert (finding.status, "slope[a]" in finding.message) == ("fail", True)


def test_bfmi(groups):
    energy = groups["sample_stats"]["energy"].values
    energy[1] = energy[1].cumsum()
    expected = np.mean(np.diff(energy[1]) ** 2) / energy[1].var(ddof=1)
    finding = judge(groups, "mcmc.bfmi")
    assert (finding.status, finding.value) == ("fail", pytest.approx(expected))
    assert judge(groups, "mcmc.bfmi", policy={"mcmc": {"min_bfmi": finding.value}}).status == "pass"
    energy[1] = 0
    assert judge(groups, "mcmc.bfmi").status == "unavailable"
    groups["sample_stats"] = groups["sample_stats"].rename(energy="potential_energy")
    assert judge(groups, "mcmc.bfmi").status == "skipped"


@pytest.mark.parametrize(
    "name", ["reached_max_treedepth", "maxdepth_reached", "reached_max_tree_depth"]
)
def test_tree_depth_only_warns(groups, name):
    groups["sample_stats"][name] = groups["sample_stats"]["diverging"].copy()
    assert judge(groups, "mcmc.tree_depth").status == "pass"
    groups["sample_stats"][name][0, 0] = True
    result = run_gate(groups)
    assert (result.passed, found(result, "mcmc.tree_depth").status) == (True, "warn")


def test_var_names_narrows_and_must_exist(groups):
    groups["posterior"]["sigma"][0] += 5
    assert run_gate(groups, {"mcmc": {"var_names": ["beta_tv"]}}).passed
    finding = judge(groups, "mcmc.rhat", policy={"mcmc": {"var_names": ["beta_vt"]}})
    assert (finding.status, finding.remedy) == ("unavailable", "Did you mean 'beta_tv'?")


def test_summary_is_labelled_as_arviz_does_in_array_order(groups):
    values = np.random.default_rng(0).normal(size=(2, 4, 2, 400))
    labels = {"date": np.array(["2025-01-06", "2025-01-13"], "M8[ns]"), "channel": ["tv", "a"]}
    groups["posterior"] = groups["posterior"][["sigma"]].assign(
        m=xr.DataArray(values, labels, ("date", "chain", "channel", "draw"))
    )
    summary = Diagnostics(groups).mcmc_summary()
    assert list(summary.index) == [
        "sigma",
        "m[2025-01-06, tv]",
        "m[2025-01-06, a]",
        "m[2025-01-13, tv]",
        "m[2025-01-13, a]",
    ]
    alone = Diagnostics(xr.Dataset({"x": (SAMPLES, values[1, :, 0])})).mcmc_summary()
    assert summary.loc["m[2025-01-13, tv]", "ess_bulk"] == pytest.approx(alone["ess_bulk"].item())


def test_reports_are_frozen(groups):
    with pytest.raises(dataclasses.FrozenInstanceError):
        Diagnostics(groups).mcmc_report().max_rhat = 1.0


def test_a_deterministic_of_the_observations_is_not_stuck(groups):
    echo = (groups["observed_data"]["y"] * 2).expand_dims(chain=4, draw=400)
    groups["posterior"]["y_scaled"] = echo
    groups["prior"]["y_scaled"] = groups["prior"]["sigma"] * groups["observed_data"]["y"]
    assert judge(groups, "mcmc.draws").status == "pass"
    groups["posterior"]["y_scaled"] = echo * 0
    assert judge(groups, "mcmc.draws").status == "fail"


def test_two_chains_of_four_draws_are_enough_to_judge(groups):
    groups["posterior"] = groups["posterior"].isel(chain=[0, 1], draw=slice(4))
    finding = judge(groups, "mcmc.rhat", policy={"mcmc": {"rhat_threshold": 1}})
    assert finding.status == "fail"
    assert re.search(r"Worst: \w+ \(\d\.\d{3}\)", finding.message)


@pytest.mark.parametrize(("draws", "status"), [(1, "unavailable"), (2, "pass")])
def test_one_draw_cannot_show_movement(groups, draws, status):
    groups["posterior"] = groups["posterior"].isel(draw=slice(draws))
    assert judge(groups, "mcmc.draws").status == status
