"""The IR verifier, and the wrappers that run it after every pass."""

import re
from dataclasses import replace

import pytest

import elman
import verification
from elman._compiler.graph.differentiate import Differentiated
from elman._compiler.graph.products import expose_products
from elman._compiler.language.ir import (
    Apply,
    Axis,
    Const,
    Equation,
    Index,
    Noise,
    Position,
    Program,
    Range,
    Read,
    Size,
    Tensor,
    Truncation,
)
from support import WORDS
from verifier import verify

AXES = (Axis("time", "time"), Axis("batch", "batch"), Axis("unit"))
TENSORS = (
    Tensor("x", ("time", "batch"), "input"),
    Tensor("symbols", ("time", "batch"), "input", integer=True),
    Tensor("w", ("unit",), "param"),
    Tensor("y", ("time", "batch"), "let"),
)
T, B, U = Range.whole("t", "time", ("b",)), Range.whole("b", "batch"), Range.whole("u", "unit")
ONE = Const(1.0)


def at(tensor, *bases):
    return Read(tensor, tuple(map(Index, bases)))


X, Y, SYMBOL = (at(name, "t", "b") for name in ("x", "y", "symbols"))


def rule(body=ONE, target=Y, domain=(T, B, U), **options):
    return Equation(target, domain, body, **options)


def program(*equations, axes=(), tensors=()):
    return Program(
        {axis.name: axis for axis in (*AXES, *axes)},
        {tensor.name: tensor for tensor in (*TENSORS, *tensors)},
        equations,
    )


def having(*args, **options):
    return program(rule(*args, **options))


def length(axis, *of):
    return Position(Index(Size(axis, of)))


# The message, a program that earns it, and a valid neighbour.
CASES = [
    (
        "`a` is listed as `b`",
        Program({"b": Axis("a")}, {}, ()),
        Program({"a": Axis("a")}, {}, ()),
    ),
    (
        "`p` is listed as `q`",
        Program({}, {"q": Tensor("p", ())}, ()),
        Program({}, {"p": Tensor("p", ())}, ()),
    ),
    ("several time axes", program(axes=[Axis("a", "time")]), program(axes=[Axis("a")])),
    ("several batch axes", program(axes=[Axis("a", "batch")]), program(axes=[Axis("a")])),
    (
        "the axis `a` of `z` is not declared",
        program(tensors=[Tensor("z", ("a",))]),
        program(tensors=[Tensor("z", ("a",))], axes=[Axis("a")]),
    ),
    (
        "the integer tensor `z` is not given",
        program(tensors=[Tensor("z", (), "let", integer=True)]),
        program(tensors=[Tensor("z", (), "input", integer=True)]),
    ),
    (
        "the axis `a` is not declared",
        having(domain=(T, B, replace(U, axis="a"))),
        having(domain=(T, B, U)),
    ),
    ("the axis `c` is not declared", having(length("c")), having(length("unit"))),
    ("bound twice", having(domain=(T, B, U, U)), having(domain=(T, B, U))),
    ("`k` is not bound", having(at("w", "k")), having(at("w", "u"))),
    ("`n` is not bound", having(Noise((Index("n"),))), having(Noise((Index("u"),)))),
    ("`c` is not bound", having(length("time", "c")), having(length("time", "b"))),
    (
        "`e` is not bound",
        having(domain=(Range.whole("t", "time", ("e",)), B)),
        having(domain=(T, B)),
    ),
    (
        "a range's bound is a variable",
        having(domain=(T, B, replace(U, stop=Index("b")))),
        having(domain=(T, B, replace(U, stop=Index(None, 2)))),
    ),
    ("`unit` is not time", having(length("unit", "b")), having(length("time", "b"))),
    ("`u` is no batch variable", having(length("time", "u")), having(length("time", "b"))),
    (
        "a truncation needs a time variable",
        having(target=at("y", None, "b"), domain=(B,), truncation=Truncation(4, -1)),
        having(truncation=Truncation(4, -1)),
    ),
    ("no operation `tan`", having(Apply("tan", (X,))), having(Apply("exp", (X,)))),
    ("no operation `%`", having(Apply("%", (X, X))), having(Apply("/", (X, X)))),
    ("`if` of arity 2", having(Apply("if", (X, X))), having(Apply("if", (X, X, X)))),
    ("the tensor `z` is not declared", having(at("z", "u")), having(at("w", "u"))),
    ("the tensor `v` is not declared", having(target=at("v", "t", "b")), having(target=Y)),
    ("`x` has rank 2, not 1", having(at("x", "t")), having(X)),
    ("`b` runs along `batch`, but indexes `time`", having(at("x", "b", "t")), having(X)),
    ("the real tensor `x` is used as an index", having(at("w", X)), having(at("w", SYMBOL))),
    ("`symbols` is written or used as a value", having(SYMBOL), having(Position(Index(SYMBOL)))),
    (
        "`symbols` is written or used as a value",
        having(Apply("*", (at("w", SYMBOL), SYMBOL))),
        having(Apply("*", (at("w", SYMBOL), X))),
    ),
    ("`symbols` is written", having(target=SYMBOL), having(target=X)),
    ("the parameter `w` is written", having(target=at("w", "u")), having(target=X)),
    (
        "the writers of `y` mix sum and max",
        program(rule(), rule(combine="max")),
        program(rule(combine="max"), rule(combine="max")),
    ),
]


@pytest.mark.parametrize(("message", "broken", "neighbour"), CASES, ids=[c[0] for c in CASES])
def test_each_invariant(message, broken, neighbour):
    verify(neighbour)
    with pytest.raises(ValueError, match=re.escape(message)):
        verify(broken)


def test_the_message_shows_the_equation():
    with pytest.raises(ValueError) as caught:
        verify(having(Apply("*", (X, at("w", "k"))), domain=(T, B)))
    assert str(caught.value) == (
        "invalid IR: the variable `k` is not bound, in\n"
        "    for [t in 0..time, b in 0..batch]: y[t, b] sum= x[t, b] * w[k]"
    )


def test_a_pass_that_returns_invalid_ir_fails_the_test():
    expose_products(having(X))
    with pytest.raises(AssertionError, match="after expose_products: invalid IR: `x` has rank 2"):
        expose_products(having(at("x", "t")))


@pytest.mark.parametrize(
    "holder", [lambda p: (p, {}), lambda p: {"a": [p]}, lambda p: Differentiated(p, {}, (), ())]
)
def test_programs_inside_a_result_are_verified(holder):
    verification.verifying(holder)(having(X))
    with pytest.raises(AssertionError, match="invalid IR"):
        verification.verifying(holder)(having(at("x", "t")))


def test_source_is_verified_unless_it_has_errors():
    before = verification.verified["elaborate"]
    elman.Network("axis a; input x[a]; let y[i] = z[i];")
    assert verification.verified["elaborate"] == before
    elman.Network("axis a; input x[a]; input unread[a]; let y[i] = x[i];")
    assert verification.verified["elaborate"] == before + 1


def test_training_verifies_its_passes():
    before = verification.verified.copy()
    elman.train(WORDS, hidden=37, epochs=1)  # a size that no other test has compiled
    counts = verification.verified - before
    passes = {"prune", "simplify", "expose_products", "differentiate", "without_idle_steps"}
    assert passes | {"with_transposes", "lower"} <= set(counts)
    assert counts["simplify"] > counts["differentiate"]  # lowering simplifies again
