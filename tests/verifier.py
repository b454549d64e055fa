"""The IR's invariants, which every pass may assume of its input and must keep in its result.

A failure is a bug in elman: mistakes in a user's source are for the audit, and a program that
has any need not verify. Nothing here depends on sizes, so bounds and cycles are not checked.
"""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress

from elman._compiler.language import ir
from elman._compiler.language.ir import Apply, Equation, Program, Read, Size
from elman._compiler.language.printer import show, show_index

_ARITY = {
    **ir.CALLS,
    "neg": 1,
    **dict.fromkeys(("+", "-", "*", "/", "^", *ir.COMPARISONS), 2),
    "if": 3,
}


def verify(program: Program) -> None:
    """Raises a ValueError that names the first broken invariant, if there is one."""
    if fault := next(_declaration_faults(program), None):
        raise ValueError(f"invalid IR: {fault}")
    combines = {equation.target.tensor: equation.combine for equation in program.equations}
    for equation in program.equations:
        fault = next(_equation_faults(program, equation), None)
        if not fault and equation.combine != combines[equation.target.tensor]:
            fault = f"the writers of `{equation.target.tensor}` mix sum and max"
        if fault:
            raise ValueError(f"invalid IR: {fault}, in\n    {_show_equation(equation)}")


def _declaration_faults(program: Program) -> Iterator[str]:
    for table in (program.axes, program.tensors):
        yield from (f"`{v.name}` is listed as `{k}`" for k, v in table.items() if k != v.name)
    roles = [axis.role for axis in program.axes.values()]
    yield from (f"there are several {r} axes" for r in ("time", "batch") if roles.count(r) > 1)
    for name, tensor in program.tensors.items():
        unknown = (axis for axis in tensor.axes if axis not in program.axes)
        yield from (f"the axis `{a}` of `{name}` is not declared" for a in unknown)
        if tensor.integer and not tensor.is_given:
            yield f"the integer tensor `{name}` is not given"


def _equation_faults(program: Program, equation: Equation) -> Iterator[str]:
    """Yields what is wrong. Stop at the first fault: each check relies on those before it."""
    axis_of = {over.variable: over.axis for over in equation.domain}
    bounds = [bound for over in equation.domain for bound in (over.start, over.stop)]
    roots = (equation.target, equation.body, *map(ir.Position, bounds))
    nodes = [node for root in roots for node in ir.walk(root)]
    bases = [index.base for node in nodes for index in ir.own_indices(node)]
    sizes = [base for base in bases if isinstance(base, Size)]

    if len(axis_of) != len(equation.domain):
        yield "a variable is bound twice"
    axes = (*axis_of.values(), *(size.axis for size in sizes))
    yield from (f"the axis `{axis}` is not declared" for axis in axes if axis not in program.axes)
    used = (*(base for base in bases if isinstance(base, str)), *(v for s in sizes for v in s.of))
    yield from (f"the variable `{name}` is not bound" for name in used if name not in axis_of)
    if any(isinstance(bound.base, str) for bound in bounds):
        yield "a range's bound is a variable"
    for size in sizes:
        if size.of and size.axis != program.time:
            yield f"`{size.axis}` is not time, so no example has a length along it"
        yield from (f"`{v}` is no batch variable" for v in size.of if axis_of[v] != program.batch)
    if equation.truncation and not program.step(equation):
        yield "a truncation needs a time variable"

    for node in nodes:
        if isinstance(node, Apply) and _ARITY.get(node.op) != len(node.args):
            yield f"there is no operation `{node.op}` of arity {len(node.args)}"
        elif isinstance(node, Read):
            yield from _access_faults(program, node, axis_of)
    lookups = [base.tensor for base in bases if isinstance(base, Read)]
    for name, uses in Counter(node.tensor for node in nodes if isinstance(node, Read)).items():
        if not program.tensors[name].integer and name in lookups:
            yield f"the real tensor `{name}` is used as an index"
        if program.tensors[name].integer and uses > lookups.count(name):
            yield f"the integer tensor `{name}` is written or used as a value"
    if program.tensors[equation.target.tensor].kind == "param":
        yield f"the parameter `{equation.target.tensor}` is written"


def _access_faults(program: Program, access: Read, axis_of: dict[str, str]) -> Iterator[str]:
    if access.tensor not in program.tensors:
        yield f"the tensor `{access.tensor}` is not declared"
    tensor = program.tensors[access.tensor]
    if len(access.indices) != len(tensor.axes):
        yield f"`{tensor.name}` has rank {len(tensor.axes)}, not {len(access.indices)}"
    for axis, index in zip(tensor.axes, access.indices, strict=True):
        if isinstance(index.base, str) and axis_of[index.base] != axis:
            yield f"`{index.base}` runs along `{axis_of[index.base]}`, but indexes `{axis}`"


def _show_equation(equation: Equation) -> str:
    body = "…"
    with suppress(KeyError, ValueError):  # the printer refuses an unknown operation
        body = show(equation.body)
    over = (f"{r.variable} in {show_index(r.start)}..{show_index(r.stop)}" for r in equation.domain)
    return f"for [{', '.join(over)}]: {show(equation.target)} {equation.combine}= {body}"
