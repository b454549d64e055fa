"""Every bundled network against the interpreter, finite differences and PyTorch."""

import numpy as np
import pytest

import elman
from elman._compiler.network.bundled import bundled_networks
from support import assert_matches_finite_differences, assert_same, random_arrays, with_loss

SIZES = {
    "unequal": {"time": 4, "batch": 7, "feature": 3, "unit": 19},
    "equal": {"time": 5, "batch": 5, "feature": 5, "unit": 5},
    "one": {"time": 1, "batch": 1, "feature": 1, "unit": 1},
    "remainders": {"time": 9, "batch": 13, "feature": 17, "unit": 67},
}


def ragged(sizes):
    return np.random.default_rng(0).integers(1, sizes["time"] + 1, sizes["batch"])


@pytest.mark.parametrize("name", bundled_networks())
def test_conformance(name):
    assert elman.Network.load(name).audit() == []
    network, sizes = with_loss(name), SIZES["unequal"] | {"target": 5}
    arrays, lengths = random_arrays(network, **sizes), ragged(sizes)
    expected = network.run(arrays, ["Y", "loss"], lengths=lengths, backend="reference")
    assert_same(network.run(arrays, ["Y", "loss"], lengths=lengths), expected)
    gradients = network.gradients(arrays, lengths=lengths)
    assert_same(gradients, network.gradients(arrays, lengths=lengths, backend="reference"))
    if "stop_gradient" not in network.source:  # a surrogate is not the true slope
        assert_matches_finite_differences(network, arrays, gradients, lengths)


@pytest.mark.parametrize("unit", [1, 19, 33, 100])
def test_float32_stays_float32_and_close(unit):
    network = with_loss("gru" if unit == 33 else "elman")
    arrays = random_arrays(
        network, scale=0.15, dtype=np.float32, time=6, batch=20, feature=5, unit=unit
    )
    exact = {name: array.astype(np.float64) for name, array in arrays.items()}
    gradients = network.gradients(arrays)
    assert {array.dtype for array in gradients.values()} == {np.dtype(np.float32)}
    assert_same(gradients, network.gradients(exact, backend="reference"), 1e-5)


GATES = {
    "elman": ("RNN", [""]),
    "gru": ("GRU", ["_reset", "_update", "_candidate"]),
    "lstm": ("LSTM", ["_input", "_forget", "_candidate", "_output"]),
}


@pytest.mark.parametrize("sizes", SIZES.values(), ids=SIZES)
@pytest.mark.parametrize("name", GATES)
def test_equals_pytorch(torch, name, sizes):
    network, (kind, gates) = with_loss(name), GATES[name]
    arrays, lengths = random_arrays(network, scale=0.3, **sizes), ragged(sizes)
    leaves = {key: torch.tensor(array, requires_grad=True) for key, array in arrays.items()}
    weights = {
        theirs: torch.cat([leaves[ours + gate] for gate in gates])
        for ours, theirs in (("W", "weight_ih_l0"), ("R", "weight_hh_l0"), ("bias", "bias_ih_l0"))
    }
    weights["bias_hh_l0"] = torch.zeros_like(weights["bias_ih_l0"])
    if name == "gru":
        weights["bias_hh_l0"][-sizes["unit"] :] = leaves["bias_context"]
    start = (
        (leaves["start"][None], leaves["start_cell"][None])
        if name == "lstm"
        else leaves["start"][None]
    )
    packed = torch.nn.utils.rnn.pack_padded_sequence(leaves["X"], lengths, enforce_sorted=False)
    module = getattr(torch.nn, kind)(sizes["feature"], sizes["unit"]).double()
    outputs, last = torch.func.functional_call(module, weights, (packed, start))
    outputs = torch.nn.utils.rnn.pad_packed_sequence(outputs, total_length=sizes["time"])[0]
    last = (last[0] if name == "lstm" else last)[0]
    ((outputs * leaves["G"]).sum() + (last * last).sum()).backward()

    expected = {"Y": outputs.detach().numpy(), "Y_h": last.detach().numpy()}
    assert_same(network.run(arrays, ["Y", "Y_h"], lengths=lengths), expected, 1e-12)
    expected = {key: leaf.grad.numpy() for key, leaf in leaves.items()}
    assert_same(network.gradients(arrays, lengths=lengths), expected, 1e-12)


@pytest.mark.parametrize("chunk", [1, 2, 3, 7])
def test_truncation_equals_detaching_the_state(torch, chunk):
    network = with_loss("elman")
    arrays = random_arrays(network, time=7, batch=2, feature=3, unit=4)
    leaves = {key: torch.tensor(array, requires_grad=True) for key, array in arrays.items()}
    state, loss = leaves["start"], 0
    for step in range(7):
        context = state.detach() if step and step % chunk == 0 else state
        state = torch.tanh(
            leaves["X"][step] @ leaves["W"].T + context @ leaves["R"].T + leaves["bias"]
        )
        loss = loss + (state * leaves["G"][step]).sum()
    (loss + (state * state).sum()).backward()
    expected = {key: leaf.grad.numpy() for key, leaf in leaves.items()}
    for backend in ("native", "reference"):
        assert_same(network.gradients(arrays, bptt=chunk, backend=backend), expected)


@pytest.mark.parametrize(
    ("name", "layers", "options"),
    [
        ("stacked", {"lower": "l0", "upper": "l1"}, {"num_layers": 2}),
        ("bidirectional", {"forward": "l0", "backward": "l0_reverse"}, {"bidirectional": True}),
    ],
)
def test_two_layers_equal_pytorchs(torch, name, layers, options):
    network, sizes = elman.Network.load(name), SIZES["unequal"]
    arrays, lengths = random_arrays(network, **sizes), ragged(sizes)
    arrays = {key: array for key, array in arrays.items() if not key.startswith(("start", "end"))}
    weights = {
        f"{theirs}_{suffix}": torch.tensor(arrays[f"{ours}_{layer}"])
        for layer, suffix in layers.items()
        for ours, theirs in (("W", "weight_ih"), ("R", "weight_hh"), ("bias", "bias_ih"))
    }
    weights |= {f"bias_hh_{suffix}": torch.zeros(19).double() for suffix in layers.values()}
    packed = torch.nn.utils.rnn.pack_padded_sequence(
        torch.tensor(arrays["X"]), lengths, enforce_sorted=False
    )
    outputs, _ = torch.func.functional_call(torch.nn.RNN(3, 19, **options), weights, (packed,))
    expected = torch.nn.utils.rnn.pad_packed_sequence(outputs, total_length=4)[0].numpy()
    assert_same({"Y": network.run(arrays, lengths=lengths)["Y"].reshape(4, 7, -1)}, {"Y": expected})


def test_the_gru_has_pytorchs_form():
    """ONNX's default form, under the same name, would give 0.3807971."""
    network = elman.Network.load("gru")
    arrays = random_arrays(network, scale=0, **SIZES["one"]) | {"bias_context": np.ones(1)}
    assert network.run(arrays)["Y"].item() == pytest.approx(0.2310586, abs=1e-7)
