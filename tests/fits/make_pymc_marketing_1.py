"""Make the pm1_* fits and the curve values. Needs pymc-marketing 1.x."""

import inspect

import numpy as np
import pandas as pd
import pymc as pm
import xarray as xr
from pymc_extras.prior import Prior
from pymc_marketing import mmm as library
from pymc_marketing.mmm.components import saturation as curves
from pymc_marketing.serialization import serialization
from pytensor.xtensor import as_xtensor
from simulated import CHANNELS, HERE, record, save_groups, table

QUIET = {"random_seed": 3, "progressbar": False}
UNUSED = ["mu", "control_contribution", "baseline_channel_contribution", "mu_original_scale"]


@serialization.register
class Plateau(curves.SaturationTransformation):
    def function(self, x, top, half, *, dim=None):
        return top * x / (x + half)

    default_priors = {"top": Prior("HalfNormal", sigma=1), "half": Prior("Gamma", mu=1, sigma=0.5)}  # noqa: RUF012


def curve_values():
    rng, values = np.random.default_rng(0), {}
    for name, kind in inspect.getmembers(curves, inspect.isclass):
        if curves.SaturationTransformation in kind.__bases__:
            inputs = {key: rng.uniform(0.1, 0.9, 5) for key in ("x", *kind.default_priors)}
            inputs["x"][0] = 0
            tensors = {k: as_xtensor(v, dims=("i",)) for k, v in inputs.items()}
            inputs["value"] = kind().function(**tensors).eval()
            values[name] = {key: array.tolist() for key, array in inputs.items()}
    record("pm1_curves", values)


def fit(name, saturation, *, geos=(), holdout=0, keep=(), **options):
    data = table(40 + holdout, geos).drop(columns="population", errors="ignore")
    train = data[data["date"] < data["date"].unique()[40]] if holdout else data
    inputs, sales = train.drop(columns="sales"), train["sales"]
    model = library.MMM(
        date_column="date",
        target_column="sales",
        channel_columns=CHANNELS,
        control_columns=["price"],
        dims=("geo",) if geos else None,
        adstock=library.GeometricAdstock(l_max=3),
        saturation=saturation,
        **options,
    )
    model.fit(inputs, sales, chains=2, draws=200, tune=600, target_accept=0.95, **QUIET)
    model.sample_prior_predictive(inputs, sales, samples=1000, random_seed=3)
    model.sample_posterior_predictive(inputs, **QUIET)
    parts = model.compute_counterfactual_contributions_dataset()
    spend = model.data.get_channel_spend()
    totals = {c: parts[c].sum(set(parts[c].dims) - {"chain", "draw"}).mean() for c in CHANNELS}
    record(name, {"roi": {c: float(totals[c] / spend.sel(channel=c).sum()) for c in CHANNELS}})
    groups = {node.path: node.to_dataset(inherit=False) for node in model.idata.subtree}
    if holdout:
        future = data.tail(holdout)
        upcoming = model._posterior_predictive_data_transformation(X=future.drop(columns="sales"))
        with model._set_xarray_data(upcoming, model=model.model.copy()):
            drawn = pm.sample_posterior_predictive(model.idata, predictions=True, **QUIET)
        groups["/predictions"] = drawn["predictions"].to_dataset()
        future.to_csv(HERE / f"{name}_holdout.csv", index=False)
    del groups["/prior_predictive"]
    groups["/posterior"] = groups["/posterior"].drop_vars(set(UNUSED) - set(keep), errors="ignore")
    per_date = [k for k, v in groups["/prior"].items() if "date" in v.dims and k not in keep]
    groups["/prior"] = groups["/prior"].drop_vars(per_date).drop_vars("mu", errors="ignore")
    if keep:
        groups["/prior"] = groups["/prior"].isel(draw=slice(300))
    groups["/posterior_predictive"] = groups["/posterior_predictive"].thin(draw=2)
    groups["/sample_stats"] = groups["/sample_stats"][["diverging", "energy", "depth"]]
    save_groups(groups, HERE / f"{name}.nc")


def main():
    curve_values()
    dates = table()["date"]
    prices = pd.DataFrame({"date": dates, "tv": 2.0, "search": 0.5})
    by_channel = Prior("Gamma", mu=xr.DataArray([0.6, 0.4], dims="channel"), sigma=0.3)
    by_channel.dims = ("channel",)
    michaelis = library.MichaelisMentenSaturation(prefix="curve", priors={"alpha": by_channel})
    fit("pm1_prefix", michaelis, holdout=8, cost_per_unit=prices)
    fit("pm1_log_link", curves.LogSaturation(), link="log", keep=["mu"])
    pooled = Prior(
        "Normal",
        mu=Prior("Normal", mu=-1, sigma=0.5, dims="channel"),
        sigma=Prior("HalfNormal", sigma=0.3),
        dims=("geo", "channel"),
        centered=False,
        transform="exp",
    )
    hill = library.HillSaturation(priors={"beta": pooled, "slope": 1.2})
    fit("pm1_hierarchical", hill, geos=["north", "south"])
    varying = ["channel_contribution", "media_temporal_latent_multiplier"]
    fit("pm1_time_varying", library.LogisticSaturation(), time_varying_media=True, keep=varying)
    fit("pm1_custom", Plateau(), keep=["channel_contribution"])


if __name__ == "__main__":
    main()
