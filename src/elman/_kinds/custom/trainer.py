"""`elman.Trainer`: the trainer of `train`, on a network's own loss, with no readout added."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from numbers import Real
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from elman._common.checks import as_list, function, real_number, seed_number, whole_number
from elman._common.errors import ElmanError, warn
from elman._common.options import checked, declared
from elman._common.progress import Reporter
from elman._compiler.network.network import Network
from elman._kinds.base.outcomes import Diverged, Interrupted
from elman._kinds.base.trained import Trained
from elman._kinds.custom.data import NamedArrays
from elman._kinds.custom.model import CustomModel
from elman._kinds.custom.problem import Problem
from elman._training import divergence
from elman._training.dataset import Dataset
from elman._training.epochs import run_epochs
from elman._training.fit import Trainee
from elman._training.members import Member
from elman._training.objective import Objective, matching, warn_of_unreached
from elman._training.options import RunOptions, Settings, resolve
from elman._training.population import Datasets, Population
from elman._training.precision import precision_for
from elman._training.samplers import Shuffled

_MOST_MEMBERS = 100_000


class Trainer:
    """Trains a network on the scalar `let` called `loss`, and keeps the optimiser's state.

    `size` gives the sizes of axes, and `weights` first values for any parameters. An axis that has
    no size yet gets it from the first arrays. The other options are those of `elman.train`.
    Nothing is scaled.

    With `members=N` it trains N networks at once, and every weight and loss has a first axis of N.
    An input, a first weight or the lengths, given with such an axis, is each member's own. So may
    the rate, the decay and the seed be. Otherwise the seeds count up from `seed`.
    """

    __module__ = "elman"

    def __init__(
        self,
        network: Network | str | os.PathLike[str],
        loss: str = "loss",
        *,
        size: Mapping[str, int] | None = None,
        weights: NamedArrays | None = None,
        members: int | None = None,
        seed: int | Sequence[int] = 0,
        optimizer: Literal["adamw", "sgd"] = "adamw",
        learning_rate: ArrayLike | None = None,
        momentum: float | None = None,
        weight_decay: ArrayLike | None = None,
        clip: float = 1.0,
        schedule: Literal["constant", "linear", "cosine"] = "constant",
        freeze: str | Sequence[str] | None = None,
        bptt: int | Literal["full"] | None = None,
        threads: int | None = None,
        precision: Literal["float32", "bfloat16", "auto"] = "float32",
    ) -> None:
        self._count = (
            None if members is None else whole_number("members", members, 1, _MOST_MEMBERS)
        )
        network = network if isinstance(network, Network) else Network.load(network)
        self._problem = Problem(network, loss, size or {}, weights or {}, self._count)
        parameters = network.program.named("param")
        given = {
            "optimizer": optimizer,
            "momentum": momentum,
            "clip": clip,
            "schedule": schedule,
            "freeze": () if freeze is None else matching("freeze", freeze, parameters),
            "bptt": bptt,
            "precision": precision,
        }
        each = {"learning_rate": learning_rate, "weight_decay": weight_decay}
        own = {name: self._each(name, value) for name, value in each.items() if value is not None}
        self._settings = resolve(checked(Settings, given) | own, {"epochs": 1})
        warn_of_unreached(self._problem.program, loss, self._settings["freeze"])
        self._option_names = [*given, *each]
        self._threads = checked(RunOptions, {"threads": threads})["threads"]
        seeds = self._each("seed", 0 if seed is None else seed)
        if not isinstance(seeds, list):
            seeds = [seed_number(seeds + number) for number in range(self._count or 1)]
        # The members' seeds and histories. Their weights are the population's.
        self._members = [Member(seed, {}, [], 0) for seed in seeds]
        pairs = (np.random.default_rng(seed).spawn(2) for seed in seeds)
        self._starting, self._randoms = zip(*pairs, strict=True)
        self._has_stepped = False  # since the last `fit`
        self._knows_precision = False  # which needs the sizes, and so perhaps the first arrays

    @property
    def weights(self) -> dict[str, NDArray[np.float32]]:
        """A copy of each parameter as it is now, with its axes as declared."""
        stacked = self._population.stacked()
        return stacked if self._count else {name: w[0, ...] for name, w in stacked.items()}

    @property
    def learning_rate(self) -> Any:
        """The rate of the next updates. Set it between calls for a schedule of your own."""
        rate: Any = self._settings["learning_rate"]
        return np.array(rate) if isinstance(rate, list) else rate

    @learning_rate.setter
    def learning_rate(self, rate: ArrayLike) -> None:
        self._settings["learning_rate"] = self._each("learning_rate", rate)

    def step(self, arrays: NamedArrays, lengths: ArrayLike | None = None) -> Any:
        """One update on this batch. Returns the loss before it: a float, or an array by member.

        `arrays` holds the inputs by name, laid out as they are declared. Time and batch sizes may
        change from call to call. An update that overflows is undone. That raises `Diverged`, or
        only warns if other members' updates were sound.
        """
        if self._settings["schedule"] != "constant":
            raise ElmanError(
                "`schedule=` falls over the epochs of a `fit`, and `step` has no last update. "
                "Leave it out, and set `trainer.learning_rate` between steps."
            )
        objective, batches = self._prepare(arrays, lengths)
        population = self._population
        losses, are_sound = population.step(objective, self._settings, batches, self._randoms)
        self._has_stepped = True
        if not are_sound.any():
            weights, number = population.weights()[0], population.updates + 1
            error = divergence.overflow(objective, weights, batches.of(0), losses[0], number)
            raise Diverged(f"Training diverged: {error}", self.model())
        if not are_sound.all():
            named = _named(np.flatnonzero(~are_sound).tolist())
            warn(f"The update of {named} overflowed, and was undone.")
        return losses.astype(np.float64) if self._count else float(losses[0])

    def fit(
        self,
        arrays: NamedArrays,
        epochs: int = 10,
        batch_size: int = 32,
        lengths: ArrayLike | None = None,
        valid: NamedArrays | tuple[NamedArrays, ArrayLike] | float | None = None,
        after_epoch: Callable[[CustomModel], object] | None = None,
        *,
        patience: int | None = None,
        progress: bool | None = None,
    ) -> CustomModel:
        """Runs epochs of shuffled batches, and returns the model.

        `valid` is held-out arrays, a pair of those and their lengths, or a fraction to hold out.
        With it, each member ends with the weights of its best epoch. `after_epoch` is given the
        model after each epoch, and stops training by returning True.
        """
        asked = checked(
            Settings, {"epochs": epochs, "batch_size": batch_size, "patience": patience}
        )
        if patience is not None and not valid:
            raise ElmanError("`patience=` needs held-out data. Give `valid=`.")
        if after_epoch is not None:
            function("after_epoch", after_epoch)
        objective, datasets = self._prepare(arrays, lengths)
        settings = self._settings.copy()
        settings["epochs"] = 10 if epochs is None else asked["epochs"]
        settings["batch_size"] = asked["batch_size"] or 32
        settings["patience"] = asked["patience"] or settings["epochs"] + 1
        is_fraction = isinstance(valid, Real | None)
        held_out = valid if is_fraction else self._problem.held_out(valid, objective, datasets)
        population, earlier, reporter = self._population, self._current(), Reporter(progress)
        trainees = []
        for number, (member, random) in enumerate(zip(earlier, self._randoms, strict=True)):
            training, own = _split(datasets, held_out, number, member.seed)
            start = replace(member, history=[], best_epoch=0)
            trainees.append(Trainee(start, Shuffled(training, settings), own, random))
        fits = population.fits(objective, settings, trainees)

        def watch() -> bool:
            if after_epoch is None:
                return False
            latest = (member for fit in fits for member in fit.latest())
            return after_epoch(self._model(list(map(_continued, earlier, latest)))) is True

        def adopt() -> None:
            population.adopt(trainees)
            self._members = list(map(_continued, earlier, (each.member for each in trainees)))
            self._has_stepped = False

        try:
            with reporter.showing_bar():
                run_epochs(fits, population.threads, reporter, watch, after_epoch is not None)
        except KeyboardInterrupt:
            adopt()
            raise Interrupted(self.model()) from None
        adopt()
        if failed := [number for number, trainee in enumerate(trainees) if trainee.failure]:
            what = replace(trainees[failed[0]], member=self._members[failed[0]]).divergence
            if len(failed) == len(trainees):
                raise Diverged(f"Training {what}", self.model())
            kept = f"Training of {_named(failed)} stopped early, at the best weights so far."
            warn(f"{kept} Member {failed[0]} {what}")
        return self.model()

    def model(self) -> CustomModel:
        """The network with a copy of its weights as they are now."""
        return self._model(self._current())

    def _prepare(
        self, arrays: NamedArrays, lengths: ArrayLike | None
    ) -> tuple[Objective, Datasets]:
        objective, datasets = self._problem.prepare(arrays, lengths)
        if not self._knows_precision:
            asked, lanes = self._settings["precision"], self._problem.lanes(self._threads)
            used = precision_for(asked, objective.program, objective.sizes, lanes)
            self._settings["precision"], self._knows_precision = used, True
        return objective, datasets

    def _current(self) -> list[Member]:
        return [
            replace(member, weights=weights)
            if not self._has_stepped
            else replace(member, weights=weights, best_epoch=len(member.history))
            for member, weights in zip(self._members, self._population.weights(), strict=True)
        ]

    def _model(self, members: Sequence[Member]) -> CustomModel:
        problem = self._problem
        settings = {n: value for n, value in self._settings.items() if n in self._option_names}
        settings |= {"freeze": list(self._settings["freeze"] or ()), "seed": members[0].seed}
        settings |= {"loss": problem.loss, "updates": self._population.updates}
        trained = Trained({**settings, "members": self._count}, None, tuple(members))
        return CustomModel(trained, problem.network.source, problem.inputs)

    @cached_property
    def _population(self) -> Population:
        """Made at first use, since the first arrays may give the sizes of the weights."""
        weights = [self._problem.first_weights(*each) for each in enumerate(self._starting)]
        return Population(weights, self._problem.lanes(self._threads), self._threads)

    def _each(self, name: str, value: object) -> Any:
        """An option's checked value, or a list with one for each member."""
        check = declared(Settings, RunOptions)[name].value.check
        if isinstance(value, np.ndarray) and not value.ndim:
            value = value.item()
        if isinstance(value, Real | str) or not self._count:
            return check(name, value)
        if len(values := as_list(value)) != self._count:
            raise ElmanError(f"`{name}=` has {len(values)} values. Give one, or {self._count}.")
        return [check(name, each) for each in values]


def _split(datasets: Datasets, valid: Any, member: int, seed: int) -> tuple[Dataset, Dataset]:
    """What one member trains on, and what it holds out. `valid` is datasets, or a fraction."""
    dataset = datasets.of(member)
    if isinstance(valid, Datasets):
        return dataset, valid.of(member)
    share = 0 if valid is None else real_number("`valid=`, as a fraction,", valid, below=1)
    count = min(int(np.ceil(share * len(dataset))), len(dataset) - 1)
    if share and not count:
        raise ElmanError("`valid=` cannot hold out a part of one sequence. Give it arrays.")
    # The same in every call, so that held-out sequences stay so.
    is_held = np.random.default_rng(seed).permutation(len(dataset)) < count
    return dataset.take(~is_held), dataset.take(is_held)


def _continued(earlier: Member, later: Member) -> Member:
    """`later`, with its epochs counted on from those of `earlier`."""
    before = len(earlier.history)
    own = [{**record, "epoch": before + record["epoch"]} for record in later.history]
    return replace(later, history=[*earlier.history, *own], best_epoch=before + later.best_epoch)


def _named(members: Sequence[int]) -> str:
    shown = ", ".join(map(str, members[:10])) + (", …" if len(members) > 10 else "")
    return f"member{'s' if len(members) > 1 else ''} {shown}"
