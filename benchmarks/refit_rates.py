"""How often each check of stability and refutation warns, in worlds whose flaw is known.

Usage: python refit_rates.py [TRIALS] [SEED]
"""

import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from pytest_mmm import run_gate

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from linear_world import POLICY, World, wander, with_noise_fitted

CHECKS = ("backtest", "refresh", "influence", "placebo", "future_spend")


def missing_trend(world, rng):
    return world.changed(sales=world.sales + 1.5 * wander(rng, world.sales.shape, 0.9))


def spend_follows_demand(world, rng):
    demand, before = wander(rng, world.sales.shape, 0.9), world.media[0]
    world.spend[0] = np.exp(0.3 * demand + 0.4 * rng.normal(size=demand.shape))
    return world.changed(sales=world.sales + 8 * (world.media[0] - before) + 1.5 * demand)


def one_freak_week(world, _):
    return world.changed(sales=world.sales + 10 * (world.spend[0] == world.spend[0].max()))


def tv_stops_working(world, _):
    return world.changed(sales=world.sales - 8 * world.media[0] * (np.arange(104) >= 91))


FLAWS = {
    "Sound": lambda world, _: world,
    "A slow trend is missing": missing_trend,
    "TV's spend follows hidden demand": spend_follows_demand,
    "One freak week": one_freak_week,
    "TV stops working for the last quarter": tv_stops_working,
}


def trial(seed):
    tally = Counter()
    for name, flaw in FLAWS.items():
        world = flaw(World.sound(seed), np.random.default_rng([*seed, 1]))
        groups, table = with_noise_fitted(world).fit()
        findings = run_gate(groups, POLICY, data=table).findings
        tally.update({(name, f.check.partition(".")[2]) for f in findings if f.status == "warn"})
    return tally


def main(trials=200, seed=0):
    with ProcessPoolExecutor() as pool:
        tally = sum(pool.map(trial, [(seed, i) for i in range(trials)], chunksize=5), Counter())
    print("| World |", *(f"`{check}` |" for check in CHECKS))
    print("|:--|" + "--:|" * len(CHECKS))
    for name in FLAWS:
        print(f"| {name} |", *(f"{tally[name, check] / trials:.0%} |" for check in CHECKS))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
