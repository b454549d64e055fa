"""Finding the equation in which an overflow begins.

The loss and its gradient run again in native code, with probes on every equation. From the loss, or
else the gradients, the search follows only reads that carried an overflow. So it passes over a NaN
in a branch that is not taken, and over the minus infinity of a mask.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from math import inf
from typing import Any, Literal

import numpy as np

from elman._common.arrays import Weights
from elman._compiler.graph.dependencies import edges, prune, reachable, tensor_readers
from elman._compiler.graph.differentiate import differentiate
from elman._compiler.graph.reach import read_conditions
from elman._compiler.graph.schedule import schedule
from elman._compiler.language.algebra import ONE, ZERO, apply, only_if
from elman._compiler.language.builder import Builder
from elman._compiler.language.ir import Const, Equation, Expr, Index, Position, Read, Tensor
from elman._training.dataset import Dataset
from elman._training.forward import Forward
from elman._training.objective import SAMPLE_WEIGHT, SHARES, Objective, with_sources

_MOST_STEPS = 2_000  # in all, of a batch that training has not shown to fit in memory


@dataclass(frozen=True)
class Culprit:
    name: str  # as the source has it
    is_gradient: bool  # rather than the value
    fault: Literal["is not a number", "grows without bound", "overflows"]
    step: int | None
    is_learned: bool  # whether it depends on a weight that training moves


@dataclass(frozen=True)
class _Probes:
    """Scalars for one equation. A time is its step, signed so that the first to run is greatest."""

    equation: Equation
    stage: int
    direction: int
    first_wild: str  # the time at which it first overflows, or minus infinity
    first_nan: str
    sources: dict[str, str]  # for each count of overflows that came through a read, its tensor


def in_small_batches(dataset: Dataset) -> Iterator[Dataset]:
    """The sequences, or the first steps of long ones, a few at a time."""
    steps = min(int(dataset.lengths.max()), _MOST_STEPS)
    dataset = replace(dataset, lengths=np.minimum(dataset.lengths, steps))
    size = _MOST_STEPS // steps
    return (dataset.take(slice(first, first + size)) for first in range(0, len(dataset), size))


class Tracer:
    """The probes of an objective, compiled. `trained` names the weights that have gradients."""

    def __init__(
        self, objective: Objective, trained: Collection[str], bptt: int | None, dtype: np.dtype[Any]
    ) -> None:
        sizes, loss = objective.sizes, objective.loss
        stopped = [name for name in objective.no_gradient if name in objective.program.tensors]
        self._backward = differentiate(objective.program, sizes, loss, trained, bptt, stopped)
        program = with_sources(self._backward.program, objective.one_hot, objective.noise)
        self._program = program = prune(program, sizes, [loss, *self._backward.gradients.values()])
        self._objective = objective
        self._learned = reachable(trained, tensor_readers(program))
        # Past this size a square overflows, as the gradient's norm and AdamW's second moment do.
        self._limit = Const(float(np.sqrt(np.finfo(dtype).max)) / 2)
        builder = Builder(program)
        builder.equations += program.equations
        self._probes = [
            self._add_probes(builder, program.equations[position], number, stage.direction)
            for number, stage in enumerate(schedule(len(program.equations), edges(program, sizes)))
            for position in stage.equations
        ]
        outputs = tuple(name for name in builder.tensors if name not in program.tensors)
        self._forward = Forward(builder.program(), sizes, outputs, dtype=dtype)

    def __call__(self, weights: Weights, batch: Dataset) -> Culprit | None:
        """Where the overflow of this batch begins, if these weights give it one."""
        objective = self._objective
        even = np.full(len(batch), 1 / batch.lengths.sum())
        arrays = {**objective.constants, **weights, SHARES: 1, SAMPLE_WEIGHT: even}
        drains = self._forward.run(
            {name: np.asarray(values) for name, values in arrays.items()},
            batch,
            batch.batches(len(batch)),
        )
        found = {name: float(values[0]) for name, values in drains.items()}
        wild = [probes for probes in self._probes if found[probes.first_wild] > -inf]
        sources: dict[str, list[str]] = {name: [] for name in self._program.tensors}
        for probes in wild:
            carriers = (tensor for count, tensor in probes.sources.items() if found[count])
            sources[probes.equation.target.tensor] += carriers
        for ends in ([objective.loss], self._backward.gradients.values()):
            trail = reachable(ends, sources)
            if suspects := [probes for probes in wild if probes.equation.target.tensor in trail]:
                first = min(suspects, key=lambda probes: (probes.stage, -found[probes.first_wild]))
                return self._culprit(first, found[first.first_wild], found[first.first_nan])
        return None

    def _add_probes(
        self, builder: Builder, equation: Equation, stage: int, direction: int
    ) -> _Probes:
        step, body = self._program.step(equation), equation.body
        time = apply("*", Const(-direction or -1), Position(Index(step.variable))) if step else ZERO

        def probe(value: Expr, combine: Literal["sum", "max"]) -> str:
            name = builder.declare(Tensor(f"probe.{len(builder.tensors)}", ()))
            builder.equations.append(Equation(Read(name), equation.domain, value, combine))
            return name

        def if_wild(value: Expr, then: Expr, otherwise: Expr) -> Expr:
            return apply("if", apply("<", apply("abs", value), self._limit), otherwise, then)

        sources = {
            probe(
                only_if(is_taken, if_wild(read, if_wild(body, ONE, ZERO), ZERO)), "sum"
            ): read.tensor
            for read, is_taken in read_conditions(body, self._program.tensors).items()
            if self._program.writers[read.tensor]
        }
        first_wild = probe(if_wild(body, time, Const(-inf)), "max")
        first_nan = probe(apply("if", apply("==", body, body), Const(-inf), time), "max")
        return _Probes(equation, stage, direction, first_wild, first_nan, sources)

    def _culprit(self, probes: _Probes, first_wild: float, first_nan: float) -> Culprit:
        equation = probes.equation
        tensor = self._program.tensors[equation.target.tensor]
        is_named = tensor.kind != "temporary" or not equation.origin.head.tensor
        culprit = Culprit(
            name=tensor.name if is_named else equation.origin.head.tensor,
            is_gradient=tensor.name not in self._backward.forward,
            fault="grows without bound" if probes.direction else "overflows",
            step=int(first_wild * (-probes.direction or -1))
            if self._program.step(equation)
            else None,
            is_learned=tensor.name in self._learned,
        )
        return replace(culprit, fault="is not a number") if first_nan == first_wild else culprit
