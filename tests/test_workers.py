import contextvars
import io
import threading
import time

import pytest

from pytest_mmm import workers


@pytest.mark.parametrize(
    ("files", "siblings", "threads"),
    [
        ({"cpu.max": "max 100000"}, 1, 6),
        ({"cpu.max": "150000 100000"}, 1, 2),
        ({"cpu/cpu.cfs_quota_us": "300000", "cpu/cpu.cfs_period_us": "100000"}, 1, 3),
        ({"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 2, 3),
        ({}, 12, 1),
    ],
)
def test_threads_respect_the_container_and_xdist(tmp_path, monkeypatch, files, siblings, threads):
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(workers, "CGROUP", tmp_path)
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(6), raising=False)
    monkeypatch.setattr("os.cpu_count", lambda: 6)
    monkeypatch.setenv("PYTEST_XDIST_WORKER_COUNT", str(siblings))
    assert workers.thread_count() == threads


@pytest.mark.parametrize(
    ("cores", "beside", "own"), [(1, 0, 10), (2, 0, 0), (2, 4, 4), (2, 10, 10), (3, 10, 0)]
)
def test_threads_start_once_two_cores_are_free(monkeypatch, cores, beside, own):
    monkeypatch.setattr(workers, "thread_count", lambda: cores)
    done, caller = [], threading.current_thread()
    context = contextvars.copy_context()
    context.run(workers.has_company.set, lambda: len(done) < beside)
    results = workers.in_parallel(lambda job: (job, threading.current_thread()), range(10), ahead=2)
    context.run(done.extend, results)
    assert [job for job, _ in done] == list(range(10))
    assert [thread is caller for _, thread in done] == [job < own for job in range(10)]


def test_an_interrupt_drops_the_work_not_begun(monkeypatch):
    monkeypatch.setattr(workers, "thread_count", lambda: 2)
    begun = []

    def work(job):
        begun.append(job)
        time.sleep(0.05)

    def jobs():
        yield from range(100)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        list(workers.in_parallel(work, jobs(), ahead=100))
    assert len(begun) < 100


@pytest.mark.parametrize(
    ("terminal", "ci", "shown"), [(True, "", True), (True, "true", False), (False, "", False)]
)
def test_progress_shows_only_on_a_terminal(monkeypatch, terminal, ci, shown):
    stream = io.StringIO()
    stream.isatty = lambda: terminal
    monkeypatch.setattr("sys.stderr", stream)
    monkeypatch.setattr(workers, "QUIET_SECONDS", 0)
    monkeypatch.setenv("CI", ci)
    with workers.Progress("work", 4) as progress:
        progress.advance()
    assert ("work: 25% of 4" in stream.getvalue()) == shown


def test_blas_has_one_thread_beside_other_workers_and_gets_the_rest_back(monkeypatch):
    def threads():
        return [pool["num_threads"] for pool in workers._blas().info()]

    before = threads()
    monkeypatch.setattr(workers, "_visible_cpus", lambda: 4)
    monkeypatch.setenv("PYTEST_XDIST_WORKER_COUNT", "4")
    with workers.within_our_share():
        assert threads() == [1] * len(before)
    assert threads() == before
