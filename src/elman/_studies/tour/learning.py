"""The tour's last chapters: its network learns XOR, in the ordinary trainer."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from elman._common.arrays import Reals
from elman._compiler.network.network import Network
from elman._kinds.base.outcomes import Diverged
from elman._kinds.train import train
from elman._kinds.vectors.model import VectorModel
from elman._studies.classics.data import xor_stream
from elman._studies.classics.regimen import CLASSIC
from elman._studies.tour.example import Example
from elman._studies.tour.scenes import Scene, Table, table

_NAMES = {"W_ih": "W", "W_hh": "R", "b_h": "bias", "W_ho": "readout.weight", "b_o": "readout.bias"}
_REGIMEN = {"optimizer": "adamw", "momentum": None, "learning_rate": 0.03, "weight_decay": 0}
_REGIMEN |= {"schedule": "linear", "clip": 1}
# Pieces start at every phase of a pattern of three, so the network has to listen to its input.
_PIECE = 50
_METHOD = (
    f"A pass reads the whole stream in pieces of {_PIECE} bits, with an update by BPTT after each. "
    "The updates use Adam, which scales each weight's step by its recent gradients. The learning "
    "rate falls from 0.03 to 0."
)
_ENOUGH = 0.99  # of the bits that can be predicted
_SHOWN, _SETTLING = slice(38, 50), 10  # the first bits have no context yet, and are not counted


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
    bits, following, last = chapter.bits, np.roll(chapter.bits, -1), chapter.stages[-1]
    regimen = {"targets": list(following.reshape(-1, _PIECE)), "epochs": last}
    models, failure = _after_each_pass(list(bits.reshape(-1, _PIECE)), options | regimen)
    outputs = np.array([model.predict([bits])[0] for model in models])
    errors = (outputs - following)[:, chapter.is_known][:, _SETTLING:]
    curve, right = np.mean(errors**2, axis=1), np.mean(np.abs(errors) < 0.5, axis=1)
    for passes in chapter.stages:
        title = f"After {passes} {'pass' if passes == 1 else 'passes'} over {len(bits):,} bits"
        if passes >= len(models):
            text = f"The network has not learned. {failure}"
            yield Scene(chapter.name, title, text, weights=example.weights)
            return
        text = "The weights keep changing." if passes else f"{chapter.text} {_METHOD}"
        if passes == last:
            text = _verdict(right[-1])
        figures = table(
            ["mean of (output − target)²:", round(float(curve[passes]), 4)],
            ["right, when rounded to 0 or 1:", f"{np.floor(100 * right[passes]):.0f}%"],
        )
        weights = {ours: models[passes].weights[name].tolist() for ours, name in _NAMES.items()}
        chart = {
            "inputs": bits[_SHOWN],
            "targets": following[_SHOWN],
            "known": chapter.is_known[_SHOWN],
        }
        chart |= {"outputs": outputs[passes, _SHOWN], "curve": curve[: passes + 1]}
        lines: list[str | Table] = ["On the bits that can be predicted:", figures]
        yield Scene(
            chapter.name, title, text, lines, weights=weights, chart={**chart, "last": last}
        )


def _verdict(right: float) -> str:
    if right >= _ENOUGH:
        share = "every bit" if right == 1 else f"over {_ENOUGH:.0%} of the bits"
        return f"The network has learned: it is right on {share} that can be predicted."
    return (
        "The network has not learned this: it still gets some bits wrong. A small network can get "
        "stuck, most often with relu. Try another seed, more hidden units, or tanh."
    )


def _after_each_pass(pieces: list[Reals], options: dict[str, Any]) -> tuple[list[VectorModel], str]:
    """The model before training and after each epoch, and the reason if it diverged."""
    untrained: dict[str, Any] = {**options, "epochs": 0}
    models: list[VectorModel] = [train(pieces, **untrained)]
    try:
        train(pieces, after_epoch=models.append, **options)
    except Diverged as error:
        return models, str(error)
    return models, ""
