"""Compare our response model with PyMC-Marketing's own graph, on random options.

    python tests/differential/pymc_marketing_check.py 0 120 [folder to keep the saves in]

It needs the library, and exits with 1 if any combination disagrees.
"""

import json
import logging
import sys
import tempfile
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
import pymc_marketing
import pytensor
import xarray as xr
from pymc_marketing_figures import WINDOW, our_figures, without_deterministics
from pymc_marketing_models import build, choose, prior_as_posterior
from pytensor.graph.replace import graph_replace

from pytest_mmm import EvidenceError

TOLERANCE = 1e-6


def linear_predictor(graph):
    """As a function of the data, which gives (draw, date, *dims) for a posterior."""
    if "mu" in graph.named_vars:
        mu = graph["mu"]
    else:
        ancestors = getattr(pytensor.graph, "ancestors", None) or pytensor.graph.basic.ancestors
        variables = ancestors([graph["y"]])
        mu = next(variable for variable in variables if variable.name == "mu")
    free = [variable.type(name=variable.name) for variable in graph.free_RVs]
    order = graph.named_vars_to_dims["channel_data"][:-1]
    if hasattr(mu.type, "dims"):
        mu = mu.transpose(*order).values
    mu = graph_replace(mu, dict(zip(graph.free_RVs, free, strict=True)), strict=False)
    function = pytensor.function(free, mu, on_unused_input="ignore")

    def evaluate(posterior):
        draws = (posterior.isel(chain=0, draw=draw) for draw in range(posterior.sizes["draw"]))
        return np.array([function(*(draw[v.name].values for v in free)) for draw in draws])

    return evaluate, order


def library_figures(model, options, inputs):
    """ROI, window ROI and the expected outcome by date, for each draw, from the library's graph."""
    graph, posterior = model.model, model.idata["posterior"]
    posterior = posterior.to_dataset() if isinstance(posterior, xr.DataTree) else posterior
    evaluate, order = linear_predictor(graph)
    if hasattr(model, "scalers"):
        scale = model.scalers["_target"]
        scale = scale.squeeze([d for d in scale.dims if d not in order], drop=True)
        scale = scale.variable.set_dims(order).values
    elif "target_scale" in graph.named_vars:
        scale = graph["target_scale"].get_value()
    else:
        scale = model.target_transformer["scaler"].scale_.item()

    def outcome():
        mu = evaluate(posterior)
        cells = (np.exp(mu) if options["link"] == "log" else mu) * scale
        return cells.reshape(*cells.shape[:2], -1).sum(axis=2)

    actual = outcome()
    figures = {"expected": actual}
    media = {"channel_data": "channel"}
    media |= {"social": "platform"} if options["effect"] == "media" else {}
    for variable, dim in media.items():
        data = graph[variable].get_value()
        for position, channel in enumerate(graph.coords[dim]):
            # The legacy class once held scaled media.
            spend = inputs[channel].to_numpy() if options["legacy"] else data[..., position]
            for name, periods in (("roi", slice(None)), ("window roi", WINDOW)):
                changed = data.copy()
                changed[periods, ..., position] = 0
                graph[variable].set_value(changed)
                figures[f"{name} {channel}"] = (actual - outcome()).sum(1) / spend[periods].sum()
        graph[variable].set_value(data)
    return figures


def compare(source, theirs):
    try:
        ours = our_figures(source)
    except EvidenceError as error:
        # A rebuilt model that fails its own check is our fault, not an option that we name.
        return f"{'disagree' if 'differs from' in error.cause else 'unavailable'}: {error.cause}"
    for name, values in theirs.items():
        # The library's ROI is a difference of outcomes, which leaves rounding of their size.
        noise = 1e-12 * abs(theirs["expected"]).max()
        if name not in ours or not np.allclose(ours[name], values, TOLERANCE, noise):
            return f"disagree: {name}"
    return "agree"


def check(seed, folder):
    rng = np.random.default_rng(seed)
    options = choose(rng, seed)
    path = folder / f"{seed}.nc"
    try:
        model, inputs, target = build(options, rng)
        with prior_as_posterior(seed):
            model.fit(inputs, target, progressbar=False)
        model.save(str(path))
    except Exception as error:
        return options, [f"refused by the library: {type(error).__name__}: {str(error)[:70]!r}"]
    theirs = library_figures(model, options, inputs)
    if not all(np.isfinite(values).all() for values in theirs.values()):
        return options, ["refused by the library: its own figures are not finite"]
    figures = {name: values.tolist() for name, values in theirs.items()}
    path.with_suffix(".json").write_text(json.dumps({"options": options, "figures": figures}))
    return options, [compare(path, theirs), compare(without_deterministics(path), theirs)]


def main(first, last, kept=None):
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    counts = Counter()
    with tempfile.TemporaryDirectory() as scratch:
        for seed in range(int(first), int(last)):
            options, results = check(seed, Path(kept or scratch))
            worst = min(results, key=lambda text: (not text.startswith("dis"), text == "agree"))
            counts[worst] += 1
            print(seed, results, "" if worst == "agree" else options, flush=True)
    print(f"PyMC-Marketing {pymc_marketing.__version__}")
    for result, number in counts.most_common():
        print(f"{number:4} {result}")
    return any(result.startswith("disagree") for result in counts)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
