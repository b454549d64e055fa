"""What every figure shares: colours, plain text, and saving."""

import io
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import wraps
from pathlib import Path
from typing import Any, ParamSpec

import matplotlib
from cycler import cycler
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text

from elman._common.errors import ElmanError
from elman._common.files import write_bytes

# Okabe and Ito's colours, which stay apart for colour-blind readers.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
_FONT = "DejaVu Sans"  # it comes with Matplotlib, and has the whole IPA
_FORMATS = ("svg", "pdf", "png")


_Arguments = ParamSpec("_Arguments")


@contextmanager
def styled() -> Iterator[None]:
    """Our style, as a context or a decorator. In it, a `$` in text never starts mathematics."""
    settings: Any = {
        "axes.prop_cycle": cycler(color=COLOURS),
        "axes.spines.right": False,
        "axes.spines.top": False,
        "date.converter": "concise",
        "font.family": _FONT,
        "legend.frameon": False,
        "svg.hashsalt": "elman",
        "text.parse_math": False,
        "text.usetex": False,
    }
    with matplotlib.rc_context(settings):
        yield


def figure_function(draw: Callable[_Arguments, Axes]) -> Callable[_Arguments, Axes]:
    """Draws in our style, and keeps the labels plain text even under later settings."""

    @wraps(draw)
    def in_style(*arguments: _Arguments.args, **options: _Arguments.kwargs) -> Axes:
        with styled():
            axes = draw(*arguments, **options)
            for text in axes.findobj(Text):
                text.set_parse_math(False)
                text.set_usetex(False)
                text.set_fontfamily(_FONT)
        return axes

    return in_style


def new_axes(width: float, height: float) -> Axes:
    return Figure(figsize=(width, height), layout="constrained").add_subplot()


def add_legend(axes: Axes, marks: Sequence[Artist], labels: Sequence[str], **place: Any) -> None:
    if marks:  # the space keeps a label that starts with _ from being left out
        axes.legend(marks, [f" {visible(label, 60)}" for label in labels], **place)


def visible(text: str, most: int = 20) -> str:
    """A symbol as a label: a space and other unprintable characters are spelled out."""
    shown = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
    return "␣" if shown == " " else shown[:most] + "…" * (len(shown) > most)


def check_figure_path(path: Path) -> str:
    """The format that a figure's file name asks for."""
    if (form := path.suffix.lower()[1:]) not in _FORMATS:
        raise ElmanError(f"Cannot draw to {path}: end its name in .svg, .pdf or .png.")
    return form


@styled()
def render(figure: Figure, form: str) -> bytes:
    content, undated = io.BytesIO(), {"svg": {"Date": None}, "pdf": {"CreationDate": None}}
    figure.savefig(content, format=form, dpi=150, metadata=undated.get(form))
    return content.getvalue()


def save(figure: Figure, path: Path) -> None:
    write_bytes(path, render(figure, check_figure_path(path)))
