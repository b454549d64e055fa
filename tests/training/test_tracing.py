"""An overflow is blamed on the equation where it begins, and on the rate only after an update."""

import numpy as np
import pytest

import elman
from support import HEADER, WORDS

HEAD = "axis time: time; axis batch: batch; input X[time, batch]; param w = 1.0;"
TOTAL = "let loss = sum[t, b](y[t, b]) / (time * batch);"
# Only the last step of the shortest sequence is out of range.
LENGTHS = [4, 4, 3, 4, 4, 4]
X = np.ones((4, 6))
X[2, 2] = 0
CASES = [
    ("let y[t, b] = log(w * X[t, b] - 0.5);", "`y` is not a number, from step 2"),
    ("let r[t, b] = 1 / X[t, b]; let y[t, b] = w * r[t, b];", "`r` overflows, from step 2"),
    ("let s = sqrt(w - 2); let y[t, b] = s * X[t, b];", r"`s` is not a number\."),
    ("let y[t, b] = { let r = log(X[t, b]); w * r };", "`r` overflows"),
    ("let r[t, b] = sqrt(w * X[t, b]); let y[t, b] = r[t, b] ^ 2;", "gradient through `r`"),
    ("let r[t, b] = w / X[t, b]; let y[t, b] = tanh(r[t, b]);", "gradient through `r`"),
    (
        """let unused[t, b] = sqrt(X[t, b] - 0.5); let mask[t, b] = log(X[t, b]);
        let kept[t, b] = if X[t, b] > 0.5 { unused[t, b] } else { exp(mask[t, b]) };
        let y[t, b] = w / kept[t, b];""",
        "`y` overflows",
    ),
]


@pytest.mark.parametrize("clip", [0, 1])
@pytest.mark.parametrize(("equations", "cause"), CASES)
def test_the_equation_is_named_and_the_rate_is_not(equations, cause, clip):
    network = elman.Network(HEAD + equations + TOTAL)
    for train in (
        lambda trainer: trainer.step({"X": X}, LENGTHS),
        lambda trainer: trainer.fit({"X": X}, 3, 2, LENGTHS),
    ):
        with pytest.raises(elman.Diverged, match=cause) as raised:
            train(elman.Trainer(network, clip=clip))
        assert "rate" not in str(raised.value)


def test_held_out_data_and_members_are_traced_too():
    network = elman.Network(HEAD + CASES[1][0] + TOTAL)
    with pytest.raises(elman.Diverged, match=r"held-out loss is not finite\. `r` overflows"):
        elman.Trainer(network).fit({"X": X + 1}, 3, valid={"X": X})
    with pytest.warns(UserWarning, match="In member 5, .*`r` overflows, from step 2"):
        elman.Trainer(network, members=16).step({"X": [X + (n != 5) for n in range(16)]})


def test_updates_are_suspected_only_of_what_they_can_change():
    for (equations, cause), is_suspected in zip(CASES, [True, False], strict=False):
        trainer = elman.Trainer(elman.Network(HEAD + equations + TOTAL))
        trainer.step({"X": X + 1})
        with pytest.raises(elman.Diverged, match=cause) as raised:
            trainer.step({"X": X})
        assert ("learning rate" in str(raised.value)) == is_suspected


@pytest.mark.slow
@pytest.mark.parametrize("options", [{}, {"clip": 0, "layers": 2}, {"update_every": 3}])
@pytest.mark.parametrize(
    ("root", "cause"),
    [("sqrt({} - 9)", "`root` is not a number"), ("sqrt(0 * {})", "gradient through `{}root`")],
)
def test_train_names_an_equation_of_the_cell(root, cause, options):
    cause = cause.format("layer2." * ("layers" in options))  # which the gradient reaches first
    source = f"""{HEADER} param W[unit, feature]; let h[-1, b, j] = 0;
        let root[t, b, j] = {root.format("sum[i](W[j, i] * X[t, b, i])")};
        let h[t, b, j] = tanh(root[t, b, j] + h[t - 1, b, j]); let Y[t, b, j] = h[t, b, j];"""
    data = {"data": WORDS}
    if "update_every" in options:
        data = {"data": [X.T], "targets": [X.T]}
    with pytest.raises(elman.Diverged, match=cause) as raised:
        elman.train(**data, network=elman.Network(source), hidden=3, valid=0, **options)
    assert "rate" not in str(raised.value)


def test_a_state_that_grows_over_the_chunks_of_a_stream():
    equations = "let y[-1, b] = 0; let y[t, b] = 2 * y[t - 1, b] + w * X[t, b];"
    trainer = elman.Trainer(elman.Network(HEAD + equations + TOTAL), update_every=4)
    with pytest.raises(elman.Diverged, match="`y` grows without bound"):
        trainer.fit({"X": np.ones((200, 2))})
