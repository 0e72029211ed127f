"""Nothing of the user's is lost, and no report or baseline outlives the truth."""

import shutil
from pathlib import Path

import pytest
from synthetic import FITS

from pytest_mmm import run_gate
from pytest_mmm.reporters import formats
from pytest_mmm.spelling import respelt

UPDATE = ("--mmm-baseline=accepted.json", "--mmm-update-baseline")
FOREIGN = {
    "--mmm-csv": "date,tv\n2025-01-06,1\n",
    "--mmm-markdown": "# Our model\n",
    "--mmm-html": "<!DOCTYPE html><title>Ours</title>",
    "--mmm-json": '{"schema": 1, "passed": true}',
    "--mmm-baseline": '{"schema": 1, "channels": {}}',
}


@pytest.mark.parametrize("option", FOREIGN)
@pytest.mark.parametrize("trace", ["good.nc", "mistyped.nc"])
def test_a_file_that_is_not_ours_is_kept(project, option, trace):
    Path("theirs.json").write_text(FOREIGN[option])
    update = ["--mmm-update-baseline"] if option == "--mmm-baseline" else []
    assert project.plain(f"--mmm-trace={trace}", f"{option}=theirs.json", *update).ret in (1, 4)
    assert Path("theirs.json").read_text() == FOREIGN[option]


def test_our_own_file_of_another_kind_is_kept(project):
    project.run("--mmm-trace=good.nc", *UPDATE)
    before = [Path(name).read_bytes() for name in ("accepted.json", "report.json")]
    assert project.plain("--mmm-trace=good.nc", "--mmm-json=accepted.json").ret == 4
    assert project.plain("--mmm-trace=good.nc", "--mmm-csv=report.json").ret == 4
    assert project.plain("--mmm-trace=good.nc", "--mmm-baseline=report.json", UPDATE[1]).ret == 1
    assert [Path(name).read_bytes() for name in ("accepted.json", "report.json")] == before


def test_a_file_that_appears_during_the_run_is_kept_and_the_other_reports_say_so(project):
    project.tests(
        "import pathlib\ndef test_export(): pathlib.Path('holdout.csv').write_text('date,y')"
    )
    result = project.run(
        "--mmm-trace=good.nc", "--mmm-csv=holdout.csv", "--mmm-markdown=r.md", *UPDATE
    )
    assert (result.ret, project.report["passed"], Path("holdout.csv").read_text()) == (
        1,
        False,
        "date,y",
    )
    assert "MMM gate blocked" in Path("r.md").read_text("utf-8")
    assert not Path("accepted.json").exists()


def test_a_folder_that_cannot_be_made(project):
    project.tests("def test_export(): open('out', 'w').close()")
    result = project.run("--mmm-trace=good.nc", "--mmm-html=out/r.html")
    assert (result.ret, "can't be written" in project.report["problems"][0]) == (1, True)


def test_links_are_followed_and_empty_files_replaced(project):
    names = {
        "json": "a.json",
        "csv": "a.csv",
        "markdown": "a.md",
        "html": "a.html",
        "baseline": "b.json",
    }
    Path("real").mkdir()
    for name in names.values():
        Path("real", name).touch()
        Path(name).symlink_to(Path("real", name))
    options = [f"--mmm-{kind}={name}" for kind, name in names.items()]
    for _ in range(2):
        assert project.plain("--mmm-trace=good.nc", *options, UPDATE[1]).ret == 0
    assert all(Path(name).is_symlink() and Path(name).stat().st_size for name in names.values())


def test_a_baseline_keeps_its_permissions_and_survives_a_merge_conflict(project):
    path = Path("accepted.json")
    path.write_text("<<<<<<< HEAD\n" + (FITS / "baseline_schema_1.json").read_text())
    path.chmod(0o600)
    assert project.run("--mmm-trace=good.nc", *UPDATE).ret == 0
    assert (path.stat().st_mode & 0o777, path.read_text()[0]) == (0o600, "{")


@pytest.mark.parametrize(
    "arguments",
    [
        ["--mmm-trace=fragile.nc"],
        ["--mmm-trace=good.nc", "test_model.py"],
        ["--mmm-trace=good.nc", "--ignore=test_model.py", "-k", "regression", "--mmm-partial"],
    ],
)
def test_a_run_that_does_not_pass_keeps_the_baseline(project, arguments):
    shutil.copy(FITS / "baseline_schema_1.json", "accepted.json")
    if "test_model.py" in arguments:
        project.tests("def test_other(): assert False")
    result = project.run(*arguments, *UPDATE)
    assert (result.ret, "was not written" in result.text, "Commit it" in result.text) == (
        1,
        True,
        False,
    )
    assert Path("accepted.json").read_bytes() == (FITS / "baseline_schema_1.json").read_bytes()


def test_the_controller_writes_the_baseline_that_a_worker_made(project):
    assert "Commit it" in project.run("--mmm-trace=good.nc", *UPDATE, "-n", "2", apart=True).text
    assert run_gate("good.nc", baseline="accepted.json")


@pytest.mark.parametrize("dry", ["--co", "--setup-only", "--fixtures"])
def test_a_dry_run_leaves_no_earlier_pass(project, dry):
    assert project.run("--mmm-trace=good.nc").ret == 0
    project.run("--mmm-trace=divergent.nc", dry)
    assert not Path("report.json").exists()


def test_an_interrupt_while_writing_leaves_nothing(project, monkeypatch):
    def interrupted(_):
        raise KeyboardInterrupt

    before = set(Path().iterdir())
    monkeypatch.setitem(formats.FORMATS, "html", interrupted)
    result = project.run(
        "--mmm-trace=good.nc", "--mmm-html=r.html", "-p", "no:cacheprovider", *UPDATE
    )
    assert (result.ret, "interrupted" in result.text) == (2, True)
    assert set(Path().iterdir()) == before


@pytest.mark.parametrize("baseline", ["accepted", "b.json", "x/{name}/b.json"])
def test_a_model_missing_from_a_fleet_through_both_front_ends(project, baseline):
    Path("fits").mkdir()
    for name in ("uk", "us", "de"):
        shutil.copy("good.nc", f"fits/{name}.nc")
    options = ["--mmm-trace=fits/*.nc", f"--mmm-baseline={baseline}"]
    assert run_gate("fits/*.nc", baseline=baseline, update_baseline=True)
    assert project.run(*options).ret == 0
    report = project.report
    for finding in (finding for trace in report["traces"] for finding in trace["findings"]):
        finding["remedy"] = respelt(finding["remedy"])
    assert report == run_gate("fits/*.nc", baseline=baseline).to_dict()
    for name in ("us", "de"):
        Path(f"fits/{name}.nc").unlink()
        assert (project.run(*options).ret, name in project.report["problems"][0]) == (1, True)
        assert not run_gate("fits/*.nc", baseline=baseline)
    if baseline != "b.json":  # A job that names its one model is no fleet.
        assert project.run("--mmm-trace=fits/uk.nc", options[1]).ret == 0


def test_a_fixtures_several_fits_each_get_a_baseline(project):
    shutil.copy("good.nc", "other.nc")
    project.tests(
        "@pytest.fixture\ndef mmm_source(): return ['good.nc', 'other.nc']\n"
        "@pytest.mark.mmm_no_regression\ndef test_it(): pass"
    )
    assert project.run(*UPDATE).ret == 0
    assert sorted(path.name for path in Path().glob("accepted*")) == [
        "accepted.good.json",
        "accepted.other.json",
    ]
