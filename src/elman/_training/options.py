"""The options of the trainer itself, which mean the same for every kind of data."""

import os
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Annotated, Any, Generic, Literal, Never, TypedDict, cast

from elman._common.checks import as_path, whole_number
from elman._common.errors import ElmanError
from elman._common.options import (
    NAMES,
    NO_FLAG,
    Auto,
    Option,
    Value,
    choice,
    declared,
    exactly,
    or_text,
    real,
    whole,
)


def _check_bptt(name: str, value: object) -> int | str:
    is_full = isinstance(value, str) and value == "full"
    return "full" if is_full else whole_number(f'`{name}=`, unless it is "full",', value)


_BPTT = Value("full|K", or_text(int), _check_bptt)
_PATH = Value(parse=None, check=lambda _, path: as_path("A checkpoint", path))
_learning = partial(Option, "Learning")
_running = partial(Option, "Running")


class TrainingOptions(TypedDict, Generic[Auto], total=False):
    epochs: Annotated[int | Auto, _learning("The most passes over the data.", whole(least=0))]
    batch_size: Annotated[int | Auto, _learning("Sequences for each update.", whole())]
    optimizer: Annotated[
        Literal["adamw", "sgd"],
        _learning("The rule for updates.", choice("adamw", "sgd"), "adamw", shapes_code=exactly),
    ]
    learning_rate: Annotated[float | Auto, _learning("The rate at its peak.", real(positive=True))]
    momentum: Annotated[
        float | None, _learning("For sgd; 0.9 unless given.", real(below=1), shapes_code=bool)
    ]
    weight_decay: Annotated[
        float | Auto,
        _learning("Shrinks matrices by rate × this at each update.", real(), shapes_code=bool),
    ]
    clip: Annotated[
        float, _learning("The largest norm of a gradient, or 0.", real(), 1.0, shapes_code=bool)
    ]
    schedule: Annotated[
        Literal["linear", "cosine", "constant"],
        _learning("How the rate falls.", choice("linear", "cosine", "constant"), "linear"),
    ]
    bptt: Annotated[
        int | Literal["full"] | None,
        _learning("Cut gradients every K steps.", _BPTT, "full", shapes_code=exactly),
    ]
    reduction: Annotated[
        Literal["mean", "sum"],
        _learning("Of the errors that one update covers.", choice("mean", "sum"), "mean"),
    ]
    freeze: Annotated[
        str | Sequence[str] | None,
        _learning("Parameters that do not learn. * matches anything.", NAMES, shapes_code=exactly),
    ]
    precision: Annotated[
        Literal["auto", "float32", "bfloat16", "int16"] | None,
        _learning(
            "Of the operands of large products. auto for words and text, else float32.",
            choice("auto", "float32", "bfloat16", "int16"),
            shapes_code=exactly,
        ),
    ]
    patience: Annotated[
        int | Auto, _learning("Stop after so many epochs with no better validation loss.", whole())
    ]


class StreamOptions(TypedDict, total=False):
    update_every: Annotated[
        int | None,
        _learning("In a stream, the steps between updates.", whole(), shapes_code=exactly),
    ]


class RunOptions(TypedDict, total=False):
    seed: Annotated[
        int,
        _running("Fixes the split, the weights, the order and dropout.", whole(0, 2**64 - 1), 0),
    ]
    threads: Annotated[
        int | None,
        _running("They share each batch, or the networks of an ensemble.", whole(most=256)),
    ]
    progress: Annotated[
        bool | None, _running("Show notes and a bar.", NO_FLAG, identifies_run=False)
    ]
    checkpoint: Annotated[
        str | os.PathLike[str] | None,
        _running("Where to save the run between epochs.", _PATH, identifies_run=False),
    ]
    resume: Annotated[
        bool | str | os.PathLike[str],
        _running("Take up the checkpoint, or this model.", NO_FLAG, False, identifies_run=False),
    ]


class Settings(TrainingOptions[Never], StreamOptions):
    """The options with every choice made. `bptt` is a number or None, and `freeze` lists names.

    For several members, the rate, the decay and the epochs may each be a list.
    """


_USUAL = {"learning_rate": 0.01, "weight_decay": 0.01, "precision": "float32"}
_FOR_SGD = {"learning_rate": 0.05, "momentum": 0.9, "weight_decay": 0.0}


def resolve(given: Mapping[str, Any], defaults: Mapping[str, Any]) -> Settings:
    """The checked options, with those that are None chosen. `defaults` suit the data."""
    is_sgd = given["optimizer"] == "sgd"
    bptt = None if given["bptt"] == "full" else given["bptt"]
    if given["momentum"] is not None and not is_sgd:
        raise ElmanError('`momentum=` works only with `optimizer="sgd"`.')
    chosen = {**_USUAL, **defaults, **(_FOR_SGD if is_sgd else {})}
    if bptt and "update_every" in defaults:
        chosen["update_every"] = bptt
    chosen |= {name: value for name, value in given.items() if value is not None} | {"bptt": bptt}
    # A falling rate gains most at its end, so the default waits long.
    chosen.setdefault("patience", max(5, 2 * chosen["epochs"] // 3))
    return cast(Settings, {name: chosen.get(name) for name in declared(Settings)})
