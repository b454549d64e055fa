"""`elman.train`."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from importlib import import_module
from typing import TYPE_CHECKING, Any, Literal, Unpack

from numpy.typing import ArrayLike

from elman._common import archive
from elman._common.checks import as_path, one_of, seed_number
from elman._common.errors import ElmanError, suggestion
from elman._common.progress import Reporter
from elman._compiler.network.network import Network
from elman._kinds.base.architecture import task_of
from elman._kinds.base.contents import Contents
from elman._kinds.base.data import Material, Request
from elman._kinds.base.identity import identity
from elman._kinds.base.model import Model
from elman._kinds.base.outcomes import Diverged, Interrupted
from elman._kinds.load import as_model, model_of
from elman._kinds.run import Trainer
from elman._kinds.words import baseline
from elman._tables.reading import ReadingOptions
from elman._training.checkpoint import Checkpoint

if TYPE_CHECKING:
    import pandas as pd

# Each kind's reader is imported on use, since that of series needs pandas.
_MATERIALS = {
    "words": "Words",
    "text": "RunningText",
    "vectors": "Vectors",
    "series": "NumericSeries",
}
_EVERY_KIND = ("kind", "network", "valid", "seed", "threads", "progress", "checkpoint", "resume")
_EVERY_NETWORK = (
    *("hidden", "size", "layers", "epochs", "batch_size", "optimizer", "learning_rate", "momentum"),
    *("weight_decay", "clip", "dropout", "recurrent_dropout", "schedule", "bptt", "patience"),
    *("reduction", "freeze", "initial_context", "initial_range", "initial_weights", "ensemble"),
    "start_from",
)
_BASELINE = ("order", "weight", "frequency", "fold")


def train(
    data: Any,
    *,
    kind: Literal["words", "text", "vectors", "series"] | None = None,
    network: str | os.PathLike[str] | Network | None = None,
    hidden: int | None = None,
    size: Mapping[str, int] | None = None,
    layers: int | None = None,
    readout: Literal["softmax", "sigmoid", "linear"] | None = None,
    loss: Literal["cross-entropy", "squared"] | None = None,
    reduction: Literal["mean", "sum"] = "mean",
    epochs: int | None = None,
    batch_size: int | None = None,
    optimizer: Literal["adamw", "sgd"] = "adamw",
    learning_rate: float | None = None,
    momentum: float | None = None,
    weight_decay: float | None = None,
    clip: float = 1.0,
    dropout: float | None = None,
    recurrent_dropout: float | None = None,
    schedule: Literal["linear", "cosine", "constant"] = "linear",
    bptt: int | Literal["full"] | None = "full",
    update_every: int | None = None,
    freeze: str | Sequence[str] | None = None,
    initial_context: ArrayLike | None = None,
    initial_range: float | None = None,
    initial_weights: Mapping[str, ArrayLike] | None = None,
    start_from: Model | str | os.PathLike[str] | None = None,
    valid: Any = None,
    patience: int | None = None,
    ensemble: int | None = None,
    seed: int = 0,
    threads: int | None = None,
    progress: bool | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
    resume: bool = False,
    # Words.
    weight: Literal["row", "type", "token", "log"] = "row",
    frequency: str | int | None = None,
    features: str | os.PathLike[str] | pd.DataFrame | None = None,
    order: int | None = None,
    mix: float = 0.0,
    fold: str | None = None,
    # Text.
    tokens: Literal["characters", "words"] | None = None,
    vocabulary: int | None = None,
    # Vectors.
    targets: Any = None,
    per: Literal["step", "sequence"] | None = None,
    # Series.
    time: str | int | None = None,
    columns: str | Sequence[str | int] | None = None,
    series: str | int | None = None,
    date_format: str | None = None,
    missing: Literal["refuse", "interpolate"] | None = None,
    window: int | None = None,
    **reading: Unpack[ReadingOptions],
) -> Model:
    """Trains a network on words, on running text, on numeric series, or with `targets` on vectors.

    `data` is a path, "english", a list, a DataFrame or an array. The options are those of
    `elman train`, and any left as None is chosen to suit the data. `progress` shows notes and a
    bar on standard error; by default only on a terminal or in a notebook.

    Raises `Diverged` or, on Ctrl-C, `Interrupted`. Both carry the best model so far.
    """
    request, material = prepare(dict(locals()))
    contents = material.contents()
    common = {"seed": seed_number(seed), "held_out": material.held_out}
    contents = replace(contents, settings={**contents.settings, **common})
    if network != baseline.NAME:
        return _with_networks(request, material, contents)
    return model_of(
        replace(contents, settings={**contents.settings, **material.measured(contents)})
    )


def prepare(given: Mapping[str, Any]) -> tuple[Request, Material]:
    """Reads the data, and checks what options can be checked without a network."""
    defaults = train.__kwdefaults__ or {}
    options = {**defaults, **given}
    reading = {**options.pop("reading", {})}
    reading |= {name: options.pop(name) for name in options.keys() - {"data", *defaults}}
    for name in reading.keys() - ReadingOptions.__annotations__:
        known = [*defaults, *ReadingOptions.__annotations__]
        raise ElmanError(f"There is no option `{name}`. {suggestion(name, known)}")
    base = None if options["start_from"] is None else as_model(options["start_from"])._contents
    usual = base.kind if base else "words" if options["targets"] is None else "vectors"
    kind = one_of("kind", options["kind"] or usual, [*_MATERIALS])
    if base and base.kind != kind:
        raise ElmanError(f"The model to go on from is of {base.kind}, and not of {kind}.")
    reader = getattr(import_module(f"elman._kinds.{kind}.data"), _MATERIALS[kind])
    _refuse_idle_options(options, kind, reader.own_options)
    reading = {name: value for name, value in reading.items() if value is not None}
    request = Request({**options, "kind": kind}, reading, base, Reporter(options["progress"]))
    return request, reader(request)


def _refuse_idle_options(options: Mapping[str, Any], kind: str, own: Sequence[str]) -> None:
    allowed, user = (*_EVERY_NETWORK, *own), f"networks for {kind}"
    if options["network"] == baseline.NAME:
        if kind != "words":
            raise ElmanError(f"{baseline.NAME} is a model of words, and not of {kind}.")
        allowed, user = _BASELINE, baseline.NAME
    elif options["order"] is not None and not options["mix"]:
        raise ElmanError(f"order is an option of the network {baseline.NAME}, or of mix.")
    for name, default in (train.__kwdefaults__ or {}).items():
        is_given = options[name] is not None if default is None else options[name] != default
        if is_given and name not in (*_EVERY_KIND, *allowed):
            raise ElmanError(f"{name} is an option of other models, but not of {user}.")


def _with_networks(request: Request, material: Material, contents: Contents) -> Model:
    task, reporter = task_of(request, material), request.reporter
    trainer, run = Trainer(request, material, task), identity(request, material, task)
    stamp = archive.checksum({k: v for k, v in run.items() if k != "start_from"}, {})
    if request["resume"] and request.base and request.base.settings.get("run") == stamp:
        reporter.note("This run has finished already.")
        return model_of(request.base)

    def best_so_far() -> Contents:
        settings = {**contents.settings, **trainer.record}
        return replace(contents, task=task, members=trainer.members, settings=settings)

    sizes = ", ".join(f"{axis} {count}" for axis, count in task.chosen_sizes.items())
    start = ", from the weights of the earlier model" if request.base else ""
    reporter.note(material.note, f"Training {task.parameter_count:,} parameters ({sizes}){start}.")
    path = None if request["checkpoint"] is None else as_path("A checkpoint", request["checkpoint"])
    try:
        with reporter.showing_bar():
            if message := trainer.run(Checkpoint(path, run)):
                raise Diverged(message, model_of(best_so_far()))
    except KeyboardInterrupt:
        if trainer.has_begun:
            raise Interrupted(model_of(best_so_far())) from None
        raise
    contents = best_so_far()
    settings = {**contents.settings, **material.measured(contents), "run": stamp}
    return model_of(replace(contents, settings=settings))
