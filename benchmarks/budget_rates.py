"""How often regression.budget blocks a reseed or a refresh of a sound model with uncertain curves.

Usage: python budget_rates.py [TRIALS] [SEED]
"""

import json
import sys
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
from scipy import stats
from scipy.signal import lfilter
from scipy.special import log_ndtr, ndtr, ndtri

from pytest_mmm import run_gate

SHAPE, SAMPLES, SWEEPS, LAGS, WEEKS = (4, 400), ("chain", "draw"), 20, 4, 104
# Each channel's true effect, in standard errors at its true curve.
STRENGTHS = np.array([10, 5, 3, 1.5, 0.5])
NAMES = [f"c{i}" for i in range(len(STRENGTHS))]
# The rates of saturation that a fit considers: equally likely under the library's Gamma(3, 1).
RATES = stats.gamma(3).ppf((np.arange(16) + 0.5) / 16)
CASES = {
    "Reseed": (0, 0),
    "Monthly, rolling": (4, 4),
    "Quarterly, growing": (0, 13),
    "Quarterly, rolling": (13, 13),
}
with xr.open_dataset(
    Path(__file__).parent.parent / "examples/fits/healthy.nc", engine="h5netcdf"
) as root:
    ATTRS = root.attrs | {"channel_columns": json.dumps(NAMES), "control_columns": "null"}


def carried(spend, decays):
    weights = decays[:, None] ** np.arange(LAGS)
    return np.transpose([lfilter(w / w.sum(), 1, x) for w, x in zip(weights, spend.T, strict=True)])


class World:
    def __init__(self, rng):
        size = (LAGS + WEEKS + 13, len(NAMES))
        self.spend = rng.gamma(3, 1, size) * (rng.random(size) < rng.uniform(0.6, 1, len(NAMES)))
        self.scale, self.decays = self.spend.max(axis=0), rng.uniform(0, 0.5, len(NAMES))
        media = np.tanh(
            rng.choice(RATES, len(NAMES)) * carried(self.spend / self.scale, self.decays) / 2
        )
        errors = 1 / (media.std(axis=0) * np.sqrt(WEEKS))
        self.prior_sd = errors * np.maximum(STRENGTHS, 4)
        self.sales = 100 + media @ (errors * STRENGTHS) + rng.normal(size=len(media))
        # Prices that give the channels much the same ROI, so that the best budget is a close call.
        self.price = (
            errors * np.maximum(STRENGTHS, 2) * media.mean(axis=0) / self.spend.mean(axis=0) / 2
        )

    def posterior(self, rng, media, sales):
        """By Gibbs sampling, with the noise known. Every draw is the end of its own chain."""
        size, count = np.prod(SHAPE), len(NAMES)
        curves = np.tanh(RATES[:, None] * media.T[:, None] / 2)
        centred = curves - curves.mean(axis=2, keepdims=True)
        gram, moments = np.einsum("jrt,kst->jksr", centred, centred), centred @ sales
        beta, rate = np.zeros((size, count)), rng.integers(len(RATES), size=(size, count))
        for j in np.tile(range(count), SWEEPS):
            others = sum(beta[:, [k]] * gram[j, k][rate[:, k]] for k in range(count) if k != j)
            precision = np.diag(gram[j, j]) + self.prior_sd[j] ** -2
            z = (moments[j] - others) / precision**0.5
            evidence = z**2 / 2 + log_ndtr(z) - np.log(precision) / 2
            rate[:, j] = (evidence + rng.gumbel(size=z.shape)).argmax(axis=1)
            chosen = z[np.arange(size), rate[:, j]]
            beta[:, j] = (chosen - ndtri(rng.random(size) * ndtr(chosen))) / precision[
                rate[:, j]
            ] ** 0.5
        level = (beta * curves.mean(axis=2)[np.arange(count), rate]).sum(axis=1)
        return beta, RATES[rate], sales.mean() - level + rng.normal(size=size) / len(sales) ** 0.5

    def fit(self, rng, dropped, added):
        rows = slice(LAGS + dropped, LAGS + WEEKS + added)
        spend, sales = self.spend[rows], self.sales[rows]
        beta, rate, intercept = self.posterior(rng, carried(spend / self.scale, self.decays), sales)
        labels = {
            "channel": NAMES,
            "date": pd.date_range("2023-01-02", periods=len(self.sales), freq="7D")[rows],
        }
        by_channel, jitter = (*SAMPLES, "channel"), 1 + 1e-6 * rng.normal(size=(2, *beta.shape))
        posterior = {
            "saturation_beta": (by_channel, beta.reshape(*SHAPE, -1)),
            "saturation_lam": (by_channel, rate.reshape(*SHAPE, -1)),
            "adstock_alpha": (by_channel, (self.decays * jitter[0]).reshape(*SHAPE, -1)),
            "intercept_contribution": (SAMPLES, intercept.reshape(SHAPE)),
            "y_sigma": (SAMPLES, jitter[1, :, 0].reshape(SHAPE)),
        }
        prior = {
            "saturation_beta": (
                by_channel,
                abs(rng.normal(0, self.prior_sd, (1, 1000, len(NAMES)))),
            ),
            "saturation_lam": (by_channel, rng.choice(RATES, (1, 1000, len(NAMES)))),
        }
        data = {
            "channel_data": (("date", "channel"), spend * self.price),
            "channel_scale": ("channel", self.scale * self.price),
            "target_data": ("date", sales),
            "target_scale": 1.0,
        }
        return {
            "/": xr.Dataset(attrs=ATTRS),
            "posterior": xr.Dataset(posterior, {"channel": NAMES}),
            "prior": xr.Dataset(prior, {"channel": NAMES}),
            "sample_stats": xr.Dataset({"diverging": (SAMPLES, np.zeros(SHAPE, bool))}),
            "observed_data": xr.Dataset({"y": ("date", sales)}, {"date": labels["date"]}),
            "constant_data": xr.Dataset(data, labels),
        }


def trial(seed):
    rng, tally = np.random.default_rng(seed), Counter()
    world = World(rng)
    with tempfile.TemporaryDirectory() as folder:
        baseline = Path(folder, "baseline.json")
        if not run_gate(world.fit(rng, 0, 0), baseline=baseline, accept="Weak channels"):
            return Counter(refused=1)
        for case, periods in CASES.items():
            result = run_gate(world.fit(rng, *periods), baseline=baseline)
            (finding,) = (f for f in result.findings if f.check == "regression.budget")
            tally[case, "advice"] += finding.value is None or finding.value > finding.threshold
            tally[case, "budget"] += finding.status != "pass"
            tally[case, "anything"] += not result.passed
    return tally


def main(trials=200, seed=0):
    with ProcessPoolExecutor() as pool:
        tally = sum(pool.map(trial, [(seed, i) for i in range(trials)], chunksize=5), Counter())
    print(
        f"| Of {trials - tally['refused']} | Loss over the limit | `budget` blocks | Any blocks |"
    )
    print("|:--|--:|--:|--:|")
    for case in CASES:
        print(
            f"| {case} |", *(f"{tally[case, what]} |" for what in ("advice", "budget", "anything"))
        )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
