"""Fit the example model with PyMC-Marketing 1.x, and save it with the evidence for every check.

python fit_model.py fits/healthy.nc --compact
python fit_model.py fits/failing.nc --compact --no-roi --target-accept 0.5 --radio
python fit_model.py fits/weak/accepted.nc --weak --parameters
python fit_model.py fits/weak/refresh.nc --weak --parameters --weeks 117
python fit_model.py fits/weak/no_promo.nc --weak --parameters --weeks 117 --no-promo
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from pymc_extras.prior import Prior
from pymc_marketing.mmm import MMM, GeometricAdstock, LogisticSaturation


def build(radio, weak, promo):
    channels = ["tv", "search", "social"]
    priors = None
    if weak:
        channels += ["radio", "podcast"]
        priors = {"beta": Prior("HalfNormal", sigma=[0.5, 0.5, 0.5, 0.03, 0.03], dims="channel")}
    elif radio:
        # Radio's narrow priors stand for the result of a geo test.
        channels.append("radio")
        priors = {
            "beta": Prior("Gamma", mu=[0.3, 0.3, 0.3, 0.01], sigma=[0.25, 0.25, 0.25, 0.001]),
            "lam": Prior("Gamma", mu=3, sigma=[1.7, 1.7, 1.7, 0.1]),
        }
        for prior in priors.values():
            prior.dims = ("channel",)
    return MMM(
        date_column="date",
        target_column="sales",
        channel_columns=channels,
        control_columns=["price_index", "promo"] if promo else ["price_index"],
        adstock=GeometricAdstock(l_max=4),
        saturation=LogisticSaturation(priors=priors),
    )


def coarse(values):
    """Rounded to nine binary digits, which compress well."""
    fraction, exponent = np.frexp(values)
    return np.ldexp(np.round(fraction * 512) / 512, exponent)


def save_compact(tree, path, drop):
    """Save small enough for a repository: fewer arrays, and fewer digits in the large ones."""
    groups = {node.path: node.to_dataset(inherit=False) for node in tree.subtree}
    for name in ("/prior_predictive", "/posterior_predictive_constant_data"):
        groups.pop(name, None)
    groups["/posterior"] = groups["/posterior"].drop_vars(drop)
    groups["/sample_stats"] = groups["/sample_stats"][
        ["diverging", "energy", "depth", "maxdepth_reached", "mean_tree_accept"]
    ]
    if "/prior" in groups:
        groups["/prior"] = groups["/prior"].drop_dims("date")
        groups["/posterior_predictive"] = groups["/posterior_predictive"].thin(draw=10)
    for index, (name, data) in enumerate(groups.items()):
        sampled = [key for key in data.data_vars if "draw" in data[key].dims]
        for key in sampled:
            if "date" in data[key].dims:
                data[key] = coarse(data[key])
            if data[key].dtype.kind == "f":
                data[key] = data[key].astype(np.float32)
        encoding = {key: {"zlib": True, "complevel": 9, "shuffle": True} for key in sampled}
        mode = "a" if index else "w"
        data.to_netcdf(path, mode=mode, group=name, engine="h5netcdf", encoding=encoding)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("path")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--draws", type=int, default=1000)
    parser.add_argument("--target-accept", type=float, default=0.95)
    parser.add_argument("--weeks", type=int, default=104, help="117 is the refreshed data")
    parser.add_argument("--radio", action="store_true", help="add a calibrated channel")
    parser.add_argument("--weak", action="store_true", help="add two weak channels")
    parser.add_argument("--no-promo", action="store_true", help="drop the promotion control")
    parser.add_argument("--compact", action="store_true", help="save a small file")
    parser.add_argument("--no-roi", action="store_true", help="smaller still: no contributions")
    parser.add_argument("--parameters", action="store_true", help="smallest: parameters alone")
    options = parser.parse_args()

    data = pd.read_csv(Path(__file__).with_name("data.csv"), parse_dates=["date"])
    data = data.head(options.weeks)
    inputs, sales = data.drop(columns="sales"), data["sales"]
    mmm = build(options.radio, options.weak, promo=not options.no_promo)
    quiet = {"random_seed": options.seed, "progressbar": False}
    mmm.fit(
        inputs, sales, chains=4, draws=options.draws, target_accept=options.target_accept, **quiet
    )
    if options.parameters:
        by_date = [name for name, array in mmm.idata.posterior.items() if "date" in array.dims]
        save_compact(mmm.idata, options.path, by_date)
        return
    mmm.sample_prior_predictive(inputs, sales, samples=1000, random_seed=options.seed)
    mmm.sample_posterior_predictive(inputs, **quiet)
    if options.compact:
        drop = ["mu", "control_contribution", *["channel_contribution"] * options.no_roi]
        save_compact(mmm.idata, options.path, drop)
    else:
        mmm.save(options.path)


if __name__ == "__main__":
    main()
