"""Masks on the state that one step hands to the next through weights, for dropout."""

from dataclasses import replace

from elman._compiler.graph.compose import derived
from elman._compiler.language.algebra import apply, factors, product
from elman._compiler.language.builder import Builder
from elman._compiler.language.ir import (
    Equation,
    Expr,
    Index,
    Program,
    Read,
    Tensor,
    substitute_read,
)


def mask_recurrence(program: Program) -> tuple[Program, dict[str, tuple[str, ...]]]:
    """Multiplies each earlier state by a mask, where a sum weighs it by a parameter.

    A state that is only carried forward, as a memory cell is, stays whole, so nothing is forgotten
    for good. Also returns the new inputs that are the masks, with their axes.
    """
    builder = Builder(program)
    masks: dict[str, tuple[str, ...]] = {}
    masked: dict[tuple[str, int, Index, Index], str] = {}

    def through_mask(equation: Equation, factor: Expr) -> Expr:
        step, summed = program.step(equation), {over.variable for over in equation.reduced}
        if not (step and isinstance(factor, Read)):
            return factor
        axes = program.tensors[factor.tensor].axes
        delay = program.step_offset(equation, factor) or 0
        if (
            delay >= 0
            or axes[:2] != (program.time, program.batch)
            or any(map(program.is_dynamic, axes[2:]))
            or summed.isdisjoint(index.base for index in factor.indices[2:])
        ):
            return factor
        key = factor.tensor, delay, step.start, step.stop
        if key not in masked:  # gates that read the same state share one copy
            element, (time, *others) = program.whole(factor.tensor)
            earlier = substitute_read(element, {time.variable: Index(time.variable, delay)})
            mask = builder.declare(Tensor(derived(factor.tensor, "mask"), axes, "input"))
            masks[mask] = axes
            masked[key] = builder.define(
                derived(factor.tensor, "masked"),
                apply("*", replace(element, tensor=mask), earlier),
                (replace(time, start=step.start, stop=time.stop + step.stop.offset), *others),
                equation.origin,
            ).tensor
        return Read(masked[key], (Index(step.variable), *factor.indices[1:]))

    for equation in program.equations:
        parts, step = factors(equation.body), program.step(equation)
        is_weighted = any(
            isinstance(part, Read) and program.tensors[part.tensor].kind == "param"
            for part in parts
        )
        if is_weighted and equation.combine == "sum" and step and step.stop.base:
            changed = [through_mask(equation, part) for part in parts]
            equation = equation if changed == parts else replace(equation, body=product(changed))
        builder.equations.append(equation)
    return builder.program(), masks
