"""The small simulated data set behind every fit in this folder."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

HERE = Path(__file__).parent
CHANNELS = ["tv", "search"]


def table(weeks=40, geos=()):
    rng = np.random.default_rng(5)
    frames = []
    for size, geo in enumerate(geos or [None], start=1):
        tv, search = (rng.gamma(2, s, weeks) * (rng.random(weeks) < 0.8) for s in (500, 200))
        price = rng.normal(size=weeks)
        lift = 4000 * tv / (tv + 1500) + 2500 * search / (search + 600)
        sales = 5000 + lift - 200 * price + rng.normal(0, 100, weeks)
        dates = pd.date_range("2025-01-06", periods=weeks, freq="W-MON")
        columns = {"tv": tv * size, "search": search * size, "price": price, "sales": sales * size}
        frame = pd.DataFrame({"date": dates} | {k: v.round(2) for k, v in columns.items()})
        frames.append(frame if geo is None else frame.assign(geo=geo, population=1000.0 * size))
    return pd.concat(frames, ignore_index=True)


def record(name, figures):
    """Keep the library's own figures, which the tests compare ours with."""
    (HERE / f"{name}.json").write_text(json.dumps(figures, indent=1, sort_keys=True) + "\n")


def save_groups(groups, path):
    for index, (name, data) in enumerate(groups.items()):
        data.to_netcdf(path, mode="a" if index else "w", group=name, engine="h5netcdf")
