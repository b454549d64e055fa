"""What every figure shares: colours, plain text, and saving."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib
from cycler import cycler
from matplotlib.figure import Figure

from elman._errors import ElmanError
from elman._files import write_bytes

# Okabe and Ito's colours, which stay apart for colour-blind readers.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
_FORMATS = ("svg", "pdf", "png")


@contextmanager
def styled() -> Iterator[None]:
    """Also a decorator. Text made in here is never taken for mathematics, whatever `$` it has."""
    settings: Any = {
        "axes.prop_cycle": cycler(color=COLOURS),
        "axes.spines.right": False,
        "axes.spines.top": False,
        "font.family": "DejaVu Sans",  # it comes with Matplotlib, and has the whole IPA
        "legend.frameon": False,
        "svg.hashsalt": "elman",
        "text.parse_math": False,
        "text.usetex": False,
    }
    with matplotlib.rc_context(settings):
        yield


def check_figure_path(path: Path) -> str:
    """The format that its name asks for."""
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
