"""What stands for a missing value."""

import numpy as np
import pytest

from elman._common.missing import likely_codes

LIKERT = [*range(1, 8)] * 6
SLIDER = [*range(0, 101, 3)]
LEVELS = [*np.linspace(3, 40, 50)]


@pytest.mark.parametrize(
    ("ratings", "codes"),
    [
        *((LIKERT, codes) for codes in ([77], [98], [-9], [-1], [9], [-99, -98], [-9, 77, 88, 99])),
        *((SLIDER, codes) for codes in ([999], [-1], [-99])),
        ([0, 1] * 5, [9]),
        ([-3, -2, -1, 0, 1, 2, 3], [-99]),
        ([-3, -2, -1, 0, 1, 2, 3], [-77]),
        ([1.5, 2.25, 6.8, 4.1], [77]),
    ],
)
def test_codes_among_ratings(ratings, codes):
    found = likely_codes(np.array([*codes, *ratings, np.nan]), are_ratings=True)
    assert list(map(float, found)) == codes


@pytest.mark.parametrize(
    "ratings",
    [
        LIKERT,
        [0, *LIKERT],
        [*SLIDER, 98, 99],
        [1, 2, 3, 1, 2, 6, 7],
        [1, 2, 3, 4, 5, 6, 7, 9],
        [-3, 0, 1, 2, 3],
        [450, 512, 620, 700, 30_000],
    ],
)
def test_true_ratings_are_no_codes(ratings):
    assert not likely_codes(np.array(ratings, float), are_ratings=True)


@pytest.mark.parametrize(
    ("extra", "codes"),
    [
        ([-99.99], ["-99.99"]),
        ([-9999, -9998, 999.9], ["-9999", "-9998", "999.9"]),
        ([-200, -200], ["-200"]),
        ([-200], []),
        ([77, 5000], []),
    ],
)
def test_codes_among_measurements(extra, codes):
    assert likely_codes(np.array(LEVELS + extra)) == codes
