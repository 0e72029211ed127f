"""Generated traces for the benchmarks."""

import json

import numpy as np
import pandas as pd
import xarray as xr
from scipy.signal import lfilter

SAMPLES = ("chain", "draw")


def series(rng, shape, rho=None):
    """Chains along the second axis. Autocorrelation varies from -0.2 to 0.7 unless it is given."""
    values = rng.normal(size=shape)
    for cell in np.array_split(np.arange(shape[2]), min(10, shape[2])):
        own = rng.uniform(-0.2, 0.7) if rho is None else rho
        values[:, :, cell] = lfilter([np.sqrt(1 - own**2)], [1, -own], values[:, :, cell], axis=1)
    return values


def posterior(values):
    labels = {dim: np.arange(size) for dim, size in zip((*SAMPLES, "k"), values.shape, strict=True)}
    return xr.Dataset({"x": (tuple(labels), values)}, labels)


def marketing(weeks, geos, channels, seed=0, draws=1000):
    """A PyMC-Marketing save with everything that the groups read."""
    rng, names = np.random.default_rng(seed), [f"channel_{i}" for i in range(channels)]
    panel = {
        "date": pd.date_range("2024-01-01", periods=weeks, freq="W-MON"),
        "geo": [f"geo_{i}" for i in range(geos)],
    }
    cells, index = panel | {"channel": names}, {"chain": range(4), "draw": range(draws)}
    spend = rng.gamma(2, 1, (weeks, geos, channels)) * (rng.random((weeks, geos, channels)) > 0.05)
    contribution = np.empty((4, draws, *spend.shape))
    for week in range(weeks):
        noise = series(rng, (4, draws, geos * channels), rng.uniform(-0.2, 0.3))
        contribution[:, :, week] = (
            np.exp(0.1 * noise).reshape(4, draws, geos, channels) * spend[week]
        )
    mean = spend.sum(axis=2) + 5
    target = mean + rng.normal(size=mean.shape)
    by_geo = (*SAMPLES, "geo", "channel")

    def curve(shape, spread):
        return {
            f"saturation_{p}": (by_geo, rng.lognormal(0, spread, (*shape, geos, channels)))
            for p in ("lam", "beta")
        }

    statistics = {"diverging": np.zeros((4, draws), bool), "energy": rng.normal(size=(4, draws))}
    attrs = {"channel_columns": json.dumps(names), "saturation": '{"lookup_name": "logistic"}'}
    constant = {
        "channel_data": (tuple(cells), spend),
        "target_data": (tuple(panel), target),
        "target_scale": 1.0,
        "channel_scale": 1.0,
    }
    return {
        "/": xr.Dataset(attrs=attrs),
        "posterior": xr.Dataset(
            curve((4, draws), 0.05) | {"channel_contribution": ((*SAMPLES, *cells), contribution)},
            index | cells,
        ),
        "prior": xr.Dataset(curve((1, 1000), 1), {"geo": panel["geo"], "channel": names}),
        "sample_stats": xr.Dataset({k: (SAMPLES, v) for k, v in statistics.items()}, index),
        "constant_data": xr.Dataset(constant, cells),
        "posterior_predictive": xr.Dataset(
            {"y": ((*SAMPLES, *panel), mean + rng.normal(size=(4, draws, weeks, geos)))},
            index | panel,
        ),
    }


def with_controls(groups, count):
    """Adds what PyMC-Marketing saves for linear controls, half of which are holidays."""
    rng, drawn = np.random.default_rng(1), groups["posterior"]
    labels = {"control": [f"control_{i}" for i in range(count)]}
    values = rng.normal(size=(drawn.sizes["date"], count))
    values[:, ::2] = rng.random(values[:, ::2].shape) < 0.03
    data = xr.DataArray(values, {"date": drawn["date"]} | labels)
    gamma = xr.DataArray(
        0.01 * series(rng, (4, drawn.sizes["draw"], count), 0), labels, (*SAMPLES, "control")
    )
    added = {
        "gamma_control": gamma,
        "control_contribution": (gamma * data).transpose(*SAMPLES, "date", ...),
    }
    return groups | {
        "posterior": drawn.assign(added),
        "constant_data": groups["constant_data"].assign(control_data=data),
    }


def parameters_only(periods, geos, channels, draws=1000):
    """A PyMC-Marketing save whose contributions and predictions must all be rebuilt."""
    rng, names = np.random.default_rng(0), [f"channel_{i}" for i in range(channels)]
    dates = pd.date_range("2022-01-03", periods=periods, freq="D" if periods > 300 else "7D")
    cells = {"date": dates, "geo": [f"geo_{i}" for i in range(geos)], "channel": names}
    spend, index = (
        rng.gamma(2, 1, (periods, geos, channels)),
        {"chain": range(4), "draw": range(draws)},
    )

    def near(centre, dims, spread=0.005, samples=(4, draws)):
        shape = (*samples, *(len(cells[dim]) for dim in dims))
        return (*SAMPLES, *dims), centre * rng.lognormal(0, spread, shape)

    curve = {"saturation_lam": 1, "saturation_beta": 1, "adstock_alpha": 0.3}
    drawn = {name: near(centre, ("geo", "channel")) for name, centre in curve.items()}
    drawn |= {"intercept_contribution": near(5, ("geo",)), "y_sigma": near(0.3, ("geo",))}
    prior = {name: near(1, ("geo", "channel"), 1, (1, 1000)) for name in curve}
    likelihood = {"dist": "Normal", "kwargs": {"sigma": {"dist": "HalfNormal"}}}
    attrs = {
        "channel_columns": json.dumps(names),
        "dims": '["geo"]',
        "yearly_seasonality": "null",
        "mu_effects": "[]",
        "saturation": '{"lookup_name": "logistic"}',
        "adstock": '{"lookup_name": "geometric", "l_max": 8, "normalize": true, "mode": "After"}',
        "model_config": json.dumps({"likelihood": likelihood}),
    }
    constant = {
        "channel_data": (tuple(cells), spend),
        "target_data": (("date", "geo"), 5 + np.tanh(spend / 2).sum(axis=2)),
        "target_scale": 1.0,
        "channel_scale": 1.0,
    }
    labels = {"geo": cells["geo"], "channel": names}
    return {
        "/": xr.Dataset(attrs=attrs),
        "posterior": xr.Dataset(drawn, index | labels),
        "prior": xr.Dataset(prior, labels),
        "sample_stats": xr.Dataset({"diverging": (SAMPLES, np.zeros((4, draws), bool))}, index),
        "constant_data": xr.Dataset(constant, cells),
    }


def save(groups, path, **encoding):
    if path.suffix == ".zarr":
        xr.DataTree.from_dict(groups).to_zarr(path, consolidated=False)
        return path
    for index, (name, data) in enumerate(groups.items()):
        settings = {key: encoding for key in data.data_vars if "draw" in data[key].dims}
        data.to_netcdf(
            path, mode="a" if index else "w", group=name, engine="h5netcdf", encoding=settings
        )
    return path


def save_stan(values, folder):
    folder.mkdir()
    header = f"# stan_version_major = 2\n# method = sample\n#   num_samples = {values.shape[1]}\n"
    header += ",".join(["lp__", "divergent__", *(f"x.{i + 1}" for i in range(values.shape[2]))])
    for chain, draws in enumerate(values):
        rows = np.column_stack([np.zeros((len(draws), 2)), draws])
        np.savetxt(folder / f"model_{chain}.csv", rows, "%.8g", ",", header=header, comments="")
    return folder
