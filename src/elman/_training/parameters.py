"""A program's parameters: their shapes, their number, and those that a pattern names."""

from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase
from math import prod
from typing import TypeAlias

from elman._common.checks import as_list
from elman._common.errors import ElmanError, suggestion
from elman._compiler.language.ir import Program, Sizes

Shapes: TypeAlias = Mapping[str, tuple[int, ...]]


def parameter_shapes(program: Program, sizes: Sizes) -> dict[str, tuple[int, ...]]:
    parameters = (program.tensors[name] for name in program.named("param"))
    return {each.name: tuple(sizes[axis] for axis in each.axes) for each in parameters}


def parameter_count(program: Program, sizes: Sizes) -> int:
    return sum(map(prod, parameter_shapes(program, sizes).values()))


def matching(option: str, patterns: object, parameters: Iterable[str]) -> tuple[str, ...]:
    """The parameters that any of `patterns` names, with `*` for any characters."""
    listed = list(map(str, as_list(patterns)))
    names = list(parameters)
    for pattern in listed:
        if not any(fnmatchcase(name, pattern) for name in names):
            hint = suggestion(pattern, names)
            raise ElmanError(f"`{option}=`: there is no parameter `{pattern}`. {hint}")
    return tuple(name for name in names if any(fnmatchcase(name, each) for each in listed))
