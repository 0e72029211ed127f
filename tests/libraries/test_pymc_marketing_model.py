import json

import numpy as np
import pytest
import xarray as xr
from differential.pymc_marketing_figures import brought, our_figures, without_deterministics
from fits.simulated import table
from synthetic import FITS, judge, read

from pytest_mmm import Diagnostics, EvidenceError, load_trace, run_gate
from pytest_mmm.errors import MissingEvidence

OPTIONS = FITS / "pymc_marketing_options"
CASES = sorted(path.stem for path in OPTIONS.glob("*.nc"))


def restate(groups, name, **changes):
    groups["/"].attrs[name] = json.dumps(json.loads(groups["/"].attrs[name]) | changes)


def layout_of(groups):
    return load_trace(groups).layout


@pytest.mark.parametrize("whole", [True, False])
@pytest.mark.parametrize("case", CASES)
def test_roi_window_roi_and_the_expected_outcome_equal_the_librarys(case, whole):
    path = OPTIONS / f"{case}.nc"
    theirs = json.loads(path.with_suffix(".json").read_text())["figures"]
    ours = our_figures(path if whole else without_deterministics(path))
    assert ours.keys() == theirs.keys()
    for name, values in theirs.items():
        np.testing.assert_allclose(ours[name], values, 1e-6, 1e-12 * np.abs(ours["expected"]).max())


@pytest.mark.parametrize(
    "kept", ["channel_contribution", "total_media_contribution_original_scale"]
)
def test_a_model_that_differs_from_the_save_is_not_used(kept):
    groups = read(FITS / "pm0_geo.nc")
    stored = {"channel_contribution", "total_media_contribution_original_scale"}
    groups["posterior"] = groups["posterior"].drop_vars(stored - {kept})
    restate(groups, "adstock", normalize=False)
    with pytest.raises(EvidenceError, match=f"differs from the saved {kept}"):
        brought(layout_of(groups).response, "tv")


def test_a_custom_curve_is_named_and_serves_only_for_the_media_as_they_were():
    groups = read(FITS / "pm1_custom.nc")
    model = layout_of(groups).response
    stored = groups["posterior"]["channel_contribution"] * groups["constant_data"]["target_scale"]
    np.testing.assert_allclose(brought(model, "tv"), stored.sel(channel="tv").sum("date"))
    with pytest.raises(EvidenceError, match="Plateau"):
        brought(model, "tv", np.ones(40))


def test_a_fault_in_the_other_terms_or_the_noise_does_not_cost_roi():
    groups = read(FITS / "pm0_geo.nc")
    expected = Diagnostics(groups).roi_summary()["roi"]
    groups["posterior"] = groups["posterior"].drop_vars(["channel_contribution", "gamma_control"])
    restate(groups, "model_config", likelihood={"dist": "Laplace"})
    np.testing.assert_allclose(Diagnostics(groups).roi_summary()["roi"], expected)
    model = layout_of(groups).response
    with pytest.raises(MissingEvidence, match="gamma_control"):
        model.expected(model.grid.probes()[0])
    with pytest.raises(EvidenceError, match="Laplace"):
        model.noise(model.grid.probes()[0])


def test_the_noise_takes_sampled_and_fixed_arguments():
    groups = read(FITS / "pm0_geo.nc")
    sigma = {"dist": "HalfNormal"}
    likelihood = {"dist": "StudentT", "kwargs": {"sigma": sigma, "nu": 4}}
    restate(groups, "model_config", likelihood=likelihood)
    model = layout_of(groups).response
    noise = model.noise(model.grid.probes()[0])
    drawn = groups["posterior"]["y_sigma"].sel(geo=model.grid.geos)[0, :8]
    np.testing.assert_array_equal(noise.scale[..., 0], drawn)
    assert (noise.nu.item(), noise.is_symmetric) == (4, True)


def test_priors_are_the_saturations_and_not_model_configs():
    groups = read(FITS / "pm0_geo.nc")
    restate(groups, "model_config", saturation_beta={"dist": "Normal", "kwargs": {"mu": 50}})
    beta = layout_of(groups).prior["saturation_beta"]
    assert set(beta.dims) == {"chain", "draw", "geo", "channel"}
    assert float(beta.mean()) == pytest.approx(2 * np.sqrt(2 / np.pi), rel=0.03)


@pytest.mark.parametrize("adstock_first", [True, False])
def test_without_normalising_the_effect_is_what_steady_spend_brings(adstock_first):
    groups = read(FITS / "pm1_prefix.nc")
    restate(groups, "adstock", normalize=False)
    groups["/"].attrs["adstock_first"] = json.dumps(adstock_first)
    media = groups["constant_data"]["channel_data"]
    groups["constant_data"]["channel_data"] = media * 0 + media.mean("date")
    layout = layout_of(groups)
    last = layout.response.media_term("tv", layout.response.grid.probes()[0])[:, 0, -1]
    np.testing.assert_allclose(layout.effects(layout.posterior)["tv"].draws[0, :8], last)


def test_added_media_are_channels_with_effects_priors_and_inputs():
    groups = read(OPTIONS / "added_media.nc")
    layout, channels = layout_of(groups), ["tv", "search", "meta", "tiktok"]
    assert list(layout.channels) == channels
    assert sorted(layout.effects(layout.prior)) == sorted(channels)
    assert sorted(layout.media.comparable_effects({}).effects) == sorted(channels)
    assert set(channels) <= layout.media.inputs().columns.keys()
    assert layout.find_other_media() == []


def test_added_media_of_a_custom_class_block():
    groups = read(OPTIONS / "added_media.nc")
    (effect,) = json.loads(groups["/"].attrs["mu_effects"])
    groups["/"].attrs["mu_effects"] = json.dumps([effect | {"__type__": "mine.Funnel"}])
    assert layout_of(groups).find_other_media() == ["soc_effect_contribution"]


def test_a_model_fitted_to_zeros_says_so():
    groups = read(FITS / "pm1_prefix.nc")
    for name in ("target_data", "target_scale"):
        groups["constant_data"][name] = groups["constant_data"][name] * 0
    finding = judge(groups, "robustness.fragile")
    assert finding.blocks
    assert "sample_prior_predictive" in finding.message


@pytest.mark.parametrize(
    ("name", "group"),
    [("pm0_geo", "posterior_predictive_constant_data"), ("pm0_national", "constant_data")],
)
def test_predictions_for_other_inputs_are_not_the_fit(name, group):
    def is_the_fit(inputs):
        return layout_of(groups | {group: inputs}).observations.predicts_the_training_inputs()

    groups = read(FITS / f"{name}.nc")
    inputs = groups[group]
    assert is_the_fit(inputs)
    assert not is_the_fit(inputs.assign(channel_data=inputs["channel_data"] * 1.01))
    assert not is_the_fit(inputs.assign(control_data=inputs["control_data"] + 1))
    assert not is_the_fit(inputs.isel(date=slice(-3, None)))


def test_a_test_periods_target_is_found_and_its_warm_up_is_not_the_fit():
    observations = layout_of(read(FITS / "pm1_tested.nc")).observations
    assert not observations.predicts_the_training_inputs()
    later = observations.later_observations()
    assert (dict(later.sizes), bool((later > 4000).all())) == ({"date": 4, "geo": 2}, True)
    assert layout_of(read(FITS / "pm0_geo.nc")).observations.later_observations() is None


@pytest.mark.parametrize("name", ["warm_up_0_12", "scenario_legacy_0_12"])
def test_0x_training_data_survive_other_inputs_in_constant_data(name):
    observations = layout_of(read(FITS / f"pm0_{name}.nc")).observations
    np.testing.assert_allclose(observations.target(), table(20)["sales"][:16])
    assert not observations.predicts_the_training_inputs()


def holdout_rmse(result):
    reports = (trace["reports"]["predictive"] for trace in result.to_dict()["traces"])
    return [(report.get("holdout") or {}).get("rmse") for report in reports]


def test_a_test_period_is_scored_from_the_save_or_from_the_calls_own_result():
    expected = json.loads((FITS / "pm1_tested.json").read_text())["holdout_rmse"]
    assert holdout_rmse(run_gate(FITS / "pm1_tested.nc")) == pytest.approx([expected])
    untested = {k: v for k, v in read(FITS / "pm1_tested.nc").items() if "predictive" not in k}
    policy = {"predictive": {"holdout": str(FITS / "pm1_tested_returned.nc")}}
    rows = table(20, ["north", "south"])
    assert holdout_rmse(run_gate(untested, policy, data=rows)) == pytest.approx([expected])


def test_each_folds_test_dates_are_scored():
    expected = list(json.loads((FITS / "pm1_folds.json").read_text())["holdout_rmse"].values())
    assert holdout_rmse(run_gate(FITS / "pm1_folds.nc")) == [pytest.approx(expected[0]), None]
    assert holdout_rmse(run_gate(FITS / "pm1_folds.nc", data=table(20))) == pytest.approx(expected)


def test_lift_tests_are_compared_with_the_lift_that_the_likelihood_saw():
    groups = read(FITS / "pm1_tested.nc")
    name = "lift_measurements_model_estimated_lift_original_scale"
    stored = groups["posterior"][name].transpose(..., "chain", "draw")
    for posterior in (groups["posterior"], groups["posterior"].drop_vars(name)):
        tests = layout_of(groups | {"posterior": posterior}).find_lift_tests()
        np.testing.assert_allclose([test.draws for test in tests], stored)
    assert [(test.channel, test.found, test.std_error) for test in tests] == [
        ("tv", 400, 50),
        ("tv", -1500, 200),
    ]
    assert tests[1].measure == "The lift from cutting spend from 900 to 0 in north"
    assert tests[0].case != tests[1].case


def test_lift_tests_that_the_save_does_not_describe_are_mentioned():
    groups = read(FITS / "pm1_tested.nc")
    del groups["/"].attrs["lift_test_calibrations"]
    layout = layout_of(groups)
    assert layout.find_lift_tests() == []
    assert any("lift_measurements" in text for text in layout.assumptions)


def test_each_fold_is_a_fit_without_its_padding():
    stacked = read(FITS / "pm1_folds.nc")
    folds = layout_of(stacked).find_folds()
    assert list(folds) == ["Iteration 0", "Iteration 1"]
    first, second = (layout_of(fit) for fit in folds.values())
    assert (first.n_obs, second.n_obs, first.channels) == (12, 16, ("tv", "search"))
    assert not first.posterior.isnull().any().to_dataarray().any()
    assert first.observations.predictions().sizes["date"] == 16
    xr.testing.assert_allclose(
        first.observations.later_observations(), second.observations.target()[12:]
    )
    assert second.observations.later_observations() is None
    assert first.response.expected(first.response.grid.probes()[0]).shape == (8, 1, 12)
    assert list(first.effects(first.posterior)) == ["tv", "search"]


@pytest.mark.parametrize(
    ("version", "sampler", "argument"),
    [
        ("1.3.0", "nutpie", 'nuts={"max_treedepth": 12}'),
        ("0.19.4", "pymc", 'nuts={"max_treedepth": 12}'),
        ("0.19.4", "nutpie", 'nuts_sampler_kwargs={"maxdepth": 12}'),
    ],
)
def test_the_remedy_for_deep_trees_names_the_samplers_argument(version, sampler, argument):
    groups = read(FITS / "pm1_tested.nc")
    groups["posterior"].attrs |= {"pymc_marketing_version": version, "inference_library": sampler}
    assert argument in layout_of(groups).advice.deeper_trees
