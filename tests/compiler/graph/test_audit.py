"""Each refused program stands beside an accepted neighbour."""

import pytest

import elman
from support import HEADER

BASE = (
    HEADER
    + """input first[batch, unit] = 0.0;
param W[unit, feature];
param R[out unit, in unit];
let s[-1, b, j] = first[b, j];
let s[t in 0..time, b, j] = tanh(sum[i](W[j, i] * X[t, b, i]) + sum[k](R[j, k] * s[t - 1, b, k]));
let Y[t, b, j] = s[t, b, j];
"""
)
PRODUCT = "sum[k](R[j, k] * s[t - 1, b, k])"
SQUARE = "param Q[out unit, in unit];"


def edited(old, new, extra=""):
    assert old in BASE
    return BASE.replace(old, new) + extra


def codes(source):
    return [finding.code for finding in elman.Network(source).audit()]


REFUSED = {
    "swapped indices": ("transposed", edited("R[j, k]", "R[k, j]")),
    "consistent renaming": (
        "transposed",
        edited(
            f"j] = tanh(sum[i](W[j, i] * X[t, b, i]) + {PRODUCT}",
            "k] = tanh(sum[i](W[k, i] * X[t, b, i]) + sum[j](R[j, k] * s[t - 1, b, j])",
        ),
    ),
    "transposed copy": ("transposed", edited("R[j, k]", "Q[j, k]", "let Q[m, n] = 2 * R[n, m];")),
    "transposed before the sum": (
        "transposed",
        edited(PRODUCT, "sum[k](p[t, b, j, k])", "let p[t, b, j, k] = R[k, j] * s[t - 1, b, k];"),
    ),
    "beside a sound product": (
        "transposed",
        edited(PRODUCT, "sum[k](R[k, j] * s[t - 1, b, k] + Q[j, k] * first[b, k])", SQUARE),
    ),
    "under a mask": ("transposed", edited("R[j, k]", "Q[j, k] * R[k, j]", SQUARE)),
    "in a sum of matrices": (
        "transposed",
        edited("R[j, k]", "M[j, k]", SQUARE + "let M[m, n] = R[n, m] + Q[m, n];"),
    ),
    "before another matrix": (
        "transposed",
        edited(PRODUCT, "sum[m, k](Q[j, m] * R[k, m] * s[t - 1, b, k])", SQUARE),
    ),
    "on the way to a loss": (
        "transposed",
        BASE + "input x[unit]; let y[j] = sum[k](R[k, j] * x[k]); let loss = sum[j](y[j]);",
    ),
    "too many clauses": ("syntax", BASE + "let z = 1;" * 65),
    "transposed twice": ("transposed", edited("R[j, k]", "transposed(R)[k, j]")),
    "sum over examples": ("batch-mixing", edited(PRODUCT, "sum[c, k](R[j, k] * s[t - 1, c, k])")),
    "fixed example": ("batch-mixing", edited("s[t - 1, b, k]", "s[t - 1, 0, k]")),
    "mean flowing back": (
        "batch-mixing",
        edited(
            "= s[t, b, j]",
            "= s[t, b, j] - m2[t, j]",
            "let m[t, j] = sum[b](s[t, b, j]); let m2[t, j] = m[t, j] / batch;",
        ),
    ),
    "reads ahead": ("undefined-read", edited("t - 1", "t + 1")),
    "too few base cases": ("undefined-read", edited("t - 1", "t - 2")),
    "no base case": (
        "undefined-read",
        edited("let s[-1, b, j] = first[b, j];", "let Z[b, j] = first[b, j];"),
    ),
    "input before its start": (
        "undefined-read",
        edited("X[t, b, i]", "(X[t, b, i] - X[t - 1, b, i])"),
    ),
    "second step of one": ("undefined-read", BASE + "let Z[b, j] = s[1, b, j];"),
    "past the last unit": ("undefined-read", BASE + "let Z[t, b, j] = s[t, b, j + 1];"),
    "past the last example": (
        "undefined-read",
        BASE + "let n = sum[t in 0..time, b in 0..batch + 9](1);",
    ),
    "same step": ("cycle", edited("t - 1", "t")),
    "through another state": ("cycle", edited("s[t - 1, b, k]", "Y[t, b, k]")),
    "all steps": ("cycle", edited(PRODUCT, f"{PRODUCT} + sum[u](s[u, b, j])")),
    "both ways": (
        "cycle",
        edited(PRODUCT, f"{PRODUCT} + s[t + 1, b, j]", "let s[time, b, j] = 0;"),
    ),
    "along units": ("cycle", BASE + "let c[0] = 1; let c[j in 1..unit] = c[j - 1];"),
    "defined twice": ("overlap", BASE + "let s[0, b, j] = 0;"),
    "twice in one step of one": (
        "overlap",
        BASE + "let Z[0, b] = X[0, b, 0]; let Z[time - 1, b] = 1;",
    ),
    "an input redefined": ("overlap", BASE + "let first[b, j] = 1;"),
    "a parameter redefined": ("overlap", BASE + "let W[j, i] = 1;"),
    "axes swapped": ("axis-mismatch", edited("first[b, j]", "first[j, b]")),
    "weights swapped": ("axis-mismatch", edited("W[j, i]", "W[i, j]")),
    "no direction": ("axis-mismatch", edited("[out unit, in unit]", "[unit, unit]")),
    "no axis to be found": ("axis-mismatch", BASE + "let c[n] = 1;"),
    "writes before the units": ("axis-mismatch", BASE + "let c[j in -1..unit] = 1;"),
    "index forgotten": (
        "rank-mismatch",
        edited("let s[-1, b, j] = first[b, j]", "let s[-1, j] = 0"),
    ),
    "bare tensor": ("rank-mismatch", edited("= first[b, j]", "= first")),
    "misspelt": ("unknown-name", edited("W[j, i]", "w[j, i]")),
    "no such function": ("unknown-name", edited("tanh", "gelu")),
    "no such axis": ("unknown-name", edited("W[unit, feature]", "W[unit, features]")),
    "unsummed variable": ("unknown-name", edited("= s[t, b, j]", "= s[t, b, k]")),
    "semicolon": ("syntax", edited("first[b, j];", "first[b, j]")),
    "scaled index": ("syntax", edited("t - 1", "2 * t")),
    "variable bound twice": (
        "syntax",
        edited("sum[k](R[j, k] * s[t - 1, b, k])", "sum[j](R[j, j])"),
    ),
    "triangular range": ("syntax", BASE + "let Z[t, b, j] = sum[u in 0..t](s[u, b, j]);"),
    "empty": ("syntax", ""),
    "too long": ("syntax", BASE + " " * 60_000),
    "too deep": ("syntax", BASE + "let z = " + "tanh(" * 5000 + "1" + ")" * 5000 + ";"),
    "too long a sum": ("syntax", BASE + "let z = " + "1 + " * 5000 + "1;"),
}

ACCEPTED = {
    "plain": BASE,
    "a variable placed by its namesakes": BASE + "let Z[t, b, j] = first[b, j];",
    "transposed on purpose": edited("R[j, k]", "transposed(R)[j, k]"),
    "scaled copy": edited("R[j, k]", "Q[j, k]", "let Q[m, n] = 2 * R[m, n];"),
    "squared matrix": edited("R[j, k]", "Q[j, k]", "let Q[m, n] = sum[k](R[m, k] * R[k, n]);"),
    "antisymmetric": edited("R[j, k]", "M[j, k]", "let M[m, n] = R[m, n] - transposed(R)[m, n];"),
    "normalised columns": edited(
        "R[j, k]", "M[j, k]", "let M[m, n] = exp(R[m, n]) / sum[r](exp(R[r, n]));"
    ),
    "one matrix after another": edited(
        PRODUCT, "sum[m, k](Q[j, m] * R[m, k] * s[t - 1, b, k])", SQUARE
    ),
    "a bilinear score": BASE + "let Z[t, b] = sum[j, k](s[t, b, j] * R[j, k] * first[b, k]);",
    "orthogonality penalty": BASE
    + "let loss = sum[m, n](abs(sum[j](R[j, m] * R[j, n]) - (m == n)));",
    "one of several matrices": edited(
        "R[j, k]", "R[j, k] * transposed(G)[0, j, k]", "axis g = 1; param G[g, out unit, in unit];"
    ),
    "tied weights": BASE + "let Z[t, b, i] = sum[j](W[j, i] * Y[t, b, j]);",
    "weight decay": BASE + "let loss = sum[j, k](R[j, k] * R[j, k]);",
    "nested weight decay": BASE + "let loss = sum[k](sum[j](R[j, k] * R[j, k]));",
    "loss over the batch": BASE + "let loss = sum[t, b, j](Y[t, b, j]) / batch;",
    "mixing on purpose": edited(
        "let Y[t, b, j] = s[t, b, j]",
        "mixes batch let Y[t, b, j] = s[t, b, j] - sum[c](s[t, c, j])",
    ),
    "pooling on purpose": edited(
        "= s[t, b, j]", "= s[t, b, j] - m[t, j]", "mixes batch let m[t, j] = sum[b](s[t, b, j]);"
    ),
    "backward": edited("t - 1", "t + 1").replace("s[-1,", "s[time,"),
    "two base cases": edited("t - 1", "t - 2", "let s[-2, b, j] = 0;"),
    "learned start": edited("input first[batch, unit] = 0.0", "param first[unit]").replace(
        "first[b, j]", "first[j]"
    ),
    "padded input": edited("X[t, b, i]", "(X[t, b, i] - X[t - 1, b, i])", "let X[-1, b, i] = 0;"),
    "neighbouring unit": BASE + "let Z[t, b, j in 0..unit - 1] = s[t, b, j + 1];",
    "comments and line ends": "\ufeff" + BASE.replace("\n", " // note\r\n"),
}


@pytest.mark.parametrize(("code", "source"), REFUSED.values(), ids=REFUSED)
def test_refused(code, source):
    assert codes(source) == [code]
    with pytest.raises(elman.ElmanError, match=rf"error\[{code}\]"):
        elman.Network(source).run({})


@pytest.mark.parametrize("source", ACCEPTED.values(), ids=ACCEPTED)
def test_accepted(source):
    assert codes(source) == []


def test_a_finding_shows_the_line_a_concrete_read_and_the_fix():
    (finding,) = elman.Network(edited("t - 1", "t - 2")).audit()
    assert (finding.line, finding.column, finding.severity) == (7, 82, "error")
    assert finding.message == (
        "s[0, b, j] reads s[-2, b, k], which no clause defines. "
        "Add the base case `let s[-2, b, k] = 0.0;`, or start the range later."
    )
    line, carets = finding.excerpt.split("\n")
    assert line[carets.index("^") :][: carets.count("^")] == "s[t - 2, b, k]"


@pytest.mark.parametrize(
    ("old", "new", "line", "words"),
    [
        ("first[b, j];", "first[b, j]", 6, "Expected `;`"),
        ("k]));", "k]);", 7, "Expected `)`"),
        ("first[b, j];", "first[b, j] ** 2;", 6, "x ^ 2"),
        ("param W", "# param W", 4, "//"),
        ("param W", "parameter W", 4, "`param`"),
        ("tanh", "tan", 7, "`tanh`"),
        ("first[b, j]", "first[j, b]", 6, "first[batch, unit]"),
        ("R[j, k]", "R[k, j]", 7, "transposed(R)[j, k]"),
    ],
)
def test_messages_name_the_place_and_the_fix(old, new, line, words):
    (finding,) = elman.Network(edited(old, new)).audit()
    assert finding.line == line
    assert words in finding.message


def test_all_findings_come_in_one_pass():
    source = edited("R[j, k] * s[t - 1, b, k]", "R[k, j] * s[t - 2, 0, k]").replace(
        "first[b, j]", "frist[b, j]"
    )
    assert sorted(codes(source)) == ["batch-mixing", "transposed", "undefined-read", "unknown-name"]


def test_unread_inputs_are_warnings():
    source = edited("s[-1,", "s[0,", "param spare[unit];").replace("t in 0..", "t in 1..")
    findings = elman.Network(source).audit()
    assert [(f.code, f.severity) for f in findings] == [("unread-input", "warning")] * 2
    assert [f.message.split(" is ")[0] for f in findings] == ["X[0, :, :]", "`spare`"]
