"""`leave_out` and `with_control`, against refits in closed form."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from linear_world import POLICY, World, with_noise_fitted
from scipy import stats
from synthetic import FITS, HEALTHY, linear_fit

from pytest_mmm import Diagnostics, EvidenceError, Fit, MissingEvidence, PolicyError, load_trace
from pytest_mmm.numerics import likelihood
from pytest_mmm.numerics.noise import Noise
from pytest_mmm.numerics.normal_scores import f_above, t_above, t_as_normal, truncated_quantiles


def diagnostics(world):
    groups, table = world.fit()
    return Diagnostics(groups, POLICY, data=table)


@settings(max_examples=10)
@given(st.integers(0, 1000), st.sampled_from([1, 3]), st.integers(0, 80), st.integers(0, 22))
def test_leaving_out_is_exact(seed, geos, first, more):
    world = World.sound(seed, geos).changed(prior_sd=3)
    kept = (np.arange(104) < first) | (np.arange(104) > first + more)
    found = diagnostics(world).leave_out(world.dates[first], world.dates[first + more])
    mean, covariance = world.posterior(kept)
    design = world.design.reshape(geos, 104, -1)[:, ~kept].swapaxes(0, 1).reshape(-1, len(mean))
    variance = np.diag(design @ covariance @ design.T) + world.noise[:, ~kept].T.ravel() ** 2
    assert found.predictions["observed"].tolist() == world.sales[:, ~kept].T.ravel().tolist()
    assert found.predictions["mean"].tolist() == pytest.approx(design @ mean, abs=1e-4)
    assert found.predictions["sd"].tolist() == pytest.approx(np.sqrt(variance), rel=1e-4)
    assert found.channels["roi"].tolist() == pytest.approx(world.roi(world.posterior()[0], kept))
    assert found.channels["roi_without"].tolist() == pytest.approx(world.roi(mean, kept), rel=1e-4)


@settings(max_examples=10)
@given(st.integers(0, 1000), st.sampled_from([1, 3]))
def test_a_new_control_is_exact(seed, geos):
    world = World.sound(seed, geos).changed(prior_sd=3)
    control = 100 + world.spend[0] + np.random.default_rng(seed).normal(size=world.sales.shape)
    found = diagnostics(world).with_control(control.squeeze())
    mean, covariance = world.changed(extra=(control - 100,)).posterior()
    assert found.coefficient == pytest.approx(mean[3], abs=1e-5)
    assert found.std_error == pytest.approx(np.sqrt(covariance[3, 3]), rel=1e-4)
    assert found.channels["roi_with"].tolist() == pytest.approx(world.roi(mean), rel=1e-4)


def test_a_control_is_matched_by_its_labels():
    world = World.sound(geos=3)
    own, values = diagnostics(world), np.random.default_rng(0).normal(size=104)
    labelled = xr.DataArray(
        np.tile(values, (3, 1)), {"geo": ["g0", "g1", "g2"], "date": world.dates}
    )
    forms = [
        labelled.values,
        labelled.values.ravel(),
        pd.Series(values, world.dates.strftime("%Y-%m-%d"))[::-1],
        labelled.T[::-1],
        labelled.to_series()[::-1],
    ]
    expected = own.with_control(values).coefficient
    assert [own.with_control(form).coefficient for form in forms] == pytest.approx([expected] * 5)


@pytest.mark.parametrize(
    ("values", "said"),
    [
        (np.ones(103), "its shape"),
        (np.ones(104), "never changes"),
        ([np.nan] * 104, "NaN"),
        ("tv", "can't be used"),
    ],
)
def test_a_bad_control(values, said):
    with pytest.raises(PolicyError, match=said):
        diagnostics(World.sound()).with_control(values)


def test_high_leverage_gives_no_number():
    world = World.sound()
    world = world.changed(extra=(np.arange(104.0)[None] > 95,))
    with pytest.raises(EvidenceError, match="leverage of those periods is 1"):
        diagnostics(world).leave_out()
    with pytest.raises(EvidenceError, match="control's leverage"):
        diagnostics(world).with_control(world.price[0])


def test_with_free_time_effects_the_geos_take_turns():
    world = World.sound(geos=8, weeks=40)
    world = world.changed(extra=tuple(np.tile(week, (8, 1)) for week in np.eye(40)[1:]))
    with pytest.raises(EvidenceError, match="in_turns=True"):
        diagnostics(world).leave_out()
    found = diagnostics(world).leave_out(in_turns=True)
    assert (found.geo_parts, len(found.predictions)) == (4, 80)
    kept = ~np.outer(np.arange(8) % 4 == 1, np.arange(40) >= 30)
    expected = (world.design @ world.posterior(kept)[0]).reshape(8, 40)[1, 30:]
    assert found.predictions.query("geo == 'g1'")["mean"].tolist() == pytest.approx(
        expected, abs=1e-3
    )


@pytest.mark.parametrize("dates", [("2030-01-01", None), ("2020-01-01", None)])
def test_no_period_or_every_period(dates):
    with pytest.raises(EvidenceError, match="all or none"):
        diagnostics(World.sound()).leave_out(*dates)


def test_too_few_draws_or_no_expected_outcome():
    groups, _ = World.sound().fit()
    with pytest.raises(MissingEvidence, match="expected and noise"):
        Diagnostics(linear_fit()).leave_out()
    groups["posterior"] = groups["posterior"].isel(draw=np.repeat(np.arange(10), 25))
    with pytest.raises(MissingEvidence, match="This fit has 1,000, worth"):
        Diagnostics(groups, POLICY).leave_out()


@pytest.mark.parametrize("fit", [HEALTHY, FITS / "pm1_log_link.nc"])
def test_a_librarys_forecast_is_in_the_targets_units(fit):
    with Diagnostics(fit) as own:
        found = own.leave_out().predictions
    errors = (found["observed"] - found["mean"]) / found["sd"]
    assert 0.2 < np.sqrt((errors**2).mean()) < 2.5


@pytest.mark.parametrize(
    ("noise", "density"),
    [
        (Noise(np.array(2.0), nu=np.array(4.0)), lambda y, mu: stats.t.logpdf(y, 4, mu, 2)),
        (
            Noise(np.array(2.0), lower=0.0),
            lambda y, mu: stats.truncnorm.logpdf(y, -mu / 2, np.inf, mu, 2),
        ),
    ],
)
def test_other_noise_has_its_likelihoods_slope_and_curvature(noise, density):
    observed, mean, step = np.array([0.5, 2.0, 3.0]), np.array([-1.0, 1.0, 4.5]), 1e-3
    found = likelihood.working(observed, mean, np.zeros(3), noise)
    before, here, after = (density(observed, mean + by) for by in (-step, 0, step))
    assert found.weights == pytest.approx((2 * here - before - after) / step**2, rel=1e-4)
    assert found.scores * np.sqrt(found.weights) == pytest.approx(
        (after - before) / 2 / step, rel=1e-4
    )


def test_a_truncated_forecast():
    centres = np.random.default_rng(0).normal(0.5, 1, 200_000)
    drawn = stats.truncnorm.rvs(-centres / 2, np.inf, centres, 2, random_state=0)
    found = likelihood.predictive(np.array([0.5]), np.ones(1), Noise(np.array(2.0), lower=0.0))
    assert np.ravel(found) == pytest.approx([drawn.mean(), drawn.var()], rel=0.01)


@pytest.mark.parametrize("dof", [3, 10, 100])
@pytest.mark.parametrize("z", [-1, 1.6, 3])
def test_normal_scores(dof, z):
    share = stats.norm.cdf(z)
    assert t_as_normal(np.array(stats.t.ppf(share, dof)), dof) == pytest.approx(z, abs=0.06)


@pytest.mark.parametrize(("name", "geos"), [("priced", 1), ("multiplicative_panel", 2)])
def test_a_panel_that_is_listed_row_by_row(name, geos):
    """With all of its draws near the first, a forecast is that draw's expected outcome."""
    folder, rng = FITS / "mmm_framework_options" / name, np.random.default_rng(0)
    with load_trace(folder) as trace:
        model, first = (
            trace.layout.response,
            trace.posterior.isel(chain=0, draw=0, drop=True).load(),
        )
        expected = model.expected(next(model.grid.blocks()))[0, 0]
        jitter = xr.DataArray(1 + 1e-6 * rng.normal(size=(2, 200)), dims=("chain", "draw"))
        drawn = (jitter * first).assign(sigma=jitter * 1e-3)
        fit = Fit(dict(trace.fit.groups) | {"posterior": drawn}, trace.fit.attrs)
        found = Diagnostics(fit, data=folder / "data.csv").leave_out().predictions
    table = pd.read_csv(folder / "data.csv")
    last = table.iloc[:, 0] >= sorted(set(table.iloc[:, 0]))[-4]
    assert len(found) == 4 * geos
    assert sorted(found["observed"]) == pytest.approx(sorted(table["sales"][last]), rel=1e-5)
    assert set(found["mean"].round(-1)) <= set(expected.round(-1))


def test_a_control_that_explains_noise_has_the_smaller_error_of_its_refit():
    world, rng = World.sound().changed(prior_sd=1e4), np.random.default_rng(0)
    control = rng.normal(size=104)
    world = with_noise_fitted(world.changed(sales=world.sales + control))
    groups, table = world.fit()
    groups["posterior"]["sigma"] *= np.sqrt(100 / rng.chisquare(100, (4, 250)))
    refit = with_noise_fitted(world.changed(extra=(control,))).posterior()[1]
    found = Diagnostics(groups, POLICY, data=table).with_control(control)
    assert found.std_error == pytest.approx(np.sqrt(refit[3, 3]), rel=0.05)


@pytest.mark.parametrize("bounds", [(-1, 2), (12, np.inf), (-np.inf, -20), (3, 3.1)])
def test_quantiles_of_a_truncated_normal(bounds):
    shares = np.array([0.001, 0.5, 0.999])
    found = truncated_quantiles(shares, *map(np.array, bounds))
    assert found == pytest.approx(stats.truncnorm.ppf(shares, *bounds))


@pytest.mark.parametrize("upper", [1, 3, 7, 127, 1500, 20_000])
@pytest.mark.parametrize("lower", [0.5, 5, 100, 30_000, 200_000])
def test_the_tail_of_f(upper, lower):
    ratios = np.array([0, 1, 1.02, 1.3, 4, 30])
    expected = stats.f.sf(ratios, upper, lower)
    assert f_above(ratios, upper, np.full(6, lower)) == pytest.approx(expected, rel=1e-7)


@pytest.mark.parametrize("dof", [1, 4, 90])
@pytest.mark.parametrize("t", [-3, 0, 0.001, 2, 12])
def test_the_tail_of_t(t, dof):
    assert t_above(t, dof) == pytest.approx(stats.t.sf(t, dof), rel=1e-7)
