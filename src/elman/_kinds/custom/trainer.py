"""`elman.Trainer`: the trainer of `train`, on a network's own loss, with no readout added."""

import os
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from numbers import Real
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from elman._common.checks import function, one_of, real_number
from elman._common.errors import ElmanError
from elman._common.options import checked
from elman._common.progress import Reporter
from elman._compiler.network.network import Network
from elman._kinds.base.outcomes import Diverged, Interrupted
from elman._kinds.base.trained import Trained
from elman._kinds.custom.data import NamedArrays
from elman._kinds.custom.model import CustomModel
from elman._kinds.custom.problem import Problem
from elman._training.dataset import Dataset
from elman._training.divergence import DivergenceError
from elman._training.fit import Fit
from elman._training.learner import Learner
from elman._training.members import Member
from elman._training.objective import Objective, matching, warn_of_unreached
from elman._training.options import RunOptions, Settings, resolve
from elman._training.samplers import Shuffled


class Trainer:
    """Trains a network on the scalar `let` called `loss`, and keeps the optimiser's state.

    `size` gives the sizes of axes, and `weights` first values for any parameters. An axis that has
    no size yet gets it from the first arrays. The other options are those of `elman.train`.
    Nothing is scaled, and training is in float32.
    """

    __module__ = "elman"

    def __init__(
        self,
        network: Network | str | os.PathLike[str],
        loss: str = "loss",
        *,
        size: Mapping[str, int] | None = None,
        weights: NamedArrays | None = None,
        members: None = None,
        seed: int = 0,
        optimizer: Literal["adamw", "sgd"] = "adamw",
        learning_rate: float | None = None,
        momentum: float | None = None,
        weight_decay: float | None = None,
        clip: float = 1.0,
        schedule: Literal["constant", "linear", "cosine"] = "constant",
        freeze: str | Sequence[str] | None = None,
        bptt: int | Literal["full"] | None = None,
        threads: int | None = None,
        precision: Literal["auto", "float32"] = "auto",
    ) -> None:
        one_of("precision", precision, ("auto", "float32"))
        if members is not None:
            raise ElmanError("`members=` is not available: make a Trainer for each network.")
        network = network if isinstance(network, Network) else Network.load(network)
        self._problem = Problem(network, loss, size or {}, weights or {})
        parameters = network._program.named("param")
        given = {
            "optimizer": optimizer,
            "learning_rate": learning_rate,
            "momentum": momentum,
            "weight_decay": weight_decay,
            "clip": clip,
            "schedule": schedule,
            "freeze": () if freeze is None else matching("freeze", freeze, parameters),
            "bptt": bptt,
        }
        self._settings = resolve(checked(Settings, given), {"epochs": 1})
        warn_of_unreached(self._problem.program, loss, self._settings["freeze"])
        self._option_names = list(given)
        run = checked(RunOptions, {"seed": seed, "threads": threads})
        self._seed, self._threads = run["seed"], run["threads"]
        self._starting, self._random = np.random.default_rng(self._seed).spawn(2)
        self._history: list[dict[str, Any]] = []
        self._kept_epoch = 0

    @property
    def weights(self) -> dict[str, NDArray[np.float32]]:
        """A copy of each parameter as it is now, with its axes as declared."""
        return self._learner.weights()

    @property
    def learning_rate(self) -> float:
        """The rate of the next updates. Set it between calls for a schedule of your own."""
        return self._settings["learning_rate"]

    @learning_rate.setter
    def learning_rate(self, rate: float) -> None:
        self._settings["learning_rate"] = real_number("learning_rate", rate)

    def step(self, arrays: NamedArrays, lengths: ArrayLike | None = None) -> float:
        """One update on this batch. Returns the loss before it.

        `arrays` holds the inputs by name, laid out as they are declared. Time and batch sizes may
        change from call to call. If the update overflows, it is undone, and `Diverged` is raised.
        """
        if self._settings["schedule"] != "constant":
            raise ElmanError(
                "`schedule=` falls over the epochs of a `fit`, and `step` has no last update. "
                "Leave it out, and set `trainer.learning_rate` between steps."
            )
        objective, dataset = self._problem.prepare(arrays, lengths)
        try:
            loss = self._learner.step(
                objective, self._settings, dataset, self._random, self._threads
            )
        except DivergenceError as error:
            raise Diverged(f"Training diverged: {error}", self.model()) from None
        self._kept_epoch = len(self._history)
        return loss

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
        With it, the trainer ends with the weights of the best epoch. `after_epoch` is given the
        model after each epoch, and stops training by returning True.
        """
        asked = checked(
            Settings, {"epochs": epochs, "batch_size": batch_size, "patience": patience}
        )
        settings = self._settings.copy()
        settings["epochs"] = 10 if epochs is None else asked["epochs"]
        settings["batch_size"] = asked["batch_size"] or 32
        settings["patience"] = asked["patience"] or settings["epochs"] + 1
        if patience is not None and not valid:
            raise ElmanError("`patience=` needs held-out data. Give `valid=`.")
        if after_epoch is not None:
            function("after_epoch", after_epoch)
        objective, dataset = self._problem.prepare(arrays, lengths)
        dataset, held_out = self._split(objective, dataset, valid)
        learner, earlier, reporter = self._learner, self._history, Reporter(progress)
        member = Member(self._seed, learner.weights(), [], 0)
        sampler, threads = Shuffled(dataset, settings), self._threads
        fit = Fit(objective, settings, sampler, held_out, member, self._random, threads, learner)

        def adopt(member: Member) -> None:
            own = [{**record, "epoch": len(earlier) + record["epoch"]} for record in member.history]
            self._history, self._kept_epoch = [*earlier, *own], len(earlier) + member.best_epoch
            learner.set_weights(member.weights)

        def end_of_epoch() -> bool:
            adopt(fit.latest())
            return after_epoch is not None and after_epoch(self.model()) is True

        try:
            with reporter.showing_bar():
                fit.run(reporter, end_of_epoch)
        except DivergenceError as error:
            learner.forget_moments()
            adopt(fit.member)
            message = f"Training diverged in epoch {len(self._history) + 1}: {error}"
            raise Diverged(message, self.model()) from None
        except KeyboardInterrupt:
            adopt(fit.member)
            raise Interrupted(self.model()) from None
        adopt(fit.member)
        return self.model()

    def model(self) -> CustomModel:
        """The network with a copy of its weights as they are now."""
        problem = self._problem
        settings = {n: value for n, value in self._settings.items() if n in self._option_names}
        settings |= {"freeze": list(self._settings["freeze"] or ()), "seed": self._seed}
        settings |= {"loss": problem.loss, "updates": self._learner.updates}
        member = Member(self._seed, self.weights, list(self._history), self._kept_epoch)
        trained = Trained(settings, None, (member,))
        return CustomModel(trained, problem.network.source, problem.inputs)

    @cached_property
    def _learner(self) -> Learner:
        """Made at first use, since the first arrays may give the sizes of the weights."""
        return Learner(self._problem.first_weights(self._starting))

    def _split(self, objective: Objective, dataset: Dataset, valid: Any) -> tuple[Dataset, Dataset]:
        """What to train on, and what to hold out."""
        if not isinstance(valid, Real | None):
            return dataset, self._problem.held_out(valid, objective, dataset)
        share = 0 if valid is None else real_number("`valid=`, as a fraction,", valid, below=1)
        count = min(int(np.ceil(share * len(dataset))), len(dataset) - 1)
        if share and not count:
            raise ElmanError("`valid=` cannot hold out a part of one sequence. Give it arrays.")
        # The same in every call, so that held-out sequences stay so.
        is_held = np.random.default_rng(self._seed).permutation(len(dataset)) < count
        return dataset.take(~is_held), dataset.take(is_held)
