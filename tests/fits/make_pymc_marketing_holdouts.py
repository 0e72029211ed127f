"""Make pm1_tested*, pm1_folds and their figures. Needs pymc-marketing 1.3.

Prior draws stand in for the posterior, and the library's own lift and predictions are recorded.
"""

import sys

import numpy as np
import pandas as pd
from pymc_marketing.mmm import MMM, GeometricAdstock, LogisticSaturation
from pymc_marketing.mmm.time_slice_cross_validation import TimeSliceCrossValidator
from simulated import CHANNELS, HERE, record, table

sys.path.append(str(HERE.parent / "differential"))
from pymc_marketing_models import Prior, prior_as_posterior

QUIET = {"random_seed": 3, "progressbar": False}
DRAWS, TRAINING = 20, 16


def model(**options):
    curves = {"adstock": GeometricAdstock(l_max=3), "saturation": LogisticSaturation()}
    columns = {"channel_columns": CHANNELS, "target_column": "sales"}
    # Priors that put the predictions near the target, as a posterior would.
    config = {
        "intercept": Prior("Normal", mu=0.6, sigma=0.05),
        "saturation_beta": Prior("HalfNormal", sigma=0.2),
        "likelihood": Prior("Normal", sigma=Prior("HalfNormal", sigma=0.1)),
    }
    config["likelihood"].dims = ("date", *options.get("dims", ()))
    return MMM(date_column="date", model_config=config, **columns, **curves, **options)


def rmse(draws, rows):
    mean = draws.mean(set(draws.dims) - {"date", "geo"}).to_series()
    observed = rows.set_index(list(mean.index.names))["sales"]
    return float(np.sqrt(((mean - observed).dropna() ** 2).mean()))


def tested():
    """A geo model with two lift tests, whose last predictions are for a test period."""
    rows = table(TRAINING + 4, ["north", "south"]).drop(columns=["population", "price"])
    is_test = rows["date"] >= rows["date"].unique()[TRAINING]
    train, test, mmm = rows[~is_test], rows[is_test], model(dims=("geo",))
    inputs = train.drop(columns="sales")
    mmm.build_model(inputs, train["sales"])
    lifts = {"channel": ["tv", "tv"], "geo": ["south", "north"], "x": [500.0, 900.0]}
    lifts |= {"delta_x": [250.0, -900.0], "delta_y": [400.0, -1500.0], "sigma": [50.0, 200.0]}
    mmm.add_lift_test_measurements(pd.DataFrame(lifts))
    with prior_as_posterior(3, DRAWS):
        mmm.fit(inputs, train["sales"], progressbar=False)
    returned = mmm.sample_posterior_predictive(test, include_last_observations=True, **QUIET)
    mmm.save(HERE / "pm1_tested.nc")
    returned.reset_index("sample").to_netcdf(HERE / "pm1_tested_returned.nc", engine="h5netcdf")
    scale = mmm.idata["constant_data"]["target_scale"]
    record("pm1_tested", {"holdout_rmse": rmse(returned["y"] * scale, test)})


def folds():
    rows = table(TRAINING + 4).drop(columns="price")
    validator = TimeSliceCrossValidator(12, forecast_horizon=4, date_column="date", step_size=4)
    with prior_as_posterior(3, DRAWS):
        stacked = validator.run(rows.drop(columns="sales"), rows["sales"], mmm=model())
    # Its tables of inputs are Python objects, which NetCDF can't hold.
    stacked.drop_nodes("cv_metadata").to_netcdf(HERE / "pm1_folds.nc", engine="h5netcdf")
    predicted = stacked["posterior_predictive"]["y_original_scale"]
    scores = {
        str(name): rmse(predicted.sel(cv=name, drop=True), meta["X_test"].join(rows["sales"]))
        for name, meta in zip(predicted["cv"].values, validator.cv_metadata, strict=True)
    }
    record("pm1_folds", {"holdout_rmse": scores})


if __name__ == "__main__":
    tested()
    folds()
