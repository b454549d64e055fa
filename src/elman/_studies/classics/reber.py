"""Reber's grammar (Cleeremans, Servan-Schreiber and McClelland 1989)."""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

from elman._common.arrays import Reals
from elman._compiler.network.network import Network
from elman._kinds.train import train
from elman._kinds.vectors.model import VectorModel
from elman._studies.classics.data import REBER, reber_strings
from elman._studies.classics.experiment import (
    Check,
    Experiment,
    Results,
    Row,
    in_most,
    seed_by_seed,
    within,
)
from elman._studies.classics.regimen import CLASSIC

_SYMBOLS, _ACCEPTED = "BTPSXVE", 0.3
_SETTINGS = {
    "3 units, one-step": (3, True),
    "3 units, BPTT": (3, False),
    "15 units, one-step": (15, True),
    "15 units, BPTT": (15, False),
}
_EMBEDDED = "embedded: 15 units, one-step"
_EXAMPLE = "BTSSXXTVPSE"
# The strings run together as one stream. An eighth input marks where each starts, and resets the
# context, so that the weights can be updated after every symbol.
_SOURCE = """
    axis time: time; axis batch: batch; axis feature; axis unit;
    input X[time, batch, feature];
    param W[unit, feature];
    param R[out unit, in unit];
    param bias[unit];
    let hidden[-1, b, h] = 0.5;
    let context[t, b, h] = if X[t, b, 7] > 0 { 0.5 } else { hidden[t - 1, b, h] };
    let hidden[t in 0..time, b, h] = sigmoid(
        sum[i in 0..7](W[h, i] * X[t, b, i]) + sum[k](R[h, k] * context[t, b, k]) + bias[h]
    );
    let Y[t, b, h] = hidden[t, b, h];
"""


class _Strings:
    def __init__(self, strings: Sequence[str]) -> None:
        self.seen = np.array([_SYMBOLS.index(symbol) for s in strings for symbol in s[:-1]])
        self.following = np.array([_SYMBOLS.index(symbol) for s in strings for symbol in s[1:]])
        lengths = np.array(list(map(len, strings))) - 1
        self.ends = np.cumsum(lengths)
        self.starts = self.ends - lengths
        self.inputs, self.targets = np.eye(8)[self.seen], np.eye(7)[self.following]
        self.inputs[self.starts, 7] = 1

    def legal(self) -> NDArray[np.bool_]:
        """The symbols that the plain grammar allows next, with shape [step, symbol]."""
        states, state = [], 0
        for symbol in (_SYMBOLS[number] for number in self.seen.tolist()):
            states.append(state := 0 if symbol == "B" else REBER[state][symbol])
        return np.array([[symbol in moves for symbol in _SYMBOLS] for moves in REBER])[states]

    def trained(self, hidden: int, is_one_step: bool, seed: int) -> VectorModel:
        options: dict[str, Any] = {**CLASSIC, "network": _network(), "hidden": hidden, "seed": seed}
        places = [slice(None)] if is_one_step else list(map(slice, self.starts, self.ends))
        inputs, targets = ([rows[p] for p in places] for rows in (self.inputs, self.targets))
        options |= {"epochs": 1, "update_every": 1 if is_one_step else None}
        model: VectorModel = train(inputs, targets=targets, **options)
        return model

    def outputs(self, model: VectorModel) -> Reals:
        return np.asarray(model.predict([self.inputs])[0])


@cache
def _network() -> Network:
    return Network(_SOURCE)


def _run(seed: int) -> Iterator[Row]:
    random = np.random.default_rng(seed)
    training, test = (_Strings(reber_strings(count, random)) for count in (60_000, 20_000))
    legal = test.legal()
    for setting, (hidden, is_one_step) in _SETTINGS.items():
        model = training.trained(hidden, is_one_step, seed)
        is_on = test.outputs(model) > _ACCEPTED
        is_predicted = is_on[np.arange(len(is_on)), test.following]
        accepted = np.logical_and.reduceat(is_predicted, test.starts)
        yield {
            "setting": setting,
            "accepted": accepted.mean(),
            "illegal_steps": (is_on & ~legal).any(axis=1).mean(),
            "perfect": accepted.all() and not (is_on & ~legal).any(),
            "_example": _Strings([_EXAMPLE]).outputs(model),
        }
    training, test = (_Strings(reber_strings(n, random, embedded=True)) for n in (60_000, 2_000))
    closing = test.ends - 2
    choices = 1 + test.outputs(training.trained(15, True, seed))[closing, 1:3].argmax(axis=1)
    yield {"setting": _EMBEDDED, "closing_right": np.mean(choices == test.following[closing])}


def _checks(results: Results) -> Iterator[Check]:
    weak = results.of("3 units, one-step")["perfect"]
    control = f"3 units, one-step: {weak.sum()} of {len(weak)} seeds"
    for setting, share in (("15 units, one-step", 0.75), ("3 units, BPTT", 0.9)):
        claim = f"{setting}: accepts 20,000 new legal strings, and never allows an illegal symbol"
        yield in_most(claim, results.of(setting)["perfect"], share, "", control)
    claim = (
        "Embedded grammar, an expected failure: the one-step rule's median accuracy on the "
        "closing T or P"
    )
    yield within(claim, results.of(_EMBEDDED).median("closing_right"), "chance is 0.5", most=0.65)


def _remarks(results: Results) -> list[str]:
    weak = results.of("3 units, one-step")
    return [
        "The paper reports that the network can become a perfect recogniser. With 3 hidden units "
        f"and the one-step rule, that happens in {weak['perfect'].sum()} of {len(weak.rows)} seeds "
        f"here, and the share of legal strings accepted is {weak.spread('accepted')}.",
        f"A symbol counts as allowed when its output is above {_ACCEPTED}.",
    ]


def _draw(results: Results, figure: Figure) -> None:
    figure.set_figwidth(10)
    row, axes = results.of("15 units, one-step").rows[0], figure.add_subplot(1, 2, 1)
    image = axes.imshow(row["_example"].T, vmin=0, vmax=1, cmap="Blues", aspect="auto")
    figure.colorbar(image, label="Output")
    steps, symbols = np.nonzero(_Strings([_EXAMPLE]).legal())
    axes.plot(steps, symbols, "k.")
    axes.set_xticks(range(len(_EXAMPLE) - 1), list(_EXAMPLE[:-1]))
    axes.set_yticks(range(len(_SYMBOLS)), list(_SYMBOLS))
    axes.set(xlabel="The symbol just read", ylabel="The next (a dot if it is legal)")
    axes.set_title(f"15 units, one-step, seed {row['seed']}")

    axes = figure.add_subplot(1, 2, 2)
    axes.set(xlabel="Legal strings accepted, for each seed", xlim=(-0.05, 1.05))
    for place, setting in enumerate(_SETTINGS):
        shares = results.of(setting)["accepted"]
        axes.plot(shares, place + np.linspace(-0.25, 0.25, len(shares)), "o", color="C0", alpha=0.5)
    axes.set_yticks(range(len(_SETTINGS)), list(_SETTINGS))
    axes.invert_yaxis()


_TITLE = "Reber's grammar (Cleeremans, Servan-Schreiber and McClelland 1989)"
EXPERIMENT = Experiment(_TITLE, 20, seed_by_seed(_run), _checks, _remarks, _draw)
