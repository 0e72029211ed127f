"""Fits in a local MLflow store, laid out as PyMC-Marketing's autologging and log_mmm leave them."""

import sys
import warnings

import pytest

from pytest_mmm import TraceError, load_trace, run_gate


@pytest.fixture(scope="module")
def store(tmp_path_factory, saved_fits):
    folder = tmp_path_factory.mktemp("mlflow")
    with pytest.MonkeyPatch.context() as patch, warnings.catch_warnings(action="ignore"):
        patch.setenv("MLFLOW_TRACKING_URI", (folder / "store").as_uri())
        patch.setenv("MLFLOW_ALLOW_FILE_STORE", "true")
        patch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
        mlflow = pytest.importorskip("mlflow")
        client, ids = mlflow.MlflowClient(), {}
        client.create_registered_model("mmm")
        (model := folder / "model").mkdir()
        (model / "MLmodel").write_text("flavors: {}")
        (model / "python_model.pkl").write_bytes(b"\x80\x04 never read")
        for name, fit, models in [("good", "good", 1), ("two", "good", 2), ("bad", "divergent", 1)]:
            ids[name] = run = client.create_run("0").info.run_id
            (folder / "idata.nc").write_bytes((saved_fits / f"{fit}.nc").read_bytes())
            client.log_artifact(run, str(folder / "idata.nc"))
            for _ in range(models):
                logged = client.create_logged_model("0", name="model", source_run_id=run).model_id
                client.log_model_artifacts(logged, str(model))
                client.log_outputs(run, [mlflow.entities.LoggedModelOutput(logged, 0)])
            ids[f"{name}_model"] = logged
            client.create_model_version("mmm", f"models:/{logged}", run)
        client.set_registered_model_alias("mmm", "champion", "1")
        client.log_artifact(ids["good"], str(saved_fits / "divergent.nc"), "other")
        yield ids | {"empty": client.create_run("0").info.run_id}


@pytest.mark.parametrize(
    ("uri", "divergences"),
    [
        ("runs:/{good}", 0),
        ("runs:/{bad}/idata.nc", 2),
        ("runs:/{bad}/model", 2),
        ("runs:/{good}/other/divergent.nc", 2),
        ("models:/mmm/1", 0),
        ("models:/mmm/latest", 2),
        ("models:/mmm@champion", 0),
        ("models:/{bad_model}", 2),
    ],
)
def test_a_uri_leads_to_its_own_draws(store, uri, divergences):
    (trace,) = run_gate(uri.format(**store)).traces
    assert trace.reports["mcmc"].divergence_count == divergences
    assert trace.info.source == uri.format(**store)
    assert (trace.name == "mmm") == uri.startswith("models:/mmm")


@pytest.mark.parametrize(
    ("uri", "words"),
    [
        ("runs:/{empty}", "has no idata.nc or idata.zarr"),
        ("runs:/{good}/mistyped.nc", "can't be fetched"),
        ("models:/mmm/2", "several models"),
        ("models:/mmm/9", "RESOURCE_DOES_NOT_EXIST"),
        ("models:/mmm/Production", "leads to no run"),
    ],
)
def test_no_other_fit_stands_in(store, uri, words):
    with pytest.raises(TraceError, match=words):
        load_trace(uri.format(**store))


def test_without_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "mlflow", None)
    with pytest.raises(TraceError, match=r"runs:/abc is in MLflow.*pytest-mmm\[mlflow\]"):
        load_trace("runs:/abc")
