"""Masks on the state that one step hands to the next through weights, for dropout."""

from dataclasses import replace

from elman._compiler.graph.compose import derived
from elman._compiler.graph.dependencies import reachable, tensor_readers
from elman._compiler.language.algebra import apply, factors, product
from elman._compiler.language.builder import Builder
from elman._compiler.language.ir import (
    Equation,
    Expr,
    Index,
    Program,
    Range,
    Read,
    Tensor,
    substitute_read,
    walk,
)


def mask_recurrence(program: Program) -> tuple[Program, dict[str, tuple[str, ...]]]:
    """Multiplies each earlier state by a mask, where a sum weighs it by learned weights.

    A state that is only carried forward, as a memory cell is, stays whole, so nothing is forgotten
    for good. Also returns the new inputs that are the masks, with their axes.
    """
    builder = Builder(program)
    masks: dict[str, tuple[str, ...]] = {}
    masked: dict[tuple[str, int, Index, Index], str] = {}
    readers = tensor_readers(program)
    weights = set(filter(program.is_static, reachable(program.named("param"), readers)))

    def is_earlier_state(equation: Equation, read: Read) -> bool:
        if (program.step_offset(equation, read) or 0) >= 0:
            return False
        axes, summed = program.tensors[read.tensor].axes, {r.variable for r in equation.reduced}
        is_plain = axes[:2] == (program.time, program.batch) and not any(
            map(program.is_dynamic, axes[2:])
        )
        return is_plain and any(index.base in summed for index in read.indices[2:])

    def new_mask(state: str) -> str:
        axes = program.tensors[state].axes
        masks[name := builder.declare(Tensor(derived(state, "mask"), axes, "input"))] = axes
        return name

    def through_mask(equation: Equation, step: Range, factor: Expr) -> Expr:
        reads = (node for node in walk(factor) if isinstance(node, Read))
        state = next((read for read in reads if is_earlier_state(equation, read)), None)
        if state is None:
            return factor
        now = (Index(step.variable), *state.indices[1:])
        if state is not factor:  # a function of the state, such as a firing rate
            return apply("*", Read(new_mask(state.tensor), now), factor)
        key = state.tensor, state.indices[0].offset, step.start, step.stop
        if key not in masked:  # gates that read the same state share one copy
            element, (time, *others) = program.whole(state.tensor)
            earlier = substitute_read(element, {time.variable: Index(time.variable, key[1])})
            masked[key] = builder.define(
                derived(state.tensor, "masked"),
                apply("*", replace(element, tensor=new_mask(state.tensor)), earlier),
                (replace(time, start=step.start, stop=time.stop + step.stop.offset), *others),
                equation.origin,
            ).tensor
        return Read(masked[key], now)

    for equation in program.equations:
        parts, step = factors(equation.body), program.step(equation)
        is_weighted = any(read.tensor in weights for read in equation.reads)
        if is_weighted and equation.combine == "sum" and step and step.stop.base:
            changed = [through_mask(equation, step, part) for part in parts]
            equation = equation if changed == parts else replace(equation, body=product(changed))
        builder.equations.append(equation)
    return builder.program(), masks
