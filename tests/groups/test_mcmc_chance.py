"""R-hats that chance explains, and those that it doesn't."""

import numpy as np
import pytest
from synthetic import SAMPLES, chains, found, judge, linear_fit, save

from pytest_mmm import Diagnostics, run_gate
from pytest_mmm.numerics import convergence

ALLOW = {"mcmc": {"allow_chance": True}}


def rhat_p_value(draws):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(convergence, "NEARLY_MIXED", np.inf)
        kernel = convergence.Convergence(*draws.shape[:2], mcse=False, doubted_from=0)
        return kernel(draws)[0]["r_hat_chance"]


@pytest.fixture
def many():
    """Converged quantities, some of which pass 1.01."""
    groups = linear_fit(draws=1000)
    groups["posterior"]["z"] = (
        (*SAMPLES, "k"),
        chains(np.random.default_rng(0), (4, 1000, 200), 0.6),
    )
    return groups


def test_chance_blocks_by_default_and_warns_on_request(many):
    strict, allowed = judge(many, "mcmc.rhat"), judge(many, "mcmc.rhat", policy=ALLOW)
    assert (strict.status, allowed.status) == ("fail", "warn")
    assert 1.01 < strict.value == allowed.value < 1.02
    assert "allow_chance = true" in strict.remedy
    assert "Chance explains it" in allowed.message


@pytest.mark.parametrize("fault", ["shifted", "rescaled"])
def test_a_real_disagreement_under_the_ceiling_blocks(many, fault):
    values = many["posterior"]["z"].values
    values[:, :, 7] = np.random.default_rng(1).normal(size=(4, 1000))
    values[0, :, 7] = values[0, :, 7] + 0.4 if fault == "shifted" else values[0, :, 7] * 1.6
    finding = judge(many, "mcmc.rhat", policy=ALLOW)
    assert (finding.status, finding.value < 1.05) == ("fail", True)
    assert "allow_chance" not in judge(many, "mcmc.rhat").remedy


def test_never_from_the_ceiling(groups):
    slow = chains(np.random.default_rng(0), (4, 400, 20), 0.95)
    groups["posterior"]["z"] = ((*SAMPLES, "k"), slow)
    assert rhat_p_value(slow).min() > 0.01 / 23
    finding = judge(groups, "mcmc.rhat", policy=ALLOW)
    assert (finding.status, finding.value > 1.05) == ("fail", True)


@pytest.mark.parametrize("role", ["effect", "parameter by channel"])
def test_never_for_a_channel(many, role):
    worst = int(judge(many, "mcmc.rhat").message.split("z[")[1].split("]")[0])
    draws = many["posterior"]["z"].isel(k=worst)
    if role == "effect":
        many["posterior"]["beta_tv"] = draws
    else:
        many["posterior"]["slope"] = draws.expand_dims(medium=["tv"], axis=2)
    assert judge(many, "mcmc.rhat", policy=ALLOW).status == "fail"
    assert "allow_chance" not in judge(many, "mcmc.rhat").remedy


def test_a_warning_stops_no_other_group(many, tmp_path):
    path = save(many, tmp_path / "fit.nc")
    assert not run_gate(path, baseline=path)
    result = run_gate(path, ALLOW, baseline=path)
    assert result
    assert found(result, "regression.effect", "tv").status == "pass"


def test_the_marker_takes_it(project, many):
    save(many, project.path / "many.nc")
    project.marked("mmm_mcmc_ok(allow_chance=True)")
    assert project.run("--mmm-trace=many.nc").ret == 0


@pytest.mark.parametrize(("count", "memory"), [(2, 0.6), (4, 0.0), (4, -0.4), (8, 0.8)])
def test_p_values_of_converged_chains_are_seldom_small(count, memory):
    p_values = rhat_p_value(chains(np.random.default_rng(0), (count, 501, 1000), memory))
    assert 0.02 < np.mean(p_values < 0.05) < 0.07
    assert np.mean(p_values < 0.001) < 0.004


def test_a_stricter_limit_gets_the_same_test(many):
    policy = {"mcmc": {"allow_chance": True, "rhat_threshold": 1.008}}
    assert judge(many, "mcmc.rhat", policy=policy).status == "warn"
    values = many["posterior"]["z"].values
    values[:, :, 7] = chains(np.random.default_rng(1), (4, 1000), -0.5)
    values[0, :, 7] += 0.345 * values[:, :, 7].std()
    assert 1.008 < Diagnostics(many["posterior"]).mcmc_summary()["r_hat"]["z[7]"] < 1.01
    assert judge(many, "mcmc.rhat", policy=policy).status == "fail"
