"""One step of a recurrence, as a function from state to state with the inputs held constant.

Each delayed read of a state becomes a read of an input, so no step of the result depends on
another. A tensor that is carried, but follows from states at its own step, is computed again.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from elman._compiler.graph.compose import derived
from elman._compiler.graph.dependencies import mark_recurrent, reachable, tensor_readers
from elman._compiler.graph.pieces import in_pieces, state_in, state_out
from elman._compiler.language.algebra import replace_reads
from elman._compiler.language.ir import Equation, Index, Program, Read, Sizes, Tensor, map_equation


@dataclass(frozen=True)
class OneStep:
    """`program` takes `earlier(name, lag)` for each state and lag, and gives `state_out(name)`."""

    program: Program
    depths: Mapping[str, int]  # how many steps back each state is read
    dependent: frozenset[str]  # carried, but not states


def earlier(name: str, lag: int) -> str:
    return name if lag == 1 else derived(name, str(lag))


def one_step(program: Program, sizes: Sizes) -> OneStep:
    """Raises NotPiecewiseError unless the recurrence can run in pieces. Its readers need not."""
    reads = (read for equation in mark_recurrent(program).equations for read in equation.reads)
    recurrent = sorted({read.tensor for read in reads if read.is_recurrent})
    pieces = in_pieces(program, sizes, recurrent)
    handed = {role(name) for name in pieces.carried for role in (state_in, state_out)}
    rules = (e for e in pieces.later.equations if handed.isdisjoint(a.tensor for a in e.accesses))
    steady = replace(program, equations=tuple(rules))
    moving = reachable(recurrent, tensor_readers(steady))  # all else is constant, as inputs are
    states = _states(steady, moving & pieces.carried.keys())

    def name_at(name: str, lag: int) -> str:
        if name in states:
            return earlier(name, lag) if lag else state_out(name)
        return derived(name, str(lag)) if lag and name in moving else name

    def moved(equation: Equation, lag: int) -> Equation:
        def renamed(read: Read) -> Read:
            back = lag - (steady.step_offset(equation, read) or 0) if read.tensor in moving else 0
            if (read.tensor, back) not in needed:
                needed.append((read.tensor, back))
            return replace(read, tensor=name_at(read.tensor, back))

        body = replace_reads(equation.body, renamed)
        return replace(equation, target=renamed(equation.target), body=body)

    needed, depths = [(name, 0) for name in states], dict.fromkeys(states, 1)
    tensors = {name: tensor for name, tensor in program.tensors.items() if tensor.is_given}
    equations: list[Equation] = []
    for name, lag in needed:  # which grows meanwhile
        new = name_at(name, lag)
        if name in states and lag:
            depths[name] = max(depths[name], lag)
        else:
            tensors.setdefault(new, Tensor(new, program.tensors[name].axes))
            written = (steady.equations[position] for position in steady.writers[name])
            equations += (_undelayed(steady, moved(each, lag)) for each in written)
    for name, depth in depths.items():
        for new in (earlier(name, lag + 1) for lag in range(depth)):
            tensors[new] = Tensor(new, program.tensors[name].axes, "input")
    stepped = Program(program.axes, tensors, tuple(equations))
    return OneStep(stepped, depths, frozenset(pieces.carried.keys() - states))


def _states(program: Program, carried: set[str]) -> list[str]:
    """Those of `carried` that read the past, other than through another of them."""
    same_step: dict[str, list[str]] = {name: [] for name in program.tensors}
    read_the_past = set()
    for equation in program.equations:
        for read in equation.reads:
            if read.tensor not in carried:
                same_step[read.tensor].append(equation.target.tensor)
            elif program.step_offset(equation, read):
                read_the_past.add(equation.target.tensor)
    states = carried & reachable(read_the_past, same_step)
    return [name for name in program.tensors if name in states]


def _undelayed(program: Program, equation: Equation) -> Equation:
    step = program.step(equation)

    def now(index: Index) -> Index:
        if isinstance(lookup := index.base, Read):
            return replace(index, base=replace(lookup, indices=tuple(map(now, lookup.indices))))
        return Index(index.base) if step and index.base == step.variable else index

    return map_equation(equation, now)
