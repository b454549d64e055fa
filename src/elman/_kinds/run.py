"""From data and a task to a trained network for each seed."""

import os
from dataclasses import asdict
from typing import Any

import psutil

from elman._common.checks import real_number, seed_number, whole_number
from elman._common.errors import ElmanError
from elman._kinds.base.contents import Member
from elman._kinds.base.data import Material, Request
from elman._kinds.task.initial import given_weights, initial_weights
from elman._kinds.task.task import Task
from elman._training.checkpoint import Checkpoint, Paused
from elman._training.fit import Fit
from elman._training.options import random_streams, resolve
from elman._training.samplers import Lessons

_MOST_MEMBERS = 1_000
# By default a thread is added for each so many multiply-adds in one batch's forward pass.
_WORK_PER_THREAD = 8_000_000
_MOST_DEFAULT_THREADS = 4


class Trainer:
    """Checks every option as it is made. Whenever it stops, `members` are the best so far."""

    def __init__(self, request: Request, material: Material, task: Task) -> None:
        self._request, self._material, self._task = request, material, task
        options = dict(request.options)
        idle = {
            "dropout": not task.has_readout and task.layers == 1,
            "recurrent_dropout": not task.has_recurrent_weights,
        }
        for name in (name for name in idle if idle[name]):
            if options[name]:
                raise ElmanError(f"{name} has nothing to act on in this network.")
            options[name] = 0.0
        freeze = () if options["freeze"] is None else task.matching("freeze", options["freeze"])
        self._settings = resolve(options, material.defaults(task.parameter_count), freeze)
        # A falling rate gains most at its end, so the default waits long.
        patience = max(5, 2 * self._settings.epochs // 3)
        if options["patience"] is not None:
            patience = whole_number("patience", options["patience"])
            if not material.held_out:
                raise ElmanError(f"patience needs held-out data. {material.note}")
        self._patience = patience
        width = options["initial_range"]
        self._width = None if width is None else real_number("initial_range", width, below=1e30)
        self._given = given_weights(task, options["network"], options["initial_weights"])
        self._seeds = self._seeds_of(request)
        if options["threads"] is not None:
            whole_number("threads", options["threads"], most=256)
        self._finished: list[Member] = []
        self._fit: Fit | None = None
        self._threads = 1

    @property
    def has_begun(self) -> bool:
        return bool(self._finished or (self._fit and self._fit.has_begun))

    @property
    def members(self) -> tuple[Member, ...]:
        """A later member that has not finished an epoch would only spoil the others."""
        is_usable = self._fit and (self._fit.member.history or not self._finished)
        return (*self._finished, *([self._fit.member] if self._fit and is_usable else []))

    @property
    def record(self) -> dict[str, Any]:
        members = self.members
        return {
            **asdict(self._settings),
            "freeze": list(self._settings.freeze),
            "loss": self._task.form.loss,
            "readout": self._task.form.output,
            "initial_range": self._width,
            "patience": self._patience,
            "threads": self._threads,
            "ensemble": len(members),
            "best_epoch": None if members[1:] else members[0].best_epoch,
        }

    def run(self, checkpoint: Checkpoint) -> str | None:
        """If training diverges, returns a message with the cause."""
        reporter, seeds = self._request.reporter, self._seeds
        self._finished, paused = checkpoint.open(self._task, must_match=self._request["resume"])
        if paused:
            reporter.note(f"Taking up the checkpoint, after epoch {len(paused.member.history)}.")
        for number in range(len(self._finished), len(seeds)):
            reporter.member = f"seed {seeds[number]} ({number + 1} of {len(seeds)}), " * (
                len(seeds) > 1
            )
            self._fit = fit = self._new_fit(number, paused)
            if cause := fit.run(reporter, lambda pause: checkpoint.offer(self._finished, pause)):
                return f"Training diverged in epoch {len(fit.member.history) + 1}: {cause}"
            self._finished, self._fit, paused = [*self._finished, fit.member], None, None
        return None

    def _new_fit(self, number: int, paused: Paused | None) -> Fit:
        task, base, seed = self._task, self._request.base, self._seeds[number]
        splitting, starting, ordering = random_streams(seed)
        lessons, held_out = self._material.split(splitting, self._settings)
        weights = (
            base.members[number].weights if base else initial_weights(task, starting, self._width)
        )
        member = Member(seed, {**weights, **self._given}, [], 0)
        self._threads = paused.threads if paused else self._threads_for(lessons)
        fit = Fit(
            task, self._settings, lessons, held_out, self._patience, self._threads, ordering, member
        )
        if paused:
            fit.resume(paused)
        return fit

    @staticmethod
    def _seeds_of(request: Request) -> range:
        count = len(request.base.members) if request.base else 1
        if request["ensemble"] is not None:
            asked = whole_number("ensemble", request["ensemble"], most=_MOST_MEMBERS)
            if request.base and asked != count:
                raise ElmanError(f"ensemble is {asked}, but the model to go on from has {count}.")
            count = asked
        return range(first := seed_number(request["seed"]), first + count)

    def _threads_for(self, lessons: Lessons) -> int:
        given, task = self._request["threads"], self._task
        if given is not None:
            if given > 1 and task.sees_batch:
                raise ElmanError(
                    "This network mixes the examples of a batch, so threads must be 1."
                )
            return min(int(given), lessons.size)
        work = int(task.parameter_count * lessons.size * lessons.mean_steps)
        most = 1 if task.sees_batch else min(cores(), lessons.size, _MOST_DEFAULT_THREADS)
        return max(1, min(most, work // _WORK_PER_THREAD))


def cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return psutil.cpu_count(logical=False) or 1
