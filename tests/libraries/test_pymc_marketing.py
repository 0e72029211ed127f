import json
import tracemalloc

import numpy as np
import pytest
import xarray as xr
from fits.simulated import table
from scipy import stats
from synthetic import FITS, HEALTHY, judge, read

from pytest_mmm import Diagnostics, load_trace, run_gate
from pytest_mmm.io.tiling import tiles_of
from pytest_mmm.libraries.pymc_marketing import priors
from pytest_mmm.libraries.pymc_marketing.curves import SATURATIONS

LIBRARY_CURVES = json.loads((FITS / "pm1_curves.json").read_text())


@pytest.mark.parametrize("name", LIBRARY_CURVES)
def test_each_curve_equals_the_librarys(name):
    (curve,) = (curve for curve in SATURATIONS if curve.class_name == name)
    inputs = {key: np.array(values) for key, values in LIBRARY_CURVES[name].items()}
    expected = inputs.pop("value")
    with np.errstate(divide="ignore"):
        np.testing.assert_allclose(curve.function(**inputs), expected, atol=1e-15)


def test_the_effect_is_the_response_at_mean_spend():
    groups = read(FITS / "pm1_hierarchical.nc")
    posterior, data = groups["posterior"], groups["constant_data"]
    x = (data["channel_data"] / data["channel_scale"]).mean("date") ** 1.2
    response = (posterior["saturation_beta"] * x / (x + posterior["saturation_kappa"] ** 1.2)).mean(
        "geo"
    )
    rows = Diagnostics(groups).robustness_summary()
    np.testing.assert_allclose(rows["std_error"], response.std(["chain", "draw"], ddof=1))
    assert set(rows["dof"]) == {80 - 2 - 1 - 1}


def test_a_time_varying_multiplier_averages_one():
    np.testing.assert_allclose(
        read(FITS / "pm1_time_varying.nc")["posterior"]["media_temporal_latent_multiplier"].mean(
            "date"
        ),
        1,
    )


def test_a_custom_curve_is_judged_on_its_contribution_or_a_declared_effect():
    groups = read(FITS / "pm1_custom.nc")
    rows = Diagnostics(groups).robustness_summary()
    np.testing.assert_allclose(
        rows["estimate"],
        groups["posterior"]["channel_contribution"].mean(["chain", "draw", "date"]),
    )
    groups["posterior"] = groups["posterior"].drop_vars("channel_contribution")
    assert "declare effect" in judge(groups, "robustness.fragile").remedy
    assert (
        "saturation_top"
        in judge(
            groups, "robustness.fragile", "tv", {"model": {"effect": "saturation_top"}}
        ).message
    )


@pytest.mark.parametrize(
    "name", ["pm1_prefix", "pm1_hierarchical", "pm1_log_link", "pm1_time_varying"]
)
def test_rebuilt_priors_match_the_librarys_draws(name):
    groups = read(FITS / f"{name}.nc")
    drawn = groups.pop("prior")
    groups["posterior"] = groups["posterior"].isel(channel=[1, 0])
    trace = load_trace(groups)
    assert trace.layout.prior.identical(load_trace(groups).layout.prior)
    assert any("rebuilt" in text for text in trace.info.assumptions)
    for key, rebuilt in trace.layout.prior.items():
        for channel in ("tv", "search"):
            ours, theirs = (
                v.sel(channel=channel).isel(geo=0, missing_dims="ignore").values.ravel()
                for v in (rebuilt, drawn[key])
            )
            assert stats.ks_2samp(ours, theirs).pvalue > 0.001


@pytest.mark.parametrize(
    ("name", "arguments", "expected"),
    [
        ("Beta", {"mu": 0.25, "sigma": 0.1}, stats.beta(4.4375, 13.3125)),
        ("Beta", {"alpha": 2, "beta": 3}, stats.beta(2, 3)),
        ("Cauchy", {"alpha": 1, "beta": 2}, stats.cauchy(1, 2)),
        ("Exponential", {"lam": 4}, stats.expon(scale=0.25)),
        ("Gamma", {"alpha": 3, "beta": 2}, stats.gamma(3, scale=0.5)),
        ("HalfCauchy", {"beta": 2}, stats.halfcauchy(scale=2)),
        ("HalfNormal", {"tau": 4}, stats.halfnorm(scale=0.5)),
        ("HalfStudentT", {"nu": 1, "sigma": 2}, stats.halfcauchy(scale=2)),
        ("InverseGamma", {"mu": 2, "sigma": 1}, stats.invgamma(6, scale=10)),
        ("Laplace", {"mu": 1, "b": 2}, stats.laplace(1, 2)),
        ("LogNormal", {"mu": 1, "sigma": 0.5}, stats.lognorm(0.5, scale=np.e)),
        ("StudentT", {"nu": 4, "mu": 1, "sigma": 2}, stats.t(4, 1, 2)),
        ("TruncatedNormal", {"mu": 1, "sigma": 2, "lower": 0}, stats.truncnorm(-0.5, np.inf, 1, 2)),
        ("Uniform", {"lower": 1, "upper": 3}, stats.uniform(1, 2)),
        ("Weibull", {"alpha": 2, "beta": 3}, stats.weibull_min(2, scale=3)),
    ],
)
def test_each_distribution_follows_pymcs_parameters(name, arguments, expected):
    draws = priors.rebuild({"x": {"dist": name, "kwargs": arguments}}, xr.Dataset())["x"]
    assert stats.kstest(draws.values.ravel(), expected.cdf).pvalue > 0.001


@pytest.mark.parametrize(
    "spec",
    [
        {"dist": "Wald"},
        {"class": "Censored"},
        {"dist": "Normal", "transform": "mine"},
        {"dist": "Gamma"},
        {"dist": "Normal", "kwargs": {"odd": 1}},
    ],
)
def test_a_prior_that_cannot_be_rebuilt_stays_unavailable(spec):
    groups = read(FITS / "pm0_geo.nc")
    saturation = json.loads(groups["/"].attrs["saturation"])
    saturation["priors"]["beta"] = spec
    groups["/"].attrs["saturation"] = json.dumps(saturation)
    finding = judge(groups, "robustness.prior_dominated", "tv")
    assert (finding.status, "mmm.sample_prior_predictive(X, y" in finding.remedy) == (
        "unavailable",
        True,
    )


def test_a_stuck_parameter_is_known_from_model_config():
    groups = read(FITS / "pm0_geo.nc")
    groups["posterior"]["y_sigma"][:] = 0.5
    assert judge(groups, "mcmc.draws").status == "fail"


@pytest.mark.parametrize(
    "name", ["pm0_national", "pm0_geo", "pm1_prefix", "pm1_log_link", "pm1_hierarchical"]
)
def test_scores_are_in_the_targets_units(name):
    with Diagnostics(FITS / f"{name}.nc") as diagnostics:
        original, model = (
            diagnostics.predictive_report(original_scale=choice) for choice in (True, False)
        )
        scale = float(diagnostics.trace.fit.groups["constant_data"]["target_scale"])
    assert 50 < original.rmse < 500
    assert (model.scale, model.crps * scale) == ("model", pytest.approx(original.crps))


def test_0x_predictions_are_read_on_the_one_scale_that_fits():
    groups = read(FITS / "pm0_national.nc")
    assert not groups["observed_data"]["y"].any()
    expected = Diagnostics(groups).predictive_report().rmse
    groups["posterior_predictive"] /= groups["constant_data"]["target_scale"]
    assert Diagnostics(groups).predictive_report().rmse == pytest.approx(expected)
    groups["posterior_predictive"] *= 30
    assert "neither" in judge(groups, "predictive.fit").message
    groups["constant_data"]["target_scale"] = 1.2
    groups["posterior_predictive"] *= 220
    assert "both" in judge(groups, "predictive.fit").message


def test_0x_inputs_survive_predicting_other_ones():
    groups = read(FITS / "pm0_national.nc")
    expected = run_gate(groups).traces[0].to_dict()["reports"]
    groups["constant_data"] = groups["constant_data"].isel(date=slice(5))
    groups["observed_data"] = groups["observed_data"].isel(date=slice(5))
    assert run_gate(groups).traces[0].to_dict()["reports"] == expected


def test_each_geos_own_target_scale():
    groups = read(FITS / "pm1_hierarchical.nc")
    expected, factor = (
        run_gate(groups).traces[0].to_dict()["reports"],
        xr.DataArray([2.0, 4.0], {"geo": ["south", "north"]}),
    )
    groups["constant_data"]["target_scale"] = groups["constant_data"]["target_scale"] * factor
    for name in ("posterior_predictive", "observed_data"):
        groups[name]["y"] = groups[name]["y"] / factor
    for name in ("channel_contribution", "saturation_beta"):
        groups["posterior"][name] = groups["posterior"][name] / factor
    reports = run_gate(groups).traces[0].to_dict()["reports"]
    assert reports["predictive"]["crps"] == pytest.approx(expected["predictive"]["crps"])
    assert reports["plausibility"]["channels"][0] == pytest.approx(
        expected["plausibility"]["channels"][0]
    )


def test_spend_is_priced_with_cost_per_unit():
    spend = Diagnostics(read(FITS / "pm1_prefix.nc")).roi_summary()["spend"]
    np.testing.assert_allclose(spend, table(48).head(40)[["tv", "search"]].sum() * [2, 0.5])


def test_a_saved_predictions_group_is_scored_against_a_table():
    policy = {"predictive": {"holdout": str(FITS / "pm1_prefix_holdout.csv")}}
    report = (
        run_gate(FITS / "pm1_prefix.nc", policy)
        .traces[0]
        .to_dict()["reports"]["predictive"]["holdout"]
    )
    assert (report["num_observations"], report["num_in_training"]) == (8, 0)
    assert report["r2"] > 0.9


@pytest.mark.parametrize("scaled", [(False, False), (True, False), (True, True)])
def test_a_holdout_may_be_on_either_scale(scaled):
    groups = read(HEALTHY)
    scale, diagnostics = groups["constant_data"]["target_scale"], Diagnostics(groups)
    pair = (groups["posterior_predictive"]["y"], groups["observed_data"]["y"])
    pair = tuple(array if keep else array * scale for array, keep in zip(pair, scaled, strict=True))
    assert diagnostics.predictive_report(holdout=pair).crps == pytest.approx(
        diagnostics.predictive_report().crps, rel=1e-5
    )


def test_predictions_saved_only_in_original_units():
    groups = read(FITS / "pm1_prefix.nc")
    expected, scale = (
        Diagnostics(groups).predictive_report().crps,
        groups["constant_data"]["target_scale"],
    )
    groups["posterior_predictive"] = (
        groups["posterior_predictive"].rename(y="y_original_scale") * scale
    )
    assert Diagnostics(groups).predictive_report().crps == pytest.approx(expected)


def test_a_gate_inflates_the_contributions_once(monkeypatch):
    expected, names = Diagnostics(read(HEALTHY)).roi_summary()["roi"], []

    def counted(source, wanted=None):
        names.append(source.name)
        return tiles_of(source, wanted)

    for module in ("io.tiles", "model.trace"):
        monkeypatch.setattr(f"pytest_mmm.{module}.tiles_of", counted)
    rows = run_gate(HEALTHY).traces[0].to_dict()["reports"]["plausibility"]["channels"]
    assert names.count("channel_contribution") == 1
    np.testing.assert_allclose([row["roi"] for row in rows], expected)


def test_the_rebuilt_model_holds_each_parameter_once():
    groups = read(FITS / "pm1_hierarchical.nc")
    names = [f"c{i}" for i in range(40)]
    wide = {
        name: data.isel(channel=[0] * 40).assign_coords(channel=names)
        if "channel" in data.dims
        else data
        for name, data in groups.items()
    }
    stored = [
        name for name in wide["posterior"] if "contribution" in name and "intercept" not in name
    ]
    wide["posterior"] = wide["posterior"].drop_vars(stored)
    diagnostics = Diagnostics(wide)
    tracemalloc.start()
    assert diagnostics.roi_summary()["roi"].nunique() == 1
    kept = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert kept < 4 * wide["posterior"].nbytes
