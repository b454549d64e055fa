"""Sequences of vectors and their targets, from arrays or ragged lists."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from math import prod
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from elman._common.arrays import Reals, finite_array
from elman._common.errors import ElmanError

Label: TypeAlias = str | int | bool

_MOST_CLASSES = 10_000


@dataclass(frozen=True)
class Inputs:
    rows: Reals  # [step, feature], one sequence after another
    lengths: NDArray[np.int64]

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
    return Inputs(rows.reshape(-1, width), lengths)


def read_targets(
    data: object, inputs: Inputs, per: str | None, classes: Sequence[Label] | bool | None
) -> Targets:
    """The targets. `classes` lists their classes, says if they have any, or is None to guess."""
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
    values = np.concatenate(items)
    if classes is None:
        classes = values.ndim == 1 and (values.dtype.kind in "biuU" or _has_text(values))
    if classes and values.ndim == 1:
        known = _classes(values) if classes is True else tuple(classes)
        return _placed(_one_hot(values, known), inputs, per, known, is_flat=True)
    rows = finite_array("The list of all targets", values, allow_nan=True).reshape(len(values), -1)
    if (np.isnan(rows) != np.isnan(rows[:, :1])).any():
        raise ElmanError("A target is partly NaN. To leave a step without one, make it all NaN.")
    return _placed(rows, inputs, per, None, is_flat=values.ndim == 1)


def weighted(targets: Targets, inputs: Inputs, given: object) -> Targets:
    """The targets with the caller's weights: one for each target, or for each sequence."""
    if given is None:
        return targets
    items = _listed("The weights of the targets", given)
    lengths = inputs.lengths
    if len(items) != len(lengths):
        counts = f"{len(items):,} entries for {len(lengths):,} sequences"
        raise ElmanError(f"`target_weights=` has {counts}.")
    for number, (item, steps) in enumerate(zip(items, lengths, strict=True)):
        count = steps if targets.per == "step" else 1
        if item.shape not in ((), (count,)):
            raise ElmanError(
                f"`target_weights=` has shape {item.shape} for sequence {number}, which needs one "
                f"number{f' or {count}' if count > 1 else ''}."
            )
    each = np.concatenate(list(map(np.broadcast_to, items, lengths)))
    weights = np.where(targets.is_known, finite_array("`target_weights=`", each, allow_nan=True), 0)
    if not ((weights >= 0).all() and weights.any()):
        raise ElmanError("`target_weights=` must be numbers of 0 or more, and not all 0.")
    rows = np.where(weights[:, None] > 0, targets.rows, np.nan)
    return replace(targets, rows=rows, weights=weights)


def _listed(what: str, data: Any) -> list[NDArray[Any]]:
    if isinstance(data, str | bytes | Mapping) or not isinstance(data, Iterable):
        raise ElmanError(f"{what} are an array or a list, not {type(data).__name__}.")
    try:
        items = list(map(np.asarray, data.to_numpy() if hasattr(data, "to_numpy") else data))
    except (TypeError, ValueError, RuntimeError) as error:
        raise ElmanError(f"{what} are not a list of arrays: {error}") from None
    if not items:
        raise ElmanError(f"{what} are empty.")
    return items


def _has_text(values: NDArray[Any]) -> bool:
    return values.dtype == object and any(isinstance(value, str) for value in values)


def _is_label(value: object) -> bool:
    return value is not None and value == value  # NaN is none


def _classes(values: NDArray[Any]) -> tuple[Label, ...]:
    found = sorted(set(filter(_is_label, values.tolist())), key=lambda v: (isinstance(v, str), v))
    if not 2 <= len(found) <= _MOST_CLASSES:
        raise ElmanError(
            f"The targets make {len(found):,} classes, and there must be 2 to {_MOST_CLASSES:,}. "
            'If they are quantities, give `readout="linear"`.'
        )
    return tuple(found)


def _one_hot(values: NDArray[Any], classes: tuple[Label, ...]) -> Reals:
    numbers = {c: n for n, c in enumerate(classes)}
    rows = np.zeros((len(values), len(classes)))
    for row, value in zip(rows, values.tolist(), strict=True):
        if value in numbers:
            row[numbers[value]] = 1
        elif _is_label(value):
            raise ElmanError(f"The target {value!r} is none of the classes {list(classes[:20])}.")
        else:
            row[:] = np.nan
    return rows


def _placed(
    rows: Reals, inputs: Inputs, per: str, classes: tuple[Label, ...] | None, is_flat: bool
) -> Targets:
    """The targets, each at its step."""
    if np.isnan(rows[:, 0]).all():
        raise ElmanError("Every target is missing.")
    placed = rows
    if per == "sequence":
        placed = np.full((len(inputs.rows), rows.shape[1]), np.nan)
        placed[inputs.last_rows] = rows
    return Targets(placed, per, classes, is_flat, np.where(np.isnan(placed[:, 0]), 0.0, 1.0))
