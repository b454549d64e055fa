"""Whether a program treats the examples of a batch as independent sequences."""

from collections.abc import Iterator

from elman._compiler.graph.dependencies import reachable, tensor_readers
from elman._compiler.graph.lengths import uses_longest_length, uses_mean_length
from elman._compiler.language.ir import Equation, Program, Read, Size


def sees_batch(program: Program) -> bool:
    """Whether an example's result could depend on its neighbours, their number or its place."""
    for equation in program.equations:
        examples = [over for over in equation.domain if over.axis == program.batch]
        counts = {Size(program.batch or ""), *(over.variable for over in examples)}
        if (
            equation.origin.mixes_batch
            or not all(over.is_whole and over not in equation.reduced for over in examples)
            or any(index.base in counts for index in equation.positions)
            or any(_unowned(program, equation))
            or uses_mean_length(program, equation)
            or uses_longest_length(program, equation)
        ):
            return True
    return False


def needing_equal_lengths(program: Program) -> Read | None:
    """An access that has no meaning unless every sequence has the same length."""
    for equation in program.equations:
        if access := next(_unowned(program, equation), None):
            return access
        # As in `t / time`: a step is measured against a length, and the mean would be no one's.
        steps = {over.variable for over in equation.domain if over.axis == program.time}
        if uses_mean_length(program, equation) and any(i.base in steps for i in equation.positions):
            return equation.origin.head
        if _lends_mean_length(program, equation):
            return equation.origin.head
    return None


def _lends_mean_length(program: Program, equation: Equation) -> bool:
    """Whether an example reads a `let` such as `scale = 1 / time`, and takes it for its own.

    With `batch` beside it, or in a network that mixes examples, it is meant for all of them.
    """
    if not uses_mean_length(program, equation):
        return False
    counts_all = any(index.base == Size(str(program.batch)) for index in equation.positions)
    if counts_all or any(e.origin.mixes_batch for e in program.equations):
        return False
    written = {e.origin.head.tensor for e in program.equations} & program.tensors.keys()
    reached = reachable([equation.target.tensor], tensor_readers(program))
    return any(program.batch in program.tensors[name].axes for name in reached & written)


def picks_examples(program: Program) -> bool:
    """Whether some access has a step, but no example of its own to take the length of."""
    return any(any(_unowned(program, equation)) for equation in program.equations)


def _unowned(program: Program, equation: Equation) -> Iterator[Read]:
    for access in equation.accesses:
        examples = program.indices_on(program.batch, access)
        picks_example = any(not isinstance(i.base, str) or i.offset for i in examples)
        if picks_example and program.times(access):
            yield access
    # A write relative to the end of a sequence needs exactly one example to take the length of.
    step = program.step(equation)
    starts = [step.start] if step else program.times(equation.target)
    # An adjoint only follows a read, which has been judged above.
    is_clause = equation.origin.head.tensor == equation.target.tensor
    is_placed = is_clause and program.times(equation.target)
    owners = program.indices_on(program.batch, equation.target)
    if is_placed and len(owners) != 1 and any(isinstance(s.base, Size) for s in starts):
        yield equation.target
