"""Compare what pytest-mmm works out from one fit with real refits of the same model.

python benchmarks/refits.py FOLDER

The folder holds the fits of refits_pymc_marketing.py and refits_meridian.py.
"""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from refits_cases import ADDED, CASES, HELD_OUT, simulate

from pytest_mmm import Diagnostics, EvidenceError

MAX_ROI_GAP, MAX_RMSE_GAP = 0.25, 0.05


def roi_gaps(ours, whole, refit):
    """By channel, in the refit's posterior sds: our error, the real move, and the refit's noise."""
    return [
        {
            "channel": name,
            "gap": (ours[name] - real["mean"]) / real["sd"],
            "moved": (real["mean"] - whole[name]["mean"]) / real["sd"],
            "noise": np.hypot(real["mcse"], whole[name]["mcse"]) / real["sd"],
        }
        for name, real in refit.items()
    ]


def rmse(errors):
    return np.sqrt(np.mean(errors**2))


def leave_out(diagnostics, rows, real, variant):
    held = rows.pivot(index="date", columns="geo", values="sales").tail(HELD_OUT)
    result = diagnostics.leave_out(start=held.index[0], in_turns=True)
    errors = (result.predictions["observed"] - result.predictions["mean"]).to_numpy()
    errors, real_errors = errors.reshape(held.shape), held.to_numpy() - real[variant]["forecast"]
    if variant == "turn":
        return {"rmse": rmse(errors[:, -1]) / rmse(real_errors[:, -1]) - 1}, []
    ours = result.channels.set_index("channel")["roi_without"]
    gaps = roi_gaps(ours, real["whole"]["earlier_roi"], real["cut"]["earlier_roi"])
    figures = {"leverage": result.leverage, "rmse": rmse(errors) / rmse(real_errors) - 1}
    return figures | {"geo_parts": result.geo_parts}, gaps


def with_control(diagnostics, case, rows, real, variant):
    values = rows[variant]
    if case.library == "meridian":
        # Its controls act on the outcome for each head of population.
        values = values * rows["population"] / rows["population"].mean()
    time = "time" if case.library == "meridian" else "date"
    values = values.set_axis(pd.MultiIndex.from_frame(rows[["date", "geo"]], names=[time, "geo"]))
    result = diagnostics.with_control(values if case.geos > 1 else values.droplevel("geo"))
    # Under a log link the refit's coefficient is a share, and ours is at the target's mean.
    units = rows["sales"].mean() if case.name == "log_link" else 1
    added = {key: units * value for key, value in real[variant]["added"].items()}
    ours = result.channels.set_index("channel")["roi_with"]
    figures = {
        "coefficient": (result.coefficient - added["mean"]) / added["sd"],
        "t": added["mean"] / added["sd"],
        "std_error": result.std_error / added["sd"] - 1,
    }
    return figures, roi_gaps(ours, real["whole"]["roi"], real[variant]["roi"])


def wider_priors(diagnostics, real):
    moves = diagnostics.stability_summary().set_index("channel")["prior_move"]
    ours = {name: roi["mean"] * (1 + moves[name]) for name, roi in real["whole"]["roi"].items()}
    return {}, roi_gaps(ours, real["whole"]["roi"], real["wide"]["roi"])


def ask(diagnostics, case, rows, real, variant):
    """The figures of one refit, and those of each channel in it."""
    try:
        if variant in ("cut", "turn"):
            return leave_out(diagnostics, rows, real, variant)
        if variant in ADDED:
            return with_control(diagnostics, case, rows, real, variant)
        return wider_priors(diagnostics, real) if variant == "wide" else ({}, [])
    except EvidenceError as error:
        print(f"{case.name}, {variant}: {error.cause}")
        return {}, []


def compare(folder):
    """A table with a row for each fit, and one with a row for each channel in each refit."""
    fits, channels = [], []
    for case in CASES:
        paths = {variant: case.path(folder, variant) for variant in case.variants}
        real = {v: json.loads(path.with_suffix(".json").read_bytes()) for v, path in paths.items()}
        with Diagnostics(paths["whole"]) as diagnostics:
            for variant in case.variants:
                figures, gaps = ask(diagnostics, case, simulate(case), real, variant)
                labels = {"model": case.name, "refit": variant}
                sampling = {key: real[variant][key] for key in ("rhat", "divergences")}
                fits.append(labels | sampling | figures)
                channels += [labels | gap for gap in gaps]
    return pd.DataFrame(fits), pd.DataFrame(channels)


def by_model(fits, channels):
    """The table of the docs, as lines of Markdown."""
    figures = fits.set_index(["model", "refit"])
    worst = channels["gap"].abs().groupby([channels["model"], channels["refit"]]).max()
    for case in CASES:
        own, gaps = figures.loc[case.name], worst[case.name]
        cut = own.loc["cut"]
        cells = [f"{cut['leverage']:.2f}", f"{cut['rmse']:+.1%}"]
        if np.isnan(cut["leverage"]):
            cells = ["refused", "-"]
        elif cut["geo_parts"] > 1:
            cells[0] += ", in turns"
        cells += [f"{gaps[v]:.2f}" if v in gaps else "-" for v in ("cut", *ADDED, "wide")]
        cells.append(", ".join(f"{abs(own['coefficient'][v]):.2f}" for v in ADDED))
        yield f"| `{case.name}` | {' | '.join(cells)} |"


def totals(channels):
    """`unmoved` is the score to beat: that of simply repeating the whole fit's ROI."""
    given = channels.dropna(subset="gap")
    counts = pd.DataFrame(
        {
            "given": 1,
            "within": given["gap"].abs() <= MAX_ROI_GAP,
            "unmoved": given["moved"].abs() <= MAX_ROI_GAP,
        }
    )
    table = counts.groupby(given["refit"]).sum()
    table.loc["all"] = table.sum()
    return table


def main():
    fits, channels = compare(Path(sys.argv[1]))
    misses = channels[~(channels["gap"].abs() <= MAX_ROI_GAP)]
    for table in (fits, misses, totals(channels)):
        print(table.round(3).to_string(na_rep="-"), end="\n\n")
    print(*by_model(fits, channels), sep="\n", end="\n\n")
    forecasts = fits.loc[fits["refit"] == "cut", "rmse"].dropna().abs()
    print(f"Forecasts within the target: {(forecasts <= MAX_RMSE_GAP).sum()} of {len(forecasts)}")
    print(f"Monte Carlo error of a real move, in sds:\n{channels['noise'].describe().round(3)}")


if __name__ == "__main__":
    main()
