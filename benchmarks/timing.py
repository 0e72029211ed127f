"""What the timing scripts share: clocks, tables and the three ways to run the gate."""

import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

# Zarr's own pytest plugin takes a third of a second to load.
PYTEST = ["-m", "pytest", "-q", "-p", "no:cacheprovider", "-p", "no:zarr"]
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


def command(folder, path, *options):
    if "MMM gate" not in (output := python(folder, "-m", "pytest_mmm", path, *options)):
        sys.exit(output)


def peak_and_time(folder, path, *options):
    """Of one run through pytest, in megabytes and seconds."""
    start = time.perf_counter()
    peak = python(folder, "-c", PEAK, sys.executable, *PYTEST, f"--mmm-trace={path}", *options)
    return float(peak), time.perf_counter() - start


def run(*parts):
    """Those that the command line names, or all, each in a folder of its own."""
    warnings.simplefilter("ignore")
    for part in parts:
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            with tempfile.TemporaryDirectory() as scratch:
                part(Path(scratch))
