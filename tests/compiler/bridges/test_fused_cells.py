"""ONNX's own operators are used wherever the equations are just those, and nowhere else."""

import re

import numpy as np
import onnx
import onnxruntime
import pytest

import elman
from support import assert_same, random_arrays
from unusual_networks import parted

SOURCES = elman.Network.bundled()
SIZES = {"time": 5, "batch": 3, "feature": 2, "unit": 4, "target": 3}


def operators(network, folder, observe=None):
    """The loops of the export, which must also give the interpreter's values."""
    arrays = random_arrays(network, dtype=np.float32, **SIZES)
    weights, inputs = parted(network, arrays)
    network.to_onnx(path := folder / "net.onnx", weights, observe=observe)
    session = onnxruntime.InferenceSession(path)
    lengths = np.array([5, 1, 3])
    found = session.run(None, {**inputs, "lengths": lengths})
    found = {each.name: v for each, v in zip(session.get_outputs(), found, strict=True)}
    assert_same(found, network.run(arrays, observe, lengths=lengths, backend="reference"), 1e-5)
    kinds = (node.op_type for node in onnx.load(path).graph.node)
    return [kind for kind in kinds if kind in ("RNN", "GRU", "LSTM", "Scan")]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("elman", ["RNN"]),
        ("elman-sigmoid", ["RNN"]),
        ("gru", ["GRU"]),
        ("lstm", ["LSTM"]),
        ("stacked", ["RNN", "RNN"]),
        ("bidirectional", ["RNN", "RNN"]),
        ("leaky", ["Scan"]),
        ("lstm-peephole-norm", ["Scan"]),
    ],
)
def test_bundled_cells(name, expected, tmp_path):
    assert operators(elman.Network.load(name), tmp_path) == expected


def test_names_do_not_matter(tmp_path):
    source = re.sub(
        r"\b(hidden|cell|[WR]_\w+)\b", lambda name: name[0][::-1] + "2", SOURCES["lstm"]
    )
    assert operators(elman.Network(source), tmp_path) == ["LSTM"]


def test_a_memory_that_is_observed_needs_the_equations(tmp_path):
    assert operators(elman.Network.load("lstm"), tmp_path, ["Y", "cell"]) == ["Scan"]


@pytest.mark.parametrize("name", ["elman", "gru", "lstm"])
@pytest.mark.slow
def test_a_cell_with_one_change_keeps_its_meaning(name, tmp_path):
    source = re.sub("//.*", "", SOURCES[name])
    changes = {"tanh": "sigmoid", "sigmoid": "tanh", " + ": " - ", " * ": " * 0.5 * "}
    found = []
    for place in re.finditer("|".join(map(re.escape, changes)), source):
        changed = source[: place.start()] + changes[place[0]] + source[place.end() :]
        found.append(operators(elman.Network(changed), tmp_path))
    assert found.count(["Scan"]) >= 4


@pytest.mark.parametrize("layer", ["RNN", "GRU", "LSTM"])
def test_what_came_from_torch(torch, layer, tmp_path):
    network = elman.from_torch(getattr(torch.nn, layer)(2, 4))
    assert operators(network, tmp_path) == [layer]


@pytest.mark.parametrize("options", [{"layers": 2}, {"ensemble": 2}], ids=str)
def test_a_trained_model(options, tmp_path):
    model = elman.train(["b a", "d o"], network="lstm", hidden=3, epochs=1, **options)
    model.export(path := tmp_path / "m.onnx")
    kinds = [node.op_type for node in onnx.load(path).graph.node]
    assert kinds.count("LSTM") == 2 and "Scan" not in kinds
