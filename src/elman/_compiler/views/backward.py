"""Backpropagation through time, written out in the notation. The text is itself a network."""

from dataclasses import replace

from elman._common.errors import ElmanError
from elman._compiler.graph.audit.direction import transposed_reads
from elman._compiler.graph.audit.isolation import mixed_examples
from elman._compiler.graph.dependencies import default_outputs, edges
from elman._compiler.graph.differentiate import differentiate
from elman._compiler.graph.gather import gather
from elman._compiler.graph.schedule import schedule
from elman._compiler.graph.simplify import simplify
from elman._compiler.language.algebra import apply, replace_reads
from elman._compiler.language.builder import Builder
from elman._compiler.language.findings import Span
from elman._compiler.language.ir import Equation, Expr, Origin, Program, Read, Sizes, Tensor
from elman._compiler.language.printer import show_program


def backward_source(program: Program, sizes: Sizes, of: str | None = None) -> str:
    """Differentiates `of`: by default `loss`, else `Y`, else the first output."""
    outputs = default_outputs(program)
    of = of or next((name for name in ("loss", "Y") if name in program.named("let")), outputs[0])
    title = f"// d_NAME is the gradient of {of} with respect to NAME."
    if program.tensors[of].axes:
        builder = Builder(program)
        given = builder.declare(Tensor(f"d_{of}", program.tensors[of].axes, "input"))
        title = (
            f"// Given {given}, the gradient of some loss with respect to {of}, d_NAME is that of "
            "NAME."
        )
        (clause, *_), (element, domain) = program.writers[of], program.whole(of)
        own = program.equations[clause]
        if len(program.writers[of]) == 1:  # its own variables make for better reading
            element, domain = own.target, own.kept
        builder.equations += program.equations
        weighted = apply("*", replace(element, tensor=given), element)
        of = builder.define("loss", weighted, (), Origin(element), domain).tensor
        program = builder.program()

    inputs = (name for name in program.named("input") if not program.tensors[name].integer)
    wrt = program.named("param") or [name for name in inputs if not name.startswith("d_")]
    if not wrt:
        raise ElmanError("There is no parameter or input to take a gradient for.")
    derived = differentiate(program, sizes, of, wrt)
    gradients = list(derived.gradients.values())
    taken = {name: tensor for name, tensor in program.tensors.items() if tensor.is_given}
    program = simplify(derived.program, sizes, gradients, copies_only=True)
    program = _as_deliberate(gather(program, sizes, gradients, derived.adjoints))
    program = replace(program, tensors={**taken, **program.tensors})  # keep every input
    stages = schedule(len(program.equations), edges(program, sizes))
    in_order = [program.equations[position] for stage in stages for position in stage.equations]
    forward = [e for e in program.equations if e.target.tensor in derived.forward]
    backward = [e for e in in_order if e.target.tensor not in derived.forward]
    program, first = replace(program, equations=(*forward, *backward)), len(forward)
    notes = {
        0: "Forward, with the values that the backward pass needs given names",
        first: "Backward",
    }
    return f"{title}\n{show_program(program, notes)}"


def _as_deliberate(program: Program) -> Program:
    """Adds `transposed` and `mixes batch` wherever the audit would otherwise report an error."""

    def numbered(equation: Equation, line: int) -> Equation:
        places = {
            read: Span(line, column) for column, read in enumerate(dict.fromkeys(equation.reads))
        }

        def placed(read: Read) -> Expr:
            return replace(read, span=places[read], transposed=False)

        origin = Origin(replace(equation.target, span=Span(line)))
        return replace(equation, body=replace_reads(equation.body, placed), origin=origin)

    equations = [numbered(equation, line) for line, equation in enumerate(program.equations)]
    program = replace(program, equations=tuple(equations))
    backwards = {problem.span for problem in transposed_reads(program)}
    mixing = {problem.span.line for problem in mixed_examples(program)}

    def marked(read: Read) -> Expr:
        return replace(read, transposed=read.span in backwards)

    for line, equation in enumerate(program.equations):
        origin = replace(equation.origin, mixes_batch=line in mixing)
        body = replace_reads(equation.body, marked)
        equations[line] = replace(equation, body=body, origin=origin)
    return replace(program, equations=tuple(equations))
