"""Where the boxes, arrows and labels of a picture go.

Each step is a column, in which a box sits one row above whatever it reads within the step.
Arrows and labels then each take the least crowded of a few candidate places.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import product

from elman._compiler.graph.dependencies import components, reachable
from elman._compiler.views.unrolled import Arrow, Node, Unrolled

# Text is monospaced, so its width is known without measuring it.
FONT_SIZE, SMALL_FONT_SIZE, CHARACTER_WIDTH = 13, 11, 0.61
MARGIN = 24
_ROW_HEIGHT, _BOX_GAP, _COLUMN_GAP = 112, 26, 88
_BENDS, _TWIN_GAP = (0, 50, 90, 130, 180, 220, 260, 320), 22
_SAMPLES = [n / 40 for n in range(41)]


@dataclass(frozen=True)
class Rectangle:
    """An upright rectangle. Points are complex numbers: x + iy."""

    centre: complex
    width: float
    height: float

    def touches(self, point: complex, margin: complex = 0) -> bool:
        gap = point - self.centre
        return (
            abs(gap.real) < self.width / 2 + margin.real
            and abs(gap.imag) < self.height / 2 + margin.imag
        )


@dataclass(frozen=True)
class Curve:
    start: complex
    control: complex
    end: complex

    def at(self, t: float) -> complex:
        return (1 - t) ** 2 * self.start + 2 * t * (1 - t) * self.control + t**2 * self.end


@dataclass(frozen=True)
class Placement:
    columns: dict[int, Rectangle]  # by step
    boxes: dict[Node, Rectangle]
    curves: dict[Arrow, Curve]
    labels: dict[Arrow, Rectangle]
    size: complex


def captions(graph: Unrolled, node: Node) -> list[str]:
    """The small lines under a box's name."""
    box = graph.boxes[node]
    faults = ["undefined"] if box.role == "undefined" else sorted(box.faults)
    return [*box.parameters, *faults]


def place(graph: Unrolled) -> Placement:
    columns, boxes, size = _place_boxes(graph)
    curves: dict[Arrow, Curve] = {}
    for arrow in graph.arrows:
        ends = {arrow.source, arrow.target}
        twins = [curve for other, curve in curves.items() if {other.source, other.target} == ends]
        curves[arrow] = _route(arrow, boxes, twins, size.imag)
    traces = {arrow: [curve.at(t) for t in _SAMPLES[::2]] for arrow, curve in curves.items()}
    labels: dict[Arrow, Rectangle] = {}
    for arrow in (arrow for arrow in graph.arrows if arrow.label):
        width = len(arrow.label) * SMALL_FONT_SIZE * CHARACTER_WIDTH + 6
        half = complex(width / 2, SMALL_FONT_SIZE / 2 + 2)
        others = [point for other, trace in traces.items() if other != arrow for point in trace]
        options = [
            Rectangle(curves[arrow].at(t), width, 2 * half.imag)
            for t in sorted(_SAMPLES[4:-4], key=lambda t: abs(t - 0.5))
        ]
        taken = [*boxes.values(), *labels.values()]
        crowding = [
            300 * sum(rectangle.touches(option.centre, half + 4 + 4j) for rectangle in taken)
            + 50 * sum(option.touches(curve.end, 10 + 10j) for curve in curves.values())
            + sum(option.touches(point, 2 + 2j) for point in others)
            for option in options
        ]
        labels[arrow] = options[crowding.index(min(crowding))]
    return Placement(columns, boxes, curves, labels, size)


def _place_boxes(graph: Unrolled) -> tuple[dict[int, Rectangle], dict[Node, Rectangle], complex]:
    steps = sorted({node.step for node in graph.boxes if node.step is not None})
    links: dict[Node, list[Node]] = {node: [] for node in graph.boxes}
    for arrow in graph.arrows:
        links[arrow.source].append(arrow.target)
    results = reachable((node for node in graph.boxes if node.step is not None), links)
    rows, last = _rows(graph, results), max(steps, default=0)

    # A node with no step goes on the left if it only feeds the steps, and else on the right.
    def column_of(node: Node) -> float:
        if node.step is not None:
            return node.step
        feeds_the_end = last > 0 and [to.step for to in links[node]] == [last]
        return last + 1 if node in results or feeds_the_end else min(steps, default=0) - 1

    def shape(node: Node) -> tuple[float, float]:
        small = captions(graph, node)
        width = max([len(str(node)) * FONT_SIZE, *(len(text) * SMALL_FONT_SIZE for text in small)])
        return width * CHARACTER_WIDTH + 20, 30 + len(small) * (SMALL_FONT_SIZE + 2)

    top, left = max(rows.values()), float(MARGIN)
    height = (top + 1) * _ROW_HEIGHT + 16
    columns, boxes = {}, {}
    for column in sorted(set(map(column_of, graph.boxes))):
        members = [node for node in graph.boxes if column_of(node) == column]
        lines = {
            row: [node for node in members if rows[node.tensor] == row] for row in range(top + 1)
        }
        widths = {
            row: sum(shape(node)[0] + _BOX_GAP for node in line) for row, line in lines.items()
        }
        width = max(widths.values())
        for row, line in lines.items():
            x = left + (width - widths[row] + _BOX_GAP) / 2
            y = MARGIN + 16 + (top - row + 0.5) * _ROW_HEIGHT
            for node in line:
                boxes[node] = Rectangle(complex(x + shape(node)[0] / 2, y), *shape(node))
                x += shape(node)[0] + _BOX_GAP
        if column in steps:
            centre = complex(left + width / 2, MARGIN + height / 2)
            columns[int(column)] = Rectangle(centre, width, height)
        left += width + _COLUMN_GAP
    return columns, boxes, complex(left - _COLUMN_GAP + MARGIN, height + 2 * MARGIN)


def _rows(graph: Unrolled, results: set[Node]) -> dict[str, int]:
    below: dict[str, list[str]] = {node.tensor: [] for node in graph.boxes}
    for arrow in graph.arrows:
        if not arrow.is_recurrent and (arrow.source in results or arrow.target not in results):
            below[arrow.target.tensor].append(arrow.source.tensor)
    inputs = {node.tensor for node, box in graph.boxes.items() if box.role == "input"}
    rows: dict[str, int] = {}
    for group in components(below):
        for tensor in group:
            floor = 0 if tensor in inputs else 1
            above = (rows[under] + 1 for under in below[tensor] if under in rows)
            rows[tensor] = max([floor, *above])
    # A start value stands level with the base case that it feeds.
    for arrow in graph.arrows:
        is_start = arrow.source not in results and not below[arrow.source.tensor]
        if is_start and arrow.target in results:
            rows[arrow.source.tensor] = rows[arrow.target.tensor]
    return rows


def _route(arrow: Arrow, boxes: dict[Node, Rectangle], twins: list[Curve], height: float) -> Curve:
    """`twins` join the same two boxes, and this arrow has to keep clear of them."""
    source, target = boxes[arrow.source], boxes[arrow.target]
    if source is target:
        corner = source.centre + complex(source.width / 2 - 6, -source.height / 2)
        return Curve(corner - 34, corner - 17 - 56j - 30j * len(twins), corner)
    span = target.centre - source.centre
    others = [box for box in boxes.values() if box is not source and box is not target]
    across = 1j * span / abs(span)
    options = [
        Curve(source.centre, source.centre + span * share + across * bend * side, target.centre)
        for share, bend, side in product((0.5, 0.2, 0.8), _BENDS, (-1, 1))
    ]
    options = [c for c in options if all(0 < c.at(t).imag < height for t in _SAMPLES)]

    def crowding(curve: Curve) -> int:
        gaps = (min(abs(curve.at(0.5) - twin.at(t)) for t in _SAMPLES) for twin in twins)
        return _collisions(curve, others) + 8 * sum(gap < _TWIN_GAP for gap in gaps)

    whole = next((curve for curve in options[:6] if not crowding(curve)), None)
    whole = whole or min(options, key=crowding)
    begin = next(t for t in _SAMPLES if not source.touches(whole.at(t)))
    end = next(t for t in reversed(_SAMPLES) if not target.touches(whole.at(t), 2 + 2j))
    begin, end = _refine(whole, source, begin, -1), _refine(whole, target, end, 1)
    # The part of a quadratic curve between two of its points is a quadratic curve too.
    middle = 2 * whole.at((begin + end) / 2) - (whole.at(begin) + whole.at(end)) / 2
    return Curve(whole.at(begin), middle, whole.at(end))


def _collisions(curve: Curve, boxes: Iterable[Rectangle]) -> int:
    count = max(40, round(abs(curve.end - curve.start) / 8))
    points = [curve.at(n / count) for n in range(count + 1)]
    # Passing behind a box would look like an arrow to it, so that counts far more than coming near.
    penalties = ((10, 2 + 2j), (1, 10 + 16j))
    return sum(
        cost * any(box.touches(p, gap) for p in points) for box in boxes for cost, gap in penalties
    )


def _refine(curve: Curve, box: Rectangle, t: float, direction: int) -> float:
    """Moves `t` up to the edge of `box`."""
    while not box.touches(curve.at(t + direction / 1000), 1 + 1j) and 0 < t < 1:
        t += direction / 1000
    return t
