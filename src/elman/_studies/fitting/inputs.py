"""A network's inputs from the columns of a table: their values in each row, and the axes' sizes."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count, takewhile
from math import prod
from typing import Any

import numpy as np

from elman._common.arrays import Reals, Weights
from elman._common.checks import as_list
from elman._common.errors import ElmanError, suggestion, warn
from elman._compiler.language.distributions import DISTRIBUTIONS
from elman._compiler.language.ir import Sizes, Tensor
from elman._compiler.network.network import Network
from elman._compiler.runtime.arguments import check_shapes
from elman._studies.fitting.roles import element_names
from elman._studies.fitting.sheet import Labels, Sheet, in_order, plain_label

_SHOWN_LABELS = 12


@dataclass(frozen=True)
class Form:
    """How a table holds a network's data. A fit remembers it, to read or to write another."""

    subject: str | None = None
    sequence: Sequence[str] = ()
    columns: Mapping[str, Sequence[str]] = field(default_factory=dict)  # by the name of the input
    labels: Mapping[str, Sequence[Any]] = field(default_factory=dict)  # of each position
    sizes: Sizes = field(default_factory=dict)

    @staticmethod
    def of(network: Network, subject: Any, sequence: Any, columns: Any, size: Any) -> "Form":
        """From a caller's arguments."""
        program = network.sound_program()
        if not isinstance(columns, Mapping | None):
            raise ElmanError('`columns=` maps inputs to columns, as in {"choice": "key"}.')
        if not isinstance(size, Mapping | None):
            raise ElmanError('`size=` maps axes to sizes, as in {"unit": 4}.')
        for name in (columns or {}).keys() - set(inputs := program.named("input")):
            hint = suggestion(str(name), inputs)
            raise ElmanError(f"`columns=`: {network.name} has no input `{name}`. {hint}")
        network.axis_sizes(size or {})  # refuses an unknown axis, and a size that is not a count
        shapes = {name: values.shape for name, values in network.weights.items()}
        sizes = check_shapes(program, shapes, {axis: int(n) for axis, n in (size or {}).items()})
        defaults = {name: axis.default for name, axis in program.axes.items() if axis.default}
        return Form(
            None if subject is None else str(subject),
            () if sequence is None else list(map(str, as_list(sequence))),
            {name: list(map(str, as_list(listed))) for name, listed in (columns or {}).items()},
            sizes={a: n for a, n in {**defaults, **sizes}.items() if not program.is_dynamic(a)},
        )


class Inputs:
    """The `wanted` inputs. One that has no column keeps the network's own array, or its default."""

    def __init__(self, network: Network, wanted: Collection[str], sheet: Sheet, form: Form) -> None:
        self._program = program = network.program
        self._sheet = sheet
        self.sizes = dict(form.sizes)
        self.labels = dict(form.labels)
        self.columns: dict[str, list[str]] = {}
        self.values: dict[str, Reals] = {}  # [row, …], with NaN for what is missing
        self.constants: Weights = {}
        carried = network.weights
        for tensor in (program.tensors[name] for name in wanted):
            name = tensor.name
            fallback = carried.get(name, tensor.initialiser and tensor.initialiser.value)
            has_column = name in form.columns or sheet.find(name) or sheet.find(f"{name}_0")
            if fallback is None or has_column:
                self.columns[name] = self._columns_of(tensor, form.columns.get(name))
            elif name in carried and not program.is_static(name):
                raise ElmanError(f"`{name}` varies by step or by sequence, so give it a column.")
            else:
                self.constants = {**self.constants, name: np.asarray(fallback, np.float64)}
        tensors = [program.tensors[name] for name in self.columns]
        found = {
            t.name: list(map(sheet.labels, self.columns[t.name])) for t in tensors if t.integer
        }
        for name in [name for name in found if name not in self.labels]:
            self.labels[name] = self._labels_of(name, found)
        for tensor in tensors:
            name, columns = tensor.name, self.columns[tensor.name]
            if tensor.integer:
                each = [
                    self._positions(tensor, *pair)
                    for pair in zip(columns, found[name], strict=True)
                ]
            else:
                each = [self._numbers(tensor, column) for column in columns]
            shape = [self.sizes[axis] for axis in tensor.axes if not program.is_dynamic(axis)]
            self.values[name] = np.stack(each, axis=1).reshape(len(sheet), *shape)

    def notes(self) -> list[str]:
        """A line for each input, on where it came from."""
        lines = []
        for name, columns in self.columns.items():
            line = f"  {name}: column{'s' * (len(columns) > 1)} {', '.join(columns)}"
            if labels := list(self.labels.get(name, ())):
                shown = (f"{label} as {n}" for n, label in enumerate(labels[:_SHOWN_LABELS]))
                line += f", with {', '.join(shown)}" + ", …" * (len(labels) > _SHOWN_LABELS)
            lines.append(line)
        own = (name for name in self.constants if "." not in name)  # and not a part's
        return [*lines, *(f"  {name}: no column, so the network's own value" for name in own)]

    def _columns_of(self, tensor: Tensor, given: Sequence[str] | None) -> list[str]:
        program, sheet, name = self._program, self._sheet, tensor.name
        dynamic = list(filter(program.is_dynamic, tensor.axes))
        if dynamic == [program.time] or len(set(dynamic)) < len(dynamic):
            raise ElmanError(
                f"`{name}` cannot be read from a table. Give it the batch axis, once, and the time "
                "axis at most once."
            )
        axes = [axis for axis in tensor.axes if axis not in dynamic]
        if len(axes) == 1:
            listed = given or list(takewhile(sheet.find, (f"{name}_{n}" for n in count())))
            self.sizes.setdefault(axes[0], len(listed) or 1)
        if unsized := [axis for axis in axes if axis not in self.sizes]:
            raise ElmanError(
                f'`{name}` needs a size for its axis. Give `size={{"{unsized[0]}": N}}`.'
            )
        shape = tuple(self.sizes[axis] for axis in axes)
        names = element_names(name, shape) if given is None else given
        if len(names) != prod(shape) or (len(axes) == 1 and len(listed) > len(names)):
            raise ElmanError(
                f"`{name}` takes {prod(shape)} column{'s' * (prod(shape) > 1)}, and there are "
                f"{len(listed if len(axes) == 1 else names)}. Name them with `columns=`, or change "
                "the size of its axis."
            )
        remedy = " To read it from another, give `columns=`." * (given is None)
        return [sheet.require(each, f" for the input `{name}`", remedy) for each in names]

    def _labels_of(self, name: str, found: Mapping[str, Sequence[Labels]]) -> list[Any]:
        """The label of each position on the axis that an integer input indexes."""
        tensors = self._program.tensors
        axis = str(tensors[name].index_of)
        own = {label for each in found[name] for label in each.values}
        # Columns that name the same things, as the options shown and the one chosen do, must agree.
        alike = (each.values for n in found if tensors[n].index_of == axis for each in found[n])
        pooled = own.union(*(values for values in alike if own.intersection(values)))
        labels = in_order(
            sorted(pooled if len(pooled) <= self.sizes.get(axis, len(pooled)) else own, key=str)
        )
        size = self.sizes.setdefault(axis, max(len(labels), 1))
        if len(labels) > size:
            raise self._too_many(name, labels, size, found[name])
        if len(labels) in (0, size):
            return labels
        categories = getattr(self._sheet.frame[self.columns[name][0]].dtype, "categories", ())
        wholes = [list(range(first, first + size)) for first in (0, 1)]
        ways = [way for way in wholes if set(labels) <= set(way)]
        if len(categories) == size or len(ways) == 1:
            return (
                in_order(list(map(plain_label, categories))) if len(categories) == size else ways[0]
            )
        warn(
            f"`{name}` has {size} positions, and {self._sheet.origin} has labels for only "
            f"{len(labels)}. They are taken for the first: {', '.join(map(str, labels))}."
        )
        return labels

    def _too_many(
        self, name: str, labels: Sequence[Any], size: int, found: Sequence[Labels]
    ) -> ElmanError:
        """It names the first row of the rarest label, which is most likely the stray one."""
        rarest = [
            (
                int(np.sum(each.codes == code)),
                int(np.argmax(each.codes == code)),
                column,
                str(label),
            )
            for column, each in zip(self.columns[name], found, strict=True)
            for code, label in enumerate(each.values)
        ]
        _, row, column, label = min(rarest, key=lambda each: (each[0], -each[1]))
        listed = ", ".join(map(str, labels[:_SHOWN_LABELS])) + ", …" * (len(labels) > _SHOWN_LABELS)
        return ElmanError(
            f"{self._sheet.place(row, column)}: `{label[:40]}` is a label too many. `{name}` has "
            f"{size} positions, and there are {len(labels)} labels: {listed}. If it means a missed "
            f'trial, give `na_values="{label[:40]}"`.'
        )

    def _positions(self, tensor: Tensor, column: str, found: Labels) -> Reals:
        labels = list(self.labels[tensor.name])
        for code, label in enumerate(found.values):
            if label not in labels:
                place = self._sheet.place(int(np.argmax(found.codes == code)), column)
                raise ElmanError(
                    f"{place}: `{label!s:.40}` is no label of `{tensor.name}`. "
                    f"{suggestion(str(label), map(str, labels))}"
                )
        return np.asarray(np.array([*map(labels.index, found.values), np.nan])[found.codes])

    def _numbers(self, tensor: Tensor, column: str) -> Reals:
        values = self._sheet.numbers(column)
        element = self.columns[tensor.name].index(column)
        axes = [a for a in tensor.axes if not self._program.is_dynamic(a)]
        place = dict(
            zip(axes, np.unravel_index(element, [self.sizes[a] for a in axes]), strict=True)
        )
        for support in tensor.supports:
            slots = dict(zip(tensor.axes, support.slots, strict=True))
            if all(place[axis] in range(self.sizes[axis])[slots[axis]] for axis in axes):
                distribution = DISTRIBUTIONS[support.distribution]
                if (is_wrong := ~(distribution.holds(values) | np.isnan(values))).any():
                    row = int(is_wrong.argmax())
                    raise ElmanError(
                        f"{self._sheet.place(row, column)} is {values[row]:g}, but "
                        f"`{support.distribution}` gives only {distribution.values}.\n"
                        f"{support.excerpt}"
                    )
        return values
