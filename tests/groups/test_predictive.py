import numpy as np
import pandas as pd
import pytest
import scoringrules
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from synthetic import DATES, SAMPLES, chains, found, judge, linear_fit, save, with_predictions

from pytest_mmm import Diagnostics, EvidenceError, predictive_summary_from_arrays, run_gate


def arrays(seed=0, draws=50):
    rng, labels = np.random.default_rng(seed), {"date": DATES[:6], "geo": ["a", "b"]}
    observed = xr.DataArray(rng.normal(10, 2, (6, 2)), labels, tuple(labels))
    return xr.DataArray(rng.normal(10, 2, (2, draws, 6, 2)), labels, (*SAMPLES, *labels)), observed


def score(*pair, **options):
    return predictive_summary_from_arrays(*pair, **options).iloc[0]


@given(st.integers(0, 1000), st.integers(1, 80))
def test_metrics_follow_their_definitions(seed, draws):
    predicted, observed = arrays(seed, draws)
    y, samples = observed.values.ravel(), predicted.values.reshape(-1, 12)
    residuals, (low, high) = y - samples.mean(axis=0), np.quantile(samples, [0.1, 0.9], axis=0)
    rmse, mae = np.sqrt(np.mean(residuals**2)), np.mean(abs(residuals))
    expected = {
        "scale": "original",
        "num_observations": 12,
        "rmse": rmse,
        "mae": mae,
        "residual_mean": residuals.mean(),
        "residual_std": residuals.std(),
        "nrmse": rmse / np.ptp(y),
        "nmae": mae / np.ptp(y),
        "crps": scoringrules.crps_ensemble(y, samples.T, estimator="nrg").mean(),
        "coverage_80": np.mean((low <= y) & (y <= high)),
    }
    assert score(predicted, observed, coverage=0.8).to_dict() == pytest.approx(expected)


def dated(convert):
    return lambda p, o: (p, o.assign_coords(date=convert(o.indexes["date"])))


SAME = {
    "reversed": lambda p, o: (p.isel(date=slice(None, None, -1)), o.isel(geo=[1, 0])),
    "transposed": lambda p, o: (p.transpose("geo", "draw", "date", "chain"), o),
    "stacked": lambda p, o: (p.stack(sample=SAMPLES), o),
    "swapped": lambda p, o: (o, p),
    "strings": dated(lambda d: d.strftime("%Y-%m-%d").to_numpy(str)),
    "dates": dated(lambda d: d.date),
    "zoned": dated(lambda d: d.tz_localize("UTC")),
}


@pytest.mark.parametrize("change", SAME)
def test_pairs_by_label(change):
    assert score(*SAME[change](*arrays())).to_dict() == pytest.approx(score(*arrays()).to_dict())


FAULTS = {
    "has the dimension geo": lambda p, o: (p, o.isel(geo=0)),
    "has the dimension extra": lambda p, o: (p.expand_dims(extra=[1]), o),
    "no prediction for date 2025-01-06": lambda p, o: (p.isel(date=slice(1, None)), o),
    "no observation for geo b": lambda p, o: (p, o.isel(geo=[0])),
    "observations repeat the label a": lambda p, o: (p, o.assign_coords(geo=["a", "a"])),
    "predictions repeat the label a": lambda p, o: (p.assign_coords(geo=["a", "a"]), o),
    "null label in date": dated(lambda d: d.where(d != d[2])),
    "geo has no labels": lambda p, o: (p.drop_vars("geo"), o.drop_vars("geo")),
    "no observations": lambda p, o: (p.isel(date=[]), o.isel(date=[])),
    "no draws": lambda p, o: (p.isel(draw=[]), o),
    "have no draws": lambda p, o: (p.mean(SAMPLES), o),
    "must be labelled": lambda p, o: (p.values, o.values),
    "must be numbers": lambda p, o: (p, o.astype(str)),
}


@pytest.mark.parametrize("message", FAULTS)
def test_a_failed_pairing_names_its_cause(message):
    with pytest.raises(EvidenceError, match=message):
        score(*FAULTS[message](*arrays()))


def test_a_flat_target_has_no_normalised_scores():
    predicted, observed = arrays()
    assert score(predicted, observed * 0 + 3)[["nrmse", "nmae"]].isna().all()


def test_coverage_includes_the_ends_and_leaves_out_what_is_not_finite():
    predicted = xr.DataArray(np.tile(np.arange(5.0)[:, None], 5), {"i": range(5)}, ("draw", "i"))
    predicted[0, 4] = np.nan
    observed = xr.DataArray([1, 3, 3.01, np.nan, 2], {"i": range(5)})
    row = score(predicted, observed, coverage=0.5)
    assert (row["coverage_50"], row["num_observations"]) == (pytest.approx(2 / 3), 5)
    assert np.isnan(score(predicted, observed * np.nan, coverage=0.5)["coverage_50"])
    with pytest.raises(ValueError, match="between 0 and 1"):
        score(predicted, observed, coverage=90)


def test_r2_and_mape(groups):
    groups = with_predictions(groups)
    y, mean = (
        groups["observed_data"]["y"].values,
        groups["posterior_predictive"]["y"].values.mean((0, 1)),
    )
    report = Diagnostics(groups).predictive_report()
    assert report.r2 == pytest.approx(1 - ((y - mean) ** 2).sum() / ((y - y.mean()) ** 2).sum())
    assert report.mape == pytest.approx(np.mean(abs(1 - mean / y)))


@pytest.mark.parametrize(
    ("key", "field", "at_limit"),
    [("min_r2", "r2", "fail"), ("max_nrmse", "nrmse", "pass"), ("max_crps", "crps", "pass")],
)
def test_fit_blocks_on_each_limit(groups, key, field, at_limit):
    groups = with_predictions(groups)
    value = getattr(Diagnostics(groups).predictive_report(), field)
    statuses = [
        judge(groups, "predictive.fit", policy={"predictive": {key: v}}).status
        for v in (value, np.nextafter(value, 0))
    ]
    assert statuses == [at_limit, "pass" if at_limit == "fail" else "fail"]


def test_coverage_blocks_when_intervals_are_too_narrow(groups):
    narrow = with_predictions(groups, spread=1.0)
    share = Diagnostics(narrow).predictive_report().coverage["0.9"]
    assert judge(narrow, "predictive.coverage").status == "fail"
    tolerant = {"predictive": {"coverage_tolerance": 0.9 - share + 1e-9}}
    assert judge(narrow, "predictive.coverage", policy=tolerant).status == "pass"


@pytest.mark.parametrize(("misses", "status"), [(2, "pass"), (3, "warn"), (4, "fail")])
def test_chance_in_a_short_series_only_warns(misses, status):
    groups = with_predictions(linear_fit(n_obs=10), error=0)
    groups["observed_data"]["y"][:misses] += 20
    assert judge(groups, "predictive.coverage").status == status


@pytest.mark.parametrize("group", ["observed_data", "posterior_predictive"])
def test_a_nan_is_unavailable(groups, group):
    groups = with_predictions(groups)
    groups[group]["y"][..., 3] = np.nan
    assert (
        judge(groups, "predictive.fit").status
        == judge(groups, "predictive.coverage").status
        == "unavailable"
    )


def test_a_pairing_error_only_warns_unless_enforced(groups):
    groups = with_predictions(groups)
    groups["observed_data"] = groups["observed_data"].isel(date=slice(1, None))
    result = run_gate(groups)
    assert (result.passed, found(result, "predictive.fit").status) == (True, "warn")
    assert judge(groups, "predictive.fit").status == "unavailable"


def test_autocorrelated_residuals_warn_in_any_row_order(groups):
    groups = with_predictions(groups)
    assert judge(groups, "predictive.residuals").status == "pass"
    rng = np.random.default_rng(0)
    groups["observed_data"]["y"] += 8 * chains(rng, (1, 60), 0.9)[0]
    groups["posterior_predictive"] = groups["posterior_predictive"].isel(date=rng.permutation(60))
    assert judge(groups, "predictive.residuals").status == "warn"


@pytest.mark.parametrize(("tail", "status"), [(0.2, "pass"), (1.5, "warn")])
def test_pareto_k(groups, tail, status):
    groups = with_predictions(groups)
    assert judge(groups, "predictive.loo").status == "skipped"
    values = -np.random.default_rng(0).exponential([0.1, 0.1, tail], (4, 400, 3))
    groups["log_likelihood"] = xr.Dataset({"y": ((*SAMPLES, "date"), values)})
    finding = judge(groups, "predictive.loo")
    assert (finding.status, finding.value) == (status, pytest.approx(tail, abs=0.35))


def future(error):
    whole = with_predictions(linear_fit(n_obs=100), error=error)
    return [
        whole[name].isel(date=slice(60, None)) for name in ("posterior_predictive", "observed_data")
    ]


@pytest.mark.parametrize(("error", "status"), [(2, "pass"), (30, "fail")])
@pytest.mark.parametrize("form", ["file", "group and table", "group and data"])
def test_a_holdout_is_gated(groups, tmp_path, form, error, status):
    predicted, observed = future(error)
    table = pd.concat([d["y"].to_dataframe() for d in (groups["observed_data"], observed)])
    table.to_csv(tmp_path / "held.csv")
    options = {"policy": {"predictive": {"holdout": str(tmp_path / "held.csv")}}}
    if form == "file":
        path = save({"predictions": predicted, "observed_data": observed}, tmp_path / "held.nc")
        options = {"policy": {"predictive": {"holdout": str(path)}}}
    else:
        groups["predictions"] = predicted
    assert (
        judge(
            groups,
            "predictive.fit",
            "holdout",
            **({"data": table} if form == "group and data" else options),
        ).status
        == status
    )


def test_a_holdout_of_arrays(groups):
    pair = tuple(data["y"] for data in future(2))
    assert (
        Diagnostics(groups)
        .predictive_summary(holdout=pair)
        .equals(predictive_summary_from_arrays(*pair))
    )


def test_a_declared_holdout_must_be_there_but_a_forecast_need_not(groups, tmp_path):
    groups = with_predictions(groups) | {"predictions": future(2)[0]}
    assert run_gate(groups, {"enforce": ["predictive"]})
    bare = save({"predictions": future(2)[0]}, tmp_path / "bare.nc")
    assert (
        judge(groups, "predictive.fit", "holdout", {"predictive": {"holdout": str(bare)}}).status
        == "unavailable"
    )
    assert not run_gate(groups, {"predictive": {"holdout": str(tmp_path / "absent.nc")}})


def test_a_holdout_of_training_dates_warns(groups, tmp_path):
    path = save(with_predictions(groups), tmp_path / "same.nc")
    result = run_gate(groups, {"predictive": {"holdout": str(path)}})
    assert [f.status for f in result.findings if f.check == "predictive.fit"] == ["pass", "warn"]
