"""A program as whole-array operations and scans, for a framework that has no indexed equations.

Every variable runs along the whole of its axis, and masks say where its equation holds. All
tensors share one time axis, which is long enough for every base case. A tensor is then the sum of
its masked equations, and a time loop is a scan whose state is the last few steps.
"""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial, reduce

from elman._compiler.backends.extents import margin_for, margins
from elman._compiler.bridges.arrays import Array, Operations
from elman._compiler.bridges.hoist import hoist_sums
from elman._compiler.bridges.labelled import Algebra, Labelled
from elman._compiler.graph.dependencies import edges
from elman._compiler.graph.schedule import schedule
from elman._compiler.language.algebra import factors, product
from elman._compiler.language.ir import (
    COMPARISONS,
    Apply,
    Const,
    Equation,
    Expr,
    Index,
    Position,
    Program,
    Range,
    Read,
    Size,
    Sizes,
    substitute,
    substitute_read,
)

_UNSAFE_OPERAND = {"log": 0, "sqrt": 0, "exp": 0, "^": 0, "/": 1}


class Lowering:
    """The order of a program's equations, worked out once and then run in any framework."""

    def __init__(self, program: Program, sizes: Sizes) -> None:
        program = replace(program, equations=tuple(map(_writing_at_its_step, program.equations)))
        self.program = program = hoist_sums(program, sizes)
        self.stages = schedule(len(program.equations), edges(program, sizes))
        ranges = [r for e in program.equations for r in e.domain if r.axis == program.time]
        rooms = [*margins(program, sizes).values(), margin_for((r.start, r.stop) for r in ranges)]
        self.before, self.after = max(r.before for r in rooms), max(r.after for r in rooms)
        self.has_margins = bool(self.before or self.after)

    def run(
        self,
        operations: Operations,
        sizes: Mapping[str, Array],
        given: Mapping[str, Array],
        defaults: Mapping[str, Array],
        lengths: Array | None,
        outputs: Collection[str],
    ) -> dict[str, Array]:
        """Computes `outputs`. A default of size 1 along a slot is broadcast along it."""
        arrays = _Arrays(self, Algebra(operations), sizes, lengths)
        for name, array in {**defaults, **given}.items():
            arrays.receive(name, array, is_whole=name in given)
        for stage in self.stages:
            equations = [self.program.equations[position] for position in stage.equations]
            if stage.direction:
                others = (e for e in self.program.equations if e not in equations)
                wanted = {*outputs, *(read.tensor for e in others for read in e.reads)}
                arrays.loop(equations, stage.direction, wanted)
            else:
                arrays.execute(*equations)
        return {name: arrays.visible(name) for name in outputs}


@dataclass
class _Step:
    """One step of a loop. `recent[name][k]` is that tensor k steps ago, without its time slot."""

    position: Array
    direction: int
    slots: Mapping[str, int]
    recent: dict[str, list[Array]]


@dataclass
class _Arrays:
    plan: Lowering
    algebra: Algebra
    sizes: Mapping[str, Array]
    lengths: Array | None
    values: dict[str, Array] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.program, self.operations = self.plan.program, self.algebra.operations
        operations, integer = self.operations, self.operations.integer
        self.coordinates = {a: operations.arange(integer(0), n) for a, n in self.sizes.items()}
        self.last_positions = {a: self._moved(n, "-", 1) for a, n in self.sizes.items()}
        if (time := self.program.time) and time in self.sizes:
            self.steps, room = self.coordinates[time], self.plan.before + self.plan.after
            stop = self._moved(self.sizes[time], "+", self.plan.after)
            self.coordinates[time] = operations.arange(integer(-self.plan.before), stop)
            self.last_positions[time] = self._moved(self.last_positions[time], "+", room)

    def receive(self, name: str, array: Array, is_whole: bool) -> None:
        tensor = self.program.tensors[name]
        for slot, axis in enumerate(tensor.axes):
            if axis == self.program.time and (self.plan.has_margins or not is_whole):
                last = self._moved(self.operations.size(array, slot), "-", 1)
                at = self._clipped(self.coordinates[axis], last)
                array = self.operations.take(array, slot, at)
        is_masked = tensor.integer or not self.needs_no_mask(name)
        if tensor.kind == "input" and not tensor.integer and (is_masked or not is_whole):
            array = self.operations.apply("+", array, self.zeros(tensor.axes))
        if is_masked:
            array = self._within_lengths(name, array)
        if tensor.index_of and tensor.index_of in self.sizes:
            array = self._in_range(array, tensor.index_of)
        self.values[name] = array

    def needs_no_mask(self, name: str) -> bool:
        """Whether a tensor's padding may hold anything.

        Every reduction masks its own terms, so padding can reach a result only by a gradient, by
        being added to the part of another clause, or by a read beyond either end.
        """
        if self.operations.has_gradients or self.plan.has_margins:
            return False
        writers = [self.program.equations[position] for position in self.program.writers[name]]
        is_one_piece = len(writers) == (0 if self.program.tensors[name].is_given else 1)
        is_whole = all(over.is_whole for equation in writers for over in equation.kept)
        return is_one_piece and is_whole

    def visible(self, name: str) -> Array:
        """A tensor without its base cases, and zero beyond each sequence's length."""
        array = self.whole(name)
        if self.lengths is not None:
            array = self._within_lengths(name, array)
        for slot, axis in enumerate(self.program.tensors[name].axes):
            if axis == self.program.time and self.plan.has_margins:
                at = self._moved(self.steps, "+", self.plan.before)
                array = self.operations.take(array, slot, at)
        return array

    def whole(self, name: str) -> Array:
        axes = self.program.tensors[name].axes
        return self.values[name] if name in self.values else self.zeros(axes)

    def zeros(self, axes: Sequence[str]) -> Array:
        value, labels = self.algebra.real(0), tuple(map(str, range(len(axes))))
        for label, axis in zip(labels, axes, strict=True):
            along = Labelled(self.coordinates[axis], (label,))
            value = self.algebra.where([self.algebra.apply("==", along, along)], value, 0)
        return self.algebra.laid(value, labels)

    def execute(self, equation: Equation) -> None:
        name, part = equation.target.tensor, _Scope(self, equation, None).contribution()
        so_far = self.values.get(name)
        self.values[name] = part if so_far is None else self.operations.apply("+", so_far, part)

    def loop(self, equations: Sequence[Equation], direction: int, wanted: Collection[str]) -> None:
        """Runs a time loop, and keeps every step of the tensors that are `wanted` after it."""
        program, operations = self.program, self.operations
        slots = {e.target.tensor: _step_slot(program, e, e.target) or 0 for e in equations}
        depths = dict.fromkeys(slots, 0)
        for equation in equations:
            for read in (read for read in equation.reads if read.tensor in slots):
                back = -direction * (program.step_offset(equation, read) or 0)
                depths[read.tensor] = max(depths[read.tensor], back)
        kept = {name: slot for name, slot in slots.items() if name in wanted}
        zeros = cache(self.zeros)
        blank = {n: zeros(_without(program.tensors[n].axes, slot)) for n, slot in slots.items()}

        def body(position: Array, state: list[Array]) -> tuple[list[Array], list[Array]]:
            earlier = iter(state)
            recent = {
                name: [blank[name], *(next(earlier) for _ in range(depths[name]))] for name in slots
            }
            for name in (name for name in slots if name in self.values):
                recent[name][0] = operations.take(self.values[name], slots[name], position)
            for equation in equations:
                step = _Step(position, direction, slots, recent)
                part = _Scope(self, equation, step).contribution()
                now = recent[equation.target.tensor]
                is_first = now[0] is blank[equation.target.tensor]
                now[0] = part if is_first else operations.apply("+", now[0], part)
            carried = [array for each in recent.values() for array in each[:-1]]
            return carried, [recent[name][0] for name in kept]

        state = [blank[name] for name in slots for _ in range(depths[name])]
        count = operations.size(self.coordinates[str(program.time)], 0)
        outputs = operations.scan(body, state, count, direction < 0)
        for (name, slot), stacked in zip(kept.items(), outputs, strict=True):
            order = [*range(1, slot + 1), 0, *range(slot + 1, len(program.tensors[name].axes))]
            self.values[name] = operations.transpose(stacked, order) if slot else stacked

    def positions(self, axis: str, coordinates: Labelled) -> Labelled:
        """Array positions for `coordinates`, clipped: reads outside the domain get masked."""
        at = self.algebra.shifted(coordinates, self.plan.before * (axis == self.program.time))
        return replace(at, array=self._clipped(at.array, self.last_positions[axis]))

    def _within_lengths(self, name: str, array: Array) -> Array:
        element, domain = self.program.whole(name)
        scope = _Scope(self, Equation(element, domain, element), None)
        return scope.masked(Labelled(array, tuple(over.variable for over in domain)))

    def _in_range(self, indices: Array, axis: str) -> Array:
        """The same indices, by a lookup that fails if any lies outside the axis."""
        operations = self.operations
        is_negative = operations.apply("<", indices, operations.integer(0))
        indices = operations.apply("if", is_negative, self.sizes[axis], indices)
        return operations.take(self.coordinates[axis], 0, indices)

    def _moved(self, positions: Array, op: str, amount: int) -> Array:
        return self.operations.apply(op, positions, self.operations.integer(amount))

    def _clipped(self, positions: Array, last: Array) -> Array:
        apply = self.operations.apply
        return apply("min", apply("max", positions, self.operations.integer(0)), last)


class _Scope:
    """Evaluates one equation, over its whole domain or at one step of a loop."""

    def __init__(self, arrays: _Arrays, equation: Equation, step: _Step | None) -> None:
        self._arrays, self._equation, self._step = arrays, equation, step
        self._algebra, self._program = arrays.algebra, arrays.program
        self._variables = {
            over.variable: Labelled(arrays.coordinates[over.axis], (over.variable,))
            for over in equation.domain
        }
        if step and (own := self._program.step(equation)):
            position = Labelled(step.position)
            self._variables[own.variable] = self._algebra.shifted(position, -arrays.plan.before)
        self._live = {over.variable: self._within(over) for over in equation.domain}

    def contribution(self) -> Array:
        """The array that the equation adds to its target, in the target's shape."""
        equation, algebra = self._equation, self._algebra
        reduced = [over.variable for over in equation.reduced]
        kept, inner = list[Labelled](), list[Labelled]()
        for name, conditions in self._live.items():
            for condition in conditions:
                # A kept step ends at its example's length, and that example may be reduced.
                is_inner = any(label in reduced for label in (name, *condition.labels))
                (inner if is_inner else kept).append(condition)
        parts = factors(equation.body)
        if reduced and not inner and equation.combine == "sum" and len(parts) > 1:
            left, right = (self._value(part, kept) for part in (parts[0], product(parts[1:])))
            left = self._along(left, set(reduced) - set(right.labels))
            value = algebra.contract(left, right, reduced)
        else:
            value = self._along(self._value(equation.body, [*kept, *inner]), reduced)
            value = algebra.where(inner, value, 0 if equation.combine == "sum" else -float("inf"))
            value = algebra.reduce(equation.combine, value, reduced)
        # A temporary is part of another equation, whose own mask covers it.
        name = equation.target.tensor
        is_covered = self._program.tensors[name].kind == "temporary" and equation.combine == "sum"
        return self._placed(value, [] if is_covered or self._arrays.needs_no_mask(name) else kept)

    def masked(self, value: Labelled) -> Array:
        live = [condition for conditions in self._live.values() for condition in conditions]
        return self._algebra.laid(self._only(live, value, self._equation.target), value.labels)

    def _only(self, conditions: Sequence[Labelled], value: Labelled, of: Read) -> Labelled:
        """`value` where the conditions hold, and elsewhere a zero of the type of its tensor."""
        is_integer = self._program.tensors[of.tensor].integer
        zero = Labelled(self._algebra.operations.integer(0)) if is_integer else 0
        return self._algebra.where(conditions, value, zero)

    def _placed(self, value: Labelled, conditions: list[Labelled]) -> Array:
        """`value` in the target's shape. A slot with no variable is masked to one position."""
        target, labels = self._equation.target, list[str]()
        for slot, axis in enumerate(self._program.tensors[target.tensor].axes):
            index = target.indices[slot]
            if isinstance(index.base, str) and index.base not in labels:
                labels += self._variables[index.base].labels
                continue
            labels.append(f"slot {slot}")
            along = Labelled(self._arrays.coordinates[axis], (labels[-1],))
            conditions = [*conditions, self._algebra.apply("==", along, self._index(index))]
        value = self._algebra.where(conditions, value, 0)
        return self._algebra.laid(self._along(value, labels), labels)

    def _along(self, value: Labelled, labels: Collection[str]) -> Labelled:
        """`value`, broadcast along each of `labels` that it lacks."""
        lacking = (self._variables[label] for label in labels if label not in value.labels)
        return self._algebra.where([self._algebra.apply("==", v, v) for v in lacking], value, 0)

    def _within(self, over: Range) -> list[Labelled]:
        if over.is_whole and over.axis != self._program.time:
            return []
        apply, here = self._algebra.apply, self._variables[over.variable]
        is_after_start = apply(">=", here, self._index(over.start))
        return [is_after_start, apply("<", here, self._index(over.stop))]

    def _index(self, index: Index) -> Labelled:
        match index.base:
            case None:
                return Labelled(self._algebra.operations.integer(index.offset))
            case str(variable):
                base = self._variables[variable]
            case Size(axis) if axis != self._program.time or self._arrays.lengths is None:
                base = Labelled(self._arrays.sizes[axis])
            case Size(_, ()):
                base = Labelled(self._algebra.operations.reduce("max", self._arrays.lengths, [0]))
            case Size(_, owners):
                lengths = (Labelled(self._arrays.lengths, (owner,)) for owner in owners)
                base = reduce(partial(self._algebra.apply, "min"), lengths)
            case Read() as lookup:
                base = self._read(lookup)
        return self._algebra.shifted(base, index.offset)

    def _value(self, expr: Expr, live: list[Labelled]) -> Labelled:
        """Evaluates `expr`. Unsafe operands are 1 where not `live`, or gradients get NaNs."""
        algebra, lengths = self._algebra, self._arrays.lengths
        match expr:
            case Const(value):
                return algebra.real(value)
            case Position(Index(Size(self._program.time, ()), offset)) if lengths is not None:
                steps = self._as_real(Labelled(algebra.operations.reduce("sum", lengths, [0])))
                count = self._as_real(Labelled(algebra.operations.size(lengths, 0)))
                return algebra.apply("+", algebra.apply("/", steps, count), algebra.real(offset))
            case Position(index):
                return self._as_real(self._index(index))
            case Read(tensor):
                axes = self._program.tensors[tensor].axes
                # Past the longest example, a maximum or a mean over the batch is not finite.
                is_pooled = self._program.time in axes and self._program.batch not in axes
                return algebra.where(live if is_pooled else [], self._read(expr), 0)
            case Apply("if", (condition, then, otherwise)):
                truth, zero = self._value(condition, live), algebra.real(0)
                holds, fails = (algebra.apply(op, truth, zero) for op in ("!=", "=="))
                branches = self._value(then, [*live, holds]), self._value(otherwise, [*live, fails])
                return algebra.apply("if", holds, *branches)
            case Apply(op, args):
                values = [self._value(arg, live) for arg in args]
                n = _UNSAFE_OPERAND.get(op)
                if n is not None and values[n].labels and algebra.operations.has_gradients:
                    values[n] = algebra.where(live, values[n], 1)
                result = algebra.apply(op, *values)
                return self._as_real(result) if op in COMPARISONS else result
        raise ValueError(f"{expr} is noise, which no export takes")

    def _as_real(self, value: Labelled) -> Labelled:
        return replace(value, array=self._algebra.operations.as_real(value.array))

    def _read(self, read: Read) -> Labelled:
        algebra, arrays = self._algebra, self._arrays
        array, slots = self._source(read)
        labels, picks = list[str](), []
        places = [self._index(index) for _, index in slots]
        uses = Counter(label for at in places for label in at.labels)
        for (axis, index), at in zip(slots, places, strict=True):
            is_plain = isinstance(index.base, str) and index.base not in labels
            is_lookup = isinstance(index.base, Read) and all(uses[n] == 1 for n in at.labels)
            if at.labels and not (is_plain or is_lookup):
                # A diagonal, or each example's own last step.
                along = Labelled(arrays.coordinates[axis], (f"slot {len(labels)}",))
                picks.append(algebra.apply("==", along, at))
                at = along
            elif index.offset or is_lookup or not at.labels:
                positions = arrays.positions(axis, at).array
                array = algebra.operations.take(array, len(labels), positions)
            labels += at.labels
        value = self._only(picks, Labelled(array, tuple(labels)), read)
        return algebra.reduce("sum", value, [n for n in labels if n.startswith("slot ")])

    def _source(self, read: Read) -> tuple[Array, list[tuple[str, Index]]]:
        """The array to index, which in a loop may be one recent step, with its axes and indices."""
        slots = list(zip(self._program.tensors[read.tensor].axes, read.indices, strict=True))
        if (step := self._step) and read.tensor in step.slots:
            slot = step.slots[read.tensor]
            back = -step.direction * read.indices[slot].offset
            if slot == _step_slot(self._program, self._equation, read) and back >= 0:
                return step.recent[read.tensor][back], [*slots[:slot], *slots[slot + 1 :]]
        return self._arrays.whole(read.tensor), slots


def _step_slot(program: Program, equation: Equation, access: Read) -> int | None:
    step = program.step(equation)
    return next((n for n, i in enumerate(access.indices) if step and i.base == step.variable), None)


def _without(labels: tuple[str, ...], slot: int) -> tuple[str, ...]:
    return labels[:slot] + labels[slot + 1 :]


def _writing_at_its_step(equation: Equation) -> Equation:
    """Shifts offsets out of the target: `h[t + 1] = f(t)` becomes `h[t] = f(t - 1)`."""
    shifts = {
        i.base: i.offset for i in reversed(equation.target.indices) if isinstance(i.base, str)
    }
    values = {variable: Index(variable, -offset) for variable, offset in shifts.items()}
    target, body = substitute_read(equation.target, values), substitute(equation.body, values)
    for variable, offset in shifts.items():
        over = equation.range_of(variable)
        moved = replace(over, start=over.start + offset, stop=over.stop + offset)
        equation = equation.with_range(moved)
    return replace(equation, target=target, body=body)
