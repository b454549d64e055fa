"""A loss as a sum over shares of its batch, so that each thread can compute one share.

Suppose that the loss is affine in its sums over the batch: a · S + c, where c may be a penalty on
the weights. A share computes (a · n · Sᵢ + c) / n from its own sum Sᵢ, and the n shares add up.
"""

from collections.abc import Collection
from dataclasses import replace

from elman._compiler.graph.dependencies import reachable, tensor_readers
from elman._compiler.graph.examples import picks_examples
from elman._compiler.graph.lengths import with_size_as_input
from elman._compiler.language.algebra import apply
from elman._compiler.language.ir import (
    Apply,
    Equation,
    Expr,
    Index,
    Program,
    Read,
    Tensor,
    walk,
)


def in_shares(program: Program, loss: str, shares: str, batch_size: str) -> Program | None:
    """The program for one share, or None if the loss is no such sum.

    It has two new inputs: the number of `shares`, and the whole `batch_size`.
    """
    pooling = [e for e in program.equations if any(r.axis == program.batch for r in e.reduced)]
    pooled = reachable((e.target.tensor for e in pooling), tensor_readers(program))
    if picks_examples(program) or not all(
        _is_separable(program, e, pooled) for e in program.equations
    ):
        return None

    def share_of(equation: Equation) -> Equation:
        is_loss = equation.target.tensor == loss
        if is_loss == (equation in pooling):  # for a loss that is itself the sum, the two cancel
            return equation
        return replace(equation, body=apply("/" if is_loss else "*", equation.body, Read(shares)))

    tensors = {**program.tensors, shares: Tensor(shares, (), "input")}
    equations = tuple(map(share_of, program.equations))
    return with_size_as_input(Program(program.axes, tensors, equations), program.batch, batch_size)


def _is_separable(program: Program, equation: Equation, pooled: Collection[str]) -> bool:
    """Whether an equation keeps to one example, adds examples up, or is affine in such sums."""
    if equation.target.tensor in pooled and equation.combine != "sum":
        return False
    if not (examples := [over for over in equation.domain if over.axis == program.batch]):
        picks = any(program.indices_on(program.batch, access) for access in equation.accesses)
        return not picks and _is_affine(equation.body, pooled)
    own = Index(examples[0].variable)
    indices = (i for access in equation.accesses for i in program.indices_on(program.batch, access))
    return (
        len(examples) == 1
        and examples[0].is_whole
        and all(index == own for index in indices)
        and all(index.base != own.base for index in equation.positions)
        and not _reads(equation.body, pooled)
    )


def _is_affine(expr: Expr, pooled: Collection[str]) -> bool:
    if not isinstance(expr, Apply) or not _reads(expr, pooled):
        return True
    varying = [n for n, arg in enumerate(expr.args) if _reads(arg, pooled)]
    linear_in = {"*": ([0], [1]), "/": ([0],), "if": ([1], [2], [1, 2])}
    is_linear = expr.op in ("+", "-", "neg") or varying in linear_in.get(expr.op, ())
    return is_linear and all(_is_affine(arg, pooled) for arg in expr.args)


def _reads(expr: Expr, names: Collection[str]) -> bool:
    return any(isinstance(node, Read) and node.tensor in names for node in walk(expr))
