"""Write data.csv: 117 simulated weeks of sales, with known channel effects."""

from pathlib import Path

import numpy as np
import pandas as pd

WEEKS = 117
# channel: (typical weekly spend, share of weeks on air, carry-over, saturation rate, ceiling)
CHANNELS = {
    "tv": (40_000, 0.70, 0.45, 3.0, 130_000),
    "search": (15_000, 0.85, 0.10, 3.5, 70_000),
    "social": (9_000, 0.75, 0.25, 3.0, 50_000),
}


def carried_over(spend, rate, lags=4):
    weights = rate ** np.arange(lags)
    return np.convolve(spend, weights / weights.sum())[: len(spend)]


def main():
    rng = np.random.default_rng(11)
    promo = (rng.random(WEEKS) < 0.2).astype(float)
    price = rng.normal(0, 1, WEEKS).round(3)
    table = {"date": pd.date_range("2024-01-01", periods=WEEKS, freq="W-MON")}
    table |= {"price_index": price, "promo": promo}
    sales = 180_000 - 7_000 * price + 22_000 * promo + rng.normal(0, 4_000, WEEKS)
    for name, (typical, on_air, carry, rate, ceiling) in CHANNELS.items():
        spend = typical * rng.gamma(3, 1 / 3, WEEKS) * (rng.random(WEEKS) < on_air)
        if name == "social":
            # Social rises in promotion weeks, so a model without `promo` over-credits it.
            spend += typical * promo
        table[name] = spend.round()
        sales += ceiling * np.tanh(rate * carried_over(spend / spend.max(), carry) / 2)
    # Radio is small and steady: these data can say almost nothing about it.
    table["radio"] = (1_500 * rng.normal(1, 0.03, WEEKS)).round()
    table["sales"] = (sales + 2 * table["radio"]).round()
    # Podcasts bring nothing.
    table["podcast"] = (2_000 * rng.gamma(3, 1 / 3, WEEKS) * (rng.random(WEEKS) < 0.5)).round()
    pd.DataFrame(table).to_csv(Path(__file__).with_name("data.csv"), index=False)


if __name__ == "__main__":
    main()
