import numpy as np
import pytest
import xarray as xr
from scipy import stats
from synthetic import SAMPLES, blocked, found, judge, linear_fit, save

from pytest_mmm import Diagnostics, robustness_value, run_gate
from pytest_mmm.groups.robustness.borderline import VERDICTS
from pytest_mmm.model import effects


def row(groups, channel="tv", policy=None, **limits):
    report = Diagnostics(groups, policy).robustness_report(**limits)
    return next(row for row in report.channels if row.channel == channel)


def test_the_figures_follow_their_definitions(groups):
    draws, prior = (groups[name]["beta_tv"].values for name in ("posterior", "prior"))
    prior[0, :3] = np.nan, np.inf, -np.inf
    tv = row(groups, policy={"model": {"n_controls": 5}}, q=0.8)
    assert tv.dof == 60 - 2 - 5 - 1
    assert tv.t_value == pytest.approx(draws.mean() / draws.std(ddof=1))
    assert tv.partial_r2 == pytest.approx(tv.t_value**2 / (tv.t_value**2 + 52))
    assert tv.robustness_value == robustness_value(tv.t_value, 52, 0.8)
    assert tv.robustness_value_half == robustness_value(tv.t_value, 52, 0.4)
    assert tv.prior_contraction == pytest.approx(1 - draws.var(ddof=1) / prior[0, 3:].var(ddof=1))
    assert tv.rv_is_quotable


@pytest.mark.parametrize(
    ("check", "key", "field"),
    [
        ("fragile", "min_rv", "robustness_value"),
        ("prior_dominated", "min_contraction", "prior_contraction"),
        ("data_evidence", "min_rv", "data_robustness_value"),
    ],
)
def test_each_check_blocks_only_below_its_limit(groups, check, key, field):
    value = getattr(row(groups), field)
    for limit, status in ((value, "pass"), (np.nextafter(value, 1), "fail")):
        assert (
            judge(groups, f"robustness.{check}", "tv", {"robustness": {key: limit}}).status
            == status
        )
        assert (
            judge(groups, f"robustness.{check}", "tv", {"channels": {"tv": {key: limit}}}).status
            == status
        )


def test_data_evidence_is_two_sided_under_a_two_sided_prior():
    groups = linear_fit(effects={"tv": (0.18, 0.1)})
    tv = row(groups)
    assert tv.data_p_value == pytest.approx(2 * stats.norm.sf(tv.data_t_value))
    assert blocked(run_gate(groups)) == {("robustness.data_evidence", "tv")}
    assert run_gate(groups, {"robustness": {"evidence_level": tv.data_p_value}}).passed


@pytest.mark.parametrize(("estimate", "blocks"), [(0.0, True), (0.19, False)])
def test_a_positive_prior_does_not_rescue_a_dead_channel(groups, estimate, blocks):
    posterior = stats.truncnorm(-estimate / 0.1, np.inf, estimate, 0.1)
    groups["posterior"]["beta_tv"][:] = posterior.rvs((4, 400), random_state=1)
    groups["prior"]["beta_tv"] = abs(groups["prior"]["beta_tv"])
    assert blocked(run_gate(groups)) == ({("robustness.data_evidence", "tv")} if blocks else set())


def test_data_against_the_posteriors_sign_have_no_robustness():
    groups = linear_fit(effects={"tv": (0.2, 0.1)})
    groups["prior"]["beta_tv"] = 1.2 + groups["prior"]["beta_tv"] / 15
    assert row(groups).data_t_value < 0
    assert row(groups).data_robustness_value == 0
    assert "against the posterior's sign" in judge(groups, "robustness.data_evidence", "tv").message


@pytest.mark.parametrize(("centre", "conflict"), [(2.0, False), (1.5, True)])
def test_a_tight_prior_dominates(groups, centre, conflict):
    groups["prior"]["beta_tv"] = centre + groups["prior"]["beta_tv"] / 31
    result = run_gate(groups)
    assert blocked(result) == {
        ("robustness.prior_dominated", "tv"),
        ("robustness.data_evidence", "tv"),
    }
    assert ("too tight" in found(result, "robustness.prior_dominated", "tv").message) == conflict
    assert not row(groups).rv_is_quotable
    assert "under its limit: 1" in Diagnostics(groups).robustness_report().caveat


UNTRUSTED = {
    "one chain": lambda p: p.isel(chain=[0]),
    "unmixed": lambda p: p + p.chain,
    "constant": lambda p: p * 0 + 1,
    "NaN": lambda p: p.where(p.draw != 1),
    "copied": lambda p: p.isel(chain=[0] * 4).assign_coords(chain=range(4)),
}


@pytest.mark.parametrize("fault", UNTRUSTED)
def test_untrusted_draws_are_unavailable(groups, fault):
    groups["posterior"] = UNTRUSTED[fault](groups["posterior"])
    result = run_gate(groups)
    assert {f.status for f in result.findings if f.check in VERDICTS} == {"unavailable"}
    assert not row(groups).is_assessable


@pytest.mark.parametrize(
    "prior", [lambda p: p.drop_vars("beta_tv"), lambda p: p * 0, lambda p: p.isel(draw=[0])]
)
def test_no_usable_prior_is_unavailable(groups, prior):
    groups["prior"] = prior(groups["prior"])
    for check in ("prior_dominated", "data_evidence"):
        assert judge(groups, f"robustness.{check}", "tv").status == "unavailable"
    assert row(groups).prior_contraction is None


@pytest.mark.parametrize("name", ["prior", "posterior", None])
def test_a_prior_saved_apart(groups, tmp_path, name):
    path = save({name: groups.pop("prior")}, tmp_path / "prior.nc")
    assert not run_gate(groups)
    assert run_gate(groups, prior=path)


def test_unknown_observations_channels_and_effects_are_unavailable(groups):
    absent = judge(groups, "robustness.fragile", "serch", {"model": {"channels": ["tv", "serch"]}})
    assert absent.status == "unavailable"
    assert (
        judge(groups, "robustness.fragile", policy={"model": {"effect": "gamma"}}).status
        == "unavailable"
    )
    del groups["observed_data"]
    assert "n_obs" in judge(groups, "robustness.fragile", "tv").remedy
    assert run_gate(groups, {"model": {"n_obs": 60}})
    groups["posterior"] = groups["posterior"][["sigma"]]
    assert "tool.mmm.model" in judge(groups, "robustness.fragile").remedy


def test_what_was_assumed_is_said(groups):
    assumed = run_gate(groups).traces[0].info.assumptions
    assert any("tv, search" in text for text in assumed)
    declared = {"model": {"channels": ["tv"], "n_controls": 1}}
    assert run_gate(groups, declared).traces[0].info.assumptions == ()


def vector(groups, labels=True):
    for name in ("posterior", "prior"):
        beta = groups[name][["beta_tv", "beta_search"]].to_dataarray("k")
        groups[name] = xr.Dataset(
            {"beta": beta.assign_coords(k=["tv", "search"]) if labels else beta.drop_vars("k")}
        )
    return groups


def test_a_vector_is_matched_by_label_or_else_by_position():
    expected = row(linear_fit(), "search")
    named = vector(linear_fit())
    named["prior"] = named["prior"].isel(k=[1, 0])
    for groups, model in (
        (named, {}),
        (vector(linear_fit(), False), {"channels": ["tv", "search"]}),
    ):
        search = row(groups, "search", {"model": {"effect": "beta"} | model})
        assert (search.t_value, search.prior_contraction) == pytest.approx(
            (expected.t_value, expected.prior_contraction)
        )
    wrong = {"model": {"effect": "beta", "channels": ["tv", "search", "radio"]}}
    assert (
        "2 unnamed cells for 3"
        in judge(vector(linear_fit(), False), "robustness.fragile", policy=wrong).message
    )


@pytest.mark.parametrize("room", [1, effects.MAX_KEPT])
def test_geos_are_averaged_or_judged_apart(groups, monkeypatch, room):
    monkeypatch.setattr(effects, "MAX_KEPT", room)
    rng, labels = np.random.default_rng(0), {"geo": ["north", "south"], "channel": ["tv"]}
    dims = (*SAMPLES, "geo", "channel")
    draws = rng.normal([[2], [0]], 0.1, (4, 400, 2, 1))
    groups["posterior"]["beta"] = xr.DataArray(draws, labels, dims)
    groups["prior"]["beta"] = xr.DataArray(rng.normal(0, 3, (1, 1000, 2, 1)), labels, dims)
    model = {"model": {"effect": "beta", "n_controls": 0}}
    assert row(groups, policy=model).std_error == pytest.approx(draws.mean(axis=2).std(ddof=1))
    assert run_gate(groups, model)
    apart = Diagnostics(groups, model).robustness_summary(per_geo=True)
    assert apart[["geo", "dof", "is_fragile"]].to_numpy().tolist() == [
        ["north", 28, False],
        ["south", 28, True],
    ]
    finding = judge(groups, "robustness.fragile", "tv", model | {"robustness": {"per_geo": True}})
    assert (finding.status, "1 of 2 geos: south" in finding.message) == ("fail", True)


@pytest.mark.parametrize(("check", "needed"), [("prior_dominated", 2), ("data_evidence", 20)])
def test_the_least_number_of_prior_draws(groups, check, needed):
    def finding(prior):
        return judge(groups | {"prior": prior}, f"robustness.{check}", "tv")

    enough = groups["prior"].isel(draw=slice(needed))
    assert finding(enough).status == "pass"
    assert (
        f"There are {needed - 1} prior draws" in finding(enough.isel(draw=slice(1, None))).message
    )
    assert "don't vary" in finding(enough * 0).message


def test_two_chains_of_four_draws_can_be_trusted(groups):
    groups["posterior"] = xr.Dataset({"beta_tv": (SAMPLES, [[1, 3, 2, 4], [3.1, 1.1, 4.1, 2.1]])})
    assert row(groups).is_assessable


def test_the_remedy_tells_a_dead_channel_from_a_point_estimate(groups):
    groups["posterior"]["beta_tv"] *= 0
    assert "has spend" in row(groups).remedy
    groups["posterior"] = groups["posterior"].isel(chain=[0], draw=[0])
    assert "sampler" in row(groups).remedy


def test_only_a_tiny_p_is_shown_as_a_bound():
    result = run_gate(linear_fit(effects={"tv": (2, 0.1), "search": (0.1, 0.1)}))
    assert "p is under 0.0001" in found(result, "robustness.data_evidence", "tv").message
    assert "p is 0.3" in found(result, "robustness.data_evidence", "search").message


@pytest.mark.parametrize(("true_t", "status"), [(0, "fail"), (2.5, "pass")])
def test_the_narrow_prior_of_a_mean_over_many_geos_neither_hides_nor_makes_an_effect(
    true_t, status
):
    rng, dims = np.random.default_rng(0), (*SAMPLES, "geo")
    estimates = rng.normal(true_t, 1, 40)
    draws = stats.truncnorm(-estimates, np.inf, estimates).rvs((4, 200, 40), random_state=rng)
    groups = {
        "posterior": xr.Dataset({"beta_tv": (dims, draws)}),
        "prior": xr.Dataset({"beta_tv": (dims, abs(rng.normal(0, 30, (1, 1000, 40))))}),
    }
    policy = {"model": {"channels": ["tv"], "n_obs": 40 * 104}}
    assert judge(groups, "robustness.data_evidence", "tv", policy).status == status
    assert row(groups, policy=policy).data_t_value == pytest.approx(
        estimates.sum() / 40**0.5, abs=2.5
    )
