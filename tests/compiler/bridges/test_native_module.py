"""`to_torch(backend="native")`, against the default module and PyTorch's own checks."""

import copy
import gc
import pickle
import subprocess
import sys

import numpy as np
import pytest

import elman
from support import HEADER, WORDS, assert_same, random_arrays
from unusual_networks import ODD, OVER_THE_BATCH, parted, static_sizes

torch = pytest.importorskip("torch")

SIZE, LENGTHS = {"feature": 2, "unit": 3}, [4, 1, 3]
REMEDY = r'default module, `to_torch\(backend="torch"\)`'


def both(network, *arguments, **options):
    return [network.to_torch(*arguments, **options, backend=b) for b in ("native", "torch")]


def normal(*shape, seed=0):
    return torch.tensor(np.random.default_rng(seed).normal(size=shape), requires_grad=True)


@pytest.fixture(scope="module")
def network():
    return elman.Network.load("mgu")


@pytest.fixture(scope="module")
def modules(network):
    return [module.double() for module in both(network, size=SIZE)]


def results(module, inputs, lengths, used):
    """The outputs, and every gradient under random cotangents for the `used` outputs."""
    outputs = module(inputs, lengths=lengths)
    leaves = inputs | dict(module.named_parameters())
    used = [y for y in map(outputs.get, used or outputs) if y.requires_grad]
    loss = sum((y * normal(*y.shape).detach()).sum() for y in used)
    gradients = torch.autograd.grad(loss, list(leaves.values()), materialize_grads=True)
    found = outputs | {f"d {name}": each for name, each in zip(leaves, gradients, strict=True)}
    return {name: each.detach().numpy() for name, each in found.items()}


def assert_agree(modules, inputs, lengths=None, used=None, tolerance=1e-10):
    assert_same(*(results(module, inputs, lengths, used) for module in modules), tolerance)


def assert_agree_on(source, sizes, lengths, observe):
    network = elman.Network(source)
    arrays = random_arrays(network, **sizes)
    weights, inputs = parted(network, arrays)
    pair = both(network, weights, observe=observe, size=static_sizes(network, arrays))
    taken = inputs.keys() & pair[0]._portable.program.tensors.keys()
    assert_agree(pair, {n: torch.tensor(inputs[n], requires_grad=True) for n in taken}, lengths)


@pytest.mark.parametrize("used", [["Y"], ["Y_h"], ["Y", "Y_h"]])
def test_any_outputs_give_the_default_modules_gradients(modules, used):
    inputs = {"X": normal(4, 3, 2), "start": normal(3, 3)}
    for lengths in (None, LENGTHS, None):
        assert_agree(modules, inputs, lengths, used)


def test_float32_with_an_optional_input_left_out_at_any_size(network):
    pair = both(network, size=SIZE)
    for shape in ((4, 3, 2), (1, 1, 2), (2, 9, 2)):
        assert_agree(pair, {"X": normal(*shape).float()}, tolerance=1e-5)
    assert pair[0](normal(4, 3, 2).float())["Y"].dtype == torch.float32


@pytest.mark.parametrize("name", ODD)
def test_unusual_networks(name):
    assert_agree_on(HEADER + ODD[name], {"time": 4, "batch": 3, **SIZE}, LENGTHS, None)


@pytest.mark.parametrize("name", ["a maximum", "pairs of steps", "part of time"])
def test_outputs_with_no_batch_axis(name):
    source = HEADER + "param w[feature];" + OVER_THE_BATCH[name]
    assert_agree_on(source, {"time": 4, "batch": 3, **SIZE}, [2, 3, 1], ["e", "loss"])


@pytest.mark.parametrize("axes", ["", "axis n: time;", "axis n: batch;"])
def test_a_network_that_lacks_time_or_a_batch(axes):
    source = f"{axes or 'axis n;'} input X[n]; param w; let Y[i] = tanh(w * X[i]);"
    assert_agree(both(elman.Network(source), {"w": np.float64(0.7)}), {"X": normal(5)})


def test_inputs_and_cotangents_beyond_a_length_are_ignored(modules):
    x, is_padding = normal(4, 3, 2), torch.arange(4)[:, None] >= torch.tensor(LENGTHS)
    (expected,) = torch.autograd.grad(modules[1](x, lengths=LENGTHS)["Y"].sum(), x)
    padded = x.detach().masked_fill(is_padding[..., None], np.nan).requires_grad_()
    y = modules[0](padded, lengths=LENGTHS)["Y"]
    cotangent = torch.ones_like(y).masked_fill(is_padding[..., None], np.nan)
    torch.testing.assert_close(torch.autograd.grad(y, padded, cotangent)[0], expected)


def test_an_unused_output_gives_no_gradient_even_if_it_is_not_finite():
    network = elman.Network(
        f"""{HEADER} param v = 1.0; param w = 2.0;
        let Y[t, b, i] = w * X[t, b, i]; let Z[t, b, i] = v * sqrt(X[t, b, i]);"""
    )
    module, x = network.to_torch(backend="native"), torch.full((2, 1, 1), -1.0, requires_grad=True)
    module(x)["Y"][-1].sum().backward()
    assert (x.grad.flatten().tolist(), module.w.grad.item(), module.v.grad) == ([0, 2], -1, None)


def test_several_passes_on_strided_tensors_before_one_backward_pass(modules):
    x, gradients = normal(3, 8, 2), []
    for module in modules:
        first = module(x.transpose(0, 1)[::2])
        second = module(x[:1, :3].expand(4, 3, 2), first["Y_h"], lengths=LENGTHS)
        loss = first["Y"][1, :, 0].sum() + second["Y"].sum() + second["Y_h"].square().sum()
        gradients.append(torch.autograd.grad(loss, [x, *module.parameters()]))
    torch.testing.assert_close(*gradients)


def test_a_saved_output_may_be_changed_in_place(network):
    x, gradients = normal(4, 3, 2), []
    for module in both(network, size=SIZE, observe=["forget", "Y"]):
        outputs = module.double()(x)
        gradients.append(torch.autograd.grad((outputs["forget"].mul_(2) + outputs["Y"]).sum(), x))
    torch.testing.assert_close(*gradients)


@pytest.mark.parametrize("is_training", [True, False])
def test_an_exported_graph_trains(modules, is_training):
    x = normal(4, 3, 2)
    with torch.set_grad_enabled(is_training):
        exported = torch.export.export(modules[0], (x,)).module()
    found, expected = (torch.autograd.grad(m(x)["Y"].sum(), x) for m in (exported, modules[1]))
    torch.testing.assert_close(found, expected)


def test_gradcheck(modules):
    names, weights = zip(*modules[0].named_parameters(), strict=True)

    def outputs(x, start, *weights):
        named = dict(zip(names, weights, strict=True))
        found = torch.func.functional_call(modules[0], named, (x, start), {"lengths": LENGTHS})
        return tuple(found.values())

    assert torch.autograd.gradcheck(outputs, (normal(4, 3, 2), normal(3, 3), *weights))


def test_opcheck(modules):
    code, lengths = modules[0]._compiled, torch.tensor(LENGTHS)
    named = {"X": normal(4, 3, 2), "start": normal(3, 3), **dict(modules[0].named_parameters())}
    given = [named[name] for name in code.given]
    found = torch.ops.elman.forward(code.key, lengths, given, True)
    cotangent, saved = normal(4, 3, 3).detach(), found[len(code.outputs) :]
    constants = [each.detach() for each in (*given, *saved)]
    for operator, arguments in {
        torch.ops.elman.forward: (code.key, lengths, given, True),
        torch.ops.elman.backward: (code.key, lengths, constants, [cotangent], [0], [0, 2]),
    }.items():
        assert set(torch.library.opcheck(operator.default, arguments).values()) == {"SUCCESS"}


def test_state_dicts_copies_and_no_grad(network, modules):
    x, other = normal(4, 3, 2), network.to_torch(size=SIZE, seed=1, backend="native").double()
    copied = copy.deepcopy(other)
    copied.load_state_dict(modules[1].state_dict())
    with torch.no_grad():
        torch.testing.assert_close(copied(x), modules[1](x))
        assert not copied(x)["Y"].requires_grad
        assert not torch.allclose(other(x)["Y"], copied(x)["Y"])


def test_a_pickle_trains_in_a_new_process(modules):
    script = """import pickle, sys
module, x = pickle.load(sys.stdin.buffer)
module(x)["Y"].sum().backward()
pickle.dump(x.grad, sys.stdout.buffer)"""
    x = normal(4, 3, 2)
    (expected,) = torch.autograd.grad(modules[0](x)["Y"].sum(), x)
    sent = pickle.dumps((modules[0], x))
    printed = subprocess.check_output([sys.executable, "-c", script], input=sent)
    torch.testing.assert_close(pickle.loads(printed), expected)


def test_the_backward_pass_outlives_the_module():
    x = normal(1, 1, 1)
    y = elman.Network(HEADER + "let Y[t, b, i] = 3 * X[t, b, i];").to_torch(backend="native")(x)
    gc.collect()
    y["Y"].sum().backward()
    assert x.grad.item() == 3


def test_a_trained_model():
    model = elman.train(WORDS, hidden=5, epochs=1, network="elman", ensemble=2)
    pair = [model.to_torch(backend=backend).double() for backend in ("native", "torch")]
    width = pair[1]._portable.sizes[pair[1]._portable.program.tensors["X"].axes[-1]]
    assert pair[0].state_dict().keys() == pair[1].state_dict().keys()
    assert_agree(pair, {"X": normal(4, 3, width)}, LENGTHS)
    with pytest.raises(elman.ElmanError, match="torch, native, not 'cuda'"):
        model.to_torch(backend="cuda")


@pytest.mark.parametrize("where", ["meta", torch.float16, torch.bfloat16])
def test_other_devices_and_precisions_are_refused(network, where):
    module = network.to_torch(size=SIZE, backend="native").to(where)
    for lengths in (None, LENGTHS):
        with pytest.raises(elman.ElmanError, match=f"{where}.*{REMEDY}"):
            module(torch.zeros(4, 3, 2).to(where), lengths=lengths)


def test_a_second_derivative_is_refused(modules):
    x = normal(4, 3, 2)
    (gradient,) = torch.autograd.grad(modules[0](x)["Y"].sum(), x, create_graph=True)
    with pytest.raises(elman.ElmanError, match=f"second derivative.*{REMEDY}"):
        (gradient.square().sum() + x.sum()).backward()


def test_mistakes_are_named_before_native_code_runs(network, modules):
    def native(source):
        return elman.Network(HEADER + source).to_torch(backend="native")

    x = normal(4, 3, 2)
    with pytest.raises(elman.ElmanError, match="torch, native, not 'reference'"):
        network.to_torch(size=SIZE, backend="reference")
    with pytest.raises(elman.ElmanError, match=r"`X` is torch\.float32, but .* is torch\.float64"):
        modules[0](x.float())
    with pytest.raises(elman.ElmanError, match="between 1 and 4"):
        modules[0](x, lengths=[5, 1, 1])
    with pytest.raises(elman.ElmanError, match="`time` is empty"):
        modules[0](x[:0])
    with pytest.raises(elman.ElmanError, match="At these sizes"):
        native("let Y[t, b] = X[t, b, 2];")(x)
    with pytest.raises(elman.ElmanError, match="size of the axis `unit`"):
        native("let Y[t, b, i] = X[t, b, i] / unit;")(x)
    with pytest.raises(elman.ElmanError, match="whose length applies"):
        native("mixes batch let Y[t, b, i] = X[t, 0, i] * X[t, b, i];")(x, lengths=LENGTHS)


def both_modules():
    network, size = elman.Network.load("gru"), {"feature": 3, "unit": 4}
    return [network.to_torch(size=size, backend=name).double() for name in ("torch", "native")]


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("is_frozen", [True, False])
def test_forward_mode_and_transforms_give_the_true_derivatives(is_frozen):
    default, native = both_modules()
    native.requires_grad_(not is_frozen)
    x, tangent = torch.randn(2, 4, 2, 3, dtype=torch.float64, generator=torch.manual_seed(0))

    def last(x, module=native):
        return module(x, lengths=[4, 2])["Y_h"]

    jacobian = torch.autograd.functional.jacobian(lambda x: last(x, default), x)
    for transform in (torch.func.jacfwd, torch.func.jacrev):
        torch.testing.assert_close(transform(last)(x), jacobian)
    expected = torch.tensordot(jacobian, tangent, 3)
    torch.testing.assert_close(torch.func.jvp(last, (x,), (tangent,))[1], expected)
    forward_ad = torch.autograd.forward_ad
    with forward_ad.dual_level():
        found = forward_ad.unpack_dual(last(forward_ad.make_dual(x, tangent))).tangent
    torch.testing.assert_close(found, expected)


def test_the_backward_pass_sees_a_callers_arrays_as_they_were_given():
    for module in both_modules():
        x, lengths = np.random.default_rng(0).normal(size=(4, 2, 3)), np.array([4, 2])
        weights = list(module.parameters())
        first, second = (module(torch.from_numpy(x), lengths=lengths)["Y"].sum() for _ in range(2))
        expected = torch.autograd.grad(first, weights)
        x[:], lengths[:] = 0, 1
        torch.testing.assert_close(torch.autograd.grad(second, weights), expected)
