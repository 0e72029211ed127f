import json

import contourpy  # noqa: F401
import pytest
import scipy.stats  # noqa: F401
from hypothesis import settings
from synthetic import linear_fit, save

# pytester forgets modules imported during an inner run, and compiled ones can't load twice.
import pytest_mmm.api
import pytest_mmm.plugin.activation
import pytest_mmm.plugin.repetition
import pytest_mmm.reporters.html  # noqa: F401
from pytest_mmm.registry import manager

manager()
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")
IMPORTED_BY_THE_OUTER_RUN = "ignore:Module already imported so cannot be rewritten; hypothesis"


@pytest.fixture
def groups():
    return linear_fit()


class Project:
    """A user's folder, with a healthy, a divergent and a fragile fit."""

    def __init__(self, pytester, fits):
        self.pytester, self.path = pytester, pytester.path
        for fit in fits.iterdir():
            (self.path / fit.name).write_bytes(fit.read_bytes())
        self.policy("")

    def policy(self, text):
        self.pytester.makepyprojecttoml(f"[tool.pytest.ini_options]\n{text}")

    def tests(self, text):
        self.pytester.makepyfile(test_model=f"import pytest\n{text}")

    def marked(self, *markers):
        self.tests("".join(f"@pytest.mark.{m}\n" for m in markers) + "def test_model(): pass")

    def run(self, *arguments, apart=False):
        return self.plain(f"--mmm-json={self.path / 'report.json'}", *arguments, apart=apart)

    def plain(self, *arguments, apart=False):
        """With no option of ours but those given."""
        run = self.pytester.runpytest_subprocess if apart else self.pytester.runpytest_inprocess
        quiet = ["-p", "no:hypothesispytest", "-p", "no:zarr", "-W", IMPORTED_BY_THE_OUTER_RUN]
        result = run(*quiet, *arguments)
        result.text = " ".join(f"{result.stdout.str()} {result.stderr.str()}".split())
        assert "Traceback" not in result.text
        assert "INTERNALERROR" not in result.text
        assert "During handling" not in result.text
        return result

    @property
    def report(self):
        return json.loads((self.path / "report.json").read_text(encoding="utf-8"))


@pytest.fixture(scope="session")
def saved_fits(tmp_path_factory):
    folder, divergent = tmp_path_factory.mktemp("fits"), linear_fit(1)
    divergent["sample_stats"]["diverging"][0, :2] = True
    save(linear_fit(), folder / "good.nc")
    save(divergent, folder / "divergent.nc")
    save(linear_fit(2, {"tv": (2, 0.1), "search": (0.02, 0.1)}), folder / "fragile.nc")
    return folder


@pytest.fixture
def project(pytester, saved_fits):
    return Project(pytester, saved_fits)
