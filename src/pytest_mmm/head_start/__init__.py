"""Sets a second process to work on R-hat and ESS while this one imports the engine.

Imports keep one core busy for most of a second, and the other process needs only NumPy and h5py.
Once the engine is ready, it does whatever the other hasn't done, and never waits. So if the other
process fails, only time is lost.
"""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from importlib import import_module
from pathlib import Path
from typing import IO, NamedTuple

from pytest_mmm.files import MEGABYTE, is_remote
from pytest_mmm.policy import toml
from pytest_mmm.workers import has_company, thread_count

# A smaller file is done in about the time that a process takes to start.
LEAST_BYTES = 8 * MEGABYTE
GROUP = "mcmc"
"""The one that takes its results."""
# In cycles, as a power of two. It is read once, when NumPy is imported.
_SPIN = "OPENBLAS_THREAD_TIMEOUT"


class Running(NamedTuple):
    process: subprocess.Popen[bytes]
    written: IO[bytes]


_running: list[Running] = []


def _is_worth_it(trace: str) -> bool:
    # On Windows, a file that is open elsewhere can't be replaced, as a fixture may want to.
    is_possible = os.name == "posix" and not is_remote(trace) and thread_count() > 1
    if not (is_possible and sys.executable) or "xarray" in sys.modules or not Path(trace).is_file():
        return False
    with Path(trace).open("rb") as file:
        return os.fstat(file.fileno()).st_size >= LEAST_BYTES and file.read(4) == b"\x89HDF"


def _declared(start: Path) -> list[str]:
    if (folder := toml.nearest(start)) is None:
        return []
    named = (toml.table_in(folder) or {}).get("trace", [])
    return [str(folder / str(path)) for path in (named if isinstance(named, list) else [named])]


def _import_numpy_quietly() -> None:
    """OpenBLAS's idle threads spin for a tenth of a second, on the second process's core."""
    if _SPIN not in os.environ:
        os.environ[_SPIN] = "20"
        try:
            import_module("numpy")
        finally:
            del os.environ[_SPIN]


def is_at_work() -> bool:
    """Whether a second process is running that nothing has joined yet."""
    return any(running.process.poll() is None for running in _running)


@contextmanager
def joined() -> Iterator[Running | None]:
    """A second process, for the first to ask. It ends when they are done."""
    if not _running:
        yield None
        return
    running = _running.pop()
    token = has_company.set(lambda: running.process.poll() is None)
    try:
        yield running
    finally:
        has_company.reset(token)
        running.process.kill()


@contextmanager
def head_start(traces: Sequence[str], start: Path) -> Iterator[None]:
    """On the first of these paths or, with none, of those in the policy nearest to `start`."""
    with ExitStack() as cleanup:
        with suppress(OSError, ValueError):
            traces = traces or _declared(start)
            if traces and _is_worth_it(traces[0]):
                written = cleanup.enter_context(tempfile.TemporaryFile())
                environment = os.environ | {
                    "PYTHONPATH": os.pathsep.join(map(str, sys.path)),
                    "OPENBLAS_NUM_THREADS": "1",
                    # A lock would stop the user's own code from saving the fit anew.
                    "HDF5_USE_FILE_LOCKING": "FALSE",
                }
                process = subprocess.Popen(
                    [sys.executable, "-P", "-m", __name__, traces[0]],
                    stdin=subprocess.DEVNULL,
                    stdout=written,
                    stderr=subprocess.DEVNULL,
                    env=environment,
                )
                cleanup.enter_context(process)
                cleanup.callback(process.kill)
                _running.append(Running(process, written))
                cleanup.callback(_running.clear)
                _import_numpy_quietly()
        yield
