"""How often `mcmc.rhat` blocks converged chains, and catches one that differs, by `allow_chance`.

Chains are autoregressive, of 1,000 draws, and go through the gate. A fault is put in the first
chain of one quantity. Usage: python chance_rhat_rates.py [TRIALS] [SEED]
"""

import sys

import numpy as np
import xarray as xr
from scipy.signal import lfilter

from pytest_mmm import run_gate

DRAWS = 1000
POLICY = {"enforce": ["mcmc"], "mcmc": {"allow_chance": True}}
# Chains, ESS, quantities, and the correlation between any two of them.
SETTINGS = (
    (4, 500, 10, 0),
    (4, 500, 100, 0),
    (4, 1000, 100, 0),
    (4, 1000, 1000, 0),
    (4, 1000, 100, 0.9),
    (4, 2000, 100, 0),
    (2, 500, 100, 0),
    (8, 1000, 100, 0),
)
# The chain's shift in posterior sds, and the factor on its spread.
FAULTS = {"shift 0.3": (0.3, 1), "shift 0.5": (0.5, 1), "shift 0.75": (0.75, 1)}
FAULTS |= {"spread x 1.5": (0, 1.5), "spread x 2": (0, 2)}
# Faults are plain to see in fewer trials than rare false alarms need.
TRIALS_PER_FAULTY_TRIAL = 4


def converged(rng, chains, ess, quantities, correlation):
    time = chains * DRAWS / ess
    memory = (time - 1) / (time + 1)
    noise = np.sqrt(1 - correlation) * rng.normal(size=(chains, DRAWS, quantities))
    noise += np.sqrt(correlation) * rng.normal(size=(chains, DRAWS, 1))
    noise[:, 1:] *= np.sqrt(1 - memory**2)
    return lfilter([1], [1, -memory], noise, axis=1)


def statuses(draws):
    posterior = xr.Dataset({"z": (("chain", "draw", "k"), draws)})
    return {f.check: f.status for f in run_gate({"posterior": posterior}, POLICY).findings}


def main(trials=200, seed=0):
    columns = ["Chains", "ESS", "Quantities", "Strict", "allow_chance", "ESS blocks", *FAULTS]
    print(f"| {' | '.join(columns)} |")
    for index, setting in enumerate(SETTINGS):
        rng = np.random.default_rng([seed, index])
        sound = [statuses(converged(rng, *setting)) for _ in range(trials)]
        rates = [
            np.mean([found["mcmc.rhat"] != "pass" for found in sound]),
            np.mean([found["mcmc.rhat"] == "fail" for found in sound]),
            np.mean([found["mcmc.ess"] == "fail" for found in sound]),
        ]
        caught = {fault: [] for fault in FAULTS}
        for _ in range(trials // TRIALS_PER_FAULTY_TRIAL):
            draws = converged(rng, *setting)
            first = draws[0, :, 0].copy()
            for fault, (shift, factor) in FAULTS.items():
                draws[0, :, 0] = first * factor + shift
                found = statuses(draws)
                caught[fault].append([found[c] == "fail" for c in ("mcmc.rhat", "mcmc.ess")])
        chains, ess, quantities, correlation = setting
        cells = [chains, ess, f"{quantities}{', correlated' if correlation else ''}"]
        cells += [f"{rate:.1%}" for rate in rates]
        cells += [f"{np.mean(c, 0)[0]:.0%} ({np.any(c, 1).mean():.0%})" for c in caught.values()]
        print(f"| {' | '.join(map(str, cells))} |", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
