"""Exit 0 and a pass only if everything that is enforced ran and held."""

import gc
import os
import random
import shutil
import sys
from xml.etree import ElementTree

import pytest
from synthetic import HEALTHY, linear_fit, save

MCMC, FRAGILE = "@pytest.mark.mmm_mcmc_ok", "@pytest.mark.mmm_not_fragile"
SOURCE = "@pytest.fixture(scope='session')\ndef mmm_source(): return {!r}\n"
ROUNDS = int(os.environ.get("FUZZ_ROUNDS", "150"))


def define(*decorators):
    return "".join(f"{d}\ndef test_{i}(): pass\n" for i, d in enumerate(decorators))


def ended(project, result):
    return result.ret, project.report["verdict"]


# The groups that fail on each fit once they are enforced. None of the fits holds inputs.
BROKEN = {"good": {"design"}, "divergent": {"mcmc", "design"}, "fragile": {"robustness", "design"}}
MARKERS = {"mcmc": "mmm_mcmc_ok", "robustness": "mmm_not_fragile", "design": "mmm_design_ok"}
SKIPS = ["skip", "skipif(True, reason='x')", "xfail", "xfail(run=False)", "slow"]
SELECTIONS = [
    ["-k", "mcmc"],
    ["-k", "not good"],
    ["-k", "not divergent and not fragile"],
    ["-k", "not test_0"],
    ["-k", "not design"],
    ["-m", "not slow"],
    ["-m", "not mmm_not_fragile"],
    ["--deselect=mmm-gate::mcmc"],
    ["--deselect=test_model.py"],
    ["--lf"],
    ["--sw"],
    ["-x"],
]


@pytest.mark.parametrize("seed", range(ROUNDS))
def test_green_means_that_every_enforced_group_judged_every_trace_and_held(project, seed):
    rng = random.Random(seed)
    traces = rng.choice([["good"], ["good"], rng.sample(sorted(BROKEN), rng.randint(1, 3))])
    groups = ["mcmc", "robustness", "mcmc", "robustness", "design"]
    marked, listed = (rng.sample(groups, rng.choice(sizes)) for sizes in ([0, 1, 2], [0, 0, 1]))
    skips = [rng.choice(SKIPS) if rng.random() < 0.25 else "plain" for _ in marked]
    selection = rng.choice(SELECTIONS) if rng.random() < 0.6 else []
    paths, by_option = [f"{name}.nc" for name in traces], rng.random() < 0.5
    keys = ({"enforce": listed} if listed else {}) | ({} if by_option else {"trace": paths})
    project.policy(
        "markers = ['slow', 'plain']\n[tool.mmm]\n"
        + "".join(f"{k} = {v}\n" for k, v in keys.items())
    )
    marks = zip(skips, marked, strict=True)
    project.tests(define(*(f"@pytest.mark.{s}\n@pytest.mark.{MARKERS[g]}" for s, g in marks), ""))
    options = [f"--mmm-trace={path}" for path in paths if by_option]
    if selection in (["--lf"], ["--sw"]):  # An earlier fit, which failed in another way.
        saved = [(project.path / path).read_bytes() for path in paths]
        earlier = (project.path / rng.choice(["divergent.nc", "fragile.nc"])).read_bytes()
        for path in paths:
            (project.path / path).write_bytes(earlier)
        project.run(*options, *selection)
        for path, content in zip(paths, saved, strict=True):
            (project.path / path).write_bytes(content)

    result, report = project.run(*options, *selection), project.report

    enforced = {*marked, *listed}
    if not enforced & {"mcmc", "robustness"}:
        enforced |= {"mcmc", "robustness"}
    judged = {
        (t["name"], f["check"].split(".")[0]) for t in report["traces"] for f in t["findings"]
    }
    all_ran = all((trace, group) in judged for trace in traces for group in enforced)
    all_hold = not any(enforced & BROKEN[trace] for trace in traces)
    assert (result.ret == 0) == report["passed"] == ("MMM gate PASSED" in result.text)
    assert not report["passed"] or (all_ran and all_hold)
    if not selection and set(skips) <= {"plain", "slow", "xfail"}:
        assert report["passed"] == all_hold


def test_plain_pytest_gates_the_policys_trace(project):
    project.policy("[tool.mmm]\ntrace = 'divergent.nc'")
    project.tests(define(""))
    for arguments in ([], ["."], ["-m", "not mmm_design_ok"], ["--mmm-off", "--mmm-gate"]):
        assert project.plain(*arguments).ret == 1


@pytest.mark.parametrize(
    "arguments",
    [["test_model.py"], ["test_model.py::test_0"], ["-k", "test_0"], ["-vktest_0"], ["--mmm-off"]],
)
@pytest.mark.parametrize("trace", ["divergent.nc", "absent.nc", "absent/*.nc"])
def test_picking_other_tests_leaves_one_line(project, arguments, trace):
    project.policy(f"[tool.mmm]\ntrace = '{trace}'")
    project.tests(define(""))
    result = project.plain(*arguments)
    assert (result.ret, result.text.count("MMM gate"), "gate didn't run" in result.text) == (
        0,
        1,
        True,
    )


@pytest.mark.parametrize(
    ("addopts", "arguments"),
    [
        ("-k test_0", []),
        ("", ["-m", "slow"]),
        ("", ["-k", "mcmc"]),
        ("", ["-k", "test_0", "--mmm-json=report.json"]),
    ],
)
def test_other_selections_are_no_exception(project, addopts, arguments):
    project.policy(f"addopts = '{addopts}'\n[tool.mmm]\ntrace = 'good.nc'")
    project.tests(define(""))
    result = project.plain(*arguments)
    assert (result.ret, "MMM gate INCOMPLETE" in result.text) == (1, True)


@pytest.mark.parametrize("key", ["traces = 'good.nc'", "[tool.mmm.mcmc]\ntrace = 'good.nc'"])
def test_a_misplaced_trace_is_no_way_to_skip_the_gate(project, key):
    project.policy(f"[tool.mmm]\n{key}")
    project.tests(define(""))
    assert project.plain().ret == 4


def test_an_absent_trace_in_the_policy_blocks_and_lets_the_other_tests_run(project):
    project.policy("[tool.mmm]\ntrace = ['absent.nc', 'good.nc']")
    project.tests(define(""))
    result = project.run()
    assert (result.parseoutcomes()["passed"], "absent.nc does not exist" in result.text) == (
        6,
        True,
    )
    assert ended(project, result) == (1, "BLOCKED")
    assert ended(project, project.run("--mmm-optional")) == (0, "INCOMPLETE")


def test_off_skips_marked_tests_and_reports_no_pass(project):
    project.tests(define(f"{MCMC}(trace='divergent.nc')", ""))
    result = project.run("--mmm-off")
    assert (result.parseoutcomes(), ended(project, result)) == (
        {"passed": 1, "skipped": 1},
        (0, "INCOMPLETE"),
    )


def test_a_report_of_nothing_is_not_green(project):
    project.tests(define(""))
    assert ended(project, project.run()) == (1, "INCOMPLETE")
    assert ended(project, project.run("--mmm-optional")) == (0, "INCOMPLETE")


def test_a_partial_run_says_so_in_every_report_and_still_blocks(project):
    names = {"csv": "r.csv", "markdown": "r.md", "html": "r.html"}
    options = ["-k", "mcmc", "--junitxml=r.xml", *(f"--mmm-{k}={v}" for k, v in names.items())]
    for partial, status, element in (([], 1, "failure"), (["--mmm-partial"], 0, "skipped")):
        assert ended(project, project.run("--mmm-trace=good.nc", *options, *partial)) == (
            status,
            "INCOMPLETE",
        )
        assert not project.report["traces"][0]["passed"]
        for name in names.values():
            assert "INCOMPLETE" in (project.path / name).read_text("utf-8")
        case = ElementTree.parse(project.path / "r.xml").find(".//testcase[@name='verdict']")
        assert "INCOMPLETE" in case.find(element).get("message")
    assert ended(project, project.run("--mmm-trace=divergent.nc", *options, "--mmm-partial")) == (
        1,
        "BLOCKED",
    )


def test_leaving_out_what_only_warns_is_complete(project):
    assert ended(project, project.run("--mmm-trace=good.nc", "-k", "not design")) == (0, "PASSED")


def test_each_set_of_limits_must_run(project):
    project.tests(define(MCMC, f"{MCMC}(ess_threshold=1e6)", MCMC))
    assert ended(project, project.run("--mmm-trace=good.nc", "-k", "not test_1")) == (
        1,
        "INCOMPLETE",
    )
    project.tests(define(MCMC, MCMC))
    assert ended(project, project.run("--mmm-trace=good.nc", "-k", "not test_1")) == (0, "PASSED")


def test_each_channels_test_must_run(project):
    project.tests(f"{FRAGILE}\ndef test_it(mmm_channel): pass")
    assert ended(project, project.run("--mmm-trace=fragile.nc", "-k", "tv")) == (1, "INCOMPLETE")


@pytest.mark.parametrize("source", ["", SOURCE.format("fit.nc")])
@pytest.mark.parametrize("workers", [[], ["-n", "1"]])
def test_last_failed_does_not_hide_a_file_that_passed(project, source, workers):
    project.pytester.makeconftest(f"import pytest\n{source}")
    project.pytester.makepyfile(
        test_a=f"import pytest\n{define(MCMC)}", test_b=f"import pytest\n{define(FRAGILE)}"
    )
    options = [] if source else ["--mmm-trace=fit.nc"]
    shutil.copy("fragile.nc", "fit.nc")
    assert project.plain(*options).ret == 1
    shutil.copy("divergent.nc", "fit.nc")
    result = project.plain(*options, "--lf", *workers, apart=bool(workers))
    assert (result.ret, "not run: mcmc on fit" in result.text) == (1, True)


def test_a_node_id_leaves_the_files_other_gates_out(project):
    project.tests(f"{define(FRAGILE)}class TestSampler:\n    {MCMC}\n    def test_it(self): pass")
    result = project.run("--mmm-trace=divergent.nc", "test_model.py::test_0")
    assert ended(project, result) == (1, "INCOMPLETE")
    assert "TestSampler::test_it" in result.text


@pytest.mark.parametrize("arguments", [["test_model.py"], ["--ignore=test_sampler.py"]])
def test_leaving_a_file_out_does_not_choose_among_the_groups(project, arguments):
    project.tests(define(FRAGILE))
    project.pytester.makepyfile(test_sampler=f"import pytest\n{define(MCMC)}")
    assert ended(project, project.run("--mmm-trace=divergent.nc", *arguments)) == (1, "BLOCKED")
    assert ended(project, project.run("--mmm-trace=good.nc", *arguments)) == (0, "PASSED")


def test_a_file_that_skips_itself(project):
    project.tests(define(""))
    skipping = "import pytest\npytest.importorskip('absent_library')\n"
    project.pytester.makepyfile(test_fit=skipping + SOURCE.format("divergent.nc") + define(MCMC))
    result = project.plain()
    assert (result.ret, "test_fit.py was skipped whole" in result.text) == (1, True)
    assert project.plain("--mmm-optional").ret == 0
    project.pytester.makepyfile(test_fit=f"{skipping}# {MCMC}\n")
    assert project.plain().ret == 0


@pytest.mark.parametrize("skip", ["@pytest.mark.skip\n", "@pytest.mark.usefixtures('skips')\n"])
def test_a_skipped_gate_on_a_fixtures_fit(project, skip):
    skips = "@pytest.fixture\ndef skips(): pytest.skip()\n"
    project.tests(SOURCE.format("divergent.nc") + skips + define(skip + MCMC, FRAGILE))
    assert ended(project, project.run()) == (1, "INCOMPLETE")
    assert [(t["name"], t["verdict"]) for t in project.report["traces"]] == [
        ("divergent", "INCOMPLETE")
    ]


def test_xfail_does_not_turn_the_run_green(project):
    project.tests(define(f"@pytest.mark.xfail\n{MCMC}"))
    assert ended(project, project.run("--mmm-trace=divergent.nc")) == (1, "BLOCKED")


@pytest.mark.parametrize(
    "conftest",
    [
        "def pytest_collection_modifyitems(items):\n    items[0].add_marker(MARK)",
        "@pytest.fixture(autouse=True)\ndef mark(request):\n    request.applymarker(MARK)",
    ],
)
def test_a_marker_that_is_added_late(project, conftest):
    mark = "pytest.mark.mmm_mcmc_ok(trace='divergent.nc')"
    project.pytester.makeconftest(f"import pytest\n{conftest.replace('MARK', mark)}")
    project.tests(define(""))
    project.plain().assert_outcomes(failed=1)


def test_an_early_exit_is_not_green(project):
    project.tests("def test_it(): pytest.exit('done', returncode=0)")
    assert ended(project, project.run("--mmm-trace=divergent.nc")) == (1, "INCOMPLETE")


def test_workers_tell_what_they_left_out(project):
    project.tests(SOURCE.format("divergent.nc") + define(MCMC, FRAGILE))
    result = project.plain("-n", "2", "--deselect=test_model.py::test_0", apart=True)
    assert (result.ret, "MMM gate INCOMPLETE" in result.text) == (1, True)


@pytest.mark.parametrize("source", ["", SOURCE.format("fragile.nc")])
def test_a_written_limit_is_enforced_beside_a_marker(project, source):
    project.policy("[tool.mmm]\n" + ("" if source else "trace = 'fragile.nc'"))
    project.tests(source + define(MCMC))
    assert project.run().ret == 0
    with (project.path / "pyproject.toml").open("a") as file:
        file.write("\n[tool.mmm.channels.search]\nmin_rv = 0.1")
    assert project.run().ret == 1


def test_two_fixtures_fits_are_kept_apart(project):
    for folder, name in (("uk", "good"), ("us", "divergent")):
        load = f"xarray.open_datatree('{name}.nc', engine='h5netcdf').load()"
        fixture = f"import pytest, xarray\n@pytest.fixture\ndef mmm_source(): return {load}"
        project.pytester.mkpydir(folder).joinpath("conftest.py").write_text(fixture)
        (project.path / folder / "test_it.py").write_text(f"import pytest\n{define(MCMC)}")
    project.run("-W", "ignore")
    assert [(t["name"], t["passed"]) for t in project.report["traces"]] == [
        ("fit", True),
        ("us/fit", False),
    ]


@pytest.mark.parametrize(
    "overwrite", ["shutil.copy2('other.nc', 'good.nc')", "os.replace('other.nc', 'good.nc')"]
)
def test_a_trace_that_is_overwritten_during_the_run(project, overwrite):
    save(linear_fit(5), project.path / "other.nc")
    project.tests(f"import os, shutil\n{define(MCMC)}def test_refit(): {overwrite}")
    result = project.run("--mmm-trace=good.nc")
    assert (ended(project, result), "good.nc changed after" in result.text) == (
        (1, "BLOCKED"),
        True,
    )


def test_a_fixture_may_write_its_fit_and_tidy_it_away(project):
    project.tests(
        "import os, shutil\n@pytest.fixture\ndef mmm_source():\n"
        f"    yield shutil.copy('good.nc', 'new.nc')\n    os.remove('new.nc')\n{define(MCMC)}"
    )
    assert ended(project, project.run()) == (0, "PASSED")


def test_a_run_that_does_not_use_the_plugin_is_left_as_it_was(project):
    project.tests(
        "import gc, sys\ndef test_it():\n"
        "    assert not any('mmm' in type(finder).__module__ for finder in sys.meta_path)\n"
        "    assert gc.isenabled() and not gc.get_freeze_count()"
    )
    (project.path / "pyproject.toml").unlink()
    assert project.plain(apart=True).ret == 0


def test_a_program_that_calls_pytest_is_left_as_it_was(project):
    finders = list(sys.meta_path)
    assert project.plain("--mmm-trace=good.nc").ret == 0
    assert sys.meta_path == finders
    assert gc.isenabled()
    assert not gc.get_freeze_count()


def test_a_users_test_beside_the_gate_has_the_usual_collector(project):
    project.tests(
        "import gc\ndef test_it():\n    assert gc.isenabled() and not gc.get_freeze_count()"
    )
    assert project.plain("--mmm-trace=good.nc", apart=True).ret == 0


def test_a_leak_in_a_users_test_is_still_heard_of(project, pytester):
    project.tests(
        "class Leak:\n    def __del__(self):\n        raise OSError('leaked')\n"
        "def test_it():\n    import gc\n    gc.disable()\n    leak = Leak()\n    leak.cycle = leak"
    )
    run = pytester.runpytest_subprocess(f"--mmm-trace={project.path / 'good.nc'}")
    assert "OSError: leaked" in str(run.stdout) + str(run.stderr)


LEFT_OPEN = "class Log:\n    file = open('log.txt', 'w')\nLog.file.write('kept')\n"


@pytest.mark.parametrize("place", ["conftest", "test_left_open"])
def test_a_file_that_a_user_left_open_is_still_flushed(pytester, place):
    pytester.makepyfile(**{place: LEFT_OPEN})
    assert pytester.runpytest_subprocess(f"--mmm-trace={HEALTHY}").ret == 0
    assert (pytester.path / "log.txt").read_text() == "kept"


def test_so_is_one_of_the_commands_plugin(pytester):
    hook = "import pytest_mmm\n@pytest_mmm.hookimpl\ndef mmm_checks():\n    return []"
    plugin = pytester.makepyfile(plugin=LEFT_OPEN + hook)
    assert pytester.run(sys.executable, "-m", "pytest_mmm", HEALTHY, "--plugin", plugin).ret == 0
    assert (pytester.path / "log.txt").read_text() == "kept"
