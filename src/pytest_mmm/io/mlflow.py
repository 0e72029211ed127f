"""Copies a fit out of MLflow. A logged model is a pickle, so only its run's draws are fetched."""

from __future__ import annotations

from pathlib import Path, PurePosixPath
from types import ModuleType
from typing import Any

from pytest_mmm.errors import TraceError
from pytest_mmm.text import listing

_AUTOLOGGED = ("idata.nc", "idata.zarr")
_MODEL_FILE = "MLmodel"
_NAME_THE_FILE = "Name the fit's own file, as in runs:/RUN_ID/fit.nc."


def _run_of_model(client: Any, address: str) -> str | None:
    name, _, version = address.partition("/")
    if not version and "@" in name:
        found = client.get_model_version_by_alias(*name.rsplit("@", 1))
    elif not version:
        return client.get_logged_model(name).source_run_id or None
    elif version.isdigit():
        found = client.get_model_version(name, version)
    else:
        stages = None if version.lower() == "latest" else [version]
        newest = client.get_latest_versions(name, stages)
        found = max(newest, key=lambda one: int(one.version), default=None)
    return (found and found.run_id) or None


def _names(artifacts: Any) -> set[str]:
    return {PurePosixPath(artifact.path).name for artifact in artifacts}


def _autologged(client: Any, run: str, uri: str) -> str:
    logged = _names(client.list_artifacts(run))
    found = [name for name in _AUTOLOGGED if name in logged]
    if not found:
        cause = f"The run of {uri} has no {' or '.join(_AUTOLOGGED)}."
        raise TraceError(cause, f"Turn on autologging before you fit. Or: {_NAME_THE_FILE}")
    if len(found) > 1:
        raise TraceError(f"The run of {uri} has several fits: {listing(found)}.", _NAME_THE_FILE)
    return found[0]


def _require_one_model(client: Any, run: str, uri: str) -> None:
    """Each fit in a run is logged over the last, so that an earlier model's draws are gone."""
    models = getattr(getattr(client.get_run(run), "outputs", None), "model_outputs", None)
    if models is None:  # Before MLflow 3, a model is a folder of its run.
        folders = (found.path for found in client.list_artifacts(run) if found.is_dir)
        models = [f for f in folders if _MODEL_FILE in _names(client.list_artifacts(run, f))]
    if len(models) > 1:
        cause = f"The run of {uri} logged several models, so its draws may be another's."
        raise TraceError(cause, _NAME_THE_FILE)


def _copy(mlflow: ModuleType, uri: str, folder: Path) -> Path:
    scheme, _, address = uri.partition(":")
    client, address = mlflow.MlflowClient(), address.strip("/")
    if scheme == "models":
        run, path, is_model = _run_of_model(client, address), "", True
    else:
        run, _, path = address.partition("/")
        inside = mlflow.artifacts.list_artifacts(run_id=run, artifact_path=path) if path else ()
        is_model = _MODEL_FILE in _names(inside)
    if not run:
        raise TraceError(f"{uri} leads to no run.", f"Check the address. Or: {_NAME_THE_FILE}")
    if is_model:
        _require_one_model(client, run, uri)
    if is_model or not path:
        path = _autologged(client, run, uri)
    return Path(client.download_artifacts(run, path, str(folder)))


def copy(mlflow: ModuleType, uri: str, folder: Path) -> Path:
    try:
        return _copy(mlflow, uri, folder)
    except TraceError:
        raise
    except Exception as fault:  # Each store has its own errors, whose text may quote a password.
        kind = getattr(fault, "error_code", type(fault).__name__)
        raise TraceError(
            f"{uri} can't be fetched from MLflow ({kind}).",
            "Check the address, your credentials, and that MLflow's own client can open the "
            "store in MLFLOW_TRACKING_URI.",
        ) from None
