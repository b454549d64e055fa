"""Which edges `bptt=` cuts."""

import numpy as np
import pytest

import elman

START = "axis time: time; axis batch: batch; axis u; input X[time, batch, u];"
START += "let s[-1, b, h in 0..u] = 0;"
LOSS = "let loss = sum[b](s[time - 1, b, 1]);"
WHOLE = "let s[t, b, h] = X[t, b, h] + s[t - 1, b, 0];"


def first_input_gradient(equations, bptt, backend="reference"):
    network, arrays = elman.Network(START + equations), {"X": np.ones((2, 1, 2))}
    return network.gradients(arrays, bptt=bptt, backend=backend)["X"][0, 0, 0]


@pytest.mark.parametrize("backend", ["native", "reference"])
@pytest.mark.parametrize(
    "clauses",
    [
        WHOLE,
        """let s[t, b, 0] = X[t, b, 0] + s[t - 1, b, 0];
        let s[t, b, h in 1..u] = X[t, b, h] + s[t - 1, b, 0];""",
        """let s[0, b, h] = X[0, b, h] + s[-1, b, 0];
        let s[t in 1..time, b, h] = X[t, b, h] + s[t - 1, b, 0];""",
        """let c[t, b] = s[t - 1, b, 0];
        let s[t, b, 0] = X[t, b, 0];
        let s[t, b, h in 1..u] = X[t, b, h] + c[t, b];""",
    ],
    ids=["whole", "split by unit", "split by step", "through a copy"],
)
def test_an_edge_is_cut_however_the_clauses_are_split(clauses, backend):
    assert first_input_gradient(clauses + LOSS, 1, backend) == 0
    assert first_input_gradient(clauses + LOSS, 2, backend) == 1


def test_a_clause_that_the_loss_ignores_still_closes_a_cycle():
    equations = """let s[t, b, 0] = X[t, b, 0];
        let s[t, b, h in 1..u] = c[t, b];
        let c[t, b] = s[t - 1, b, 0];
        let loss = sum[b](c[time - 1, b]);"""
    assert [first_input_gradient(equations, bptt) for bptt in (1, 2)] == [0, 1]


def test_a_delay_on_no_cycle_is_not_cut():
    delayed = "let c[t, b] = s[t - 1, b, 0]; let loss = sum[b](c[time - 1, b]);"
    assert first_input_gradient(WHOLE + delayed, 1) == 1
