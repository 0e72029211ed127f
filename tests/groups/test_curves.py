import json

import numpy as np
import pytest
from synthetic import FITS, HEALTHY, MEDIA, found, judge, media_fit, read, save

from pytest_mmm import Diagnostics, load_trace, render, run_gate
from pytest_mmm.groups.plausibility.curves import curve_figures

CHECK = "plausibility.carry_over"
COMPONENTS = "pymc_marketing.mmm.components.adstock"


@pytest.fixture
def edited(tmp_path):
    """The example's parameters, with other draws for tv and other options for the adstock."""

    def make(adstock=None, **draws):
        groups, rng = read(HEALTHY), np.random.default_rng(0)
        del groups["prior"]
        derived = ["channel_contribution", "total_media_contribution_original_scale"]
        posterior = groups["posterior"] = groups["posterior"].drop_vars(derived)
        for name, draw in draws.items():
            if name not in posterior:
                posterior[name] = posterior["adstock_alpha"].copy()
            posterior[name].loc[{"channel": "tv"}] = draw(rng, (4, 1000))
        attrs = groups["/"].attrs
        attrs["adstock"] = json.dumps(json.loads(attrs["adstock"]) | (adstock or {}))
        return save(groups, tmp_path / "fit.nc")

    return make


def near(value, sd=1e-4):
    return lambda rng, size: rng.normal(value, sd, size)


def summary(source):
    with Diagnostics(source) as diagnostics:
        return diagnostics.roi_summary().set_index("channel")


def test_a_slow_decay_is_cut_off_and_the_lags_advised_would_do(edited):
    finding = judge(edited(adstock_alpha=near(0.8)), CHECK, "tv")
    assert (finding.status, finding.threshold) == ("fail", 0.1)
    assert finding.value == pytest.approx(0.8**4, abs=1e-4)
    assert "l_max=11 " in finding.remedy
    for lags, status in ((10, "fail"), (11, "pass")):
        assert judge(edited({"l_max": lags}, adstock_alpha=near(0.8)), CHECK, "tv").status == status


def test_no_lags_are_advised_that_the_data_do_not_span(edited):
    finding = judge(edited(adstock_alpha=near(0.995)), CHECK, "tv")
    assert finding.status == "fail"
    assert "too few periods" in finding.remedy


@pytest.mark.parametrize(("lags", "status"), [(2, "skipped"), (4, "pass"), (9, "pass")])
def test_a_wide_prior_restated_is_no_alarm(edited, lags, status):
    options = {"l_max": lags, "priors": {"alpha": {"dist": "Uniform", "kwargs": {}}}}
    fit = edited(options, adstock_alpha=lambda rng, size: rng.uniform(size=size))
    assert judge(fit, CHECK, "tv").status == status
    assert summary(fit).loc["tv", "half_life_set_by"] == "prior"


def test_data_that_overturn_the_prior_need_not_be_certain(edited):
    finding = judge(edited({"l_max": 8}, adstock_alpha=near(0.78, 0.04)), CHECK, "tv")
    assert finding.status == "fail"
    assert finding.value == pytest.approx(0.78**8, abs=0.01)


def test_a_binomial_adstock_ends(edited):
    fit = edited({"__type__": f"{COMPONENTS}.BinomialAdstock"}, adstock_alpha=near(0.95))
    finding = judge(fit, CHECK, "tv")
    assert (finding.status, finding.value) == ("pass", 0)


def test_a_late_peak(edited):
    options = {"__type__": f"{COMPONENTS}.DelayedAdstock", "l_max": 6}
    fit = edited(options, adstock_alpha=near(0.6), adstock_theta=near(5))
    weights = 0.6 ** (np.arange(30) - 5) ** 2
    assert judge(fit, CHECK, "tv").value == pytest.approx(
        weights[6:].sum() / weights.sum(), abs=1e-3
    )
    assert 4 < summary(fit).loc["tv", "half_life"] <= 5


def test_a_custom_adstock_is_skipped(edited):
    finding = judge(edited({"__type__": "mine.Slow"}), CHECK)
    assert finding.status == "skipped"
    assert "Slow" in finding.message


def test_a_fit_without_a_model_is_skipped():
    groups, table = media_fit()
    assert judge(groups, CHECK, None, MEDIA, data=table).status == "skipped"
    row = Diagnostics(groups, MEDIA, data=table).roi_report().channels[0]
    assert np.isnan(row.half_life)
    assert row.saturation_set_by == "unknown"


def test_a_marginal_roi_that_rests_on_the_prior_is_marked(edited):
    fit = edited(saturation_lam=lambda rng, size: rng.gamma(3, 1, size))
    rows, result = summary(fit), run_gate(fit)
    assert rows["saturation_set_by"].tolist() == ["prior", "data", "data"]
    assert rows["marginal_roi_rests_on_prior"].tolist() == [True, False, False]
    assert found(result, CHECK, "tv").status == "pass"
    text = render(result, "html")
    assert f"{rows.loc['tv', 'marginal_roi']:#.3g}*" in text
    assert "rests on the prior" in text
    assert f"{rows.loc['tv', 'saturation']:.0%} (prior)" in text


@pytest.mark.parametrize(
    "fit",
    [
        HEALTHY,
        FITS / "pm0_geo.nc",
        FITS / "pm1_hierarchical.nc",
        FITS / "meridian_geo_mixed.binpb",
        FITS / "meridian_contribution.binpb",
    ],
    ids=lambda path: path.name,
)
def test_saturation_is_what_marginal_roi_falls_short_by(fit):
    rows = summary(fit).dropna(subset="roi")
    expected = 1 - rows["marginal_roi"] / rows["roi"]
    assert rows["saturation"].to_dict() == pytest.approx(expected.to_dict(), abs=0.03)


@pytest.mark.parametrize(
    ("fit", "name", "lags"),
    [("mmm_framework", "adstock_alpha_tv", 8), ("meridian_contribution.binpb", "alpha_m", None)],
)
def test_other_libraries_decays(fit, name, lags):
    with load_trace(FITS / fit) as trace:
        figures, alpha = curve_figures(trace, "tv"), trace.posterior[name]
        alpha = float(alpha.sel(dict.fromkeys(alpha.dims[2:], "tv")).median())
        assert figures.lags == (lags or trace.layout.options.max_lag + 1)
    assert figures.half_life.median == pytest.approx(np.log(0.5) / np.log(alpha), rel=0.03)
    assert np.median(figures.cut_off.posterior) == pytest.approx(alpha**figures.lags, rel=0.3)
    assert figures.half_life.set_by == "data"


@pytest.mark.parametrize(
    "fit", sorted(FITS.glob("pymc_marketing_options/*.nc")), ids=lambda path: path.stem
)
def test_every_option_has_figures(fit):
    with load_trace(fit) as trace:
        figures = curve_figures(trace, "tv")
    assert 0 <= figures.half_life.median < figures.lags
    assert figures.saturation.median <= 1
    assert ((figures.cut_off.posterior > -1e-9) & (figures.cut_off.posterior <= 1)).all()
