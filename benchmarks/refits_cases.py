"""The models that are refitted, and the simulated market of each."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

HELD_OUT = 13
CONTROLS = ["price", "promo"]
# The whole fit, then without the last weeks, with one more control, under wider priors, and
# with a stronger control. An added control's column has its variant's name.
VARIANTS = ["whole", "cut", "mild", "wide", "strong"]
ADDED = ["mild", "strong"]
# Mean weekly spend, true ROI and carry-over. The last two are too small to measure well.
CHANNELS = {
    "tv": (900, 2.0, 0.55),
    "search": (600, 2.5, 0.15),
    "social": (250, 1.0, 0.3),
    "radio": (120, 0.4, 0.4),
}


@dataclass(frozen=True)
class Case:
    name: str
    library: str
    seed: int
    weeks: int
    n_channels: int
    geos: int = 1
    knots: int = 1
    tight: bool = False

    @property
    def channels(self):
        return list(CHANNELS)[: self.n_channels]

    @property
    def variants(self):
        """Where knots make the geos take turns, the last geo's weeks are also left out alone."""
        return [*VARIANTS, "turn"] if self.geos > 1 and self.knots > 1 else VARIANTS

    def path(self, folder, variant):
        suffix = "binpb" if self.library == "meridian" else "nc"
        return folder / f"{self.name}_{variant}.{suffix}"


CASES = [
    Case("national", "pymc_marketing", 1, weeks=104, n_channels=4),
    Case("student_t", "pymc_marketing", 2, weeks=130, n_channels=4),
    Case("log_link", "pymc_marketing", 3, weeks=156, n_channels=4),
    Case("truncated", "pymc_marketing", 4, weeks=104, n_channels=3),
    Case("varying_intercept", "pymc_marketing", 5, weeks=130, n_channels=3),
    Case("geo", "pymc_marketing", 6, weeks=104, n_channels=3, geos=3),
    Case("tight_priors", "pymc_marketing", 10, weeks=104, n_channels=4, tight=True),
    Case("meridian_national", "meridian", 7, weeks=130, n_channels=4, knots=6),
    Case("meridian_geo", "meridian", 8, weeks=104, n_channels=3, geos=4, knots=8),
    Case("meridian_weekly_knots", "meridian", 9, weeks=104, n_channels=3, geos=4, knots=104),
    Case("meridian_tight_priors", "meridian", 11, weeks=156, n_channels=4, tight=True),
]


def controls(variant):
    return [*CONTROLS, variant] if variant in ADDED else CONTROLS


def autoregressive(rng, weeks, rho):
    """A series with unit variance."""
    values = rng.normal(size=weeks)
    for week in range(1, weeks):
        values[week] = rho * values[week - 1] + np.sqrt(1 - rho**2) * values[week]
    return values


def standardised(values):
    return (values - values.mean()) / values.std()


def effect(spend, roi, decay):
    """A longer carry-over and another curve than any of the models has."""
    carried = np.convolve(spend, (1 - decay) * decay ** np.arange(12))[: len(spend)]
    saturated = carried**1.3 / (carried**1.3 + (1.5 * spend.mean()) ** 1.3)
    return saturated * roi * spend.sum() / saturated.sum()


def one_geo(case, rng, demand, size):
    weeks = case.weeks
    season = np.sin(2 * np.pi * np.arange(weeks) / 52)
    rows = {"price": autoregressive(rng, weeks, 0.8), "promo": 1.0 * (rng.random(weeks) < 0.15)}
    media = 0
    for name in case.channels:
        mean, roi, decay = CHANNELS[name]
        # Budgets follow the season and, a little, the demand that no model sees.
        spend = np.exp(0.45 * autoregressive(rng, weeks, 0.4) + 0.15 * season + 0.1 * demand)
        if name in ("tv", "radio"):
            spend *= autoregressive(rng, weeks, 0.6) > -0.4
        rows[name] = size * mean * spend / spend.mean()
        media += effect(rows[name], roi * rng.lognormal(0, 0.15), decay) / size

    drift = 900 if case.name == "varying_intercept" else 200
    base = 10_000 + 700 * season + drift * demand - 400 * rows["price"] + 1100 * rows["promo"]
    shocks = rng.standard_t(3, weeks) if case.name == "student_t" else rng.normal(size=weeks)
    sales = base + media + 400 * shocks + 200 * autoregressive(rng, weeks, 0.6)
    if case.name == "log_link":
        sales = base * (1 + media / 10_000) * np.exp(0.04 * shocks)
    if case.name == "truncated":
        # A product that sells next to nothing without media, so that the bound matters.
        sales = np.abs(sales - 12_000)

    # Both controls follow tv's spend. The strong one also explains part of the weekly noise.
    mild = 0.6 * standardised(rows["tv"]) + 0.3 * demand + 0.7 * rng.normal(size=weeks)
    strong = mild + 0.35 * standardised(shocks)
    added = {"mild": standardised(mild), "strong": standardised(strong)}
    return pd.DataFrame(rows | added | {"sales": size * sales})


def simulate(case):
    """A row for each week and geo, in that order."""
    rng = np.random.default_rng(case.seed)
    dates = pd.date_range("2023-01-02", periods=case.weeks, freq="W-MON")
    demand = standardised(autoregressive(rng, case.weeks, 0.95))
    geos = [
        one_geo(case, rng, demand, size).assign(date=dates, geo=f"g{size}", population=1e5 * size)
        for size in range(1, case.geos + 1)
    ]
    return pd.concat(geos).sort_values(["date", "geo"], ignore_index=True)
