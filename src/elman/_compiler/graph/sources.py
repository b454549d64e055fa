"""Replacing an input by something cheaper than an array of real numbers."""

from dataclasses import replace

from elman._compiler.language.algebra import apply, factors, product
from elman._compiler.language.ir import (
    Equation,
    Index,
    Noise,
    Position,
    Program,
    Range,
    Read,
    Tensor,
    substitute,
    substitute_read,
)


def from_symbols(program: Program, name: str, symbols: str) -> Program:
    """Makes the input `name` one-hot: its last index equals the new integer input `symbols`.

    A product with it then needs no loop over that index. `sum[i](W[h, i] * X[t, b, i])` becomes
    the lookup `W[h, symbols[t, b]]`, and its adjoint a scatter. Run this after differentiating.
    """
    if name not in program.tensors:
        return program
    element, domain = program.whole(name)
    chosen = Index(Read(symbols, element.indices[:-1]))
    is_chosen = apply("==", Position(chosen), Position(element.indices[-1]))
    one_hot = Equation(element, domain, is_chosen)
    equations = program.equations
    if not program.writers[name]:  # no base case, so every element that is read is one-hot
        equations = tuple(_with_lookup(equation, name, symbols) for equation in equations)
    source = Tensor(symbols, program.tensors[name].axes[:-1], "input", integer=True)
    return _computed(program, name, source, (one_hot, *equations))


def from_table(program: Program, name: str, table: str, choice: str) -> Program:
    """Makes the input `name[…, i]` the row of `table[s, i]` that is picked by `choice[…, s]`."""
    element, domain = program.whole(name)
    *place, column = element.indices
    rows, row = program.tensors[table].axes[0], Index("s")
    body = apply("*", Read(table, (row, column)), Read(choice, (*place, row)))
    picked = Equation(element, (*domain, Range.whole("s", rows)), body)
    source = Tensor(choice, (*program.tensors[name].axes[:-1], rows), "input")
    return _computed(program, name, source, (picked, *program.equations))


def from_noise(program: Program, name: str, seeds: str, stream: int) -> Program:
    """Makes the input `name` uniform noise: a hash of each example's seed and of the position."""
    element, domain = program.whole(name)
    (example,) = program.indices_on(program.batch, element)
    place = (index for index in element.indices if index != example)
    noise = Noise((Index(Read(seeds, (example,))), Index(None, stream), *place))
    source = Tensor(seeds, (str(program.batch),), "input", integer=True)
    return _computed(program, name, source, (Equation(element, domain, noise), *program.equations))


def _computed(
    program: Program, name: str, source: Tensor, equations: tuple[Equation, ...]
) -> Program:
    changed = {name: Tensor(name, program.tensors[name].axes), source.name: source}
    return Program(program.axes, {**program.tensors, **changed}, equations)


def _with_lookup(equation: Equation, name: str, symbols: str) -> Equation:
    parts = factors(equation.body)
    for part in parts if equation.combine == "sum" else ():
        if not isinstance(part, Read) or part.tensor != name:
            continue
        *place, last = part.indices
        if isinstance(last.base, str) and equation.range_of(last.base).is_whole:
            parts.remove(part)
            values = {last.base: Index(Read(symbols, tuple(place)))}
            return replace(
                equation,
                target=substitute_read(equation.target, values),
                domain=tuple(over for over in equation.domain if over.variable != last.base),
                body=substitute(product(parts), values),
            )
    return equation
