"""Running in pieces, and storage that follows observation."""

import tracemalloc

import numpy as np
import pytest

import elman
from elman._compiler.network.bundled import bundled_networks
from support import assert_same, random_arrays

CLOCKS = """
let ramp[t, b] = sum[h](Y[t, b, h]) * (t + 1) / time;
let mean[b] = sum[t, h](Y[t, b, h]) / time;
"""
SCALARS = "axis time: time; axis batch: batch; input x[time, batch];\n"
ELMAN = elman.Network.load("elman")


@pytest.mark.parametrize("name", sorted(set(bundled_networks()) - {"bidirectional"}))
def test_pieces_equal_the_whole(name):
    network = elman.Network.load(name)
    arrays = random_arrays(network, time=7, batch=3, feature=2, unit=5, target=4)
    timed, state, parts = {"X", "prediction"} & arrays.keys(), None, []
    for steps in (slice(3), slice(3, 4), slice(4, 7)):
        outputs, state = network.advance(arrays | {n: arrays[n][steps] for n in timed}, state)
        parts.append(outputs["Y"])
    assert_same(outputs | {"Y": np.concatenate(parts)}, network.run(arrays, backend="reference"))


@pytest.mark.parametrize("backend", ["native", "reference"])
@pytest.mark.parametrize(
    ("equations", "expected"),
    [
        (
            "let h[0, b] = 100; let h[t in 1..time, b] = h[t - 1, b] + x[t, b]; let y[b] = "
            "h[time - 1, b];",
            114,
        ),
        (
            "let h[t in -2..0, b] = t; let h[t, b] = h[t - 2, b] + x[t, b]; let y[b] = h[time - "
            "1, b];",
            7,
        ),
        ("let x[-1, b] = 0; let y[b] = x[time - 2, b];", 4),
        ("let y[b] = sum[t in 1..time](x[t, b] * x[t - 1, b]);", 40),
        ("let y[b] = max[t](-abs(x[t, b] - 2.25));", -0.25),
    ],
)
def test_a_step_at_a_time(backend, equations, expected):
    network, state = elman.Network(SCALARS + equations), None
    for value in (1, 2, 3, 4, 5):
        outputs, state = network.advance({"x": [[value]]}, state, "y", backend=backend)
    assert outputs["y"].tolist() == [expected]
    long = {"x": np.random.default_rng(0).integers(9, size=(700, 3)).astype(float)}
    whole = elman.Network(SCALARS + equations + "let z[t, b] = x[t, b];").run(
        long, ["y", "z"], backend=backend
    )
    assert network.run(long, "y", backend=backend)["y"].tolist() == whole["y"].tolist()


@pytest.mark.parametrize(
    ("equations", "message"),
    [
        ("let y[time, b] = 0; let y[t, b] = y[t + 1, b] + x[t, b];", r"reads y\[t \+ 1, b\]|ends"),
        ("let y[t, b] = x[t, b] - x[0, b];", r"reads x\[0, b\]"),
        ("let y[t, b] = x[t, b] / sum[s](x[s, b]);", "reads"),
        ("let y[t, b] = x[t, b] * t;", "as a number"),
        ("let x[t in -99..0, b] = 0; let y[t, b] = x[t - 99, b];", "more than 64 steps"),
        ("let y[t in 0..3, b] = 1; let y[t in 3..time, b] = x[t, b];", "needs 3 steps"),
    ],
)
def test_what_needs_the_whole_sequence_is_named(equations, message):
    with pytest.raises(elman.ElmanError, match=message):
        elman.Network(SCALARS + equations).advance({"x": [[1], [2]]})


def test_the_state_is_checked():
    arrays = random_arrays(ELMAN, time=2, batch=3, feature=2, unit=5)
    outputs, state = ELMAN.advance(arrays)
    np.testing.assert_array_equal(state["hidden"], outputs["Y_h"][None])
    for wrong, message in (
        ({}, "must hold hidden"),
        ({"hidden": outputs["Y_h"]}, r"needs \(1, 3, 5\)"),
    ):
        with pytest.raises(elman.ElmanError, match=message):
            ELMAN.advance(arrays, wrong)


@pytest.mark.parametrize("lengths", [None, [900, 1, 341, 342], [700, 3, 5, 600]])
def test_a_run_is_the_same_in_blocks(lengths, monkeypatch):
    network = elman.Network(ELMAN.source + CLOCKS)
    arrays = random_arrays(network, scale=0.3, time=900, batch=4, feature=2, unit=5)
    names = ["Y", "Y_h", "ramp", "mean"]
    in_blocks = network.run(arrays, names, lengths=lengths)
    monkeypatch.setattr("elman._compiler.runtime.stream.BLOCK_ROWS", 10**9)
    assert_same(in_blocks, network.run(arrays, names, lengths=lengths), 1e-12)


@pytest.mark.parametrize("lengths", [None, [4000, 10, 2000, 3999]])
def test_a_run_needs_memory_for_what_is_observed_and_not_for_its_states(lengths):
    network = elman.Network(ELMAN.source + CLOCKS)
    arrays = random_arrays(network, scale=0.1, time=4000, batch=4, feature=1, unit=100)
    network.run(arrays, ["ramp", "mean"], lengths=lengths)  # compiles
    tracemalloc.start()
    network.run(arrays, ["ramp", "mean"], lengths=lengths)
    _, highest = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert highest < 4000 * 4 * 100 * 8 / 3  # a third of the states


def test_what_belongs_to_no_example_runs_to_the_end_of_a_ragged_batch():
    network = elman.Network(
        SCALARS + "let n = sum[t in 0..time](1); let y[b] = sum[t](x[t, b]) / n;"
    )
    assert network.run({"x": np.ones((1000, 2))}, lengths=[1000, 100])["y"].tolist() == [1, 0.1]


def test_memory_does_not_grow_with_time():
    def peak(steps):
        arrays = random_arrays(ELMAN, scale=0.1, time=steps, batch=8, feature=2, unit=5)
        tracemalloc.start()
        ELMAN.run(arrays, "Y_h")
        _, highest = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return highest

    peak(1_000)  # compiles
    assert peak(20_000) < 1.5 * peak(1_000)
