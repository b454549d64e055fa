"""The backward pass as a program of its own: from cotangents and saved values to gradients."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from elman._compiler.graph.compose import derived
from elman._compiler.graph.dependencies import prune
from elman._compiler.graph.differentiate import differentiate
from elman._compiler.language.algebra import apply
from elman._compiler.language.builder import Builder
from elman._compiler.language.ir import Equation, Index, Program, Read, Sizes, Tensor


def cotangent(name: str) -> str:
    return derived(name, "cotangent")


def pullback(
    program: Program, sizes: Sizes, of: Sequence[str], wrt: Sequence[str], saved: Collection[str]
) -> tuple[Program, Mapping[str, str]]:
    """The vector-Jacobian product, and the tensor that holds the gradient for each of `wrt`.

    It takes a `cotangent` for each of `of`. It takes those `saved` too, and recomputes the rest.
    """
    builder = Builder(program)
    builder.equations += program.equations
    total = builder.declare(Tensor(derived("outputs", "total"), ()))
    for name in of:
        element, domain = program.whole(name)
        weights = Tensor(cotangent(name), program.tensors[name].axes, "input")
        body = apply("*", replace(element, tensor=builder.declare(weights)), element)
        builder.equations.append(Equation(Read(total), domain, body))
    adjoints = differentiate(builder.program(), sizes, total, wrt)
    whole = adjoints.program
    taken = {name: Tensor(name, program.tensors[name].axes, "input") for name in saved}
    equations = tuple(e for e in whole.equations if e.target.tensor not in saved)
    rest = Program(whole.axes, {**whole.tensors, **taken}, equations)
    return prune(rest, sizes, adjoints.gradients.values()), adjoints.gradients


def worth_saving(program: Program, sizes: Sizes, outputs: Sequence[str]) -> tuple[str, ...]:
    """The values at each step that the backward pass reads. It computes any others again.

    An array has no room for a base case, and a maximum must equal its operand to the last bit.
    """
    plain = [
        name
        for name, writers in program.writers.items()
        if len(writers) == 1 and _fills_its_target(program, program.equations[writers[0]])
    ]
    wrt = [name for name in program.named("input", "param") if not program.tensors[name].integer]
    backward, _ = pullback(program, sizes, outputs, wrt, plain)
    return tuple(name for name in plain if name in backward.tensors)


def _fills_its_target(program: Program, equation: Equation) -> bool:
    target = equation.target
    whole = [Index(over.variable) for over in equation.kept if over.is_whole]
    is_whole = len(whole) == len(target.indices) and set(whole) == set(target.indices)
    is_sequence = {program.time, program.batch} <= set(program.tensors[target.tensor].axes)
    return is_whole and is_sequence and equation.combine == "sum"
