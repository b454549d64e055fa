"""What must hold for any legal program."""

import re

import numpy as np
from hypothesis import given, settings, strategies

import elman
from elman._compiler.graph.audit import nominal_sizes
from elman._compiler.graph.causality import lookahead
from elman._compiler.language.printer import show_program
from elman._compiler.network.bundled import bundled_networks
from elman._compiler.views.backward import backward_source
from programs import cases
from support import assert_matches_finite_differences, assert_same, random_arrays


def prepared(case):
    network = elman.Network(case.source)
    return network, random_arrays(network, **case.sizes)


@settings(max_examples=30)
@given(cases)
def test_native_equals_the_interpreter(case):
    network, arrays = prepared(case)
    expected = network.run(arrays, case.families, lengths=case.lengths, backend="reference")
    assert_same(network.run(arrays, case.families, lengths=case.lengths), expected)


@settings(max_examples=25)
@given(cases, strategies.sampled_from([None, None, 1, 2]))
def test_gradients(case, bptt):
    network, arrays = prepared(case)
    network.gradients(
        {name: array * np.nan for name, array in arrays.items()}, bptt=bptt
    )  # soils memory
    gradients = network.gradients(arrays, bptt=bptt, lengths=case.lengths)
    expected = network.gradients(arrays, bptt=bptt, lengths=case.lengths, backend="reference")
    assert_same(gradients, expected)
    if bptt is None:
        assert_matches_finite_differences(network, arrays, gradients, case.lengths)


@settings(max_examples=30)
@given(cases)
def test_a_printed_program_means_the_same(case):
    network, arrays = prepared(case)
    printed = elman.Network(show_program(network._program))
    options = {"observe": "loss", "lengths": case.lengths, "backend": "reference"}
    assert_same(printed.run(arrays, **options), network.run(arrays, **options))


@settings(max_examples=30)
@given(cases)
def test_an_example_in_a_ragged_batch_equals_itself_alone(case):
    network, arrays = prepared(case)
    length = case.lengths[0]
    arrays["X"][length:, 0] = np.nan
    together = network.run(arrays, case.families, lengths=case.lengths, backend="reference")
    alone = network.run(
        {**arrays, "X": arrays["X"][:length, :1]}, case.families, backend="reference"
    )
    for name in case.families:
        axes = network._program.tensors[name].axes
        if "batch" in axes:
            window = tuple(
                {"time": slice(length), "batch": slice(1)}.get(a, slice(None)) for a in axes
            )
            assert_same({name: together[name][window]}, {name: alone[name]})


@settings(max_examples=60)
@given(cases)
def test_a_later_input_never_changes_a_causal_output(case):
    network, arrays = prepared(case)
    program, steps = network._program, case.sizes["time"]
    longer = {**arrays, "X": np.concatenate([arrays["X"], arrays["X"] + 1])}
    before, after = (network.run(a, case.families, backend="reference") for a in (arrays, longer))
    for name in case.families:
        axes = program.tensors[name].axes
        if "time" in axes and not lookahead(program, nominal_sizes(program), name):
            assert_same(
                {name: after[name].take(range(steps), axes.index("time"))}, {name: before[name]}
            )


@settings(max_examples=40)
@given(cases)
def test_the_printed_backward_pass_computes_the_gradients(case):
    network, arrays = prepared(case)
    printed = elman.Network(backward_source(network._program, network._sizes({})))
    options = {"lengths": case.lengths, "backend": "reference"}
    expected = {f"d_{name}": g for name, g in network.gradients(arrays, **options).items()}
    given = {name: arrays[name] for name in printed._program.named("input")}
    assert_same(printed.run(given, list(expected), **options), expected)


@settings(max_examples=150)
@given(cases)
def test_whatever_runs_in_pieces_equals_the_whole(case):
    network = elman.Network(case.source)
    arrays, names = random_arrays(network, **{**case.sizes, "time": 6}), case.families[:1]
    whole, state = network.run(arrays, names, backend="reference")[names[0]], None
    axes = network._program.tensors[names[0]].axes
    for steps in (range(1), range(1, 2), range(2, 6)):
        try:
            piece, state = network.advance(
                {**arrays, "X": arrays["X"][steps]}, state, names, backend="reference"
            )
        except elman.ElmanError as error:
            assert "cannot be run in pieces" in str(error)
            return
        if "time" in axes:
            assert_same(piece, {names[0]: whole.take(steps, axes.index("time"))})
    if "time" not in axes:
        assert_same(piece, {names[0]: whole})


SOURCES = [path.read_text(encoding="utf-8") for path in bundled_networks().values()]
FRAGMENTS = [
    *"[](){},;=+-*/<.:\n\0é",
    *["t", "b", "h", "k", "time", "batch", "unit", "hidden", "X", "R", "sum", "max", "if", "else"],
    *[
        "let ",
        "mixes batch ",
        " in 0..",
        " - 1",
        " + 1",
        "-1",
        "0",
        "1e999",
        "9" * 30,
        "transposed",
    ],
]


@settings(max_examples=250)
@given(strategies.randoms(use_true_random=True))
def test_mutated_source_gives_findings_or_runs(random):
    pieces = re.findall(r"\w+|\W", random.choice(SOURCES).partition("\n")[2])
    for _ in range(random.randint(1, 2)):
        at = random.randrange(len(pieces))
        pieces[at] = random.choice(
            [
                "",
                random.choice(FRAGMENTS),
                random.choice(pieces),
                pieces[at] + random.choice(FRAGMENTS),
            ]
        )
    network = elman.Network("".join(pieces))
    findings = network.audit()
    assert all("^" in str(finding) for finding in findings)
    assert "<pre>" in network._repr_html_()
    if not any(finding.severity == "error" for finding in findings):
        arrays = random_arrays(network, **dict.fromkeys(network._program.axes, 2))
        assert network.run(arrays, backend="reference")
        assert "Edges" in network.describe()
