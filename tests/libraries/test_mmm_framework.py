"""Our figures against mmm-framework's own, under the options that change what a save means.

Where the library is installed, every case is also made afresh, and read in memory.
"""

import json
import shutil

import fsspec
import numpy as np
import pandas as pd
import pytest
from synthetic import FITS, found, judge

from pytest_mmm import Diagnostics, EvidenceError, load_trace, run_gate

OPTIONS = FITS / "mmm_framework_options"
CASES = sorted(path.name for path in OPTIONS.iterdir())
WINDOW = {"start": "2025-01-27", "end": "2025-02-17"}


def figures(folder):
    return json.loads((folder / "figures.json").read_text())


def roi(source, window=(), **options):
    with Diagnostics(source, **options) as diagnostics:
        return (
            diagnostics.roi_summary(**dict(window)).set_index("channel")["roi"].dropna().to_dict()
        )


def expected(source, **options):
    with load_trace(source, **options) as trace:
        model = trace.layout.response
        return np.concatenate([model.expected(b) for b in model.grid.blocks()]).mean(axis=(0, 1))


def edited(tmp_path, case, name="configs.json", old="", new=""):
    folder = shutil.copytree(OPTIONS / case, tmp_path / case)
    text = (folder / name).read_text()
    assert old in text
    (folder / name).write_text(text.replace(old, new))
    return folder


@pytest.mark.parametrize("case", CASES)
def test_roi_and_expected_outcome_equal_the_librarys(case):
    folder = OPTIONS / case
    assert roi(folder, data=folder / "data.csv") == pytest.approx(figures(folder)["roi"])
    found = expected(folder, data=folder / "data.csv")
    assert found == pytest.approx(figures(folder)["expected"])


@pytest.mark.parametrize("case", sorted(set(CASES) - {"nested"}))
def test_a_windows_roi_equals_the_librarys(case):
    folder = OPTIONS / case
    found = roi(folder, WINDOW, data=folder / "data.csv")
    assert found == pytest.approx(figures(folder)["window_roi"])


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"l_max": 5', '"l_max": 2', "differs from the saved channel_contributions"),
        ('"type": "delayed"', '"type": "novel"', "for a curve of type 'novel'"),
        ('"reach_frequency": []', '"reach_frequency": [{"channel": "tv"}]', "reach_frequency"),
    ],
)
def test_a_curve_that_is_not_the_models_answers_nothing(tmp_path, old, new, message):
    folder = edited(tmp_path, "delayed_and_weibull", old=old, new=new)
    window = {key: pd.Timestamp(day).date() for key, day in WINDOW.items()}
    policy = {"experiments": [{"channel": "tv", "roi": 1.0, "std_error": 0.5, **window}]}
    result = run_gate(folder, policy, data=folder / "data.csv")
    finding = found(result, "plausibility.experiment", "tv")
    assert (finding.status, message in finding.message) == ("unavailable", True)


def test_media_that_multiply_never_explain_more_than_the_expected_outcome():
    folder = OPTIONS / "multiplicative_panel"
    with Diagnostics(folder, data=folder / "data.csv") as diagnostics:
        together = diagnostics.trace.layout.media.total_contribution().mean()
        apart = diagnostics.roi_summary()["contribution"]
    assert apart.max() < together < min(apart.sum(), sum(figures(folder)["expected"]))


def test_noise_is_the_likelihoods():
    with load_trace(OPTIONS / "priced") as trace:
        model = trace.layout.response
        noise = model.noise(next(model.grid.blocks()))
        assert noise.nu == 5
        np.testing.assert_array_equal(noise.scale.ravel(), trace.posterior["sigma"][0])


def test_an_extended_model_holds_its_spend_and_has_effects(tmp_path):
    folder = OPTIONS / "nested"
    assert roi(folder) == pytest.approx(figures(folder)["roi"])
    # As the model's own `save` leaves it.
    shutil.copy(folder / "trace.nc.gz", tmp_path)
    (tmp_path / "model.pkl").touch()
    assert roi(tmp_path) == pytest.approx(figures(folder)["roi"])
    with Diagnostics(folder) as diagnostics:
        estimates = diagnostics.robustness_summary().set_index("channel")["estimate"]
    spend = pd.read_csv(folder / "data.csv")[["tv", "search"]].mean()
    assert (estimates / spend).to_dict() == pytest.approx(figures(folder)["roi"])


def test_a_target_in_two_units_must_be_named():
    folder = OPTIONS / "nested"
    data = pd.read_csv(folder / "data.csv").assign(thousands=lambda rows: rows["sales"] / 1000)
    with pytest.raises(EvidenceError, match="Several columns"):
        expected(folder, data=data)
    found = expected(folder, data=data, policy={"model": {"target": "sales"}})
    assert found == pytest.approx(figures(folder)["expected"])


@pytest.mark.parametrize(
    ("cause", "edit", "change"),
    [
        ("impressions, with no cpm", {"old": '"cpm": 10.0', "new": '"cpm": null'}, lambda d: d),
        ("its spend_column, 'cost', is not", {}, lambda d: d.drop(columns="cost")),
        ("impressions that the model was fitted to", {}, lambda d: d.assign(tv=d["tv"] / 100)),
    ],
)
def test_a_price_that_is_not_known_is_named_and_can_be_given(tmp_path, cause, edit, change):
    folder = edited(tmp_path, "priced", **edit)
    data = pd.read_csv(folder / "data.csv")
    channel = "search" if "cost" in cause else "tv"
    finding = judge(folder, "plausibility.roi", data=change(data))
    assert (finding.status, cause in finding.message) == ("unavailable", True)
    assert f"{channel}_spend" in finding.remedy
    given = change(data).assign(tv_spend=data["tv"] / 100, search_spend=data["cost"])
    assert roi(folder, data=given) == pytest.approx(figures(folder)["roi"])


@pytest.mark.parametrize("case", ["priced", "multiplicative_panel"])
def test_a_trace_without_its_folder_guesses_no_price(tmp_path, case):
    trace, data = shutil.copy(OPTIONS / case / "trace.nc.gz", tmp_path), OPTIONS / case / "data.csv"
    assert expected(trace, data=data) == pytest.approx(figures(OPTIONS / case)["expected"])
    assert roi(trace, data=data) == {}


def test_a_remote_trace_brings_its_siblings():
    folder = OPTIONS / "priced"
    fsspec.filesystem("memory").put(str(folder), "/priced", recursive=True)
    found = roi("memory://priced/trace.nc.gz", data=folder / "data.csv")
    assert found == pytest.approx(figures(folder)["roi"])


def test_a_subclass_is_not_taken_to_have_the_librarys_terms(tmp_path):
    own = '"model_class_qualname": "ours.Model", "n_obs"'
    with pytest.raises(EvidenceError, match=r"ours\.Model, whose terms"):
        expected(edited(tmp_path, "priced", "metadata.json", '"n_obs"', own))


@pytest.mark.filterwarnings("ignore")
def test_every_case_against_the_installed_library(tmp_path, monkeypatch):
    pytest.importorskip("mmm_framework")
    monkeypatch.syspath_prepend(FITS)
    import make_mmm_framework_options as maker

    for case in maker.CASES:
        folder = tmp_path / case
        model, own = maker.make(case, folder), figures(folder)
        for source, data in (
            (model, None),
            (model, folder / "data.csv"),
            (folder, folder / "data.csv"),
        ):
            assert roi(source, data=data) == pytest.approx(own["roi"]), case
            if data and "window_roi" in own:
                assert roi(source, WINDOW, data=data) == pytest.approx(own["window_roi"]), case
            if "expected" in own:
                assert expected(source, data=data) == pytest.approx(own["expected"]), case
            else:
                with pytest.raises(EvidenceError, match="several outcomes"):
                    expected(source, data=data)
