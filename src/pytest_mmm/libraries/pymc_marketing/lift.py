"""The lift tests that a model was calibrated to, each beside the lift that the model gives."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from pytest_mmm.errors import EvidenceError
from pytest_mmm.io.tiles import cell_dims
from pytest_mmm.io.tiling import SAMPLE_DIMS
from pytest_mmm.libraries.pymc_marketing import terms
from pytest_mmm.libraries.pymc_marketing.names import MULTIPLIER
from pytest_mmm.libraries.pymc_marketing.settings import SAVE_AGAIN
from pytest_mmm.model.labels import label_text
from pytest_mmm.model.values import LiftTest
from pytest_mmm.text import listing

if TYPE_CHECKING:
    from pytest_mmm.libraries.pymc_marketing.layout import PyMCMarketing

ATTRIBUTE = "lift_test_calibrations"
NUMBERS = ("x", "delta_x", "delta_y", "sigma")


def _rows(calibration: Mapping[str, Any], dims: tuple[str, ...]) -> list[dict[str, Any]]:
    """With numbers as floats, and labels as text."""
    try:
        table = json.loads(calibration["data"])
        rows = [dict(zip(table["columns"], row, strict=True)) for row in table["data"]]
        for row in rows:
            row |= {key: float(row[key]) for key in NUMBERS}
            row |= {key: str(row[key]) for key in ("channel", *dims)}
            if "date" in row:
                row["date"] = label_text(pd.Timestamp(row["date"]).tz_localize(None))
    except (LookupError, TypeError, ValueError):
        cause = f"The trace's attribute {ATTRIBUTE} is not a table of lift tests."
        raise EvidenceError(cause, SAVE_AGAIN) from None
    return rows


def _rebuilt(layout: PyMCMarketing, row: Mapping[str, Any]) -> xr.DataArray:
    """The saturation curve's rise, without the adstock, as the library's likelihood has it."""
    own = layout.own

    def in_row(array: xr.DataArray) -> xr.DataArray:
        for dim in map(str, cell_dims(array)):
            array = terms.pick(array, dim, row.get(dim, ""))
        return array

    found = own.fitted_arguments(own.saturation)
    arguments = {name: in_row(array) for name, array in found.items()}
    with np.errstate(all="ignore"):
        before, after = (
            own.saturation.at(in_row(own.scaled(xr.DataArray(media))), arguments)
            for media in (row["x"], row["x"] + row["delta_x"])
        )
    lift = (after - before) * in_row(layout.data.scale("target_scale"))
    if layout.settings.get("time_varying_media", False):
        lift = lift * in_row(terms.required(layout.posterior, *MULTIPLIER))
    return lift


def _test(layout: PyMCMarketing, row: Mapping[str, Any], lift: xr.DataArray) -> LiftTest:
    start, end = row["x"], row["x"] + row["delta_x"]
    where = "/".join(row[dim] for dim in layout.settings.dims)
    change = f"{'raising' if end > start else 'cutting'} spend from {start:,.6g} to {end:,.6g}"
    measure = f"The lift from {change}" + (f" in {where}" if where else "")
    sizes = {dim: layout.posterior.sizes[dim] for dim in SAMPLE_DIMS}
    draws = np.asarray(lift.variable.set_dims(sizes).values, float)
    return LiftTest(row["channel"], measure, row["delta_y"], row["sigma"], draws)


def find_lift_tests(layout: PyMCMarketing) -> list[LiftTest]:
    tests, listed = [], {"y"}
    for calibration in layout.settings.get(ATTRIBUTE, []):
        name = calibration.get("name")
        listed.add(name)
        stored = layout.posterior.get(f"{name}_model_estimated_lift_original_scale")
        for position, row in enumerate(_rows(calibration, layout.settings.dims)):
            lift = _rebuilt(layout, row) if stored is None else stored[{f"_{name}_dim": position}]
            tests.append(_test(layout, row, lift))
    # Older versions, and calibrations of cost per target, keep only the values that were observed.
    observed = layout.fit.group("observed_data").data_vars
    if unlisted := [str(name) for name in observed if name not in listed]:
        layout.assumptions.add(
            f"the model also observed {listing(unlisted)}, which the save doesn't describe, so "
            "that is not compared; declare such tests in [[tool.mmm.experiments]]"
        )
    return _numbered(tests)


def _numbered(tests: list[LiftTest]) -> list[LiftTest]:
    """A channel's several tests are told apart by their places in the save."""
    channels = [test.channel for test in tests]
    return [
        replace(test, case=f"saved test {place}") if channels.count(test.channel) > 1 else test
        for place, test in enumerate(tests, start=1)
    ]
