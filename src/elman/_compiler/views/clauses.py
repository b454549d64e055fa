"""The dependency graph in the user's terms: clauses, and what each reads through which weights.

The tensors that elaboration made up, and the `let`s of blocks, count as part of their clause.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from elman._compiler.language.algebra import factors, replace_reads
from elman._compiler.language.ir import Apply, Equation, Expr, Program, Range, Read, lookups
from elman._compiler.language.printer import show


@dataclass(frozen=True)
class Link:
    """A clause reads `source`, times the weights in `via`, at each point of `domain`."""

    source: Read
    via: tuple[Read, ...]
    domain: tuple[Range, ...]


@dataclass(frozen=True)
class Clause:
    equation: Equation  # the one that writes the user's tensor
    parts: tuple[Equation, ...]  # every equation of the clause, including that one
    links: tuple[Link, ...]

    @property
    def head(self) -> Read:
        return self.equation.target

    def edge(self, link: Link) -> str:
        via = f" via {' * '.join(map(show, link.via))}" if link.via else ""
        return f"{show(self.head)} <- {show(link.source)}{via}"


def clauses(program: Program) -> list[Clause]:
    found, parts = [], []
    for equation in program.equations:  # a clause's own equation follows those lifted out of it
        parts.append(equation)
        if not is_inner(program, equation.target.tensor):
            links = (
                Link(source, via, part.domain)
                for part in parts
                for source, via in (*_products(program, part.body), *_lookups(program, part))
                if not is_inner(program, source.tensor)
            )
            unique = {(link.source, link.via): link for link in links}
            found.append(Clause(equation, tuple(parts), tuple(unique.values())))
            parts = []
    return found


def label(program: Program, equation: Equation) -> str:
    """A label for an equation: its name or, if the user gave it none, its right-hand side."""
    kind = program.tensors[equation.target.tensor].kind
    if kind == "local" and equation.reduced:
        return f"{equation.target.tensor} = {as_written(program, equation)}"
    return as_written(program, equation) if kind == "temporary" else show(equation.target)


def as_written(program: Program, equation: Equation) -> str:
    """The right-hand side, with `…` for each reduction that was lifted out of it."""

    def spelled(read: Read) -> Read:
        kind = program.tensors[read.tensor].kind
        return Read("…") if kind == "temporary" else Read(read.tensor) if kind == "local" else read

    body = show(replace_reads(equation.body, spelled))
    over = ", ".join(r.variable for r in equation.reduced)
    return f"{equation.combine}[{over}]({body})" if over else body


def is_inner(program: Program, tensor: str) -> bool:
    return program.tensors[tensor].kind in ("local", "temporary")


def _lookups(program: Program, part: Equation) -> list[tuple[Read, tuple[Read, ...]]]:
    return [(read, ()) for read in lookups(part.body) if program.tensors[read.tensor].index_of]


def _products(program: Program, expr: Expr) -> Iterator[tuple[Read, tuple[Read, ...]]]:
    parts = factors(expr)
    reads = [
        part for part in parts if isinstance(part, Read) and not is_inner(program, part.tensor)
    ]
    weights = tuple(read for read in reads if program.is_static(read.tensor))
    data = [read for read in reads if read not in weights]
    yield from ((read, weights) for read in data)
    yield from ((weight, ()) for weight in weights if not data)
    for part in parts:
        if isinstance(part, Apply):
            for arg in part.args:
                yield from _products(program, arg)
