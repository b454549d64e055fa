"""Noise, as a hash of a name, a seed and a position."""

import math
import zlib
from collections.abc import Callable, Sequence
from dataclasses import replace

from elman._compiler.language.algebra import ONE, ZERO, apply
from elman._compiler.language.ir import (
    EXAMPLE_SEEDS,
    EXAMPLE_STEPS,
    NOISE_INPUTS,
    SHARED_SEED,
    SHARED_STEPS,
    Apply,
    Const,
    Equation,
    Expr,
    Index,
    Noise,
    Program,
    Range,
    Read,
    Tensor,
    lookups,
)


def standard_draw(program: Program, name: str, ranges: Sequence[Range], is_normal: bool) -> Noise:
    """A draw for each element of the tensor `name`. Its step, if it has one, is the last key.

    An example counts by its seed and never by its place, since threads split a batch.
    """
    examples = [Index(over.variable) for over in ranges if over.axis == program.batch]
    seeds = [Read(EXAMPLE_SEEDS, (example,)) for example in examples] or [Read(SHARED_SEED)]
    others = [over for over in ranges if over.axis != program.batch]
    places = (over.variable for over in sorted(others, key=lambda r: r.axis == program.time))
    return Noise((_key(name), *map(Index, seeds), *map(Index, places)), is_normal)


def scaled(function: str, arguments: Sequence[Expr], draw: Expr) -> Expr:
    """`normal(s)`, `uniform(w)` or `uniform(a, b)`, given the standard draw."""
    match function, arguments:
        case "uniform", (width,):
            return apply("*", width, apply("-", apply("*", Const(2.0), draw), ONE))
        case "uniform", (low, high) if low != ZERO:
            return apply("+", low, apply("*", apply("-", high, low), draw))
        case _:
            return apply("*", arguments[-1], draw)


def box_muller(noise: Noise) -> Expr:
    """A normal draw in terms of two uniform ones."""
    u, v = (Noise((Index(None, n), *noise.keys), shift=noise.shift) for n in (1, 2))
    radius = apply("sqrt", apply("*", Const(-2.0), apply("log", apply("-", ONE, u))))
    return apply("*", radius, apply("cos", apply("*", Const(2 * math.pi), v)))


def with_noise_inputs(program: Program) -> Program:
    """Declares the hidden inputs that the program's noise reads."""
    reads = (read for equation in program.equations for read in lookups(equation.body))
    hidden = {
        read.tensor: Tensor(read.tensor, (str(program.batch),) * len(read.indices), "input")
        for read in reads
        if read.tensor not in program.tensors
    }
    declared = {name: replace(tensor, integer=True) for name, tensor in hidden.items()}
    return replace(program, tensors={**program.tensors, **declared})


def with_own_draws(program: Program, scope: str) -> Program:
    """The program with noise that is independent of that of its copies in other scopes."""
    return _changed(program, lambda _, noise: replace(noise, keys=(_key(scope), *noise.keys)))


def without_noise(program: Program) -> Program:
    """The program with each draw at its mean."""
    if not program.tensors.keys() & NOISE_INPUTS:
        return program
    steady = _changed(program, lambda _, noise: ZERO if noise.is_normal else Const(0.5))
    tensors = {name: t for name, t in program.tensors.items() if name not in NOISE_INPUTS}
    return replace(steady, tensors=tensors)


def continuing(program: Program) -> Program:
    """A later piece of a stream, whose noise counts its steps from the start of the stream."""

    def shifted(equation: Equation, noise: Noise) -> Noise:
        if not ((step := program.step(equation)) and noise.keys[-1].base == step.variable):
            return noise
        seed = lookups(noise)[0]
        before = replace(seed, tensor=EXAMPLE_STEPS if seed.indices else SHARED_STEPS)
        return replace(noise, shift=(Index(before),))

    return with_noise_inputs(_changed(program, shifted))


def _key(name: str) -> Index:
    return Index(None, zlib.crc32(name.encode()) >> 1)


def _changed(program: Program, change: Callable[[Equation, Noise], Expr]) -> Program:
    def changed(equation: Equation, expr: Expr) -> Expr:
        if isinstance(expr, Apply):
            return Apply(expr.op, tuple(changed(equation, arg) for arg in expr.args))
        return change(equation, expr) if isinstance(expr, Noise) else expr

    equations = (replace(e, body=changed(e, e.body)) for e in program.equations)
    return replace(program, equations=tuple(equations))
