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
from elman._compiler.language.ir import Axis, Tensor
from elman._compiler.language.names import Names
from elman._compiler.language.syntax import Element, Subscript

# An axis by name, a variable by its binder, or a slot of a `let` by name and position.
_Member: TypeAlias = str | Subscript | tuple[str, int]


@dataclass(frozen=True)
class Inferred:
    """The axes of variables and tensors. Any that are missing have been reported as errors."""

    of_variable: dict[Subscript, str]
    of_tensor: dict[str, tuple[str, ...]]
    aliases: dict[str, str]  # a part's loose axis, and the one that a bound tensor has brought


class _Classes:
    """Union-find, in which an axis is always the representative of its class.

    A loose axis is a member like any other, until it is made firm.
    """

    def __init__(self, loose: Iterable[str]) -> None:
        self._parents: dict[_Member, _Member] = {}
        self._loose = set(loose)

    def make_firm(self, axis: str) -> None:
        """Makes a loose axis that of its class, which must have none."""
        root = self.find(axis)
        self._loose.remove(axis)
        if root != axis:
            del self._parents[axis]
            self._parents[root] = axis

    def find(self, member: _Member) -> _Member:
        while member in self._parents:
            member = self._parents[member]
        return member

    def axis(self, member: _Member) -> str | None:
        root = self.find(member)
        return root if isinstance(root, str) and root not in self._loose else None

    def join(self, pairs: Iterable[tuple[_Member, _Member]]) -> tuple[int, str, str] | None:
        """Joins all pairs. If one would merge two axes, undoes all and returns (index, axes)."""
        joined: list[_Member] = []
        for position, pair in enumerate(pairs):
            first, second = map(self.find, pair)
            if first == second:
                continue
            if (one := self.axis(first)) and (other := self.axis(second)):
                for member in joined:
                    del self._parents[member]
                return position, one, other
            child, parent = (second, first) if one else (first, second)
            self._parents[child] = parent
            joined.append(child)
        return None


def infer_axes(file: syntax.File, names: Names) -> Inferred:
    """Infers all axes. Adds errors to `names`, and a new axis for slots indexed by numbers."""
    classes = _Classes(names.loose)
    for binder in names.binders:
        bounds = [bound.name for bound in binder.bounds or () if bound.name in names.axes]
        if clash := classes.join((binder, axis) for axis in bounds if axis):
            cause = f"This range runs from `{clash[1]}` to `{clash[2]}`"
            names.report("axis-mismatch", binder.span, cause, "Keep a range on one axis.")

    def trust(read: Element) -> tuple[int, int]:
        tensor = names.declared.get(read.name)
        kind = tensor.kind if tensor and tensor.is_given else "let"
        return ("input", "param", "let").index(kind), -len(read.subscripts)

    heads = [clause.head for clause in file.clauses]
    observed = [observation.head for observation in file.observations]
    for observation in file.observations:
        for binder in observation.binders if observation.head not in names.faulty else ():
            classes.join([(binder, str(names.declared[observation.head.name].index_of))])
    for element in [*heads, *observed, *sorted(names.reads, key=trust)]:
        if element not in names.faulty:
            _believe(element, names, classes)
    for theirs, ours in names.links:
        _link(theirs, ours, names, classes)
    _follow_namesakes(names, classes)
    _follow_comparisons(names, classes)
    _name_numbered_axes(heads, names, classes)
    for axis in sorted(names.loose):
        if classes.axis(axis) is None:
            classes.make_firm(axis)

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
    aliases = {axis: str(classes.axis(axis)) for axis in names.loose if classes.axis(axis) != axis}
    return Inferred(of_variable, of_tensor, aliases)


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


def _link(theirs: Tensor, ours: syntax.Name, names: Names, classes: _Classes) -> None:
    """Puts a part's tensor on the axes of the one that it is bound to."""
    pairs = [(_slot(names, ours.name, slot), axis) for slot, axis in enumerate(theirs.axes)]
    if theirs.index_of:
        pairs.append((str(names.declared[ours.name].index_of), theirs.index_of))
    # Whether an axis is time or batch is settled in the part, which has been checked with it so.
    for member, axis in pairs:
        found = names.axes.get(classes.axis(member) or "")
        if found and found.role and axis in names.loose:
            cause = f"`{ours.name}` runs along `{found.name}` where `{theirs.name}` cannot"
            names.report("axis-mismatch", ours.span, cause, "Put its indices in the part's order.")
            return
    if clash := classes.join(pairs):
        cause = (
            f"`{ours.name}` runs along `{clash[1]}` where `{theirs.name}` runs along `{clash[2]}`"
        )
        fix = "Bind tensors whose axes agree: two axes differ even when their sizes are equal."
        names.report("axis-mismatch", ours.span, cause, fix)


def _follow_comparisons(names: Names, classes: _Classes) -> None:
    """In `a == choice[t, b]`, gives a variable with no axis the one that the input indexes."""
    for binder, other in names.compared:
        tensor = names.declared.get(other.name)
        if classes.axis(binder) is None and not binder.bounds and tensor and tensor.index_of:
            classes.join([(binder, tensor.index_of)])
            _follow_namesakes(names, classes)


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
