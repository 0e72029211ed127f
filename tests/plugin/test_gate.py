"""The built-in gate, and every way of being green with nothing checked."""

import shutil
import subprocess
import sys

import pytest
from synthetic import linear_fit, save

from pytest_mmm import render, run_gate


def test_works_in_an_empty_folder(project):
    (project.path / "pyproject.toml").unlink()
    result = project.run("--mmm-trace=good.nc", "-W", "error", "--strict-markers", apart=True)
    result.assert_outcomes(passed=5, skipped=2)
    for text in (
        "collected 7 items",
        "Policy: defaults",
        "4 chains × 400 draws",
        "Assumed: every beta_",
        "MMM gate PASSED",
    ):
        assert text in result.text
    assert project.report["passed"]


def test_a_failure_gives_value_limit_and_remedy(project):
    result = project.run("--mmm-trace=divergent.nc")
    result.assert_outcomes(failed=1, passed=4, skipped=2)
    assert "2 divergences in 1,600 draws (limit 0): 2 in chain 0. Next: Raise" in result.text
    assert ".py" not in result.text.partition("FAILURES")[2].replace("pyproject", "")
    assert not project.report["passed"]


def test_ten_thousand_breaches_fit_on_a_screen(project):
    groups = linear_fit(draws=20)
    groups["posterior"]["wide"] = groups["posterior"]["sigma"].expand_dims(k=10_000)
    save(groups, project.path / "short.nc")
    assert len(project.run("--mmm-trace=short.nc").outlines) < 70
    assert project.report["traces"][0]["reports"]["mcmc"]["num_low_ess"] > 10_000


def test_unmarked_tests_leave_the_gate_on(project):
    project.tests("def test_other(mmm_trace): assert mmm_trace.channels")
    project.run("--mmm-trace=divergent.nc").assert_outcomes(failed=1, passed=5, skipped=2)


def test_a_failing_test_beside_the_gate_is_no_pass_in_the_report(project):
    project.tests("def test_other(): assert False")
    project.run("--mmm-trace=good.nc")
    assert (project.report["passed"], project.report["problems"]) == (
        False,
        ["The checks held, but 1 test failed."],
    )


def test_the_policy_and_its_source(project):
    project.policy("[tool.mmm]\ntrace = 'divergent.nc'\n[tool.mmm.mcmc]\nmax_divergences = 2")
    result = project.run("--mmm-gate")
    assert (result.ret, "policy pyproject.toml" in result.text) == (0, True)
    (project.path / "strict.toml").write_text("[mcmc]\nmax_divergences = 1")
    assert project.run("--mmm-trace=divergent.nc", "--mmm-policy=strict.toml").ret == 1


def test_groups_left_out_of_enforce_only_warn_and_are_named(project):
    project.policy("[tool.mmm]\nenforce = ['robustness']")
    result = project.run("--mmm-trace=divergent.nc")
    assert (
        result.ret,
        "WARN mcmc.divergences" in result.text,
        "Not enforced in this run: mcmc" in result.text,
    ) == (0, True, True)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--mmm-trace=absent.nc", "absent.nc does not exist"),
        ("--mmm-trace=absent.nc --mmm-optional", "absent.nc does not exist"),
        ("--mmm-trace=*.zarr", "matches nothing"),
        ("--mmm-trace=", "is empty"),
        ("--mmm-gate", "no trace to gate"),
        ("--mmm-baseline=b.json", "no trace to gate"),
        ("--mmm-trace=good.nc --mmm-policy=absent.toml", "absent.toml can't be read"),
        ("--mmm-trace=good.nc --mmm-data=absent.csv", "absent.csv does not exist"),
        ("--mmm-trace=good.nc --mmm-update-baseline", "needs a path"),
        ("--mmm-trace=good.nc --mmm-baseline=fragile.nc --mmm-update-baseline", "won't overwrite"),
    ],
)
def test_bad_options_exit_4_and_leave_no_stale_report(project, arguments, message):
    stale = project.path / "report.json"
    stale.write_text(render(run_gate(linear_fit()), "json"))
    result = project.run(*arguments.split())
    assert (result.ret, message in result.text) == (4, True)
    assert not stale.exists() or not project.report["passed"]


@pytest.mark.parametrize(
    "option", ["--mmm-csv=good.nc", "--mmm-html=fragile.nc", "--mmm-csv=report.json", "--mmm-csv=."]
)
def test_a_report_never_overwrites_an_input(project, option):
    assert project.run("--mmm-trace=good.nc", option).ret == 4
    assert (
        (project.path / "good.nc").stat().st_size
        == (project.path / "fragile.nc").stat().st_size
        > 0
    )


def test_an_unreadable_trace_gets_one_message_and_hides_no_other(project):
    (project.path / "empty.nc").touch()
    result = project.run("--mmm-trace=empty.nc", "--mmm-trace=good.nc")
    result.assert_outcomes(failed=1, passed=5, skipped=8)
    assert result.text.count("empty.nc is empty") == 1
    assert [trace["passed"] for trace in project.report["traces"]] == [False, True]


@pytest.mark.parametrize(
    "selection", [["-k", "nothing"], ["-k", "design"], ["-m", "slow"], ["--deselect=mmm-gate"]]
)
def test_deselecting_every_gate_is_not_green(project, selection):
    result = project.run("--mmm-trace=good.nc", *selection)
    assert (result.ret, "MMM gate INCOMPLETE" in result.text, project.report["passed"]) == (
        1,
        True,
        False,
    )


def test_selection_and_last_failed(project):
    project.run("--mmm-trace=divergent.nc", "-m", "mmm_not_fragile").assert_outcomes(
        passed=1, deselected=6
    )
    project.run("--mmm-trace=divergent.nc")
    assert project.run("--mmm-trace=divergent.nc", "--lf").parseoutcomes() == {
        "failed": 1,
        "deselected": 6,
    }
    assert project.run("--mmm-trace=divergent.nc", "--collect-only").ret == 0


def test_a_space_that_moves_the_rootdir_is_refused(project, tmp_path):
    (tmp_path / "pytest.ini").touch()
    elsewhere = shutil.copy(project.path / "good.nc", tmp_path)
    result = project.run("--mmm-trace", str(elsewhere))
    assert (result.ret, "with a space" in result.text) == (4, True)
    assert project.run("--mmm-trace", "good.nc").ret == 0


def test_traces_that_share_a_name_get_distinct_ids_and_baselines(project):
    for folder, name in (("uk", "good.nc"), ("us", "fragile.nc")):
        shutil.copy(project.path / name, project.pytester.mkdir(folder) / "fit.nc")
    update = ["--mmm-trace=u?/fit.nc", "--mmm-baseline=accepted", "--mmm-update-baseline"]
    result = project.run(*update, "-v")
    assert "mmm-gate::robustness[uk/fit] PASSED" in result.text
    assert "mmm-gate::robustness[us/fit] FAILED" in result.text
    assert not (project.path / "accepted").exists()
    project.policy("[tool.mmm]\nenforce = ['mcmc']")
    assert project.run(*update).ret == 0
    assert sorted(path.name for path in (project.path / "accepted").iterdir()) == [
        "uk--fit.json",
        "us--fit.json",
    ]
    swapped = [
        "--mmm-trace=us/fit.nc",
        "--mmm-trace=uk/fit.nc",
        "--mmm-baseline=accepted",
        "-k",
        "regression",
    ]
    assert project.run(*swapped).parseoutcomes()["passed"] == 2


@pytest.mark.parametrize(
    ("option", "written"), [("b.json", "b.good.json"), ("x/{name}-b.json", "x/good-b.json")]
)
def test_where_each_traces_baseline_goes(project, option, written):
    project.run(
        "--mmm-trace=good.nc",
        f"--mmm-trace={shutil.copy(project.path / 'good.nc', 'other.nc')}",
        f"--mmm-baseline={option}",
        "--mmm-update-baseline",
    )
    assert (project.path / written).is_file()


def test_an_update_that_was_deselected_is_not_green(project):
    result = project.run(
        "--mmm-trace=good.nc", "--mmm-baseline=b.json", "--mmm-update-baseline", "-k", "mcmc"
    )
    assert (result.ret, "regression on good" in result.text) == (1, True)


def test_a_run_that_does_not_use_the_plugin_imports_no_numeric_library(project):
    heavy = "{'numpy', 'pandas', 'xarray', 'scipy', 'h5py', 'msgspec'}"
    project.tests(
        f"import sys, pytest_mmm\ndef test_light(): assert not {heavy} & sys.modules.keys()"
    )
    result = project.pytester.runpytest_subprocess(
        "-p", "no:zarr", "-p", "no:hypothesispytest", "--mmm-optional"
    )
    result.assert_outcomes(passed=1)
    assert "MMM gate" not in result.stdout.str()


def test_a_gate_run_imports_nothing_slow(project):
    slow = "{'arviz', 'matplotlib', 'scipy.stats', 'google.protobuf'}"
    code = (
        f"import sys, pytest_mmm; assert pytest_mmm.run_gate('good.nc'); print({slow} & "
        "sys.modules.keys())"
    )
    assert (
        subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
        == "set()\n"
    )


def test_a_broken_conftest_leaves_no_stale_report(project):
    assert project.run("--mmm-trace=good.nc").ret == 0
    project.pytester.makeconftest("import absent_module")
    assert (
        project.pytester.runpytest_inprocess("--mmm-trace=good.nc", "--mmm-json=report.json").ret
        == 4
    )
    assert not (project.path / "report.json").exists()
