"""NetCDF groups are read as xarray reads them."""

import pickle
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from synthetic import SAMPLES

from pytest_mmm.io.opening import open_fit
from pytest_mmm.io.tiles import source_of

SAVES = sorted((Path(__file__).parents[1] / "fits").rglob("*.nc"))


def require_same(path):
    fit = open_fit(path)
    try:
        for name, ours in fit.groups.items():
            with h5py.File(path) as file:
                group = name if name in file else None
            options = {"engine": "h5netcdf", "phony_dims": "access", "decode_timedelta": False}
            with xr.open_dataset(path, group=group, **options) as theirs:
                xr.testing.assert_identical(ours, theirs)
                assert list(ours.data_vars) == list(theirs.data_vars)
                for key, variable in theirs.variables.items():
                    assert ours[key].dtype == variable.dtype, key
    finally:
        fit.close()


@pytest.mark.parametrize("path", SAVES, ids=lambda path: path.name)
def test_real_saves(path):
    require_same(path)


@pytest.fixture
def assorted():
    rng, cells = np.random.default_rng(0), (*SAMPLES, "date")
    values = rng.normal(size=(2, 5, 3))
    values[0, 0, 0] = np.nan
    variables = dict.fromkeys(("plain", "packed", "masked", "big_endian"), (cells, values))
    variables |= {
        "flag": (SAMPLES, rng.random((2, 5)) < 0.5),
        "count": (
            SAMPLES,
            rng.integers(0, 9, (2, 5)),
            {"long_name": "é", "odd": [1, 2], "none": ""},
        ),
        "scalar": 2.5,
        "word": "größe",
        "bare": ("unlabelled", [1.0, 2.0]),
        "empty": ("nothing", np.empty(0)),
    }
    labels = {
        "date": pd.date_range("2024-01-01", periods=3, freq="W"),
        "channel": ["tv", "größe"],
        "week": ("date", [1.0, 2.0, 3.0]),
        "orphan": ("other", [1.5]),
    }
    return xr.Dataset(variables, labels, {"names": ["a", "b"], "one": ["a"], "n": 3})


@pytest.mark.parametrize("engine_options", [{}, {"unlimited_dims": ["draw"]}])
@pytest.mark.parametrize("extra", ["nothing", "bytes", "raw array"])
def test_every_kind_of_variable(assorted, tmp_path, engine_options, extra):
    path = tmp_path / "fit.nc"
    if extra == "bytes":
        assorted["extra"] = ("channel", [b"ab", b"c"])
    encoding = {
        "packed": {"dtype": "int16", "scale_factor": 0.01, "_FillValue": -999},
        "masked": {"_FillValue": -1e9, "zlib": True},
    }
    assorted.to_netcdf(
        path, group="posterior", engine="h5netcdf", encoding=encoding, **engine_options
    )
    if extra == "raw array":
        with h5py.File(path, "a") as file:
            file["posterior/extra"] = np.ones((2, 7))
    require_same(path)


def test_only_a_whole_array_as_stored_has_an_identity(assorted, tmp_path):
    encoding, some = (
        {"masked": {"_FillValue": -1e9}},
        assorted[["plain", "masked"]].drop_vars("week"),
    )
    some.to_netcdf(tmp_path / "fit.nc", group="posterior", engine="h5netcdf", encoding=encoding)
    fit = open_fit(tmp_path / "fit.nc")
    plain = fit.groups["posterior"]["plain"]
    assert source_of(plain).identity.endswith("/posterior/plain")
    changed = (plain[::-1], plain[:, :4], plain.T, plain + 1, plain.copy(data=plain.values * 2))
    for other in (*changed, fit.groups["posterior"]["masked"]):
        assert source_of(other).identity is None
    fit.close()


def test_a_group_can_be_copied_edited_sent_and_saved_as_xarrays_can(assorted, tmp_path):
    some = assorted[["plain", "flag"]].drop_vars("week")
    some.to_netcdf(
        tmp_path / "fit.nc",
        group="posterior",
        engine="h5netcdf",
        encoding={"plain": {"zlib": True}},
    )
    fit = open_fit(tmp_path / "fit.nc")
    group = fit.groups["posterior"]
    sent, part = (pickle.loads(pickle.dumps(data)) for data in (group, group.isel(draw=[3, 1])))
    edited = group.copy(deep=True)
    edited["plain"][1, 1, 1] = 7
    assert edited["plain"].values[1, 1, 1] == 7
    assert source_of(edited["plain"]).identity is None
    assert source_of(group["plain"]).identity
    group.to_netcdf(tmp_path / "again.nc", engine="h5netcdf")
    fit.close()
    xr.testing.assert_equal(sent, some)
    xr.testing.assert_equal(part, some.isel(draw=[3, 1]))
    xr.testing.assert_equal(xr.load_dataset(tmp_path / "again.nc", engine="h5netcdf"), some)
