"""How often the predictive group blocks a sound holdout, and catches a bad one.

The target is flat, with noise of sd 1, and 104 training periods. Each trial goes through the gate.
Usage: python holdout_rates.py [TRIALS] [SEED]
"""

import sys

import numpy as np
import pandas as pd
import xarray as xr
from scipy.signal import lfilter

from pytest_mmm import run_gate

TRAINING, DRAWS, LEVEL = 104, 400, 100
POLICY = {"enforce": ["predictive"]}
# Periods, the errors' autocorrelation, and geos, whose errors correlate by GEO_CORRELATION.
SETTINGS = [(n, rho, geos) for geos in (1, 5) for rho in (0, 0.6) for n in (4, 13, 52)]
GEO_CORRELATION = 0.5
# The forecast's bias, and the factor on its spread.
FAULTS = {"Bias 2": (2, 1), "Bias 4": (4, 1), "Bias 4, spread x 2.5": (4, 2.5)}
FAULTS |= {"Bias 2, spread x 10": (2, 10), "Spread x 0.4": (0, 0.4)}
# Faults are plain to see in fewer trials than rare false alarms need.
TRIALS_PER_FAULTY_TRIAL = 4


def noise(rng, draws, periods, rho, geos):
    shocks = np.sqrt(1 - GEO_CORRELATION) * rng.normal(size=(draws, periods, geos))
    shocks += np.sqrt(GEO_CORRELATION) * rng.normal(size=(draws, periods, 1))
    shocks[:, 1:] *= np.sqrt(1 - rho**2)
    return lfilter([1], [1, -rho], shocks, axis=1)


def trial(rng, periods, rho, geos, bias=0, spread=1):
    """Whether the holdout blocks, and whether its R² is at or below zero."""
    total = TRAINING + periods
    labels = {"date": pd.date_range("2023-01-02", periods=total, freq="7D"), "geo": range(geos)}
    observed = xr.DataArray(LEVEL + noise(rng, 1, total, rho, geos)[0], labels)
    # Draws are independent, as from the usual likelihood, whatever the real errors are.
    draws = rng.normal(size=(1, DRAWS, total, geos))
    draws[:, :, TRAINING:] = bias + spread * draws[:, :, TRAINING:]
    predicted = xr.DataArray(LEVEL + draws, {"chain": [0], "draw": range(DRAWS)} | labels)
    fit, later = {"date": slice(TRAINING)}, {"date": slice(TRAINING, None)}
    groups = {
        "posterior": xr.Dataset({"sigma": (("chain", "draw"), rng.normal(size=(1, 4)))}),
        "observed_data": observed[fit].to_dataset(name="y"),
        "posterior_predictive": predicted[fit].to_dataset(name="y"),
        "predictions": predicted[later].to_dataset(name="y"),
        "predictions_observed_data": observed[later].to_dataset(name="y"),
    }
    result = run_gate(groups, POLICY)
    held_out = result.to_dict()["traces"][0]["reports"]["predictive"]["holdout"]
    return any(f.blocks for f in result.findings if f.subject == "holdout"), held_out["r2"] <= 0


def main(trials=200, seed=0):
    columns = ["Periods", "Autocorrelation", "Geos", "R² ≤ 0", "Sound", *FAULTS]
    print(f"| {' | '.join(columns)} |")
    for index, setting in enumerate(SETTINGS):
        rng = np.random.default_rng([seed, index])
        blocked, low_r2 = np.mean([trial(rng, *setting) for _ in range(trials)], axis=0)
        cells = [*setting, f"{low_r2:.0%}", f"{blocked:.1%}"]
        for fault in FAULTS.values():
            runs = range(trials // TRIALS_PER_FAULTY_TRIAL)
            cells.append(f"{np.mean([trial(rng, *setting, *fault)[0] for _ in runs]):.0%}")
        print(f"| {' | '.join(map(str, cells))} |", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
