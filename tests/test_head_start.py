"""The second process saves time, and never changes a result."""

import json
import os
import sys
import tempfile

import numpy as np
import pytest
from synthetic import FITS, SAMPLES, chains, linear_fit, save

from pytest_mmm import Diagnostics, head_start, load_trace, render, run_gate
from pytest_mmm.engine import judging
from pytest_mmm.groups.mcmc.quantities import Quantities
from pytest_mmm.numerics.convergence import Convergence

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="there is no head start there")


@pytest.fixture
def fit(tmp_path):
    groups = linear_fit(draws=500)
    draws = chains(np.random.default_rng(0), (4, 500, 700), 0.5)
    groups["posterior"]["z"] = ((*SAMPLES, "k"), draws)
    return groups, save(groups, tmp_path / "fit.nc")


@pytest.fixture
def measured(monkeypatch):
    """How many quantities this process has measured."""
    counts, real = [], Convergence.__call__
    monkeypatch.setattr(
        Convergence, "__call__", lambda s, d: counts.append(d.shape[2]) or real(s, d)
    )
    return counts


def finished(path, monkeypatch, request):
    """Lets the second process run to its end, and gives what it wrote."""
    with monkeypatch.context() as patch:
        patch.delitem(sys.modules, "xarray")
        patch.setattr(head_start, "thread_count", lambda: 2)
        running = head_start.head_start([str(path)], path.parent)
        running.__enter__()
    request.addfinalizer(lambda: running.__exit__(None, None, None))
    ((process, written),) = head_start._running
    assert process.wait() == 0
    written.seek(0)
    return written.read()


def table(source, var_names=None):
    with load_trace(source) as trace:
        return Quantities(trace, var_names).table


def require_equal(one, other):
    for name in one.dtype.names:
        np.testing.assert_allclose(one[name], other[name], rtol=1e-12, err_msg=name)


def test_its_results_are_this_processs(fit, monkeypatch, request, measured):
    expected, some = table(fit[1]), table(fit[1], ("beta_tv",))
    finished(fit[1], monkeypatch, request)
    measured.clear()
    require_equal(table(fit[1]), expected)
    assert not measured
    finished(fit[1], monkeypatch, request)
    require_equal(table(fit[1], ("beta_tv",)), some)
    assert not measured


def test_a_variable_that_is_left_out_vouches_for_no_chain(fit, monkeypatch, request):
    groups, path = fit
    groups["posterior"]["beta_tv"].values[2] = 1
    finished(save(groups, path), monkeypatch, request)
    with load_trace(path) as trace:
        assert Quantities(trace, ("beta_tv",)).chain_moves.tolist() == [True, True, False, True]


def test_it_may_be_stopped_anywhere(fit, monkeypatch, request):
    expected, whole = table(fit[1]), finished(fit[1], monkeypatch, request)
    (running,) = head_start._running
    for size in (0, 3, 9, 100, 129, *np.linspace(200, len(whole) - 1, 12, dtype=int)):
        with tempfile.TemporaryFile(buffering=0) as cut:
            cut.write(whole[:size])
            head_start._running[:] = [running._replace(written=cut)]
            require_equal(table(fit[1]), expected)


def test_its_results_are_not_used_for_other_draws(fit, monkeypatch, request):
    groups, path = fit
    finished(path, monkeypatch, request)
    with (
        load_trace(path) as trace,
        Diagnostics(
            trace.posterior.isel(chain=[0, 0, 1, 2]).assign_coords(chain=range(4))
        ) as repeated,
    ):
        assert Quantities(repeated.trace, None).table["is_copied"].all()
    finished(path, monkeypatch, request)
    groups["posterior"]["z"].values[0, :, 3] += 5
    assert table(save(groups, path))["r_hat"].max() > 1.3


def test_a_run_gives_the_same_report_and_leaves_no_process(fit, pytester):
    pytester.makeconftest(
        """
        import atexit, os

        @atexit.register
        def require_no_child():
            try:
                os.waitpid(-1, os.WNOHANG)
            except ChildProcessError:
                print("no process is left")
        """
    )
    run = pytester.runpytest_subprocess(f"--mmm-trace={fit[1]}", "--mmm-json=report.json")
    assert "no process is left" in run.outlines
    report = json.loads((pytester.path / "report.json").read_text())["traces"][0]["reports"]["mcmc"]
    with Diagnostics(fit[1]) as diagnostics:
        assert report["max_rhat"] == pytest.approx(diagnostics.mcmc_report().max_rhat, rel=1e-12)


def test_contributions_in_chunks_are_added_up_whoever_measured_them(monkeypatch, request):
    path = FITS / "pm0_geo.nc"
    alone = render(run_gate(path), "json")
    monkeypatch.setattr(head_start, "LEAST_BYTES", 0)
    finished(path, monkeypatch, request)
    assert render(run_gate(path), "json") == alone


@pytest.fixture
def judged(monkeypatch):
    """The groups in the order of their judging, beside a second process that never ends."""
    order, real = [], judging.run_group
    monkeypatch.setattr(head_start, "is_at_work", lambda: True)
    monkeypatch.setattr(
        judging,
        "run_group",
        lambda t, rule, *a, **k: order.append(rule.group) or real(t, rule, *a, **k),
    )
    return order


def test_other_groups_go_first_and_change_no_report(fit, pytester, monkeypatch, judged):
    arguments = (f"--mmm-trace={fit[1]}", "--mmm-json=report.json", "-v")
    early = pytester.runpytest(*arguments)
    report = (pytester.path / "report.json").read_text()
    assert judged[-1] == "mcmc"
    assert len(set(judged)) == len(judged) > 3
    judged.clear()
    monkeypatch.setattr(head_start, "is_at_work", lambda: False)
    usual = pytester.runpytest(*arguments)
    assert judged[0] == "mcmc"
    assert (pytester.path / "report.json").read_text() == report
    assert (early.ret, early.outlines[:-1]) == (usual.ret, usual.outlines[:-1])


@pytest.mark.parametrize("option", ["-kmcmc", "-x"])
def test_no_group_goes_first_that_may_not_run(fit, pytester, judged, option):
    pytester.runpytest(f"--mmm-trace={fit[1]}", option)
    assert judged[0] == "mcmc"


def test_a_group_that_went_first_counts_only_if_its_test_ran(fit, pytester, judged):
    class Skips:
        def pytest_runtest_setup(self, item):
            if "robustness" in item.name:
                pytest.skip("not today")

    run = pytester.runpytest(f"--mmm-trace={fit[1]}", "--mmm-json=report.json", plugins=[Skips()])
    assert judged[0] == "robustness"
    report = json.loads((pytester.path / "report.json").read_text())
    assert run.ret != 0
    assert "robustness" not in report["traces"][0]["reports"]
    assert "robustness" in str(report["problems"])


def test_the_environment_is_left_as_it_was(fit, monkeypatch, request):
    before = dict(os.environ)
    finished(fit[1], monkeypatch, request)
    assert dict(os.environ) == before
