"""The files that `torch.onnx.export` writes, brought in as equations."""

import numpy as np
import pytest

import elman

FEATURES, UNITS = 2, 5
STACK = {"num_layers": 2, "bidirectional": True}

pytestmark = pytest.mark.filterwarnings("ignore")  # the exporters warn about their own internals


def export(torch, module, arguments, path, dynamo=False, is_free=False):
    options = {}
    if dynamo:
        pytest.importorskip("onnxscript")
    if is_free and dynamo:
        # After an earlier export, PyTorch may fix time, and raises if told that it is free.
        options["dynamic_shapes"] = [{0: torch.export.Dim.AUTO, 1: torch.export.Dim.DYNAMIC}]
    elif is_free:
        options = {"input_names": ["x"], "dynamic_axes": {"x": {0: "first", 1: "second"}}}
    torch.onnx.export(module.eval(), arguments, path, dynamo=dynamo, verbose=False, **options)
    return path


def arguments_for(torch, module, steps, examples, has_start):
    x = torch.randn(*((examples, steps) if module.batch_first else (steps, examples)), FEATURES)
    passes = module.num_layers * (1 + module.bidirectional)
    start, cell = (torch.randn(passes, examples, module.hidden_size) for _ in range(2))
    return (x, (start, cell) if module.mode == "LSTM" else start) if has_start else (x,)


def assert_equals_module(torch, network, module, arguments):
    def flat(values):
        return [v.numpy() for each in values for v in (each if type(each) is tuple else [each])]

    with torch.no_grad():
        expected = flat(module(*arguments))
    x, *starts = flat(arguments)
    starts = [start if len(start) > 1 else start[0] for start in starts]
    given = dict(zip(("X", "start", "start_cell"), (x, *starts), strict=False))
    found = network.run(given, backend="reference")
    for name, value in zip(("Y", "Y_h", "Y_c"), expected, strict=False):
        np.testing.assert_allclose(found[name].reshape(value.shape), value, atol=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("dynamo", "cell", "options", "sizes", "has_start", "is_free"),
    [
        (False, "LSTM", {}, (4, 1), False, False),
        (False, "LSTM", {**STACK, "batch_first": True}, (4, 3), True, True),
        (False, "LSTM", STACK, (3, 3), False, False),
        (False, "GRU", {"num_layers": 3, "bias": False}, (4, 3), False, True),
        (False, "GRU", {"batch_first": True}, (1, 1), True, False),
        (False, "RNN", {**STACK, "nonlinearity": "relu"}, (4, 3), False, True),
        (True, "GRU", {"num_layers": 2, "bias": False}, (2, 3), False, True),
        # The default exporter leaves large weights in PyTorch's order, in a file of their own.
        (True, "LSTM", {**STACK, "hidden_size": 48, "batch_first": True}, (2, 3), True, False),
        (True, "GRU", {"bidirectional": True}, (2, 3), False, False),
    ],
)
def test_an_export_runs_at_any_size(
    torch, dynamo, cell, options, sizes, has_start, is_free, tmp_path
):
    torch.manual_seed(0)
    module = getattr(torch.nn, cell)(FEATURES, **{"hidden_size": UNITS, **options})
    arguments = arguments_for(torch, module, *sizes, has_start)
    network = elman.from_onnx(
        export(torch, module, arguments, tmp_path / "m.onnx", dynamo, is_free)
    )
    assert network.audit() == []
    assert_equals_module(torch, network, module, arguments)
    assert_equals_module(torch, network, module, arguments_for(torch, module, 6, 7, has_start))


def around(torch, forward):
    class Around(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.first, self.second = torch.nn.GRU(3, 3), torch.nn.GRU(3, 3)
            self.wide, self.lstm = torch.nn.GRU(3, 4), torch.nn.LSTM(3, 3)
            self.linear, self.start = torch.nn.Linear(3, 3), torch.nn.Parameter(torch.ones(1, 1, 3))

        def forward(self, x, h):
            return forward(self, x, h)

    return Around()


# Every axis has size 3, so that no shape gives a permutation away.
MORE = {
    "a Linear before": (lambda m, x, h: m.first(m.linear(x)), "MatMul"),
    "a Linear after": (lambda m, x, h: m.linear(m.first(x)[0]), "MatMul"),
    "an activation between": (lambda m, x, h: m.second(m.first(x)[0].relu())[0], "Relu"),
    "a residual": (lambda m, x, h: m.first(x)[0] + x, "Add"),
    "a clamp that seldom acts": (lambda m, x, h: m.first(x.clamp(-99, 99)), "Clip"),
    "a long prefix": (lambda m, x, h: m.first(x[:99]), "Slice"),
    "time reversed": (lambda m, x, h: m.first(x.flip(0)), "Slice"),
    "the last step": (lambda m, x, h: m.first(x)[0][-1], "Gather"),
    "features as time": (lambda m, x, h: m.first(x.transpose(0, 2)), "Transpose"),
    "a swap between": (lambda m, x, h: m.second(m.first(x)[0].transpose(0, 1))[0], "Transpose"),
    "a swap after": (lambda m, x, h: m.first(x)[0].transpose(0, 1), "Transpose"),
    "two layers side by side": (lambda m, x, h: (m.first(x)[0], m.second(x)[0]), "layer below"),
    "a lower layer's output": (lambda m, x, h: (y := m.first(x)[0], m.second(y)[0]), "whole of Y"),
    "a decoder": (lambda m, x, h: m.second(*m.first(x))[0], "initial_h"),
    "a permuted start": (lambda m, x, h: m.first(x, h.transpose(1, 2)), "initial_h"),
    "a start for both": (lambda m, x, h: m.lstm(x, (h, h)), "initial_c"),
    "a learned start": (lambda m, x, h: m.first(x, m.start.expand(1, x.size(1), 3)), "initial_h"),
    "a random start": (lambda m, x, h: m.first(x, h.normal_()), "Random"),
    "two sizes": (lambda m, x, h: m.wide(m.first(x)[0])[0], "hidden_size"),
    "two cells": (lambda m, x, h: m.lstm(m.first(x)[0])[0], "cell"),
    "no layer": (lambda m, x, h: m.linear(x), "MatMul"),
}


@pytest.mark.parametrize("name", MORE)
def test_a_graph_that_computes_more_is_refused(torch, name, tmp_path):
    forward, named = MORE[name]
    arguments = torch.randn(3, 3, 3), torch.randn(1, 3, 3)
    path = export(torch, around(torch, forward), arguments, tmp_path / "m.onnx", is_free=True)
    with pytest.raises(elman.ElmanError, match=named):
        elman.from_onnx(path)


def test_two_modules_in_a_row_are_a_stack(torch, tmp_path):
    module = around(torch, lambda m, x, h: m.second(m.first(x)[0])[0])
    x, h = torch.randn(4, 2, 3), torch.zeros(1)
    network = elman.from_onnx(export(torch, module, (x, h), tmp_path / "m.onnx"))
    found = network.run({"X": x.numpy()}, backend="reference")["Y"]
    np.testing.assert_allclose(found, module(x, h).detach(), atol=1e-5)


@pytest.mark.parametrize("damage", ["missing", "short"])
def test_lost_external_data_is_named(torch, damage, tmp_path):
    onnx = pytest.importorskip("onnx")
    module = torch.nn.GRU(FEATURES, UNITS)
    path = export(torch, module, (x := torch.randn(4, 3, FEATURES),), tmp_path / "m.onnx")
    onnx.save(onnx.load(path), path, save_as_external_data=True, location="data", size_threshold=0)
    assert_equals_module(torch, elman.from_onnx(path), module, (x,))
    if damage == "missing":
        (tmp_path / "data").unlink()
    else:
        (tmp_path / "data").write_bytes(b"short")
    with pytest.raises(elman.ElmanError, match="keeps beside it"):
        elman.from_onnx(path)
