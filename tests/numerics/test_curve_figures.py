import numpy as np
import pytest

from pytest_mmm.numerics import adstock, curve_figures, saturation

ALPHA = np.array([0.05, 0.3, 0.5, 0.9])


def test_a_geometric_half_life_is_the_usual_one():
    found = curve_figures.half_life(adstock.geometric(ALPHA, 300))
    assert found == pytest.approx(np.log(0.5) / np.log(ALPHA))


@pytest.mark.parametrize(
    ("weights", "periods"),
    [([1], 0), ([1, 1, 1, 1], 2), ([0, 0, 1, 3, 3, 1], 4), ([np.nan, 1], np.nan)],
)
def test_half_life_counts_a_delay(weights, periods):
    with np.errstate(all="ignore"):
        assert curve_figures.half_life(np.array(weights, float)) == pytest.approx(
            periods, nan_ok=True
        )


def test_the_share_beyond_each_lag():
    found = curve_figures.share_beyond(adstock.geometric(ALPHA, 4))
    assert found == pytest.approx(ALPHA[:, None] ** np.arange(1, 5))
    with np.errstate(all="ignore"):
        found = curve_figures.share_beyond(np.array([[1.0, 1, 1], [1, 0, 0]]))
    assert found.tolist() == [[1, 1, 1], [0, 0, 0]]


def test_each_level_stands_for_as_much_media():
    media = np.array([[0, 1, 6, 1, 0, 2, 2.0]])
    assert curve_figures.usual_levels(media, 6).tolist() == [[1, 2, 2, 6, 6, 6]]


@pytest.mark.parametrize(
    ("curve", "expected"),
    [
        (lambda x: 3 * x, 0),
        (lambda x: saturation.root(x, 0.3), 0.7),
        (lambda x: saturation.hill(x, 1 / 3, 1), 0.75),
        (lambda x: saturation.hill(x, 3, 2), -0.8),
        (lambda x: saturation.logistic(x, 100), 1),
    ],
)
def test_saturation(curve, expected):
    assert curve_figures.saturation(curve, np.ones(1)) == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize(
    ("mean", "sd", "source"),
    [(0, 1, "prior"), (0.3, 0.9, "prior"), (0, 0.5, "data"), (1.5, 1, "data"), (2, 3, "data")],
)
@pytest.mark.parametrize("scale", [lambda x: x, lambda x: np.exp(3 * x)])
def test_the_data_narrow_or_move_a_figure(mean, sd, source, scale):
    rng = np.random.default_rng(0)
    posterior, prior = scale(rng.normal(mean, sd, 1000)), scale(rng.normal(size=1000))
    assert curve_figures.set_by(posterior, prior) == source


def test_fixed_and_unknown():
    varied, same = np.linspace(0, 1, 100), np.ones(100)
    assert curve_figures.set_by(same, same) == curve_figures.set_by(same, None) == "fixed"
    assert curve_figures.set_by(same, varied) == "data"
    assert curve_figures.set_by(varied, None) == curve_figures.set_by(same[:1], varied) == "unknown"
