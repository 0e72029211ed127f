"""Our figures against each library's own, on fits that the library made."""

import json
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
from fits.simulated import table
from synthetic import FITS, judge

from pytest_mmm import Diagnostics, TraceError, load_trace, run_gate


def figures(name):
    return json.loads((FITS / f"{name}.json").read_text())


def returns(source, column="roi", **options):
    with Diagnostics(source, **options) as diagnostics:
        return diagnostics.roi_summary().set_index("channel")[column].dropna().to_dict()


@pytest.mark.parametrize(
    "name",
    [
        "pm0_national.nc",
        "pm0_geo.nc",
        "pm1_log_link.nc",
        "pm1_hierarchical.nc",
        "pm1_time_varying.nc",
        "pm1_custom.nc",
        "meridian_contribution.binpb",
        "meridian_geo_mixed.binpb",
        "meridian_geo_coefficient.binpb",
    ],
)
def test_roi_equals_the_librarys(name):
    assert returns(FITS / name) == pytest.approx(figures(name.partition(".")[0])["roi"], rel=1e-6)
    assert not [f for f in run_gate(FITS / name).findings if "as a bug" in f.remedy]


def test_meridians_organic_channels_have_contributions_but_no_roi():
    expected = figures("meridian_geo_mixed")["contribution"]
    del expected["event"]
    assert returns(FITS / "meridian_geo_mixed.binpb", "contribution") == pytest.approx(
        expected, rel=1e-6
    )
    assert judge(FITS / "meridian_geo_mixed.binpb", "plausibility.roi", "email").status == "skipped"


@pytest.mark.parametrize("suffix", ["binpb", "nc"])
def test_meridians_effect_is_the_parameter_that_carries_the_prior(suffix):
    with Diagnostics(FITS / f"meridian_geo_mixed.{suffix}") as diagnostics:
        rows, posterior = (
            diagnostics.robustness_summary().set_index("channel"),
            diagnostics.trace.posterior,
        )
        assert rows["effect"].to_dict() == {
            "tv": "mroi_m",
            "search": "mroi_m",
            "video": "roi_rf",
            "email": "contribution_om",
            "posts": "beta_gorf",
        }
        assert rows.loc["posts", "estimate"] == pytest.approx(float(posterior["beta_gorf"].mean()))
        assert set(rows["dof"]) == {2 * 40 - 5 - 1 - 1}
        # Meridian 2.1 draws this channel's prior under the other organic channels' prior type.
        assert rows["prior_draws"].to_dict() == {
            "tv": 300,
            "search": 300,
            "video": 300,
            "email": 300,
            "posts": 0,
        }
        assert list(diagnostics.robustness_summary(per_geo=True, channels="tv")["geo"]) == [
            "north",
            "south",
        ]


def test_meridians_inputs_equal_the_data():
    data, layout = (
        table(geos=["north", "south"]),
        load_trace(FITS / "meridian_geo_mixed.binpb").layout,
    )
    np.testing.assert_allclose(layout.observations.target().values.ravel(), data["sales"])
    np.testing.assert_allclose(layout.media.spend()["tv"], data.groupby("date")["tv"].sum())
    np.testing.assert_allclose(layout.media.inputs().columns["price"], data["price"])
    assert Diagnostics(FITS / "meridian_geo_mixed.binpb").design_report().screening == "within geo"


def test_a_meridian_export_has_only_the_roi_that_it_states():
    export = FITS / "meridian_geo_mixed.nc"
    assert returns(export) == pytest.approx(
        {"video": figures("meridian_geo_mixed")["roi"]["video"]}
    )
    assert "save_meridian" in judge(export, "plausibility.roi", "tv").remedy


def test_meridian_in_memory_with_spend_given_in_total():
    stored = load_trace(FITS / "meridian_contribution.binpb").fit
    data = stored.groups["marketing_data"].rename(channel="media_channel")
    modelled = data.dropna("time")
    inputs = SimpleNamespace(
        media=data["exposure"].rename(time="media_time"),
        media_spend=modelled["spend"].sum(["geo", "time"]),
        **{name: modelled[name] for name in ("kpi", "revenue_per_kpi", "population", "controls")},
    )
    spec = SimpleNamespace(hill_before_adstock=False, max_lag=4)
    model = SimpleNamespace(
        inference_data={"posterior": stored.groups["posterior"]}, input_data=inputs, model_spec=spec
    )
    assert returns(model) == pytest.approx(figures("meridian_contribution")["roi"])


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.binpb", b"\x0a\xff\xff", "damaged"),
        ("a.binpb", b"\x0a\x00", "no Meridian model"),
        ("a.txtpb", b"model {}", "binpb"),
    ],
)
def test_a_bad_meridian_file(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(TraceError, match=message):
        load_trace(tmp_path / name)


@pytest.mark.parametrize("inside", ["", "trace.nc.gz"])
def test_mmm_frameworks_robustness_equals_its_own(inside):
    ours = Diagnostics(FITS / "mmm_framework" / inside).robustness_report().to_dict()["channels"]
    for row, expected in zip(ours, figures("mmm_framework")["robustness"], strict=True):
        assert {key: row[key] for key in expected} == pytest.approx(expected)


def test_mmm_frameworks_roi_needs_spend_from_a_table_or_the_model():
    folder, expected = FITS / "mmm_framework", pytest.approx(figures("mmm_framework")["roi"])
    assert "data=" in judge(folder, "plausibility.roi").remedy
    assert returns(folder, data=table()) == expected
    trace = load_trace(folder)
    media = table()[["tv", "search"]].to_numpy()
    model = SimpleNamespace(
        _trace=dict(trace.fit.groups), X_media_raw=media, **trace.fit.attrs["mmm_framework"]
    )
    assert returns(model) == expected


@pytest.mark.parametrize("multiplicative", [False, True])
def test_mmm_frameworks_predictions_are_unstandardised(multiplicative):
    fit = load_trace(FITS / "mmm_framework").fit
    groups, facts = dict(fit.groups), fit.attrs["mmm_framework"] | {"y_mean": 8.0, "y_std": 0.5}
    stored = groups["observed_data"]["y_obs"]
    groups["posterior_predictive"] = (stored + 0.1).expand_dims(chain=2, draw=5).to_dataset()
    report = Diagnostics(
        SimpleNamespace(_trace=groups, _multiplicative=multiplicative, **facts)
    ).predictive_report()
    assert report.mae == pytest.approx(
        np.exp(8 + stored.values / 2).mean() * np.expm1(0.05) if multiplicative else 0.05
    )


def test_an_mmm_framework_folder_without_a_trace(tmp_path):
    folder = shutil.copytree(FITS / "mmm_framework", tmp_path / "model")
    (folder / "trace.nc.gz").unlink()
    with pytest.raises(TraceError, match="with no trace"):
        load_trace(folder)


def test_mmm_frameworks_flat_panel_is_summed_and_screened_by_geo():
    fit = load_trace(FITS / "mmm_framework").fit
    groups, data = dict(fit.groups), table(20, ["north", "south"])
    groups["constant_data"] = groups["constant_data"].assign(
        time_idx=("obs", np.tile(np.arange(20), 2)), geo_idx=("obs", np.repeat([0, 1], 20))
    )
    model = SimpleNamespace(_trace=groups, **fit.attrs["mmm_framework"])
    totals = groups["posterior"]["channel_contributions"].sum("obs").mean(["chain", "draw"])
    expected = totals.values * model.y_std / data[["tv", "search"]].sum()
    assert returns(model, data=data) == pytest.approx(expected.to_dict())
    assert Diagnostics(model).design_report().screening == "within geo"
    lax = {"mcmc": {"rhat_threshold": 2, "ess_threshold": 1, "max_divergences": 99}}
    report = (
        run_gate(model, lax, data=data, baseline=model).traces[0].to_dict()["reports"]["regression"]
    )
    assert report["shared_periods"] == 20
