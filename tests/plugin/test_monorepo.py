"""Which policy governs a trace."""

import shutil

import pytest

STRICT = "[tool.mmm.mcmc]\ness_threshold = 50000\n"


@pytest.fixture
def repository(project):
    (project.path / ".git").mkdir()
    for name in ("uk", "us"):
        package = project.path / "models" / name
        package.mkdir(parents=True)
        shutil.copy("good.nc", package / "fit.nc")
        (package / "pyproject.toml").write_text("[project]\nname = 'model'\n")
        (package / f"test_{name}.py").write_text("def test_unit(): pass")
    return project


def policy(repository, folder, text):
    (repository.path / folder / "pyproject.toml").write_text(text)


def verdicts(repository):
    return {t["source"]: (t["policy"], t["passed"]) for t in repository.report["traces"]}


def test_the_roots_policy_holds_in_a_package_without_one(repository, monkeypatch):
    policy(repository, ".", STRICT)
    monkeypatch.chdir("models/uk")
    assert repository.run("--mmm-trace=fit.nc").ret == 1


def test_the_search_ends_at_the_repositorys_root(repository, monkeypatch):
    policy(repository, ".", STRICT)
    (repository.path / "models/uk/.git").touch()
    monkeypatch.chdir("models/uk")
    assert (repository.run("--mmm-trace=fit.nc").ret, repository.report["policy"]) == (
        0,
        "defaults",
    )


@pytest.mark.parametrize("arguments", [[], ["models"], ["models/uk", "models/us"], ["-n", "2"]])
def test_each_packages_policy_governs_its_own_trace(repository, arguments):
    policy(repository, ".", "[tool.mmm]")
    policy(repository, "models/uk", STRICT)
    repository.run("--mmm-trace=models/*/fit.nc", *arguments, apart="-n" in arguments)
    assert verdicts(repository) == {
        "models/uk/fit.nc": ("models/uk/pyproject.toml", False),
        "models/us/fit.nc": ("pyproject.toml", True),
    }


def test_plain_pytest_gates_the_traces_of_the_packages_that_it_collects(repository):
    for name, more in (("uk", STRICT), ("us", "")):
        policy(repository, f"models/{name}", f"[tool.mmm]\ntrace = 'fit.nc'\n{more}")
    assert (repository.plain().ret, repository.plain("models/us").ret) == (1, 0)
    repository.run()
    assert {t["name"]: t["passed"] for t in repository.report["traces"]} == {
        "uk/fit": False,
        "us/fit": True,
    }


def test_a_package_does_not_gate_the_roots_trace(repository):
    policy(repository, ".", "[tool.pytest.ini_options]\n[tool.mmm]\ntrace = 'divergent.nc'")
    policy(repository, "models/us", "[tool.mmm]\ntrace = 'fit.nc'")
    assert repository.plain("models/us").ret == 0


def test_a_packages_baseline_and_waivers_hold_from_the_root(repository, monkeypatch):
    waiver = "[[tool.mmm.waivers]]\ncheck = 'mcmc.ess'\ntrace = 'fit'\nreason = 'known'"
    for name in ("uk", "us"):
        text = f"[tool.mmm]\ntrace = 'fit.nc'\nbaseline = 'accepted'\n{STRICT}{waiver}"
        policy(repository, f"models/{name}", text)
    assert repository.run("--mmm-update-baseline").ret == 0
    monkeypatch.chdir("models/uk")
    assert repository.run().ret == 0


def test_a_marked_test_follows_its_packages_policy(repository):
    policy(repository, "models/uk", STRICT)
    marked = "import pytest\n@pytest.mark.mmm_mcmc_ok(trace='good.nc')\ndef test_it(): pass"
    (repository.path / "models/uk/test_uk.py").write_text(marked)
    assert repository.run().ret == 1


@pytest.mark.parametrize("trace", ["../us/fit.nc", "../../good.nc"])
def test_two_policies_with_a_claim_are_refused(repository, monkeypatch, trace):
    for folder in (".", "models/uk", "models/us"):
        policy(repository, folder, "[tool.mmm]")
    monkeypatch.chdir("models/uk")
    result = repository.run(f"--mmm-trace={trace}")
    assert (result.ret, "unclear which policy" in result.text) == (4, True)
    assert repository.run(f"--mmm-trace={trace}", "--mmm-policy=pyproject.toml").ret == 0


def test_a_package_may_name_a_trace_in_the_repository_around_it(repository):
    policy(repository, ".", "[tool.mmm]")
    policy(repository, "models/uk", f"[tool.mmm]\ntrace = '../../good.nc'\n{STRICT}")
    assert repository.run("models/uk").ret == 1


def test_a_fixtures_path_under_another_policy_is_refused(repository):
    policy(repository, "models/uk", STRICT)
    repository.tests(
        "@pytest.fixture\ndef mmm_source(): return 'models/uk/fit.nc'\n"
        "@pytest.mark.mmm_mcmc_ok\ndef test_it(): pass"
    )
    result = repository.run()
    assert (result.ret, "under another policy" in result.text) == (1, True)


def test_a_broken_pyproject_that_is_not_ours_is_left_alone(repository):
    policy(repository, "models/uk", "name = {{ cookiecutter }}")
    assert repository.plain().ret == 0
