"""`elman.Trainer`: the one trainer. `train` hands it a task, and a user hands it a network."""

import json
import math
import os
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from numbers import Real
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from elman._common.archive import checksum
from elman._common.cache import Cache
from elman._common.checks import as_list, boolean, function, seed_number, whole_number
from elman._common.errors import ElmanError, warn
from elman._common.locks import reserved
from elman._common.options import checked, declared
from elman._common.progress import Reporter
from elman._compiler.backends.extents import require_memory
from elman._compiler.graph.audit.learning import SURROGATE, without_gradient
from elman._compiler.network.network import Network, as_network
from elman._kinds.base.outcomes import Diverged, Interrupted
from elman._kinds.base.problem import Prepared, Problem
from elman._kinds.custom.model import CustomModel
from elman._kinds.custom.problem import NetworkProblem
from elman._kinds.custom.repeats import Repeats
from elman._kinds.task.initial import checked_weights
from elman._kinds.task.named_arrays import NamedArrays
from elman._training.checkpoint import Checkpoint
from elman._training.dataset import MemberData
from elman._training.engine import Engine
from elman._training.fit import Fit, Watcher
from elman._training.lanes import lanes_for
from elman._training.options import RunOptions, Settings, resolve
from elman._training.parameters import matching
from elman._training.precision import operands_of, precision_for
from elman._training.samplers import OneBatch, Sampler, Shuffled, Streamed
from elman._training.single_step import single_step
from elman._training.state import Layout, State

_MOST_MEMBERS = 100_000


class Trainer:
    """Trains a network on a loss of its own, and keeps the optimiser's state from call to call.

    Nothing is added to the equations, and nothing is scaled.

    Args:
        network: A `Network`, or the name or the path of one.
        loss: The `let` to minimise. It has no axes.
        size: Sizes of axes, such as {"unit": 64}. An axis that has none gets it from the arrays.
        weights: First values for some parameters. The rest start as the equations say.
        members: Trains so many networks at once. Every weight and loss then has a first axis of
            members. An input, a weight or the lengths, given with such an axis, is each member's
            own. So may the rate, the decay and the seed be.
        seed: Fixes the first weights, the order and the noise. Members count up from it.
        update_every: Makes each sequence a stream, with an update after so many steps. The state
            is carried on from each chunk to the next, and from each `step` to the next.
        precision: Of the weights and the arithmetic. "auto", "bfloat16" and "int16" are as for
            `train`.
        optimizer, learning_rate, momentum, weight_decay, clip, schedule, freeze, bptt, threads:
            As for `elman.train`, but the rate is constant unless `schedule` is given.

    >>> network = elman.Network('''
    ...     axis time: time; axis batch: batch; input X[time, batch]; param w = 0.0;
    ...     let loss = sum[t, b]((w * X[t, b] - 2) ^ 2) / (time * batch);''')
    >>> trainer = elman.Trainer(network, learning_rate=0.1)
    >>> model = trainer.fit({"X": np.ones((5, 8))}, epochs=200)
    >>> round(float(model.weights["w"]), 2)
    2.0
    """

    __module__ = "elman"

    def __init__(
        self,
        network: Network | str | os.PathLike[str] | Problem,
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
        update_every: int | None = None,
        threads: int | None = None,
        precision: Literal["float32", "float64", "bfloat16", "int16", "auto"] = "float32",
    ) -> None:
        self._count = (
            None if members is None else whole_number("members", members, 1, _MOST_MEMBERS)
        )
        is_double = isinstance(precision, str) and precision == "float64"
        self._dtype = np.dtype(np.float64 if is_double else np.float32)
        if not isinstance(network, Problem):
            network = as_network(network)
            network = NetworkProblem(
                network,
                loss,
                {} if size is None else size,
                {} if weights is None else weights,
                self._count,
                self._dtype,
            )
        self._problem = problem = network
        given = {
            "optimizer": optimizer,
            "momentum": momentum,
            "clip": clip,
            "schedule": schedule,
            "freeze": () if freeze is None else matching("freeze", freeze, problem.parameters),
            "bptt": bptt,
            "update_every": update_every,
            "precision": None if is_double else precision,
        }
        each = {"learning_rate": learning_rate, "weight_decay": weight_decay}
        chosen = {
            name: self._each(name, value) for name, value in each.items() if value is not None
        }
        defaults = {"epochs": 1, "precision": self._dtype.name}
        self._settings = resolve(checked(Settings, given) | chosen, defaults)
        self._option_names = [*given, *each]
        _warn_of_unreached(problem, self._settings["freeze"] or ())
        self._threads = checked(RunOptions, {"threads": threads})["threads"]
        self._threads_used = 1
        seeds = self._each("seed", 0 if seed is None else seed)
        if not isinstance(seeds, list):
            seeds = [seed_number(seeds + number) for number in range(self._count or 1)]
        self._seeds: list[int] = seeds
        self._engines = Cache()
        self._precision: str | None = None  # that is really used
        self._repeats = Repeats[tuple[Prepared, OneBatch]]()

    @property
    def weights(self) -> dict[str, NDArray[Any]]:
        """A copy of each parameter as it is now, with its axes as declared.

        Assign a dict to set some of them, as in `trainer.weights = {"R": matrix}`. The optimiser's
        state stays as it is.
        """
        stacked = self._state.copy_weights()
        return stacked if self._count else {name: w[0, ...] for name, w in stacked.items()}

    @weights.setter
    def weights(self, weights: NamedArrays) -> None:
        if not isinstance(weights, Mapping):
            raise ElmanError('`weights` maps the names of parameters to arrays, as in {"R": r}.')
        arrays = checked_weights(self._problem.shapes, weights, self._dtype, self._count)
        self._problem.check_bounds(arrays)
        self._state.set_weights(arrays)
        self._problem.note(None, is_fit=False)

    @property
    def learning_rate(self) -> Any:
        """The rate of the next updates. Set it between calls for a schedule of your own."""
        rate: Any = self._settings["learning_rate"]
        return np.array(rate) if isinstance(rate, list) else rate

    @learning_rate.setter
    def learning_rate(self, rate: ArrayLike) -> None:
        self._settings["learning_rate"] = self._each("learning_rate", rate)

    def step(self, arrays: NamedArrays, lengths: ArrayLike | None = None) -> Any:
        """Makes one update on this batch. Time and batch sizes may change from call to call.

        An update that overflows is undone. That raises `Diverged`, or only warns if other members'
        updates were sound.

        Args:
            arrays: The inputs by name, with their axes as declared. In a stream they are its next
                chunk, which goes on from the state that the last call left.
            lengths: The number of steps of each sequence. One of 0 steps counts for nothing.

        Returns:
            The loss before the update: a float, or an array by member. A member whose sequences
            are all empty has no update, and a loss of NaN.

        >>> network = elman.Network('''axis time: time; axis batch: batch; input X[time, batch];
        ...     param w = 3.0; let loss = sum[t, b](w * X[t, b]) / batch;''')
        >>> elman.Trainer(network).step({"X": np.ones((4, 3))}, lengths=[4, 2, 0])
        9.0
        """
        if self._settings["schedule"] != "constant":
            raise ElmanError(
                "`schedule=` falls over the epochs of a `fit`, and `step` has no last update. "
                "Leave it out, and set `trainer.learning_rate` between steps."
            )

        def prepare() -> tuple[Prepared, OneBatch]:
            prepared = self._problem.prepare(arrays, lengths, None, self._seeds)
            return prepared, OneBatch(prepared.training, prepared.objective)

        prepared, sampler = self._repeats.get(arrays, lengths, prepare)
        settings = self._resolved(prepared.training, sampler.batch_size)
        engine = self._engine(prepared, settings, sampler, self._threads)
        losses, failures = single_step(engine, self._state)
        if len(failures) == np.count_nonzero(prepared.training.sizes):
            raise Diverged(f"Training diverged: {failures[min(failures)]}", self.model())
        self._problem.note(prepared, is_fit=False)
        if failures:
            undone = f"The update of {_named(sorted(failures))} overflowed, and was undone."
            warn(f"{undone} In member {min(failures)}, {failures[min(failures)]}")
        return losses if self._count else float(losses[0])

    def fit(
        self,
        arrays: Any,
        epochs: int | Sequence[int] = 10,
        batch_size: int = 32,
        lengths: ArrayLike | None = None,
        valid: Any = None,
        after_epoch: Callable[[Any], object] | None = None,
        *,
        patience: int | None = None,
        checkpoint: str | os.PathLike[str] | None = None,
        resume: bool = False,
        progress: bool | None = None,
    ) -> CustomModel:
        """Runs epochs of shuffled batches or, with `update_every`, of streams in their order.

        Args:
            arrays: The inputs by name, with their axes as declared. Those that have a batch axis
                are cut into batches.
            epochs: The most passes over the data: one number, or one for each member.
            batch_size: The sequences for each update.
            lengths: The number of steps of each sequence. One of 0 steps is left out.
            valid: A fraction to hold out, or named arrays, or a pair of those and their lengths.
                With it, each member ends with the weights of its best epoch.
            after_epoch: Is given the model after each epoch. It stops training by returning True,
                or stops some members by returning an array with a boolean for each.
            patience: Stops a member after so many epochs with no better validation loss.
            checkpoint: A file in which to save the run between epochs.
            resume: Takes that checkpoint up, if it is there. Make the trainer and call it just as
                before, and it ends with the same weights as an unbroken run.
            progress: Whether to show the losses and a bar; by default, on a terminal.

        Returns:
            The model. `Diverged` and, on Ctrl-C, `Interrupted` carry the best one so far.

        >>> network = elman.Network('''axis time: time; axis batch: batch; input X[time, batch];
        ...     param w = 0.0; let loss = sum[t, b]((w - X[t, b]) ^ 2) / batch;''')
        >>> X = np.random.default_rng(0).normal(size=(5, 40))
        >>> model = elman.Trainer(network).fit({"X": X}, epochs=3, valid=0.25)
        >>> len(model.history), len(model.held_out)
        (3, 10)
        """
        asked = checked(Settings, {"batch_size": batch_size, "patience": patience})
        epochs = self._each("epochs", 10 if epochs is None else epochs)
        path = checked(RunOptions, {"checkpoint": checkpoint})["checkpoint"]
        if boolean("resume", resume) and path is None:
            raise ElmanError("`resume=` needs `checkpoint=`, the file to take up.")
        if patience is not None and (valid is None or (isinstance(valid, Real) and not valid)):
            raise ElmanError("`patience=` needs held-out data. Give `valid=`.")
        if after_epoch is not None:
            function("after_epoch", after_epoch)
        self._repeats = Repeats()
        prepared = self._problem.prepare(arrays, lengths, valid, self._seeds)
        if not (sizes := prepared.training.sizes).all():
            raise ElmanError(
                f"Every sequence of member {sizes.argmin()} is empty, so it cannot be fitted."
            )
        batch_size = asked["batch_size"] or 32
        settings = self._resolved(prepared.training, batch_size)
        settings["epochs"] = epochs
        settings["batch_size"] = batch_size
        settings["patience"] = asked["patience"] or max(as_list(epochs)) + 1
        if max(as_list(epochs)):
            with reserved(path):
                saved = path and Checkpoint(path, self._identity(prepared, settings))
                self._fit(prepared, settings, self._watcher(after_epoch), saved, resume, progress)
        return self.model()

    def reset(self) -> None:
        """Ends the streams of `step`, so that its next call starts from the base cases.

        >>> network = elman.Network('''axis time: time; axis batch: batch; input X[time, batch];
        ...     param w = 1.0; let count[-1, b] = 0.0;
        ...     let count[t in 0..time, b] = count[t - 1, b] + X[t, b];
        ...     let loss = sum[t, b](w * count[t, b]) / batch;''')
        >>> trainer = elman.Trainer(network, update_every=1)
        >>> one = {"X": np.ones((1, 1))}
        >>> round(trainer.step(one)), round(trainer.step(one))
        (1, 2)
        >>> trainer.reset()
        >>> round(trainer.step(one))
        1
        """
        if "_state" in vars(self):
            self._state.reset_streams()

    def model(self) -> CustomModel:
        """The network as it is now, to run, look into or save.

        Returns:
            A model with the fixed inputs and a copy of the weights, which later updates leave be.

        >>> network = elman.Network('''axis time: time; axis batch: batch; input X[time, batch];
        ...     param w = 3.0; let loss = sum[t, b](w * X[t, b]) / batch;''')
        >>> float(elman.Trainer(network).model().weights["w"])
        3.0
        """
        settings = {n: v for n, v in self._resolved().items() if n in self._option_names}
        settings["freeze"] = list(self._settings["freeze"] or ())
        settings["threads"] = self._threads_used
        settings["updates"] = int(self._state.updates.max())
        model: Any = self._problem.model(self._state.members(), settings)
        return model  # type: ignore[no-any-return]

    def _fit(
        self,
        prepared: Prepared,
        settings: Settings,
        watch: Watcher | None,
        checkpoint: Checkpoint | None,
        resume: bool,
        progress: bool | None,
    ) -> None:
        objective, training, validation = prepared
        sampler: Sampler
        if chunk := settings["update_every"]:
            sampler = Streamed(training, objective, settings["batch_size"], chunk)
        else:
            sampler = Shuffled(training, objective, settings["batch_size"])
        saved = checkpoint.open(must_match=resume) if checkpoint else None
        reporter = Reporter(progress)
        with reporter.showing_bar():
            # The last digits depend on the number of threads, so a resumed run keeps its own.
            threads = saved[0]["threads"] if saved else self._threads
            fit = Fit(
                self._engine(prepared, settings, sampler, threads),
                self._state,
                validation,
                reporter,
            )
            if saved:
                fit.resume(*saved)
            self._problem.note(prepared, is_fit=True)
            try:
                fit.run(watch, checkpoint, self._problem.needs_every_member)
            except KeyboardInterrupt:
                if not fit.has_begun:
                    raise
                raise Interrupted(self.model()) from None
        if failures := self._state.failures:
            first = min(failures)
            if self._problem.needs_every_member or len(failures) == len(self._seeds):
                raise Diverged(f"Training {failures[first]}", self.model())
            kept = (
                f"Training of {_named(sorted(failures))} stopped early, at the best weights so far."
            )
            warn(f"{kept} Member {first} {failures[first]}")

    def _watcher(self, after_epoch: Callable[[Any], object] | None) -> Watcher | None:
        if after_epoch is None:
            return None

        def watch() -> bool | NDArray[np.bool_]:
            answer = after_epoch(self.model())
            if (
                isinstance(answer, np.ndarray)
                and answer.dtype == bool
                and answer.shape == (self._count,)
            ):
                return answer
            return answer is True or answer is np.True_

        return watch

    def _engine(
        self, prepared: Prepared, settings: Settings, sampler: Sampler, threads: int | None
    ) -> Engine:
        objective = prepared.objective
        # Only the latest engine is kept, since each holds the memory of its workers.
        if not self._engines.has(id(objective)):
            self._engines = Cache()
        engine = self._engines.get(
            id(objective), lambda: Engine(objective, settings, self._layout, self._lanes)
        )
        engine.serve(sampler, settings, threads)
        self._threads_used = engine.threads
        return engine

    def _identity(self, prepared: Prepared, settings: Settings) -> dict[str, Any]:
        header, arrays = self._state.pack()
        # Through JSON, as a checkpoint's has been, so that a tuple equals a list.
        options: dict[str, Any] = json.loads(json.dumps({**settings, "seed": self._seeds}))
        weights = checksum(header, arrays | self._state.frozen)
        return {**self._problem.identity(prepared), **options, "first weights": weights}

    # The first arrays may give the sizes of the weights, so these are settled at first use.

    def _resolved(self, data: MemberData | None = None, batch_size: int = 1) -> Settings:
        """The settings, with the precision that is really used. The first data settles that."""
        precision = self._precision
        if precision is None:
            problem = self._problem
            rows = _rows_in_an_update(data, batch_size, self._settings) if data else math.inf
            asked = self._settings["precision"]
            precision = precision_for(asked, problem.program, problem.sizes, self._lanes, rows)
            self._precision = precision if data else None
        return {**self._settings, "precision": precision}  # type: ignore[typeddict-item]

    @cached_property
    def _lanes(self) -> int:
        if operands_of(self._settings["precision"]):  # which only a lone network's products have
            return 1
        return lanes_for(
            self._problem.program, self._problem.sizes, len(self._seeds), self._threads
        )

    @cached_property
    def _layout(self) -> Layout:
        problem = self._problem
        return Layout.of(
            problem.shapes, problem.program.named("param"), self._settings, self._dtype
        )

    @cached_property
    def _state(self) -> State:
        require_memory(len(self._seeds) * self._layout.bytes_per_member, "Training")
        starts = (self._problem.start(*each) for each in enumerate(self._seeds))
        return State(self._layout, self._seeds, starts)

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


def _warn_of_unreached(problem: Problem, frozen: Sequence[str]) -> None:
    unreached = without_gradient(problem.program, [problem.loss])
    if listed := ", ".join(f"`{name}`" for name in unreached if name not in frozen):
        warn(f"No gradient of the loss reaches {listed}, which will not be learned. {SURROGATE}")


def _rows_in_an_update(data: MemberData, batch_size: int, settings: Settings) -> float:
    steps = min(data.steps.sum() / data.sizes.sum(), settings["update_every"] or math.inf)
    return float(steps * min(batch_size, data.sizes.max()))


def _named(members: Sequence[int]) -> str:
    shown = ", ".join(map(str, members[:10])) + (", …" if len(members) > 10 else "")
    return f"member{'s' if len(members) > 1 else ''} {shown}"
