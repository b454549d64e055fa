"""Source text to syntax tree. A syntax error raises ParseError, with a suggested fix."""

import math
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any

import lark
from lark import Token
from lark.lark import PostLex
from lark.tree import Meta

from elman._compiler.language import syntax
from elman._compiler.language.algebra import ARITHMETIC, evaluate
from elman._compiler.language.findings import Code, Problem, Span
from elman._compiler.language.ir import (
    CALLS,
    DRAWS,
    UNBOUNDED,
    Apply,
    Axis,
    Const,
    Expr,
    Index,
    Initialiser,
    Position,
    Size,
    Tensor,
    walk,
)
from elman._compiler.language.syntax import Name, Node, Number, Offset, Operation, Subscript

MAX_SOURCE_LENGTH = 50_000
MAX_NESTING = 100
MAX_RANK = 8
MAX_INTEGER = 1_000_000_000

_CHARACTER_FIXES = {
    "#": "Comments start with `//`.",
    "%": "Comments start with `//`, and there is no remainder operator.",
    "@": "Write a matrix product as a sum: `sum[k](R[h, k] * x[t, b, k])`.",
    "'": "Names hold letters, digits and `_`: write `h_prev`.",
    "×": "Write `*`.",
    "·": "Write `*`.",
    "–": "Write `-`.",
}
_STATEMENTS = (
    "Start a statement with `axis`, `input`, `param`, `let`, `fn` or `use`, or write an "
    "observation such as `y[t, b] ~ normal(0, 1);`."
)
_TERMINALS = {
    "NAME": "a name",
    "NUMBER": "a number",
    "FILE": 'a "file"',
    "$END": "the end of the file",
}
_REDUCTIONS = ("sum", "max", "logsumexp", "softmax")
_OPERATORS = {"PLUS", "TIMES", "OVER", "POWER", "COMPARISON"}


class ParseError(Exception):
    def __init__(self, span: Span, cause: str, fix: str, code: Code = "syntax") -> None:
        self.problem = Problem(code, span, cause, fix)


def parse(source: str) -> syntax.File:
    if len(source) > MAX_SOURCE_LENGTH:
        cause = f"The source is longer than the limit of {MAX_SOURCE_LENGTH:,} characters"
        raise ParseError(Span(), cause, "Check that this is a file of equations.")
    try:
        tree = _parser().parse(source)
    except lark.UnexpectedCharacters as error:
        fix = _CHARACTER_FIXES.get(error.char, "Remove it.")
        cause = f"{error.char!r} (U+{ord(error.char):04X}) is not part of the notation"
        raise ParseError(Span(error.line, error.column), cause, fix) from None
    except lark.UnexpectedToken as error:
        raise _unexpected(error, source) from None
    _limit_nesting(tree)
    try:
        return _ToSyntax().transform(tree)
    except lark.exceptions.VisitError as error:
        raise error.orig_exc from None


class _WholeWords(PostLex):
    """Makes lark lex whole names, or it would read `inputs` as the keyword `input` and `s`."""

    always_accept = ("NAME",)

    def process(self, stream: Iterator[Token]) -> Iterator[Token]:
        return stream


@cache
def _parser() -> lark.Lark:
    return lark.Lark.open(
        "grammar.lark", __file__, parser="lalr", postlex=_WholeWords(), propagate_positions=True
    )


def _unexpected(error: lark.UnexpectedToken, source: str) -> ParseError:
    token, accepted = error.token, error.accepts or error.expected
    at_end = token.type == "$END"
    found = _TERMINALS["$END"] if at_end else f"`{token}`"
    span = _span(token)
    if "TILDE" in accepted:  # a name has begun a statement, which is more often a slip than data
        tokens = list(_parser().lex(source if at_end else source[: token.start_pos]))
        ends = [n for n, each in enumerate(tokens, 1) if each.type == "SEMICOLON"]
        first = tokens[max(ends, default=0)]
        if first.type == "NAME":
            return ParseError(_span(first), f"Did not expect `{first}`", _STATEMENTS)
    closer = next((c for c in ("RPAR", "RSQB", "RBRACE", "SEMICOLON") if c in accepted), None)
    starts_line = not source[: token.start_pos].rpartition("\n")[2].strip()
    if closer and (at_end or starts_line or token.type in ("SEMICOLON", "RBRACE")):
        # What is missing belongs after the previous token, which may be lines above.
        before = list(_parser().lex(source if at_end else source[: token.start_pos]))[-1]
        span = Span(before.end_line or 1, before.end_column or 1)
        cause = f"Expected {_describe([closer])} before {found}"
        return ParseError(span, cause, "Add it at the caret.")
    if token == "*" and source[: token.start_pos].endswith("*"):
        return ParseError(span, "`**` is not part of the notation", "Write a power as `x ^ 2`.")
    if "AXIS" in accepted:
        fix = _STATEMENTS
    elif token.type == "RBRACE" and "LET" in accepted:
        fix = "End a block with its value, with no `;` after it."
    else:
        fix = f"Write {_describe(accepted)} here."
    return ParseError(span, f"Did not expect {found}", fix)


def _describe(terminals: Iterable[str]) -> str:
    names = set(terminals)
    if {"NAME", "NUMBER"} <= names:
        return "a value"
    shown = ["an operator"] if names & _OPERATORS else []
    for name in sorted(names - _OPERATORS - {"MINUS"}):
        shown.append(_TERMINALS.get(name) or f"`{_parser().get_terminal(name).pattern.value}`")
    return " or ".join(shown)


def _limit_nesting(tree: lark.Tree[Token]) -> None:
    pending = [(tree, 0)]
    while pending:
        node, depth = pending.pop()
        if depth > MAX_NESTING:
            cause = f"This expression nests deeper than the limit of {MAX_NESTING} operations"
            raise ParseError(_span(node.meta), cause, "Name its parts with `let`.")
        pending += [(child, depth + 1) for child in node.children if isinstance(child, lark.Tree)]


def _span(place: Meta | Token) -> Span:
    line, column = place.line or 1, place.column or 1
    same_line = place.end_line == line and place.end_column
    return Span(line, column, same_line - column if same_line else MAX_SOURCE_LENGTH)


def _offset(node: Node) -> Offset:
    match node:
        case Name(name):
            return Offset(name, 0)
        case Number(value) if value.is_integer() and abs(value) <= MAX_INTEGER:
            return Offset(None, int(value))
        case Operation("+" | "-" as op, (left, right)):
            a, b = _offset(left), _offset(right)
            if b.name is None:
                return Offset(a.name, a.amount + (b.amount if op == "+" else -b.amount))
            if a.name is None and op == "+":
                return Offset(b.name, a.amount + b.amount)
    raise ParseError(
        node.span,
        f"An index is one name plus or minus a whole number of at most {MAX_INTEGER:,}",
        "Write it like `t`, `t - 1`, `0`, `time - 1` or, with an integer input, `who[b]`.",
    )


def _formula(node: Node, cause: str, fix: str, has_sizes: bool = False) -> Expr:
    """Arithmetic on numbers and sizes. Any part that has no size is worked out."""
    match node:
        case Number(value):
            return Const(value)
        case Name("pi") if not has_sizes:
            return Const(math.pi)
        case Name(axis):
            return Position(Index(Size(axis)))
        case Operation(op, args) | syntax.Call(op, args) if op in ARITHMETIC:
            formula = Apply(op, tuple(_formula(arg, cause, fix, has_sizes) for arg in args))
            if len(args) != CALLS.get(op, len(args)):
                raise ParseError(node.span, f"`{op}` cannot take {len(args)} arguments", fix)
            if any(isinstance(part, Position) for part in walk(formula)):
                return formula
            if not math.isfinite(value := evaluate(formula, {})):
                raise ParseError(node.span, "This has no finite value", fix)
            return Const(value)
    raise ParseError(node.span, cause, fix)


def _number(node: Node, cause: str, fix: str) -> float:
    if not isinstance(formula := _formula(node, cause, fix), Const):
        raise ParseError(node.span, cause, fix)
    return formula.value


def _is_arithmetic(node: Node) -> bool:
    """Whether a node has nothing but numbers, and so can be worked out at once."""
    match node:
        case Operation(op, args) | syntax.Call(op, args):
            return op in ARITHMETIC and all(map(_is_arithmetic, args))
    return isinstance(node, Number)


def _initialiser(node: Node, kind: syntax.Kind) -> Initialiser:
    cause, fix = "An input's default is a number", "Write `= 0.0`."
    start, arguments = Initialiser("constant"), [node]
    if kind == "param":
        cause = "This is not a way to start a parameter"
        fix = "Write a number, `uniform(0.1)`, `uniform(a, b)`, `normal(0.1)` or `orthogonal`."
        match node:
            case Name("orthogonal"):
                return Initialiser("orthogonal")
            case syntax.Call(rule, given) if len(given) in DRAWS.get(rule, ()):
                start = Initialiser("uniform" if rule == "uniform" else "normal")
                arguments = list(given)
    match tuple(_formula(argument, cause, fix, kind == "param") for argument in arguments):
        case (Const(value),):
            if start.rule == "constant" or value >= 0:
                return Initialiser(start.rule, value)
        case formulas if kind == "param":
            return Initialiser(start.rule, formulas=formulas)
    raise ParseError(node.span, cause, fix)


def _name(token: Token) -> Name:
    return Name(str(token), _span(token))


def _head(name: Token, subscripts: tuple[Subscript, ...]) -> syntax.Element:
    span = _span(name)
    if subscripts and (last := subscripts[-1].span).line == span.line:
        span = Span(span.line, span.column, last.column + last.width + 1 - span.column)
    return syntax.Element(str(name), subscripts, span)


@lark.v_args(meta=True)
class _ToSyntax(lark.Transformer[Token, syntax.File]):
    """One method for each rule of the grammar."""

    def start(self, _: Meta, statements: list[object]) -> syntax.File:
        return syntax.File(
            tuple(s for s in statements if isinstance(s, syntax.AxisDeclaration)),
            tuple(s for s in statements if isinstance(s, Tensor)),
            tuple(s for s in statements if isinstance(s, syntax.Clause)),
            tuple(s for s in statements if isinstance(s, syntax.Observation)),
            tuple(s for s in statements if isinstance(s, syntax.Function)),
            tuple(s for s in statements if isinstance(s, syntax.Use)),
        )

    def axis(self, _: Meta, parts: list[Any]) -> syntax.AxisDeclaration:
        name, role, size = parts
        if role not in (None, "time", "batch"):
            raise ParseError(_span(role), f"`{role}` is not a role", "Write `time` or `batch`.")
        default = None
        if size is not None:
            if role:
                cause = f"The data sets the size of the {role} axis"
                raise ParseError(size.span, cause, "Remove the size.")
            if not isinstance(size, Number) or (default := _offset(size).amount) < 1:
                raise ParseError(size.span, "A size is a whole number", "Write 1 or more.")
        return syntax.AxisDeclaration(Axis(str(name), role and role.value, default), _span(name))

    def declaration(self, _: Meta, parts: list[Any]) -> Tensor:
        kind, name, slots, index_of, bounds, value = parts
        if bounds and kind == "input":
            raise ParseError(_span(name), "Only a parameter has bounds", "Remove them.")
        if index_of and (kind == "param" or value):
            cause = "Only an input with no default can index an axis"
            raise ParseError(_span(index_of), cause, f"Write `input {name}[…]: {index_of};`.")
        directions = tuple(direction for direction, _ in slots or ())
        return Tensor(
            name=str(name),
            axes=tuple(axis for _, axis in slots or ()),
            kind=kind,
            initialiser=None if value is None else _initialiser(value, kind),
            directions=directions if any(directions) else (),
            integer=index_of is not None,
            index_of=index_of and str(index_of),
            span=_span(name),
            bounds=bounds or UNBOUNDED,
        )

    def bounds(self, meta: Meta, ends: list[Node | None]) -> tuple[float, float]:
        fix = "Write `in 0..1`, or leave one end open: `in 0..`."
        low, high = (
            default if end is None else _number(end, "A bound is a number", fix)
            for end, default in zip(ends, UNBOUNDED, strict=True)
        )
        if low >= high:
            cause = f"The lower bound {low:g} is not below the upper bound {high:g}"
            fix = f"Write `in {high:g}..{low:g}`." if low > high else "Make it an input."
            raise ParseError(_span(meta), cause, fix, "bounds")
        return low, high

    def kind(self, _: Meta, parts: list[Token]) -> str:
        return str(parts[0])

    def slot(self, _: Meta, parts: list[Any]) -> tuple[str, str]:
        first, second = parts
        if second is not None and first not in ("out", "in"):
            fix = "Write `out` or `in`, or put a comma between two axes."
            raise ParseError(_span(first), f"`{first}` is not a direction", fix)
        return ("", str(first)) if second is None else (str(first), str(second))

    def indices(self, meta: Meta, parts: list[Any]) -> tuple[Any, ...]:
        if len(parts) > MAX_RANK:
            cause = f"This has more indices than the limit of {MAX_RANK}"
            raise ParseError(_span(meta), cause, "Split it into several tensors.")
        return tuple(parts)

    slots = indices

    def clause(self, meta: Meta, parts: list[Any]) -> syntax.Clause:
        mixes, name, subscripts, body = parts
        return syntax.Clause(_head(name, subscripts or ()), body, mixes)

    def observation(self, _: Meta, parts: list[Any]) -> syntax.Observation:
        name, subscripts, distribution, binders, *arguments = parts
        call = syntax.Call(str(distribution), tuple(arguments), _span(distribution))
        return syntax.Observation(_head(name, subscripts or ()), call, binders or ())

    def observed(self, _: Meta, parts: list[Token]) -> Token:
        return parts[0]

    def function(self, meta: Meta, parts: list[Any]) -> syntax.Function:
        name, *arguments = map(_name, parts[:-1])
        return syntax.Function(name, tuple(arguments), parts[-1], meta.end_pos - meta.start_pos)

    def use(self, _: Meta, parts: list[Any]) -> syntax.Use:
        source, name, *links = parts
        source = _name(source) if isinstance(source, Token) else source
        return syntax.Use(source, _name(name), tuple(links))

    def bundled(self, meta: Meta, parts: list[Token]) -> Name:
        return Name("".join(parts), _span(meta))

    def link(self, _: Meta, parts: list[Any]) -> tuple[Name, Name | Number]:
        name, value = parts
        if not isinstance(value, Name):
            cause = "A part's name is bound to a whole tensor, an axis or a number"
            fix = f"Give this a `let` of its own, and write `{name} = ITS_NAME`."
            value = Number(_number(value, cause, fix), value.span)
        return _name(name), value

    def mixes(self, _: Meta, parts: list[Token]) -> Name:
        return Name(str(parts[0]), _span(parts[0]))

    def index(self, meta: Meta, parts: list[Any]) -> Subscript:
        at, start, stop = parts
        bounds = None if start is None else (_offset(start), _offset(stop))
        if isinstance(at, syntax.Element):
            return Subscript(Offset(at.name, 0), bounds, _span(meta), at)
        return Subscript(_offset(at), bounds, _span(meta))

    def binary(self, meta: Meta, parts: list[Any]) -> Node:
        left, op, right = parts
        return Operation("-" if op.type == "MINUS" else str(op), (left, right), _span(meta))

    def power(self, meta: Meta, parts: list[Any]) -> Node:
        base, _, exponent = parts
        if _is_arithmetic(exponent):
            fix = "Write it like `x ^ 2`."
            exponent = Number(_number(exponent, "This is no exponent", fix), exponent.span)
        return Operation("^", (base, exponent), _span(meta))

    def negative(self, meta: Meta, parts: list[Any]) -> Node:
        if isinstance(operand := parts[1], Number):
            return Number(-operand.value, _span(meta))
        return Operation("neg", (operand,), _span(meta))

    def number(self, meta: Meta, parts: list[Token]) -> Node:
        if math.isinf(value := float(parts[0])):
            raise ParseError(_span(meta), "This number is too large", "Keep it below 1e308.")
        return Number(value, _span(meta))

    def name(self, meta: Meta, parts: list[Token]) -> Node:
        return Name(str(parts[0]), _span(meta))

    def element(self, meta: Meta, parts: list[Any]) -> Node:
        return syntax.Element(str(parts[0]), parts[1], _span(meta))

    def reduction(self, meta: Meta, parts: list[Any]) -> Node:
        name, binders, body = parts
        if name not in _REDUCTIONS:
            fix = (
                "Write `sum`, `max`, `logsumexp` or `softmax`; for a mean, divide a sum by the "
                "axis's name."
            )
            raise ParseError(_span(name), f"`{name}` is not a reduction", fix, "unknown-name")
        return syntax.Reduction(name.value, binders, body, _span(meta))

    def call(self, meta: Meta, parts: list[Any]) -> Node:
        name, *arguments, subscripts = parts
        argument = arguments[0] if len(arguments) == 1 else None
        if name == "transposed" or subscripts:
            if name == "transposed" and isinstance(argument, Name) and len(subscripts or ()) >= 2:
                swapped = (*subscripts[:-2], subscripts[-1], subscripts[-2])
                return syntax.Element(argument.name, swapped, _span(meta), transposed=True)
            cause = "Only a name, or a transposed matrix, takes indices"
            raise ParseError(_span(meta), cause, "Write `R[h, k]` or `transposed(R)[h, k]`.")
        if name == "sum" or (name == "max" and argument):
            cause = f"`{name}` does not say what it runs over"
            raise ParseError(_span(name), cause, f"Write `{name}[i](…)`.")
        return syntax.Call(str(name), tuple(arguments), _span(name))

    def block(self, meta: Meta, parts: list[Any]) -> Node:
        return syntax.Block(tuple(parts[:-1]), parts[-1], _span(meta))

    def binding(self, _: Meta, parts: list[Any]) -> tuple[Name, Node]:
        return Name(str(parts[0]), _span(parts[0])), parts[1]

    def conditional(self, meta: Meta, parts: list[Node]) -> Node:
        return Operation("if", tuple(parts), _span(meta))
