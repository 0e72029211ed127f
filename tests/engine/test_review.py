import subprocess

import pytest
from synthetic import linear_fit, save

from pytest_mmm import render, run_gate

FIT = ("--mmm-trace=good.nc", "--mmm-baseline=baseline.json")


def commit(project):
    identity = ["-c", "user.name=ci", "-c", "user.email=ci@example.invalid"]
    for command in (["init", "-q", "-b", "main"], ["add", "-A"], ["commit", "-qm", "Accept"]):
        subprocess.run(["git", *identity, *command], cwd=project.path, check=True)


@pytest.fixture
def committed(project):
    project.policy("[tool.mmm.mcmc]\ness_threshold = 500\n[tool.mmm.regression]\ntolerance = 0.1")
    assert project.plain(*FIT, "--mmm-update-baseline").ret == 0
    commit(project)
    return project


def accepts(project):
    return {entry["file"]: entry for entry in project.report["accepts"]}


def test_a_replaced_baseline_shows_its_old_figures_first_in_every_report(committed):
    project, new = committed, ("--mmm-trace=fragile.nc", FIT[1])
    update = project.run(*new, "--mmm-accept=Search <b>is</b> small")
    assert "What the update accepts" in update.text
    reports = [f"--mmm-{kind}={kind}.out" for kind in ("markdown", "html", "csv")]
    run = project.run(*new, "--mmm-since=main", *reports)
    assert run.ret == 0
    search, tv = accepts(project)["baseline.json"]["moves"]
    assert (search["old"], search["new"]) == pytest.approx((1, 0.02), abs=0.01)
    assert search["change_in_sds"] == pytest.approx(-9.8, abs=0.5)
    assert abs(tv["change"]) < 0.01
    texts = [run.text, *((project.path / f"{k}.out").read_text() for k in ("markdown", "html"))]
    for text in texts:
        assert text.index("Newly known") < text.index("fragile.nc", text.index("since main"))
    assert "<b>is" not in texts[1] + texts[2]
    assert "Newly known" in (project.path / "csv.out").read_text()


def test_an_update_in_the_same_run_is_what_is_compared(committed):
    committed.run("--mmm-trace=fragile.nc", FIT[1], "--mmm-accept=Small", "--mmm-since=main")
    assert accepts(committed)["baseline.json"]["moves"][0]["new"] == pytest.approx(0.02, abs=0.01)


def test_nothing_changed(committed):
    run = committed.run(*FIT, "--mmm-since=main")
    assert "baseline.json, pyproject.toml: Unchanged." in run.text


@pytest.mark.parametrize(
    ("policy", "said"),
    [
        (
            "[tool.mmm.regression]\ntolerance = 0.9",
            "Looser: regression.tolerance went from 0.1 to 0.9.",
        ),
        ("[tool.mmm.regression]\ntolerance = 0.05", "Stricter: regression.tolerance went"),
        (
            "[tool.mmm.mcmc]\ness_threshold = 100",
            "Looser: mcmc.ess_threshold went from 500 to 100.",
        ),
        ("[tool.mmm.mcmc]\nrhat_threshold = 1.1", "Looser: mcmc.rhat_threshold went from 1.01"),
        ("[tool.mmm.channels.tv]\nmin_rv = 0.01", "Looser: channels.tv.min_rv went from 0.1"),
        ("[tool.mmm]\nenforce = ['mcmc']", 'enforce went from unset to ["mcmc"]'),
        ("[[tool.mmm.waivers]]\ncheck = 'mcmc'\nreason = 'soon'", 'New waiver: check = "mcmc"'),
        ("", "regression.tolerance is still 0.1, and is no longer written"),
    ],
)
def test_a_changed_policy(committed, policy, said):
    committed.policy(policy)
    assert said in committed.run(*FIT, "--mmm-since=main").text


def test_a_new_policy_nearer_to_the_trace_is_compared_with_the_one_that_it_replaces(committed):
    package = committed.pytester.mkdir("package")
    save(linear_fit(), package / "fit.nc")
    (package / "pyproject.toml").write_text("[tool.mmm.mcmc]\ness_threshold = 100")
    run = committed.run("--mmm-trace=package/fit.nc", "--mmm-since=main")
    assert "ess_threshold went from 500 to 100" in run.text


def test_a_retired_model_and_a_new_one(project):
    update = ("--mmm-baseline=accepted/{name}.json", "--mmm-accept=Small")
    project.plain("--mmm-trace=good.nc", "--mmm-trace=fragile.nc", *update)
    commit(project)
    (project.path / "accepted" / "fragile.json").unlink()
    save(linear_fit(3), project.path / "other.nc")
    project.run("--mmm-trace=good.nc", "--mmm-trace=other.nc", *update, "--mmm-since=main")
    notes = {name: entry["notes"] for name, entry in accepts(project).items()}
    assert notes["accepted/fragile.json"] == ["It was removed."]
    assert notes["accepted/other.json"] == ["It is new."]
    assert notes["accepted/good.json"] == []


def test_what_cannot_be_compared_is_said(project, tmp_path_factory):
    project.plain(*FIT, "--mmm-update-baseline")
    sound = (project.path / "baseline.json").read_text()
    (project.path / "baseline.json").write_text("<<<<<<<")
    commit(project)
    (project.path / "baseline.json").write_text(sound)
    assert "baseline.json at main is damaged" in project.run(*FIT, "--mmm-since=main").text
    outside = tmp_path_factory.mktemp("outside") / "baseline.json"
    outside.write_text(sound)
    run = project.run(FIT[0], f"--mmm-baseline={outside}", "--mmm-since=main")
    assert "outside the repository" in run.text
    save(linear_fit(5), project.path / "fragile.nc")
    run = project.run(FIT[0], "--mmm-baseline=fragile.nc", "--mmm-since=main")
    assert "need a .json baseline" in run.text


@pytest.mark.parametrize("revision", ["origin/main", "--all", ""])
def test_a_revision_that_is_not_there_is_refused(committed, revision):
    run = committed.plain(*FIT, f"--mmm-since={revision}")
    assert (run.ret, "--mmm-since" in run.text) == (4, True)


def test_the_api(committed):
    committed.policy("[tool.mmm.regression]\ntolerance = 0.9")
    result = run_gate("good.nc", "pyproject.toml", baseline="baseline.json", since="main")
    assert "Looser: regression.tolerance" in render(result)
