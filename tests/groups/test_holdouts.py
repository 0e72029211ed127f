"""A holdout is judged by a naive forecast and by its intervals, beyond chance."""

import numpy as np
import pytest
import xarray as xr
from scipy import stats
from synthetic import DATES, SAMPLES, chains, found, linear_fit, with_predictions

from pytest_mmm import run_gate
from pytest_mmm.numerics import forecasts

LEVEL, NOISE = 100, 10


def held_out(seed=0, periods=8, bias=0.0, spread=1.0, memory=0.0):
    """A flat fit and its forecast. `bias` and `spread` are in sds of the noise."""
    rng, groups = np.random.default_rng(seed), with_predictions(linear_fit(), 10, 10)
    labels = {"date": DATES[60 : 60 + periods]}
    observed, *draws = NOISE * chains(rng, (401, periods), memory)
    forecast = LEVEL + NOISE * bias + spread * np.array([draws])
    return groups | {
        "predictions": xr.Dataset({"y": ((*SAMPLES, "date"), forecast)}, labels),
        "predictions_observed_data": xr.Dataset({"y": ("date", LEVEL + observed)}, labels),
    }


def gate(groups, **limits):
    return run_gate(groups, {"enforce": ["predictive"], "predictive": limits})


def faults(result):
    return {f.key for f in result.findings if f.subject == "holdout" and f.blocks}


def figures(result):
    return result.to_dict()["traces"][0]["reports"]["predictive"]["holdout"]


@pytest.mark.parametrize(("periods", "memory"), [(1, 0), (4, 0), (8, 0), (40, 0.8)])
def test_the_true_distribution_is_seldom_blocked(periods, memory):
    results = [gate(held_out(seed, periods, memory=memory)) for seed in range(15)]
    assert sum(bool(faults(result)) for result in results) <= 1


def test_a_forecast_that_is_clearly_worse_than_a_naive_one():
    groups = held_out(bias=4, spread=4)
    result, recent = gate(groups), groups["observed_data"]["y"][-8:].mean().item()
    naive = np.sqrt(((groups["predictions_observed_data"]["y"] - recent) ** 2).mean().item())
    finding = found(result, "predictive.fit", "holdout")
    assert faults(result) == {"predictive.fit[holdout]/naive"}
    assert figures(result)["naive_rmse"] == pytest.approx(naive)
    assert (finding.value, finding.threshold) == (pytest.approx(figures(result)["rmse"] / naive), 1)


def test_a_little_worse_only_warns():
    assert found(gate(held_out(bias=-1)), "predictive.fit", "holdout").status == "warn"


def test_wide_intervals_are_no_cover():
    result = gate(held_out(periods=4, bias=1, spread=10))
    assert faults(result) == {"predictive.fit[holdout]/width"}
    assert figures(result)["relative_width"] == pytest.approx(10, rel=0.2)


def test_intervals_that_miss_beyond_chance():
    assert faults(gate(held_out(periods=20, spread=0.3))) == {"predictive.coverage[holdout]"}


def test_misses_that_are_far_block_however_they_cluster():
    assert "predictive.coverage[holdout]" in faults(gate(held_out(0, 4, bias=8, memory=0.99)))
    assert "predictive.coverage[holdout]" not in faults(gate(held_out(0, 4, bias=2, memory=0.99)))


def test_written_limits_hold_for_a_holdout():
    groups = held_out()
    scores = figures(result := gate(groups))
    assert (scores["r2"] < 0, faults(result)) == (True, set())
    assert faults(gate(groups, min_r2=0)) == {"predictive.fit[holdout]"}
    assert faults(gate(groups, max_mape=scores["mape"])) == set()
    assert faults(gate(groups, min_r2=0, max_mape=np.nextafter(scores["mape"], 0).item())) == {
        "predictive.fit[holdout]",
        "predictive.fit[holdout]/mape",
    }
    narrow = held_out(5, 40, spread=0.7, memory=0.9)
    assert found(gate(narrow), "predictive.coverage", "holdout").status == "warn"
    assert "predictive.coverage[holdout]" in faults(gate(narrow, coverage_tolerance=0.1))


def test_max_mape_enforces_its_check():
    result = run_gate(with_predictions(linear_fit()), {"predictive": {"max_mape": 0.001}})
    assert found(result, "predictive.fit").status == "fail"
    assert "(limit 0.10%)" in found(result, "predictive.fit").message


def test_without_a_naive_forecast_r2_decides():
    groups = held_out()
    del groups["observed_data"], groups["posterior_predictive"]
    result = gate(groups)
    assert (faults(result), figures(result)["naive_rmse"]) == ({"predictive.fit[holdout]"}, None)


@pytest.mark.parametrize(("bias", "blocked"), [(0, False), (4, True)])
def test_each_geo_has_its_own_naive_forecast(bias, blocked):
    groups = held_out(bias=bias, spread=1 + bias)
    levels = xr.DataArray([0, 1000, 5000], {"geo": ["a", "b", "c"]})
    for name in ("observed_data", "posterior_predictive"):
        groups[name] = groups[name] + levels
    for name in ("predictions", "predictions_observed_data"):
        groups[name] = (levels[[2, 0]] + groups[name]).transpose(..., "geo", "date")
    result = gate(groups)
    assert figures(result)["r2"] > 0.99
    assert figures(result)["naive_rmse"] == pytest.approx(figures(gate(held_out()))["naive_rmse"])
    assert bool(faults(result)) == blocked


def test_the_naive_forecast_skips_gaps_and_looks_back_where_it_can():
    history = np.arange(20.0)[:, None]
    history[[0, 12]] = np.nan
    forecast = forecasts.naive_forecast(history, np.array([0, 12, 14]))
    assert forecast.ravel() == pytest.approx([4.5, 7.5, np.mean([5, 6, 7, 8, 9, 10, 11, 13])])


@pytest.mark.parametrize(("misses", "size"), [(0, 1), (1, 1), (3, 8), (700, 6000)])
def test_independent_misses_are_binomial(misses, size):
    expected = stats.binom.sf(misses - 1, size, 0.1)
    assert forecasts.misses_p_value(misses, size, 0.1) == pytest.approx(expected)


def test_clustered_misses_are_beta_binomial():
    clustered = stats.betabinom(21, 0.9, 8.1)
    inflation = clustered.var() / stats.binom(21, 0.1).var()
    assert forecasts.misses_p_value(6, 21, 0.1, inflation) == pytest.approx(clustered.sf(5))
