"""Checks that no example's value reaches another example in the batch.

This is a flow rule: a loss may sum over the batch, but the sum may not flow back into an example.
"""

from collections.abc import Iterator

from elman._compiler.language.findings import Problem
from elman._compiler.language.ir import NOISE_INPUTS, Equation, Program, Read
from elman._compiler.language.printer import show


def mixed_examples(program: Program) -> Iterator[Problem]:
    unmarked = [e for e in program.equations if not e.origin.mixes_batch]
    pooled = _pooled(program, unmarked)
    for equation in unmarked:
        if not program.indices_on(program.batch, equation.target):
            continue
        for read in dict.fromkeys(equation.reads):
            source, culprit = pooled.get(read.tensor, (equation, read))
            if read.tensor not in pooled and not _crosses(program, equation, read):
                continue
            head = show(equation.origin.head)
            if source.origin.head.span == equation.origin.head.span:
                cause = f"{head} reads {show(culprit)}, which belongs to another example"
                span = culprit.span
            else:
                cause = f"{head} reads {show(read)}, which draws on other examples"
                cause += f" through {show(culprit)} on line {culprit.span.line}"
                span = read.span
            fix = "Use the example's own batch variable or, on purpose, write `mixes batch let …`."
            yield Problem("batch-mixing", span, cause, fix)


def _crosses(program: Program, equation: Equation, read: Read) -> bool:
    if read.tensor in NOISE_INPUTS:  # a draw is no example's value
        return False
    own = program.indices_on(program.batch, equation.target)[:1]
    return any([index] != own for index in program.indices_on(program.batch, read))


def _pooled(program: Program, equations: list[Equation]) -> dict[str, tuple[Equation, Read]]:
    """Tensors with no batch axis that depend on examples, each with the read responsible."""
    shared = [e for e in equations if not program.indices_on(program.batch, e.target)]
    pooled: dict[str, tuple[Equation, Read]] = {}
    known = -1
    while known < len(pooled):
        known = len(pooled)
        for equation in shared:
            for read in equation.reads:
                if read.tensor in pooled or _crosses(program, equation, read):
                    source = pooled.get(read.tensor, (equation, read))
                    pooled.setdefault(equation.target.tensor, source)
    return pooled
