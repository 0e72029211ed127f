import numpy as np
import pytest
from linear_world import POLICY, World
from scipy import stats
from synthetic import HEALTHY, blocked, found, linear_fit

from pytest_mmm import Diagnostics, render, run_gate
from pytest_mmm.numerics import widening

WEEKS = np.arange(104)


def gate(world, policy=None, **how):
    groups, table = world.fit()
    return run_gate(
        groups, POLICY | {"enforce": ["mcmc", "stability"]} | (policy or {}), data=table, **how
    )


def report(result):
    return result.traces[0].reports["stability"]


@pytest.mark.parametrize("geos", [1, 5])
def test_a_sound_model_passes(geos):
    result = gate(World.sound(geos=geos))
    assert {f.status for f in result.findings if f.group == "stability"} == {"pass"}


def test_the_backtest_is_chows_test_and_cross_validation_the_refits():
    world = World.sound().changed(prior_sd=1e4)
    design, sales, found = world.design, world.sales[0], report(gate(world))

    def errors(kept):
        return sales - design @ np.linalg.lstsq(design[kept], sales[kept], rcond=None)[0]

    whole, rest = (errors(WEEKS >= 0) ** 2).sum(), (errors(WEEKS < 91)[:91] ** 2).sum()
    ratio = (whole - rest) / 13 / (rest / 87)
    assert found.backtest.error_ratio**2 == pytest.approx(ratio, rel=1e-4)
    assert found.backtest.p_value == pytest.approx(stats.f.sf(ratio, 13, 87), abs=0.002)
    unseen = np.concatenate([errors(q != WEEKS // 13)[q == WEEKS // 13] for q in range(8)])
    assert found.cross_validation.rmse == pytest.approx(np.sqrt((unseen**2).mean()), rel=1e-4)
    assert found.cross_validation.in_sample_rmse == pytest.approx(np.sqrt(whole / 104), rel=1e-4)


def test_a_channel_that_stops_working():
    world = World.sound()
    world.spend[0, 0, 91:] *= 3
    result = gate(
        world.changed(sales=world.sales - 8 * np.tanh(world.spend[0] / 9) * (WEEKS >= 91))
    )
    assert {("stability.backtest", None), ("stability.refresh", "tv")} <= blocked(result)


def test_a_freak_week_is_named_with_what_it_does():
    world = World.sound()
    week = world.spend[0].argmax()
    world = world.changed(sales=world.sales + 9 * (week == WEEKS))
    result, (mean, covariance) = gate(world), world.posterior()
    finding = found(result, "stability.influence", "tv")
    move = (mean - world.posterior(week != WEEKS)[0])[0] / np.sqrt(covariance[0, 0])
    assert (finding.status, finding.value) == ("fail", pytest.approx(move, rel=1e-3))
    assert str(world.dates[week].date()) in finding.message
    lax = gate(world, {"channels": {"tv": {"max_influence": finding.value}}})
    assert found(lax, "stability.influence", "tv").status == "pass"


def test_an_event_with_its_own_control_stays_in_and_sways_nothing():
    world = World.sound()
    result = gate(
        world.changed(sales=world.sales + 50 * (WEEKS == 100), extra=(1.0 * (WEEKS == 100),))
    )
    assert result.passed
    assert (report(result).backtest.num_periods, report(result).cross_validation.num_unscored) == (
        12,
        1,
    )


def test_a_channel_that_ran_once_is_not_passed_for_want_of_a_number():
    world = World.sound()
    world.spend[1] *= WEEKS == 50
    finding = found(gate(world), "stability.influence", "search")
    assert (finding.status, "leans on 2023-12-18" in finding.message) == ("unavailable", True)


def test_the_span_is_halved_until_its_leverage_is_low_enough():
    result = gate(World.sound().changed(extra=(1.0 * (WEEKS >= 94),)))
    assert report(result).backtest.num_periods == 6


@pytest.mark.parametrize(("prior_sd", "status"), [(50, "pass"), (0.7, "fail")])
def test_wider_priors(prior_sd, status):
    world = World.sound().changed(prior_sd=prior_sd)
    now, wider = (world.changed(prior_sd=sd).posterior()[0][0] for sd in (prior_sd, 2 * prior_sd))
    result = gate(world)
    assert found(result, "stability.prior", "tv").status == status
    assert report(result).channels[0].prior_move == pytest.approx(
        wider / now - 1, rel=0.35, abs=0.01
    )


@pytest.mark.parametrize(
    "family",
    [lambda w: stats.halfnorm(0, w), lambda w: stats.expon(0, w), lambda w: stats.lognorm(0.6 * w)],
)
@pytest.mark.parametrize(("centre", "error"), [(1.0, 0.2), (2.0, 0.8), (0.0, 1.0)])
def test_widening_against_posteriors_on_a_grid(family, centre, error):
    rng, grid = np.random.default_rng(0), np.linspace(1e-4, 12, 20_000)
    now, wider = (family(w).pdf(grid) * stats.norm.pdf(grid, centre, error) for w in (1, 2))
    drawn = rng.choice(grid, (1, 8000), p=now / now.sum())
    slopes, _ = widening.slopes(drawn, family(1).rvs((1, 4000), random_state=rng), drawn)
    exact = np.average(grid, weights=wider) - np.average(grid, weights=now)
    assert widening.DOUBLING * slopes[0] == pytest.approx(exact, abs=0.25 * drawn.std())


def test_without_an_expected_outcome_it_is_skipped_unless_enforced():
    assert found(run_gate(linear_fit()), "stability.backtest").status == "skipped"
    assert ("stability.backtest", None) in blocked(
        run_gate(linear_fit(), {"enforce": ["stability"]})
    )


def test_it_only_warns_by_default_and_can_be_accepted(tmp_path):
    world = World.sound().changed(prior_sd=0.7)
    assert found(gate(world, {"enforce": ["mcmc"]}), "stability.prior", "tv").status == "warn"
    result = gate(world, baseline=tmp_path / "baseline.json", accept="From a test")
    assert (result.passed, found(result, "stability.prior", "tv").status) == (True, "known")


def test_a_move_is_split_into_the_new_periods_and_the_rest(tmp_path):
    world = World.sound().changed(prior_sd=1e4)
    first = World(
        world.spend[..., :91], world.price[:, :91], world.sales[:, :91], world.noise[:, :91], 1e4
    )
    groups, table = world.changed(sales=world.sales + 1.6 * world.media[0]).fit()
    path = tmp_path / "baseline.json"
    assert gate(first, baseline=path, accept="As it is")
    row = (
        run_gate(groups, POLICY, data=table, baseline=path)
        .traces[0]
        .reports["regression"]
        .channels[1]
    )
    old, new = first.posterior()[0][0], world.posterior()[0][0]
    assert row.channel == "tv"
    assert row.change_from_new_periods == pytest.approx(new / old - 1, abs=1e-4)
    assert row.change_remaining == pytest.approx(1.6 / old, abs=1e-4)


def test_the_pictures():
    page = render(run_gate(HEALTHY, pictures=True), "html")
    for title in ("Backtest", "Influential periods", "Placebos", "Response curves"):
        assert f'alt="{title}: ' in page
    assert Diagnostics(HEALTHY).stability_summary()["channel"].tolist() == [
        "tv",
        "search",
        "social",
    ]


def test_an_unknown_monte_carlo_error_excuses_no_breach(monkeypatch):
    world = World.sound().changed(prior_sd=0.7)
    world = world.changed(sales=world.sales + 20 * (world.spend[0].argmax() == WEEKS))
    monkeypatch.setattr("pytest_mmm.model.answers.effective_draws", lambda _: np.nan)
    assert found(gate(world), "stability.influence", "tv").status == "fail"
