"""Steps at which a sum can be skipped: nothing reads its result, or a factor is known to be zero.

A start state of zero makes one step of each recurrent product idle, in the forward pass, the
backward pass and the weight gradient alike. A word has only a handful of steps.
"""

from collections.abc import Collection
from dataclasses import replace

from elman._compiler.graph.dependencies import prune
from elman._compiler.graph.regions import demand, hull, region, shared_element, target_region
from elman._compiler.language.algebra import ZERO, factors
from elman._compiler.language.ir import Equation, Index, Program, Read, Sizes


def with_base_steps_apart(program: Program, sizes: Sizes, outputs: Collection[str]) -> Program:
    """Splits a rule that starts before step 0, so that the rest can fuse with its neighbours."""
    equations: list[Equation] = []
    for equation in program.equations:
        step, zero = program.step(equation), Index(None)
        if (
            step
            and step.stop.base
            and not step.start.base
            and step.start.offset < 0 <= step.stop.offset
        ):
            equations.append(equation.with_range(replace(step, stop=zero)))
            equation = equation.with_range(replace(step, start=zero))
        equations.append(equation)
    return prune(replace(program, equations=tuple(equations)), sizes, outputs)


def without_idle_steps(program: Program, sizes: Sizes, outputs: Collection[str]) -> Program:
    """Drops idle steps where that costs no fusion: in weight gradients and adjoints of delays."""
    wanted = demand(program, sizes, outputs)

    def narrowed(equation: Equation) -> Equation:
        step, target = program.step(equation), equation.target
        if step is None or not equation.reduced:
            return equation
        if program.is_static(target.tensor) and starts_at_zero(program, sizes, equation):
            return equation.with_range(replace(step, start=step.start + 1))
        if not (offset := program.step_offset(equation, target)):
            return equation
        _, domain = hull(program, target.tensor, wanted[target.tensor])
        read = next(over for over in domain if over.axis == step.axis)
        start, stop = step.start, step.stop
        if start.base is None:
            start += max(0, read.start.offset - offset - start.offset)
        if stop.base is not None:
            stop += min(0, read.stop.offset - offset - stop.offset)
        return equation.with_range(replace(step, start=start, stop=stop))

    return replace(program, equations=tuple(map(narrowed, program.equations)))


def starts_at_zero(program: Program, sizes: Sizes, equation: Equation) -> bool:
    """Whether, at its first step, a sum has a factor that only zeros are ever written to."""
    step = program.step(equation)
    if step is None or step.start.base is not None or equation.combine != "sum":
        return False
    first = equation.with_range(replace(step, stop=step.start + 1))

    def is_zero(read: Read) -> bool:
        writers = (program.equations[position] for position in program.writers[read.tensor])
        touched = region(program, sizes, first, read)
        return not program.tensors[read.tensor].is_given and all(
            (writer.body, writer.combine) == (ZERO, "sum")
            or not shared_element(touched, target_region(program, sizes, writer))
            for writer in writers
        )

    return any(isinstance(part, Read) and is_zero(part) for part in factors(equation.body))
