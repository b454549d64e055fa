"""`elman.train`."""

import os
from collections.abc import Mapping
from dataclasses import asdict
from typing import Literal

import numpy as np
import psutil

from elman._checks import one_of, seed_number, whole_number
from elman._data.entries import WordSource
from elman._data.inventory import Encoded
from elman._data.lexicon import read_lexicon
from elman._errors import ElmanError
from elman._model.file import MAX_LAYERS, Contents
from elman._model.model import Model
from elman._model.task import WordTask
from elman._network.bundled import bundled_networks
from elman._network.network import Network
from elman._training.fit import Fit
from elman._training.held_out import split
from elman._training.initial import initial_weights
from elman._training.outcomes import Diverged, Interrupted
from elman._training.progress import Reporter
from elman._training.settings import defaults_for, resolve

# By default a thread is added for each so many multiply-adds in one batch's forward pass.
_WORK_PER_THREAD = 8_000_000
_MOST_DEFAULT_THREADS = 4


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
    schedule: Literal["linear", "cosine", "constant"] = "linear",
    bptt: int | Literal["full"] | None = "full",
    valid: float | WordSource | None = None,
    patience: int | None = None,
    spacing: Literal["auto", "spaced", "unspaced"] = "auto",
    seed: int = 0,
    threads: int | None = None,
    progress: bool | None = None,
) -> Model:
    """Trains a network to predict each next symbol of the words in `data`.

    `data` is a list of words, the path of a word list, or "english". The options are those of
    `elman train`, and any left as None is chosen to suit the amount of data. `progress` shows
    notes and a bar on standard error; by default only on a terminal or in a notebook.

    Raises `Diverged` or, on Ctrl-C, `Interrupted`. Both carry the best model so far.
    """
    options = dict(locals())
    # Separate streams, so that the split and the order do not depend on the network's size.
    splitting, starting, ordering = np.random.default_rng(seed_number(seed)).spawn(3)
    is_bundled = isinstance(network, str) and network in bundled_networks()
    equations = network if isinstance(network, Network) else Network.load(network)
    lexicon = read_lexicon(data, one_of("spacing", spacing, ("auto", "spaced", "unspaced")))

    defaults = defaults_for(len(lexicon.words))
    sizes = _sizes(size, hidden, defaults.hidden if is_bundled else None)
    layers = whole_number("layers", layers, most=MAX_LAYERS)
    task = WordTask(equations, len(lexicon.inventory.symbols), sizes, layers)
    if not task.shapes:
        raise ElmanError(
            "The network has no parameter that `Y` depends on, so nothing can be learned."
        )
    if not task.has_readout and layers == 1:
        if dropout:
            raise ElmanError(
                "dropout has nothing to act on: this network's `Y` is the prediction itself."
            )
        options["dropout"] = 0.0
    settings = resolve(options, defaults)
    parts = split(lexicon, valid, splitting)
    if patience is not None and not len(parts.held_out):
        raise ElmanError(f"patience needs held-out words. {parts.note}")
    patience = whole_number(
        "patience", max(5, settings.epochs // 4) if patience is None else patience
    )
    threads = _threads(threads, task, parts.training, settings.batch_size)

    reporter = Reporter(progress)
    described = ", ".join(f"{axis} {count}" for axis, count in task.chosen_sizes.items())
    for note in (
        *lexicon.notes,
        parts.note,
        f"Training {task.parameter_count:,} parameters ({described}).",
    ):
        reporter.note(note)
    fit = Fit(
        task,
        settings,
        parts.training,
        parts.held_out,
        patience,
        threads,
        initial_weights(task, starting),
    )

    def best_model() -> Model:
        record = {
            **asdict(settings),
            "held_out": len(parts.held_out),
            "patience": patience,
            "seed": int(seed),
            "threads": threads,
            "best_epoch": fit.best_epoch,
        }
        return Model(
            Contents(task, lexicon.inventory, fit.weights, lexicon.words, record, fit.history)
        )

    try:
        with reporter.showing_bar():
            cause = fit.run(ordering, reporter)
    except KeyboardInterrupt:
        if fit.has_begun:
            raise Interrupted(best_model()) from None
        raise
    if cause:
        raise Diverged(f"Training diverged in epoch {len(fit.history) + 1}: {cause}", best_model())
    return best_model()


def _sizes(
    given: Mapping[str, int] | None, hidden: int | None, default: int | None
) -> dict[str, int]:
    if not isinstance(given, Mapping | None):
        raise ElmanError(f'size maps axes to sizes, as in {{"unit": 64}}, and cannot be {given!r}.')
    sizes = dict(given or {})
    if hidden is not None:
        if sizes.setdefault("unit", whole_number("hidden", hidden)) != hidden:
            raise ElmanError(
                f"hidden is {hidden}, but size makes `unit` {sizes['unit']}. Give one."
            )
    elif default:
        sizes.setdefault("unit", default)
    return sizes


def _threads(given: int | None, task: WordTask, words: Encoded, batch_size: int) -> int:
    examples = min(batch_size, len(words))
    if given is not None:
        if whole_number("threads", given, most=256) > 1 and task.sees_batch:
            raise ElmanError("This network mixes the examples of a batch, so threads must be 1.")
        return min(int(given), examples)
    work = int(task.parameter_count * examples * words.lengths.mean())
    cores = (
        len(os.sched_getaffinity(0))
        if hasattr(os, "sched_getaffinity")
        else psutil.cpu_count(logical=False)
    )
    most = 1 if task.sees_batch else min(cores or 1, examples, _MOST_DEFAULT_THREADS)
    return max(1, min(most, work // _WORK_PER_THREAD))
