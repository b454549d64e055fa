"""One call of `train`: a kind's data and a task go to the trainer, once for each seed."""

from collections.abc import Mapping
from pkgutil import resolve_name
from typing import Any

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
from elman._training.divergence import DivergenceError
from elman._training.fit import Fit
from elman._training.members import Member
from elman._training.objective import matching, warn_of_unreached
from elman._training.options import resolve


class Run:
    """Making one reads the data and checks every option. Only `train` compiles and trains."""

    def __init__(self, source: object, keywords: Mapping[str, Any]) -> None:
        self._request = request = Request.of(keywords)
        self._options = options = request.options
        self._reporter, self._base = Reporter(options["progress"]), None
        read = resolve_name(f"elman._kinds.{request.kind}.data:{KINDS[request.kind].data}")
        self._data: TrainingData = read(source, options, request.base, self._reporter)
        self._record = {**self._data.settings, "seed": options["seed"]}
        self._record["held_out"] = self._data.held_out
        self._finished: list[Member] = []
        self._fit: Fit | None = None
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
        except DivergenceError as error:
            epoch = len(self._fit.member.history) + 1 if self._fit else 1
            message = f"Training diverged in epoch {epoch}: {error}"
            raise Diverged(message, self._best_so_far()) from None
        except KeyboardInterrupt:
            if self._finished or (self._fit and self._fit.has_begun):
                raise Interrupted(self._best_so_far()) from None
            raise
        return self._measured(self._best_so_far(), run=digest(run))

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

    def _train_members(self, run: Mapping[str, Any]) -> None:
        checkpoint = Checkpoint(self._options["checkpoint"], run, self._task.shapes)

        if folder := self._options["snapshots"]:
            make_folder(folder)

        def end_of_epoch() -> bool:
            # The snapshot comes first, so that a run resumed from the checkpoint misses none.
            is_done = self._watch(fit)
            checkpoint.offer(self._finished, fit.pause)
            return is_done

        reporter, seeds = self._reporter, self._seeds
        self._finished, paused = checkpoint.open(must_match=bool(self._options["resume"]))
        if paused:
            reporter.note(f"Taking up the checkpoint, after epoch {len(paused.member.history)}.")
        for number in range(len(self._finished), len(seeds)):
            if len(seeds) > 1:
                reporter.member = f"seed {seeds[number]} ({number + 1} of {len(seeds)}), "
            self._fit = fit = self._new_fit(number, paused)
            fit.run(reporter, end_of_epoch)
            self._finished, self._fit, paused = [*self._finished, fit.member], None, None

    def _watch(self, fit: Fit) -> bool:
        """Shows an epoch's model to those who asked for it. True means that training is to stop."""
        folder, after_epoch = self._options["snapshots"], self._options["after_epoch"]
        if not (folder or after_epoch):
            return False
        model = self._model([member := fit.latest()], seed=member.seed)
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

    def _new_fit(self, number: int, paused: Paused | None) -> Fit:
        member, objective = self._first_member(number), self._task.objective(self._dropouts)
        splitting, _, ordering = random_streams(member.seed)
        sampler, held_out = self._data.split(splitting, self._settings)
        threads = paused.threads if paused else self._options["threads"]
        fit = Fit(objective, self._settings, sampler, held_out, member, ordering, threads)
        self._threads = fit.threads
        if paused:
            fit.resume(paused)
        return fit

    def _best_so_far(self) -> Model:
        # A later member that has not finished an epoch would only spoil the others.
        if self._fit and (self._fit.member.history or not self._finished):
            return self._model([*self._finished, self._fit.member])
        return self._model(self._finished)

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
        return model._changed(model._trained.members, **self._data.measures(model), **settings)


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
