"""Explains what a run keeps in memory and why, from the native back end's plan."""

from collections.abc import Collection, Iterator

from elman._compiler.backends.native import target
from elman._compiler.backends.native.plan.lower import Plan, Routine, lower
from elman._compiler.graph.dependencies import prune
from elman._compiler.graph.lengths import with_clocks_as_inputs
from elman._compiler.graph.pieces import BLOCK_ROWS, Carried, NotPiecewiseError, in_pieces
from elman._compiler.language.ir import Program, Sizes
from elman._compiler.language.printer import show
from elman._compiler.views.clauses import as_written


def what_is_kept(program: Program, sizes: Sizes, outputs: Collection[str]) -> list[str]:
    needed = prune(program, sizes, outputs)
    lines, span = [], "every step"
    if program.time:
        try:
            carried = in_pieces(with_clocks_as_inputs(program), sizes, outputs).carried
        except NotPiecewiseError as error:
            lines.append(f"Memory grows with time, because {error}.")
        else:
            span = "one block"
            timed = [name for name in outputs if program.time in program.tensors[name].axes]
            growth = f"grows only for {', '.join(timed)}" if timed else "does not grow with time"
            lines.append(
                f"Memory {growth}, since the run goes in blocks of {BLOCK_ROWS:,} steps × examples."
            )
            lines += (_between_blocks(needed, name, what) for name, what in carried.items())
    plan = lower([Routine(needed, tuple(outputs))], sizes, target.Vectors(target.host(), 4))
    lines += _within_a_run(needed, plan, outputs, span)
    if unused := [name for name in program.named("let") if name not in needed.tensors]:
        lines.append(f"{', '.join(unused)}: not computed, since nothing observed needs it")
    return lines


def _between_blocks(program: Program, name: str, what: Carried) -> str:
    held, why = "its total so far", "it runs over time"
    if what.steps:
        held = "its last step" if what.steps == 1 else f"its last {what.steps} steps"
        why = f"{show(what.equation.origin.head)} reads {show(what.read)}"
    return f"{_label(program, name)}: between blocks, {held}, because {why}"


def _label(program: Program, name: str) -> str:
    is_made_up = program.tensors[name].kind == "temporary"
    return as_written(program, program.equations[program.writers[name][0]]) if is_made_up else name


def _within_a_run(
    program: Program, plan: Plan, outputs: Collection[str], span: str
) -> Iterator[str]:
    for name, tensor in program.tensors.items():
        if tensor.is_given or program.time not in tensor.axes:
            continue
        buffer = plan.buffers.get(name)
        uses = [
            (e, read) for e in plan.program.equations for read in e.reads if read.tensor == name
        ]
        distant = [(e, read) for e, read in uses if plan.program.step_offset(e, read) != 0]
        if buffer is None:
            kept = "nothing, because it is used at once, where it is computed"
        elif tensor.axes.index(str(program.time)) not in buffer.dynamic:
            kept = "one step, because only that step reads it"
        elif name in outputs:
            kept = "every step, because it is observed"
        elif distant:
            kept = f"{span}, because {show(distant[0][0].origin.head)} reads it at another step"
        else:
            kept = f"{span}, because it is computed or used for many steps at once, which is faster"
        yield f"{_label(program, name)}: {kept}"
