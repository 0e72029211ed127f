"""How often the gate blocks a routine refresh of a sound model, and catches a real move within one.

Usage: python refresh_rates.py [TRIALS] [SEED]
"""

import sys
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
from scipy.signal import lfilter
from scipy.special import ndtr, ndtri

from pytest_mmm import run_gate

SHAPE, SAMPLES, SWEEPS, NOISE, LAGS = (4, 500), ("chain", "draw"), 25, 1.0, 8
# Each channel's true effect, in standard errors of the first fit. Those near 2 sit at a limit.
STRENGTHS = (12, 6, 3, 2, 1.5, 1, 0.3)
REFRESHES = {"weekly": 1, "monthly": 4, "quarterly": 13}
WINDOWS = ("growing", "rolling")
POLICY = {"model": {"contribution": "media", "effect": "beta", "controls": ["season"]}}


def transformed(spend, decays):
    """As a model sees its own window: no media carry over from before it."""
    weights = decays[:, None] ** np.arange(LAGS)
    carried = [lfilter(w / w.sum(), 1, x) for w, x in zip(weights, spend.T, strict=True)]
    return np.tanh(np.transpose(carried) / 3)


class World:
    def __init__(self, rng):
        self.weeks, count = rng.choice([104, 156]), len(STRENGTHS)
        total = LAGS + self.weeks + max(REFRESHES.values())
        self.dates = pd.date_range("2023-01-02", periods=total, freq="7D", name="date")
        # About half of the channels run in flights of some weeks.
        on_air = lfilter([0.6], [1, -0.8], rng.normal(size=(total, count)), axis=0) > 0.3
        self.spend = rng.gamma(3, 0.7, (total, count)) * (on_air | (rng.random(count) < 0.5))
        self.decays, self.season = rng.uniform(0, 0.7, count), np.sin(np.arange(total) / 8.3)
        media = transformed(self.spend, self.decays)
        errors = NOISE / (media[: self.weeks].std(axis=0) * np.sqrt(self.weeks))
        self.prior_sd = errors * np.maximum(STRENGTHS, rng.uniform(1.5, 8, count))
        signal = media @ (errors * STRENGTHS) + 2 * self.season
        self.sales = 100 + signal + rng.normal(0, NOISE, total)

    def posterior(self, rng, design, sales):
        """By Gibbs sampling, with half-normal priors. Every draw is the end of its own chain."""
        size, (rows, columns) = np.prod(SHAPE), design.shape
        gram, moments, total = design.T @ design, design.T @ sales, sales @ sales
        beta = np.tile(np.linalg.solve(gram, moments), (size, 1))
        for _ in range(SWEEPS):
            squares = total - 2 * beta @ moments + ((beta @ gram) * beta).sum(axis=1)
            variance = squares / rng.chisquare(rows - 1, size)
            for j in range(columns):
                is_media = j < len(self.prior_sd)
                precision = gram[j, j] / variance + (self.prior_sd[j] ** -2 if is_media else 0)
                mean = (
                    (moments[j] - beta @ gram[j] + beta[:, j] * gram[j, j]) / variance / precision
                )
                above_zero = ndtr(mean * precision**0.5) if is_media else 1
                beta[:, j] = mean - ndtri(rng.random(size) * above_zero) / precision**0.5
        return beta, np.sqrt(variance)

    def fit(self, rng, start, stop):
        rows, names = slice(LAGS + start, LAGS + stop), [f"c{i}" for i in range(len(STRENGTHS))]
        media, sales = transformed(self.spend[rows], self.decays), self.sales[rows]
        design = np.c_[media, self.season[rows]]
        design -= design.mean(axis=0)
        beta, sd = self.posterior(rng, design, sales - sales.mean())
        noise = (
            rng.normal(size=(len(sd), len(sales)))
            + rng.normal(size=(len(sd), 1)) / len(sales) ** 0.5
        )
        predicted = (sales.mean() + beta @ design.T + sd[:, None] * noise).reshape(*SHAPE, -1)
        dates, channels = {"date": self.dates[rows]}, {"channel": names}
        effect = xr.DataArray(beta[:, :-1].reshape(*SHAPE, -1), channels, (*SAMPLES, "channel"))
        prior = abs(rng.normal(0, self.prior_sd, (1, 1000, len(names))))
        curve = xr.DataArray(media, dates | channels)
        groups = {
            "posterior": xr.Dataset({"beta": effect, "media": effect * curve}),
            "prior": xr.Dataset({"beta": ((*SAMPLES, "channel"), prior)}, channels),
            "sample_stats": xr.Dataset({"diverging": (SAMPLES, np.zeros(SHAPE, bool))}),
            "observed_data": xr.Dataset({"y": ("date", sales)}, dates),
            "posterior_predictive": xr.Dataset({"y": ((*SAMPLES, "date"), predicted)}, dates),
        }
        table = pd.DataFrame(self.spend[rows], columns=names).assign(
            **dates, season=self.season[rows]
        )
        return groups, table, curve


def moved(rng, groups, curve, accepted):
    """One channel, moved by three of the baseline's posterior sds or, if that is more, by 11%."""
    channel = rng.choice(accepted["channel"].values)
    old = accepted.sel(channel=channel)
    step = max(3 * old.std().item(), 0.11 * old.mean().item())
    step *= rng.choice([-1, 1]) if step < old.mean() / 2 else 1
    effect = groups["posterior"]["beta"] + step * (accepted["channel"] == channel)
    return channel, groups | {"posterior": xr.Dataset({"beta": effect, "media": effect * curve})}


def trial(seed):
    rng, tally = np.random.default_rng(seed), Counter()
    world = World(rng)
    old, table, _ = world.fit(rng, 0, world.weeks)
    with tempfile.TemporaryDirectory() as folder:
        baseline = Path(folder, "baseline.json")
        if not run_gate(old, POLICY, data=table, baseline=baseline, accept="Weak channels"):
            return Counter(refused=1)
        for (refresh, weeks), window in ((r, w) for r in REFRESHES.items() for w in WINDOWS):
            start = weeks if window == "rolling" else 0
            new, table, curve = world.fit(rng, start, world.weeks + weeks)
            result = run_gate(new, POLICY, data=table, baseline=baseline)
            tally[refresh, window, "blocked"] += not result.passed
            tally.update({finding.check for finding in result.findings if finding.blocks})
            channel, changed = moved(rng, new, curve, old["posterior"]["beta"])
            findings = run_gate(changed, POLICY, data=table, baseline=baseline).findings
            caught = ("regression.effect", channel, "fail")
            tally[refresh, window, "caught"] += caught in {
                (f.check, f.subject, f.status) for f in findings
            }
    return tally


def main(trials=300, seed=0):
    with ProcessPoolExecutor() as pool:
        tally = sum(pool.map(trial, [(seed, i) for i in range(trials)], chunksize=5), Counter())
    trials -= tally["refused"]
    print("| Refresh | Window | Blocked | Moves caught |\n|:--|:--|--:|--:|")
    for refresh in REFRESHES:
        for window in WINDOWS:
            cells = (
                f"{tally[refresh, window, what]} of {trials}" for what in ("blocked", "caught")
            )
            print(f"| {refresh} | {window} |", " | ".join(cells), "|")
    print({key: times for key, times in tally.items() if isinstance(key, str)})


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
