"""A picture in the report: it fits any screen until it is enlarged, and is legible on paper."""

import base64
import math
import re
from html import escape

# Lengths on paper are in points.
_SMALLEST_LABEL = 7.2
_ROOM = (530, 715)  # across and down: what both A4 and Letter have, inside page.html's margins
_OVERLAP = 50  # of two parts of a picture, so that a label at the cut is whole in one of them
_USUAL_FONT = 10  # for a picture without text
_WIDE = 800  # pixels, from which even a desktop's window may have to shrink a picture


def figure(svg: str, name: str) -> str:
    """The HTML of a picture. `name` is its description, and is unique in the page."""
    width, height, unit = re.findall(r'<svg[^>]*? width="([\d.]+)\w*" height="([\d.]+)(\w*)"', svg)[
        0
    ]
    fonts = re.findall(r'<text [^>]*?font-size(?:: |=")([\d.]+)', svg)
    scale = _SMALLEST_LABEL / min(map(float, fonts), default=_USUAL_FONT)
    printed = (scale * float(width), scale * float(height))
    content = f"data:image/svg+xml;base64,{base64.b64encode(svg.encode()).decode()}"
    parts = _parts(content, *printed)
    is_wide = float(width) * (4 / 3 if unit == "pt" else 1) > _WIDE
    switch = f"enlarge-{slug(name)}"
    return (
        f'<figure class="{"is-wide" * is_wide}" style="--printed: {printed[0]:.1f}pt">'
        f'<div class="whole" tabindex="0"><label for="{switch}">'
        f'<img alt="{escape(name)}" src="{content}"></label></div>{parts}'
        f'<figcaption><label><input type="checkbox" id="{switch}"> Full size</label> '
        f'<a download="{slug(name)}.svg" href="{content}">Save as SVG</a></figcaption></figure>'
    )


def slug(name: str) -> str:
    return re.sub(r"\W+", "-", name.lower())


def _parts(content: str, width: float, height: float) -> str:
    """A picture that is too large for the paper is printed in parts, and never made smaller."""
    lefts, part_width = _cuts(width, _ROOM[0])
    tops, part_height = _cuts(height, _ROOM[1])
    corners = [(left, top) for top in tops for left in lefts]
    if len(corners) == 1:
        return ""
    size = f'width="{part_width:.1f}pt" height="{part_height:.1f}pt"'
    image = f'<image width="{width:.1f}" height="{height:.1f}" href="{content}"/>'
    return "".join(
        f'<div class="part"><small>Part {number} of {len(corners)}</small><svg {size} '
        f'viewBox="{left:.1f} {top:.1f} {part_width:.1f} {part_height:.1f}">{image}</svg></div>'
        for number, (left, top) in enumerate(corners, 1)
    )


def _cuts(length: float, room: float) -> tuple[list[float], float]:
    """Where each of the fewest equal parts starts, and how long they are."""
    count = max(1, math.ceil((length - _OVERLAP) / (room - _OVERLAP)))
    stride = (length - _OVERLAP) / count
    return [number * stride for number in range(count)], stride + _OVERLAP
