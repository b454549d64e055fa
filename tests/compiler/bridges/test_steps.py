"""The single step, as a stepper, as C and as JavaScript, beside the interpreter."""

import subprocess
from collections import Counter

import numpy as np
import pytest

import elman
from elman import ElmanError
from fuzz.trial import Trial
from programs import generate
from stepping import SANITISED, WARNINGS, Example, check_in_c, check_in_javascript, require
from support import random_arrays


def bundled(units=19):
    networks = (
        elman.Network.load(name) for name in elman.Network.bundled() if name != "bidirectional"
    )
    sizes = {"time": 6, "batch": 1, "feature": 3, "unit": units, "target": 2}
    return [Example(each, random_arrays(each, dtype=np.float32, **sizes)) for each in networks]


HEAD = """axis time: time; axis batch: batch; axis arm = 3;
    input x[time, batch]; input int[time, batch]: arm;"""
UNUSUAL = [
    """let Q[0, b, a] = 0.5; let Q[t + 1, b, a] = Q[t, b, a] + (a == int[t, b]) * x[t, b];
    let y[t, b] = Q[t + 1, b, int[t, b]]; let before[t in 0..time, b, a] = Q[t, b, a];""",
    "let Q[0, b] = x[0, b]; let Q[t + 1, b] = Q[t, b] * x[t, b]; let y[t in 0..time, b] = Q[t, b];",
    "let h[-1, b] = x[0, b]; let h[t in 0..time, b] = 0.5 * h[t - 1, b] + x[t, b] - x[0, b];",
    "let h[0, b] = x[0, b]; let h[t in 1..time, b] = t * h[t - 1, b] - x[t - 1, b];",
    "let w[a in 0..arm] = a ^ 2; let y[t in 1..time, b] = w[int[t - 1, b]];",
    "let x[t in -3..0, b] = t; let y[t in 0..time, b] = x[t - 3, b] + 2 * x[t - 1, b];",
    """let mean[b] = sum[t](x[t, b]) / time; let top[b] = max[t](x[t, b]);
    let last[b] = x[time - 1, b];""",
    """let w[a in 0..arm] = a; let state[t, b, a] = softmax[a](w[a] * x[t, b]);
    let NAN[t, b, a] = log(sigmoid(state[t, b, a] - 60));""",
    "// ends in \\\n// ??/\n// */ </script>\nlet größe[t, b] = x[t, b]; let gr_e[t, b] = -x[t, b];",
]


def unusual():
    random = np.random.default_rng(0)
    arrays = {
        "x": random.normal(size=(6, 1)).astype(np.float32),
        "int": random.integers(3, size=(6, 1)),
    }
    return [Example(elman.Network(HEAD + source), arrays) for source in UNUSUAL]


@pytest.fixture(scope="module")
def examples():
    return [*bundled(), *unusual()]


def test_a_stepper_gives_the_values_of_run(examples):
    assert len(examples) == 21
    for example in examples:
        example.check_stepper(example.stepper)


def check_in_onnx(examples, folder):
    for each in examples:
        each.network.to_onnx(folder / "n.onnx", **each.options, stateful=True)
        each.check_stateful_onnx(folder / "n.onnx")


def test_stateful_onnx_gives_the_values_of_run(examples, tmp_path):
    # ONNX Runtime's sigmoid rounds a tiny result to zero.
    check_in_onnx([each for each in examples if "NAN" not in each.source], tmp_path)


def test_javascript_gives_the_values_of_run(examples, tmp_path):
    check_in_javascript(examples, tmp_path)


@pytest.mark.parametrize(
    "compiler",
    [
        ["gcc", "-std=c99", "-O1", "-march=native"],
        *(
            pytest.param(each, marks=pytest.mark.slow)
            for each in (
                SANITISED,
                ["gcc", "-std=c99", "-O2", "-U__SSE2__", "-U__aarch64__"],
                ["g++", "-std=c++11", "-O3", "-march=native", "-ffast-math"],
                ["clang", "-std=c99", "-O2", "-march=native"],
                ["clang++", "-x", "c++", "-O1"],
            )
        ),
    ],
    ids=" ".join,
)
def test_c_gives_the_values_of_run(examples, compiler, tmp_path):
    check_in_c(examples, tmp_path, compiler)


@pytest.mark.slow
def test_a_header_compiles_for_a_cortex_m_with_no_data_that_changes(tmp_path):
    require("arm-none-eabi-gcc")
    lstm = elman.Network.load("lstm")
    Example(lstm, random_arrays(lstm, time=1, batch=1, feature=3, unit=8), ["Y"]).export(
        tmp_path / "net.h"
    )
    (tmp_path / "main.c").write_text(
        '#include "net.h"\n'
        "void f(net_state *s, float *x, float *y) { net_reset(s); net_step(s, x, y); }\n"
    )
    flags = ["-mcpu=cortex-m4", "-mthumb", "-std=c99", "-O2", *WARNINGS]
    subprocess.run(["arm-none-eabi-gcc", *flags, "-c", "main.c"], cwd=tmp_path, check=True)
    symbols = [
        line.split()[-2:]
        for line in subprocess.check_output(
            ["arm-none-eabi-nm", tmp_path / "main.o"], text=True
        ).splitlines()
    ]
    assert {kind for kind, _ in symbols} <= {"T", "t", "r", "U"}
    assert not any("alloc" in name for _, name in symbols)


@pytest.mark.slow
def test_generated_programs_give_the_values_of_run(tmp_path):
    examples, refusals = [], Counter()
    for seed in range(2_000):
        trial = Trial(generate(seed))
        arrays = trial.along(trial.arrays, trial.program.batch, [0])
        try:
            examples.append(Example(trial.network, arrays, trial.case.families))
        except ElmanError as error:
            refusals[str(error)[-32:]] += 1
        if len(examples) == 200:
            break
    assert len(examples) == 200, refusals
    for example in examples:
        example.check_stepper(example.stepper)
    check_in_javascript(examples, tmp_path)
    check_in_onnx(examples, tmp_path)
    check_in_c(examples, tmp_path, [*SANITISED, "-O0", "-march=native"])


@pytest.fixture
def stepper():
    return elman.Network(HEAD + UNUSUAL[0]).stepper(batch=2)


def test_a_state_that_is_written_ahead_is_up_to_date_after_each_step():
    stepper = elman.Network(HEAD + UNUSUAL[0]).stepper(observe="before")
    assert stepper(x=2, int=1)["before"].tolist() == [0.5, 0.5, 0.5]
    assert {name: v.tolist() for name, v in stepper.state.items()} == {"Q": [0.5, 2.5, 0.5]}


def test_the_state_can_be_read_and_set(stepper):
    stepper(x=[1, 2], int=[0, 2])
    state = stepper.state
    assert state["Q"].tolist() == [[1.5, 0.5, 0.5], [0.5, 0.5, 2.5]]
    stepper.reset()
    stepper.state = {"Q": state["Q"][::-1]}
    assert stepper(x=[0, 0], int=[2, 2])["y"].tolist() == [2.5, 0.5]


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"x": np.ones(1), "int": [0, 0]}, r"`x` has shape \(1,\), and one step needs \(2,\)"),
        ({"x": [1, 1], "int": np.array([0.0, 3.0])}, "whole number from 0 to 2"),
        ({"x": [1, 1]}, "No array was given for `int`"),
        ({"x": [1, 1], "ints": [0, 0]}, "Did you mean `int`"),
    ],
)
def test_a_wrong_step_changes_nothing(stepper, inputs, message):
    with pytest.raises(ElmanError, match=message):
        stepper(**inputs)
    assert (stepper.state["Q"] == 0.5).all()


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (
            "let x[time, b] = 0; let y[t in 0..time, b] = x[t + 1, b];",
            r"looks ahead, at x\[t \+ 1, b\]",
        ),
        (
            "let h[t, b] = 2 * x[t, b]; let h[time, b] = 0; let y[t in 0..time, b] = h[t + 1, b];",
            r"looks ahead, at h\[t \+ 1, b\]",
        ),
        ("let y[t, b] = x[t, b] / time;", "depends on where the sequence ends"),
        ("let y[t, b] = x[t, b] - sum[s](x[s, b]);", "depends on the whole sequence"),
        ("param w; let y[t, b] = w * x[t, b];", "`w` has no value"),
        ("let y[t, b] = x[t, b] + normal(1);", "draws noise"),
    ],
)
def test_what_cannot_step_is_refused_with_the_reason(source, message, tmp_path):
    with pytest.raises(ElmanError, match=message):
        elman.Network(HEAD + source).export(tmp_path / "net.h")
    assert not list(tmp_path.iterdir())


def test_a_users_own_file_and_an_unknown_suffix_are_refused(tmp_path):
    network = elman.Network(HEAD + UNUSUAL[1])
    (tmp_path / "own.h").write_text("int own;")
    for name, message in (
        ("own.h", "own.h"),
        ("net.c", r"\.h for C, \.mjs"),
        ("net.html", "trained model"),
    ):
        with pytest.raises(ElmanError, match=message):
            network.export(tmp_path / name)
    assert (tmp_path / "own.h").read_text() == "int own;"
