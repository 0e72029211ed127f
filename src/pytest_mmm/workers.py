"""Threads, as many as this process may really use, and progress while they run."""

from __future__ import annotations

import math
import os
import sys
import time
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext, suppress
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import Any, TextIO, TypeVar

Job = TypeVar("Job")
Done = TypeVar("Done")

# Beyond this, threads wait for the interpreter's lock and only cost memory.
MAX_THREADS = 8
QUIET_SECONDS = 2.0
CGROUP = Path("/sys/fs/cgroup")

progress_stream: ContextVar[TextIO | None] = ContextVar("progress_stream", default=None)
has_company: ContextVar[Callable[[], bool]] = ContextVar("has_company", default=lambda: False)
"""Tells whether another process of ours is using a core just now."""


def _container_cpus() -> float:
    for files in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        with suppress(OSError, ValueError):  # No such cgroup version, or the quota is "max".
            quota, period = map(int, " ".join((CGROUP / f).read_text() for f in files).split())
            if quota > 0:
                return quota / period
    return math.inf


def _visible_cpus() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def thread_count() -> int:
    cpus = math.ceil(min(_visible_cpus(), _container_cpus()))
    siblings = int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", "1"))
    return max(1, min(MAX_THREADS, cpus // siblings))


@cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


def within_our_share() -> AbstractContextManager[object]:
    """BLAS spins a thread for each CPU that it sees, even those of other xdist workers."""
    return nullcontext() if thread_count() >= _visible_cpus() else _blas().limit(limits=1)


def in_parallel(
    work: Callable[[Job], Done], jobs: Iterable[Job], ahead: int, most_threads: int = MAX_THREADS
) -> Iterator[Done]:
    """Results in order. Only `ahead` jobs wait at a time, which bounds their memory.

    While a single core is free, the caller's own thread does the work: others would take turns.
    """
    cores, is_accompanied = thread_count(), has_company.get()
    threads = min(cores, most_threads)
    pool = ThreadPoolExecutor(threads, thread_name_prefix="pytest-mmm")
    waiting: deque[Future[Done]] = deque()
    try:
        for job in jobs:
            if not waiting and min(threads, cores - is_accompanied()) <= 1:
                yield work(job)
                del job  # The next can then have its memory.
                continue
            waiting.append(pool.submit(work, job))
            if len(waiting) > ahead + threads:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        # Jobs are short, so dropping those not begun is what makes Ctrl-C prompt.
        pool.shutdown(cancel_futures=True)


class Progress:
    """One self-erasing line on a terminal, for work that outlasts a moment."""

    def __init__(self, label: str, total: int) -> None:
        self._label, self._total, self._done, self._shown = label, total, 0, ""
        self._stream = progress_stream.get() or sys.stderr
        watched = self._stream is not None and self._stream.isatty() and not os.environ.get("CI")
        self._due = time.monotonic() + QUIET_SECONDS if watched else math.inf

    def advance(self, amount: int = 1) -> None:
        self._done += amount
        if time.monotonic() >= self._due:
            self._due = time.monotonic() + 0.2
            self._show(f" {self._label}: {self._done / self._total:.0%} of {self._total:,}")

    def _show(self, text: str) -> None:
        # Backspaces, unlike a carriage return, leave the rest of pytest's line in place.
        self._stream.write("\b \b" * len(self._shown) + text)
        self._stream.flush()
        self._shown = text

    def __enter__(self) -> Progress:
        return self

    def __exit__(self, *_: object) -> None:
        if self._shown:
            self._show("")


def with_progress(label: str, items: Collection[Job]) -> Iterator[Job]:
    with Progress(label, len(items)) as progress:
        for item in items:
            yield item
            progress.advance()
