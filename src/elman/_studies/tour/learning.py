"""The tour's last chapters: its network learns XOR, in the ordinary trainer."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from elman._common.arrays import Reals
from elman._common.errors import ElmanError
from elman._compiler.network.network import Network
from elman._kinds.base.outcomes import Diverged
from elman._kinds.train import train
from elman._kinds.vectors.model import VectorModel
from elman._studies.classics.data import xor_stream
from elman._studies.classics.regimen import CLASSIC
from elman._studies.tour.example import Example
from elman._studies.tour.scenes import Scene, Table, table

MOST_DRAWN_UNITS = 8

_NAMES = {"W_ih": "W", "W_hh": "R", "b_h": "bias", "W_ho": "readout.weight", "b_o": "readout.bias"}
_REGIMEN = {"optimizer": "adamw", "momentum": None, "learning_rate": 0.03, "weight_decay": 0}
_REGIMEN |= {"schedule": "linear", "clip": 1}
# Pieces start at every phase of a pattern of three, so the network has to listen to its input.
_PIECE = 50
_SHOWN = 12  # bits in the chart
_COUNTED = 2 * _SHOWN  # at the end of each piece, where the context has had time to fill
_METHOD = (
    f"A pass reads the stream in pieces of {_PIECE} bits, each from the first context, with an "
    "update by BPTT after each. The updates use Adam, which scales each weight's step by its "
    "recent gradients. The learning rate falls from 0.03 to 0."
)
_OVERFLOW = (
    "The network has not learned: its numbers grew too large to hold, so training stopped. Try "
    "smaller weights, above all in W_hh."
)
_ENOUGH = 0.99  # of the bits that can be predicted


@dataclass(frozen=True)
class _Chapter:
    name: str
    text: str
    bits: Reals
    is_known: NDArray[np.bool_]  # whether the bit after each can be predicted
    stages: tuple[int, ...]  # the passes that get a scene


_CHAPTERS = (
    _Chapter(
        "Learn 1, 1, 0",
        "The stream is 1, 1, 0 over and over, and the target is always the next bit. After a 1 "
        "comes either a 1 or a 0, so only the context can tell.",
        np.tile([1.0, 1.0, 0.0], 100),
        np.ones(300, bool),
        (0, 1, 2, 4, 6, 8, 12, 20, 30, 50),
    ),
    _Chapter(
        "Learn XOR",
        "The XOR of two bits is 1 if they differ, and 0 if not. Elman's stream is two random bits "
        "and then their XOR, again and again. Only every third bit can be predicted, and the best "
        "guess at the others is 0.5. The network starts from its first weights again.",
        xor_stream(1000).astype(float),
        np.arange(3000) % 3 == 1,
        (0, 2, 4, 6, 10, 15, 20, 30, 50, 100),
    ),
)


def learning(example: Example) -> Iterator[Scene]:
    for name, values in {**example.weights, "initial_context": example.context}.items():
        if np.abs(values).max() > np.finfo(np.float32).max:
            raise ElmanError(f"`{name}` is too large for the page, which trains in float32.")
    source = Network.load("elman").source.replace("tanh(drive", f"{example.activation}(drive")
    options: dict[str, Any] = (
        CLASSIC
        | _REGIMEN
        | {
            "network": Network(source),
            "hidden": len(example.context),
            "initial_context": example.context,
            "initial_weights": {_NAMES[name]: values for name, values in example.weights.items()},
        }
    )
    for chapter in _CHAPTERS:
        yield from _scenes(chapter, example, options)


def _scenes(chapter: _Chapter, example: Example, options: dict[str, Any]) -> Iterator[Scene]:
    following = np.roll(chapter.bits, -1)
    last = chapter.stages[-1]
    pieces = list(chapter.bits.reshape(-1, _PIECE))
    regimen = {"targets": list(following.reshape(-1, _PIECE)), "epochs": last}
    models = _after_each_pass(pieces, options | regimen)
    # Each model is scored on pieces, as it was trained. On a longer run, relu's state may overflow.
    outputs = list(takewhile(_is_finite, (_counted(model.predict(pieces)) for model in models)))
    inputs = _counted(chapter.bits)
    targets = _counted(following)
    is_known = _counted(chapter.is_known)
    curve = [np.mean((each - targets)[is_known] ** 2) for each in outputs]
    are_wrong = [is_known & (np.abs(each - targets) >= 0.5) for each in outputs]
    right = [1 - is_wrong[is_known].mean() for is_wrong in are_wrong]
    # If the verdict is that the network has not learned, the chart has a bit that it gets wrong.
    row = are_wrong[-1].any(axis=1).argmax() if outputs and right[-1] < _ENOUGH else 0
    for passes in chapter.stages:
        noun = "pass" if passes == 1 else "passes"
        title = f"After {passes} {noun} over {len(chapter.bits):,} bits"
        if passes >= len(outputs):
            title = f"Training on {len(chapter.bits):,} bits overflows"
            yield Scene(chapter.name, title, _OVERFLOW, weights=example.weights)
            return
        text = "The weights keep changing." if passes else f"{chapter.text} {_METHOD}"
        if passes == last:
            text = _verdict(right[passes], example)
        figures = table(
            ["mean of (output − target)²:", round(float(curve[passes]), 4)],
            ["right, when rounded to 0 or 1:", f"{np.floor(100 * right[passes]):.0f}%"],
        )
        weights = {ours: models[passes].weights[name].tolist() for ours, name in _NAMES.items()}
        chart = {
            "inputs": inputs[row],
            "targets": targets[row],
            "known": is_known[row],
            "outputs": outputs[passes][row],
            "curve": np.array(curve[: passes + 1]),
            "last": last,
        }
        lines: list[str | Table] = [
            f"On the bits that can be predicted, among the last {_COUNTED} of each piece:",
            figures,
        ]
        yield Scene(chapter.name, title, text, lines, weights=weights, chart=chart)


def _counted(stream: ArrayLike) -> NDArray[Any]:
    """The end of each piece, in rows as long as the chart."""
    return np.reshape(stream, (-1, _PIECE))[:, -_COUNTED:].reshape(-1, _SHOWN)


def _is_finite(values: Reals) -> bool:
    return bool(np.isfinite(values).all())


def _verdict(right: float, example: Example) -> str:
    if right >= _ENOUGH:
        share = "every bit" if right == 1 else f"at least {_ENOUGH:.0%} of the bits"
        return f"The network has learned: it is right on {share} that can be predicted."
    remedies = ["another seed"]
    if len(example.context) < MOST_DRAWN_UNITS:
        remedies.append("more hidden units")
    if example.activation == "relu":
        remedies.append("tanh, which gets stuck less often than relu")
    return (
        "The network has not learned this: it still gets some bits wrong, as the bars show. A "
        f"small network can get stuck. Try {', or '.join(remedies)}."
    )


def _after_each_pass(pieces: list[Reals], options: dict[str, Any]) -> list[VectorModel]:
    """The model before training and after each epoch. The list is cut short if it diverges."""
    untrained: dict[str, Any] = {**options, "epochs": 0}
    models: list[VectorModel] = [train(pieces, **untrained)]
    with suppress(Diverged):
        train(pieces, after_epoch=models.append, **options)
    return models
