"""Small fits whose truth is known, and shorthands for judging them."""

from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
from scipy.signal import lfilter

from pytest_mmm import run_gate

ROOT = Path(__file__).parent.parent
FITS = Path(__file__).parent / "fits"
REFERENCE = Path(__file__).parent / "reference"
HEALTHY, FAILING = (ROOT / "examples" / "fits" / f"{name}.nc" for name in ("healthy", "failing"))
SAMPLES = ("chain", "draw")
BY_PERIOD = "plausibility.baseline/periods"
DATES = pd.date_range("2025-01-06", periods=200, freq="W-MON")


def chains(rng, shape, rho=0.0):
    """Stationary standard-normal series along the second axis."""
    noise = rng.normal(size=shape)
    noise[:, 1:] *= np.sqrt(1 - rho**2)
    return lfilter([1], [1, -rho], noise, axis=1)


def linear_fit(seed=0, effects=None, draws=400, n_obs=60):
    """A healthy fit with scalar coefficients. `effects` maps a channel to its mean and sd."""
    rng, shape = np.random.default_rng(seed), (4, draws)
    effects = effects or {"tv": (2.0, 0.1), "search": (1.0, 0.1)}
    labels = {"chain": range(4), "draw": range(draws)}
    posterior = {f"beta_{c}": (SAMPLES, rng.normal(*v, shape)) for c, v in effects.items()}
    prior = {f"beta_{c}": (SAMPLES, rng.normal(0, 3, (1, 1000))) for c in effects}
    posterior["sigma"] = (SAMPLES, rng.lognormal(0, 0.1, shape))
    prior["sigma"] = (SAMPLES, rng.lognormal(0, 1, (1, 1000)))
    statistics = {"diverging": np.zeros(shape, bool), "energy": rng.normal(size=shape)}
    observed = np.random.default_rng(99).normal(100, 10, len(DATES))[:n_obs]
    return {
        "posterior": xr.Dataset(posterior, labels),
        "prior": xr.Dataset(prior, {"chain": [0], "draw": range(1000)}),
        "sample_stats": xr.Dataset({k: (SAMPLES, v) for k, v in statistics.items()}, labels),
        "observed_data": xr.Dataset({"y": ("date", observed)}, {"date": DATES[:n_obs]}),
    }


def with_predictions(groups, error=2.0, spread=2.0, seed=0):
    rng, observed = np.random.default_rng(seed), groups["observed_data"]["y"]
    centre = observed.values + rng.normal(0, error, observed.shape)
    draws = centre + rng.normal(0, spread, (2, 200, *observed.shape))
    predicted = xr.DataArray(draws, observed.coords, (*SAMPLES, *observed.dims))
    return groups | {"posterior_predictive": predicted.to_dataset(name="y")}


def media_fit(seed=0, roi=None, weeks=slice(0, 30), draws=400, sales=1.0, spend=1.0):
    """A fit with contributions, and the table of its spend. `roi` maps to (mean, sd)."""
    roi = roi or {"tv": (2.0, 0.1), "search": (4.0, 0.2)}
    groups = linear_fit(
        seed,
        {c: (m * sales / spend, s * sales / spend) for c, (m, s) in roi.items()},
        draws,
        len(DATES),
    )
    groups["prior"] *= sales / spend
    groups["observed_data"] = groups["observed_data"].isel(date=weeks) * sales
    paid = {
        c: np.random.default_rng(list(c.encode())).gamma(4, 0.5, len(DATES))[weeks] * spend
        for c in roi
    }
    table = pd.DataFrame({"date": DATES[weeks]} | paid)
    parts = [
        groups["posterior"][f"beta_{c}"] * xr.DataArray(paid[c], {"date": DATES[weeks]})
        for c in roi
    ]
    groups["posterior"]["media"] = xr.concat(
        parts, pd.Index(list(roi), name="channel", dtype=object)
    )
    return groups, table


MEDIA = {"model": {"contribution": "media"}}


def save(groups, path, **encoding):
    for index, (name, data) in enumerate(groups.items()):
        settings = dict.fromkeys(data.data_vars, encoding) if encoding else None
        data.to_netcdf(
            path, mode="a" if index else "w", group=name, engine="h5netcdf", encoding=settings
        )
    return path


def read(path):
    with xr.open_datatree(path, engine="h5netcdf") as tree:
        return {
            node.path.strip("/") or "/": node.to_dataset().load().drop_encoding()
            for node in tree.subtree
        }


def found(result, check, subject=None):
    """The one finding of a check on a subject. That of the baseline by period has its own key."""
    findings = (f for f in result.findings if f.key != BY_PERIOD)
    (finding,) = (f for f in findings if f.check == check and f.subject == subject)
    return finding


def judge(source, check, subject=None, policy=None, **options):
    """A check's finding, with its group enforced."""
    policy = {"enforce": [check.partition(".")[0]]} | (policy or {})
    return found(run_gate(source, policy, **options), check, subject)


def blocked(result):
    return {(f.check, f.subject) for f in result.findings if f.blocks}
