"""`elman.train`."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal, Unpack

from elman._checks import real_number, seed_number, whole_number
from elman._data.entries import WordSource
from elman._data.features import read_features
from elman._data.lexicon import read_lexicon
from elman._data.reading import Reading, ReadingOptions
from elman._errors import ElmanError
from elman._model.contents import Contents
from elman._model.model import Model
from elman._network.network import Network
from elman._training import baseline
from elman._training.held_out import splitter_for
from elman._training.networks import Trainer, random_streams
from elman._training.outcomes import Diverged, Interrupted
from elman._training.progress import Reporter

if TYPE_CHECKING:
    import pandas as pd

_MOST_MEMBERS = 1_000
# The options that mean something to the n-gram baseline as well as to a network.
_SHARED = ("network", "order", "weight", "frequency", "valid", "seed", "threads", "progress")


def train(
    data: WordSource,
    *,
    network: str | os.PathLike[str] | Network = "elman",
    hidden: int | None = None,
    size: Mapping[str, int] | None = None,
    layers: int = 1,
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
    valid: float | WordSource | None = None,
    patience: int | None = None,
    weight: Literal["row", "type", "token", "log"] = "row",
    frequency: str | int | None = None,
    features: str | os.PathLike[str] | pd.DataFrame | None = None,
    ensemble: int = 1,
    order: int | None = None,
    mix: float = 0.0,
    seed: int = 0,
    threads: int | None = None,
    progress: bool | None = None,
    **reading: Unpack[ReadingOptions],
) -> Model:
    """Trains a network to predict each next symbol of the words in `data`.

    `data` is a list of words, a DataFrame, a path, or "english". The options are those of
    `elman train`, and any left as None is chosen to suit the amount of data. `progress` shows
    notes and a bar on standard error; by default only on a terminal or in a notebook.

    Raises `Diverged` or, on Ctrl-C, `Interrupted`. Both carry the best model so far.
    """
    options, is_baseline = dict(locals()), network == baseline.NAME
    first, mix = seed_number(seed), real_number("mix", mix, below=1)
    seeds = range(first, first + whole_number("ensemble", ensemble, most=_MOST_MEMBERS))
    _refuse_idle_options(options, is_baseline)
    how, reporter = Reading.of(reading), Reporter(progress)
    lexicon = read_lexicon(data, how, weight, frequency)
    reporter.note(*lexicon.notes)
    record: dict[str, Any] = {"weight": weight, "stress": how.stress, "seed": first}
    vectors = None
    if features is not None:
        table = read_features(features, lexicon.inventory.symbols, how.encoding)
        reporter.note(table.note)
        lexicon, vectors = lexicon.with_symbols(table.symbols), table.vectors
        record["features"] = list(table.names)
    splitter = splitter_for(lexicon, valid, how)
    trainer = None if is_baseline else Trainer(options, splitter, vectors)

    if is_baseline or mix:
        parts = splitter.split(random_streams(first)[0])
        order = baseline.choose_order(order, parts, len(lexicon.inventory.symbols), reporter)
    record |= {"held_out": len(splitter), "order": order, "mix": mix}
    contents = Contents(
        lexicon.inventory, lexicon.words, lexicon.counts, record, order=order, mix=mix
    )
    if trainer is None:
        return Model(contents)
    reporter.note(splitter.note)
    return _with_networks(contents, trainer, seeds, reporter)


def _refuse_idle_options(options: Mapping[str, Any], is_baseline: bool) -> None:
    if not is_baseline:
        if options["order"] is not None and not options["mix"]:
            raise ElmanError(f"order is an option of the network {baseline.NAME}, or of mix.")
        return
    for name, default in (train.__kwdefaults__ or {}).items():
        is_given = options[name] is not None if default is None else options[name] != default
        if name not in _SHARED and is_given:
            raise ElmanError(
                f"{name} is an option of networks, and {baseline.NAME} has none to set."
            )


def _with_networks(contents: Contents, trainer: Trainer, seeds: range, reporter: Reporter) -> Model:
    def best_so_far() -> Model:
        settings = {**contents.settings, **trainer.record}
        return Model(replace(contents, task=task, members=trainer.members, settings=settings))

    task = trainer.task
    sizes = ", ".join(f"{axis} {count}" for axis, count in task.chosen_sizes.items())
    reporter.note(f"Training {task.parameter_count:,} parameters ({sizes}).")
    try:
        with reporter.showing_bar():
            for seed in seeds:
                reporter.member = f"seed {seed} ({seed - seeds[0] + 1} of {len(seeds)}), " * bool(
                    seeds[1:]
                )
                if message := trainer.fit(seed, reporter):
                    raise Diverged(message, best_so_far())
    except KeyboardInterrupt:
        if trainer.has_begun:
            raise Interrupted(best_so_far()) from None
        raise
    return best_so_far()
