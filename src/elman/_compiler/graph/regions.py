"""Which elements an access touches, for every length of time and size of batch at once.

A region is a box. Each end of each side is a constant, or a size plus a constant. Two such ends
change order at one size only, so trying the sizes around those crossings, and one beyond them
all, decides a question for every size: no solver is needed.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import product
from typing import TypeAlias

from elman._compiler.language.ir import (
    Equation,
    Index,
    Program,
    Range,
    Read,
    Size,
    Sizes,
    fixed_value,
)

Region: TypeAlias = tuple[tuple[Index, Index], ...]  # a start and a stop for each slot
_Box: TypeAlias = tuple[tuple[int, int], ...]

# Stands for any large size. It exceeds every constant, since the parser limits those.
LARGE = 10**13


@dataclass(frozen=True)
class Witness:
    """An element that shows a gap or an overlap, and the time and batch sizes at which it does."""

    element: tuple[int, ...]
    sizes: Sizes


def region(program: Program, sizes: Sizes, equation: Equation, access: Read) -> Region:
    """The smallest box around what `access` touches. `sizes` covers the static axes."""
    sides = []
    for axis, index in zip(program.tensors[access.tensor].axes, access.indices, strict=True):
        if isinstance(index.base, str):
            over = equation.range_of(index.base)
            start, stop = over.start + index.offset, over.stop + index.offset
        elif isinstance(index.base, Read):
            start, stop = Index(None), Index(Size(axis))
        else:
            start, stop = index, index + 1
        sides.append((_end(program, sizes, start), _end(program, sizes, stop)))
    return tuple(sides)


def target_region(program: Program, sizes: Sizes, equation: Equation) -> Region:
    return region(program, sizes, equation, equation.target)


def whole_region(program: Program, sizes: Sizes, tensor: str) -> Region:
    axes = program.tensors[tensor].axes
    return tuple((Index(None), _end(program, sizes, Index(Size(axis)))) for axis in axes)


def demand(program: Program, sizes: Sizes, outputs: Iterable[str]) -> dict[str, list[Region]]:
    """For each tensor, the regions that equations or the caller read."""
    wanted: dict[str, list[Region]] = {name: [] for name in program.tensors}
    for name in outputs:
        wanted[name].append(whole_region(program, sizes, name))
    for equation in program.equations:
        for read in equation.reads:
            wanted[read.tensor].append(region(program, sizes, equation, read))
    return wanted


def covers(written: Iterable[Region], wanted: Iterable[Region]) -> bool:
    written = tuple(written)
    return not any(missed_element(part, written) for part in wanted)


def hull(program: Program, name: str, parts: Sequence[Region]) -> tuple[Read, tuple[Range, ...]]:
    """Like `Program.whole`, but over just the steps that `parts` reach at any length."""
    element, whole = program.whole(name)
    domain = []
    for slot, over in enumerate(whole):
        if over.axis == program.time:
            start = min(part[slot][0].offset + bool(part[slot][0].base) for part in parts)
            stop = max(part[slot][1].offset - (not part[slot][1].base) for part in parts)
            over = replace(over, start=Index(None, start), stop=over.stop + stop)
        domain.append(over)
    return element, tuple(domain)


def _end(program: Program, sizes: Sizes, index: Index) -> Index:
    if isinstance(index.base, Size) and program.is_dynamic(index.base.axis):
        return Index(Size(index.base.axis), index.offset)
    return Index(None, fixed_value(index, sizes))


@lru_cache(maxsize=4096)
def shared_element(first: Region, second: Region) -> Witness | None:
    for sizes in _trials([first, second]):
        if common := _intersection(_box(first, sizes), _box(second, sizes)):
            return Witness(tuple(start for start, _ in common[0]), sizes)
    return None


@lru_cache(maxsize=4096)
def missed_element(wanted: Region, written: tuple[Region, ...]) -> Witness | None:
    """An element of `wanted` that none of `written` holds, at a large size if there is one."""
    for sizes in _trials([wanted, *written]):
        box = _box(wanted, sizes)
        remaining = _intersection(box, box)
        for cover in written:
            remaining = [rest for box in remaining for rest in _without(box, _box(cover, sizes))]
        if remaining:
            return Witness(tuple(start for start, _ in min(remaining)), sizes)
    return None


def _trials(regions: Sequence[Region]) -> Iterator[Sizes]:
    candidates: dict[str, set[int]] = {}
    for sides in zip(*regions, strict=True):
        ends = {end for side in sides for end in side}
        constants = [end.offset for end in ends if end.base is None]
        for end in ends:
            if isinstance(end.base, Size):
                near = (c - end.offset + step for c in constants for step in (-1, 0, 1))
                candidates.setdefault(end.base.axis, {1}).update(n for n in near if n >= 1)
    axes = sorted(candidates)
    for values in product(*([LARGE, *sorted(candidates[axis])] for axis in axes)):
        yield dict(zip(axes, values, strict=True))


def _box(of: Region, sizes: Sizes) -> _Box:
    return tuple((fixed_value(start, sizes), fixed_value(stop, sizes)) for start, stop in of)


def _intersection(first: _Box, second: _Box) -> list[_Box]:
    """The intersection of two boxes, as a list that is empty if they do not overlap."""
    box = tuple((max(a[0], b[0]), min(a[1], b[1])) for a, b in zip(first, second, strict=True))
    return [box] if all(start < stop for start, stop in box) else []


def _without(box: _Box, hole: _Box) -> Iterator[_Box]:
    if not (common := _intersection(box, hole)):
        yield box
        return
    for slot, ((start, stop), (cut_start, cut_stop)) in enumerate(zip(box, common[0], strict=True)):
        for side in ((start, cut_start), (cut_stop, stop)):
            if side[0] < side[1]:
                yield (*common[0][:slot], side, *box[slot + 1 :])
