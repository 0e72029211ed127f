"""Make the pm0_* fits. Needs pymc-marketing 0.19."""

from pymc_marketing import mmm as library
from pymc_marketing.mmm import multidimensional
from simulated import CHANNELS, HERE, record, table

QUIET = {"random_seed": 3, "progressbar": False}


def fit(name, kind, data, **options):
    inputs, sales = data.drop(columns="sales"), data["sales"]
    model = kind(
        date_column="date",
        channel_columns=CHANNELS,
        control_columns=["price"],
        adstock=library.GeometricAdstock(l_max=3),
        **options,
    )
    model.fit(inputs, sales, chains=2, cores=1, draws=200, tune=400, target_accept=0.9, **QUIET)
    model.sample_posterior_predictive(inputs, **QUIET)
    idata = model.idata
    scaled = idata.posterior["channel_contribution"] * idata.constant_data["target_scale"]
    totals = scaled.sum(set(scaled.dims) - {"chain", "draw", "channel"}).mean(["chain", "draw"])
    record(name, {"roi": {c: float(totals.sel(channel=c) / data[c].sum()) for c in CHANNELS}})
    per_date = [k for k, v in idata.posterior.items() if "date" in v.dims]
    idata.posterior = idata.posterior.drop_vars(set(per_date) - {"channel_contribution"})
    model.save(HERE / f"{name}.nc")


if __name__ == "__main__":
    fit("pm0_national", library.MMM, table(), saturation=library.TanhSaturation())
    panel = table(geos=["north", "south"]).drop(columns="population")
    options = {"dims": ("geo",), "target_column": "sales"}
    fit("pm0_geo", multidimensional.MMM, panel, saturation=library.LogisticSaturation(), **options)
