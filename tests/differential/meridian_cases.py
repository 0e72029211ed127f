"""Seeded random Meridian models, with prior draws as the posterior. Needs Meridian 1.3 or later."""

import dataclasses

import arviz as az
import numpy as np
import pandas as pd
import xarray as xr
from meridian.data.input_data import InputData
from meridian.model import model, spec

OPTIONS = {field.name for field in dataclasses.fields(spec.ModelSpec)}
# Few shapes, because JAX compiles each operation again for every new one.
PERIODS, HISTORY, DRAWS = 14, 3, 4
# Channels named like Meridian's kinds of channel must not be taken for them.
NAMES = {
    "media_channel": ["tv", "media"],
    "rf_channel": ["video", "rf"],
    "organic_media_channel": ["email", "organic_media"],
    "organic_rf_channel": ["posts", "organic_rf"],
    "control_variable": ["price", "heat"],
    "non_media_channel": ["promo", "stores"],
}


def pick(rng, *choices):
    return choices[rng.integers(len(choices))]


def inputs(rng):
    geos, history = pick(rng, ["all"], ["west", "east", "north"]), pick(rng, 0, HISTORY)
    dates = list(pd.date_range("2025-01-06", periods=PERIODS + history, freq="7D").astype(str))
    labels = NAMES | {"geo": geos, "time": dates[history:], "media_time": dates}
    arrays = {}
    form = pick(rng, "by period", "by period", "with history", "in total")

    def add(name, low, high, *dims, **other_labels):
        coords = {dim: (labels | other_labels)[dim] for dim in dims}
        values = rng.uniform(low, high, [len(c) for c in coords.values()])
        arrays[name] = xr.DataArray(values, coords, dims, name)

    def add_flights(name, size, dim):
        add(name, size, 4 * size, "geo", "media_time", dim)
        arrays[name] *= rng.random(arrays[name].shape) < 0.8

    def add_reach(prefix, dim):
        in_millions = rng.random() < 0.1
        add_flights(f"{prefix}reach", 1 if in_millions else 1000, dim)
        if not in_millions:
            arrays[f"{prefix}reach"] //= 1
        add(f"{prefix}frequency", 1, 5, "geo", "media_time", dim)

    def add_spend(name, dim):
        dims = () if form == "in total" else ("geo", "time")
        add(name, 50, 200, *dims, dim, time=dates if form == "with history" else labels["time"])

    add("kpi", 5000, 9000, "geo", "time")
    add("population", 1, 9, "geo")
    if rng.random() < 0.9:
        arrays["population"] = (arrays["population"] * 1000).round()
    kpi_type = pick(rng, "revenue", "non_revenue", "non_revenue")
    if kpi_type == "non_revenue" and rng.random() < 0.7:
        add("revenue_per_kpi", 1, 3, "geo", "time")
    paid = pick(rng, ["media"], ["media"], ["rf"], ["media", "rf"], ["media", "rf"])
    if "media" in paid:
        add_flights("media", 1000, "media_channel")
        add_spend("media_spend", "media_channel")
    if "rf" in paid:
        add_reach("", "rf_channel")
        add_spend("rf_spend", "rf_channel")
    if rng.random() < 0.4:
        add_flights("organic_media", 100, "organic_media_channel")
    if rng.random() < 0.4:
        add_reach("organic_", "organic_rf_channel")
    if rng.random() < 0.8:
        add("controls", -1, 3, "geo", "time", "control_variable")
    if rng.random() < 0.5:
        add("non_media_treatments", 0, 2, "geo", "time", "non_media_channel")
    return InputData(kpi_type=kpi_type, **arrays)


def date_range(rng, dates):
    first, last = sorted(rng.choice(len(dates), 2, replace=False))
    ends = pick(rng, (first, last), (first, last), (first, None))
    return spec.DateRange(*(None if end is None else str(dates[end]) for end in ends))


def holdout(rng, data):
    dates, geos = data.time.values, data.geo.values.tolist()
    if "holdout" not in OPTIONS or rng.random() < 0.4:
        mask = rng.random(data.kpi.shape) < 0.2
        return {"holdout_id": mask[0] if len(geos) == 1 else mask}
    by_geo = [spec.GeoHoldoutSpec(geos[-1:], [date_range(rng, dates)])]
    forms = [date_range(rng, dates)], by_geo, spec.RandomHoldoutSpec(0.25, seed=1)
    return {"holdout": spec.HoldoutSpec(pick(rng, *forms))}


def calibration(rng, data, option, channels):
    dates = data.media_time.values
    if option not in OPTIONS or rng.random() < 0.4:
        mask = rng.random((len(dates), len(channels))) < 0.5
        mask[-2:] = True
        return {f"{option}_period": mask}
    ranges = [date_range(rng, dates), date_range(rng, dates[-5:])]
    by_channel = [spec.ChannelCalibrationSpec(channels[:1], ranges)]
    return {option: spec.CalibrationSpec(pick(rng, ranges, by_channel))}


def population_scaling(rng, as_mask, as_names, names):
    if as_names in OPTIONS and rng.random() < 0.5:
        return {as_names: names[1:]}
    return {as_mask: rng.random(len(names)) < 0.6}


def options(rng, data):
    channels = [str(name) for name in data.get_all_adstock_hill_channels()]

    def by_channel(*choices):
        some = {name: pick(rng, *choices) for name in channels if rng.random() < 0.6}
        return pick(rng, *choices, some, some)

    has_price = data.revenue_per_kpi is not None
    paid_types = ["roi", "roi", "mroi"] * has_price + ["contribution", "coefficient"]
    # Meridian 2.1 draws the prior of both organic kinds under the type of the first.
    organic_type = pick(rng, "contribution", "coefficient")
    chosen = {
        "media_effects_dist": pick(rng, "log_normal", "normal"),
        "hill_before_adstock": pick(rng, False, True),
        "max_lag": pick(rng, 0, 2, 8, 30),
        "unique_sigma_for_each_geo": pick(rng, False, True),
        "media_prior_type": pick(rng, *paid_types),
        "rf_prior_type": pick(rng, *paid_types),
        "organic_media_prior_type": organic_type,
        "organic_rf_prior_type": organic_type,
        "non_media_treatments_prior_type": pick(rng, "contribution", "coefficient"),
        "knots": pick(rng, 1, 3, [0, 4, 11]),
        "baseline_geo": pick(rng, None, 0),
        "adstock_decay_spec": by_channel("geometric", "binomial"),
    }
    if "saturation_spec" in OPTIONS:
        chosen["saturation_spec"] = by_channel("hill", "none")
    if rng.random() < 0.5:
        chosen |= holdout(rng, data)
    for kind, option in (("media", "roi_calibration"), ("rf", "rf_roi_calibration")):
        is_present = getattr(data, f"{kind}_channel") is not None
        if is_present and chosen[f"{kind}_prior_type"] == "roi" and rng.random() < 0.6:
            chosen |= calibration(rng, data, option, NAMES[f"{kind}_channel"])
    if data.controls is not None and rng.random() < 0.5:
        forms = "control_population_scaling_id", "population_scaled_controls"
        chosen |= population_scaling(rng, *forms, NAMES["control_variable"])
    if data.non_media_treatments is not None:
        if rng.random() < 0.5:
            forms = "non_media_population_scaling_id", "population_scaled_non_media_channels"
            chosen |= population_scaling(rng, *forms, NAMES["non_media_channel"])
        # Names came with the other declarative options.
        named = [{"stores": "max"}, {"promo": 0.25}] if "holdout" in OPTIONS else []
        chosen["non_media_baseline_values"] = pick(rng, None, ["max", 0.5], [0.0, "min"], *named)
    return chosen


def build(seed):
    rng = np.random.default_rng(seed)
    data = inputs(rng)
    mmm = model.Meridian(input_data=data, model_spec=spec.ModelSpec(**options(rng, data)))
    mmm.sample_prior(DRAWS, seed=seed)
    mmm.inference_data.extend(az.InferenceData(posterior=mmm.inference_data.prior))
    return mmm
