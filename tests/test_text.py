import pytest

from pytest_mmm.text import percent


@pytest.mark.parametrize(
    ("share", "text"),
    [
        (0, "0%"),
        (1 / 40_000, "0.0025%"),
        (0.994, "99%"),
        (207 / 208, "99.5%"),
        (0.99996, "99.996%"),
        (1, "100%"),
        (1.5, "150%"),
    ],
)
def test_a_share_is_never_rounded_to_none_or_all(share, text):
    assert percent(share) == text
    assert percent(share, 0.5) == text


def test_changes():
    assert [percent(v, signed=True) for v in (-0.998, 1e-9, 0.25)] == ["-99.8%", "0%", "+25%"]
