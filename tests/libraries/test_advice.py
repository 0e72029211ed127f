"""A remedy is in the terms of the function that the user called."""

import pytest
from synthetic import judge


@pytest.mark.parametrize(
    ("attrs", "words"),
    [
        ({"inference_library": "pymc"}, "target_accept=0.95 to pm.sample,"),
        ({"inference_library": "nutpie"}, "nutpie.sample"),
        ({"inference_library": "numpyro"}, "target_accept_prob=0.95 to NUTS"),
        ({"inference_library": "numpyro", "tuning_steps": 1000}, "target_accept=0.95 to pm.sample"),
        ({"inference_library": "cmdstanpy"}, "adapt_delta in CmdStanPy"),
    ],
)
def test_the_cure_for_divergences(groups, attrs, words):
    groups["posterior"].attrs = attrs
    groups["sample_stats"]["diverging"][0, :5] = True
    assert words in judge(groups, "mcmc.divergences").remedy


def test_numpyro_is_told_to_record_its_energies(groups):
    groups["posterior"].attrs = {"inference_library": "numpyro"}
    groups["sample_stats"] = groups["sample_stats"].drop_vars("energy", errors="ignore")
    assert "extra_fields=('energy'" in judge(groups, "mcmc.bfmi").remedy
