import re
import subprocess
import sys

from synthetic import ROOT

from pytest_mmm.groups import BUILT_IN

SOURCE = ROOT / "src" / "pytest_mmm"


def test_imports_flow_one_way():
    lint = (
        "from importlinter.cli import lint_imports; raise SystemExit(lint_imports(no_cache=True))"
    )
    done = subprocess.run(
        [sys.executable, "-c", lint], cwd=ROOT, capture_output=True, encoding="utf-8"
    )
    assert done.returncode == 0, done.stdout


def naming(pattern, *folders, besides=()):
    files = (path for folder in folders for path in (SOURCE / folder).rglob("*.py"))
    kept = (path for path in files if not set(path.parts) & set(besides))
    return [path.name for path in kept if re.search(pattern, path.read_text("utf-8"))]


def test_only_the_libraries_know_their_names():
    names = r"(?i)meridian|pymc|numpyro|nutpie|\bstan\b|cmdstan|mmm.framework|\by_rep|target_data"
    assert naming(names, ".", besides=["libraries", "numerics"]) == []


def test_the_engine_reporters_and_plugin_name_no_group():
    names = "|".join(BUILT_IN)
    assert naming(rf"[\"'.]({names})[\"'. ]", "engine", "reporters", "plugin") == []


def test_the_head_start_imports_no_labelled_library():
    script = (
        "import sys, pytest_mmm.head_start.results, pytest_mmm.io.hdf5\n"
        "import pytest_mmm.numerics.convergence\n"
        "sys.exit(bool({'pandas', 'xarray', 'scipy', 'pytest'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
