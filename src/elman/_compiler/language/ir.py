"""The one intermediate representation, which every pass takes and returns.

A program is a set of equations, in no particular order. Each says

    for every point of `domain`:  target[indices] += body

Every element starts at zero, so a variable that the target lacks is summed over, and several
equations may add to one element. (With `combine="max"`, read "max=" and minus infinity.)
There is no node for a scan, a cell, a matrix product or a softmax.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import count
from math import inf
from typing import ClassVar, Literal, TypeAlias

from elman._compiler.language.findings import Span

FUNCTIONS = ("tanh", "sigmoid", "relu", "softplus", "exp", "log", "sqrt", "abs", "sin", "cos")
# How many arguments each operation that is written as a call takes.
CALLS = {**dict.fromkeys(FUNCTIONS, 1), "floor": 1, "stop_gradient": 1, "min": 2, "max": 2}
DRAWS = {"normal": (1,), "uniform": (1, 2)}
COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")

# The integer inputs that noise is a hash of: one for each example, and one for all of a batch.
EXAMPLE_SEEDS, SHARED_SEED = "noise/seeds", "noise/seed"
# And those that count the steps of a stream before the piece in hand.
EXAMPLE_STEPS, SHARED_STEPS = "noise/steps", "noise/step"
NOISE_INPUTS = (EXAMPLE_SEEDS, SHARED_SEED, EXAMPLE_STEPS, SHARED_STEPS)

# In a program of many networks at once: their axis, and each one's length of each example.
MEMBER, MEMBER_LENGTHS = "population/member", "population/lengths"
# In native code, the input that stands for `time` as a number where it belongs to no example.
MEAN_LENGTH = "lengths/mean"

# What a file's observations add up to at each step, and its priors in all.
LOG_LIKELIHOOD, LOG_PRIOR = TOTALS = "log_likelihood", "log_prior"

UNBOUNDED = (-inf, inf)

Sizes: TypeAlias = Mapping[str, int]
Combine: TypeAlias = Literal["sum", "max"]


@dataclass(frozen=True)
class Size:
    """The size of an axis.

    For time, `of` names the batch variables whose own length is meant (the shortest, if there
    are several). With none, it is the longest length or, as a number, the mean length.
    """

    axis: str
    of: tuple[str, ...] = ()


@dataclass(frozen=True)
class Index:
    """`base + offset`. The base is a variable, a size, a lookup in an integer tensor, or zero."""

    base: str | Size | Read | None
    offset: int = 0

    def __add__(self, shift: int) -> Index:
        return Index(self.base, self.offset + shift)


@dataclass(frozen=True)
class Range:
    """A variable and the values that it takes. Neither bound has a variable for its base."""

    variable: str
    axis: str
    start: Index
    stop: Index

    @staticmethod
    def whole(variable: str, axis: str, of: tuple[str, ...] = ()) -> Range:
        return Range(variable, axis, Index(None), Index(Size(axis, of)))

    @property
    def is_whole(self) -> bool:
        reaches_end = isinstance(self.stop.base, Size) and self.stop.offset == 0
        return self.start == Index(None) and reaches_end


@dataclass(frozen=True)
class Const:
    value: float


@dataclass(frozen=True)
class Position:
    """An index used as a number."""

    index: Index


@dataclass(frozen=True)
class Read:
    """An element of a tensor. An equation's target has the same form."""

    tensor: str
    indices: tuple[Index, ...] = ()
    # Written as `transposed(R)[…]`. The indices are in the tensor's own order all the same.
    transposed: bool = field(default=False, compare=False)
    span: Span = field(default=Span(), compare=False)
    is_recurrent: bool = field(default=False, compare=False)  # set by `mark_recurrent`


@dataclass(frozen=True)
class Apply:
    """A pointwise operation: `+ - * /`, "neg", "if", one of COMPARISONS or CALLS, or "^"."""

    op: str
    args: tuple[Expr, ...]


@dataclass(frozen=True)
class Noise:
    """A number in [0, 1) that is a hash of the keys, and so the same wherever it is computed."""

    keys: tuple[Index, ...]
    is_normal: bool = False  # a standard normal number instead, made of two such hashes
    shift: tuple[Index, ...] = ()  # added to the last key

    # In 32 bits, for each key: add key * KEY_FACTOR, then for each round xor-shift and multiply.
    # The rounds are those of MurmurHash3's finaliser, and the result is the top 24 bits.
    KEY_FACTOR: ClassVar = 0x9E3779B9
    ROUNDS: ClassVar = ((16, 0x85EBCA6B), (13, 0xC2B2AE35))


Expr: TypeAlias = Const | Position | Read | Apply | Noise


@dataclass(frozen=True)
class Truncation:
    """Keeps step t only if t + `offset` lies in the same chunk of `length` steps.

    Steps outside the sequence count as its nearest end, so a base case stays within reach.
    """

    length: int
    offset: int


@dataclass(frozen=True)
class Origin:
    """The clause of the source that an equation came from."""

    head: Read
    mixes_batch: bool = False


@dataclass(frozen=True)
class Equation:
    target: Read
    domain: tuple[Range, ...]
    body: Expr
    combine: Combine = "sum"
    truncation: Truncation | None = None
    origin: Origin = field(default=Origin(Read("")), compare=False)

    @cached_property
    def reads(self) -> tuple[Read, ...]:
        """Every read in the equation, including repeats and lookups in the target's indices."""
        nodes = [*walk(self.body), *list(walk(self.target))[1:]]
        return tuple(node for node in nodes if isinstance(node, Read))

    @cached_property
    def reduced(self) -> tuple[Range, ...]:
        kept = {index.base for index in self.target.indices}
        return tuple(over for over in self.domain if over.variable not in kept)

    @property
    def kept(self) -> tuple[Range, ...]:
        return tuple(over for over in self.domain if over not in self.reduced)

    @property
    def accesses(self) -> tuple[Read, ...]:
        return (self.target, *self.reads)

    @property
    def positions(self) -> list[Index]:
        """The indices that the body uses as numbers."""
        return [node.index for node in walk(self.body) if isinstance(node, Position)]

    def with_range(self, new: Range) -> Equation:
        """The equation with another range for the variable of `new`."""
        domain = (new if over.variable == new.variable else over for over in self.domain)
        return replace(self, domain=tuple(domain))

    def range_of(self, variable: str) -> Range:
        return next(over for over in self.domain if over.variable == variable)


@dataclass(frozen=True)
class Axis:
    name: str
    role: Literal["time", "batch"] | None = None
    default: int | None = None


@dataclass(frozen=True)
class Initialiser:
    """An input's default, or how training starts a parameter."""

    rule: Literal["constant", "uniform", "normal", "orthogonal"]
    value: float = 1.0
    formulas: tuple[Expr, ...] = ()  # in place of `value`: two bounds, or arithmetic on sizes


@dataclass(frozen=True)
class Support:
    """That some elements of an input are observed, and so must suit their distribution."""

    distribution: str
    slots: tuple[slice, ...]
    excerpt: str  # the line of the observation


@dataclass(frozen=True)
class Tensor:
    name: str
    axes: tuple[str, ...]
    # "local" is a `let` inside a block; a "temporary" has no name in the source.
    kind: Literal["input", "param", "let", "local", "temporary"] = "temporary"
    initialiser: Initialiser | None = None
    # "out", "in" or "" for each slot; empty when no slot has a direction.
    directions: tuple[str, ...] = ()
    integer: bool = False
    index_of: str | None = None  # the axis that a user's integer input holds positions of
    span: Span = field(default=Span(), compare=False)
    bounds: tuple[float, float] = UNBOUNDED  # of a parameter, with both ends included
    supports: tuple[Support, ...] = field(default=(), compare=False)

    @property
    def is_given(self) -> bool:
        return self.kind in ("input", "param")


@dataclass(frozen=True)
class Program:
    axes: Mapping[str, Axis]
    tensors: Mapping[str, Tensor]
    equations: tuple[Equation, ...]

    @cached_property
    def time(self) -> str | None:
        return next((axis.name for axis in self.axes.values() if axis.role == "time"), None)

    @cached_property
    def batch(self) -> str | None:
        return next((axis.name for axis in self.axes.values() if axis.role == "batch"), None)

    @cached_property
    def writers(self) -> Mapping[str, list[int]]:
        """For each tensor, the positions of the equations that write it."""
        found: dict[str, list[int]] = {name: [] for name in self.tensors}
        for position, equation in enumerate(self.equations):
            found[equation.target.tensor].append(position)
        return found

    def is_dynamic(self, axis: str) -> bool:
        """Time and batch are sized at each call; every other axis is fixed when compiling."""
        return self.axes[axis].role is not None

    def is_static(self, tensor: str) -> bool:
        """Whether a tensor is the same for every step and example."""
        return not any(map(self.is_dynamic, self.tensors[tensor].axes))

    def named(self, *kinds: str) -> list[str]:
        if kinds not in self._named:  # every call of compiled code asks
            self._named[kinds] = [name for name, t in self.tensors.items() if t.kind in kinds]
        return list(self._named[kinds])

    @cached_property
    def _named(self) -> dict[tuple[str, ...], list[str]]:
        return {}

    def indices_on(self, axis: str | None, access: Read) -> list[Index]:
        slots = zip(self.tensors[access.tensor].axes, access.indices, strict=True)
        return [index for slot, index in slots if slot == axis]

    def times(self, access: Read) -> list[Index]:
        return self.indices_on(self.time, access)

    def step(self, equation: Equation) -> Range | None:
        """The equation's first range on the time axis, which a time loop would drive."""
        return next((over for over in equation.domain if over.axis == self.time), None)

    def step_offset(self, equation: Equation, access: Read) -> int | None:
        """The offset k if `access` is at t + k, where t is the equation's step. Else None."""
        step, indices = self.step(equation), self.times(access)
        if step and indices and indices[0].base == step.variable:
            return indices[0].offset
        return None

    def last_step(self, equation: Equation) -> Index:
        """The last step of the sequence that an equation is working on."""
        examples = self.indices_on(self.batch, equation.target)
        owners = tuple(index.base for index in examples if isinstance(index.base, str))
        return Index(Size(str(self.time), owners), -1)

    def whole(self, name: str) -> tuple[Read, tuple[Range, ...]]:
        """An access and a domain that cover a tensor, each sequence up to its own length."""
        free = (f"i{n}" for n in count() if f"i{n}" not in self.axes)  # or it could not be printed
        slots = dict(zip(free, self.tensors[name].axes, strict=False))
        examples = tuple(variable for variable, axis in slots.items() if axis == self.batch)
        domain = tuple(
            Range.whole(variable, axis, examples if axis == self.time else ())
            for variable, axis in slots.items()
        )
        return Read(name, tuple(map(Index, slots))), domain


def walk(expr: Expr) -> Iterator[Expr]:
    """`expr` and all that it contains, parents first."""
    yield expr
    if isinstance(expr, Apply):
        for arg in expr.args:
            yield from walk(arg)
    for index in own_indices(expr):
        if isinstance(index.base, Read):
            yield from walk(index.base)


def own_indices(expr: Expr) -> tuple[Index, ...]:
    match expr:
        case Read(indices=indices):
            return indices
        case Noise(keys, shift=shift):
            return keys + shift
        case Position(index):
            return (index,)
        case Const() | Apply():
            return ()


def lookups(expr: Expr) -> list[Read]:
    """The reads of integer tensors in `expr`."""
    bases = (index.base for node in walk(expr) for index in own_indices(node))
    return [base for base in bases if isinstance(base, Read)]


def variables(expr: Expr) -> set[str]:
    """The variables that the value of `expr` depends on."""
    found: set[str] = set()
    for node in walk(expr):
        for index in own_indices(node):
            if isinstance(index.base, str):
                found.add(index.base)
            elif isinstance(index.base, Size):
                found.update(index.base.of)
    return found


def map_indices(expr: Expr, change: Callable[[Index], Index]) -> Expr:
    match expr:
        case Const():
            return expr
        case Position(index):
            return Position(change(index))
        case Read(indices=indices):
            return replace(expr, indices=tuple(map(change, indices)))
        case Noise(keys, is_normal, shift):
            return Noise(tuple(map(change, keys)), is_normal, tuple(map(change, shift)))
        case Apply(op, args):
            return Apply(op, tuple(map_indices(arg, change) for arg in args))


def map_equation(equation: Equation, change: Callable[[Index], Index]) -> Equation:
    """Changes every index of an equation, the bounds of its ranges included."""
    target = replace(equation.target, indices=tuple(map(change, equation.target.indices)))
    domain = tuple(replace(r, start=change(r.start), stop=change(r.stop)) for r in equation.domain)
    return replace(equation, target=target, domain=domain, body=map_indices(equation.body, change))


def substitute(expr: Expr, values: Mapping[str, Index]) -> Expr:
    """`expr` with indices in place of variables."""
    return map_indices(expr, lambda index: substitute_index(index, values))


def substitute_read(read: Read, values: Mapping[str, Index]) -> Read:
    return replace(read, indices=tuple(substitute_index(index, values) for index in read.indices))


def substitute_index(index: Index, values: Mapping[str, Index]) -> Index:
    match index.base:
        case str(variable) if variable in values:
            return values[variable] + index.offset
        case Size(axis, of):
            # An example picked by position has no length of its own: such a program runs on
            # equal lengths only.
            owners = (values.get(owner, Index(owner)).base for owner in of)
            return Index(Size(axis, tuple(o for o in owners if isinstance(o, str))), index.offset)
        case Read() as lookup:
            return Index(substitute_read(lookup, values), index.offset)
        case _:
            return index


def rename_variables(equation: Equation, names: Mapping[str, str]) -> Equation:
    """The equation with its variables renamed. `names` must cover all of them."""
    values = {old: Index(new) for old, new in names.items()}
    equation = map_equation(equation, lambda index: substitute_index(index, values))
    domain = tuple(replace(over, variable=names[over.variable]) for over in equation.domain)
    return replace(equation, domain=domain)


def fixed_value(index: Index, sizes: Sizes) -> int:
    """The value of a bound, or of an index at a fixed position."""
    match index.base:
        case None:
            return index.offset
        case Size(axis):
            return sizes[axis] + index.offset
        case _:
            raise ValueError(f"{index} has no fixed value")


def extent(over: Range, sizes: Sizes) -> range:
    return range(fixed_value(over.start, sizes), fixed_value(over.stop, sizes))
