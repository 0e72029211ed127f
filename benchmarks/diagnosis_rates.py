"""How often a channel whose truth is known gets the diagnosis that it should.

Each has a Gaussian likelihood and its exact posterior (4 x 1,000 draws).
Usage: python diagnosis_rates.py [CHANNELS] [PRIOR_DRAWS] [SEED]
"""

import sys
from collections import Counter

import numpy as np
import xarray as xr
from fragility_rates import PRIORS, posterior

from pytest_mmm import Diagnostics

DIAGNOSES = ("supported", "weak", "bounded", "held_by_prior", "uninformed")
# Priors whose tails are too light to give way to distant data.
FIRM = ("Normal(0, 1)", "Normal(1, 0.3)", "HalfNormal(2)", "TruncatedNormal(0.5, 0.5)")


def far_above(prior, _, rng):
    """The data are three times as wide as the prior, and put the effect four errors above it."""
    error, grid = 3 * prior.std(), np.linspace(*prior.ppf([1e-12, 1 - 1e-12]), 3000)
    estimate = rng.normal(prior.mean() + 4 * error, error)
    weights = prior.pdf(grid) * np.exp(-(((grid - estimate) / error) ** 2) / 2)
    return np.interp(rng.random((4, 1000)), weights.cumsum() / weights.sum(), grid)


def of_size(effect):
    return lambda prior, error, rng: posterior(prior, error, effect, rng)


# truth: (its posterior, the priors, degrees of freedom)
TRUTHS = {
    "An effect of 4 errors": (of_size(4), PRIORS, 97),
    "The same, at 7,800 degrees of freedom": (of_size(4), PRIORS, 7800),
    "No effect": (of_size(0), PRIORS, 97),
    "An effect far above a tight prior": (far_above, FIRM, 97),
    "No data": (of_size(None), PRIORS, 97),
}


def diagnoses(draw, name, dof, channels, prior_draws, rng):
    prior, error = PRIORS[name]
    draws = {
        "posterior": [draw(prior, error, rng) for _ in range(channels)],
        "prior": prior.rvs((channels, 1, prior_draws), random_state=rng),
    }
    labels = {"channel": [f"c{i}" for i in range(channels)]}
    groups = {
        group: xr.Dataset({"beta": (("channel", "chain", "draw"), values)}, labels)
        for group, values in draws.items()
    }
    model = {"effect": "beta", "n_controls": 0, "n_obs": channels + dof + 1}
    return Counter(Diagnostics(groups, {"model": model}).robustness_summary()["evidence"])


def main(channels=100, prior_draws=500, seed=0):
    rng = np.random.default_rng(seed)
    print("| Truth |", " | ".join(f"`{d}`" for d in DIAGNOSES), "|\n|:--|--:|--:|--:|--:|--:|")
    for truth, (draw, names, dof) in TRUTHS.items():
        each = (diagnoses(draw, name, dof, channels, prior_draws, rng) for name in names)
        found = sum(each, Counter())
        print(f"| {truth} |", " | ".join(f"{found[d] / found.total():.1%}" for d in DIAGNOSES), "|")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
