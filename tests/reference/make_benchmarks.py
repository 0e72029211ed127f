"""Writes benchmarks.json. Run it from tests/, with PySensemakr, xarray and pandas 2."""

import json
import sys
from pathlib import Path

import pandas as pd
import sensemakr
import statsmodels.formula.api as smf
from scipy.optimize import brentq

sys.path.insert(0, ".")
from linear_world import confounded


def figures(geos):
    world = confounded(geos)
    table = pd.DataFrame(world.design[:, :3], columns=["tv", "search", "price"])
    table = table.assign(y=world.sales.ravel(), geo=table.index // 104)
    model = smf.ols("y ~ tv + search + price + C(geo)", table).fit()

    def bounds(strength):
        return sensemakr.ovb_bounds(model, "tv", "price", kd=strength).iloc[0]

    break_even = 1 / world.roi([1, 1])[0]
    found = {name: float(bounds(1)[name]) for name in ("r2dz_x", "r2yz_dx", "adjusted_estimate")}
    share = float(1 - break_even / model.params["tv"])
    found["rv_to_break_even"] = float(sensemakr.robustness_value(model, "tv", q=share).iloc[0])
    found["k_to_break_even"] = brentq(
        lambda k: bounds(k)["adjusted_estimate"] - break_even, 0.1, 0.6 / found["r2dz_x"]
    )
    return found


content = json.dumps({geos: figures(geos) for geos in (1, 3)}, indent=1)
Path(__file__).with_name("benchmarks.json").write_text(content + "\n")
