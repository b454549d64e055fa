"""The values that a fitted model has at each trial."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from elman._common.arrays import Integers, Reals
from elman._common.errors import ElmanError
from elman._compiler.graph.dependencies import prune, reachable, tensor_sources
from elman._compiler.language.ir import LOG_LIKELIHOOD, NOISE_INPUTS, Program
from elman._studies.fitting.estimates import Estimates
from elman._studies.fitting.roles import Roles, element_names, presence
from elman._studies.fitting.sheet import Sheet
from elman._studies.fitting.trials import Trials, read_trials
from elman._training.forward import Forward


def own_lets(roles: Roles) -> list[str]:
    """The `let`s of the file itself that have a value at each trial, and need no more inputs."""
    whole = roles.whole
    sources = tensor_sources(whole)
    further = {*whole.named("input", "param")} - roles.program.tensors.keys()
    return [
        name
        for name in whole.named("let")
        if "." not in name and name != LOG_LIKELIHOOD
        if _rows_of(whole, name) == {whole.time: 1, whole.batch: 1}
        if further.isdisjoint(reachable([name], sources))
    ]


def trial_table(estimates: Estimates, sheet: Sheet, names: Sequence[str]) -> pd.DataFrame:
    roles = estimates.roles
    whole = roles.whole
    outputs = tuple(dict.fromkeys([LOG_LIKELIHOOD, *map(roles.network.let_named, names)]))
    program = prune(whole, roles.network.axis_sizes(estimates.form.sizes), outputs)
    for name in outputs:
        rows = _rows_of(whole, name)
        if max(rows.values(), default=0) > 1 or rows.keys() == {whole.time}:
            raise ElmanError(f"`{name}` has no one value for each trial of a sequence.")
    if (
        unknown := {*program.named("param"), *NOISE_INPUTS}
        & program.tensors.keys() - roles.program.tensors.keys()
    ):
        raise ElmanError(f"Those values depend on `{min(unknown)}`, of which the data say nothing.")
    trials, _ = read_trials(roles, sheet, estimates.form, program.named("input"), is_fit=True)
    if further := {*program.named("input")} - {*roles.to_fit}:
        as_fitted, _ = read_trials(roles, sheet, estimates.form, roles.to_fit, is_fit=True)
        if len(trials.rows) < len(as_fitted.rows):
            raise ElmanError(f"Those values read `{min(further)}`, so it must have no gaps.")

    program = roles.masked(program, trials.gaps)
    varying = list(filter(program.is_static, program.named("param", "input")))
    forward = Forward(program, trials.form.sizes, outputs, 1, np.float64, varying)
    points = estimates.points[subject_numbers(estimates, trials, sheet.origin)]
    by_subject = {**estimates.parameters.split(points), **trials.by_subject}
    dataset = trials.dataset
    found = forward.run(
        {n: v[trials.owners] for n, v in by_subject.items()}, dataset, dataset.batches(1)
    )

    sources = tensor_sources(program)
    columns: dict[str, Reals] = {}
    for name in outputs:
        is_timed = whole.time in whole.tensors[name].axes
        values = found[name] if is_timed else found[name].repeat(dataset.lengths, axis=0)
        is_known = (
            trials.counts
            if name == LOG_LIKELIHOOD
            else _has_inputs(trials, reachable([name], sources))
        )
        is_known = is_known & ~np.isnan(points[trials.owners, 0]).repeat(dataset.lengths)
        table = np.full((len(sheet), values[0].size), np.nan)
        table[trials.rows[is_known]] = values[is_known].reshape(-1, values[0].size)
        columns |= zip(element_names(name, values.shape[1:]), table.T, strict=True)
    frame = sheet.frame.rename(columns={name: f"input_{name}" for name in columns})
    return frame.assign(**columns)


def subject_numbers(estimates: Estimates, trials: Trials, origin: str) -> Integers:
    """The place among the fitted subjects of each subject of some trials."""
    numbers = {str(label): number for number, label in enumerate(estimates.subjects)}
    for label in (label for label in trials.subjects if str(label) not in numbers):
        raise ElmanError(f"{origin} has the subject `{label}`, who has not been fitted.")
    return np.array([numbers[str(label)] for label in trials.subjects])


def _rows_of(program: Program, name: str) -> dict[str | None, int]:
    axes = program.tensors[name].axes
    return {axis: axes.count(axis) for axis in axes if program.is_dynamic(axis)}


def _has_inputs(trials: Trials, needed: set[str]) -> NDArray[np.bool_]:
    """Whether each trial has those of the `needed` tensors that are missing somewhere."""
    dataset = trials.dataset
    found = np.ones(len(trials.rows), bool)
    for name in map(presence, needed.intersection(trials.gaps)):
        mask = dataset.feeds[name]
        found &= (
            mask.reshape(len(mask), -1)
            .all(axis=1)
            .repeat(1 if name in dataset.rows else dataset.lengths)
        )
    return found
