"""A third party's check can't be green by breaking, or hide another's verdict."""

from types import SimpleNamespace

import pytest
from synthetic import found

from pytest_mmm import Check, Finding, MissingEvidence, PolicyError, hookimpl, register, run_gate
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
