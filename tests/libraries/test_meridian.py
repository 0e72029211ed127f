"""Meridian's model, against its Analyzer's figures as tests/differential froze them."""

import dataclasses
import json
from types import SimpleNamespace

import numpy as np
import pytest
import xarray as xr
from differential.meridian_figures import gaps
from synthetic import FITS, judge

from pytest_mmm import Diagnostics, EvidenceError, load_trace, run_gate
from pytest_mmm.errors import MissingEvidence
from pytest_mmm.libraries.meridian.depth import AT_THE_LIMIT, with_tree_depths
from pytest_mmm.libraries.meridian.options import live_options
from pytest_mmm.libraries.meridian.schema import message_class

CASES = FITS / "meridian_options"
MIXED = FITS / "meridian_geo_mixed.binpb"
REACH_IN_MILLIONS = CASES / "2.1.0_33.binpb"
SOUND = sorted(set(CASES.glob("*.binpb")) - {REACH_IN_MILLIONS})


def figures(path):
    return json.loads(path.with_suffix(".json").read_text())


@pytest.fixture
def edited(tmp_path):
    def save(path, edit):
        kernel = message_class("Kernel").FromString(path.read_bytes())
        edit(kernel)
        (tmp_path / "fit.binpb").write_bytes(kernel.SerializeToString())
        return tmp_path / "fit.binpb"

    return save


def with_posterior(path, edit):
    fit = load_trace(path).fit
    groups = {**fit.groups, "posterior": edit(fit.groups["posterior"])}
    return load_trace(dataclasses.replace(fit, groups=groups))


def roi(source):
    return Diagnostics(source).roi_summary().set_index("channel")["roi"].dropna().to_dict()


@pytest.mark.parametrize("path", SOUND, ids=lambda path: path.stem)
def test_every_figure_equals_meridians(path):
    is_double = load_trace(path).posterior["mu_t"].dtype == np.float64
    found = gaps(path, figures(path))
    assert found == pytest.approx(dict.fromkeys(found, 0), abs=1e-6 if is_double else 1e-3)


@pytest.mark.parametrize("path", SOUND, ids=lambda path: path.stem)
def test_held_out_rows_are_not_observations(path):
    held = np.array(figures(path)["held out"])
    assert load_trace(path).layout.n_obs == held.size - held.sum()


def test_truncated_reach_gives_no_number():
    found = gaps(REACH_IN_MILLIONS, figures(REACH_IN_MILLIONS))
    for name in ("ROI of video", "window ROI of video", "expected outcome"):
        assert "cuts reach down to whole numbers" in found[name].cause
    assert found["baseline"] < 1e-6


def shrink_reach(kernel):
    for point in kernel.data.points:
        for channel in point.reach_frequency:
            channel.reach //= 200


def test_the_stored_roi_stands_where_reach_was_truncated(edited):
    path = edited(MIXED, shrink_reach)
    assert roi(path) == pytest.approx(figures(MIXED)["roi"])
    model = load_trace(path).layout.response
    # One has an ROI to check against. The other has a coefficient prior, and so nothing.
    for channel in ("video", "posts"):
        with pytest.raises(EvidenceError, match=f"that of {channel} is typically"):
            model.require_channel(channel)


def test_roi_over_a_calibration_period_is_not_stated_as_the_whole():
    stated = load_trace(CASES / "2.1.0_34.binpb").layout.media.stated_roi()
    assert list(stated) == ["media"]


def rounding_populations(unit):
    def edit(kernel):
        for point in kernel.data.points:
            point.geo.rounded = round(point.geo.population / unit)
            point.geo.ClearField("population")

    return edit


def test_rounded_populations_are_refused_only_where_they_could_matter(edited):
    unchecked = FITS / "meridian_geo_coefficient.binpb"
    assert roi(edited(unchecked, rounding_populations(1))) == pytest.approx(roi(unchecked))
    with pytest.raises(EvidenceError, match="rounds populations"):
        load_trace(edited(unchecked, rounding_populations(1000))).layout.response.require_linear()
    # Here other channels' stored parameters show whether anything was lost.
    load_trace(edited(MIXED, rounding_populations(1000))).layout.response.require_channel("posts")
    with pytest.raises(EvidenceError, match="rounds populations"):
        load_trace(edited(MIXED, rounding_populations(700))).layout.response.require_channel(
            "posts"
        )


@pytest.mark.parametrize(
    ("edit", "name"),
    [
        (lambda spec: spec.changepoints.append(b""), "changepoints"),
        (lambda spec: spec.MergeFromString(b"\x98\x06\x01"), "number 99"),
        (lambda spec: setattr(spec, "saturation", "logistic"), "saturation_spec 'logistic'"),
    ],
)
def test_an_option_that_is_not_reproduced_is_named(edited, edit, name):
    path = edited(MIXED, lambda kernel: edit(kernel.model.value.spec))
    findings = run_gate(path, {"enforce": ["plausibility"]}).findings
    about_roi = [finding for finding in findings if finding.check == "plausibility.roi"]
    assert any(f.status == "unavailable" and name in f.message for f in about_roi)


def test_an_unknown_option_in_memory_counts_only_where_it_is_set():
    fields = [("hill_before_adstock", bool, False), ("max_lag", int, 8), ("drift", bool, False)]
    spec = dataclasses.make_dataclass("ModelSpec", fields)
    assert live_options(SimpleNamespace(model_spec=spec())).unsupported == []
    assert live_options(SimpleNamespace(model_spec=spec(drift=True))).unsupported == ["drift"]


def test_a_random_holdout_without_its_draw_is_refused(edited):
    def forget(kernel):
        kernel.model.value.spec.holdout.ClearField("drawn")

    layout = load_trace(edited(CASES / "2.1.0_18.binpb", forget)).layout
    with pytest.raises(EvidenceError, match="which rows"):
        layout.observations.held_out()


@pytest.mark.parametrize(
    ("name", "stored"),
    [
        ("beta_gm", "mroi_m"),
        ("beta_grf", "roi_rf"),
        ("beta_gom", "contribution_om"),
        ("gamma_gn", "contribution_n"),
    ],
)
def test_an_edited_coefficient_is_caught(name, stored):
    trace = with_posterior(MIXED, lambda draws: draws.assign({name: draws[name] * 1.01}))
    with pytest.raises(EvidenceError, match=f"differs from the saved {stored}"):
        trace.layout.response.require_linear()


def test_a_fault_in_the_other_terms_does_not_cost_roi():
    trace = with_posterior(MIXED, lambda draws: draws.drop_vars(["mu_t", "sigma"]))
    assert roi(trace) == pytest.approx(figures(MIXED)["roi"])
    with pytest.raises(MissingEvidence, match="mu_t"):
        trace.layout.response.require_linear()


def test_an_export_has_no_model():
    with pytest.raises(MissingEvidence, match="none of Meridian's inputs"):
        load_trace(MIXED.with_suffix(".nc")).layout.find_response()


def depths_of(steps):
    return with_tree_depths(xr.Dataset({"n_steps": (("chain", "draw"), [steps])}))


@pytest.mark.parametrize("unrolled", [1, 2, 3, 7])
def test_tree_depth_from_steps(unrolled):
    found = depths_of(unrolled * np.array([15, 16, 31, 600, 1023]))
    assert found["tree_depth"].values.tolist() == [[4, 5, 5, 10, 10]]
    assert found[AT_THE_LIMIT].values.tolist() == [[False, False, False, False, True]]


def test_trees_of_one_size_are_not_taken_for_unrolled_steps():
    assert depths_of([1023, 1023])[AT_THE_LIMIT].all()


def test_no_hit_is_claimed_under_a_raised_limit():
    assert set(depths_of([1023, 2047])) == {"n_steps", "tree_depth"}


def test_hits_of_the_default_limit_warn():
    trace = load_trace(MIXED)
    hits = int((trace.fit.group("sample_stats")["n_steps"] == 1023).sum())
    finding = judge(MIXED, "mcmc.tree_depth")
    assert (finding.status, finding.value) == ("warn", hits)
    assert any("max_tree_depth" in text for text in trace.layout.assumptions)


def test_a_window_from_the_first_period_takes_in_the_spend_before_it():
    with_history = 0
    for path in sorted((FITS / "meridian_options").glob("2.1.0_*.binpb")):
        with Diagnostics(path) as diagnostics:
            layout = diagnostics.trace.layout
            channel, history = layout.channels[0], layout.panel.history
            if layout.panel.spend(channel)[:history].any():
                with_history += 1
                first, middle = layout.media.spend().index[[0, 3]]
                rois = [
                    diagnostics.roi_summary(start=s, end=middle)["roi"][0] for s in (first, None)
                ]
                assert rois[0] == pytest.approx(rois[1])
    assert with_history
