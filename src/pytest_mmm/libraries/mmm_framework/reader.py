"""mmm-framework's saved folder and its fitted model, which keep facts beside the trace."""

from __future__ import annotations

from collections import ChainMap
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from pytest_mmm.errors import TraceError
from pytest_mmm.files import read_json
from pytest_mmm.hooks import hookimpl
from pytest_mmm.io.base import SAVE_AGAIN, Fit, Stored, reading
from pytest_mmm.io.memory import fit_of
from pytest_mmm.io.opening import open_stored
from pytest_mmm.libraries.mmm_framework import facts
from pytest_mmm.libraries.mmm_framework.facts import FACTS, ROWS

RAW_MEDIA = "raw_media"
RAW_SPEND = "raw_spend"
TRACE_FILES = ("trace.nc.gz", "trace.nc")
SIBLINGS = ("metadata.json", "scaling_params.json", "configs.json")


class _Inner(Stored):
    """The trace inside a folder, for the readers of its own format."""


def _from_folder(source: Stored) -> Fit | None:
    folder = source.path.parent if source.path.name in TRACE_FILES else source.path
    traces = [folder / name for name in TRACE_FILES if (folder / name).is_file()]
    siblings = [folder / name for name in SIBLINGS]
    metadata, _, configs = siblings
    known = {}
    if metadata.is_file() and (traces or configs.exists()):
        if "channel_names" not in (saved := read_json(metadata, SAVE_AGAIN)):
            return None
        for sibling in filter(lambda path: path.is_file(), siblings[1:]):
            saved |= read_json(sibling, SAVE_AGAIN)
        with reading(source.label, "mmm-framework folder"):
            known[FACTS] = facts.of_folder(saved)
    elif not (traces and (folder / "model.pkl").is_file()):  # An extended model's own `save`.
        return None
    if not traces:
        cause = f"{source.label} is an mmm-framework folder with no trace."
        raise TraceError(cause, "Fit the model first, and save it with save_trace=True.")
    path = traces[0] if source.path == folder else source.path
    label = f"{source.label}/{path.name}" if source.path == folder else source.label
    fit = open_stored(_Inner((path,), label, source.scratch))
    return replace(fit, attrs={**fit.attrs, **known}, files=(path, *siblings))


def _from_model(model: Any) -> Fit:
    fit, extra = fit_of(model, "_trace"), {}
    if (media := getattr(model, "X_media_raw", None)) is not None:
        labels = {"channel": list(model.channel_names)}
        extra[RAW_MEDIA] = xr.Dataset({"media": ((ROWS, "channel"), np.asarray(media))}, labels)
    if isinstance(spend := getattr(model, "spend_raw", None), dict):
        extra[RAW_SPEND] = xr.Dataset({name: (ROWS, column) for name, column in spend.items()})
    groups = ChainMap(extra, fit.groups)  # type: ignore[arg-type]
    return Fit(groups, {**fit.attrs, FACTS: facts.of_model(model)})


@hookimpl
def mmm_read(source: object) -> Fit | None:
    if isinstance(source, Stored):
        return None if isinstance(source, _Inner) else _from_folder(source)
    return _from_model(source) if hasattr(source, "_trace") else None
