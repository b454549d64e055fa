"""PyTorch's and ONNX's recurrent layers, brought in as equations."""

import importlib
import pickle
from operator import attrgetter

import numpy as np
import onnx.backend.test.case.node as onnx_cases
import onnxruntime
import pytest
from onnx import TensorProto, helper, numpy_helper

import elman
from support import WORDS

for operator in ("rnn", "gru", "lstm"):  # importing them is what makes the cases
    importlib.import_module(f"{onnx_cases.__name__}.{operator}")
CONFORMANCE = {case.name: case for case in onnx_cases._NodeTestCases}
STEPS, BATCH, FEATURES, UNITS, LENGTHS = 6, 3, 2, 5, [4, 6, 1]


@pytest.mark.parametrize(
    ("cell", "options"),
    [
        ("RNN", {}),
        ("RNN", {"nonlinearity": "relu", "bias": False, "num_layers": 2}),
        ("GRU", {"bidirectional": True, "batch_first": True}),
        ("GRU", {"bias": False}),
        ("LSTM", {"batch_first": True}),
        ("LSTM", {"num_layers": 2, "bidirectional": True}),
    ],
)
def test_from_torch(torch, cell, options):
    torch.manual_seed(0)
    module = getattr(torch.nn, cell)(FEATURES, UNITS, **options)
    first, passes = module.batch_first, module.num_layers * (1 + module.bidirectional)
    inputs = torch.randn(*((BATCH, STEPS) if first else (STEPS, BATCH)), FEATURES)
    starts = tuple(torch.randn(1 + (cell == "LSTM"), passes, BATCH, UNITS))
    packed = torch.nn.utils.rnn.pack_padded_sequence(inputs, LENGTHS, first, enforce_sorted=False)
    with torch.no_grad():
        outputs, finals = module(packed, starts if cell == "LSTM" else starts[0])
    outputs = torch.nn.utils.rnn.pad_packed_sequence(outputs, first)[0]

    network = pickle.loads(pickle.dumps(elman.from_torch(module)))
    assert network.audit() == []
    given = {"X": inputs} | {
        n: s.squeeze(0) for n, s in zip(("start", "start_cell"), starts, strict=False)
    }
    native = network.run({name: value.numpy() for name, value in given.items()}, lengths=LENGTHS)
    back = {n: v.detach().numpy() for n, v in network.to_torch()(given, lengths=LENGTHS).items()}
    expected = dict(
        zip(("Y", "Y_h", "Y_c"), (outputs, *(finals if cell == "LSTM" else [finals])), strict=False)
    )
    for found in (native, back):
        assert found.keys() == expected.keys()
        for name, value in expected.items():
            np.testing.assert_allclose(found[name].reshape(value.shape), value, atol=1e-5)


def pruned(torch, module):
    from torch.nn.utils import prune

    prune.l1_unstructured(module, "weight_hh_l0", 0.5)
    prune.l1_unstructured(module, "bias_ih_l0", 0.5)


def masked_in_place(torch, module):
    def mask(*_):
        module.weight_hh_l0.data[::2] = 0 * torch.rand(())

    module.register_forward_pre_hook(mask, with_kwargs=True)


def dropped(torch, module):
    module.weight_hh_l0_raw = module._parameters.pop("weight_hh_l0")

    def forward(x):
        raw = 1 * module.weight_hh_l0_raw
        module.weight_hh_l0 = torch.nn.functional.dropout(raw, 0.5, module.training)
        return torch.nn.LSTM.forward(module, x)

    module.forward = forward


def dropped_in_training(torch, module):
    dropped(torch, module)
    module(torch.zeros(1, 1, FEATURES))


def utility(name):
    return lambda torch, module: attrgetter(name)(torch.nn.utils)(module, "weight_hh_l0")


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize(
    "change",
    [
        pruned,
        masked_in_place,
        dropped,
        dropped_in_training,
        utility("weight_norm"),
        utility("spectral_norm"),
        utility("parametrizations.weight_norm"),
        utility("parametrizations.spectral_norm"),
    ],
)
def test_from_torch_takes_the_weights_of_the_next_pass(torch, change):
    torch.manual_seed(0)
    module, x = torch.nn.LSTM(FEATURES, UNITS), torch.randn(STEPS, BATCH, FEATURES)
    change(torch, module)
    module.load_state_dict(
        {
            n: v if n.endswith("_mask") else v + torch.randn_like(v)
            for n, v in module.state_dict().items()
        }
    )
    state = {name: value.clone() for name, value in module.state_dict().items()}
    attributes, generator = dict(vars(module)), torch.get_rng_state()

    network = elman.from_torch(module)
    assert vars(module).keys() == attributes.keys()
    assert all(vars(module)[name] is value for name, value in attributes.items())
    assert all(torch.equal(value, state[name]) for name, value in module.state_dict().items())
    assert torch.equal(torch.get_rng_state(), generator)
    found = network.run({"X": x.numpy()}, backend="reference")["Y"]
    np.testing.assert_allclose(found, module.eval()(x)[0].detach(), atol=1e-5)


def test_what_from_torch_cannot_follow_is_named(torch):
    module = torch.nn.GRU(FEATURES, UNITS)
    hook = module.register_forward_pre_hook(lambda _, inputs: 2 * inputs[0])
    with hook, pytest.warns(UserWarning, match="pre-hook"):
        elman.from_torch(module)
    del module.weight_hh_l0
    with pytest.raises(elman.ElmanError, match="no `weight_hh_l0`"):
        elman.from_torch(module)


def test_imported_weights_are_where_training_starts(torch):
    network = elman.from_torch(torch.nn.GRU(10, 7))
    model = elman.train(WORDS, network=network, freeze="R_*", epochs=1)
    np.testing.assert_array_equal(model.weights["R_reset"], network.weights["R_reset"])


def test_what_torch_has_beyond_that_is_refused(torch):
    with pytest.raises(elman.ElmanError, match="proj_size"):
        elman.from_torch(torch.nn.LSTM(2, 4, proj_size=3))
    with pytest.raises(elman.ElmanError, match="not a Linear"):
        elman.from_torch(torch.nn.Linear(2, 4))


def in_onnx_layout(outputs, attributes):
    """Ours have a direction axis only if there are two, and then just before the units."""
    y = outputs["Y"] if outputs["Y"].ndim == 4 else outputs["Y"][:, :, None]
    finals = {n: v.reshape(-1, *v.shape[-2:]) for n, v in outputs.items() if n != "Y"}
    if attributes.get("layout"):
        return {"Y": y} | {name: value.swapaxes(0, 1) for name, value in finals.items()}
    return {"Y": y.swapaxes(1, 2), **finals}


def test_all_of_onnxs_cases_are_here():
    assert len(CONFORMANCE) >= 18


@pytest.mark.parametrize("name", CONFORMANCE)
def test_onnx_conformance(name):
    case = CONFORMANCE[name]
    (node,), (inputs, outputs) = case.model.graph.node, case.data_sets[0]
    given = dict(zip(filter(None, node.input), inputs, strict=True))
    x, lengths = given.pop("X"), given.pop("sequence_lens", None)
    attributes = {a.name: helper.get_attribute_value(a) for a in node.attribute}
    found = in_onnx_layout(
        elman.from_onnx(case.model, given).run({"X": x}, lengths=lengths), attributes
    )
    for output, expected in zip(filter(None, node.output), outputs, strict=True):
        np.testing.assert_allclose(found[output], expected, rtol=case.rtol, atol=case.atol)


def one_node(operator, weights, **attributes):
    names = ["X", "W", "R", "B", "sequence_lens", "initial_h", "initial_c", "P"]
    inputs = [
        n if n in {*weights, "X", "sequence_lens"} else ""
        for n in names[: 8 if operator == "LSTM" else 6]
    ]
    outputs = ["Y", "Y_h", "Y_c"][: 2 + (operator == "LSTM")]
    graph = helper.make_graph(
        [
            helper.make_node(
                operator, inputs, outputs, hidden_size=weights["R"].shape[2], **attributes
            )
        ],
        "one node",
        [
            helper.make_tensor_value_info("X", TensorProto.FLOAT, None),
            helper.make_tensor_value_info("sequence_lens", TensorProto.INT32, None),
        ],
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs],
        [
            numpy_helper.from_array(array.astype(np.float32), name)
            for name, array in weights.items()
        ],
    )
    return helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])


def random_weights(operator, directions=1):
    rows = UNITS * {"RNN": 1, "GRU": 3, "LSTM": 4}[operator]
    shapes = {
        "W": (rows, FEATURES),
        "R": (rows, UNITS),
        "B": (2 * rows,),
        "initial_h": (BATCH, UNITS),
    }
    shapes |= {"initial_c": (BATCH, UNITS), "P": (3 * UNITS,)} if operator == "LSTM" else {}
    random = np.random.default_rng(0)
    return {name: random.normal(0, 0.5, (directions, *shape)) for name, shape in shapes.items()}


@pytest.mark.parametrize(
    ("operator", "attributes"),
    [
        ("RNN", {"direction": "bidirectional", "activations": ["Relu", "Sigmoid"]}),
        ("GRU", {"direction": "reverse"}),
        ("GRU", {"linear_before_reset": 1}),
        ("LSTM", {"direction": "bidirectional"}),
        ("LSTM", {"input_forget": 1, "activations": ["Sigmoid", "Softplus", "Relu"]}),
    ],
)
def test_from_onnx_equals_onnxruntime(operator, attributes, tmp_path):
    weights = random_weights(operator, 1 + (attributes.get("direction") == "bidirectional"))
    (path := tmp_path / "m.onnx").write_bytes(
        one_node(operator, weights, **attributes).SerializeToString()
    )
    x = np.random.default_rng(1).normal(size=(STEPS, BATCH, FEATURES)).astype(np.float32)
    expected = onnxruntime.InferenceSession(path).run(
        None, {"X": x, "sequence_lens": np.int32(LENGTHS)}
    )
    network = elman.from_onnx(path)
    assert network.audit() == []
    found = in_onnx_layout(network.run({"X": x}, lengths=LENGTHS), attributes)
    for name, value in zip(("Y", "Y_h", "Y_c"), expected, strict=False):
        np.testing.assert_allclose(found[name], value, atol=1e-5)


@pytest.mark.parametrize(("after", "expected"), [(1, 0.2310586), (0, 0.3807971)])
def test_the_two_kinds_of_gru_stay_apart(after, expected):
    weights = {"W": np.zeros((1, 3, 1)), "R": np.zeros((1, 3, 1)), "B": np.eye(6)[5:]}
    network = elman.from_onnx(one_node("GRU", weights, linear_before_reset=after))
    assert network.run({"X": [[[0]]]})["Y"].item() == pytest.approx(expected)


@pytest.mark.parametrize(
    ("attributes", "named"),
    [
        ({"clip": 1.0}, "clip"),
        ({"activations": ["Elu"]}, "Elu"),
        ({"direction": "bidirectional"}, "shape"),
    ],
)
def test_what_onnx_has_beyond_that_is_refused(attributes, named):
    with pytest.raises(elman.ElmanError, match=named):
        elman.from_onnx(one_node("RNN", random_weights("RNN"), **attributes))
