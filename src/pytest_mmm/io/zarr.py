"""Zarr stores, versions 2 and 3."""

from __future__ import annotations

from functools import partial

import xarray as xr

from pytest_mmm.errors import TraceError
from pytest_mmm.files import read_json
from pytest_mmm.hooks import hookimpl
from pytest_mmm.io.base import (
    SAVE_AGAIN,
    Fit,
    LazyGroups,
    Stored,
    grouped_file,
    opened_by_xarray,
    reading,
    require_size,
)
from pytest_mmm.io.opening import optional

KIND = "Zarr store"


@hookimpl
def mmm_read(source: object) -> Fit | None:
    if not isinstance(source, Stored):
        return None
    root = source.path
    version_3 = (root / "zarr.json").is_file()
    if not (version_3 or (root / ".zgroup").is_file()):
        return None
    zarr = optional("zarr", "zarr", f"{source.label} is a {KIND}")
    if version_3 and zarr.__version__.startswith("2."):
        cause = f"{source.label} is a Zarr v3 store, and zarr {zarr.__version__} is installed."
        raise TraceError(cause, "Run: pip install 'zarr>=3'")

    metadata = "zarr.json" if version_3 else ".zarray"
    shapes = {}
    with reading(source.label, KIND):
        for path in (*root.glob(f"*/{metadata}"), *root.glob(f"*/*/{metadata}")):
            array = read_json(path, SAVE_AGAIN)
            if "pickle" in str([array.get(key) for key in ("codecs", "filters", "compressor")]):
                raise TraceError(
                    f"{source.label} stores {path.parent.name} as a pickle, which runs code.",
                    "Give that array a string or number dtype, and save again.",
                )
            if "shape" in array:
                shapes[path.parent.relative_to(root).as_posix()] = array["shape"]
        require_size(source.label, shapes)
    folders = root.glob("*/zarr.json" if version_3 else "*/.zgroup")
    names = sorted(path.parent.name for path in folders if path.parent.name not in shapes)
    # Consolidated metadata could differ from the files that were just vetted.
    fit = grouped_file(
        source, KIND, names, partial(opened_by_xarray, source, engine="zarr", consolidated=False)
    )

    def ordered(name: str) -> xr.Dataset:
        # A store lists its arrays in whatever order the disk answers.
        data = fit.groups[name]
        return xr.Dataset(
            {key: data.variables[key] for key in sorted(data.data_vars, key=str)},
            data.coords,
            data.attrs,
        )

    return Fit(LazyGroups(fit.groups, ordered), fit.attrs, fit.close)
