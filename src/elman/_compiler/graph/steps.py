"""The program for a single step, which has no time axis. The stepper and the exports print it.

At step n a tensor is computed for the index n + its *lead*. That is 0, unless it is written or
read ahead, as `Q[t + 1]` is. Its earlier indices are state. Before step 0 they
come from the base cases, which are written out for each index. Whatever belongs to a whole
sequence, such as `hidden[time - 1]` or a sum over time, is as if the sequence ended at this step.
"""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from functools import partial
from math import inf
from typing import NamedTuple

from elman._compiler.graph.compose import derived, with_accesses
from elman._compiler.graph.dependencies import edges, prune, reachable, tensor_readers
from elman._compiler.graph.pieces import MOST_CARRIED_STEPS, NotPiecewiseError
from elman._compiler.graph.schedule import knots
from elman._compiler.language.algebra import ONE, ZERO, apply
from elman._compiler.language.ir import (
    Apply,
    Const,
    Equation,
    Expr,
    Index,
    Origin,
    Position,
    Program,
    Read,
    Size,
    Sizes,
    Tensor,
    map_equation,
    substitute_index,
)
from elman._compiler.language.printer import show

_CLOCK = derived("steps", "before")


class Carried(NamedTuple):
    """A part of the state, which is an input of the step."""

    label: str  # for users, such as `hidden`
    source: str  # the tensor whose value it takes after each step
    first: str | float  # its value before step 0: a tensor that never changes, or a number


@dataclass(frozen=True)
class SingleStep:
    program: Program
    inputs: list[str]  # those that had a time axis, in the order declared
    outputs: Mapping[str, str]  # the tensor that has each one's value at this step
    carried: Mapping[str, Carried]  # in an order in which each can be overwritten by its source


def single_step(program: Program, sizes: Sizes, outputs: Collection[str]) -> SingleStep:
    """Raises NotPiecewiseError, with the reason, if a step depends on what comes after it."""
    inputs = [name for name in program.named("input") if program.time in program.tensors[name].axes]
    rewrite = _Rewrite(prune(program, sizes, [*outputs, *inputs]), outputs)
    results = {name: rewrite.at(name, 0) for name in outputs}
    for name in inputs:
        rewrite.at(name, 0)
    while rewrite.pending:
        rewrite.add_step(*rewrite.pending.pop())
    axes = {name: axis for name, axis in program.axes.items() if name != program.time}
    stepped = Program(axes, rewrite.tensors, tuple(rewrite.equations))
    if next(knots(edges(stepped, sizes)), None):
        raise NotPiecewiseError("its first step must be computed in another order than the rest")
    deepest_first = sorted(rewrite.carried, key=lambda name: -rewrite.lags.get(name, 0))
    return SingleStep(stepped, inputs, results, {n: rewrite.carried[n] for n in deepest_first})


class _Rewrite:
    def __init__(self, program: Program, outputs: Collection[str]) -> None:
        self._old = program
        self._outputs = outputs
        self.tensors: dict[str, Tensor] = {}
        self.equations: list[Equation] = []
        self.carried: dict[str, Carried] = {}
        self.lags: dict[str, int] = {}
        self.pending: list[tuple[Equation, str]] = []  # with the new tensor that each writes
        self._timed = {name for name, t in program.tensors.items() if program.time in t.axes}
        # Which tensors, old or written out before step 0, change with the sequence.
        self._varying = reachable(self._timed, tensor_readers(program))
        self._check_ends()
        self._leads = self._found_leads()

    def at(self, name: str, offset: int) -> str:
        """The tensor that has the index n + `offset` of an old one, at step n."""
        lead = self._leads.get(name, 0)
        if offset < lead:
            return self._lagged(name, lead - offset)
        new = derived(name, f"ahead{lead}") if lead else name
        if self._declare(new, name, is_same=True) and not self._old.tensors[name].is_given:
            self.pending += ((self._old.equations[n], new) for n in self._old.writers[name])
        return new

    def _check_ends(self) -> None:
        """Raises if a step, or a term of a sum over the steps, depends on the whole sequence."""
        program = self._old
        of_whole: dict[str, Equation] = {}
        for equation in program.equations:
            head = show(equation.origin.head)
            is_timed = equation.target.tensor in self._timed
            steps = [over for over in equation.domain if over.axis == program.time]
            places = [program.times(access) for access in equation.accesses]
            if (
                len(steps) > 1
                or max(map(len, places)) > 1
                or (is_timed and {*steps} & {*equation.reduced})
            ):
                raise NotPiecewiseError(f"{head} reads other steps than its own and the last few")
            ends = [*equation.positions, *(index for each in places[1:] for index in each)]
            sees_the_end = any(
                isinstance(i.base, Size) and i.base.axis == program.time for i in ends
            )
            if sees_the_end and (is_timed or steps):
                raise NotPiecewiseError(f"{head} depends on where the sequence ends")
            if not is_timed and (sees_the_end or steps):
                of_whole[equation.target.tensor] = equation
        unfinished = reachable(of_whole, tensor_readers(program))
        for equation in program.equations:
            if equation.target.tensor in self._timed or program.step(equation):
                for read in (read for read in equation.reads if read.tensor in unfinished):
                    raise NotPiecewiseError(
                        f"{show(equation.origin.head)} reads {show(read)}, which depends on the "
                        "whole sequence"
                    )

    def _found_leads(self) -> dict[str, int]:
        program = self._old
        leads = {name: self._written_ahead(name) for name in self._timed}
        causes: dict[str, str] = {}  # for each tensor that has a lead, the read that began it
        is_settled = False
        while not is_settled:
            is_settled = True
            for equation in program.equations:
                shift = self._shift(equation, leads)
                timed = ((r, i) for r in equation.reads for i in program.times(r) if i.base)
                for read, index in timed:
                    wanted = index.offset + (1 if isinstance(index.base, Size) else shift)
                    if wanted <= leads[read.tensor]:
                        continue
                    own = f"{show(equation.origin.head)} looks ahead, at {show(read)}"
                    causes[read.tensor] = cause = causes.get(equation.target.tensor, own)
                    if wanted > MOST_CARRIED_STEPS or program.tensors[read.tensor].is_given:
                        raise NotPiecewiseError(cause)
                    leads[read.tensor] = wanted
                    is_settled = False
        return leads

    def _written_ahead(self, name: str) -> int:
        """1 for a state that is written `Q[t + 1]` from step t alone, and so on. Else 0.

        Such a clause has become `Q[t]` by now, over a range that ends at `time + 1`.
        """
        program = self._old
        leads = []
        for equation in map(program.equations.__getitem__, program.writers[name]):
            if step := program.step(equation):
                beyond = step.stop.offset if step.stop.base else 0
                reads = (i for read in equation.reads for i in program.times(read) if i.base)
                leads.append(beyond if all(i.offset + beyond <= 0 for i in reads) else 0)
        return max(0, min(leads, default=0))

    def _shift(self, equation: Equation, leads: Mapping[str, int]) -> int:
        """At step n, an equation's own step is n plus this."""
        if written := self._old.times(equation.target):
            return leads[equation.target.tensor] - written[0].offset
        step = self._old.step(equation)
        return step.stop.offset if step and step.stop.base else 0

    def _span(self, equation: Equation) -> tuple[Index, Index]:
        """The values of its own step that an equation holds for. With a fixed index, that is 0."""
        if step := self._old.step(equation):
            return step.start, step.stop
        (written,) = self._old.times(equation.target)
        return Index(written.base), Index(written.base, 1)

    def add_step(self, equation: Equation, target: str) -> None:
        """Adds what an equation contributes at each step."""
        program = self._old
        name = equation.target.tensor
        step = program.step(equation)
        shift = self._shift(equation, self._leads)
        conditions: list[Expr] = []
        only_step = None
        if step or name in self._timed:
            start, stop = self._span(equation)
            is_unreached = (
                start.offset >= shift if start.base else not stop.base and stop.offset <= shift
            )
            if is_unreached and name in self._timed:  # it lies past the end, or before the start
                return
            if (
                start.base
                or (stop.base and stop.offset < shift)
                or (name not in self._timed and start.offset < shift)
            ):
                raise NotPiecewiseError(
                    f"{show(equation.origin.head)} depends on where the sequence ends"
                )
            # Nothing reads what a lone clause leaves undefined, so that may hold anything.
            if len(program.writers[name]) > 1 or name in self._outputs or name not in self._timed:
                if start.offset > shift:
                    conditions.append(apply(">=", self._clock(), Const(start.offset - shift)))
                if not stop.base:
                    conditions.append(apply("<", self._clock(), Const(stop.offset - shift)))
            only_step = None if step else -shift

        def tensor_of(read: Read, index: Index) -> str:
            if index.base:
                return self.at(
                    read.tensor, index.offset + (1 if isinstance(index.base, Size) else shift)
                )
            lead = self._leads[read.tensor]
            if (
                index.offset < lead
                and (early := self._early(read, index.offset)) not in self._varying
            ):
                return early
            if only_step is not None and index.offset - only_step <= lead:
                return self.at(read.tensor, index.offset - only_step)
            return self._latched(self._early(read, index.offset))

        def number(index: Index) -> Expr | None:
            is_length = isinstance(index.base, Size) and index.base.axis == program.time
            if not (is_length or (step and index.base == step.variable)):
                return None
            return apply("+", self._clock(), Const(index.offset + (1 if is_length else shift)))

        new = self._moved(
            replace(equation, body=_with_numbers(equation.body, number)), target, tensor_of
        )
        nothing = ZERO if equation.combine == "sum" else Const(-inf)
        for condition in conditions:
            new = replace(new, body=Apply("if", (condition, new.body, nothing)))
        self.equations.append(
            self._running(new, name, nothing) if step and name not in self._timed else new
        )

    def _running(self, term: Equation, name: str, nothing: Const) -> Equation:
        """Adds a total of `term` over the steps so far, and gives an equation to pass it on."""
        total = derived(name, f"total{len(self.carried)}")
        latest, before = derived(total, "latest"), derived(total, "before")
        self._declare(total, name)
        self._declare(latest, name)
        self._declare(before, name, is_input=True)
        self.carried[before] = Carried(total, total, nothing.value)
        whole, *parts = (replace(term.target, tensor=each) for each in (total, latest, before))
        joined = Apply("+" if term.combine == "sum" else "max", tuple(parts))
        self.equations += [replace(term, target=parts[0]), Equation(whole, term.kept, joined)]
        return Equation(term.target, term.kept, whole)

    def _moved(
        self, equation: Equation, target: str, tensor_of: Callable[[Read, Index], str]
    ) -> Equation:
        """The equation without its indices of time, in the new tensors."""
        program = self._old

        def untimed(read: Read, name: str) -> Read:
            slots = zip(program.tensors[read.tensor].axes, read.indices, strict=True)
            return Read(name, tuple(index for axis, index in slots if axis != program.time))

        def moved(read: Read) -> Read:
            if read.tensor not in program.tensors:  # the clock, or the stand-in below
                return read
            places = program.times(read)
            return untimed(read, tensor_of(read, places[0]) if places else self.at(read.tensor, 0))

        domain = tuple(over for over in equation.domain if over.axis != program.time)
        new = with_accesses(Equation(Read(""), domain, equation.body, equation.combine), moved)
        return replace(
            new, target=untimed(equation.target, target), origin=Origin(equation.origin.head)
        )

    def _early(self, read: Read, index: int) -> str:
        """The tensor that has one fixed index of an old one, as step 0 knows it."""
        program = self._old
        name = read.tensor
        if index > self._leads[name]:
            raise NotPiecewiseError(f"the first step looks ahead, at {show(read)}")
        if index == self._leads[name]:
            self._varying.add(now := self.at(name, index))
            return now
        if not self._declare(new := derived(name, f"at{index}"), name):
            return new
        for equation in map(program.equations.__getitem__, program.writers[name]):
            start, stop = self._span(equation)
            own = index - program.times(equation.target)[0].offset
            if not start.base and start.offset <= own and (stop.base or own < stop.offset):
                values = (
                    {step.variable: Index(None, own)} if (step := program.step(equation)) else {}
                )
                fixed = map_equation(equation, partial(substitute_index, values=values))
                added = self._moved(fixed, new, lambda read, at: self._early(read, at.offset))
                self.equations.append(added)
                if any(each.tensor in self._varying for each in added.reads):
                    self._varying.add(new)
        return new

    def _lagged(self, name: str, lag: int) -> str:
        """The tensor that has an old one's value of so many steps before its latest."""
        if lag > MOST_CARRIED_STEPS:
            raise NotPiecewiseError(f"`{name}` is read more than {MOST_CARRIED_STEPS} steps back")
        lead = self._leads[name]
        slot = derived(name, f"before{lag}")
        first = self._early(Read(name), lead - lag)
        is_late = first in self._varying  # so that it is known only once step 0 has its inputs
        if self._declare(slot, name, is_input=True):
            label = name if lag == 1 else derived(name, str(lag))
            self.carried[slot] = Carried(
                label, self.at(name, lead - lag + 1), 0.0 if is_late else first
            )
            self.lags[slot] = lag
        return self._first_or_later(first, slot) if is_late else slot

    def _latched(self, first: str) -> str:
        """The tensor that keeps the value which another has at step 0."""
        slot = derived(first, "kept")
        if slot not in self.tensors:
            self.tensors[slot] = Tensor(slot, self.tensors[first].axes, "input")
            self.carried[slot] = Carried(slot, self._first_or_later(first, slot), 0.0)
        return self._first_or_later(first, slot)

    def _first_or_later(self, first: str, later: str) -> str:
        if self.tensors[first].index_of:
            raise NotPiecewiseError(f"the integer input `{first}` is read at a fixed step")
        if (new := derived(later, "or_first")) not in self.tensors:
            self.tensors[new] = Tensor(new, self.tensors[later].axes)
            element, domain = Program(self._old.axes, self.tensors, ()).whole(new)
            choices = (replace(element, tensor=name) for name in (later, first))
            self.equations.append(Equation(element, domain, Apply("if", (self._clock(), *choices))))
        return new

    def _clock(self) -> Read:
        """The number of this step, from 0."""
        if _CLOCK not in self.tensors:
            after = derived("steps", "after")
            self.tensors |= {_CLOCK: Tensor(_CLOCK, (), "input"), after: Tensor(after, ())}
            self.equations.append(Equation(Read(after), (), apply("+", Read(_CLOCK), ONE)))
            self.carried[_CLOCK] = Carried("steps so far", after, 0.0)
        return Read(_CLOCK)

    def _declare(self, new: str, name: str, is_same: bool = False, is_input: bool = False) -> bool:
        """Adds a tensor with the shape of one step of an old one, and says whether it is new."""
        if new in self.tensors:
            return False
        old = self._old.tensors[name]
        axes = tuple(axis for axis in old.axes if axis != self._old.time)
        if is_same or is_input:
            kind = "input" if is_input else old.kind
            self.tensors[new] = Tensor(new, axes, kind, integer=old.integer, index_of=old.index_of)
        else:
            self.tensors[new] = Tensor(new, axes, "let")
        return True


def _with_numbers(expr: Expr, number: Callable[[Index], Expr | None]) -> Expr:
    """With other expressions for some of the indices that are used as numbers."""
    if isinstance(expr, Apply):
        return Apply(expr.op, tuple(_with_numbers(arg, number) for arg in expr.args))
    return (number(expr.index) if isinstance(expr, Position) else None) or expr
