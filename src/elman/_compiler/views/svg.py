"""The unrolled graph as a self-contained SVG picture."""

from collections.abc import Iterator
from html import escape
from textwrap import wrap

from elman._compiler.views.colours import FAULT, FILLS, INK, RECURRENT
from elman._compiler.views.placement import (
    CHARACTER_WIDTH,
    FONT_SIZE,
    MARGIN,
    SMALL_FONT_SIZE,
    Curve,
    Rectangle,
    captions,
    place,
)
from elman._compiler.views.unrolled import Node, Unrolled

_NOTE_HEIGHT = 18


def as_svg(graph: Unrolled) -> str:
    placed = place(graph)
    width = max(placed.size.real, 560 if graph.notes else 0)
    per_line = int((width - 2 * MARGIN) / (FONT_SIZE * CHARACTER_WIDTH))
    notes = [line for note in graph.notes for line in wrap(note, per_line)]
    height = placed.size.imag + len(notes) * _NOTE_HEIGHT + MARGIN * bool(notes)
    parts = ['<rect width="100%" height="100%" fill="#ffffff"/>']
    for step, column in placed.columns.items():
        parts.append(_rectangle(column, "#f7f8fa"))
        parts.append(_text(column.centre - 1j * (column.height / 2 - 16), f"t = {step}", "#6b7385"))
    colours = {a: FAULT if a.faults else RECURRENT if a.is_recurrent else INK for a in graph.arrows}
    arrows = sorted(placed.curves, key=lambda arrow: bool(arrow.faults))  # a fault is on top
    drawn = [_arrow(placed.curves[arrow], colours[arrow], bool(arrow.faults)) for arrow in arrows]
    parts += [line for line, _ in drawn]
    for node, rectangle in placed.boxes.items():
        parts += _box(graph, node, rectangle)
    for arrow, label in placed.labels.items():
        parts.append(_rectangle(label, "#ffffff"))
        parts.append(_text(label.centre, arrow.label, colours[arrow], SMALL_FONT_SIZE))
    parts += [head for _, head in drawn]
    for number, line in enumerate(notes):
        start = complex(MARGIN, placed.size.imag + number * _NOTE_HEIGHT)
        parts.append(_text(start, line, FAULT, anchor="start"))
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width:.0f}" height="{height:.0f}" '
        f'viewBox="0 0 {width:.0f} {height:.0f}" role="img" '
        'font-family="DejaVu Sans Mono, Menlo, Consolas, monospace">'
    )
    title = "<title>The dependency graph, unrolled in time</title>"
    return "\n".join([head, title, *parts, "</svg>\n"])


def _box(graph: Unrolled, node: Node, rectangle: Rectangle) -> Iterator[str]:
    box, small = graph.boxes[node], captions(graph, node)
    is_faulty = bool(box.faults) or box.role == "undefined"
    yield _rectangle(rectangle, FILLS[box.role], _stroke(FAULT if is_faulty else INK, is_faulty))
    first = rectangle.centre - 1j * (rectangle.height / 2 - 15)
    yield _text(first, str(node), INK)
    for number, text in enumerate(small):
        colour = "#5d6678" if text in box.parameters else FAULT
        centre = first + 1j * (15 + number * (SMALL_FONT_SIZE + 2))
        yield _text(centre, text, colour, SMALL_FONT_SIZE)


def _arrow(curve: Curve, colour: str, is_faulty: bool) -> tuple[str, str]:
    """Its line and its head."""
    heading = (curve.end - curve.control) / (abs(curve.end - curve.control) or 1)
    path = f"M {_point(curve.start)} Q {_point(curve.control)} {_point(curve.end - 6 * heading)}"
    line = f'<path d="{path}" fill="none" {_stroke(colour, is_faulty)}/>'
    corners = (curve.end + heading * corner for corner in (0, -9 + 4j, -9 - 4j))
    return line, f'<polygon points="{" ".join(map(_point, corners))}" fill="{colour}"/>'


def _stroke(colour: str, is_faulty: bool) -> str:
    style = 'stroke-width="2" stroke-dasharray="6 3"' if is_faulty else 'stroke-width="1.2"'
    return f'stroke="{colour}" {style}'


def _rectangle(shape: Rectangle, fill: str, stroke: str = "") -> str:
    corner = shape.centre - complex(shape.width, shape.height) / 2
    place = f'x="{corner.real:.1f}" y="{corner.imag:.1f}"'
    size = f'width="{shape.width:.1f}" height="{shape.height:.1f}"'
    return f'<rect {place} {size} rx="6" fill="{fill}" {stroke}/>'


def _text(
    centre: complex, text: str, colour: str, size: int = FONT_SIZE, anchor: str = "middle"
) -> str:
    place = f'x="{centre.real:.1f}" y="{centre.imag + 0.35 * size:.1f}" text-anchor="{anchor}"'
    return f'<text {place} font-size="{size}" fill="{colour}">{escape(text)}</text>'


def _point(point: complex) -> str:
    return f"{point.real:.1f},{point.imag:.1f}"
