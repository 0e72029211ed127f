"""Compare our model with Meridian's Analyzer, on seeded random combinations of its options.

    python tests/differential/meridian_check.py 100 [--first SEED] [--freeze FOLDER]

Needs google-meridian[schema] 1.3 or later. Each model is read from its .binpb and from memory.
"""

import argparse
import json
import re
import shutil
import tempfile
import warnings
from collections import Counter
from pathlib import Path

import meridian
import numpy as np
from meridian.analysis import analyzer
from meridian_cases import build
from meridian_figures import WINDOW, gaps

try:
    from meridian.schema.serde import meridian_serde
except ImportError:
    from schema.serde import meridian_serde

# By the precision that Meridian computed in. Single precision loses digits in differences.
TOLERANCE = {"float64": 1e-6, "float32": 1e-3}


def theirs(mmm):
    data, context = mmm.input_data, getattr(mmm, "model_context", mmm)
    analysis = (
        analyzer.Analyzer(mmm)
        if context is mmm
        else analyzer.Analyzer(model_context=context, inference_data=mmm.inference_data)
    )
    units = {"use_kpi": data.revenue_per_kpi is None}
    dates = data.media_time.values[WINDOW].tolist()
    sigma = mmm.inference_data.posterior["sigma"].values[0]
    held = np.zeros(data.kpi.shape) if context.holdout_id is None else context.holdout_id
    figures = {
        "expected outcome": analysis.expected_outcome(
            aggregate_geos=False, aggregate_times=False, **units
        ),
        "baseline": analysis._calculate_baseline_expected_outcome(**units),
        "sigma": sigma.reshape(len(sigma), -1) * np.ones(len(data.geo)),
        "held out": held,
    }
    whole, roi = analysis.incremental_outcome(**units), analysis.roi(**units)
    window = analysis.incremental_outcome(media_selected_times=dates, **units)
    spends = [s for s in (data.allocated_media_spend, data.allocated_rf_spend) if s is not None]
    spent = np.concatenate([s.isel(time=WINDOW).sum(["geo", "time"]) for s in spends])
    for index, name in enumerate(data.get_all_adstock_hill_channels()):
        figures[f"contribution of {name}"] = whole[..., index]
        if index < len(spent):
            figures[f"ROI of {name}"] = roi[..., index]
            figures[f"window ROI of {name}"] = np.asarray(window[..., index]) / spent[index]
    return {name: np.asarray(values, float).tolist() for name, values in figures.items()}


def judge(label, found, tolerance):
    numbers = {name: gap for name, gap in found.items() if isinstance(gap, float)}
    if wrong := {name: gap for name, gap in numbers.items() if not gap <= tolerance}:
        print(label, "disagrees:", wrong, flush=True)
        return "disagree"
    if causes := {error.cause for error in found.values() if not isinstance(error, float)}:
        print(label, "is unavailable:", *sorted(causes), flush=True)
        return "unavailable: " + re.split("[,.] ", min(causes))[0]
    return "agree"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("count", type=int)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--freeze", type=Path, help="keep each save, and Meridian's figures")
    args, counts, largest = parser.parse_args(), Counter(), 0.0
    warnings.simplefilter("ignore")
    for seed in range(args.first, args.first + args.count):
        mmm = build(seed)
        wanted, tolerance = theirs(mmm), TOLERANCE[mmm.inference_data.posterior["mu_t"].dtype.name]
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, f"{meridian.__version__}_{seed}.binpb")
            meridian_serde.save_meridian(mmm, str(path))
            for form, source in (("file", path), ("memory", mmm)):
                found = gaps(source, wanted)
                counts[form, judge(f"Seed {seed} from {form}", found, tolerance)] += 1
                largest = max(largest, *(g for g in found.values() if isinstance(g, float)))
            if args.freeze:
                shutil.copy(path, args.freeze)
                (args.freeze / path.name).with_suffix(".json").write_text(json.dumps(wanted))
    print(f"Meridian {meridian.__version__}, to {tolerance:g}; the largest gap is {largest:.1e}")
    for (form, outcome), number in sorted(counts.items()):
        print(f"{number:5} from {form}: {outcome}")
    return any(outcome == "disagree" for _, outcome in counts)


if __name__ == "__main__":
    raise SystemExit(main())
