"""Make the mmm_framework fit. Needs mmm-framework 1.5."""

import pandas as pd
from mmm_framework import BayesianMMM, ModelConfigBuilder, TrendConfig, TrendType
from mmm_framework.config import DimensionType, create_simple_mff_config
from mmm_framework.data_loader import load_mff
from mmm_framework.serialization import MMMSerializer
from mmm_framework.validation.sensitivity_unobserved import UnobservedConfoundingAnalysis
from simulated import CHANNELS, HERE, record, table

UNUSED_DIMENSIONS = ["Geography", "Product", "Campaign", "Outlet", "Creative"]


def build():
    long = table().melt("date", var_name="VariableName", value_name="VariableValue")
    long["Period"] = pd.to_datetime(long.pop("date")).dt.strftime("%Y-%m-%d")
    config = create_simple_mff_config(
        kpi_name="sales",
        media_names=CHANNELS,
        control_names=["price"],
        kpi_dimensions=[DimensionType.PERIOD],
    )
    panel = load_mff(long.assign(**dict.fromkeys(UNUSED_DIMENSIONS)), config)
    settings = ModelConfigBuilder().with_chains(2).with_draws(150).with_tune(400).build()
    model = BayesianMMM(panel, settings, TrendConfig(type=TrendType.NONE))
    model.fit(random_seed=3)
    return model


def main():
    model = build()
    trace = model._trace
    for group in ("posterior", "prior"):
        data = trace[group].to_dataset()
        keep = {"channel_contributions"} if group == "posterior" else set()
        per_date = {k for k, v in data.items() if 40 in v.shape}
        if group == "posterior":
            totals = data["channel_contributions"].sum("obs").mean(["chain", "draw"]) * model.y_std
            decomposed = model.compute_component_decomposition().media_by_channel.sum()
            assert abs(totals.values / decomposed.values - 1).max() < 1e-9
        trace[group] = data.drop_vars(per_date - keep)
    del trace["prior_predictive"]
    MMMSerializer.save(model, HERE / "mmm_framework")
    spend = model.X_media_raw.sum(axis=0)
    figures = {
        "roi": dict(zip(CHANNELS, (decomposed.values / spend).tolist(), strict=True)),
        "robustness": UnobservedConfoundingAnalysis(model).run().to_dict()["channels"],
    }
    record("mmm_framework", figures)


if __name__ == "__main__":
    main()
