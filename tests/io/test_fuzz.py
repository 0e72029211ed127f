"""Mutations of our own fixtures: a verdict or a clear refusal, and never an unread fit in green.

FUZZ_ROUNDS=5000 makes it a long campaign.
"""

import os
import random
import re
import shutil

import pytest
from synthetic import FITS, blocked, linear_fit

from pytest_mmm import MmmError, load_trace, render, run_gate

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", "40"))
TOKENS = [
    b"",
    b"-1",
    b"0",
    b"1e999",
    b"nan",
    b"null",
    b"9" * 30,
    b"[]",
    b"{}",
    b'""',
    b"true",
    b"\xff",
    b",",
    b"\n",
    b"[" * 2000,
]
POLICY = b"""enforce = ["mcmc", "robustness"]
[mcmc]
ess_threshold = 300
var_names = ["sigma"]
[model]
channels = ["tv", "search"]
n_obs = 60
[robustness]
q = 1.0
[channels.tv]
tolerance = 0.2
min_rv = 0.2
[[waivers]]
check = "design"
reason = "known"
expires = 2999-01-01
"""


def mutations(original, span=None):
    rng = random.Random(0)
    words = [match.span() for match in re.finditer(rb'[\w.+-]+|"[^"\n]*"', original[:span])]
    for _ in range(ROUNDS):
        data = bytearray(original)
        at = rng.randrange(rng.choice([span or len(data), len(data)]))
        match rng.randrange(5):
            case 0:
                data[at] = rng.randrange(256)
            case 1:
                del data[at : at + rng.choice([1, 20, len(data)])]
            case 2:
                data[at:at] = data[max(0, at - rng.randrange(200)) : at]
            case _:
                data[slice(*rng.choice(words))] = rng.choice(TOKENS)
        yield bytes(data)


def outcomes(path, gate, span=None, expected=frozenset()):
    """The result of each mutation that isn't refused. The input itself is blocked by `expected`."""
    results, original = [], path.read_bytes()
    before = gate()
    assert expected == blocked(before), "the undamaged input was not read"
    for data in mutations(original, span):
        path.write_bytes(data)
        try:
            results.append(gate())
        except MmmError as refusal:
            if not (refusal.cause and refusal.remedy):
                pytest.fail(f"unclear refusal: {refusal}")
        else:
            text = render(results[-1])
            assert "report this as a bug" not in " ".join(text.split()), text
    assert len(results) < ROUNDS or not all(results), "nothing was refused or blocked"
    assert results, "everything was refused"
    path.write_bytes(original)
    assert gate().to_dict() == before.to_dict(), "the damage outlasted its file"
    return results


def test_stan_csv(tmp_path):
    run = shutil.copytree(FITS / "stan" / "thinned", tmp_path / "run")
    policy = {
        "enforce": ["mcmc"],
        "mcmc": {"rhat_threshold": 2, "ess_threshold": 5, "max_divergences": 20},
    }
    results = outcomes(run / "mmm_1.csv", lambda: run_gate(run, policy), span=1800)
    assert all((r.traces[0].info.chains, r.traces[0].info.draws) == (2, 67) for r in results)


def test_meridian(tmp_path):
    path = tmp_path / "fit.binpb"
    shutil.copy(FITS / "meridian_contribution.binpb", path)
    policy = {
        "enforce": ["mcmc"],
        "mcmc": {"rhat_threshold": 2, "ess_threshold": 5, "max_divergences": 99},
    }
    results = outcomes(path, lambda: run_gate(path, policy), span=14_000)
    assert all(
        r.traces[0].to_dict()["reports"]["mcmc"]["divergence_status"] == "available"
        for r in results
        if r
    )


def test_baseline(tmp_path):
    path, trace = tmp_path / "baseline.json", load_trace(linear_fit())
    assert run_gate(
        linear_fit(1, {"tv": (3, 0.1), "search": (2, 0.1)}), baseline=path, update_baseline=True
    )
    moved = {("regression.effect", "tv"), ("regression.effect", "search")}
    assert not any(outcomes(path, lambda: run_gate(trace, baseline=path), expected=moved))


def test_policy(tmp_path):
    path, divergent = tmp_path / "policy.toml", linear_fit()
    divergent["sample_stats"]["diverging"][0, 0] = True
    path.write_bytes(POLICY)
    for result in outcomes(
        path, lambda: run_gate(divergent, path), expected={("mcmc.divergences", None)}
    ):
        assert not result or "mcmc" in result.traces[0].unchecked


def test_table(tmp_path):
    path, trace = tmp_path / "data.csv", load_trace(linear_fit())
    shutil.copy(FITS / "stan" / "data.csv", path)
    results = outcomes(path, lambda: run_gate(trace, {"enforce": ["design"]}, data=path))
    assert all(
        result.traces[0].to_dict()["reports"]["design"]["num_rows"] > 1
        for result in results
        if result
    )
