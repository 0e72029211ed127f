"""Times each feature beside its fastest peer, and prints the tables of docs/performance.md.

Usage: python speed.py [engine] [process] [features] [formats] [scaling] [rebuilt] [memory]
Needs pytest-mmm[test]. PyMC-Marketing is timed too where it is installed.
"""

import gzip
import shutil
import subprocess
import sys
import tempfile
import time
import warnings
from contextlib import suppress
from pathlib import Path

import arviz as az
import numpy as np
import pandas as pd
import scoringrules
import xarray as xr
from statsmodels.stats.outliers_influence import variance_inflation_factor
from traces import SAMPLES, marketing, parameters_only, posterior, save, save_stan, series

from pytest_mmm import Diagnostics, load_trace, predictive_summary_from_arrays, render, run_gate

FITS = Path(__file__).parent.parent / "tests" / "fits"
RNG = np.random.default_rng(0)
PYTEST = ["-m", "pytest", "-q", "-p", "no:cacheprovider"]
VERDICT = "az.rhat(data), az.ess(data), az.ess(data, method='tail', prob=(0.05, 0.95))"
LOADERS = {
    ".nc": "data = xr.open_dataset(path, group='posterior', engine='h5netcdf').load()",
    ".zarr": "data = xr.open_dataset(path, group='posterior', engine='zarr').load()",
    "": "import glob, pandas as pd\n"
    "rows = [pd.read_csv(f, comment='#').values[:, 2:] for f in glob.glob(path + '/*')]\n"
    "data = xr.Dataset({'x': (('chain', 'draw', 'k'), rows)})",
}
# A child starts with its parent's peak memory, so a small process stands between.
PEAK = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], capture_output=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)"""


def timed(job, *arguments, repeats=3):
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        job(*arguments)
        times.append(time.perf_counter() - start)
    return min(times)


def table(*header):
    print(f"\n| {' | '.join(header)} |\n|:--|{'--:|' * (len(header) - 1)}")


def row(name, *seconds, ratio=None):
    cells = [f"{value:.3g} s" for value in seconds] + ([] if ratio is None else [f"{ratio:.1f}×"])
    print(f"| {name} | {' | '.join(cells)} |", flush=True)


def versus(name, ours, peer):
    row(name, ours, peer, ratio=peer / ours)


def python(folder, *arguments):
    done = subprocess.run(
        [sys.executable, *map(str, arguments)], cwd=folder, capture_output=True, text=True
    )
    if done.returncode not in (0, 1) or "Traceback" in done.stderr:
        sys.exit(done.stdout + done.stderr)
    return done.stdout


def gate(folder, path, *options):
    if "MMM gate" not in (output := python(folder, *PYTEST, f"--mmm-trace={path}", *options)):
        sys.exit(output)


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
        "geo, Zarr": save(geo, folder / "geo.zarr"),
        "2,000 separate variables": save({"posterior": separate_variables()}, folder / "many.nc"),
        "Stan CSVs, 5,000 columns": save_stan(series(RNG, (4, 1000, 5000)), folder / "stan"),
    }
    table("Whole process", "`pytest`", "`run_gate`", "ArviZ", "ratio")
    for name, path in paths.items():
        script = (
            "import arviz as az, xarray as xr\npath = "
            f"{str(path)!r}\n{LOADERS[path.suffix]}\n{VERDICT}"
        )
        ours, peer = timed(gate, folder, path), timed(python, folder, "-c", script, repeats=1)
        api = timed(python, folder, "-c", f"import pytest_mmm; pytest_mmm.run_gate({str(path)!r})")
        row(name, ours, api, peer, ratio=peer / ours)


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


def scaling(folder):
    table("Options and size, without a peer", "`pytest`", "Python API")
    for name, shape in (
        ("national", (104, 1, 6)),
        ("geo", (104, 8, 7)),
        ("geo × 10", (104, 80, 7)),
    ):
        path, baseline = save(marketing(*shape), folder / "fit.nc"), folder / "baseline.json"
        gate(folder, path, f"--mmm-baseline={baseline}", "--mmm-update-baseline")
        row(name, timed(gate, folder, path, repeats=2), timed(run_gate, path, repeats=2))
        compare = timed(lambda p, b: run_gate(p, baseline=b), path, baseline, repeats=2)
        row(
            f"{name}, with a baseline",
            timed(gate, folder, path, f"--mmm-baseline={baseline}", repeats=2),
            compare,
        )
        draw = timed(lambda p: render(run_gate(p, pictures=True), "html"), path, repeats=2)
        row(
            f"{name}, with HTML",
            timed(gate, folder, path, "--mmm-html=report.html", repeats=2),
            draw,
        )

    for seed in range(20):
        save(marketing(104, 4, 7, seed), folder / f"fleet_{seed}.nc")
    table("Run", "time")
    for workers in ("0", "2"):
        row(
            f"20 traces of 3,000 quantities, `-n {workers}`",
            timed(gate, folder, "fleet_*.nc", "-n", workers, repeats=2),
        )
    (folder / "test_other.py").write_text("def test_other(): pass")
    for name, options in (("installed", []), ("switched off", ["-p", "no:mmm"])):
        row(
            f"an unrelated test, plugin {name}",
            timed(python, folder, *PYTEST, *options, repeats=15),
        )


def rebuilt(folder):
    table("Parameters only: periods × geos × channels", "`pytest`", "Python API", "peak memory")
    for shape in ((104, 1, 6), (1095, 1, 12), (156, 21, 20), (156, 210, 20)):
        path, start = save(parameters_only(*shape), folder / "fit.nc"), time.perf_counter()
        peak = float(python(folder, "-c", PEAK, sys.executable, *PYTEST, f"--mmm-trace={path}"))
        through_pytest, start = time.perf_counter() - start, time.perf_counter()
        reports = run_gate(path).traces[0].reports
        times = f"{through_pytest:.3g} s | {time.perf_counter() - start:.3g} s"
        if not (reports["predictive"].r2 and reports["plausibility"].channels[0].roi > 0):
            sys.exit("The model was not rebuilt.")
        print(f"| {' × '.join(f'{n:,}' for n in shape)} | {times} | {peak:.0f} MB |", flush=True)


def memory(folder):
    groups, options = (
        marketing(156, 40, 10),
        ["--mmm-html=report.html", "--mmm-baseline=baseline.json", "--mmm-update-baseline"],
    )
    forms = {
        "NetCDF": lambda: save(groups, folder / "data" / "fit.nc"),
        "gzip chunks": lambda: save(groups, folder / "data" / "fit.nc", zlib=True, complevel=1),
        "Zarr": lambda: save(groups, folder / "data" / "fit.zarr"),
        "Stan CSVs (0.9 GB)": lambda: save_stan(
            series(RNG, (4, 1000, 20_000)), folder / "data" / "stan"
        ),
    }
    table("A 2.2 GB trace: all groups, a baseline and HTML", "peak memory", "time")
    for name, write in forms.items():
        (folder / "data").mkdir()
        path, start = write(), time.perf_counter()
        peak = float(
            python(folder, "-c", PEAK, sys.executable, *PYTEST, f"--mmm-trace={path}", *options)
        )
        print(f"| {name} | {peak:.0f} MB | {time.perf_counter() - start:.3g} s |", flush=True)
        shutil.rmtree(folder / "data")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for part in (engine, process, features, formats, scaling, rebuilt, memory):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            with tempfile.TemporaryDirectory() as scratch:
                part(Path(scratch))
