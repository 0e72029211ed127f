"""Keep real fits in a folder, each beside its figures, which use none of pytest-mmm's code."""

import json
import sys
from pathlib import Path

import arviz as az
import numpy as np
from refits_cases import CASES, HELD_OUT, VARIANTS

# A fit with a stuck chain is no reference, so it is tried again with another seed.
MAX_RHAT, ATTEMPTS = 1.05, 3


def moments(draws):
    """Of a (chain, draw) array."""
    error = np.asarray(az.mcse(draws)).item()
    return {"mean": float(draws.mean()), "sd": float(draws.std()), "mcse": error}


def figures(case, rows, contribution, expected, added, parameters, diverging):
    """Arrays are in the target's units, and begin with chain, draw.

    The contribution then has week and channel, and the expected outcome has week and geo.
    `added` is the extra control's coefficient, or None.
    """
    spend = rows.groupby("date")[case.channels].sum().to_numpy()

    def roi(weeks):
        draws = contribution[:, :, weeks].sum(axis=2) / spend[weeks].sum(axis=0)
        return {name: moments(draws[..., index]) for index, name in enumerate(case.channels)}

    varying = [name for name, draws in parameters.items() if draws.std(["chain", "draw"]).all()]
    return {
        "roi": roi(slice(None)),
        "earlier_roi": roi(slice(-HELD_OUT)),
        "forecast": expected[:, :, -HELD_OUT:].mean(axis=(0, 1)).tolist(),
        "added": None if added is None else moments(added),
        "rhat": max(float(rhat.max()) for rhat in az.rhat(parameters[varying]).data_vars.values()),
        "divergences": int(diverging.sum()),
    }


def fit_all(library, save, describe):
    """Make whichever of the library's fits the folder on the command line lacks."""
    folder, names = Path(sys.argv[1]), sys.argv[2:]
    folder.mkdir(parents=True, exist_ok=True)
    for case in CASES:
        if case.library != library or (names and case.name not in names):
            continue
        for index, variant in enumerate(case.variants):
            path = case.path(folder, variant)
            if path.with_suffix(".json").exists():
                continue
            for attempt in range(ATTEMPTS):
                save(case, variant, index + attempt * len(VARIANTS), path)
                found = describe(case, variant, path)
                print(f"{path.name}: R-hat {found['rhat']:.3f}", flush=True)
                if found["rhat"] < MAX_RHAT:
                    break
            path.with_suffix(".json").write_text(json.dumps(found), encoding="utf-8")
