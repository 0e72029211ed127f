"""Fit the Meridian cases, and keep each fit in a folder. Fits already there are skipped.

python benchmarks/refits_meridian.py FOLDER [CASE ...]
"""

import numpy as np
from meridian import backend
from meridian.analysis.analyzer import Analyzer
from meridian.data.input_data import InputData
from meridian.model import model, prior_distribution, spec
from meridian.schema.serde import meridian_serde
from refits_cases import ADDED, HELD_OUT, controls, simulate
from refits_figures import figures, fit_all

SAMPLER = {"n_chains": 2, "n_adapt": 400, "n_burnin": 0, "n_keep": 1000}


def inputs(case, variant, rows):
    data = rows.assign(time=rows["date"].astype(str)).set_index(["geo", "time"]).to_xarray()
    data = data.assign_coords({dim: data[dim].values.astype(str) for dim in data.dims})

    def stacked(columns, dim, name):
        return data[columns].to_dataarray(dim, name).transpose(..., dim)

    return InputData(
        kpi_type="revenue",
        kpi=data["sales"].rename("kpi"),
        population=data["population"].isel(time=0, drop=True),
        controls=stacked(controls(variant), "control_variable", "controls"),
        media=stacked(case.channels, "media_channel", "media").rename(time="media_time"),
        media_spend=stacked(case.channels, "media_channel", "media_spend"),
    )


def build(case, variant, rows):
    held = None
    if variant in ("cut", "turn"):
        held = np.zeros((case.geos, case.weeks), bool)
        geos = slice(None) if variant == "cut" else -1
        held[geos, -HELD_OUT:] = True
        held = held if case.geos > 1 else held[0]
    # Meridian's default prior on ROI is LogNormal(0.2, 0.9).
    width = (0.3 if case.tight else 0.9) * (2 if variant == "wide" else 1)
    roi = backend.tfd.LogNormal(np.float64(0.2), np.float64(width), name="roi_m")
    prior = prior_distribution.PriorDistribution(roi_m=roi)
    options = spec.ModelSpec(prior=prior, knots=case.knots, max_lag=4, holdout_id=held)
    return model.Meridian(input_data=inputs(case, variant, rows), model_spec=options)


def save(case, variant, seed, path):
    mmm = build(case, variant, simulate(case))
    mmm.sample_prior(500, seed=seed)
    mmm.sample_posterior(**SAMPLER, seed=seed)
    meridian_serde.save_meridian(mmm, str(path))


def describe(case, variant, path):
    mmm = meridian_serde.load_meridian(str(path))
    context, fit = mmm.model_context, mmm.inference_data
    analyzer = Analyzer(model_context=context, inference_data=fit)
    expected = analyzer.expected_outcome(aggregate_geos=False, aggregate_times=False)
    added = None
    if variant in ADDED:
        # Meridian standardises the control, and the outcome for each head of population.
        slope = float(context.kpi_transformer.population_scaled_stdev)
        by_geo = fit.posterior["gamma_gc"].sel(control_variable=variant).values
        added = (by_geo * slope * np.asarray(context.population)).mean(axis=-1)
    return figures(
        case,
        simulate(case),
        np.asarray(analyzer.incremental_outcome(aggregate_times=False)),
        np.asarray(expected).swapaxes(-1, -2),
        added,
        fit.posterior,
        fit.sample_stats["diverging"],
    )


if __name__ == "__main__":
    fit_all("meridian", save, describe)
