"""Times each feature beside its fastest peer, for docs/performance.md.

Usage: python speed.py [engine] [process] [features] [formats]
Needs pytest-mmm[test]. PyMC-Marketing is timed too where it is installed.
"""

import gzip
from contextlib import suppress
from pathlib import Path

import arviz as az
import numpy as np
import pandas as pd
import scoringrules
import xarray as xr
from statsmodels.stats.outliers_influence import variance_inflation_factor
from timing import command, gate, python, row, run, table, timed, versus
from traces import (
    SAMPLES,
    marketing,
    posterior,
    save,
    save_stan,
    series,
    with_controls,
)

from pytest_mmm import Diagnostics, load_trace, predictive_summary_from_arrays

FITS = Path(__file__).parent.parent / "tests" / "fits"
RNG = np.random.default_rng(0)
VERDICT = "az.rhat(data), az.ess(data), az.ess(data, method='tail', prob=(0.05, 0.95))"
LOADERS = {
    ".nc": "data = xr.open_dataset(path, group='posterior', engine='h5netcdf').load()",
    ".zarr": "data = xr.open_dataset(path, group='posterior', engine='zarr').load()",
    "": "import glob, pandas as pd\n"
    "rows = [pd.read_csv(f, comment='#').values[:, 2:] for f in glob.glob(path + '/*')]\n"
    "data = xr.Dataset({'x': (('chain', 'draw', 'k'), rows)})",
}


def separate_variables():
    values = series(RNG, (4, 1000, 2000))
    return xr.Dataset({f"x{i}": (SAMPLES, values[:, :, i]) for i in range(2000)})


def engine(_):
    def arviz(data):
        az.rhat(data), az.ess(data), az.ess(data, method="tail", prob=(0.05, 0.95))
        az.mcse(data, method="mean"), az.mcse(data, method="sd")

    usual = (4, 1000, 2000)
    shapes = {
        "4 × 1,000 draws, 20 quantities": lambda: posterior(series(RNG, (4, 1000, 20))),
        "4 × 1,000 draws, 2,000 quantities": lambda: posterior(series(RNG, usual)),
        "2 × 20,000 draws, 200 quantities": lambda: posterior(series(RNG, (2, 20_000, 200))),
        "64 × 100 draws, 1,000 quantities": lambda: posterior(series(RNG, (64, 100, 1000))),
        "float32": lambda: posterior(series(RNG, usual).astype("f4")),
        "slow mixing (0.99)": lambda: posterior(series(RNG, usual, 0.99)),
        "heavy ties (about 7 values)": lambda: posterior(series(RNG, usual).round()),
        "2,000 separate variables": separate_variables,
    }
    table("`mcmc_summary` in memory", "pytest-mmm", "ArviZ", "ratio")
    for name, make in shapes.items():
        data = make()
        versus(
            name,
            timed(lambda d: Diagnostics(d).mcmc_summary(), data),
            timed(arviz, data, repeats=1),
        )


def process(folder):
    geo = marketing(104, 11, 7)
    paths = {
        "national, 636 quantities": save(marketing(104, 1, 6), folder / "national.nc"),
        "geo, 8,162 quantities": save(geo, folder / "geo.nc"),
        "geo, gzip chunks": save(geo, folder / "gzip.nc", zlib=True),
        "24 controls by date, 4,716 quantities": save(
            with_controls(marketing(156, 1, 6), 24), folder / "controls.nc"
        ),
        "geo, Zarr": save(geo, folder / "geo.zarr"),
        "2,000 separate variables": save({"posterior": separate_variables()}, folder / "many.nc"),
        "Stan CSVs, 5,000 columns": save_stan(series(RNG, (4, 1000, 5000)), folder / "stan"),
    }
    table("Whole process", "`pytest`", "`mmm-gate`", "`run_gate`", "ArviZ", "ratio")
    for name, path in paths.items():
        script = (
            "import arviz as az, xarray as xr\npath = "
            f"{str(path)!r}\n{LOADERS[path.suffix]}\n{VERDICT}"
        )
        ours, peer = timed(gate, folder, path), timed(python, folder, "-c", script, repeats=1)
        api = timed(python, folder, "-c", f"import pytest_mmm; pytest_mmm.run_gate({str(path)!r})")
        row(name, ours, timed(command, folder, path), api, peer, ratio=peer / ours)


def crps_peers(draws, observed):
    peers = {
        f"scoringrules {kind}": lambda kind=kind: scoringrules.crps_ensemble(
            observed, draws.T, estimator=kind
        )
        for kind in ("pwm", "qd")
    }
    with suppress(ImportError):
        from pymc_marketing.metrics import crps

        peers["PyMC-Marketing"] = lambda: crps(observed, draws)
    return min((timed(job, repeats=2), name) for name, job in peers.items())


def features(_):
    table("Feature, in memory", "pytest-mmm", "peer", "ratio")
    for size in (100, 8000):
        draws, observed = RNG.normal(size=(4000, size)), RNG.normal(size=size)
        pair = (
            xr.DataArray(draws, {"i": range(size)}, ("draw", "i")),
            xr.DataArray(observed, {"i": range(size)}),
        )
        peer, name = crps_peers(draws, observed)
        versus(
            f"CRPS, 4,000 × {size:,} ({name})", timed(predictive_summary_from_arrays, *pair), peer
        )
    diagnostics = Diagnostics(posterior(series(RNG, (4, 10, 1))))
    for rows, columns in ((104, 8), (20_000, 40)):
        inputs = pd.DataFrame(RNG.normal(size=(rows, columns))).add_prefix("x")
        full = inputs.assign(one=1.0).to_numpy()
        peer = timed(
            lambda m: [variance_inflation_factor(m, i) for i in range(m.shape[1] - 1)], full
        )
        versus(
            f"VIF, {rows:,} × {columns} (statsmodels)",
            timed(diagnostics.design_summary, inputs),
            peer,
        )

    def by_hand(groups):
        totals = (
            groups["posterior"]["channel_contribution"] * groups["constant_data"]["target_scale"]
        )
        roi = totals.sum(["date", "geo"]) / groups["constant_data"]["channel_data"].sum(
            ["date", "geo"]
        )
        return roi.quantile([0.05, 0.95], SAMPLES)

    for geos in (1, 11):
        groups = marketing(104, geos, 7)
        versus(
            f"ROI, {geos} × 104 × 7 (xarray)",
            timed(lambda g: Diagnostics(g).roi_summary(), groups),
            timed(by_hand, groups),
        )


def formats(folder):
    small = save(marketing(104, 1, 3), folder / "small.nc")
    (folder / "small.nc.gz").write_bytes(gzip.compress(small.read_bytes()))
    paths = {
        "gzipped NetCDF": folder / "small.nc.gz",
        "Zarr": save(marketing(104, 1, 3), folder / "small.zarr"),
        "Meridian": FITS / "meridian_geo_mixed.binpb",
        "mmm-framework": FITS / "mmm_framework",
        "CmdStan": FITS / "stan" / "thinned",
    }
    table("A small fit, through `pytest`", "as saved", "as NetCDF", "cost")
    for name, path in paths.items():
        with load_trace(path) as trace:
            attrs = {key: value for key, value in trace.fit.attrs.items() if isinstance(value, str)}
            groups = {
                key: data.compute().drop_encoding()
                for key, data in trace.fit.groups.items()
                if key != "marketing_data"
            }
        plain = save({"/": xr.Dataset(attrs=attrs)} | groups, folder / "plain.nc")
        ours, netcdf = timed(gate, folder, path), timed(gate, folder, plain)
        row(name, ours, netcdf, ratio=ours / netcdf)


if __name__ == "__main__":
    run(engine, process, features, formats)
