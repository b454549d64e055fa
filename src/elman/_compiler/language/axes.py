"""Axis inference: which axis each variable, and each slot of each `let`, runs along.

Using a variable in a slot puts both on one axis. Uses are believed in order of how hard they are
to get wrong (ranges, heads, inputs, parameters, other equations), and one that contradicts what
is already believed is reported and ignored whole, so the blame lands on the odd one out.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TypeAlias

from elman._compiler.language import syntax
from elman._compiler.language.builder import fresh
from elman._compiler.language.ir import Axis
from elman._compiler.language.names import Names
from elman._compiler.language.syntax import Element, Subscript

# An axis by name, a variable by its binder, or a slot of a `let` by name and position.
_Member: TypeAlias = str | Subscript | tuple[str, int]


@dataclass(frozen=True)
class Inferred:
    """The axes of variables and tensors. Any that are missing have been reported as errors."""

    of_variable: dict[Subscript, str]
    of_tensor: dict[str, tuple[str, ...]]


class _Classes:
    """Union-find, in which an axis is always the representative of its class."""

    def __init__(self) -> None:
        self._parents: dict[_Member, _Member] = {}

    def find(self, member: _Member) -> _Member:
        while member in self._parents:
            member = self._parents[member]
        return member

    def axis(self, member: _Member) -> str | None:
        root = self.find(member)
        return root if isinstance(root, str) else None

    def join(self, pairs: Iterable[tuple[_Member, _Member]]) -> tuple[int, str, str] | None:
        """Joins all pairs. If one would merge two axes, undoes all and returns (index, axes)."""
        joined: list[_Member] = []
        for position, pair in enumerate(pairs):
            first, second = map(self.find, pair)
            if first == second:
                continue
            if isinstance(first, str) and isinstance(second, str):
                for member in joined:
                    del self._parents[member]
                return position, first, second
            child, parent = (second, first) if isinstance(first, str) else (first, second)
            self._parents[child] = parent
            joined.append(child)
        return None


def infer_axes(file: syntax.File, names: Names) -> Inferred:
    """Infers all axes. Adds errors to `names`, and a new axis for slots indexed by numbers."""
    classes = _Classes()
    for binder in names.binders:
        bounds = [bound.name for bound in binder.bounds or () if bound.name in names.axes]
        if clash := classes.join((binder, axis) for axis in bounds if axis):
            cause = f"This range runs from `{clash[1]}` to `{clash[2]}`"
            names.report("axis-mismatch", binder.span, cause, "Keep a range on one axis.")

    def trust(read: Element) -> tuple[int, int]:
        tensor = names.declared.get(read.name)
        kind = tensor.kind if tensor else "let"
        return ("input", "param", "let").index(kind), -len(read.subscripts)

    heads = [clause.head for clause in file.clauses]
    for element in [*heads, *sorted(names.reads, key=trust)]:
        if element not in names.faulty:
            _believe(element, names, classes)
    _follow_namesakes(names, classes)
    _name_numbered_axes(heads, names, classes)

    # After another mistake, an unknown axis is most likely its consequence.
    for binder in [] if names.problems else names.binders:
        if classes.axis(binder) is None:
            name = binder.at.name
            cause = f"Nothing says which axis `{name}` runs along"
            names.report("axis-mismatch", binder.span, cause, f"Write `{name} in 0..AXIS`.")

    of_tensor = {}
    for name, rank in names.ranks.items():
        axes = [classes.axis(_slot(names, name, position)) for position in range(rank)]
        if all(axis in names.axes for axis in axes):
            of_tensor[name] = tuple(filter(None, axes))
    found = {binder: classes.axis(binder) for binder in names.binders}
    of_variable = {b: axis for b, axis in found.items() if axis and axis in names.axes}
    return Inferred(of_variable, of_tensor)


def _slot(names: Names, tensor: str, position: int) -> _Member:
    declared = names.declared.get(tensor)
    return declared.axes[position] if declared else (tensor, position)


def _believe(element: Element, names: Names, classes: _Classes) -> None:
    if (tensor := names.declared.get(element.name)) and not set(tensor.axes) <= set(names.axes):
        return
    named = [(slot, s) for slot, s in enumerate(element.subscripts) if s.at.name is not None]

    def member(subscript: Subscript) -> _Member:
        if lookup := names.lookup_of.get(subscript):
            return str(names.declared[lookup.name].index_of)
        return names.binder_of.get(subscript) or str(subscript.at.name)

    clash = classes.join((member(s), _slot(names, element.name, slot)) for slot, s in named)
    if clash:
        (slot, subscript), actual, expected = named[clash[0]], clash[1], clash[2]
        axes = [classes.axis(_slot(names, element.name, n)) for n in range(len(element.subscripts))]
        names.report(
            "axis-mismatch",
            subscript.span,
            f"`{subscript.at.name}` runs along `{actual}`, "
            f"but index {slot + 1} of `{element.name}` runs along `{expected}`",
            f"Index it as {element.name}[{', '.join(axis or '…' for axis in axes)}]: "
            "two axes differ even when their sizes agree.",
            element,
        )


def _follow_namesakes(names: Names, classes: _Classes) -> None:
    """Gives a variable with no axis the one that all other variables of its name share."""
    for binder in names.binders:
        if classes.axis(binder) is None and not binder.bounds:
            namesakes = (other for other in names.binders if other.at.name == binder.at.name)
            if len(axes := set(filter(None, map(classes.axis, namesakes)))) == 1:
                classes.join([(binder, axes.pop())])


def _name_numbered_axes(heads: list[Element], names: Names, classes: _Classes) -> None:
    """Declares axes that only numbers imply: `Y[0, h]` with `Y[1, h]`, or `d in 0..2`."""
    stops: list[tuple[_Member, str, int]] = [
        ((head.name, slot), f"{head.name}_axis{slot + 1}", subscript.at.amount + 1)
        for head in heads
        if head not in names.faulty and head.name not in names.declared
        for slot, subscript in enumerate(head.subscripts)
        if subscript.at.name is None
    ]
    stops += [
        (binder, f"{binder.at.name}_axis", binder.bounds[1].amount + binder.at.amount)
        for binder in names.binders
        if binder.bounds
    ]
    for member, name, stop in sorted(stops, key=lambda entry: -entry[2]):
        if classes.axis(member) is None and not names.problems:
            name = fresh(name, names.axes, names.ranks)
            names.axes[name] = Axis(name, default=max(stop, 1))
            classes.join([(member, name)])
