"""IR to notation. A program that came from source text prints as text that means the same.

Later stages also hold what users cannot write: equations that add to one element, and a lookup in
a target.
"""

from collections.abc import Container, Iterator, Mapping
from math import isfinite

from elman._compiler.language.ir import (
    CALLS,
    COMPARISONS,
    NOISE_INPUTS,
    UNBOUNDED,
    Apply,
    Axis,
    Const,
    Equation,
    Expr,
    Index,
    Noise,
    Position,
    Program,
    Range,
    Read,
    Size,
    Tensor,
)

_PRECEDENCE = {**dict.fromkeys(COMPARISONS, 1), "+": 2, "-": 2, "*": 3, "/": 3, "neg": 4}
_POWER = 5


def show_program(program: Program, comments: Mapping[int, str] | None = None) -> str:
    """The program as source text. `comments` maps an equation's position to a line above it."""
    given = [t for t in program.tensors.values() if t.is_given and t.name not in NOISE_INPUTS]
    placed = {tensor.name for tensor in given}  # tensors whose axes a reader knows by now
    clauses = []
    for position, equation in enumerate(program.equations):
        if comments and position in comments:
            clauses.append(("\n" if position else "") + f"// {comments[position]}")
        clauses.append(_show_equation(program, equation, placed))
        if all(isinstance(index.base, str) for index in equation.target.indices):
            placed.add(equation.target.tensor)
    sections = (map(_show_axis, program.axes.values()), map(_show_declaration, given), clauses)
    return "\n\n".join(filter(None, map("\n".join, sections))) + "\n"


def _show_equation(program: Program, equation: Equation, placed: Container[str]) -> str:
    accesses = [a for a in equation.accesses if a.tensor in placed]
    inferable = {index.base for access in accesses for index in access.indices}
    if len(program.writers[equation.target.tensor]) > 1 and (step := program.step(equation)):
        inferable.discard(step.variable)  # beside a base case, a rule reads better with its range

    def binder(over: Range, offset: int = 0) -> str:
        name = show_index(Index(over.variable, offset))
        if over.is_whole and over.variable in inferable:
            return name
        return f"{name} in {show_index(over.start)}..{show_index(over.stop)}"

    def subscripts() -> Iterator[str]:
        for index in equation.target.indices:
            if isinstance(index.base, str):
                yield binder(equation.range_of(index.base), index.offset)
            else:
                yield show_index(index)

    head = equation.target.tensor
    if equation.target.indices:
        head += f"[{', '.join(subscripts())}]"
    body = show(equation.body)
    if equation.reduced:
        body = f"{equation.combine}[{', '.join(map(binder, equation.reduced))}]({body})"
    text = f"let {head} = {body};"
    if equation.truncation:
        text += f"  // only within chunks of {equation.truncation.length} steps"
    return f"mixes batch {text}" if equation.origin.mixes_batch else text


def show(expr: Expr, context: int = 0) -> str:
    """`expr` as text, in parentheses if its precedence is lower than `context`."""
    match expr:
        case Const(value):
            return f"({value!r})" if context == _POWER and repr(value)[0] == "-" else repr(value)
        case Position(index):
            return f"({show_index(index)})" if index.base and index.offset else show_index(index)
        case Noise(is_normal=is_normal):
            return "normal(1.0)" if is_normal else "uniform(0.0, 1.0)"
        case Read(tensor, ()):
            return tensor
        case Read(tensor, indices, transposed=True):
            return show(Read(f"transposed({tensor})", (*indices[:-2], indices[-1], indices[-2])))
        case Read(tensor, indices):
            return f"{tensor}[{', '.join(map(show_index, indices))}]"
        case Apply("if", (condition, first, second)):
            return f"if {show(condition)} {{ {show(first)} }} else {{ {show(second)} }}"
        case Apply(op, args) if op in CALLS:
            return f"{op}({', '.join(map(show, args))})"
        case Apply("neg" | "^") if context == _POWER:
            return f"({show(expr)})"
        case Apply("neg", (operand,)):
            return f"-{show(operand, _PRECEDENCE['neg'])}"
        case Apply("^", (base, exponent)):
            return f"{show(base, _POWER)} ^ {show(exponent, _PRECEDENCE['neg'])}"
        case Apply(op, (left, right)):
            level = _PRECEDENCE[op]
            text = f"{show(left, level + (op in COMPARISONS))} {op} {show(right, level + 1)}"
            return text if level >= context else f"({text})"
    raise ValueError(f"cannot print {expr}")


def show_index(index: Index) -> str:
    match index.base:
        case None:
            return str(index.offset)
        case Size(name) | str(name):
            base = name
        case Read() as lookup:
            base = show(lookup)
    return f"{base} {'+-'[index.offset < 0]} {abs(index.offset)}" if index.offset else base


def _show_axis(axis: Axis) -> str:
    role = f": {axis.role}" if axis.role else ""
    return f"axis {axis.name}{role}{f' = {axis.default}' if axis.default else ''};"


def _show_declaration(tensor: Tensor) -> str:
    directions = tensor.directions or [""] * len(tensor.axes)
    if tensor.kind == "param" and not tensor.directions and len({*tensor.axes}) < len(tensor.axes):
        directions = ["out", *["in"] * len(tensor.axes[1:])]  # a `use` has joined two of its axes
    slots = [f"{d} {axis}".strip() for d, axis in zip(directions, tensor.axes, strict=True)]
    text = f"{tensor.kind} {tensor.name}" + (f"[{', '.join(slots)}]" if slots else "")
    if tensor.index_of:
        text += f": {tensor.index_of}"
    if tensor.bounds != UNBOUNDED:
        text += " in " + "..".join(repr(end) if isfinite(end) else "" for end in tensor.bounds)
    if start := tensor.initialiser:
        arguments = ", ".join(map(show, start.formulas or [Const(start.value)]))
        plain = {"constant": arguments, "orthogonal": "orthogonal"}
        text += f" = {plain.get(start.rule, f'{start.rule}({arguments})')}"
    return text + ";"
