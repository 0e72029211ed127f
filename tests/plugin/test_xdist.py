COUNTING = """
from pytest_mmm.groups.mcmc import quantities
real = quantities.converge
def counted(*arguments):
    with open("computed", "a") as log:
        log.write("x")
    return real(*arguments)
quantities.converge = counted
"""
REPORTS = {"json": "report.json", "csv": "r.csv", "markdown": "r.md", "html": "r.html"}


def test_workers_give_the_serial_reports_and_compute_each_trace_once(project):
    project.pytester.makeconftest(COUNTING)
    project.tests(
        "@pytest.mark.mmm_mcmc_ok\n@pytest.mark.parametrize('n', range(4))\ndef test_it(n): pass"
    )
    options = ["--mmm-trace=*.nc", "--mmm-gate", *(f"--mmm-{k}={v}" for k, v in REPORTS.items())]
    runs = []
    for workers in ("0", "2"):
        result = project.run(*options, "-n", workers, apart=True)
        summary = result.text.partition("= pytest-mmm =")[2].partition("Reports:")[0]
        runs.append(
            (result.ret, summary, [(project.path / name).read_bytes() for name in REPORTS.values()])
        )
    assert runs[0] == runs[1]
    assert "MMM gate BLOCKED" in runs[1][1]
    assert (project.path / "computed").read_text() == "xxx" * 2


def test_the_controller_reports_without_any_option(project):
    project.marked("mmm_mcmc_ok(trace='divergent.nc')")
    assert (
        "MMM gate BLOCKED"
        in project.pytester.runpytest_subprocess("-n", "1", "-p", "no:zarr").stdout.str()
    )


def test_a_usage_error_in_a_worker_is_a_plain_failure(project):
    project.marked("mmm_mcmc_ok(rhat=1)")
    result = project.run("--mmm-trace=good.nc", "-n", "1", apart=True)
    assert (result.ret, "rhat_threshold" in result.text) == (1, True)
