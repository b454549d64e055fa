"""The tour's last chapters: its network learns XOR, in the ordinary trainer."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from elman._common.arrays import Reals
from elman._compiler.network.network import Network
from elman._kinds.base.model import Model
from elman._kinds.base.outcomes import Diverged
from elman._kinds.train import train
from elman._studies.classics.data import xor_stream
from elman._studies.classics.regimen import CLASSIC
from elman._studies.tour.example import Example
from elman._studies.tour.scenes import Scene, table

_NAMES = {"W_ih": "W", "W_hh": "R", "b_h": "bias", "W_ho": "readout.weight", "b_o": "readout.bias"}
_RATE, _MOMENTUM, _SHOWN = 0.5, 0.5, slice(38, 50)
_CHAPTERS = {
    "Learn 1, 1, 0": (
        "The stream is 1, 1, 0 over and over, and each bit is the XOR of the two before it. The "
        "target is always the next bit. After a 1 comes either a 1 or a 0, so only the context can "
        "tell. This is the one-step rule, with an update after every bit.",
        np.tile([1.0, 1.0, 0.0], 100),
        1,
        (0, 1, 2, 3, 4, 6, 8, 12, 20, 40),
    ),
    "Learn XOR": (
        "Elman's own stream is two random bits and then their XOR, again and again. Only every "
        "third bit can be predicted, and the best guess at the others is 0.5. This starts from the "
        "first weights again, with BPTT and an update after every 10 bits.",
        xor_stream(1000).astype(float),
        10,
        (0, 2, 4, 6, 8, 10, 15, 20, 30, 50, 100),
    ),
}


def learning(example: Example) -> Iterator[Scene]:
    source = Network.load("elman").source.replace("tanh(drive", f"{example.activation}(drive")
    options: dict[str, Any] = CLASSIC | {
        "network": Network(source),
        "learning_rate": _RATE,
        "momentum": _MOMENTUM,
        "hidden": len(example.context),
        "initial_context": example.context,
        "initial_weights": {_NAMES[name]: values for name, values in example.weights.items()},
    }
    for chapter, (text, bits, chunk, stages) in _CHAPTERS.items():
        following = np.roll(bits, -1)
        is_known = (np.arange(len(bits)) % 3 == 1) | (chunk == 1)
        regimen = {"targets": [following], "update_every": chunk, "epochs": stages[-1]}
        models, failure = _after_each_pass(bits, options | regimen)
        for passes in stages:
            if passes >= len(models):
                yield Scene(chapter, f"After {passes} passes", failure, weights=example.weights)
                break
            model = models[passes]
            (outputs,) = model.predict([bits])
            errors = (outputs - following)[is_known][10:]
            figures = table(
                ["mean squared error", round(float(np.mean(errors**2)), 4)],
                ["right", f"{np.mean(np.abs(errors) < 0.5):.0%}"],
            )
            yield Scene(
                chapter,
                f"After {passes} {'pass' if passes == 1 else 'passes'} over {len(bits):,} bits",
                f"{text} The rate is {_RATE}, and the momentum {_MOMENTUM}.",
                ["On the bits that can be predicted:", *figures],
                weights={ours: model.weights[name].tolist() for ours, name in _NAMES.items()},
                chart={
                    "inputs": bits[_SHOWN].tolist(),
                    "targets": following[_SHOWN].tolist(),
                    "outputs": outputs[_SHOWN].tolist(),
                    "known": is_known[_SHOWN].tolist(),
                },
            )


def _after_each_pass(bits: Reals, options: dict[str, Any]) -> tuple[list[Model], str]:
    """The model before training and after each epoch, and the reason if it diverged."""
    untrained: dict[str, Any] = {**options, "epochs": 0}
    models: list[Model] = [train([bits], **untrained)]
    try:
        train([bits], after_epoch=models.append, **options)
    except Diverged as error:
        return models, str(error)
    return models, ""
