"""What every figure shares: colours, plain text, and saving."""

import io
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import wraps
from pathlib import Path
from threading import RLock
from typing import Any, ParamSpec, cast

import matplotlib
from cycler import cycler
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont, get_font
from matplotlib.text import Text
from matplotlib.transforms import Bbox, offset_copy

from elman._common.errors import warn
from elman._common.files import check_destination, write_bytes
from elman._common.sorts import FIGURE

# Okabe and Ito's colours, which stay apart for colour-blind readers.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
_FONT = "DejaVu Sans"  # it comes with Matplotlib, and has the whole IPA
# It comes with Matplotlib too, and has a box for every character. Where it is named, Matplotlib
# does not warn of each one that it draws, and `render` can say so once.
_BOXES = "Last Resort High-Efficiency"
SMALL_FONT = 8  # points, for labels that stand close together
_MOST_ROWS = 3  # of labels under an axis
_GAP = 1.5  # points between two labels in such a row
_STYLING = RLock()  # Matplotlib's settings are shared by all threads

_Arguments = ParamSpec("_Arguments")


@contextmanager
def styled() -> Iterator[None]:
    """Our style, as a context or a decorator. In it, a `$` in text never starts mathematics."""
    with _STYLING, matplotlib.rc_context(_style()):
        yield


def _style() -> Any:
    # For a character that one font lacks, Matplotlib goes on to the next.
    fonts = dict.fromkeys([_FONT, *matplotlib.rcParams["font.family"], _BOXES])
    return {
        "axes.prop_cycle": cycler(color=COLOURS),
        "axes.spines.right": False,
        "axes.spines.top": False,
        "date.converter": "concise",
        "font.family": list(fonts),
        "legend.frameon": False,
        "pdf.fonttype": 42,  # journals refuse the default, Type 3
        "svg.fonttype": "none",  # text, and not its outlines
        "svg.hashsalt": "elman",
        "text.parse_math": False,
        "text.usetex": False,
    }


class _StyledFigure(Figure):
    """A figure that keeps its text real, whoever saves it."""

    def savefig(self, *arguments: Any, **options: Any) -> None:
        with styled():
            super().savefig(*arguments, **options)


def figure_function(draw: Callable[_Arguments, Axes]) -> Callable[_Arguments, Axes]:
    """Draws in our style, and keeps the labels plain text even under later settings."""

    @wraps(draw)
    def in_style(*arguments: _Arguments.args, **options: _Arguments.kwargs) -> Axes:
        with styled():
            axes = draw(*arguments, **options)
            for text in axes.findobj(Text):
                text.set_parse_math(False)
                text.set_usetex(False)
                text.set_fontfamily(_without_boxes(matplotlib.rcParams["font.family"]))
        return axes

    return in_style


def new_axes(width: float, height: float) -> Axes:
    return _StyledFigure(figsize=(width, height), layout="constrained").add_subplot()


def label_points(axes: Axes, points: Any, labels: Sequence[str], colours: Sequence[Any]) -> None:
    """Puts each label near its point, and clear of the others. Call it when the rest is drawn."""
    from textalloc import allocate

    axes.get_figure(root=True).draw_without_rendering()  # type: ignore[union-attr]
    axes.autoscale(False)
    options: dict[str, Any] = {"margin": 0.003, "min_distance": 0.008, "max_distance": 0.3}
    options |= {"linecolor": "0.6", "linewidth": 0.5, "nbr_candidates": 600, "textcolor": colours}
    x, y = points.T
    allocate(axes, x, y, list(map(visible, labels)), x_scatter=x, y_scatter=y, **options)


def label_columns(axes: Axes, places: Any, labels: Sequence[str], size: float = SMALL_FONT) -> None:
    """Labels the x axis with symbols. Call it when the rest is drawn.

    A turned letter passes for another, above all in the IPA. So labels stay upright, and one that
    has no room goes a row lower. Only words are turned, since rows of them are hard to follow.
    """
    figure = cast(Figure, axes.get_figure(root=True))
    axes.set_xticks(places, list(map(visible, labels)), fontsize=size)
    figure.draw_without_rendering()
    texts = axes.get_xticklabels()
    rows = _rows([text.get_window_extent() for text in texts], _GAP * figure.dpi / 72)
    # Two long labels may be just <eol> and <unk>, among letters.
    has_words = sum(label.isascii() and len(label) > 3 for label in labels) > 2
    is_turned = max(rows, default=0) >= (1 if has_words else _MOST_ROWS)
    for text, row in zip(texts, rows, strict=True):
        if not is_turned:
            down = -1.25 * size * row
            text.set_transform(offset_copy(text.get_transform(), figure, y=down, units="points"))
        elif len(text.get_text()) > 1:
            text.set_rotation(90)


def _rows(boxes: Sequence[Bbox], gap: float) -> list[int]:
    """For each box, from the left, the first row in which it is clear of those before it."""
    ends: dict[int, float] = {}
    rows = []
    for box in boxes:
        row = next((row for row, end in ends.items() if end + gap <= box.x0), len(ends))
        ends[row] = box.x1
        rows.append(row)
    return rows


def add_legend(axes: Axes, marks: Sequence[Artist], labels: Sequence[str], **place: Any) -> None:
    if marks:  # the space keeps a label that starts with _ from being left out
        axes.legend(marks, [f" {visible(label, 60)}" for label in labels], **place)


def visible(text: str, most: int = 20) -> str:
    """A symbol as a label: a space and other unprintable characters are spelled out."""
    shown = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
    return "␣" if shown == " " else shown[:most] + "…" * (len(shown) > most)


def render(figure: Figure, form: str) -> bytes:
    undated = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}
    options: dict[str, Any] = {"dpi": 150, "bbox_inches": "tight", "metadata": undated.get(form)}
    content = io.BytesIO()
    with styled():
        for text in figure.findobj(Text):
            text.set_fontfamily([*_without_boxes(text.get_fontfamily()), _BOXES])
        figure.savefig(content, format=form, **options)
        if form == "svg":  # whose reader has fonts of its own
            return content.getvalue().replace(f", '{_BOXES}'".encode(), b"")
        if missing := _missing_characters(figure):
            warn(
                f"No font has {unicodedata.name(missing[0], ascii(missing[0]))}, so the figure "
                "shows boxes. Save it as .svg, or name a font for this script in Matplotlib's "
                "setting `font.family`."
            )
    return content.getvalue()


def _without_boxes(fonts: Sequence[str]) -> list[str]:
    return [font for font in fonts if font != _BOXES]


def _missing_characters(figure: Figure) -> list[str]:
    texts = (text.get_text() for text in figure.findobj(Text) if text.get_visible())
    missing = sorted(filter(str.isprintable, set("".join(texts))))
    for family in _without_boxes(matplotlib.rcParams["font.family"]):
        font = get_font(findfont(FontProperties(family=[family])))
        missing = [character for character in missing if not font.get_char_index(ord(character))]
    return missing


def save(figure: Figure, path: Path) -> None:
    check_destination(path, FIGURE)
    write_bytes(path, render(figure, path.suffix.lower()[1:]), FIGURE)
