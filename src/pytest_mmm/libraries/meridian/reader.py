"""Google Meridian's .binpb files and its fitted model, with the inputs that they hold."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any

import xarray as xr

from pytest_mmm.errors import TraceError
from pytest_mmm.io.base import SAVE_AGAIN, Fit, LazyGroups, Stored, reading
from pytest_mmm.io.memory import fit_of
from pytest_mmm.libraries.meridian import inputs, netcdf3, wire
from pytest_mmm.libraries.meridian.names import INPUTS, SPEC
from pytest_mmm.libraries.meridian.options import live_options
from pytest_mmm.libraries.meridian.schema import BULKY, DATA, POINT, message_class
from pytest_mmm.libraries.meridian.stored_options import stored_options

KIND = "Meridian file"
MAX_BYTES = 2**31  # Protobuf's own limit.


def _points(whole: wire.Part) -> Iterator[Any]:
    """One at a time: parsed together, they take several times the room that they do on disk."""
    parse = message_class("Point").FromString
    for data in (content for number, _, content in wire.fields(whole) if number == DATA):
        yield from (parse(own.read()) for number, _, own in wire.fields(data) if number == POINT)


def from_file(source: Stored) -> Fit:
    if source.path.stat().st_size > MAX_BYTES:
        raise TraceError(f"{source.label} is over protobuf's limit of 2 GB.", SAVE_AGAIN)
    with reading(source.label, KIND), ExitStack() as opened:
        file = wire.File(source.path, source.label)
        opened.callback(file.close)
        whole = wire.Part(file, 0, file.size)
        packed = message_class("Outline").FromString(wire.outline(whole, BULKY)).model
        if not packed.type_url.endswith("MeridianModel"):
            cause = f"{source.label} holds no Meridian model."
            raise TraceError(cause, "Save it with meridian_serde.save_meridian.")
        stored = packed.value.inference
        places = {
            name: getattr(stored, name) for name in ("posterior", "prior") if stored.HasField(name)
        }
        places |= {group.name: group.netcdf for group in stored.others}
        options = stored_options(packed.value, next(_points(whole), None))
        close = opened.pop_all().close

    def open_group(name: str) -> xr.Dataset:
        with reading(source.label, KIND):
            if name == INPUTS:
                return inputs.of_points(_points(whole))
            return netcdf3.open_dataset(wire.placed(file, places[name]), source.label)

    return Fit(LazyGroups([*places, INPUTS], open_group), {SPEC: options}, close)


def from_model(model: Any) -> Fit:
    fit = fit_of(model, "inference_data")
    if not hasattr(model, "input_data"):
        return fit
    return Fit({**fit.groups, INPUTS: inputs.of_model(model)}, {SPEC: live_options(model)})
