"""Time a whole pytest run against twenty real refits of the national PyMC-Marketing model.

python benchmarks/refits_speed.py FOLDER
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from refits_cases import CASES, simulate
from refits_pymc_marketing import fit

REFITS, RUNS = 20, 5
# The library's default, where the fits for accuracy make do with half.
TUNE = 1000
# Other packages' plugins can take longer to load than the gate takes to run.
PLUGINS = {"every plugin installed": [], "ours alone": ["--disable-plugin-autoload", "-p", "mmm"]}


def timed(action, *args, **kwargs):
    """Seconds on the clock, and seconds of CPU with child processes included."""
    clock, cpu = time.perf_counter(), sum(os.times()[:4])
    action(*args, **kwargs)
    return time.perf_counter() - clock, sum(os.times()[:4]) - cpu


def gate(path, *options):
    with tempfile.TemporaryDirectory() as empty:
        command = [sys.executable, "-m", "pytest", f"--mmm-trace={path}", *options]
        run = subprocess.run(command, cwd=empty, capture_output=True, text=True)
    if "Approximate backtest" not in run.stdout or "Placebos" not in run.stdout:
        raise SystemExit(f"The run left out the checks that stand for refits:\n{run.stdout}")


def main():
    case = CASES[0]
    path, rows = case.path(Path(sys.argv[1]).resolve(), "whole"), simulate(case)
    refits = np.sum([timed(fit, case, "whole", rows, s, tune=TUNE) for s in range(REFITS)], axis=0)
    print(f"{REFITS} refits: {refits[0]:.0f} s, {refits[1]:.0f} s of CPU")
    for name, options in PLUGINS.items():
        run = np.median([timed(gate, path, *options) for _ in range(RUNS)], axis=0)
        clock, cpu = refits / run
        print(f"pytest, {name}: {run[0]:.2f} s ({clock:.0f}×), {run[1]:.2f} s of CPU ({cpu:.0f}×)")


if __name__ == "__main__":
    main()
