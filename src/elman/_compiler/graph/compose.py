"""Joining programs: stacking layers, and adding a readout, a loss or an optimiser.

There is one way to do it: `instantiate` each part under a scope of its own, then `connect` them.
A user's `use` goes the same way. The names that the compiler and the trainer make hold a `/`, which
the notation forbids, so none can be a user's.
"""

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from functools import lru_cache

from elman._compiler.language.algebra import replace_reads
from elman._compiler.language.builder import fresh
from elman._compiler.language.elaborate import elaborate
from elman._compiler.language.ir import (
    NOISE_INPUTS,
    Axis,
    Const,
    Equation,
    Index,
    Program,
    Range,
    Read,
    Size,
    Tensor,
    map_equation,
    map_indices,
)
from elman._compiler.language.noise import with_own_draws


def scoped(scope: str, name: str) -> str:
    """The name of a tensor in one part of a program, such as `readout.bias`."""
    return f"{scope}.{name}" if scope else name


def derived(name: str, role: str) -> str:
    """The name of something that belongs to a tensor, such as `hidden/before`."""
    return f"{name}/{role}"


def instantiate(
    template: str | Program,
    scope: str,
    axes: Mapping[str, str | tuple[str, ...]],
    links: Mapping[str, str],
) -> Program:
    """A copy of `template`, ready to be connected to other programs.

    `axes` says what each of its axes stands for: one axis, or a tuple of any number. A template
    given as text need not declare them. `links` renames some tensors, and the rest go into `scope`.
    All copies share the seeds of noise, and each scope gets draws of its own from them.
    """
    program = _elaborated(template, tuple(axes)) if isinstance(template, str) else template
    for name in links:
        if name in program.named("input") and program.writers[name]:
            program = _with_own_copy(program, name)
    program = with_own_draws(program, scope) if scope else program
    links = {**links, **{name: name for name in NOISE_INPUTS}}
    groups = {axis: (to,) if isinstance(to, str) else to for axis, to in axes.items()}
    return renamed(_on_axes(program, groups), lambda name: links.get(name, scoped(scope, name)))


def connect(*programs: Program, summed: Collection[str] = ()) -> Program:
    """One program, in which an input of any is whatever another defines under that name.

    Two programs may define the same tensor only if it is in `summed`. Their values then add up.
    """
    axes: dict[str, Axis] = {}
    tensors: dict[str, Tensor] = {}
    defined: set[str] = set()
    for program in programs:
        for name, axis in program.axes.items():
            if axes.setdefault(name, axis).role != axis.role:
                raise ValueError(f"the axis {name} has two roles")
        for name, tensor in program.tensors.items():
            if tensors.setdefault(name, tensor).axes != tensor.axes:
                raise ValueError(f"{name} runs along both {tensors[name].axes} and {tensor.axes}")
            if tensor.kind != "input" or program.writers[name]:
                if name in defined and name not in summed:
                    raise ValueError(f"{name} is defined twice")
                defined.add(name)
                tensors[name] = tensor
    return Program(axes, tensors, tuple(e for program in programs for e in program.equations))


def supply(program: Program, name: str, source: str | float, is_shared: bool = False) -> Program:
    """Defines the input `name` as a constant, or as a copy of the tensor `source`.

    A source that `is_shared` lacks the first axis, and so is the same for every example.
    """
    element, domain = program.whole(name)
    axes, first = program.tensors[name].axes, int(is_shared)
    body = Read(source, element.indices[first:]) if isinstance(source, str) else Const(source)
    tensors = {**program.tensors, name: Tensor(name, axes)}
    if isinstance(source, str):
        tensors.setdefault(source, Tensor(source, axes[first:], "input"))
    return Program(program.axes, tensors, (Equation(element, domain, body), *program.equations))


@lru_cache(maxsize=256)
def _elaborated(template: str, axes: tuple[str, ...]) -> Program:
    roles = {"time": ": time", "batch": ": batch"}
    source = "".join(f"axis {axis}{roles.get(axis, '')};" for axis in axes) + template
    elaborated = elaborate(source)
    if elaborated.problems:
        raise ValueError(elaborated.problems[0].located(source))
    return elaborated.program


def _with_own_copy(program: Program, name: str) -> Program:
    """Moves an input's base cases to a copy, so that they stay out of what it is linked to."""
    copy = fresh(f"{name}_padded", program.tensors, program.axes)
    moved = renamed(program, lambda each: copy if each == name else each)
    return supply(replace(moved, tensors={**program.tensors, **moved.tensors}), copy, name)


def renamed(program: Program, new_name: Callable[[str], str]) -> Program:
    def under_new_name(read: Read) -> Read:
        return replace(read, tensor=new_name(read.tensor))

    return Program(
        program.axes,
        {new_name(name): replace(t, name=new_name(name)) for name, t in program.tensors.items()},
        tuple(with_accesses(equation, under_new_name) for equation in program.equations),
    )


def with_accesses(equation: Equation, change: Callable[[Read], Read]) -> Equation:
    """Changes the target and every read, lookups included."""

    def inner(index: Index) -> Index:
        if not isinstance(lookup := index.base, Read):
            return index
        lookup = replace(lookup, indices=tuple(map(inner, lookup.indices)))
        return Index(change(lookup), index.offset)

    equation = map_equation(equation, inner)
    body = replace_reads(equation.body, change)
    origin = equation.origin
    origin = replace(origin, head=change(origin.head)) if origin.head.tensor else origin
    return replace(equation, target=change(equation.target), body=body, origin=origin)


def _on_axes(program: Program, groups: Mapping[str, tuple[str, ...]]) -> Program:
    """Replaces each axis by its group, and each variable on it by one for each axis there."""
    groups = {axis: groups.get(axis, (axis,)) for axis in program.axes}

    def moved(index: Index) -> Index:
        if isinstance(lookup := index.base, Read):
            return Index(replace(lookup, indices=tuple(map(moved, lookup.indices))), index.offset)
        if not isinstance(index.base, Size) or len(groups[index.base.axis]) != 1:
            return index
        return Index(Size(groups[index.base.axis][0], index.base.of), index.offset)

    def split(over: Range) -> list[Range]:
        if len(group := groups[over.axis]) == 1:
            return [replace(over, axis=group[0])]
        if not over.is_whole:
            raise ValueError(f"{over.variable} covers only part of the axes {group}")
        return [Range.whole(derived(over.variable, str(n)), axis) for n, axis in enumerate(group)]

    def expanded(equation: Equation) -> Equation:
        ranges = {over.variable: split(over) for over in equation.domain}
        several = {
            Index(variable): [Index(over.variable) for over in found]
            for variable, found in ranges.items()
            if len(found) != 1
        }

        def spread(read: Read) -> Read:
            indices = (new for index in read.indices for new in several.get(index, [index]))
            return replace(read, indices=tuple(indices))

        domain = tuple(over for found in ranges.values() for over in found)
        return replace(with_accesses(equation, spread), domain=domain, origin=equation.origin)

    def placed(tensor: Tensor) -> Tensor:
        axes = tuple(new for old in tensor.axes for new in groups[old])
        if start := tensor.initialiser:
            formulas = tuple(map_indices(formula, moved) for formula in start.formulas)
            tensor = replace(tensor, initialiser=replace(start, formulas=formulas))
        return replace(tensor, axes=axes, index_of=tensor.index_of and groups[tensor.index_of][0])

    return Program(
        {new: replace(axis, name=new) for old, axis in program.axes.items() for new in groups[old]},
        {name: placed(tensor) for name, tensor in program.tensors.items()},
        tuple(expanded(map_equation(equation, moved)) for equation in program.equations),
    )
