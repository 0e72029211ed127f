"""Make the meridian_* fits. Needs google-meridian[schema] 2.1."""

import numpy as np
from meridian.analysis import analyzer
from meridian.data.data_frame_input_data_builder import DataFrameInputDataBuilder
from meridian.model import model, spec
from meridian.schema.serde import meridian_serde
from simulated import CHANNELS, HERE, record, table


def inputs(geos, every_kind):
    rng = np.random.default_rng(1)
    data = table(geos=geos)
    data["time"] = data.pop("date").dt.strftime("%Y-%m-%d")
    data["revenue_per_kpi"] = rng.uniform(1.5, 2.5, len(data)).round(2)
    data[["tv_views", "search_views"]] = data[CHANNELS] * 100
    for name in ("video_reach", "post_reach", "email"):
        data[name] = rng.integers(100, 900, len(data)).astype(float)
    data["frequency"] = rng.uniform(1, 4, len(data)).round(2)
    data["video"] = data["video_reach"] * data["frequency"] / 10
    data["event"] = (rng.random(len(data)) < 0.2).astype(float)
    # Media start two weeks before the KPI, as Meridian allows.
    modelled = data[data["time"] >= "2025-01-20"]
    early = data.assign(**{c: data[c].where(data["time"] >= "2025-01-20") for c in CHANNELS})
    builder = DataFrameInputDataBuilder(kpi_type="non_revenue")
    builder.with_kpi(modelled if not every_kind else data, kpi_col="sales")
    rows = data if every_kind else modelled
    builder.with_revenue_per_kpi(rows).with_controls(rows, control_cols=["price"])
    builder.with_media(
        data if every_kind else early, ["tv_views", "search_views"], CHANNELS, CHANNELS
    )
    if geos:
        builder.with_population(data)
    if every_kind:
        builder.with_reach(data, ["video_reach"], ["frequency"], ["video"], ["video"])
        builder.with_organic_media(data, ["email"], ["email"])
        builder.with_organic_reach(data, ["post_reach"], ["frequency"], ["posts"])
        builder.with_non_media_treatments(data, ["event"])
    return builder.build()


def fit(name, geos=(), every_kind=False, export=False, **settings):
    data = inputs(geos, every_kind)
    mmm = model.Meridian(input_data=data, model_spec=spec.ModelSpec(knots=1, **settings))
    mmm.sample_prior(300, seed=1)
    mmm.sample_posterior(n_chains=2, n_adapt=200, n_burnin=50, n_keep=120, seed=1)
    meridian_serde.save_meridian(mmm, str(HERE / f"{name}.binpb"))
    if export:
        mmm.inference_data.to_netcdf(str(HERE / f"{name}.nc"))
    analysis = analyzer.Analyzer(model_context=mmm.model_context, inference_data=mmm.inference_data)
    roi = np.asarray(analysis.roi()).mean(axis=(0, 1))
    outcome = np.asarray(analysis.incremental_outcome()).mean(axis=(0, 1))
    figures = {
        "roi": dict(zip(data.get_all_paid_channels(), roi.tolist(), strict=True)),
        "contribution": dict(zip(data.get_all_channels(), outcome.tolist(), strict=True)),
    }
    record(name, figures)


if __name__ == "__main__":
    fit("meridian_contribution", export=True, media_prior_type="contribution", max_lag=4)
    fit(
        "meridian_geo_mixed",
        geos=["north", "south"],
        every_kind=True,
        export=True,
        media_prior_type="mroi",
        rf_prior_type="roi",
        organic_rf_prior_type="coefficient",
        adstock_decay_spec={"tv": "binomial"},
    )
    fit(
        "meridian_geo_coefficient",
        geos=["north", "south"],
        media_prior_type="coefficient",
        hill_before_adstock=True,
        saturation_spec={"search": "none"},
    )
