"""Make the saves whose constant_data 0.12 overwrote. Needs pymc-marketing 0.12."""

import sys

from pymc_marketing import mmm as library
from pymc_marketing.mmm import multidimensional
from simulated import CHANNELS, HERE, table

sys.path.append(str(HERE.parent / "differential"))
from pymc_marketing_models import prior_as_posterior

ROWS, TRAINING = table(20), 16
INPUTS = ROWS.drop(columns="sales")


def fitted(kind, **options):
    curves = {
        "adstock": library.GeometricAdstock(l_max=2),
        "saturation": library.LogisticSaturation(),
    }
    model = kind(date_column="date", channel_columns=CHANNELS, **curves, **options)
    with prior_as_posterior(1):
        model.fit(INPUTS[:TRAINING], ROWS["sales"][:TRAINING].rename("y"))
    return model


if __name__ == "__main__":
    legacy = fitted(library.MMM)
    legacy.sample_posterior_predictive(INPUTS[:TRAINING].assign(tv=0.0))
    legacy.save(str(HERE / "pm0_scenario_legacy_0_12.nc"))
    newer = fitted(multidimensional.MMM, target_column="y", dims=())
    newer.sample_posterior_predictive(INPUTS[TRAINING:], include_last_observations=True)
    newer.save(str(HERE / "pm0_warm_up_0_12.nc"))
