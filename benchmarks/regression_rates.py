"""How often the regression group blocks a reseed, and catches a real move.

Both fits of a trial have 4 x 1,000 autocorrelated draws of each channel's ROI, and go through the
whole gate. Usage: python regression_rates.py [TRIALS] [SEED]
"""

import sys
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pandas as pd
import xarray as xr
from scipy import stats
from scipy.signal import lfilter

from pytest_mmm import run_gate

SHAPE, WEEKS = (4, 1000), 12
# Each turns standard normal draws into a channel's posterior. The first is well identified.
KINDS = (
    lambda z: 3 + 0.3 * z,
    lambda z: 0.1 + z,  # weak, with a mean near zero
    lambda z: np.exp(1.5 * z),  # skewed, with a heavy tail
    lambda z: 1 + 0.5 * stats.t.ppf(stats.norm.cdf(z), 2.5),  # heavy tails on both sides
    lambda z: 0.98 + 0.5 * z,  # on the edge of passing robustness
    lambda z: abs(z),  # no effect, under a positive prior
)
# A pair that fails mcmc is never compared. Lax limits keep every pair in, noisy ones included.
POLICY = {
    "enforce": ["mcmc"],
    "mcmc": {"rhat_threshold": 1.1, "ess_threshold": 50},
    "model": {"contribution": "media", "effect": "beta", "n_controls": 0, "n_obs": 130},
}


def fit(rng, rhos, move, table):
    columns = []
    for index, rho in enumerate(rhos):
        noise = rng.normal(size=SHAPE)
        noise[:, 1:] *= np.sqrt(1 - rho**2)
        columns.append(KINDS[index % len(KINDS)](lfilter([1], [1, -rho], noise)))
    columns[0] = columns[0] * (1 + move)
    dims, labels = ("channel", "chain", "draw"), {"channel": list(table.columns)}
    beta = xr.DataArray(columns, labels, dims)
    return {
        "posterior": xr.Dataset({"beta": beta, "media": beta * xr.DataArray(table)}),
        "prior": xr.Dataset({"beta": (dims, rng.normal(0, 10, (len(rhos), 1, 500)))}, labels),
        "sample_stats": xr.Dataset({"diverging": (dims[1:], np.zeros(SHAPE, bool))}),
    }


def trial(case):
    channels, move, seed = case
    rng = np.random.default_rng(seed)
    rhos = rng.uniform(0, 0.8, channels)
    dates = pd.date_range("2025-01-06", periods=WEEKS, freq="W", name="date")
    names = pd.Index([f"c{i}" for i in range(channels)], name="channel", dtype=object)
    table = pd.DataFrame(rng.gamma(4, size=(WEEKS, channels)), dates, names)
    old, new = fit(rng, rhos, 0, table), fit(rng, rhos, move * rng.choice([-1, 1]), table)
    blocking = [f for f in run_gate(new, POLICY, data=table, baseline=old).findings if f.blocks]
    if move:
        return any(
            (f.check, f.subject, f.status) == ("regression.effect", "c0", "fail") for f in blocking
        )
    return any(finding.group == "regression" for finding in blocking)


def main(trials=1000, seed=0):
    print("| Channels | Reseeds blocked | 20% moves caught |\n|--:|--:|--:|")
    with ProcessPoolExecutor() as pool:
        for channels in (3, 10):
            cells = []
            for move, count in ((0, trials), (0.2, trials // 5)):
                cases = [(channels, move, (seed, channels, count, i)) for i in range(count)]
                cells.append(f"{sum(pool.map(trial, cases, chunksize=10))} of {count:,}")
            print(f"| {channels} |", " | ".join(cells), "|")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
