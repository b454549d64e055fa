"""Finding the recurrences whose equations are just those of ONNX's RNN, GRU or LSTM operator.

Each state's equation is written out down to its sums, and is then compared with the operator's.
Neither the names nor the order of terms and factors matter.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import permutations
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from elman._compiler.graph.dependencies import components, tensor_sources
from elman._compiler.language.algebra import ONE, factors, replace_reads, terms
from elman._compiler.language.ir import Apply, Equation, Expr, Index, Program, Read, substitute

_Arrays = Mapping[str, NDArray[Any]]
_T, _B, _H, _K = map(Index, ("t", "b", "h", "k"))
_ACTIVATIONS = {"tanh": "Tanh", "sigmoid": "Sigmoid", "relu": "Relu"}


class Gate(NamedTuple):
    W: NDArray[Any]  # [unit, feature]
    R: NDArray[Any]  # [unit, unit]
    bias: NDArray[Any]
    recurrent_bias: NDArray[Any]


@dataclass(frozen=True)
class Cell:
    operator: str
    input: str  # a tensor of [time, batch, feature]
    states: tuple[str, ...]  # the hidden state, and then any memory
    starts: tuple[Equation, ...]  # their base cases
    gates: Sequence[Gate]  # in the operator's order
    is_backward: bool
    attributes: Mapping[str, Any] = field(default_factory=dict)


class _MismatchError(Exception):
    """The equations are not the operator's."""


def fused_cells(program: Program, weights: _Arrays, outputs: Sequence[str]) -> Iterator[Cell]:
    """Each comes after those that it depends on. `weights` has the tensors that are fixed."""
    for group in components(tensor_sources(program)):
        states = [name for name in group if len(program.writers[name]) == 2]
        for order in permutations(states) if len(states) in (1, 2) else ():
            try:
                cell = _Matcher(program, weights, group, order).cell()
            except _MismatchError:
                continue
            if _gives_all_that_is_read(program, cell, group, outputs):
                yield cell
                break


def originals(program: Program, name: str) -> Iterator[str]:
    """A tensor, then any that it is a plain copy of, and so on."""
    yield name
    if (read := _sole_read(program, name)) and not program.tensors[read.tensor].integer:
        target = program.equations[program.writers[name][0]].target
        yield from originals(program, read.tensor) if read.indices == target.indices else ()


def last_steps(program: Program, cell: Cell) -> dict[str, int]:
    """The tensors that are just a state's last step, each with the number of that state."""
    found = {}
    for name in program.tensors:
        if (read := _sole_read(program, name)) and read.tensor in cell.states:
            step, *others = read.indices
            own = program.equations[program.writers[name][0]].target.indices
            if _is_last(step, cell.is_backward) and tuple(others) == own:
                found[name] = cell.states.index(read.tensor)
    return found


def _sole_read(program: Program, name: str) -> Read | None:
    """The body of the one clause that defines the whole tensor, if that is just a read."""
    if len(program.writers[name]) != 1 or program.tensors[name].is_given:
        return None
    equation = program.equations[program.writers[name][0]]
    variables = Counter(Index(over.variable) for over in equation.domain if over.is_whole)
    is_whole = not equation.reduced and variables == Counter(equation.target.indices)
    return equation.body if is_whole and isinstance(equation.body, Read) else None


def _gives_all_that_is_read(
    program: Program, cell: Cell, group: Sequence[str], outputs: Sequence[str]
) -> bool:
    """The operator gives the hidden state at every step, and the memory only at the last."""
    inner = set(group) - {cell.states[0]}
    reads = (r for e in program.equations if e.target.tensor not in group for r in e.reads)
    return inner.isdisjoint(outputs) and all(
        read.tensor in cell.states and _is_last(read.indices[0], cell.is_backward)
        for read in reads
        if read.tensor in inner
    )


def _is_last(step: Index, is_backward: bool) -> bool:
    if is_backward:
        return step == Index(None)
    return not isinstance(step.base, str | None) and step.offset == -1


def _require(condition: object) -> None:
    if not condition:
        raise _MismatchError


class _Matcher:
    def __init__(
        self, program: Program, weights: _Arrays, group: Sequence[str], states: tuple[str, ...]
    ) -> None:
        self._program = program
        self._weights = weights
        self._group = group
        self._states = states
        self._inputs: set[str] = set()
        self._starts = []
        self._rules = {}
        for name in states:
            axes = program.tensors[name].axes
            _require(len(axes) == 3 and axes[:2] == (program.time, program.batch))
            equations = (program.equations[position] for position in program.writers[name])
            start, rule = sorted(equations, key=lambda each: program.step(each) is not None)
            _require(not program.step(start) and not start.reduced and len(start.domain) == 2)
            _require(all(over.is_whole for over in start.domain))
            self._starts.append(start)
            self._rules[name] = rule
        firsts = {start.target.indices[0] for start in self._starts}
        self._is_backward = all(first.base and not first.offset for first in firsts)
        _require(self._is_backward or firsts == {Index(None, -1)})
        self._before = _T + (1 if self._is_backward else -1)

    def cell(self) -> Cell:
        hidden, *memory = self._states
        rule = self._written_out(self._rules[hidden], (_T, _B, _H))
        attributes: dict[str, Any] = {}
        if memory:
            operator, gates = "LSTM", self._lstm(rule, memory[0])
        elif isinstance(rule, Apply) and rule.op in _ACTIVATIONS:
            operator, gates = "RNN", [self._gate(terms(rule.args[0]))]
            attributes["activations"] = [_ACTIVATIONS[rule.op]]
        else:
            operator, gates = "GRU", self._gru(rule, attributes)
        _require(len(self._inputs) == 1 and self._inputs.isdisjoint(self._group))
        return Cell(
            operator,
            self._inputs.pop(),
            self._states,
            tuple(self._starts),
            gates,
            self._is_backward,
            attributes,
        )

    def _lstm(self, rule: Expr, memory: str) -> list[Gate]:
        output = self._other(factors(rule), Apply("tanh", (Read(memory, (_T, _B, _H)),)))
        parts = [
            factors(each) for each in terms(self._written_out(self._rules[memory], (_T, _B, _H)))
        ]
        earlier = Read(memory, (self._before, _B, _H))
        _require(len(parts) == 2)
        kept, added = sorted(parts, key=lambda each: earlier not in each)
        _require(len(added) == 2)
        gate, candidate = sorted(added, key=lambda each: getattr(each, "op", ""))
        sigmoids = (gate, output, self._other(kept, earlier))
        gates = [self._gate(self._inside("sigmoid", each)) for each in sigmoids]
        return [*gates, self._gate(self._inside("tanh", candidate))]

    def _gru(self, rule: Expr, attributes: dict[str, Any]) -> list[Gate]:
        earlier = Read(self._states[0], (self._before, _B, _H))
        parts = list(map(factors, terms(rule)))
        _require(len(parts) == 2)
        kept, added = sorted(parts, key=lambda each: earlier not in each)
        keep = self._other(kept, earlier)
        if isinstance(keep, Apply) and keep.op == "-" and keep.args[0] == ONE:
            # 1 - sigmoid(x) is sigmoid(-x)
            update = Gate(*(-each for each in self._gate(self._inside("sigmoid", keep.args[1]))))
            candidate = self._other(added, keep.args[1])
        else:
            update = self._gate(self._inside("sigmoid", keep))
            candidate = self._other(added, Apply("-", (ONE, keep)))
        plain: list[Expr] = []
        gated: list[Expr] = []
        for term in self._inside("tanh", candidate):
            is_gated = len(factors(term)) == 2 or len(factors(self._summed(term))) == 3
            (gated if is_gated else plain).append(term)
        _require(len(gated) == 1)
        if len(found := factors(gated[0])) == 2:  # the reset gate scales the product with R
            reset, inner = sorted(found, key=lambda each: getattr(each, "op", "") != "sigmoid")
            attributes["linear_before_reset"] = 1
            own, recurrent = self._gate(plain), self._gate(terms(inner))
            _require(not own.R.any() and not recurrent.W.any())
            gate = Gate(own.W, recurrent.R, own.bias, recurrent.bias)
        else:  # or else the state
            state = Read(self._states[0], (self._before, _B, _K))
            found = factors(self._summed(gated[0]))
            matrices = [
                each for each in found if isinstance(each, Read) and each.tensor in self._weights
            ]
            _require(len(matrices) == 1 and state in found)
            at_k = self._other([each for each in found if each != state], matrices[0])
            reset = substitute(self._expanded(at_k), {"k": _H})
            own = self._gate(plain)
            _require(not own.R.any())
            gate = own._replace(R=self._matrix(matrices[0]))
        return [update, self._gate(self._inside("sigmoid", reset)), gate]

    def _gate(self, parts: Sequence[Expr]) -> Gate:
        """The weights of a sum of a product with the input, one with the state, and biases."""
        hidden = self._states[0]
        units = self._units()
        drive: Any = np.zeros((units, 1))
        context, bias = np.zeros((units, units)), np.zeros(units)
        for part in parts:
            if isinstance(part, Read) and part.tensor in self._weights and part.indices == (_H,):
                bias = bias + self._weights[part.tensor]
                continue
            found = factors(self._summed(part))
            _require(len(found) == 2 and all(isinstance(each, Read) for each in found))
            data, matrix = sorted(
                (r for r in found if isinstance(r, Read)), key=lambda r: r.tensor in self._weights
            )
            if data == Read(hidden, (self._before, _B, _K)):
                context = context + self._matrix(matrix)
            else:
                axes = self._program.tensors[data.tensor].axes
                _require(
                    data.indices == (_T, _B, _K)
                    and axes[:2] == (self._program.time, self._program.batch)
                )
                self._inputs.add(data.tensor)
                _require(len(self._inputs) == 1)
                drive = drive + self._matrix(matrix)
        return Gate(drive, context, bias, np.zeros(units))

    def _units(self) -> int:
        axis = self._program.tensors[self._states[0]].axes[2]
        shapes = (
            (self._program.tensors[name].axes, values.shape)
            for name, values in self._weights.items()
        )
        sizes = [shape[axes.index(axis)] for axes, shape in shapes if axis in axes]
        _require(sizes)
        return int(sizes[0])

    def _matrix(self, read: Read) -> NDArray[Any]:
        _require(read.tensor in self._weights and read.indices in ((_H, _K), (_K, _H)))
        values = self._weights[read.tensor]
        return values if read.indices == (_H, _K) else values.T

    def _summed(self, expr: Expr) -> Expr:
        """The term of the sum that `expr` reads, over the variable `k`. Or else `expr` itself."""
        if (
            isinstance(expr, Read)
            and (equation := self._definition(expr))
            and len(equation.reduced) == 1
        ):
            values = self._bindings(equation, expr.indices) | {equation.reduced[0].variable: _K}
            return substitute(equation.body, values)
        return expr

    def _expanded(self, expr: Expr) -> Expr:
        """With every `let` that is no sum and no state written out."""

        def written(read: Read) -> Expr:
            equation = self._definition(read)
            return (
                self._written_out(equation, read.indices)
                if equation and not equation.reduced
                else read
            )

        return replace_reads(expr, written)

    def _written_out(self, equation: Equation, indices: Sequence[Index]) -> Expr:
        _require(not equation.reduced)
        return self._expanded(substitute(equation.body, self._bindings(equation, indices)))

    def _definition(self, read: Read) -> Equation | None:
        writers = self._program.writers[read.tensor]
        if len(writers) != 1 or self._program.tensors[read.tensor].is_given:
            return None
        equation = self._program.equations[writers[0]]
        return equation if equation.combine == "sum" else None

    def _bindings(self, equation: Equation, indices: Sequence[Index]) -> dict[str, Index]:
        own = [index.base for index in equation.target.indices if not index.offset]
        _require(all(over.is_whole for over in equation.domain))
        _require(sorted(map(str, own)) == sorted(over.variable for over in equation.kept))
        _require(len(own) == len(indices))
        return dict(zip(map(str, own), indices, strict=True))

    @staticmethod
    def _inside(function: str, expr: Expr) -> list[Expr]:
        if not (isinstance(expr, Apply) and expr.op == function):
            raise _MismatchError
        return terms(expr.args[0])

    @staticmethod
    def _other(pair: Sequence[Expr], known: Expr) -> Expr:
        _require(len(pair) == 2 and known in pair)
        return pair[1 - pair.index(known)]
