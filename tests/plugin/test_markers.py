import pytest

SOURCE = "@pytest.fixture(scope='session')\ndef mmm_source(): return {!r}\n"
MARKED = "@pytest.mark.mmm_mcmc_ok\ndef test_model(): pass\n"


@pytest.mark.parametrize(
    ("marker", "trace", "outcome"),
    [
        ("mmm_mcmc_ok", "good", "passed"),
        ("mmm_mcmc_ok", "fragile", "passed"),
        ("mmm_mcmc_ok", "divergent", "failed"),
        ("mmm_mcmc_ok(max_divergences=2)", "divergent", "passed"),
        ("mmm_not_fragile", "fragile", "failed"),
        ("mmm_not_fragile(channels=['tv'])", "fragile", "passed"),
        ("mmm_not_fragile(channels=['serch'])", "good", "failed"),
    ],
)
def test_a_marker_judges_its_own_group(project, marker, trace, outcome):
    project.marked(marker)
    assert project.run(f"--mmm-trace={trace}.nc").parseoutcomes() == {outcome: 1}


@pytest.mark.parametrize(
    "marker", ["mmm_design_ok", "mmm_predictive_ok", "mmm_plausible", "mmm_no_regression"]
)
def test_a_marked_group_without_its_evidence_fails(project, marker):
    project.marked(f"{marker}(trace='good.nc')")
    assert project.run().parseoutcomes() == {"failed": 1}


def test_the_gate_runs_before_the_body_and_in_a_test_case(project):
    project.tests(
        "import unittest\n@pytest.mark.mmm_mcmc_ok\nclass TestIt(unittest.TestCase):\n"
        "    def test_it(self): open('ran', 'w').close()"
    )
    project.run("--mmm-trace=good.nc", "--mmm-trace=divergent.nc").assert_outcomes(failed=1)
    assert not (project.path / "ran").exists()


def test_arguments_merge_from_module_to_parameter_and_beat_the_policy(project):
    project.policy("[tool.mmm.mcmc]\nmax_divergences = 9\n[tool.mmm.channels.tv]\nmin_rv = 0.999")
    project.tests(
        "pytestmark = pytest.mark.mmm_mcmc_ok(max_divergences=1, ess_threshold=10)\n"
        "@pytest.mark.mmm_mcmc_ok(max_divergences=0)\n@pytest.mark.mmm_not_fragile(min_rv=0.1)\n"
        "@pytest.mark.parametrize('x', ['strict', pytest.param('lax', "
        "marks=pytest.mark.mmm_mcmc_ok(max_divergences=2))])\n"
        "def test_model(x): pass"
    )
    result = project.run("--mmm-trace=divergent.nc", "-v")
    assert "[strict] FAILED" in result.text
    assert "[lax] PASSED" in result.text
    assert {
        f["threshold"] for f in project.report["traces"][0]["findings"] if f["check"] == "mcmc.ess"
    } == {10}


def test_the_order_of_sources(project):
    project.policy("[tool.mmm]\ntrace = 'fragile.nc'")
    for tests, arguments, name in (
        (MARKED, [], "fragile"),
        (SOURCE.format("good.nc") + MARKED, [], "good"),
        (SOURCE.format("good.nc") + MARKED, ["--mmm-trace=divergent.nc"], "divergent"),
        (
            SOURCE.format("good.nc") + MARKED.replace("ok", "ok(trace='divergent.nc')"),
            [],
            "divergent",
        ),
    ):
        project.tests(tests)
        project.run(*arguments)
        assert project.report["traces"][0]["name"] == name


def test_a_given_trace_that_no_marker_uses_is_still_gated(project):
    project.marked("mmm_mcmc_ok(trace='good.nc')")
    project.run("--mmm-trace=divergent.nc").assert_outcomes(passed=5, failed=1, skipped=2)


@pytest.mark.parametrize("argument", ["", "mmm_diagnostics"])
def test_no_trace_fails_unless_optional(project, argument):
    project.tests(MARKED.replace("()", f"({argument})"))
    result = project.run()
    assert (result.parseoutcomes(), "--mmm-trace" in result.text) == ({"failed": 1}, True)
    result = project.run("--mmm-optional")
    assert (result.ret, result.parseoutcomes()) == (0, {"skipped": 1})


@pytest.mark.parametrize(
    ("marker", "message"),
    [
        ("mmm_mcmc_okay", "Did you mean 'mmm_mcmc_ok'"),
        ("mcmc_ok", "Did you mean 'mmm_mcmc_ok'"),
        ("mmm_mcmc_ok(rhat=1.0)", "Did you mean 'rhat_threshold'"),
        ("mmm_mcmc_ok(ess_threshold=-1)", "ess_threshold"),
        ("mmm_mcmc_ok('good.nc')", "keywords only"),
    ],
)
def test_a_misspelling_is_a_usage_error(project, marker, message):
    project.marked(marker)
    result = project.run("-W", "ignore")
    assert (result.ret, message in result.text) == (4, True)


def test_a_registered_marker_of_ones_own_is_left_alone(project):
    project.policy("markers = ['mmm_slow: takes long']")
    project.marked("mmm_slow")
    assert project.plain().ret == 0


def test_skipping_every_gate_or_an_enforced_one_is_not_green(project):
    project.marked("skip", "mmm_mcmc_ok")
    assert project.run("--mmm-trace=good.nc").ret == 1
    project.policy("[tool.mmm]\nenforce = ['mcmc', 'robustness']")
    result = project.run("--mmm-trace=good.nc")
    assert (
        result.ret,
        "Enforced, but not run: mcmc on good" in result.text,
    ) == (1, True)


def test_xfail_takes_the_failure(project):
    project.marked("xfail(raises=AssertionError, strict=True)", "mmm_mcmc_ok")
    project.run("--mmm-trace=divergent.nc").assert_outcomes(xfailed=1)


@pytest.mark.parametrize("by_fixture", [False, True])
@pytest.mark.parametrize(
    ("policy", "option"),
    [
        ("enforce = ['mcmc', 'robustness']", "-q"),
        ("", "--mmm-gate"),
        ("", "--mmm-baseline=good.nc"),
    ],
)
def test_what_is_demanded_runs_beside_markers(project, by_fixture, policy, option):
    project.policy(f"[tool.mmm]\n{policy}")
    project.tests(SOURCE.format("fragile.nc") + MARKED)
    result = project.run(option, *["--mmm-trace=fragile.nc"] * (not by_fixture))
    assert result.parseoutcomes()["failed"] == 1


def test_unchecked_default_groups_are_named(project):
    project.marked("mmm_mcmc_ok")
    assert "Not enforced in this run: robustness" in project.run("--mmm-trace=fragile.nc").text


def test_fixtures_share_one_load_and_one_computation(project, monkeypatch):
    from pytest_mmm.groups.mcmc import quantities

    calls, real = [], quantities.converge
    monkeypatch.setattr(quantities, "converge", lambda *a: calls.append(1) or real(*a))
    project.tests(
        "seen = set()\n@pytest.mark.mmm_mcmc_ok\n@pytest.mark.parametrize('n', range(3))\n"
        "def test_it(n, mmm_trace, mmm_idata, mmm_diagnostics, mmm_policy):\n"
        "    seen.add(id(mmm_trace.fit))\n    assert len(seen) == 1\n"
        "    assert 'beta_tv' in mmm_idata.posterior\n"
        "    assert mmm_diagnostics.mcmc_report(ess_threshold=n).max_rhat < "
        "mmm_policy.mcmc.rhat_threshold"
    )
    project.run("--mmm-trace=good.nc").assert_outcomes(passed=3)
    assert len(calls) == 1


def test_one_test_for_each_trace_and_channel(project):
    project.tests(
        "@pytest.mark.mmm_not_fragile\ndef test_it(mmm_channel, mmm_trace): assert mmm_channel "
        "in mmm_trace.channels"
    )
    result = project.run("--mmm-trace=good.nc", "--mmm-trace=fragile.nc", "-v")
    result.assert_outcomes(passed=3, failed=1)
    assert "test_it[fragile-search] FAILED" in result.text
    assert [
        row["channel"] for row in project.report["traces"][0]["reports"]["robustness"]["channels"]
    ] == ["tv", "search"]


def test_no_channels_to_repeat_over_fails(project):
    project.tests(SOURCE.format("good.nc") + "def test_it(mmm_channel): pass")
    result = project.run()
    assert (result.parseoutcomes(), "Declare channels" in result.text) == ({"failed": 1}, True)
    project.policy("[tool.mmm.model]\nchannels = ['tv', 'search']")
    project.run().assert_outcomes(passed=2)


def test_a_parametrized_source_in_memory(project):
    project.tests(
        "import xarray\n@pytest.fixture(scope='module', params=['good', 'divergent'])\n"
        "def mmm_source(request):\n"
        "    with xarray.open_datatree(request.param + '.nc', engine='h5netcdf') as tree:\n"
        "        return tree.load()\n" + MARKED
    )
    project.run().assert_outcomes(passed=1, failed=1)
    assert {t["name"]: t["passed"] for t in project.report["traces"]} == {
        "model-good": True,
        "model-divergent": False,
    }
