"""One call of `train`: a kind's data and a task go to a `Trainer`, and its model is measured."""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from elman._common.arrays import Weights
from elman._common.errors import ElmanError
from elman._common.files import as_outputs, check_destination, make_folder
from elman._common.progress import Reporter
from elman._common.sorts import MODEL
from elman._kinds.base import wording
from elman._kinds.base.architecture import new_task, same_task
from elman._kinds.base.data import Datasets, Refit, TrainingData, random_streams
from elman._kinds.base.measuring import with_fold_scores, with_scores
from elman._kinds.base.model import Model
from elman._kinds.base.outcomes import Diverged, Interrupted
from elman._kinds.base.record import IN_PYTHON, Gap, Record, Split
from elman._kinds.base.task_problem import TaskProblem
from elman._kinds.base.trained import Trained
from elman._kinds.identity import digest, identity
from elman._kinds.registry import KINDS, OPTIONS
from elman._kinds.request import Request
from elman._kinds.task.harness import Harness
from elman._kinds.task.initial import given_weights, initial_weights
from elman._kinds.trainer import Trainer
from elman._training.dataset import MemberData
from elman._training.members import Member
from elman._training.options import resolve
from elman._training.parameters import matching

_SNAPSHOT = re.compile(r"(seed\d+-)?epoch\d+\.safetensors")
_TRAINER_OPTIONS = """
    optimizer learning_rate momentum weight_decay clip schedule freeze bptt update_every precision
"""


class Run:
    """Making one reads the data and checks every option. Only `train` compiles and trains."""

    def __init__(self, source: object, keywords: Mapping[str, Any]) -> None:
        with as_outputs(_earlier_snapshots(keywords.get("snapshots"))):
            self._request = request = Request.of(source, keywords)
        self._options = options = request.options
        self._reporter = Reporter(options["progress"])
        self._base = request.base.trained if request.base else None
        read = KINDS[request.kind].data_class()
        self._data: TrainingData = read(source, options, request.base, self._reporter)
        self._origin = Path(source).name if isinstance(source, str | os.PathLike) else IN_PYTHON
        self._seeds = [options["seed"]]
        self._starts_from_arrays = False
        self._is_stopped: set[int] = set()  # the seeds that `after_epoch` has stopped
        if request.is_baseline:
            return
        if self._base:
            fixed = {name: value for name, value in options.items() if OPTIONS[name].is_fixed}
            self._task = same_task(options, fixed, self._data, self._base)
        else:
            self._task = new_task(options, self._data)
        self._choose_settings(self._task)

    def untrained(self) -> Model:
        """The model as it is before the first update."""
        if self._request.is_baseline:
            return self._data.model(Trained(self._data_settings, self._record))
        return self._trainer(self._seeds[:1], self._first_weights).model()

    def train(self) -> Model:
        if self._request.is_baseline:
            trained = with_scores(self._data, self.untrained().trained)
            return self._finished(_marked_refitted(trained, [self._data.refits]))
        task = self._task
        base = self._request.base
        run = digest(self._identity)
        if self._options["resume"] and base and base.settings.get("run") == run:
            self._reporter.note("This run has finished already.")
            return base
        sizes = ", ".join(f"{axis} {count}" for axis, count in task.design.sizes.items())
        copies = f"{len(self._seeds)} × " * (len(self._seeds) > 1)
        start = ", from the weights of the earlier model" if base else ""
        self._reporter.note(self._data.note)
        self._reporter.note(
            f"Training {copies}{task.parameter_count:,} parameters ({sizes}){start}."
        )
        datasets = [self._data.datasets(seed, self._settings) for seed in self._seeds]
        trained = self._refitted(with_scores(self._data, self._fit(self._seeds, datasets).trained))
        return self._finished(trained.with_settings(run=run))

    @staticmethod
    def train_together(runs: Sequence["Run"]) -> list[Model]:
        """Trains runs that differ only in their seeds and data, and hold nothing out."""
        datasets = [run._data.datasets(run._seeds[0], run._settings) for run in runs]
        trained = runs[0]._fit([run._seeds[0] for run in runs], datasets).trained
        pairs = zip(runs, trained.members, strict=True)
        return [run._model([member], trained.settings) for run, member in pairs]

    def _choose_settings(self, task: Harness) -> None:
        options = self._options
        defaults = self._data.defaults(task.parameter_count)
        patterns = options["freeze"]
        frozen = () if patterns is None else matching("freeze", patterns, task.shapes)
        self._settings = resolve({**options, "freeze": frozen}, defaults)
        # Going on from a model, the data has warned if nothing in it was new.
        if options["patience"] is not None and not (self._data.held_out or self._base):
            raise ElmanError(f"`patience=` needs held-out data. {self._data.note}")
        self._dropouts = _dropouts(options, defaults, task)
        self._given_weights = given_weights(task, options["network"], options["initial_weights"])
        self._starts_from_arrays = any(np.ptp(w) for w in self._given_weights.values())
        earlier = len(self._base.members) if self._base else None
        count = options["ensemble"] or earlier or 1
        if earlier and count != earlier:
            raise ElmanError(f"`ensemble=` is {count}, but the model to go on from has {earlier}.")
        self._seeds = list(range(options["seed"], options["seed"] + count))

    @cached_property
    def _identity(self) -> dict[str, Any]:
        return identity(
            self._request.given, self._data, self._task, self._given_weights, self._base
        )

    def _first_weights(self, member: int, seed: int) -> Weights:
        if self._base:
            return {**self._base.members[member].weights, **self._given_weights}
        drawn = initial_weights(self._task, random_streams(seed)[1], self._options["initial_range"])
        return {**drawn, **self._given_weights}

    def _trainer(
        self, seeds: list[int], first_weights: Callable[[int, int], Weights], **changes: Any
    ) -> Trainer:
        settings: Mapping[str, Any] = self._settings
        objective = {**self._dropouts, "reduction": settings["reduction"]}
        problem = TaskProblem(self._task, objective, first_weights, self._identity, self._model)
        options = {name: settings[name] for name in _TRAINER_OPTIONS.split()} | changes
        return Trainer(
            problem, members=len(seeds), seed=seeds, threads=self._options["threads"], **options
        )

    def _fit(self, seeds: list[int], datasets: Sequence[Datasets]) -> Model:
        options = self._options
        if options["snapshots"]:
            make_folder(options["snapshots"])
            for path in _earlier_snapshots(options["snapshots"]):
                check_destination(path, MODEL)
        counts = [each.counts for each in datasets if each.counts is not None]
        training = MemberData.of([each.training for each in datasets], counts or None)
        validation = [each.validation for each in datasets]
        has_validation = all(map(len, validation))
        return self._trainer(seeds, self._first_weights).fit(
            replace(training, wraps=self._data.wraps),
            self._settings["epochs"],
            self._settings["batch_size"],
            valid=MemberData.of(validation) if has_validation else None,
            after_epoch=self._watch if options["snapshots"] or options["after_epoch"] else None,
            patience=self._settings["patience"] if has_validation else None,
            checkpoint=options["checkpoint"],
            resume=bool(options["resume"] and options["checkpoint"]),
            progress=options["progress"],
        )

    def _watch(self, ensemble: Model) -> NDArray[np.bool_]:
        """Shows each network that has just had an epoch to those who asked, and says which stop."""
        folder = self._options["snapshots"]
        after_epoch = self._options["after_epoch"]
        members = ensemble.trained.members
        epoch = max(len(member.history) for member in members)
        for member in (member for member in members if len(member.history) == epoch):
            model = self._model([member], ensemble.trained.settings)
            if folder:
                seed = f"seed{member.seed}-" if len(members) > 1 else ""
                digits = max(3, len(str(self._settings["epochs"])))
                model.save(folder / f"{seed}epoch{epoch:0{digits}}.safetensors")
            answer = after_epoch(model) if after_epoch else None
            if answer is True or answer is np.True_:
                self._is_stopped.add(member.seed)
        return np.array([member.seed in self._is_stopped for member in members])

    def _refitted(self, trained: Trained) -> Trained:
        """The networks, having learned the held-out data too. Their histories stay as they were."""
        is_due = [self._data.refits and self._has_run_its_course(m) for m in trained.members]
        due = np.flatnonzero(is_due).tolist()
        best_epochs = [trained.members[number].best_epoch for number in due]
        if not (due and (refit := self._data.refit(self._settings, best_epochs))):
            return trained
        try:
            refitted = iter(self._run_refit(refit, [(n, trained.members[n]) for n in due]))
        except Diverged as error:
            message = str(error).replace("Training", "The refit", 1)
            raise Diverged(message, self._data.model(trained)) from None
        except KeyboardInterrupt:
            raise Interrupted(self._data.model(trained)) from None
        members = tuple(
            replace(member, weights=next(refitted).weights) if is_refitted else member
            for member, is_refitted in zip(trained.members, is_due, strict=True)
        )
        return _marked_refitted(replace(trained, members=members), is_due)

    def _has_run_its_course(self, member: Member) -> bool:
        """False if `after_epoch` stopped it, which may have been before a checkpoint."""
        done = len(member.history)
        is_stale = done - member.best_epoch >= self._settings["patience"]
        is_over = done > 0 and (done == self._settings["epochs"] or is_stale)
        return is_over and member.seed not in self._is_stopped

    def _run_refit(self, refit: Refit, due: Sequence[tuple[int, Member]]) -> Sequence[Member]:
        def first_weights(place: int, seed: int) -> Weights:
            number, member = due[place]
            return self._first_weights(number, seed) if refit.is_afresh else member.weights

        def is_done(model: Model) -> NDArray[np.bool_]:
            return np.greater_equal([len(m.history) for m in model.trained.members], refit.epochs)

        self._reporter.note(refit.note)
        seeds = [member.seed for _, member in due]
        trainer = self._trainer(seeds, first_weights, learning_rate=refit.learning_rate)
        data = MemberData.of([refit.dataset] * len(due), [refit.counts] * len(due))
        batch_size = self._settings["batch_size"]
        model = trainer.fit(data, refit.planned, batch_size, after_epoch=is_done, progress=False)
        return model.trained.members

    def _finished(self, trained: Trained) -> Model:
        model = self._data.model(with_fold_scores(self._data, trained))
        record = model.trained.record
        if record.score:
            self._reporter.note(f"Held out: {wording.held_out(model, record.score)}.")
        if record.fold_score:
            self._reporter.note(
                f"Fold {model.settings['fold']}: {wording.fold(model, record.fold_score)}."
            )
        return model

    @property
    def _data_settings(self) -> dict[str, Any]:
        return {**self._data.settings, "seed": self._seeds[0], "held_out": self._data.held_out}

    @cached_property
    def _record(self) -> Record:
        record = self._data.record
        splits = tuple(Split(self._data.held_out_by(seed)) for seed in self._seeds)
        gap = record.gap or (Gap.GIVEN_WEIGHTS if self._starts_from_arrays else Gap.NONE)
        summary = {"Data": self._origin, **record.summary}
        earlier = self._base.stages if self._base else ()
        return replace(record, splits=splits, gap=gap, summary=summary, earlier=earlier)

    def _model(self, members: Sequence[Member], used: Mapping[str, Any]) -> Model:
        """`used` has the trainer's settings."""
        settings = {
            **self._data_settings,
            **self._settings,
            **self._dropouts,
            **{name: used[name] for name in ("freeze", "precision", "threads")},
            "seed": members[0].seed,
            "loss": self._task.spec.loss,
            "readout": self._task.spec.output,
            "initial_range": self._options["initial_range"],
            "ensemble": len(members),
            "best_epoch": members[0].best_epoch if len(members) == 1 else None,
        }
        by_seed = dict(zip(self._seeds, self._record.splits, strict=True))
        record = replace(self._record, splits=tuple(by_seed.get(m.seed, Split()) for m in members))
        return self._data.model(Trained(settings, record, self._task, tuple(members)))


def _earlier_snapshots(folder: object) -> list[Path]:
    """The files that this run's snapshots may replace."""
    if not isinstance(folder, str | os.PathLike):
        return []
    return sorted(path for path in Path(folder).glob("*") if _SNAPSHOT.fullmatch(path.name))


def _marked_refitted(trained: Trained, are_refitted: Sequence[bool]) -> Trained:
    pairs = zip(trained.record.splits, are_refitted, strict=True)
    record = replace(trained.record, splits=tuple(replace(s, is_refitted=r) for s, r in pairs))
    return replace(trained, record=record).with_settings(refit=record.is_refitted)


def _dropouts(
    options: Mapping[str, Any], defaults: Mapping[str, Any], task: Harness
) -> dict[str, float]:
    def rate(name: str, has_effect: bool, most: float) -> float:
        if options[name] and not has_effect:
            raise ElmanError(f"`{name}=` has nothing to act on in this network.")
        usual = min(defaults.get(name, 0.0), most) if has_effect else 0.0
        return float(usual if options[name] is None else options[name])

    dropout = rate("dropout", task.has_readout or task.layers > 1, most=1)
    recurrent = rate("recurrent_dropout", task.has_recurrent_weights, most=dropout)
    return {"dropout": dropout, "recurrent_dropout": recurrent}
