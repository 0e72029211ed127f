"""The docs' examples run, and the docs name everything that users can call."""

import json
import re
import shlex
import shutil
import subprocess
import sys
from importlib.resources import files
from importlib.util import find_spec

import pytest
from msgspec import inspect
from synthetic import FAILING, ROOT

import pytest_mmm
from pytest_mmm import cli, load_policy, options, plugin, registry, render, run_gate
from pytest_mmm.groups import BUILT_IN
from pytest_mmm.policy.parsing import document_type

PAGES = {
    path.relative_to(ROOT).as_posix(): path.read_text("utf-8")
    for path in [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]
}
MANUAL = "\n".join(PAGES.values())
RUNNABLE = sorted(
    page
    for page, text in PAGES.items()
    if re.search(r"```(sh|python|toml)", text) and page != "README.md"
)


def blocks(page):
    return re.findall(r"```(\w+)\n(.*?)```", PAGES[page], re.DOTALL)


@pytest.fixture
def examples(pytester):
    shutil.copytree(ROOT / "examples", pytester.path, dirs_exist_ok=True)
    return pytester


def run_command(examples, line):
    program, *arguments = shlex.split(line, comments=True)
    if program == "python":
        assert examples.run(sys.executable, *arguments).ret == 0
    elif program == "mmm-gate":
        assert cli.main(arguments) == line.endswith("# blocked")
    else:
        run = examples.runpytest_subprocess if "-n" in arguments else examples.runpytest_inprocess
        assert run(*arguments, "-p", "no:zarr").ret == line.endswith("# blocked")


@pytest.mark.parametrize("page", RUNNABLE)
def test_the_examples_run(examples, page):
    if page == "docs/tutorial.md" and not find_spec("pymc_marketing"):
        pytest.skip("refitting the example needs PyMC-Marketing")
    for language, code in blocks(page):
        if language == "toml":
            assert load_policy(examples.makefile(".toml", example=code)) != load_policy()
            if page == "docs/tutorial.md":
                examples.makepyprojecttoml((examples.path / "pyproject.toml").read_text() + code)
        elif language == "sh":
            for line in code.splitlines():
                run_command(examples, line)
        elif language == "python" and (name := re.match(r"# (\w+\.py)\n", code)):
            (examples.path / name[1]).write_text(code)
            shutil.rmtree(examples.path / "__pycache__", ignore_errors=True)
        elif language == "python":
            program = compile(code, page, "exec")
            if "libraries" not in page:  # Those need their modelling library.
                exec(program, {})


def test_the_readmes_gate_command_and_failure(pytester):
    arguments = blocks("README.md")[0][1].rpartition("/pytest ")[2].split()
    shutil.copytree(ROOT / "examples", pytester.path / "examples")
    pytester.runpytest_inprocess(*arguments).assert_outcomes(passed=7)
    output = " ".join(render(run_gate(FAILING)).split())
    for line in blocks("README.md")[2][1].splitlines():
        assert " ".join(line.removesuffix("...").split()) in output


@pytest.mark.parametrize("page", ["docs/adoption.md", "docs/reading.md"])
def test_the_page_quotes_real_output(examples, page):
    output = ""
    for language, code in blocks(page):
        if language == "sh":
            arguments = shlex.split(code.splitlines()[-1], comments=True)[1:]
            output = " ".join(examples.runpytest_inprocess(*arguments).stdout.str().split())
        for line in code.splitlines() if language == "text" else ():
            assert " ".join(line.removesuffix("...").split()) in output


def test_conftest_example(examples):
    shutil.copy(ROOT / "conftest_example.py", examples.path / "conftest.py")
    examples.makepyfile("import pytest\n@pytest.mark.mmm_plausible\ndef test_it(): pass")
    examples.runpytest_inprocess("--mmm-json=report.json").assert_outcomes(passed=1)
    findings = json.loads((examples.path / "report.json").read_text())["traces"][0]["findings"]
    assert sum(
        f["value"] for f in findings if f["check"] == "plausibility.concentration"
    ) == pytest.approx(1)
    assert "plausibility.concentration" not in {f.check for f in run_gate(FAILING).findings}


def test_hooks_load_from_an_entry_point(pytester):
    hooks, draws, *_ = (code for kind, code in blocks("docs/extending.md") if kind == "python")
    pytester.makepyfile(house_mmm=hooks)
    metadata = pytester.mkdir("house_mmm-1.dist-info")
    (metadata / "METADATA").write_text("Name: house-mmm\nVersion: 1\n")
    (metadata / "entry_points.txt").write_text("[pytest_mmm]\nhouse = house_mmm\n")
    gate = "import pytest_mmm; print(pytest_mmm.render(pytest_mmm.run_gate('two_chains.npz')))"
    done = subprocess.run(
        [sys.executable, "-X", "utf8", "-c", draws + gate], capture_output=True, encoding="utf-8"
    )
    assert "FAIL mcmc.four_chains" in done.stdout
    assert "backed by data" in done.stdout


def policy_keys(kind):
    for field in getattr(kind, "fields", ()):
        yield field.name
        yield from policy_keys(
            getattr(field.type, "item_type", getattr(field.type, "value_type", field.type))
        )


def report_fields(schema):
    if isinstance(schema, dict):
        yield from schema.get("properties", ())
        for part in schema.values():
            yield from report_fields(part)


def test_the_manual_names_everything():
    flags = [
        f"--mmm-{name}"
        for name in ("trace", *options.PATHS, *options.REPORTS, *options.TEXTS, *options.FLAGS)
    ]
    names = [
        *flags,
        *BUILT_IN.values(),
        *(name for name in vars(plugin) if name.startswith("mmm_")),
        *policy_keys(inspect.type_info(document_type())),
        *(check.name for group in registry.groups().values() for check in group.checks),
        *report_fields(json.loads(files("pytest_mmm").joinpath("report.schema.json").read_text())),
        *pytest_mmm.__all__,
    ]
    code = " ".join(re.findall(r"```.*?```|`[^`]+`", MANUAL, re.DOTALL))
    assert [name for name in names if not re.search(rf"(?<![\w-]){re.escape(name)}\b", code)] == []
    assert set(re.findall(r"--mmm-[a-z-]+", MANUAL)) == set(flags)


@pytest.mark.parametrize("page", sorted(PAGES))
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!http)([^)#]+)", PAGES[page])
    assert [link for link in links if not (ROOT / page).parent.joinpath(link).exists()] == []
