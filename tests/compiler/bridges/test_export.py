"""Any network in PyTorch and in ONNX Runtime."""

import json
import subprocess
import sys
from collections import Counter

import numpy as np
import onnx
import onnxruntime
import pytest

import elman
from elman._compiler.network.bundled import bundled_networks
from support import HEADER, WORDS, assert_same, random_arrays, run_elman, with_loss
from unusual_networks import ODD, OVER_THE_BATCH, parted, static_sizes

onnxruntime.set_default_logger_severity(3)


def in_onnxruntime(path, inputs):
    session = onnxruntime.InferenceSession(str(path))
    names = [output.name for output in session.get_outputs()]
    return dict(zip(names, session.run(None, inputs), strict=True))


def assert_onnx_agrees(network, arrays, lengths, path, observe=None):
    weights, inputs = parted(network, {n: a.astype(np.float32) for n, a in arrays.items()})
    network.to_onnx(path, weights, observe=observe, size=static_sizes(network, arrays))
    taken = {each.name for each in onnx.load(path).graph.input}
    inputs = {n: a for n, a in {**inputs, "lengths": np.array(lengths)}.items() if n in taken}
    expected = network.run(arrays, observe, lengths=lengths, backend="reference")
    assert_same(in_onnxruntime(path, inputs), expected, 1e-5)


def assert_torch_agrees(torch, network, arrays, lengths, observe, backend="torch"):
    weights, inputs = parted(network, arrays)
    size = static_sizes(network, arrays)
    module = network.to_torch(weights, observe=observe, size=size, backend=backend)
    taken = module._portable.program.tensors
    outputs = module({n: torch.tensor(a) for n, a in inputs.items() if n in taken}, lengths=lengths)
    expected = network.run(arrays, observe, lengths=lengths, backend="reference")
    assert_same({name: value.detach().numpy() for name, value in outputs.items()}, expected)
    if "loss" in outputs and outputs["loss"].requires_grad:
        outputs["loss"].backward()
        wanted = network.gradients(arrays, lengths=lengths, backend="reference")
        found = {n: p.grad.numpy() for n, p in module.named_parameters() if p.grad is not None}
        assert_same(
            {name: found.get(name, 0 * wanted[name]) for name in weights},
            {n: wanted[n] for n in weights},
        )


@pytest.mark.parametrize("name", bundled_networks())
def test_bundled_networks_in_onnx_at_any_size(name, tmp_path):
    network, sizes = elman.Network.load(name), {"feature": 3, "unit": 5, "target": 4}
    weights, _ = parted(network, random_arrays(network, dtype=np.float32, time=1, batch=1, **sizes))
    network.to_onnx(path := tmp_path / "n.onnx", weights)
    onnx.checker.check_model(path)
    for steps, examples in ((1, 1), (7, 3), (3, 7)):
        arrays = random_arrays(network, 1, dtype=np.float32, time=steps, batch=examples, **sizes)
        inputs, lengths = parted(network, arrays)[1], np.arange(examples) % steps + 1
        expected = network.run(inputs | weights, lengths=lengths)
        assert_same(in_onnxruntime(path, inputs | {"lengths": lengths}), expected, 1e-5)
        required = {n: a for n, a in inputs.items() if n in ("X", "prediction")}
        assert_same(in_onnxruntime(path, required), network.run(required | weights), 1e-5)


@pytest.mark.parametrize("name", bundled_networks())
def test_bundled_networks_under_autograd(torch, name):
    network = with_loss(name)
    arrays = random_arrays(network, time=5, batch=3, feature=2, unit=4, target=6)
    assert_torch_agrees(torch, network, arrays, None, ["Y", "Y_h", "loss"])
    arrays["X"][2:, 1] = np.nan
    assert_torch_agrees(torch, network, arrays, [5, 2, 1], ["Y", "Y_h", "loss"])


@pytest.mark.parametrize("name", ODD)
def test_unusual_networks(torch, name, tmp_path):
    network = elman.Network(HEADER + ODD[name])
    arrays = random_arrays(network, time=5, batch=3, feature=2, unit=4)
    assert_onnx_agrees(network, arrays, [5, 2, 3], tmp_path / "n.onnx")
    for lengths in ([5, 2, 3], None):
        assert_torch_agrees(torch, network, arrays, lengths, None)


@pytest.mark.parametrize(("lengths", "loss"), [([2, 2], 10), ([2, 1], 6)])
def test_a_sum_over_the_batch_at_each_step(torch, lengths, loss, tmp_path):
    network = elman.Network(
        """axis time: time; axis batch: batch; input X[time, batch];
        let e[t] = sum[b](X[t, b]); let loss = sum[t](e[t]);"""
    )
    x = np.float32([[1, 2], [3, 4]])
    network.to_onnx(path := tmp_path / "n.onnx")
    assert in_onnxruntime(path, {"X": x, "lengths": np.array(lengths)})["loss"].tolist() == loss
    assert network.to_torch()(torch.tensor(x), lengths=lengths)["loss"].tolist() == loss


@pytest.mark.parametrize("lengths", [[4, 4, 4, 4], [4, 1, 3], [2, 3, 1]])
@pytest.mark.parametrize("name", OVER_THE_BATCH)
def test_reductions_over_the_batch(torch, name, lengths, tmp_path):
    network = elman.Network(HEADER + "param w[feature];" + OVER_THE_BATCH[name])
    arrays = random_arrays(network, time=4, batch=len(lengths), feature=2)
    assert_onnx_agrees(network, arrays, lengths, tmp_path / "n.onnx", ["e", "loss"])
    for each in (lengths, None):
        assert_torch_agrees(torch, network, arrays, each, ["e", "loss"])


@pytest.mark.parametrize(
    "scaled",
    [
        "sum[k](X[t, b, k] * (sum[j](s[t - 1, b, j]) / sqrt(feature)))",
        "sum[j](s[t - 1, b, j]) * (one / sqrt(feature))",
        "sum[j](s[t - 1, b, j]) * ((3 - 2) / (2 + X[t, b, 0]))",
    ],
)
def test_a_reciprocal_survives_onnxruntimes_optimiser(scaled, tmp_path):
    network = elman.Network(
        f"""{HEADER} param one; let s[-1, b, i] = 0.1;
        let s[t in 0..time, b, i] = tanh(one * X[t, b, i] + {scaled});"""
    )
    arrays = random_arrays(network, time=4, batch=3, feature=2) | {"one": np.ones(())}
    assert_onnx_agrees(network, arrays, [4, 1, 3], tmp_path / "n.onnx", ["s"])


def test_a_custom_cell_trains_in_torch(torch):
    module = elman.Network.load("lstm-peephole-norm").to_torch(size={"feature": 1, "unit": 8})
    inputs = torch.randn(6, 16, 1, generator=torch.Generator().manual_seed(0))
    optimiser, losses = torch.optim.Adam(module.parameters(), 0.05), []
    for _ in range(40):
        optimiser.zero_grad()
        losses.append((module(inputs)["Y_h"][:, 0] - inputs[-2, :, 0].tanh() / 2).square().mean())
        losses[-1].backward()
        optimiser.step()
    assert losses[-1] < losses[0] / 10
    with pytest.raises(elman.ElmanError, match=r"makes `feature` 2, but it is already 1"):
        module(torch.zeros(6, 16, 2))


def test_a_step_costs_one_product_and_no_masks(torch):
    module = elman.Network.load("lstm").to_torch(size={"feature": 2, "unit": 3})

    class Counting(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            calls[function.__name__] += 1
            return function(*args, **(kwargs or {}))

    counts = []
    for steps in (4, 5):
        x, calls = torch.zeros(steps, 2, 2), Counter()
        with Counting():
            module(x)
        counts.append(calls)
    step = counts[1] - counts[0]
    assert step["mm"] == 1
    assert step.keys() <= {"mm", "split_with_sizes", "add", "mul", "sigmoid", "tanh"}


def test_a_module_promotes_its_inputs(torch):
    module = elman.Network.load("gru").to_torch(size={"feature": 3, "unit": 2}).double()
    x = torch.eye(3)[:, None]
    for dtype in (torch.float32, torch.int64):
        torch.testing.assert_close(module(x.to(dtype)), module(x.double()))


def test_a_module_stays_on_its_device(torch):
    module = elman.Network.load("bidirectional").to_torch(size={"feature": 2, "unit": 3}).to("meta")
    outputs = module(torch.zeros(4, 5, 2, device="meta"))
    assert (outputs["Y"].device.type, outputs["Y"].shape) == ("meta", (4, 5, 2, 3))


@pytest.mark.slow
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"network": "jordan", "ensemble": 2},
        {"layers": 2, "loss": "squared", "initial_context": 0.3},
    ],
)
def test_a_model_keeps_its_probabilities_and_symbols(options, tmp_path):
    model = elman.train(WORDS, hidden=5, epochs=5, **options)
    model.save(tmp_path / "model")
    assert run_elman("export", "model", "-o", "m.onnx", cwd=tmp_path).returncode == 0
    metadata = {each.key: each.value for each in onnx.load(tmp_path / "m.onnx").metadata_props}
    symbols = json.loads(metadata["symbols"])
    inputs = np.eye(len(symbols), dtype=np.float32)[[symbols.index(s) for s in "#bo"], None]
    found = in_onnxruntime(tmp_path / "m.onnx", {"X": inputs})["prediction"][-1, 0]
    expected = model.predict("b o").set_index("symbol")["probability"][symbols]
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_a_model_of_vectors_keeps_its_units(torch):
    inputs = np.random.default_rng(0).normal(50, 9, (20, 4, 3))
    model = elman.train(
        inputs, targets=inputs[..., :2] * 7, network="bidirectional", hidden=4, epochs=2
    )
    found = model.to_torch()(torch.tensor(inputs).float().transpose(0, 1))["prediction"]
    np.testing.assert_allclose(found.detach().transpose(0, 1), model.predict(inputs), rtol=1e-5)


@pytest.mark.parametrize(
    ("call", "module"),
    [
        ("from_torch(None)", "torch"),
        ("Network.load('gru').to_onnx('x')", "onnx"),
        ("sweep(['b a'], 'x', scheduler='tcp://127.0.0.1:1')", "distributed"),
    ],
)
def test_a_missing_extra_is_named(call, module, tmp_path):
    script = f"import sys, elman; sys.modules['{module}'] = None; elman.{call}"
    result = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, cwd=tmp_path
    )
    assert f"pip install {module}" in result.stderr.splitlines()[-1]
