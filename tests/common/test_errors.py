import warnings

import numpy as np
import pytest

import elman
from support import WORDS


@pytest.mark.parametrize(
    "call",
    [
        lambda model: model.score(["b ?"]),
        lambda model: list(model.score_in_parts(["b ?"])),
        lambda model: model.evaluate(WORDS),
        lambda model: model.sample(20, max_length=1, seed=0),
        lambda model: elman.train(WORDS, valid=["b a", "b ?"], epochs=0),
        lambda model: elman.train(np.sin(np.arange(40)), kind="series", epochs=0).evaluate(
            np.sin(np.arange(40))
        ),
    ],
)
def test_a_warning_points_at_the_callers_line(call, model):
    with warnings.catch_warnings(record=True, action="always") as caught:
        call(model)
    assert {each.filename for each in caught} == {__file__}
