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


def one_chain(folder, columns, rows):
    head = f"# stan_version_major = 2\n# num_samples = {len(rows)}\nlp__,{columns}\n"
    (folder / "fit.csv").write_text(head + "".join(f"0,{row}\n" for row in rows))
    return folder


def test_numbers_are_read_to_the_last_bit(tmp_path):
    rng = np.random.default_rng(0)
    values = rng.normal(size=300) * 10.0 ** rng.integers(-300, 300, 300)
    texts = [form % value for value in values for form in ("%.6g", "%.18g")]
    texts += ["-0", "nan", "-nan", "NaN", "inf", "+inf", "-inf", "1e999", "5e-324", " 1.\t", "1E+5"]
    read = load_trace(one_chain(tmp_path, "a", texts)).posterior["a"].values[0]
    assert list(map(repr, read.tolist())) == [repr(float(text)) for text in texts]


@pytest.mark.parametrize("row", [",1", "1,", "1 2,3", "NA,1", "1e,1", '"1",1', "true,1", "1,é"])
def test_what_is_no_number_is_refused(tmp_path, row):
    with pytest.raises(TraceError, match=r"fit\.csv .* damaged"):
        load_trace(one_chain(tmp_path, "a,b", ["1,2", row, "3,4"]))


def test_batches_and_slices_keep_each_value_in_its_place(tmp_path, monkeypatch):
    monkeypatch.setattr("pytest_mmm.libraries.stan.draws.BATCH_VALUES", 20)
    values = np.arange(11 * 6).reshape(11, 2, 3)
    columns = ",".join(f"m.{i}.{j}" for j in (1, 2, 3) for i in (1, 2))
    rows = [",".join(map(str, draw.T.ravel())) for draw in values]
    matrix = load_trace(one_chain(tmp_path, columns, rows)).posterior["m"]
    for key in (np.s_[:], np.s_[3, 1, 2], np.s_[:, 1], np.s_[:, :, 1:], np.s_[::-2, ::-1, ::-1]):
        assert matrix[0][key].values.tolist() == values[key].tolist()


def last_rows(text):
    return text[: text.rindex("# \n#  Elapsed")]


FAULTS = {
    "is cut short: it has": lambda text: "".join(text.splitlines(True)[:-30]),
    "is cut short in row 117": lambda text: last_rows(text)[:-3],
    "header is incomplete": lambda text: text[:500],
    "empty or not Stan": lambda text: "",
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


@pytest.mark.parametrize(
    ("names", "is_one_run"),
    [
        (["/tmp/tmpk2_x81qa/0v3yq1zr.json", "/tmp/tmp9dm1c0pl/w8e_2nfa.json"], True),
        (["/tmp/RtmpA1b2C3/standata-1f2e.json", "/tmp/RtmpZ9y8X7/standata-77ab.json"], True),
        ([r"C:\Temp\tmpk2_x81qa\0v3yq1zr.json", "data.json"], True),
        (["/tmp/uk/data.json", "/tmp/us/data.json"], False),
    ],
)
def test_only_a_data_files_own_name_tells_runs_apart(run, names, is_one_run):
    for path, name in zip(sorted(run.iterdir()), names, strict=True):
        path.write_text(path.read_text().replace("data.json", name))
    if is_one_run:
        assert load_trace(run).info.chains == 2
    else:
        with pytest.raises(TraceError, match="different data file"):
            load_trace(run)


def test_a_copy_of_a_chain_is_no_second_chain(run):
    shutil.copy(run / "mmm_1.csv", run / "mmm_2.csv")
    with pytest.raises(TraceError, match=r"mmm_2\.csv .* repeats the draws of mmm_1\.csv"):
        load_trace(run)


def rstan(folder, warmup_rows, draws, **settings):
    """Two chains, in which `a` numbers the draws and is negative during warm-up."""
    for chain in (1, 2):
        header = {"stan_version_major": 2, "stan_version_minor": 32, "chain_id": chain}
        header |= {"iter": 30, "warmup": 10, "save_warmup": 1, "thin": 1, "max_treedepth": 4}
        rows = [f"-{chain},{3 + a % 2},0,{a}" for a in range(-warmup_rows, draws)]
        lines = [
            "# Sample generated by Stan",
            *(f"# {key}={value}" for key, value in (header | settings).items()),
            "lp__,treedepth__,divergent__,a",
            *rows[:warmup_rows],
            *([] if "sampler_t" in settings else ["# Adaptation terminated"]),
            *rows[warmup_rows:],
        ]
        (folder / f"fit_{chain}.csv").write_text("\n".join(lines) + "\n")
    return folder


@pytest.mark.parametrize(
    ("warmup_rows", "draws", "settings"),
    [(10, 20, {}), (4, 7, {"thin": 3}), (0, 20, {}), (0, 20, {"sampler_t": "Fixed_param"})],
)
def test_rstans_draws_leave_out_warm_up(tmp_path, warmup_rows, draws, settings):
    trace = load_trace(rstan(tmp_path, warmup_rows, draws, **settings))
    assert trace.posterior["a"].values.tolist() == [list(range(draws))] * 2
    assert trace.fit.groups["sample_stats"]["reached_max_treedepth"].sum() == draws // 2 * 2
    assert "control = list(max_treedepth" in trace.layout.advice.deeper_trees


@pytest.mark.parametrize(
    ("draws", "settings", "message"),
    [
        (19, {}, "cut short: it has 29 rows, and its header promises 30"),
        (20, {"elbo_samples": 100}, "variational method"),
        (20, {"save_iterations": 0}, "optimize method"),
    ],
)
def test_rstan_files_that_are_no_finished_run(tmp_path, draws, settings, message):
    with pytest.raises(TraceError, match=message):
        load_trace(rstan(tmp_path, 10, draws, **settings))
