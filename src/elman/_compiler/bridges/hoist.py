"""Moves additions out of time loops: in `input + context + bias`, `input + bias` needs no loop."""

from collections.abc import Collection
from dataclasses import replace

from elman._compiler.graph.compose import derived
from elman._compiler.graph.dependencies import edges
from elman._compiler.graph.schedule import schedule
from elman._compiler.language.algebra import terms, total
from elman._compiler.language.builder import Builder
from elman._compiler.language.ir import Apply, Equation, Expr, Program, Read, Sizes


def hoist_sums(program: Program, sizes: Sizes) -> Program:
    builder = Builder(program)

    def hoisted(expr: Expr, equation: Equation, looped: Collection[str]) -> Expr:
        known = [t for t in terms(expr) if isinstance(t, Read) and t.tensor not in looped]
        if len(known) > 1:
            name = derived(equation.target.tensor, "known")
            rest = (hoisted(t, equation, looped) for t in terms(expr) if t not in known)
            return total(
                [builder.define(name, total(known), equation.domain, equation.origin), *rest]
            )
        if isinstance(expr, Apply):
            return Apply(expr.op, tuple(hoisted(arg, equation, looped) for arg in expr.args))
        return expr

    for stage in schedule(len(program.equations), edges(program, sizes)):
        equations = [program.equations[position] for position in stage.equations]
        looped = {equation.target.tensor for equation in equations}
        for equation in equations:
            is_hoisted = stage.direction and not equation.reduced
            body = hoisted(equation.body, equation, looped) if is_hoisted else equation.body
            builder.equations.append(replace(equation, body=body))
    return builder.program()
