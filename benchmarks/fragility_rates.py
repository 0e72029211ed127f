"""How often the robustness checks pass a channel whose truth is known.

Each channel has a Gaussian likelihood, its exact posterior (4 x 1,000 draws), 500 prior draws
and 97 residual degrees of freedom. Usage: python fragility_rates.py [CHANNELS] [SEED]
"""

import sys

import numpy as np
import xarray as xr
from scipy import stats

from pytest_mmm import run_gate

# prior: (distribution, standard error of the data's estimate)
PRIORS = {
    "Normal(0, 1)": (stats.norm(), 0.1),
    "Normal(1, 0.3)": (stats.norm(1, 0.3), 0.15),
    "StudentT(3)": (stats.t(3), 0.1),
    "Laplace(0, 1)": (stats.laplace(), 0.1),
    "HalfNormal(2)": (stats.halfnorm(scale=2), 0.05),
    "HalfCauchy(1)": (stats.halfcauchy(), 0.1),
    "TruncatedNormal(0.5, 0.5)": (stats.truncnorm(-1, np.inf, 0.5, 0.5), 0.05),
    "Exponential(1)": (stats.expon(), 0.05),
    "Gamma(2.25, 1.5)": (stats.gamma(2.25, scale=2 / 3), 0.15),
    "Gamma(25, 25)": (stats.gamma(25, scale=0.04), 0.15),
    "InverseGamma(3, 2)": (stats.invgamma(3, scale=2), 0.2),
    "LogNormal(0.2, 0.9)": (stats.lognorm(0.9, scale=np.exp(0.2)), 0.4),
    "LogNormal(0, 0.5)": (stats.lognorm(0.5), 0.25),
    "LogNormal(0, 0.2)": (stats.lognorm(0.2), 0.15),
    "Weibull(1.5, 1)": (stats.weibull_min(1.5), 0.08),
    "Beta(2, 5)": (stats.beta(2, 5), 0.03),
    "Uniform(0, 5)": (stats.uniform(0, 5), 0.1),
}
# truth: the effect in standard errors, or None where the data say nothing
TRUTHS = {"no effect": 0, "no data": None, "effect of 4 errors": 4}


def posterior(prior, error, effect, rng):
    if effect is None:
        return prior.rvs((4, 1000), random_state=rng)
    estimate = rng.normal(effect * error, error)
    edges = np.linspace(
        max(prior.support()[0], estimate - 9 * error), max(estimate, 0) + 12 * error, 3001
    )
    middles = (edges[1:] + edges[:-1]) / 2
    weights = prior.pdf(middles) * stats.norm.pdf(middles, estimate, error)
    return np.interp(rng.random((4, 1000)), np.append(0, weights.cumsum()) / weights.sum(), edges)


def share_passed(prior, error, effect, channels, rng):
    names = [f"c{i}" for i in range(channels)]
    draws = {
        "posterior": [posterior(prior, error, effect, rng) for _ in names],
        "prior": prior.rvs((channels, 1, 500), random_state=rng),
    }
    groups = {
        k: xr.Dataset({"beta": (("channel", "chain", "draw"), v)}, {"channel": names})
        for k, v in draws.items()
    }
    return gated(groups, channels, n_obs=channels + 98)


def share_passed_in_panel(geos, effect, channels, rng):
    """Independent half-normal priors, and 104 weeks for each geo."""
    dims, labels = (
        ("chain", "draw", "geo", "channel"),
        {"channel": [f"c{i}" for i in range(channels)]},
    )
    estimates = rng.normal(effect, 1, (geos, channels))
    below = stats.norm.cdf(-estimates)
    draws = {
        "posterior": estimates + stats.norm.ppf(rng.uniform(below, 1, (4, 250, geos, channels))),
        "prior": abs(rng.normal(0, 30, (1, 500, geos, channels))),
    }
    groups = {name: xr.Dataset({"beta": (dims, values)}, labels) for name, values in draws.items()}
    return gated(groups, channels, n_obs=channels + 104 * geos)


def gated(groups, channels, n_obs):
    model = {"effect": "beta", "n_controls": 0, "n_obs": n_obs}
    findings = run_gate(groups, {"enforce": ["robustness"], "model": model}).findings
    return 1 - len({finding.subject for finding in findings if finding.blocks}) / channels


def main(channels=1000, seed=0):
    rng = np.random.default_rng(seed)
    print("| Prior |", " | ".join(TRUTHS), "|\n|:--|--:|--:|--:|")
    for name, prior in PRIORS.items():
        shares = (share_passed(*prior, effect, channels, rng) for effect in TRUTHS.values())
        print(f"| {name} |", " | ".join(f"{share:.1%}" for share in shares), "|")
    print("\n| Geos | no effect | effect of 2 errors in each geo |\n|--:|--:|--:|")
    for geos in (3, 10, 40):
        shares = (share_passed_in_panel(geos, effect, channels // 5, rng) for effect in (0, 2))
        print(f"| {geos} |", " | ".join(f"{share:.1%}" for share in shares), "|")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
