"""The best budget and marginal ROI beside those of the fit's own library, which must be installed.

Usage: python budget_peers.py FIT.nc | FIT.binpb
Each side is timed after its imports, on the same model in memory, and gets the fastest of three
runs, so that the library's compiling isn't counted.
"""

import sys
import time
import warnings

import numpy as np
import pandas as pd
import scipy.interpolate
import scipy.optimize  # noqa: F401

from pytest_mmm import Diagnostics


def timed(job):
    start = time.perf_counter()
    return job(), time.perf_counter() - start


def pymc_marketing(path):
    from pymc_marketing.mmm import MMM

    mmm = MMM.load(path, check=False)
    media = mmm.idata["constant_data"]["channel_data"].astype(float)
    dates, mean = media["date"].values, media.mean("date")
    bounds = mean.expand_dims(bound=["lower", "upper"], axis=-1) * [0.7, 1.3]
    pattern = (media / media.sum("date")).drop_vars("date")

    def optimise():
        optimiser = mmm.budget_optimizer(
            dates[0], dates[-1], budget_distribution_over_period=pattern
        )
        found = optimiser.allocate_budget(total_budget=float(mean.sum()), budget_bounds=bounds)
        return found.budgets.to_series() * len(dates)

    margin = mmm.incrementality.marginal_contribution_over_spend(
        "all_time", include_carryover=False
    )
    return mmm.idata.load(), optimise, margin.mean(["chain", "draw"]).to_series()


def meridian(path):
    from meridian.analysis import analyzer, optimizer
    from meridian.schema.serde import meridian_serde

    mmm = meridian_serde.load_meridian(path)

    def optimise():
        found = optimizer.BudgetOptimizer(mmm).optimize(use_optimal_frequency=False)
        return found.optimized_data["spend"].to_series()

    margin = np.asarray(analyzer.Analyzer(mmm).marginal_roi()).mean(axis=(0, 1))
    return mmm, optimise, pd.Series(margin, mmm.input_data.get_all_paid_channels())


def main(path):
    warnings.simplefilter("ignore")
    fit, optimise, margin = (meridian if path.endswith(".binpb") else pymc_marketing)(path)
    best, theirs = min((timed(optimise) for _ in range(3)), key=lambda run: run[1])
    plan, seconds = min(
        (timed(lambda: Diagnostics(fit).budget_summary()) for _ in range(3)), key=lambda run: run[1]
    )
    plan = plan.set_index("channel")
    with Diagnostics(path) as diagnostics:
        own = diagnostics.roi_summary().set_index("channel")["marginal_roi"]
    factors = pd.DataFrame({"ours": plan["best_spend"], "library": best}).div(plan["spend"], axis=0)
    print(factors.round(4))
    print(f"marginal ROI differs by at most {(own / margin - 1).abs().max():.1e} of its size")
    print(f"{theirs / seconds:.0f} times as fast: {seconds:.3f} s against {theirs:.2f} s")


if __name__ == "__main__":
    main(sys.argv[1])
