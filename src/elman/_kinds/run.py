"""One call of `train`: a kind's data and a task go to the trainer, once for each seed."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, cast

from elman._common.errors import ElmanError
from elman._common.files import make_folder
from elman._common.locks import reserved
from elman._common.progress import Reporter
from elman._kinds.base.architecture import new_task, same_task
from elman._kinds.base.data import TrainingData, random_streams
from elman._kinds.base.model import Model
from elman._kinds.base.outcomes import Diverged, Interrupted
from elman._kinds.base.trained import Trained
from elman._kinds.identity import digest, identity
from elman._kinds.registry import KINDS, OPTIONS
from elman._kinds.request import Request
from elman._kinds.task.initial import given_weights, initial_weights
from elman._kinds.task.task import Task
from elman._training.checkpoint import Checkpoint, Paused
from elman._training.epochs import run_epochs
from elman._training.fit import Fit, Trainee
from elman._training.members import Member
from elman._training.objective import matching, warn_of_unreached
from elman._training.options import resolve
from elman._training.population import Population, lanes_for
from elman._training.precision import precision_for


class Run:
    """Making one reads the data and checks every option. Only `train` compiles and trains."""

    def __init__(self, source: object, keywords: Mapping[str, Any]) -> None:
        self._request = request = Request.of(keywords)
        self._options = options = request.options
        self._reporter, self._base = Reporter(options["progress"]), None
        read = resolve_name(f"elman._kinds.{request.kind}.data:{KINDS[request.kind].data}")
        self._data: TrainingData = read(source, options, request.base, self._reporter)
        is_file = isinstance(source, str | os.PathLike)
        self._origin = Path(cast(str, source)).name if is_file else "Given in Python"
        self._record = {**self._data.settings, "seed": options["seed"]}
        self._record["held_out"] = self._data.held_out
        self._finished: list[Member] = []
        self._fits: list[Fit] = []
        self._is_stopped = False  # by `after_epoch`
        if request.is_baseline:
            return
        if request.base:
            self._base = request.base._trained
            fixed = {name: value for name, value in options.items() if OPTIONS[name].is_fixed}
            self._task = same_task(options, fixed, self._data, self._base)
        else:
            self._task = new_task(options, self._data)
        self._choose_settings(self._task)

    def untrained(self) -> Model:
        """The model as it is before the first update."""
        if self._request.is_baseline:
            return self._data.model(Trained(self._record))
        return self._model([self._first_member(0)])

    def train(self) -> Model:
        if self._request.is_baseline:
            return self._measured(self.untrained())
        task, base = self._task, self._request.base
        options, reporter = self._options, self._reporter
        run = identity(self._request.given, self._data, task, self._given_weights, self._base)
        if options["resume"] and base and base.settings.get("run") == digest(run):
            reporter.note("This run has finished already.")
            return base
        sizes = ", ".join(f"{axis} {count}" for axis, count in task.design.sizes.items())
        start = ", from the weights of the earlier model" if base else ""
        reporter.note(self._data.note)
        reporter.note(f"Training {task.parameter_count:,} parameters ({sizes}){start}.")
        try:
            with reserved(options["checkpoint"]), reporter.showing_bar():
                self._train_members(run)
        except KeyboardInterrupt:
            if self._finished or any(fit.has_begun for fit in self._fits):
                raise Interrupted(self._best_so_far()) from None
            raise
        return self._measured(self._best_so_far(), run=digest(run))

    @staticmethod
    def train_together(runs: Sequence["Run"]) -> list[Model]:
        """Trains runs that differ only in their seeds and data, which is of one size."""
        leader, trainees = runs[0], [run._trainee(0) for run in runs]
        leader._train(trainees, leader._lanes(len(runs)))
        return [run._model([each.member]) for run, each in zip(runs, trainees, strict=True)]

    def _choose_settings(self, task: Task) -> None:
        options, data, base = self._options, self._data, self._base
        defaults = data.defaults(task.parameter_count)
        patterns = options["freeze"]
        frozen = () if patterns is None else matching("freeze", patterns, task.shapes)
        self._settings = resolve({**options, "freeze": frozen}, defaults)
        if options["patience"] is not None and not data.held_out:
            raise ElmanError(f"`patience=` needs held-out data. {data.note}")
        warn_of_unreached(task.forward, task.error, frozen)
        self._dropouts = _dropouts(options, defaults, task)
        self._given_weights = given_weights(task, options["network"], options["initial_weights"])
        count = options["ensemble"] or (len(base.members) if base else 1)
        if base and count != len(base.members):
            own = f"the model to go on from has {len(base.members)}"
            raise ElmanError(f"`ensemble=` is {count}, but {own}.")
        self._seeds, self._threads = range(options["seed"], options["seed"] + count), 1
        asked, lanes = self._settings["precision"], self._lanes(count)
        self._settings["precision"] = precision_for(asked, task.forward, task.sizes, lanes)

    def _train_members(self, run: Mapping[str, Any]) -> None:
        options, reporter, seeds = self._options, self._reporter, self._seeds
        checkpoint = Checkpoint(options["checkpoint"], run, self._task.shapes)
        if folder := options["snapshots"]:
            make_folder(folder)
        if (lanes := self._lanes(len(seeds))) > 1:
            reporter.member = f"{len(seeds)} seeds, "
            self._train([self._trainee(number) for number in range(len(seeds))], lanes)
            return
        self._finished, paused = checkpoint.open(must_match=bool(options["resume"]))
        if paused:
            reporter.note(f"Taking up the checkpoint, after epoch {len(paused.member.history)}.")
        for number in range(len(self._finished), len(seeds)):
            if len(seeds) > 1:
                reporter.member = f"seed {seeds[number]} ({number + 1} of {len(seeds)}), "
            self._is_stopped = False
            self._train([trainee := self._trainee(number)], 1, checkpoint, paused)
            if self._record.get("refit") and trainee.member.best_epoch and not self._is_stopped:
                self._finished[-1] = self._refitted(number, trainee.member)
            paused = None

    def _refitted(self, number: int, member: Member) -> Member:
        """`member`, having learned the held-out data too. Its history stays as it was."""
        refit = self._data.refit(self._settings, member.best_epoch)
        self._reporter.note(refit.note)
        weights = (self._first_member(number) if refit.is_afresh else member).weights
        nothing, random = refit.sampler.probe.take(slice(0)), random_streams(member.seed)[2]
        trainee = Trainee(Member(member.seed, weights, [], 0), refit.sampler, nothing, random)
        objective, population = (
            self._task.objective(self._dropouts),
            Population([weights], 1, self._threads),
        )
        (fit,) = population.fits(objective, refit.settings, [trainee])
        run_epochs([fit], 1, Reporter(False), lambda: fit.epochs_done >= refit.epochs, True)
        if trainee.failure:
            raise Diverged(f"The refit {trainee.divergence}", self._best_so_far())
        return replace(member, weights=trainee.member.weights)

    def _lanes(self, members: int) -> int:
        """Checkpoints and those who watch the epochs follow one network at a time."""
        is_followed = self._options["checkpoint"] or self._is_watched
        if is_followed or not self._data.splits_evenly:
            return 1
        return lanes_for(self._task.forward, self._task.sizes, members, self._options["threads"])

    @property
    def _is_watched(self) -> bool:
        return bool(self._options["snapshots"] or self._options["after_epoch"])

    def _train(
        self,
        trainees: Sequence[Trainee],
        lanes: int,
        checkpoint: Checkpoint | None = None,
        paused: Paused | None = None,
    ) -> None:
        objective, settings = self._task.objective(self._dropouts), self._settings
        threads = paused.threads if paused else self._options["threads"]
        population = Population([each.member.weights for each in trainees], lanes, threads)
        self._fits = fits = population.fits(objective, settings, trainees)
        self._threads = max(population.threads, fits[0].threads)
        if paused:
            fits[0].resume(paused)

        def after_epochs() -> bool:
            if any(trainee.failure for trainee in trainees):
                return True
            # The snapshot comes first, so that a run resumed from the checkpoint misses none.
            self._is_stopped = self._is_watched and self._watch(*fits[0].latest())
            if checkpoint:
                checkpoint.offer(self._finished, fits[0].pause)
            return self._is_stopped

        run_epochs(fits, population.threads, self._reporter, after_epochs, self._is_watched)
        if failed := [trainee for trainee in trainees if trainee.failure]:
            raise Diverged(f"Training {failed[0].divergence}", self._best_so_far())
        self._finished, self._fits = [*self._finished, *(each.member for each in trainees)], []

    def _watch(self, member: Member) -> bool:
        """Shows an epoch's model to those who asked for it. True means that training is to stop."""
        folder, after_epoch = self._options["snapshots"], self._options["after_epoch"]
        model = self._model([member], seed=member.seed)
        if folder:
            seed = f"seed{member.seed}-" if len(self._seeds) > 1 else ""
            digits = max(3, len(str(self._settings["epochs"])))
            model.save(folder / f"{seed}epoch{member.best_epoch:0{digits}}.safetensors")
        return after_epoch is not None and after_epoch(model) is True

    def _first_member(self, number: int) -> Member:
        seed, width = self._seeds[number], self._options["initial_range"]
        if self._base:
            weights = self._base.members[number].weights
        else:
            weights = initial_weights(self._task, random_streams(seed)[1], width)
        return Member(seed, {**weights, **self._given_weights}, [], 0)

    def _trainee(self, number: int) -> Trainee:
        member = self._first_member(number)
        splitting, _, ordering = random_streams(member.seed)
        return Trainee(member, *self._data.split(splitting, self._settings), ordering)

    def _best_so_far(self) -> Model:
        unfinished = [trainee.member for fit in self._fits for trainee in fit.trainees]
        # A member that has not finished an epoch would only spoil the others.
        members = [*self._finished, *(member for member in unfinished if member.history)]
        return self._model(members or unfinished)

    def _model(self, members: list[Member], **own: Any) -> Model:
        settings = {
            **self._record,
            **self._settings,
            **self._dropouts,
            "freeze": list(self._settings["freeze"] or ()),
            "loss": self._task.spec.loss,
            "readout": self._task.spec.output,
            "initial_range": self._options["initial_range"],
            "threads": self._threads,
            "ensemble": len(members),
            "best_epoch": members[0].best_epoch if len(members) == 1 else None,
        }
        return self._data.model(Trained(settings | own, self._task, tuple(members)))

    def _measured(self, model: Model, **settings: Any) -> Model:
        model = model._changed(model._trained.members, **self._data.measures(model), **settings)
        summary = {"Data": self._origin, **self._data.summary(self._options["seed"])}
        model._trained = replace(model._trained, summary=summary)
        return model


def _dropouts(
    options: Mapping[str, Any], defaults: Mapping[str, Any], task: Task
) -> dict[str, float]:
    def rate(name: str, has_effect: bool, most: float) -> float:
        if options[name] and not has_effect:
            raise ElmanError(f"`{name}=` has nothing to act on in this network.")
        usual = min(defaults.get(name, 0.0), most) if has_effect else 0.0
        return float(usual if options[name] is None else options[name])

    dropout = rate("dropout", task.has_readout or task.layers > 1, most=1)
    recurrent = rate("recurrent_dropout", task.has_recurrent_weights, most=dropout)
    return {"dropout": dropout, "recurrent_dropout": recurrent}
