"""The command gives what pytest gives, or says that it can't."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from pytest_mmm import Diagnostics, MmmError, cli, render, run_gate
from pytest_mmm.engine.gate import Gate
from pytest_mmm.spelling import respelt, spoken_by

HOOK = """
from pytest_mmm import Check, Finding, hookimpl

@hookimpl
def mmm_checks():
    return [Check("mcmc.house", lambda _: [Finding("fail", "No.", "Ask about --mmm-data")])]
"""


@pytest.fixture
def command(project, capsys):
    def run(*arguments):
        capsys.readouterr()
        status = cli.main([*arguments, "--json=report.json"])
        text = " ".join("".join(capsys.readouterr()).split())
        assert "Traceback" not in text
        return status, text

    return run


def judged(report):
    rows = [(t["name"], t["policy"], f) for t in report["traces"] for f in t["findings"]]
    return [(*trace, f["key"], f["status"], f["value"], f["message"]) for *trace, f in rows]


@pytest.mark.parametrize(
    ("policy", "fits", "status"),
    [
        ("", ["good.nc"], 0),
        ("", ["fragile.nc", "div*.nc"], 1),
        ("[tool.mmm.mcmc]\ness_threshold = 1e6", ["good.nc"], 1),
        ("[tool.mmm]\ntrace = 'divergent.nc'", [], 1),
        ("[tool.mmm]\ntrace = 'absent.nc'", [], 1),
    ],
)
def test_both_front_ends_agree(project, command, policy, fits, status):
    project.policy(policy)
    assert project.run(*(f"--mmm-trace={fit}" for fit in fits)).ret == status
    theirs = project.report
    found, text = command(*fits)
    assert (found, judged(project.report)) == (status, judged(theirs))
    assert "--mmm-" not in text + json.dumps(project.report)


def test_the_policies_of_a_monorepo_are_found(project, command):
    project.policy("[tool.mmm]\ntrace = 'good.nc'")
    package = project.pytester.mkdir("uk")
    (package / "fit.nc").write_bytes(Path("good.nc").read_bytes())
    (package / "pyproject.toml").write_text("[tool.mmm]\ntrace='fit.nc'\nmcmc.ess_threshold=1e6")
    assert project.run().ret == 1
    theirs = project.report
    assert (command()[0], judged(project.report)) == (1, judged(theirs))
    assert command("uk/fit.nc")[0] == 1


def test_a_fleets_baseline_needs_its_trace(project, command):
    Path("good2.nc").write_bytes(Path("good.nc").read_bytes())
    assert command("good*.nc", "--baseline=kept", "--update-baseline")[0] == 0
    Path("good2.nc").unlink()
    assert command("good*.nc", "--baseline=kept")[0] == 1
    assert command("good*.nc", "--baseline=kept", "--partial")[0] == 0
    assert project.report["verdict"] == "INCOMPLETE"


def test_an_absent_trace_may_be_optional(project, command):
    project.policy("[tool.mmm]\ntrace = 'absent.nc'")
    status, text = command("--optional")
    assert (status, project.report["verdict"]) == (0, "INCOMPLETE")
    assert "absent.nc is absent, and --optional allows that" in text


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("conftest.py", HOOK, "--plugin=conftest.py"),
        ("tests/test_a.py", "@pytest.mark.mmm_plausible\ndef test_a(): ...", "tests/test_a.py"),
        ("pytest.ini", "[pytest]\naddopts =\n  --mmm-baseline=b.json", "Pass --baseline too"),
    ],
)
def test_what_only_pytest_would_enforce_is_no_pass(project, command, name, content, words):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(content)
    status, text = command("good.nc")
    assert (status, project.report["verdict"], words in text) == (1, "INCOMPLETE", True)
    assert command("good.nc", "--gate")[0] == 0


def test_a_conftests_checks_can_be_loaded(project, command):
    project.pytester.makeconftest(HOOK)
    project.run("--mmm-trace=good.nc")
    theirs = project.report
    status, text = command("good.nc", "--plugin=conftest.py")
    assert (status, judged(project.report), project.report["problems"]) == (1, judged(theirs), [])
    assert "Ask about --mmm-data" in text


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], "There is no fit to gate"),
        (["absent.nc"], "absent.nc does not exist"),
        (["good.nc", "--mmm-data=x"], "no --mmm- here"),
        (["good.nc", "--data="], ": --data is empty"),
        (["good.nc", "--update-baseline"], "Add --baseline=baseline.json"),
        (["good.nc", "--html=good.nc"], "The --html report would overwrite good.nc"),
        (["good.nc", "--baseline=fragile.nc", "--update-baseline"], "won't overwrite fragile.nc"),
        (["good.nc", "--plugin=absent.py"], "absent.py can't be loaded"),
    ],
)
def test_a_refusal_leaves_the_users_files_and_no_stale_report(command, arguments, words):
    before = {path: path.read_bytes() for path in Path().glob("*.nc")}
    Path("report.json").write_text('{"schema": 1, "passed": true, "policy": "defaults"}')
    status, text = command(*arguments)
    assert (status, words in text, Path("report.json").exists()) == (4, True, False)
    assert before == {path: path.read_bytes() for path in before}


def test_ctrl_c(command, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(Gate, "judge", interrupt)
    assert command("good.nc") == (2, "mmm-gate was interrupted: no verdict, and no report.")


@pytest.mark.parametrize(("argument", "unwanted"), [("--help", "numpy"), ("good.nc", "_pytest")])
def test_it_imports_only_what_it_needs(project, argument, unwanted):
    program = [sys.executable, "-X", "importtime", "-m", "pytest_mmm", argument]
    done = subprocess.run(program, capture_output=True, encoding="utf-8")
    assert (done.returncode, "--mmm-" in done.stdout) == (0, False)
    assert unwanted not in {line.split()[-1] for line in done.stderr.splitlines()}


@pytest.mark.parametrize(
    ("text", "in_command", "in_python"),
    [
        ("Pass --mmm-data.", "Pass --data.", "Pass data=."),
        ("Add --mmm-baseline=b.json.", "Add --baseline=b.json.", 'Add baseline="b.json".'),
        ('--mmm-accept="a b" it', '--accept="a b" it', 'accept="a b" it'),
        ("--mmm-update-baseline", "--update-baseline", "update_baseline=True"),
        ("(--mmm-html), and", "(--html), and", '(render(result, "html")), and'),
        *((kept,) * 3 for kept in ("'--mmm-data'", "a/--mmm-data", "--mmm-data_spend")),
    ],
)
def test_spelling(text, in_command, in_python):
    assert respelt(text) == in_python
    assert respelt("Vary --mmm-data.", keep="--mmm-data") == "Vary --mmm-data."
    for front_end, expected in {"command": in_command, "pytest": text}.items():
        with spoken_by(front_end):
            assert respelt(text) == expected


def test_each_front_end_spells_a_remedy_its_own_way(project, command, groups):
    project.policy("[tool.mmm]\nenforce = ['regression']")
    assert "--mmm-update-baseline" in project.run("--mmm-trace=good.nc").text
    assert "--baseline=baseline.json --update-baseline" in command("good.nc")[1]
    assert "update_baseline=True" in render(run_gate("good.nc", "pyproject.toml"), "json")
    with pytest.raises(MmmError, match="data="):
        Diagnostics({"posterior": groups["posterior"]}).design_report()


def test_no_report_names_pytests_options_or_rewrites_a_reason(project, command):
    reports = [f"--{kind}=report.{kind}" for kind in ("markdown", "html", "csv")]
    text = command("fragile.nc", *reports)[1]
    assert "--accept=" in text
    assert "--mmm-" not in text + "".join(p.read_text("utf-8") for p in Path().glob("report.*"))
    assert "--mmm-" not in render(run_gate("fragile.nc"))
    assert command("fragile.nc", "--baseline=b.json", "--accept=No --mmm-data yet")[0] == 0
    assert "No --mmm-data yet" in command("fragile.nc", "--baseline=b.json")[1]
