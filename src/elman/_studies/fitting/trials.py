"""A table's rows as each subject's sequences, without the trials that were missed."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from elman._common.arrays import Integers, Reals, Weights, spans
from elman._common.errors import ElmanError, warn
from elman._compiler.language.distributions import DISTRIBUTIONS
from elman._compiler.language.ir import Program, Tensor
from elman._compiler.runtime.arguments import axes_in_use
from elman._studies.fitting.inputs import Form, Inputs
from elman._studies.fitting.roles import Roles, presence
from elman._studies.fitting.sheet import Labels, Sheet
from elman._training.dataset import Dataset

_MOST_STEPS = 1_000_000  # of one sequence


@dataclass(frozen=True)
class Trials:
    """Each subject's sequences lie together, in the order of the table."""

    form: Form
    subjects: Sequence[Any]  # their labels
    dataset: Dataset
    owners: Integers  # the subject of each sequence
    rows: Integers  # of the table, for each row of the dataset
    counts: NDArray[np.bool_]  # whether each row of the dataset adds a term to the likelihood
    given_rows: Integers  # how many each subject has in the table
    by_subject: Weights  # the inputs that belong to no sequence, with a first axis of subjects
    gaps: tuple[str, ...]  # the observed inputs that have a `presence`

    def of(self, subjects: Sequence[int]) -> "Trials":
        """Those of some subjects, given in ascending order, in arrays of their own."""
        chosen = np.isin(self.owners, subjects)
        dataset = self.dataset.take(chosen)
        places = dataset.places
        return replace(
            self,
            subjects=[self.subjects[number] for number in subjects],
            dataset=dataset.copied(),
            owners=np.searchsorted(subjects, self.owners[chosen]),
            rows=self.rows[places],
            counts=self.counts[places],
            given_rows=self.given_rows[subjects],
            by_subject={name: values[subjects] for name, values in self.by_subject.items()},
        )

    @property
    def sequence_counts(self) -> Integers:
        """How many sequences each subject has."""
        return np.bincount(self.owners, minlength=len(self.subjects))

    @cached_property
    def counted(self) -> Integers:
        """How many trials of each subject count."""
        owners = self.owners.repeat(self.dataset.lengths)
        return np.bincount(owners[self.counts], minlength=len(self.subjects))


def read_trials(
    roles: Roles, sheet: Sheet, form: Form, wanted: Collection[str], is_fit: bool
) -> tuple[Trials, list[str]]:
    """The `wanted` inputs, and notes on how they were read. Only a fit has observations."""
    program = roles.whole
    inputs = Inputs(roles.network, wanted, sheet, form)
    subjects, sequences, form = _grouped(sheet, form)
    owners = np.zeros(sequences.max() + 1, np.int64)
    owners[sequences] = subjects.codes
    optional = roles.may_be_missing if is_fit else []

    values = dict(inputs.values)
    is_kept = np.ones(len(sheet), bool)
    for name, each in inputs.values.items():
        axes = program.tensors[name].axes
        if program.time not in axes:
            groups, what = (
                (sequences, "sequence") if program.batch in axes else (subjects.codes, "subject")
            )
            values[name] = _constant(
                sheet, inputs.columns[name], each, groups, what, name in optional
            )
        elif name not in optional:
            is_kept &= ~np.isnan(each).reshape(len(each), -1).any(axis=1)
    rows = np.flatnonzero(is_kept)
    rows = rows[np.argsort(sequences[rows], kind="stable")]
    lengths = np.bincount(sequences[rows], minlength=len(owners))
    if not len(rows):
        raise ElmanError(f"Every row of {sheet.origin} lacks a value that the equations read.")
    if lengths.max() > _MOST_STEPS:
        raise ElmanError(
            f"A sequence has {lengths.max():,} trials, and the limit is {_MOST_STEPS:,}. Name the "
            "columns that divide the table, with `subject=` and `sequence=`."
        )

    gaps = tuple(name for name in optional if name in values and np.isnan(values[name]).any())
    timed: dict[str, NDArray[Any]] = {}
    per_sequence: dict[str, NDArray[Any]] = {}
    by_subject: dict[str, NDArray[Any]] = {}
    for name in wanted:
        tensor = program.tensors[name]
        if program.time in tensor.axes:
            arrays, chosen = timed, rows
        elif program.batch in tensor.axes:
            arrays, chosen = per_sequence, np.flatnonzero(lengths)
        else:
            arrays, chosen = by_subject, np.arange(len(subjects.values))
        if name in values:
            array = values[name][chosen]
        else:
            shape = (_size(inputs.sizes, a) for a in tensor.axes if not program.is_dynamic(a))
            array = np.full((len(chosen), *shape), inputs.constants[name])
        if name in gaps:
            arrays[presence(name)] = 1.0 * ~np.isnan(array)
            array = np.where(np.isnan(array), _stand_in(tensor), array)
        arrays[name] = array.astype(np.int32 if tensor.integer else np.float64)

    used = roles.program if is_fit else program
    sizes = {
        a: _size(inputs.sizes, a) for a in axes_in_use(used) if is_fit and not used.is_dynamic(a)
    }
    form = replace(
        form,
        columns={**form.columns, **inputs.columns},
        labels=inputs.labels,
        sizes={**inputs.sizes, **sizes},
    )
    dataset = replace(Dataset.packed(timed, lengths[lengths > 0]), per_sequence=per_sequence)
    counts = _adds_a_term(program, roles.observed if is_fit else [], dataset, gaps)
    given_rows = np.bincount(subjects.codes)
    trials = Trials(
        form,
        subjects.values,
        dataset,
        owners[lengths > 0],
        rows,
        counts,
        given_rows,
        by_subject,
        gaps,
    )
    return trials, [_summary(sheet, trials), *inputs.notes(), *_losses(sheet, trials, is_kept)]


def padded(program: Program, name: str, dataset: Dataset, steps: int) -> NDArray[Any]:
    """An input of some sequences, with its axes as declared. Its padding repeats its last step."""
    axes = program.tensors[name].axes
    if program.time in axes:
        places = np.minimum(np.arange(steps)[:, None], np.maximum(dataset.lengths - 1, 0))
        array = dataset.rows[name][dataset.starts + places]
    else:
        array = dataset.per_sequence[name]
    return np.moveaxis(array, range(len(slots := row_slots(program, name))), slots)


def row_slots(program: Program, name: str) -> list[int]:
    """Where a tensor has its time axis and its batch axis, in that order, if it has them."""
    axes = program.tensors[name].axes
    return [axes.index(axis) for axis in (program.time, program.batch) if axis in axes]


def _grouped(sheet: Sheet, form: Form) -> tuple[Labels, Integers, Form]:
    """Each row's subject, and the number of its sequence. Those of a subject are consecutive."""

    def labelled(column: str, option: str) -> Labels:
        found = sheet.labels(column)
        if (found.codes < 0).any():
            place = sheet.place(int(found.codes.argmin()), column)
            raise ElmanError(f"{place} is empty, and every trial needs its {option}.")
        return found

    subject = form.subject and sheet.require(form.subject, " for `subject=`")
    sequence = [sheet.require(name, " for `sequence=`") for name in form.sequence]
    subjects = (
        labelled(subject, "subject") if subject else Labels(np.zeros(len(sheet), np.int64), [1])
    )
    keys = subjects.codes
    for found in (labelled(column, "sequence") for column in sequence):
        keys = pd.factorize(keys * len(found.values) + found.codes)[0]
    # In the order of the subjects, and then of first appearance.
    order = np.argsort(subjects.codes, kind="stable")
    numbers = np.empty(len(sheet), np.int64)
    numbers[order] = in_turn = pd.factorize(keys[order])[0]
    if (is_back := np.diff(in_turn) < 0).any():
        warn(
            f"{sheet.place(int(order[is_back.argmax() + 1]), sequence[-1])} goes back to an "
            "earlier sequence, and is taken to continue it. If the labels start again in each "
            "session, give `sequence=` that column too."
        )
    return subjects, numbers, replace(form, subject=subject, sequence=sequence)


def _constant(
    sheet: Sheet, columns: Sequence[str], values: Reals, groups: Integers, what: str, may_lack: bool
) -> Reals:
    """The one value that each group's rows have. Some of them may leave it out."""
    flat = values.reshape(len(values), -1)
    firsts = pd.DataFrame(flat).groupby(groups).first().to_numpy()
    differs = (flat != firsts[groups]) & ~np.isnan(flat)
    lacks = np.isnan(firsts[groups]) & (not may_lack)
    for is_wrong, fault in ((differs, "changes within its"), (lacks, "is empty throughout its")):
        if is_wrong.any():
            row, column = np.argwhere(is_wrong)[0].tolist()
            raise ElmanError(
                f"{sheet.place(row, columns[column])} {fault} {what}, and its input takes one "
                f"value for each {what}. For a value in each trial, give the input the time axis."
            )
    return np.asarray(firsts.reshape(len(firsts), *values.shape[1:]))


def _size(sizes: Mapping[str, int], axis: str) -> int:
    if axis not in sizes:
        raise ElmanError(f'The axis `{axis}` has no size. Give it `size={{"{axis}": N}}`.')
    return sizes[axis]


def _stand_in(tensor: Tensor) -> float:
    """A value that an observation's distribution can give, to put where it is missing."""
    tests = [DISTRIBUTIONS[support.distribution].holds for support in tensor.supports]
    return next((v for v in (0, 1) if all(holds(np.array(v)) for holds in tests)), 0.5)


def _adds_a_term(
    program: Program, observed: Sequence[str], dataset: Dataset, gaps: Collection[str]
) -> NDArray[np.bool_]:
    """For each row. What is observed once for a sequence counts at its last trial."""
    lengths = dataset.lengths.repeat(dataset.lengths)
    steps = spans(0 * dataset.lengths, dataset.lengths)
    found = np.zeros(len(steps), bool)
    for tensor in map(program.tensors.__getitem__, observed):
        is_timed = program.time in tensor.axes
        is_present: Any = True
        if tensor.name in gaps:
            mask = dataset.feeds[presence(tensor.name)]
            is_present = (
                mask.reshape(len(mask), -1).any(axis=1).repeat(1 if is_timed else dataset.lengths)
            )
        for support in tensor.supports:
            span = (
                support.slots[tensor.axes.index(str(program.time))] if is_timed else slice(-1, None)
            )
            start, stop = (
                end + lengths * (end < 0) for end in (span.start, span.stop or _MOST_STEPS)
            )
            found |= is_present & (start <= steps) & (steps < stop)
    return found


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _summary(sheet: Sheet, trials: Trials) -> str:
    lengths = trials.dataset.lengths
    span = f"{lengths.min():,}" + f" to {lengths.max():,}" * bool(np.ptp(lengths))
    what = f"{counted(len(trials.subjects), 'subject')} and {counted(len(lengths), 'sequence')}"
    how = "".join(f"; {each}" for each in sheet.changes if each)
    return f"Read {counted(len(sheet), 'trial')} from {sheet.origin}: {what} of {span} trials{how}."


def _losses(sheet: Sheet, trials: Trials, is_kept: NDArray[np.bool_]) -> list[str]:
    notes = []
    if not is_kept.all():
        first = f"{sheet.unit} {sheet.row_names[int(is_kept.argmin())]}"
        notes.append(
            f"Skipped {np.sum(~is_kept):,} as missed trials, since they lack a value that the "
            f"equations read. The first is {first}."
        )
    for name in trials.gaps:
        if missing := int(np.sum(trials.dataset.feeds[presence(name)] == 0)):
            notes.append(f"`{name}` is missing {missing:,} times, and then adds no term.")
    return notes
