"""Times the gate as its input grows, and measures its memory, for docs/performance.md.

Usage: python scaling.py [features] [axes] [fleet] [memory]
"""

import shutil
import sys

import numpy as np
from timing import PYTEST, command, gate, peak_and_time, python, row, run, table, timed
from traces import marketing, parameters_only, save, save_stan, series

from pytest_mmm import Diagnostics, render, run_gate

# As periods, geos, channels and draws in each of four chains.
AXES = {
    "channels, 4 to 40": ((156, 3, 4, 1000), (156, 3, 40, 1000)),
    "geos, 4 to 40": ((104, 4, 3, 1000), (104, 40, 3, 1000)),
    "periods, 110 to 1,100": ((110, 1, 12, 1000), (1100, 1, 12, 1000)),
    "draws, 2,000 to 20,000": ((104, 2, 12, 500), (104, 2, 12, 5000)),
}
MAKERS = {"Stored": marketing, "Rebuilt": parameters_only}


def saved(make, size, path):
    return save(make(*size[:3], draws=size[3]), path)


def features(folder):
    fits = {
        "1 geo × 104 × 3": saved(parameters_only, (104, 1, 3, 250), folder / "small.nc"),
        "20 geos × 156 × 12": saved(parameters_only, (156, 20, 12, 1000), folder / "large.nc"),
    }
    table("Feature", "`pytest`", "`mmm-gate`", "Python API")
    for size, path in fits.items():
        baseline = path.with_suffix(".json")
        command(folder, path, f"--baseline={baseline}", "--accept=A benchmark")
        cases = {
            "every group": ([], lambda fit: run_gate(fit)),
            "and a baseline": (
                [f"baseline={baseline}"],
                lambda fit: run_gate(fit, baseline=fit.with_suffix(".json")),
            ),
            "and HTML": (
                ["html=report.html"],
                lambda fit: render(run_gate(fit, pictures=True), "html"),
            ),
        }
        for name, (options, call) in cases.items():
            row(
                f"{size}: {name}",
                timed(gate, folder, path, *(f"--mmm-{each}" for each in options), repeats=2),
                timed(command, folder, path, *(f"--{each}" for each in options), repeats=2),
                timed(call, path, repeats=2),
            )

    def ask(path, question):
        with Diagnostics(path) as diagnostics:
            question(diagnostics)

    questions = {
        "roi_summary": lambda d: d.roi_summary(),
        "predictive_summary": lambda d: d.predictive_summary(),
        "budget_summary": lambda d: d.budget_summary(),
        "leave_out": lambda d: d.leave_out(
            start=str(d.trace.fit.group("constant_data").date.values[-13])[:10]
        ),
    }
    table("From a file, in Python", *fits)
    for name, question in questions.items():
        row(f"`{name}`", *(timed(ask, path, question, repeats=2) for path in fits.values()))


def axes(folder):
    table("`run_gate`, at ten times the size", "before", "after", "growth")
    for kind, make in MAKERS.items():
        for name, sizes in AXES.items():
            before, after = (
                timed(run_gate, saved(make, size, folder / "fit.nc"), repeats=2) for size in sizes
            )
            row(f"{kind}: {name}", before, after, ratio=after / before)


def fleet(folder):
    for seed in range(20):
        save(marketing(104, 4, 7, seed), folder / f"fleet_{seed}.nc")
    table("Run", "time")
    for workers in ("0", "2"):
        seconds = timed(gate, folder, "fleet_*.nc", "-n", workers, repeats=2)
        row(f"20 traces of 3,000 quantities, `-n {workers}`", seconds)
    (folder / "test_other.py").write_text("def test_other(): pass")
    for name, options in (("installed", []), ("switched off", ["-p", "no:mmm"])):
        row(
            f"an unrelated test, plugin {name}",
            timed(python, folder, *PYTEST, *options, repeats=15),
        )


def memory(folder):
    groups, data = marketing(156, 40, 10), folder / "data"
    forms = {
        "40 × 156 × 10 stored, NetCDF (2.2 GB)": lambda: save(groups, data / "fit.nc"),
        "the same in gzip chunks": lambda: save(groups, data / "fit.nc", zlib=True, complevel=1),
        "the same in Zarr": lambda: save(groups, data / "fit.zarr"),
        "Stan CSVs, 20,000 columns (0.9 GB)": lambda: save_stan(
            series(np.random.default_rng(0), (4, 1000, 20_000)), data / "stan"
        ),
        "1 × 1,095 × 12 rebuilt": lambda: save(parameters_only(1095, 1, 12), data / "fit.nc"),
        "21 × 156 × 20 rebuilt": lambda: save(parameters_only(156, 21, 20), data / "fit.nc"),
        "210 × 156 × 20 rebuilt": lambda: save(parameters_only(156, 210, 20), data / "fit.nc"),
    }
    options = ["--mmm-html=report.html", "--mmm-baseline=data/new.json", "--mmm-accept=A benchmark"]
    table("Geos × periods × channels", "peak memory", "time")
    for name, write in forms.items():
        data.mkdir()
        peak, seconds = peak_and_time(folder, write(), *options)
        if not (folder / "report.html").exists():
            sys.exit("The run wrote no report.")
        print(f"| {name} | {peak:.0f} MB | {seconds:.3g} s |", flush=True)
        shutil.rmtree(data)


if __name__ == "__main__":
    run(features, axes, fleet, memory)
