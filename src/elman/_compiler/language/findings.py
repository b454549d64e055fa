"""What is wrong with a source text, and where."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

Code = Literal[
    "syntax",
    "unknown-name",
    "axis-mismatch",
    "rank-mismatch",
    "transposed",
    "batch-mixing",
    "undefined-read",
    "cycle",
    "overlap",
    "bounds",
    "sees-its-answer",
    "unread-input",
    "no-gradient",
]
WARNINGS = ("unread-input", "no-gradient")

_EXCERPT_WIDTH = 120


class Inside(NamedTuple):
    """A stretch of a line of a part."""

    part: str
    line: int
    column: int
    width: int
    text: str  # of the whole line


@dataclass(frozen=True, order=True)
class Span:
    """A stretch of one source line. Lines and columns count from 1.

    For a place in a part it is the `use`, and `inside` leads from there to that place.
    """

    line: int = 1
    column: int = 1
    width: int = 1
    inside: tuple[Inside, ...] = ()


@dataclass(frozen=True)
class Finding:
    """An error or warning from `Network.audit`. `str(finding)` shows it under its source line.

    Attributes:
        code: The sort of mistake, such as "syntax", "undefined-read" or "transposed".
        severity: "error" or "warning". A network with an error cannot be run.
        line, column: Where it is in the source, counted from 1.
        message: The cause, and how to put it right.
        excerpt: The source line, with carets under the place.

    >>> (finding,) = elman.Network("let y = x;").audit()
    >>> finding.severity, finding.code, finding.line, finding.column
    ('error', 'unknown-name', 1, 9)
    """

    __module__ = "elman"

    code: str
    severity: Literal["error", "warning"]
    line: int
    column: int
    message: str
    excerpt: str

    def __str__(self) -> str:
        place = f"line {self.line}, column {self.column}"
        return f"{self.severity}[{self.code}] at {place}\n{self.excerpt}\n{self.message}"


@dataclass(frozen=True)
class Problem:
    """An error or warning from a pass. `located` adds the source line to make a Finding."""

    code: Code
    span: Span
    cause: str
    fix: str

    def located(self, source: str) -> Finding:
        return Finding(
            code=self.code,
            severity="warning" if self.code in WARNINGS else "error",
            line=self.span.line,
            column=self.span.column,
            message=f"{self.cause}. {self.fix}",
            excerpt=excerpt(source, self.span),
        )


def excerpt(source: str, span: Span) -> str:
    """The line of `span` with carets under it, and then the same in each part that it leads to."""
    own = _marked(source.split("\n")[span.line - 1], span)
    inner = (f"     in {place.part}:\n{_marked(place.text, place)}" for place in span.inside)
    return "\n".join([own, *inner])


def _marked(line: str, span: Span | Inside) -> str:
    skipped = max(0, span.column - _EXCERPT_WIDTH + 20)
    shown = "".join(c if c.isprintable() else " " for c in line[skipped:][:_EXCERPT_WIDTH])
    indent = span.column - 1 - skipped
    carets = "^" * max(1, min(span.width, len(shown) - indent))
    return f"{span.line:>4} | {shown.rstrip()}\n     | {' ' * indent}{carets}"
