"""Files and objects that are neither damaged nor laid out as ArviZ's latest save."""

import subprocess
import sys
from contextlib import closing

import fsspec
import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from synthetic import HEALTHY, SAMPLES, read, save

from pytest_mmm import Diagnostics, TraceError, load_trace, run_gate
from pytest_mmm.io.locations import Location, locate
from pytest_mmm.io.opening import open_fit
from pytest_mmm.model.labels import comparable

WEEKS = pd.date_range("2025-03-24", periods=3, freq="7D").as_unit("ns")


@pytest.mark.parametrize("form", ["NETCDF3_CLASSIC", "NETCDF3_64BIT"])
def test_netcdf_3(groups, tmp_path, form):
    path = tmp_path / "fit.nc"
    groups["posterior"].to_netcdf(path, engine="scipy", format=form)
    with Diagnostics(path) as saved:
        expected = Diagnostics(groups).mcmc_summary()
        pd.testing.assert_frame_equal(saved.mcmc_summary(), expected, check_like=True)
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(TraceError, match="damaged or incomplete"):
        load_trace(path)


def test_a_file_that_another_program_is_writing(groups, tmp_path):
    path = save(groups, tmp_path / "fit.nc")
    hold = "import h5py, sys; file = h5py.File(sys.argv[1], 'a'); print(flush=True); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", hold, path], **pipes) as writer:
        writer.stdout.readline()
        with pytest.raises(TraceError, match=r"fit\.nc is locked by a program"):
            load_trace(path)
        writer.communicate(b"\n")
    assert run_gate(path)


def test_a_file_that_this_program_is_writing(groups, tmp_path):
    path = save(groups, tmp_path / "fit.nc")
    with h5py.File(path, "a") as file:
        with pytest.raises(TraceError, match="open for writing"):
            load_trace(path)
        assert "posterior" in file


def test_a_save_that_died(tmp_path):
    with h5py.File(tmp_path / "open.nc", "w", libver="latest") as file:
        file.flush()
        (tmp_path / "fit.nc").write_bytes((tmp_path / "open.nc").read_bytes())
    with pytest.raises(TraceError, match="its save is under way or died"):
        load_trace(tmp_path / "fit.nc")


@pytest.mark.parametrize("zone", ["Europe/Berlin", "America/Los_Angeles", "Pacific/Auckland"])
def test_local_midnight_keeps_its_date(zone):
    local = WEEKS.tz_localize(zone)
    texts = pd.Index([day.isoformat() for day in local])
    offsets = pd.Index([pd.Timestamp(text).to_pydatetime() for text in texts], dtype=object)
    for labels in (local, texts, offsets):
        assert comparable(labels).equals(WEEKS)


def test_a_fit_in_a_time_zone_matches_its_naive_baseline():
    zoned = {
        name: data.assign_coords(date=data.indexes["date"].tz_localize("Europe/Berlin"))
        if "date" in data.indexes
        else data
        for name, data in read(HEALTHY).items()
    }
    ours, naive = (run_gate(fit, baseline=HEALTHY) for fit in (zoned, read(HEALTHY)))
    assert ours.traces[0].to_dict()["reports"] == naive.traces[0].to_dict()["reports"] != {}


@pytest.mark.parametrize("stacked", [False, True])
def test_predictions_saved_alone_are_no_posterior(tmp_path, stacked):
    data = xr.Dataset({"y": ((*SAMPLES, "date"), np.ones((2, 5, 3)))}, {"date": WEEKS})
    data = data.stack(sample=SAMPLES) if stacked else data
    flat = data.reset_index("sample") if stacked else data
    flat.to_netcdf(tmp_path / "later.nc", engine="h5netcdf")
    for source in (tmp_path / "later.nc", data, data["y"], xr.DataTree(data)):
        with closing(open_fit(source)) as fit:
            assert list(fit.groups) == ["predictions"]
            assert fit.groups["predictions"]["y"].sum() == 30
        with pytest.raises(TraceError, match="no posterior"):
            load_trace(source)


def test_one_group_of_a_tree_keeps_its_name(groups):
    assert list(open_fit(xr.DataTree.from_dict(groups)["prior"]).groups) == ["prior"]


@pytest.mark.parametrize(
    ("pattern", "names"),
    [
        ("fit_?.nc", ["fit_1.nc", "fit_2.nc", "fit_3.nc"]),
        ("fit_[12].nc", ["fit_1.nc", "fit_2.nc"]),
        ("odd[1].nc", ["odd[1].nc"]),
        ("fit_1.nc?version=a*[b]", ["fit_1.nc?version=a*[b]"]),
        ("fit_[1].nc?version=2", ["fit_1.nc?version=2"]),
    ],
)
def test_remote_globs(pattern, names):
    for name in ("fit_1.nc", "fit_2.nc", "fit_3.nc", "odd[1].nc", "odd1.nc"):
        fsspec.filesystem("memory").pipe_file(f"/globs/{name}", b"")
    assert locate(f"memory://globs/{pattern}") == [
        Location((f"memory://globs/{name}",)) for name in names
    ]


def test_a_query_is_no_glob_and_a_wildcard_no_secret():
    url = "http://[::1]:1/fit.nc?sig*[1]"
    assert locate(url) == [Location((url,))]
    with pytest.raises(TraceError, match=r"memory://globs/lost_\?\.nc matches nothing"):
        locate("memory://globs/lost_?.nc?token=secret")


@pytest.mark.parametrize("effect", [None, "beta_{channel}"])
def test_a_samplers_transformed_copies_are_not_coefficients(groups, effect):
    posterior = groups["posterior"]
    for name in ("beta_tv_log__", "beta_search_interval__", "beta_tv_cholesky-cov-packed__"):
        posterior[name] = posterior["sigma"]
    posterior["beta_tv_simplex__"] = posterior["sigma"].expand_dims(k=2, axis=-1)
    layout = load_trace(groups, {"model": {"effect": effect} if effect else {}}).layout
    assert (set(layout.channels), layout.n_controls) == ({"tv", "search"}, 0)
