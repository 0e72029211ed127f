"""Make mmm-framework saves with each option that changes their meaning. Needs version 1.5.

Prior draws stand in for the posterior. Give a folder to make every case there. Without one, the
frozen cases are made here.
"""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pymc as pm
import xarray as xr
from mmm_framework import BayesianMMM, ModelConfig, TrendConfig, TrendType, config
from mmm_framework import mmm_extensions as extensions
from mmm_framework.data_loader import load_mff
from mmm_framework.reporting.helpers.measurement import resolve_channel_divisor, resolve_spend_dict
from mmm_framework.serialization import MMMSerializer
from simulated import CHANNELS, HERE, table

WEEKS, DRAWS, GEOS = 16, 8, ["north", "south"]
FROZEN = ("priced", "multiplicative_panel", "nested", "delayed_and_weibull")
UNUSED_DIMENSIONS = ["Product", "Campaign", "Outlet", "Creative"]


def inputs(geos=()):
    data = table(WEEKS, geos).drop(columns="population", errors="ignore")
    return data.assign(cost=data["search"] * 0.4 + 3, promo=(data["price"] > 0) * 1.0)


def core(geos=(), tv=None, search=None, trend=TrendType.LINEAR, **settings):
    data = inputs(geos)
    keys = {"date": "Period", "geo": "Geography"} if geos else {"date": "Period"}
    long = data.melt(list(keys), var_name="VariableName", value_name="VariableValue")
    long = long.assign(date=long["date"].dt.strftime("%Y-%m-%d")).rename(columns=keys)
    unused = dict.fromkeys(UNUSED_DIMENSIONS if geos else [*UNUSED_DIMENSIONS, "Geography"])
    over = {"dimensions": list(keys.values())}
    layout = config.MFFConfig(
        kpi=config.KPIConfig(name="sales", **over),
        media_channels=[
            config.MediaChannelConfig(name=name, **over, **(options or {}))
            for name, options in zip(CHANNELS, (tv, search), strict=True)
        ],
        controls=[config.ControlVariableConfig(name=name, **over) for name in ("price", "promo")],
    )
    panel = load_mff(long.assign(**unused), layout)
    # The library finds no events among dates of any other unit.
    panel.coords.periods = panel.coords.periods.as_unit("ns")
    return BayesianMMM(panel, ModelConfig(**settings), TrendConfig(type=trend)), data


def nested(**settings):
    data = inputs()
    mediator = extensions.MediatorConfig("awareness", extensions.MediatorType.FULLY_LATENT)
    model = extensions.NestedMMM(
        data[CHANNELS].to_numpy(),
        data["sales"].to_numpy(),
        CHANNELS,
        extensions.NestedModelConfig(mediators=(mediator,)),
        index=pd.DatetimeIndex(data["date"]),
        model_config=ModelConfig(**settings),
    )
    return model, data


def structural():
    data = inputs()
    mediator = extensions.MediatorSpec("awareness", channels=("tv",))
    model = extensions.StructuralNestedMMM(
        data[CHANNELS].to_numpy(),
        data["sales"].to_numpy(),
        CHANNELS,
        extensions.StructuralNestedConfig(mediators=(mediator,)),
        mediator_data={"awareness": data["cost"].to_numpy()},
        X_controls=data[["price"]].to_numpy(),
        control_names=["price"],
    )
    return model, data


def multivariate():
    data, names = inputs(), ("sales", "cost")
    outcomes = tuple(extensions.OutcomeConfig(name, name) for name in names)
    model = extensions.MultivariateMMM(
        data[CHANNELS].to_numpy(),
        {name: data[name].to_numpy() for name in names},
        CHANNELS,
        extensions.MultivariateModelConfig(outcomes=outcomes),
    )
    return model, data


def curves(adstock, saturation, normalize=True, **options):
    lags = {"type": adstock, "l_max": 5, "normalize": normalize}
    return {"adstock": lags, "saturation": {"type": saturation}, **options}


def confounded():
    model, data = core()
    model.add_latent_confounder(np.sin(np.arange(WEEKS)))
    return model, data


CASES = {
    "priced": lambda: core(
        tv={"measurement_unit": "impressions", "cpm": 10},
        search={"measurement_unit": "clicks", "spend_column": "cost"},
        likelihood={"family": "student_t", "params": {"nu": 5}},
        channel_interactions=[{"channel_a": "tv", "channel_b": "search"}],
        promotions=[{"variable": "promo"}],
    ),
    "multiplicative_panel": lambda: core(
        GEOS, tv={"measurement_unit": "clicks", "cpc": 0.5}, specification="multiplicative"
    ),
    "nested": nested,
    "nested_student_t": lambda: nested(likelihood={"family": "student_t"}),
    "multivariate": multivariate,
    "multiplicative": lambda: core(specification="multiplicative"),
    "panel": lambda: core(GEOS, hierarchical={"vary_media_by_geo": True}),
    "time_varying": lambda: core(tv={"time_varying": True}, trend=TrendType.SPLINE),
    "fixed_adstock": lambda: core(
        GEOS, tv={"measurement_unit": "impressions", "cpm": 7}, use_parametric_adstock=False
    ),
    "events": lambda: core(
        events={"custom_events": [{"name": "sale", "dates": ["2025-02-05"], "pre_weeks": 1}]}
    ),
    "delayed_and_weibull": lambda: core(
        tv=curves("delayed", "hill", transform_order="saturation_then_adstock"),
        search=curves("weibull", "michaelis_menten"),
    ),
    "tanh_and_root": lambda: core(
        GEOS, tv=curves("none", "tanh"), search=curves("weibull", "root", normalize=False)
    ),
    "linear": lambda: core(
        tv=curves("geometric", "none", normalize=False), search=curves("none", "none")
    ),
    "structural": structural,
    "confounded": confounded,
}


def pretend_to_fit(model):
    draws = model.sample_prior_predictive(DRAWS, random_seed=1)
    kept = {name: draws[name].to_dataset() for name in ("observed_data", "constant_data")}
    model._trace = xr.DataTree.from_dict(kept | {"posterior": draws["prior"].to_dataset()})


def expected_outcome(model, **changes):
    """The centre of the library's own likelihood, as (draw, row) in the target's units."""
    graph = model.model
    observed = graph["y_obs"].owner
    centre = observed.op.dist_params(observed)[-2]
    centre = graph.compile_fn(centre, inputs=graph.free_RVs, on_unused_input="ignore")
    draws, before = model._trace["posterior"], {k: graph[k].get_value() for k in changes}
    pm.set_data(changes, model=graph)
    points = [{v.name: draws[v.name].values[0, i] for v in graph.free_RVs} for i in range(DRAWS)]
    linear = np.array([centre(point) for point in points]) * model.y_std + model.y_mean
    pm.set_data(before, model=graph)
    return np.exp(linear) if getattr(model, "_multiplicative", False) else linear


def window_roi(model):
    """All that the spend of the fourth to the seventh week brought, over that spend."""
    inside, found = (model.time_idx >= 3) & (model.time_idx <= 6), {}
    for column, channel in enumerate(CHANNELS):
        spend = resolve_channel_divisor(model, channel, inside).total
        if model._multiplicative:
            media = model.model["X_media_raw"].get_value()
            media[inside, column] = 0
            gain = expected_outcome(model) - expected_outcome(model, X_media_raw=media)
        else:
            media = model.X_media_raw.copy()
            media[inside, column] = 0
            whole, less = (model.sample_channel_contributions(x) for x in (None, media))
            gain = (whole - less)[..., column]
        found[channel] = gain.mean(axis=0).sum() / spend
    return found


def figures(model):
    spend, found = resolve_spend_dict(model), {}
    if "y_obs" in model.model.named_vars:
        found["expected"] = expected_outcome(model).mean(axis=0).tolist()
    if getattr(model, "_multiplicative", False):
        media = model.model["X_media_raw"].get_value()
        without = (expected_outcome(model, X_media_raw=media * row) for row in 1 - np.eye(2))
        totals = [sum(found["expected"]) - lower.mean(axis=0).sum() for lower in without]
    else:
        totals = model.sample_channel_contributions().mean(axis=0).sum(axis=0)
    if "X_media_raw" in model.model.named_vars and "y_obs" in model.model.named_vars:
        found["window_roi"] = window_roi(model)
    return found | {"roi": {c: totals[i] / spend[c] for i, c in enumerate(CHANNELS)}}


def make(name, folder):
    model, data = CASES[name]()
    pretend_to_fit(model)
    MMMSerializer.save(model, folder)
    for unread in ("model.pkl", "seasonality_features.json", "trend_features.json"):
        (folder / unread).unlink(missing_ok=True)
    data.to_csv(folder / "data.csv", index=False)
    (folder / "figures.json").write_text(json.dumps(figures(model)) + "\n")
    return model


if __name__ == "__main__":
    root = Path(sys.argv[1]) if sys.argv[1:] else HERE / "mmm_framework_options"
    for case in CASES if sys.argv[1:] else FROZEN:
        make(case, root / case)
