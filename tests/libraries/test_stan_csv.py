import shutil
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from synthetic import FITS, found

from pytest_mmm import Diagnostics, TraceError, load_trace, run_gate

STAN = FITS / "stan"
MODEL = {"effect": "beta", "channels": ["tv", "search"], "n_controls": 0, "target": "sales"}


@pytest.fixture
def run(tmp_path):
    return shutil.copytree(STAN / "thinned", tmp_path / "run")


def test_warm_up_and_thinning_leave_exactly_the_draws():
    rows = pd.read_csv(STAN / "thinned" / "mmm_2.csv", comment="#").tail(67)
    trace = load_trace(STAN / "thinned")
    assert dict(trace.posterior["beta"].sizes) == {"chain": 2, "draw": 67, "beta_dim_0": 2}
    np.testing.assert_allclose(trace.posterior["first_weeks"][1, :, 2, 0], rows["first_weeks.3.1"])
    np.testing.assert_allclose(trace.fit.groups["sample_stats"]["energy"][1], rows["energy__"])
    labels = list(Diagnostics(trace).mcmc_summary().index)
    assert labels[:6] == [
        "intercept",
        "beta[1]",
        "beta[2]",
        "sigma",
        "first_weeks[1, 1]",
        "first_weeks[1, 2]",
    ]


@pytest.mark.parametrize("name", ["unadapted", "fixed"])
def test_runs_without_adaptation(name):
    assert load_trace(STAN / name).posterior.sizes["draw"] == 10


def test_folder_glob_and_cmdstanpy_agree(run):
    (run / "data.csv").write_text("date,sales\n")
    files = [str(path) for path in sorted(run.glob("mmm_*"))]
    sources = (
        run,
        run / "mmm_*.csv",
        SimpleNamespace(csv_files=files),
        SimpleNamespace(runset=SimpleNamespace(csv_files=files)),
    )
    assert len({Diagnostics(source).mcmc_report() for source in sources}) == 1


def test_windows_line_ends_and_blank_lines(run):
    expected = Diagnostics(run).mcmc_report()
    for path in run.iterdir():
        path.write_bytes(
            b"\xef\xbb\xbf"
            + path.read_bytes().replace(b"\n", b"\r\n\r\n").replace(b"= true", b"= 1")
        )
    assert Diagnostics(run).mcmc_report() == expected


def test_tree_depth_comes_from_the_header(run):
    for path in run.iterdir():
        path.write_text(path.read_text().replace("max_depth = 10", "max_depth = 3"))
    depths = load_trace(run).fit.groups["sample_stats"]["tree_depth"]
    assert Diagnostics(run).mcmc_report().max_tree_depth_hits == (depths >= 3).sum() > 0


def test_declarations_give_every_group_its_evidence():
    result = run_gate(
        STAN / "thinned", {"model": MODEL}, prior=STAN / "prior", data=STAN / "data.csv"
    )
    reports = result.traces[0].to_dict()["reports"]
    assert [row["dof"] for row in reports["robustness"]["channels"]] == [9, 9]
    assert found(result, "robustness.prior_dominated", "tv").status == "pass"
    assert reports["predictive"]["r2"] > 0.8
    assert [row["variable"] for row in reports["design"]["variables"]] == ["tv", "search"]


def last_rows(text):
    return text[: text.rindex("# \n#  Elapsed")]


FAULTS = {
    "is cut short: it has": lambda text: "".join(text.splitlines(True)[:-30]),
    "is cut short in row 117": lambda text: last_rows(text)[:-3],
    "header is incomplete": lambda text: text[:500],
    "empty or not CmdStan": lambda text: "",
    "different model": lambda text: text.replace("sigma,", "tau,"),
    "different data": lambda text: text.replace("data.json", "other.json"),
    "wrong number of values": lambda text: last_rows(text)[:-1] + ",1\n",
    "damaged or incomplete": lambda text: last_rows(text)[:-1] + "x\n",
    "warm-up rows": lambda text: text.replace("save_warmup = true", "save_warmup = false"),
    "promises 3,333,333,334": lambda text: text.replace(
        "num_samples = 200", "num_samples = 10000000000"
    ),
}


@pytest.mark.parametrize("message", FAULTS)
def test_a_bad_chain_is_named(run, message):
    chain = run / "mmm_2.csv"
    chain.write_text(FAULTS[message](chain.read_text()))
    with pytest.raises(TraceError, match=message) as refusal:
        load_trace(run)
    assert "mmm_2.csv" in refusal.value.cause


def test_two_runs_or_a_lost_chain_are_refused(run):
    for path in list(run.iterdir()):
        path.write_text(path.read_text().replace("num_chains = 2", "num_chains = 4"))
    with pytest.raises(TraceError, match="holds 2 of 4 chains"):
        load_trace(run)
    for path in list(run.iterdir()):
        path.write_text(path.read_text().replace("num_chains = 4", "num_chains = 2"))
        shutil.copy(path, run / f"later_{path.name}")
    with pytest.raises(TraceError, match="more than one run"):
        load_trace(run)


@pytest.mark.parametrize(
    ("name", "method"), [("optimised", "optimize"), ("variational", "variational")]
)
def test_other_methods_are_not_draws(name, method):
    with pytest.raises(TraceError, match=f"{method} method, not MCMC"):
        load_trace(STAN / name)
