"""A third party's check can't be green by breaking, or hide another's verdict."""

import warnings
from types import SimpleNamespace

import pytest
from synthetic import found

from pytest_mmm import (
    Check,
    Finding,
    MissingEvidence,
    PolicyError,
    hookimpl,
    register,
    render,
    run_gate,
)
from pytest_mmm.registry import unregister


@pytest.fixture
def add():
    checks = []
    plugin = SimpleNamespace(mmm_checks=hookimpl(lambda: checks))
    register(plugin)
    yield checks.append
    unregister(plugin)


def missing(_):
    raise MissingEvidence("Nothing to see.", "Save it.")


@pytest.mark.parametrize(
    ("check", "advisory", "enforced"),
    [
        (Check("house.rule", lambda _: [Finding("fail", "Broken.")]), "warn", "fail"),
        (Check("house.rule", lambda _: 1 / 0), "warn", "unavailable"),
        (Check("house.rule", lambda _: []), "warn", "unavailable"),
        (Check("house.rule", lambda _: [Finding("failed", "Misspelt.")]), "warn", "unavailable"),
        (Check("house.rule", missing), "skipped", "unavailable"),
        (Check("house.rule", missing, optional=True), "skipped", "unavailable"),
    ],
)
def test_a_new_group_warns_until_it_is_enforced(groups, add, check, advisory, enforced):
    add(check)
    result = run_gate(groups)
    assert (result.passed, found(result, "house.rule").status) == (True, advisory)
    result = run_gate(groups, {"enforce": ["house", "mcmc"]})
    assert (result.passed, found(result, "house.rule").status) == (False, enforced)
    assert found(result, "mcmc.rhat").status == "pass"


@pytest.mark.parametrize("name", ["rule", "mcmc.rhat"])
def test_a_check_needs_a_group_and_a_name_of_its_own(groups, add, name):
    add(Check(name, missing))
    with pytest.raises(PolicyError, match=name):
        run_gate(groups)


@pytest.mark.parametrize(
    ("run", "message"),
    [
        (lambda _: [True], "a bool, not a Finding"),
        (lambda _: None, "returned a NoneType"),
        (lambda _: Finding("pass", "Not yielded."), "returned a Finding"),
        (lambda _: [Finding("pass", "Fine.", value="high")], "`value`"),
        (lambda _: [Finding("pass", "Fine."), {"status": "pass"}], "a dict"),
    ],
)
def test_anything_but_findings_is_no_verdict(groups, add, run, message):
    add(Check("mcmc.rule", run))
    (finding,) = (f for f in run_gate(groups).findings if f.blocks)
    assert (finding.check, message in finding.message) == ("mcmc.rule", True)


def test_a_checks_own_exception_comes_with_its_traceback(groups, add):
    def rule(context):
        yield Finding("pass", context.trace.posterior.attrs["absent"])

    add(Check("mcmc.rule", rule))
    result = run_gate(groups)
    assert "test_plugins.py, line" in found(result, "mcmc.rule").remedy
    for format in ("text", "html", "json"):
        assert "context.trace.posterior.attrs" in render(result, format)
    assert "Save the fit again" not in render(result)


def test_a_checks_warnings_are_not_silenced(groups, add):
    def rule(_):
        warnings.warn("mine", stacklevel=1)
        yield Finding("pass", "Fine.")

    add(Check("mcmc.rule", rule))
    with pytest.warns(UserWarning, match="mine"):
        assert run_gate(groups)


def test_a_check_and_the_fixture_see_the_markers_limits(project):
    project.pytester.makeconftest(
        "from pytest_mmm import Check, Finding, hookimpl\n"
        "def rule(context):\n"
        "    yield Finding('pass', '', value=context.diagnostics.mcmc_report().num_low_ess)\n"
        "@hookimpl\ndef mmm_checks(): return [Check('robustness.rule', rule)]"
    )
    project.policy("[[tool.mmm.waivers]]\ncheck = 'mcmc.ess'\nreason = 'on purpose'")
    project.tests(
        "@pytest.mark.mmm_not_fragile\n@pytest.mark.mmm_mcmc_ok(ess_threshold=1e6)\n"
        "def test_it(mmm_diagnostics): assert mmm_diagnostics.mcmc_report().num_low_ess == 3"
    )
    assert project.run("--mmm-trace=good.nc").ret == 0
    findings = project.report["traces"][0]["findings"]
    assert [f["value"] for f in findings if f["check"] == "robustness.rule"] == [3]


GROUP = """
from dataclasses import dataclass
from pytest_mmm import Check, Finding, Group, Limits, View, hookimpl
class Wanted(Limits):
    chains: int = 4
@dataclass
class Size:
    chains: int
def enough(context):
    yield Finding("pass" if context.report.chains >= context.limits.chains else "fail", "Chains.")
@hookimpl
def mmm_groups():
    return [Group(
        "size", [Check("size.enough", enough, reads=("chains",))], "mmm_large", Wanted, ("mcmc",),
        Size, lambda context: Size(context.trace.posterior.sizes["chain"]),
        view=lambda report, _: View({"Size": f"{report.chains} chains"}),
    )]
"""


@pytest.mark.parametrize("workers", [[], ["-n", "1"]])
def test_a_plugins_group_has_a_marker_a_table_and_a_report(project, workers):
    project.pytester.makeconftest(GROUP)
    project.marked("mmm_large(trace='good.nc', chains=5)")
    result = project.run("--strict-markers", *workers, apart=bool(workers))
    assert (result.ret, "Size: 4 chains" in result.text) == (1, True)
    assert project.report["traces"][0]["reports"] == {"size": {"chains": 4}}


@pytest.mark.parametrize(
    ("table", "status"), [("chains = 4", 0), ("chains = 5", 1), ("chain = 5", 4)]
)
def test_a_plugins_table_is_vetted_and_enforces(project, table, status):
    project.pytester.makeconftest(GROUP)
    project.policy(f"[tool.mmm]\ntrace = 'good.nc'\n[tool.mmm.size]\n{table}")
    assert project.plain().ret == status


def test_a_groups_prerequisite(project):
    project.pytester.makeconftest(GROUP)
    project.marked("mmm_large(trace='divergent.nc')")
    assert "size takes only fits that pass mcmc" in project.run().text
