"""From `train`'s options to a trained network for each seed."""

import os
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np
import psutil
from numpy.typing import NDArray

from elman._checks import whole_number
from elman._errors import ElmanError
from elman._model.contents import Member
from elman._model.file import MAX_LAYERS
from elman._model.task import WordTask
from elman._network.bundled import bundled_networks
from elman._network.network import Network
from elman._training.defaults import defaults_for, units_for
from elman._training.fit import Fit
from elman._training.held_out import Splitter
from elman._training.initial import initial_weights
from elman._training.presentations import Presentations
from elman._training.progress import Reporter
from elman._training.settings import resolve

# By default a thread is added for each so many multiply-adds in one batch's forward pass.
_WORK_PER_THREAD = 8_000_000
_MOST_DEFAULT_THREADS = 4


def random_streams(seed: int) -> list[np.random.Generator]:
    """For the split, the first weights and the order. None depends on what another draws."""
    return np.random.default_rng(seed).spawn(3)


class Trainer:
    """Checks every option as it is made. Whenever it stops, `members` are the best so far."""

    def __init__(
        self, options: Mapping[str, Any], splitter: Splitter, features: NDArray[np.float32] | None
    ) -> None:
        self._splitter, lexicon = splitter, splitter.lexicon
        shown = int(np.count_nonzero(lexicon.counts))
        length = float(lexicon.words.lengths.mean())
        amount = round(lexicon.distinct * length)
        self.task = task = _task(options, amount, len(lexicon.inventory.symbols), features)
        if not task.has_readout and task.layers == 1:
            if options["dropout"]:
                raise ElmanError(
                    "dropout has nothing to act on: this network's `Y` is the prediction itself."
                )
            options = {**options, "dropout": 0.0}
        if not task.has_recurrent_weights:
            if options["recurrent_dropout"]:
                raise ElmanError(
                    "recurrent_dropout has nothing to act on: no weights read an earlier state."
                )
            options = {**options, "recurrent_dropout": 0.0}
        self._settings = settings = resolve(
            options, defaults_for(shown, amount, task.parameter_count)
        )
        patience = options["patience"]
        if patience is not None and not len(splitter):
            raise ElmanError(f"patience needs held-out words. {splitter.note}")
        self._patience = whole_number(
            "patience", max(5, settings.epochs // 4) if patience is None else patience
        )
        examples = min(settings.batch_size, shown - splitter.forms)
        self._threads = _threads(options["threads"], task, examples, length)
        self._fits: dict[int, Fit] = {}

    @property
    def has_begun(self) -> bool:
        return any(fit.has_begun for fit in self._fits.values())

    @property
    def members(self) -> tuple[Member, ...]:
        """A later member that has not finished an epoch would only spoil the others."""
        return tuple(
            Member(seed, fit.weights, fit.history, fit.best_epoch)
            for number, (seed, fit) in enumerate(self._fits.items())
            if fit.history or not number
        )

    @property
    def record(self) -> dict[str, Any]:
        members = self.members
        return {
            **asdict(self._settings),
            "patience": self._patience,
            "threads": self._threads,
            "ensemble": len(members),
            "best_epoch": None if members[1:] else members[0].best_epoch,
        }

    def fit(self, seed: int, reporter: Reporter) -> str | None:
        """Adds a member. If it diverges, returns a message with the cause."""
        splitting, starting, ordering = random_streams(seed)
        parts = self._splitter.split(splitting)
        fit = self._fits[seed] = Fit(
            self.task,
            self._settings,
            Presentations.of(parts.training, parts.counts),
            parts.held_out,
            self._patience,
            self._threads,
            initial_weights(self.task, starting),
        )
        cause = fit.run(ordering, reporter)
        return cause and f"Training diverged in epoch {len(fit.history) + 1}: {cause}"


def _task(
    options: Mapping[str, Any], amount: int, symbols: int, features: NDArray[np.float32] | None
) -> WordTask:
    name = options["network"]
    network = name if isinstance(name, Network) else Network.load(name)
    sizes = _sizes(options["size"], options["hidden"])
    if isinstance(name, str) and name in bundled_networks():
        sizes.setdefault("unit", units_for(amount, network._sizes({})["unit"]))
    layers = whole_number("layers", options["layers"], most=MAX_LAYERS)
    task = WordTask(network, symbols, sizes, layers, features)
    if not task.shapes:
        raise ElmanError(
            "The network has no parameter that `Y` depends on, so nothing can be learned."
        )
    return task


def _sizes(given: Mapping[str, int] | None, hidden: int | None) -> dict[str, int]:
    if not isinstance(given, Mapping | None):
        raise ElmanError(f'size maps axes to sizes, as in {{"unit": 64}}, and cannot be {given!r}.')
    sizes = dict(given or {})
    if hidden is not None and sizes.setdefault("unit", whole_number("hidden", hidden)) != hidden:
        raise ElmanError(f"hidden is {hidden}, but size makes `unit` {sizes['unit']}. Give one.")
    return sizes


def _threads(given: int | None, task: WordTask, examples: int, length: float) -> int:
    if given is not None:
        if whole_number("threads", given, most=256) > 1 and task.sees_batch:
            raise ElmanError("This network mixes the examples of a batch, so threads must be 1.")
        return min(int(given), examples)
    work = int(task.parameter_count * examples * length)
    cores = (
        len(os.sched_getaffinity(0))
        if hasattr(os, "sched_getaffinity")
        else psutil.cpu_count(logical=False)
    )
    most = 1 if task.sees_batch else min(cores or 1, examples, _MOST_DEFAULT_THREADS)
    return max(1, min(most, work // _WORK_PER_THREAD))
