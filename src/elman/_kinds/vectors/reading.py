"""Sequences of vectors and their targets, from arrays or ragged lists."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from math import prod
from numbers import Real
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from elman._common.arrays import Reals, finite_array
from elman._common.errors import ElmanError, warn
from elman._common.missing import (
    SMALLEST_CODE,
    is_missing,
    joined,
    likely_codes,
    padding_code,
    sure_code,
    with_nan,
)
from elman._kinds.base.numeric import Scaling

Label: TypeAlias = str | int | bool

_MOST_CLASSES = 10_000
_SPREADS = 6  # within which a value is like those that a model was trained on
# Not NaN, which would turn an array of labels into one of real numbers.
_HOW_TO_MARK = "To leave such targets out, give [np.ma.masked_equal(y, {}) for y in targets]."
_HOW_TO_FILL = "Fill those values in, or cut them off: the sequences may differ in length."
_HOW_TO_KEEP = "If it is a class, give the labels as strings."


@dataclass(frozen=True)
class Inputs:
    rows: Reals  # [step, feature], one sequence after another
    lengths: NDArray[np.int64]
    are_integers: bool = False  # as they were given

    @property
    def last_rows(self) -> NDArray[np.int64]:
        return np.cumsum(self.lengths) - 1

    def take(self, chosen: NDArray[np.bool_]) -> "Inputs":
        return Inputs(self.rows[chosen.repeat(self.lengths)], self.lengths[chosen])


@dataclass(frozen=True)
class Targets:
    rows: Reals  # [step, target], and NaN at a step that has none
    per: str
    classes: tuple[Label, ...] | None  # the rows are then one-hot
    is_flat: bool  # each target was given as one number, not as a vector
    weights: Reals  # [step], and 0 at a step that has no target

    @property
    def is_known(self) -> NDArray[np.bool_]:
        return self.weights > 0

    def take(self, steps: NDArray[np.bool_]) -> "Targets":
        return replace(self, rows=self.rows[steps], weights=self.weights[steps])


def read_inputs(data: object, width: int | None = None) -> Inputs:
    """The inputs, from a list of sequences that have a vector or one number for every step."""
    items = _listed("The inputs", data)
    width = width or prod(items[0].shape[1:])
    for number, shape in enumerate(item.shape for item in items):
        if len(shape) not in (1, 2) or 0 in shape or prod(shape[1:]) != width:
            raise ElmanError(
                f"Input sequence {number} has shape {shape}, where [steps, {width}] was expected. "
                "The inputs are a list of sequences, even if there is only one."
            )
    lengths = np.array(list(map(len, items)))
    try:
        rows = finite_array("The inputs", np.concatenate([i.reshape(-1, width) for i in items]))
    except (ElmanError, TypeError):  # one at a time, to say which
        rows = np.concatenate([finite_array(f"Input sequence {n}", i) for n, i in enumerate(items)])
    rows = rows.reshape(-1, width)
    return Inputs(rows, lengths, all(item.dtype.kind in "iu" for item in items))


def check_codes(rows: Reals, what: Literal["inputs", "targets"], usual: Scaling | None) -> None:
    """Refuses a number that stands for a missing one. `usual` is a trained model's scaling."""
    for number in np.flatnonzero(np.abs(rows).max(axis=0) >= SMALLEST_CODE):
        column = rows[:, number]
        code = sure_code(column) if what == "inputs" else padding_code(column, are_labels=False)
        if code is None:
            continue
        # Among the few values of one call, an ordinary measurement can stand alone.
        if usual and abs(float(code) - usual.centre[number]) < _SPREADS * usual.spread[number]:
            continue
        remedy = _HOW_TO_FILL if what == "inputs" else _HOW_TO_MARK.format(code)
        raise ElmanError(
            f"Column {number} of the {what} holds {code}, which looks like a code for a missing "
            f"value. {remedy} If it is a measurement, use other units."
        )


def warn_of_codes(targets: Reals) -> None:
    """A number that stands apart, but may be a true one."""
    if targets.shape[1] == 1 and (codes := likely_codes(targets[:, 0])):
        warn(f"The target {codes[0]} is far from the rest. {_HOW_TO_MARK.format(codes[0])}")


def warn_of_symbols(inputs: Inputs) -> None:
    """A whole number may be a count, or the code of a symbol."""
    rows = inputs.rows
    if not inputs.are_integers or np.ptp(rows, axis=0).max() < 2 or np.abs(rows).max() < 2:
        return
    advice = "a column for each symbol"
    if rows.shape[1] == 1 and rows.min() >= 0:
        advice = f"[np.eye({int(rows.max()) + 1})[np.ravel(s)] for s in inputs]"
    warn(
        "The inputs are whole numbers, and are read as magnitudes. If they stand for symbols, "
        f"give them one-hot: {advice}. If they are magnitudes, give them as floats."
    )


def read_targets(
    data: object,
    given_weights: object,
    inputs: Inputs,
    per: str | None,
    classes: Sequence[Label] | bool | None,
) -> Targets:
    """The targets. `classes` lists their classes, says if they have any, or is None to guess."""
    values, per = _target_values(data, inputs, per)
    counts = inputs.lengths if per == "step" else np.ones_like(inputs.lengths)
    is_known = np.asarray(~is_missing(values).reshape(len(values), -1).all(axis=1))
    if not is_known.any():
        raise ElmanError("Every target is missing.")
    weights = _weights(given_weights, counts, is_known)
    is_known = weights > 0
    if classes is None:
        classes = values.ndim == 1 and _are_labels(values[is_known])
    if classes is True and values.ndim == 1:
        classes = _classes(values[is_known])
        _check_labels(values, is_known, counts, classes)
    labels = tuple(classes) if isinstance(classes, Sequence) and values.ndim == 1 else None
    known = _one_hot(values[is_known], labels) if labels else _numbers(values, is_known)
    steps = np.flatnonzero(is_known) if per == "step" else inputs.last_rows[is_known]
    rows = np.full((len(inputs.rows), known.shape[1]), np.nan)
    rows[steps] = known
    by_step = np.zeros(len(rows))
    by_step[steps] = weights[is_known]
    return Targets(rows, per, labels, values.ndim == 1, by_step)


def _target_values(data: object, inputs: Inputs, per: str | None) -> tuple[NDArray[Any], str]:
    """All the targets, one after another, and whether each is a step's or a sequence's."""
    items = _listed("The targets", data)
    lengths = inputs.lengths
    if len(items) != len(lengths):
        raise ElmanError(
            f"There are {len(items):,} targets for {len(lengths):,} input sequences. Give each "
            "sequence one target, or a sequence of them."
        )
    misfits = [n for n, item in enumerate(items) if item.shape[:1] != (lengths[n],)]
    is_alike = all(item.shape == items[0].shape and item.ndim < 2 for item in items)
    per = per or ("sequence" if misfits and is_alike else "step")
    if per == "step" and misfits:
        raise ElmanError(
            f"Sequence {misfits[0]} has {lengths[misfits[0]]} steps, but its targets have shape "
            f"{items[misfits[0]].shape}."
        )
    items = items if per == "step" else [item[None] for item in items]
    if items[0].ndim > 2 or any(item.shape[1:] != items[0].shape[1:] for item in items):
        raise ElmanError("Each target must be a number, a label or a vector, and all alike.")
    if 0 in items[0].shape:
        raise ElmanError("The targets are empty.")
    return joined(items), per


def _weights(given: object, counts: NDArray[np.int64], is_known: NDArray[np.bool_]) -> Reals:
    """Each target's weight, from one for each target or sequence. A missing one has 0."""
    if given is None:
        return is_known.astype(np.float64)
    items = _listed("The weights of the targets", given)
    if len(items) != len(counts):
        raise ElmanError(
            f"`target_weights=` has {len(items):,} entries for {len(counts):,} sequences."
        )
    for number, (item, count) in enumerate(zip(items, counts, strict=True)):
        if item.shape not in ((), (count,)):
            raise ElmanError(
                f"`target_weights=` has shape {item.shape} for sequence {number}, which needs one "
                f"number{f' or {count}' if count > 1 else ''}."
            )
    each = joined(list(map(np.broadcast_to, items, counts)))
    weights = np.where(is_known, finite_array("`target_weights=`", each, allow_nan=True), 0)
    if np.isnan(weights).any():
        raise ElmanError("`target_weights=` has no value for a target. To leave that out, give 0.")
    if not ((weights >= 0).all() and weights.any()):
        raise ElmanError("`target_weights=` must be numbers of 0 or more, and not all 0.")
    return weights


def _listed(what: str, data: Any) -> list[NDArray[Any]]:
    if isinstance(data, str | bytes | Mapping) or not isinstance(data, Iterable):
        raise ElmanError(f"{what} are an array or a list, not {type(data).__name__}.")
    try:
        items = list(map(with_nan, with_nan(data) if hasattr(data, "to_numpy") else data))
    except (TypeError, ValueError, RuntimeError) as error:
        raise ElmanError(f"{what} are not a list of arrays: {error}") from None
    if not items:
        raise ElmanError(f"{what} are empty.")
    return items


def _numbers(values: NDArray[Any], is_known: NDArray[np.bool_]) -> Reals:
    """The known targets as [target, value]."""
    rows = finite_array("The list of all targets", values, allow_nan=True)
    rows = rows.reshape(len(values), -1)[is_known]
    if np.isnan(rows).any():
        raise ElmanError("A target is partly NaN. To leave a step without one, make it all NaN.")
    return rows


def _are_labels(known: NDArray[Any]) -> bool:
    if known.dtype != object:
        return known.dtype.kind in "biuU"
    has_text = any(isinstance(value, str) for value in known)
    return has_text or all(isinstance(value, int | np.integer | np.bool_) for value in known)


def _classes(known: NDArray[Any]) -> tuple[Label, ...]:
    plain = {value.item() if isinstance(value, np.generic) else value for value in known.tolist()}
    found = sorted(plain, key=lambda value: (isinstance(value, str), value))
    if not 2 <= len(found) <= _MOST_CLASSES:
        raise ElmanError(
            f"The targets make {len(found):,} classes, and there must be 2 to {_MOST_CLASSES:,}. "
            'If they are quantities, give `readout="linear"`.'
        )
    return tuple(found)


def _check_labels(
    values: NDArray[Any],
    is_known: NDArray[np.bool_],
    counts: NDArray[np.int64],
    classes: Sequence[object],
) -> None:
    """Keeps a code for "no label" from becoming a class. `counts` has each sequence's targets."""
    if not all(isinstance(label, Real) for label in classes):
        return
    labels = np.where(is_known, values.astype(np.float64), np.nan)
    if code := padding_code(labels, are_labels=True):
        raise ElmanError(f"{_looks_like_a_code(code)} {_HOW_TO_KEEP}")
    lowest, *others = np.array(classes, np.float64)
    if len(others) < 2 or not lowest < 0 <= others[0]:
        return
    code = f"{lowest:.12g}"
    is_followed = (labels[:-1] == lowest) & (labels[1:] > lowest)
    is_followed[np.cumsum(counts)[:-1] - 1] = False
    if counts.max() > 1 and not is_followed.any():  # it only ever ends a sequence, as padding does
        raise ElmanError(f"{_looks_like_a_code(code)} {_HOW_TO_KEEP}")
    warn(f"The label {code} is read as a class. {_HOW_TO_MARK.format(code)} {_HOW_TO_KEEP}")


def _looks_like_a_code(code: str) -> str:
    return f"The target {code} looks like a code for a missing one. {_HOW_TO_MARK.format(code)}"


def _one_hot(known: NDArray[Any], classes: tuple[Label, ...]) -> Reals:
    numbers = {label: number for number, label in enumerate(classes)}
    rows = np.zeros((len(known), len(classes)))
    for row, value in zip(rows, known.tolist(), strict=True):
        if value not in numbers:
            raise ElmanError(
                f"The target {value!r} is none of the classes {list(classes[:20])}. "
                + _HOW_TO_MARK.format(repr(value))
            )
        row[numbers[value]] = 1
    return rows
