"""Fit the PyMC-Marketing cases, and keep each fit in a folder. Fits already there are skipped.

python benchmarks/refits_pymc_marketing.py FOLDER [CASE ...]
"""

import numpy as np
import pymc as pm
import xarray as xr
from pymc_extras.prior import Prior
from pymc_marketing.hsgp_kwargs import HSGPKwargs
from pymc_marketing.mmm import MMM, GeometricAdstock, LogisticSaturation
from refits_cases import ADDED, HELD_OUT, controls, simulate
from refits_figures import figures, fit_all
from scipy.stats import norm

SAMPLER = {"chains": 4, "cores": 1, "tune": 500, "draws": 1000, "target_accept": 0.9}


class WithoutLastWeeks(Prior):
    """Drops rows from the likelihood alone, so that scaling and the intercept's basis stay put."""

    def create_likelihood_variable(self, name, mu, observed, xdist):
        model = pm.modelcontext(None)
        model.add_coord("kept", range(len(model.coords["date"]) - HELD_OUT))
        mu, observed = (x.isel(date=slice(-HELD_OUT)).rename(date="kept") for x in (mu, observed))
        return super().create_likelihood_variable(name, mu=mu, observed=observed, xdist=xdist)


def likelihood(case, variant, dims):
    name, extra = {
        "student_t": ("StudentT", {"nu": Prior("Gamma", alpha=2, beta=0.1)}),
        "truncated": ("TruncatedNormal", {"lower": 0}),
        "log_link": ("LogNormal", {}),
    }.get(case.name, ("Normal", {}))
    sigma = Prior("HalfNormal", sigma=0.5, dims=dims)
    if variant == "cut":
        return WithoutLastWeeks(name, sigma=sigma, **extra, dims=("kept", *dims))
    return Prior(name, sigma=sigma, **extra, dims=("date", *dims))


def build(case, variant):
    dims = ("geo",) if case.geos > 1 else ()
    config = {"likelihood": likelihood(case, variant, dims)}
    if dims:
        config["gamma_control"] = Prior("Normal", mu=0, sigma=2, dims="control")
        config["gamma_fourier"] = Prior("Laplace", mu=0, b=1, dims="fourier_mode")
    if case.name == "varying_intercept":
        config["intercept_tvp_config"] = HSGPKwargs(m=20, eta_lam=5, ls_mu=20, ls_sigma=5)

    width = 0.04 if case.tight else 1.0 if case.name == "truncated" else 0.25
    width *= 2 if variant == "wide" else 1
    curve = {
        "beta": Prior("HalfNormal", sigma=width, dims=(*dims, "channel")),
        "lam": Prior("Gamma", alpha=3, beta=1, dims="channel"),
    }
    decay = {"alpha": Prior("Beta", alpha=1, beta=3, dims="channel")}
    return MMM(
        date_column="date",
        target_column="sales",
        channel_columns=case.channels,
        control_columns=controls(variant),
        dims=dims,
        adstock=GeometricAdstock(l_max=6, priors=decay),
        saturation=LogisticSaturation(priors=curve),
        yearly_seasonality=1,
        time_varying_intercept=case.name == "varying_intercept",
        link="log" if case.name == "log_link" else "identity",
        model_config=config,
    )


def fit(case, variant, rows, seed, **sampler):
    mmm = build(case, variant)
    inputs = rows[["date", *mmm.dims, *mmm.channel_columns, *mmm.control_columns]]
    mmm.fit(inputs, rows["sales"], random_seed=seed, progressbar=False, **SAMPLER | sampler)
    return mmm


def save(case, variant, seed, path):
    fit(case, variant, simulate(case), seed).save(str(path))


def describe(case, variant, path):
    tree = xr.load_datatree(path)
    draws, scale = tree["posterior"].to_dataset(), tree["constant_data"]["target_scale"]
    mu, sigma, contribution = draws["mu"], draws["y_sigma"], draws["channel_contribution"]
    expected, slope = mu, scale
    if case.name == "log_link":
        contribution = np.exp(mu) - np.exp(mu - contribution)
        expected, slope = np.exp(mu + sigma**2 / 2), 1
    if case.name == "truncated":
        expected = mu + sigma * xr.apply_ufunc(lambda z: norm.pdf(z) / norm.cdf(z), mu / sigma)
    added = None
    if variant in ADDED:
        added = by_geo(draws["gamma_control"].sel(control=variant) * slope).mean("geo").values
    return figures(
        case,
        simulate(case),
        by_geo(contribution * scale).sum("geo").transpose(..., "date", "channel").values,
        by_geo(expected * scale).transpose(..., "date", "geo").values,
        added,
        draws.drop_dims("date"),
        tree["sample_stats"]["diverging"],
    )


def by_geo(array):
    array = array if "geo" in array.dims else array.expand_dims("geo")
    return array.transpose("chain", "draw", ...)


if __name__ == "__main__":
    fit_all("pymc_marketing", save, describe)
