"""What is built on a response model, against a model that is written out in full here."""

from functools import cached_property
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from synthetic import (
    DATES,
    HEALTHY,
    MEDIA,
    SAMPLES,
    blocked,
    found,
    judge,
    linear_fit,
    media_fit,
    save,
    with_predictions,
)

from pytest_mmm import (
    Diagnostics,
    EvidenceError,
    Fit,
    Layout,
    PolicyError,
    hookimpl,
    load_trace,
    register,
    run_gate,
)
from pytest_mmm.model.grid import Block, Grid
from pytest_mmm.model.observations import Observations
from pytest_mmm.numerics import adstock
from pytest_mmm.numerics.noise import Noise
from pytest_mmm.registry import unregister

DECLARED = {"model": {"expected": "mu", "noise": "sigma"}}


def with_mean(groups, error=1.0):
    rng, observed = np.random.default_rng(3), groups["observed_data"]["y"]
    centre = observed + rng.normal(0, error, observed.shape)
    groups["posterior"]["mu"] = centre + xr.DataArray(rng.normal(0, 0.01, (4, 400)), dims=SAMPLES)
    return groups


def test_declared_expected_and_noise_give_the_normal_distributions_scores(groups):
    groups = with_mean(groups)
    groups["posterior"]["sigma"][:] = 1.5
    z = (groups["observed_data"]["y"] - groups["posterior"]["mu"].mean(SAMPLES)).values / 1.5
    crps = 1.5 * (z * (2 * stats.norm.cdf(z) - 1) + 2 * stats.norm.pdf(z) - 1 / np.sqrt(np.pi))
    for noise in ("sigma", 1.5):
        report = Diagnostics(
            groups, {"model": {"expected": "mu", "noise": noise}}
        ).predictive_report()
        assert report.rmse == pytest.approx(1.5 * np.sqrt(np.mean(z**2)), rel=1e-9)
        assert report.crps == pytest.approx(crps.mean(), rel=0.02)


def test_drawn_predictions_are_repeatable_and_said_to_be_drawn(groups):
    first, second = (run_gate(with_mean(linear_fit()), DECLARED) for _ in range(2))
    assert first.to_dict() == second.to_dict()
    assert any("fixed seed" in text for text in first.traces[0].info.assumptions)


def test_unnamed_dimensions_match_by_position(groups):
    expected = Diagnostics(with_mean(groups), DECLARED).predictive_report()
    groups["posterior"] = groups["posterior"].drop_vars("date").rename_dims(date="mu_dim_0")
    assert Diagnostics(groups, DECLARED).predictive_report() == expected


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ({"expected": "muu", "noise": 1}, "'muu'"),
        ({"expected": "sigma", "noise": 1}, "doesn't vary"),
        ({"expected": "mu", "noise": "negative"}, "negative"),
    ],
)
def test_a_wrong_declaration_is_named(groups, model, message):
    groups["posterior"]["negative"] = -groups["posterior"]["sigma"]
    finding = judge(with_mean(groups), "predictive.fit", None, {"model": model})
    assert (finding.status, message in finding.message) == ("unavailable", True)
    with pytest.raises(PolicyError, match="go together"):
        run_gate(groups, {"model": {"expected": "mu"}})


@pytest.mark.parametrize(
    ("noise", "reference"),
    [
        (Noise(np.array(2.0)), stats.norm(1, 2)),
        (Noise(np.array(2.0), nu=np.array(3.0)), stats.t(3, 1, 2)),
        (Noise(np.array(2.0), lower=0.0, upper=4.0), stats.truncnorm(-0.5, 1.5, 1, 2)),
        (Noise(np.array(2.0), lower=5.0), stats.truncnorm(2, np.inf, 1, 2)),
    ],
)
def test_noise_has_its_distribution(noise, reference):
    assert (
        stats.kstest(noise.around(np.ones(5000), np.random.default_rng(0)), reference.cdf).pvalue
        > 0.001
    )


@pytest.mark.parametrize("product", [adstock._SMALL_PRODUCT, 100])
@given(st.integers(1, 9), st.integers(1, 40), st.integers(0, 8), st.integers(0, 10_000))
def test_carry_over_is_a_convolution(product, lags, times, ahead, seed):
    rng, ahead = np.random.default_rng(seed), ahead % lags
    media, weights = (
        rng.random((rng.choice([1, 5]), rng.choice([1, 2]), size)) for size in (times, lags)
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(adstock, "_SMALL_PRODUCT", product)
        carried = adstock.carry_over(media, weights, ahead)
    whole = np.vectorize(np.convolve, signature="(t),(l)->(s)")(media, weights)
    assert carried.shape == (*whole.shape[:2], times)
    np.testing.assert_allclose(carried, whole[..., ahead:][..., :times])


@given(
    st.permutations([*SAMPLES, "date", "geo", "brand"]),
    st.sets(st.sampled_from(["date", "geo", "brand"])),
    st.booleans(),
)
def test_a_cube_matches_by_label_in_memory_and_on_disk(order, dropped, on_disk):
    labels = {"date": DATES[:4], "geo": ["a", "b", "c"], "brand": ["x", "y"]}
    cells = xr.DataArray(np.zeros((4, 3, 2)), labels)
    array = xr.DataArray(
        np.random.default_rng(0).random((2, 5, 4, 3, 2)), labels, (*SAMPLES, *labels)
    )
    array = array.isel(dict.fromkeys(dropped, 0), drop=True)
    shuffled = array.isel({dim: slice(None, None, -1) for dim in labels}, missing_dims="ignore")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("pytest_mmm.model.shelf.HELD_VALUES", 0 if on_disk else 10**6)
        cube = Grid(cells, "date", 2, 5).cube(shuffled.transpose(*order, missing_dims="ignore"))
    whole = (array + cells).transpose(*SAMPLES, "geo", "brand", "date").values.reshape(2, 5, 6, 4)
    part = np.broadcast_to(cube[Block(1, slice(1, 4), slice(1, 5))], (3, 4, 4))
    np.testing.assert_array_equal(part, whole[1, 1:4, 1:5])


def carried_fit(spend):
    """tv's ROI is 2, and half of it comes in the next week."""
    groups, table = media_fit()
    table["tv"] = spend
    carried = xr.DataArray(np.convolve(spend, [0.5, 0.5])[:30], {"date": DATES[:30]})
    groups["posterior"]["media"].loc[{"channel": "tv"}] = groups["posterior"]["beta_tv"] * carried
    return Diagnostics(groups, MEDIA, data=table).roi_summary(
        start=DATES[10], end=str(DATES[12].date())
    )


def test_a_flight_between_quiet_periods_has_its_carry_over_counted():
    spend = np.zeros(30)
    spend[[2, 10, 11, 12, 20]] = 5, 1, 2, 3, 4
    row = carried_fit(spend).iloc[0]
    assert (row["spend"], row["roi"]) == (6, pytest.approx(2, rel=0.01))


@pytest.mark.parametrize(
    "spend", [np.random.default_rng(0).gamma(2, 1, 30), np.ones(30), np.arange(1.0, 31)]
)
def test_without_a_model_a_window_that_spend_carries_into_has_no_roi(spend):
    assert np.isnan(carried_fit(spend)["roi"][0])


def test_a_window_needs_dates():
    groups, table = media_fit()
    with pytest.raises(PolicyError, match="2027-01-31"):
        Diagnostics(groups, MEDIA, data=table).roi_summary(start="01/02/2025")
    with pytest.raises(EvidenceError, match="None of the fit's periods"):
        Diagnostics(groups, MEDIA, data=table).roi_summary(start="2031-01-01")


def test_more_lift_tests_loosen_none():
    groups, table = media_fit()
    test, others = (
        {"channel": "tv", "roi": 2.32, "std_error": 0.1},
        [{"channel": "search", "roi": 4, "std_error": 1}] * 9,
    )
    result = run_gate(groups, MEDIA | {"experiments": [test, *others]}, data=table)
    assert blocked(result) == {("plausibility.experiment", "tv")}


def test_an_organic_channel_needs_no_spend():
    groups, table = media_fit()
    policy = {"model": {"contribution": "media", "organic": ["search"]}}
    for data in (table, table.drop(columns="search")):
        assert judge(groups, "plausibility.roi", "search", policy, data=data).status == "skipped"
        assert judge(groups, "plausibility.roi", "tv", policy, data=data).status == "pass"


def predicted_past(training, first, error=0.0):
    """A fit of the first weeks, with predictions from week `first` to 60, and every observation."""
    whole = with_predictions(linear_fit())
    whole["posterior_predictive"]["y"][:, :, training:] += error
    table = whole["observed_data"]["y"].to_dataframe().reset_index()
    cut = {"observed_data": slice(training), "posterior_predictive": slice(first, None)}
    return whole | {name: whole[name].isel(date=part) for name, part in cut.items()}, table


@pytest.mark.parametrize(("first", "in_sample"), [(0, 40), (36, 0), (40, 0)])
@pytest.mark.parametrize("observed_until", [60, 50])
def test_later_predictions_are_a_holdout_on_the_observed_dates(
    tmp_path, first, in_sample, observed_until
):
    groups, table = predicted_past(40, first, error=50)
    table[:observed_until].to_csv(tmp_path / "all.csv")
    apart = save({"posterior_predictive": groups["posterior_predictive"]}, tmp_path / "apart.nc")
    for policy in (
        {"predictive": {"holdout": tmp_path / "all.csv"}},
        {"data": tmp_path / "all.csv", "predictive": {"holdout": apart}},
    ):
        result = run_gate(groups, policy)
        report = result.traces[0].reports["predictive"]
        assert (report.num_observations, report.holdout.num_observations) == (
            in_sample,
            observed_until - 40,
        )
        assert (report.holdout.num_in_training, report.holdout.residual_mean) == (
            0,
            pytest.approx(-50, abs=2),
        )
        assert {subject for _, subject in blocked(result)} == {"holdout"}


def test_predictions_without_observations_are_a_forecast_unless_declared(tmp_path):
    groups, table = predicted_past(40, 0)
    assert {
        f.subject for f in run_gate(groups, data=table[:40]).findings if f.group == "predictive"
    } == {None}
    table[:40].to_csv(tmp_path / "training.csv")
    result = run_gate(groups, {"predictive": {"holdout": tmp_path / "training.csv"}})
    assert found(result, "predictive.fit", "holdout").status == "unavailable"


def test_a_returned_dataset_is_scored_against_a_table():
    groups, table = predicted_past(40, 36)
    returned = groups.pop("posterior_predictive").stack(sample=SAMPLES)
    assert Diagnostics(groups).predictive_report(holdout=(returned, table)).num_observations == 20


@pytest.fixture
def layout():
    chosen = []
    plugin = SimpleNamespace(mmm_layout=hookimpl(lambda: chosen[0]))
    register(plugin)
    yield chosen.append
    unregister(plugin)


def test_held_out_cells_leave_the_fits_scores(layout):
    class Masked(Observations):
        def held_out(self):
            return (self.target()["date"] >= DATES[45])[::-1]

    class House(Layout):
        observations = cached_property(Masked)

    layout(House)
    groups = with_mean(linear_fit())
    groups["posterior"]["mu"].loc[{"date": DATES[45:60]}] += 100
    report = run_gate(groups, DECLARED).traces[0].reports["predictive"]
    assert (report.num_observations, report.holdout.num_observations) == (45, 15)
    assert (
        report.rmse < 2,
        report.holdout.rmse > 99,
        abs(report.residual_autocorrelation) < 0.4,
    ) == (True,) * 3


def test_each_fold_is_gated_and_has_a_baseline(layout, tmp_path):
    class Folded(Layout):
        def find_folds(self):
            return {name: Fit(groups) for name, groups in self.fit.attrs.get("folds", {}).items()}

    layout(Folded)
    folds = {"early": linear_fit(1), "late": linear_fit(2)}
    stacked = Fit(linear_fit(), {"folds": folds})
    assert run_gate(stacked, baseline=tmp_path, update_baseline=True)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["fit--early.json", "fit--late.json"]
    folds["late"]["sample_stats"]["diverging"][0, 0] = True
    assert {t.name: t.passed for t in run_gate(stacked, baseline=tmp_path).traces} == {
        "fit/early": True,
        "fit/late": False,
    }
    with pytest.raises(EvidenceError, match="early, late"):
        Diagnostics(stacked)
    assert Diagnostics(load_trace(stacked).folds["late"]).mcmc_report().divergence_count == 1


def test_a_spend_column_takes_the_place_of_the_librarys_input():
    with Diagnostics(HEALTHY) as diagnostics:
        usual, spend = diagnostics.roi_summary()["roi"], diagnostics.trace.layout.media.spend()
    table = pd.DataFrame({"date": spend.index, "TV spend": 2 * spend["tv"].to_numpy()})[::-1]
    with Diagnostics(HEALTHY, data=table) as diagnostics:
        np.testing.assert_allclose(diagnostics.roi_summary()["roi"], usual * [0.5, 1, 1])
    assert "no spend for" in judge(HEALTHY, "plausibility.roi", None, data=table[1:]).message
