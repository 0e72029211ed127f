"""mmm-framework's saved folder and its fitted model, which keep facts beside the trace."""

from __future__ import annotations

from collections import ChainMap
from typing import Any

import numpy as np
import xarray as xr

from pytest_mmm.errors import TraceError
from pytest_mmm.files import read_json
from pytest_mmm.hooks import hookimpl
from pytest_mmm.io.base import SAVE_AGAIN, Fit, Stored, reading
from pytest_mmm.io.memory import fit_of
from pytest_mmm.io.opening import open_stored

FACTS = "mmm_framework"
RAW_MEDIA = "raw_media"
TRACE_FILES = ("trace.nc.gz", "trace.nc")
_SIBLINGS = ("scaling_params.json", "configs.json")
_KEYS = ("channel_names", "control_names", "n_obs", "n_controls", "y_mean", "y_std")


def _from_folder(source: Stored) -> Fit | None:
    folder = source.path.parent if source.path.name in TRACE_FILES else source.path
    traces = [folder / name for name in TRACE_FILES if (folder / name).is_file()]
    if not (
        (folder / "metadata.json").is_file() and (traces or (folder / "configs.json").exists())
    ):
        return None
    facts = read_json(folder / "metadata.json", SAVE_AGAIN)
    if "channel_names" not in facts:
        return None
    if not traces:
        cause = f"{source.label} is an mmm-framework folder with no trace."
        raise TraceError(cause, "Fit the model first, and save it with save_trace=True.")
    for name in _SIBLINGS:
        if (folder / name).is_file():
            facts |= read_json(folder / name, SAVE_AGAIN)
    with reading(source.label, "mmm-framework folder"):
        kept = {key: facts.get(key) for key in _KEYS}
        kept["multiplicative"] = (
            facts.get("model_config", {}).get("specification") == "multiplicative"
        )
    path = traces[0] if source.path == folder else source.path
    label = f"{source.label}/{path.name}" if source.path == folder else source.label
    files = (path, *(folder / name for name in ("metadata.json", *_SIBLINGS)))
    fit = open_stored(_Inner((path,), label, source.scratch))
    return Fit(fit.groups, {**fit.attrs, FACTS: kept}, fit.close, files)


class _Inner(Stored):
    """The trace inside a folder, for the readers of its own format."""


def _from_model(model: Any) -> Fit:
    fit = fit_of(model, "_trace")
    facts = {key: getattr(model, key, None) for key in _KEYS}
    facts["multiplicative"] = getattr(model, "_multiplicative", False)
    extra = {}
    if (media := getattr(model, "X_media_raw", None)) is not None:
        labels = {"channel": list(model.channel_names)}
        extra[RAW_MEDIA] = xr.Dataset({"media": (("obs", "channel"), np.asarray(media))}, labels)
    return Fit(ChainMap(extra, fit.groups), {**fit.attrs, FACTS: facts})  # type: ignore[arg-type]


@hookimpl
def mmm_read(source: object) -> Fit | None:
    if isinstance(source, Stored):
        return None if isinstance(source, _Inner) else _from_folder(source)
    return _from_model(source) if hasattr(source, "_trace") else None
