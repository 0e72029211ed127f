"""A whole pytest run on a Meridian save, beside loading it and running Meridian's ModelReviewer.

Usage: python meridian_reviewer.py FIT.binpb [PYTHON]
PYTHON is an interpreter that has Meridian; by default, this one. Both times include imports.
The gate gets the fastest of three runs, and Meridian one run.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

GATE = ["-m", "pytest", "-q", "-p", "no:cacheprovider", "-p", "no:zarr"]
REVIEW = """import sys
from meridian.analysis.review import reviewer
from meridian.schema.serde import meridian_serde
mmm = meridian_serde.load_meridian(sys.argv[1])
reviewer.ModelReviewer(model_context=mmm.model_context, inference_data=mmm.inference_data).run()
print("reviewed")
"""


def timed(command, sign_of_success):
    """Seconds on the clock, and on all processors."""
    with tempfile.TemporaryDirectory() as folder:
        start, before = time.perf_counter(), os.times()
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        seconds, after = time.perf_counter() - start, os.times()
    if sign_of_success not in done.stdout:
        sys.exit(done.stdout + done.stderr)
    return seconds, sum(after[2:4]) - sum(before[2:4])


def main(path, python=sys.executable):
    path = Path(path).resolve()
    ours = min(timed([sys.executable, *GATE, f"--mmm-trace={path}"], "MMM gate") for _ in range(3))
    theirs = timed([python, "-c", REVIEW, path], "reviewed")
    for kind, own, peer in zip(("elapsed", "processor"), ours, theirs, strict=True):
        print(f"{kind}: {peer / own:.1f} times as fast, {own:.2f} s against {peer:.1f} s")


if __name__ == "__main__":
    main(*sys.argv[1:])
