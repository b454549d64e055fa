"""An LSTM from Python: a stepper's call beside its peers', and its ONNX export beside PyTorch's.

python benchmarks/one_step.py
"""

import warnings
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import numpy as np

import elman
import machine

machine.confine(1, avx2=False)  # before the peers make their threads

import jax  # noqa: E402
import jax.numpy as jnp  # noqa: E402
import onnxruntime  # noqa: E402
import torch  # noqa: E402

FEATURES, UNITS, SYMBOLS = 8, 16, 40
ROUNDS = 20
WHOLE_RUNS = [(16, 1, 100), (16, 32, 100), (64, 1, 1000), (64, 32, 100), (256, 32, 100)]


def microseconds(calls, repeats):
    """The best time of each call. They take turns, so that a busy spell slows them all."""
    best = dict.fromkeys(calls, np.inf)
    for _ in range(ROUNDS):
        for name, call in calls.items():
            began = perf_counter()
            for _ in range(repeats):
                call()
            best[name] = min(best[name], (perf_counter() - began) / repeats * 1e6)
    return best


def session_of(path):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    return onnxruntime.InferenceSession(path, options)


def exported_by_torch(layer, arguments, names, path):
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(layer, arguments, path, input_names=names, dynamo=False)
    return session_of(path)


# Each of these gives a function from a NumPy input to a NumPy output, which keeps its own state.


def with_elman(layer, _):
    stepper = elman.from_torch(layer).stepper(observe="Y")
    return lambda x: stepper(X=x)["Y"]


def with_torch(layer, _):
    weights = [each.detach() for each in layer.parameters()]
    state = [torch.zeros(1, UNITS)] * 2

    def step(x):
        state[:] = torch.lstm_cell(torch.from_numpy(x[None]), state, *weights)
        return state[0].numpy()

    return step


def with_jax(layer, _):
    W, R, *biases = (each.detach().numpy() for each in layer.parameters())

    @partial(jax.jit, donate_argnums=1)
    def cell(x, before):
        i, f, g, o = jnp.split(W @ x + R @ before[0] + sum(biases), 4)
        memory = jax.nn.sigmoid(f) * before[1] + jax.nn.sigmoid(i) * jnp.tanh(g)
        return jnp.stack([jax.nn.sigmoid(o) * jnp.tanh(memory), memory])

    state = [jnp.zeros((2, UNITS))]

    def step(x):
        state[0] = cell(x, state[0])
        return np.array(state[0])[0]

    return step


def with_onnxruntime(layer, folder):
    zeros = torch.zeros(1, 1, UNITS)
    arguments = (torch.zeros(1, 1, FEATURES), (zeros, zeros.clone()))
    session = exported_by_torch(layer, arguments, ["x", "h", "c"], folder / "step.onnx")
    names = [each.name for each in session.get_outputs()[1:]]
    feed = {"h": zeros.numpy(), "c": zeros.numpy()}

    def step(x):
        feed["x"] = x[None, None]
        feed["h"], feed["c"] = session.run(names, feed)
        return feed["h"]

    return step


def single_steps(folder):
    layer, inputs = torch.nn.LSTM(FEATURES, UNITS), torch.randn(5, FEATURES)
    makers = (with_elman, with_torch, with_jax, with_onnxruntime)
    steps = {make.__name__.removeprefix("with_"): make(layer, folder) for make in makers}
    for step in steps.values():
        found = [step(x).ravel() for x in inputs.numpy()]
        np.testing.assert_allclose(found, layer(inputs)[0].detach(), atol=1e-5)
    x = inputs[0].numpy()
    with torch.inference_mode():
        times = microseconds({name: partial(step, x) for name, step in steps.items()}, 1000)
    print(f"One step of {UNITS} units: ", ", ".join(f"{n} {t:.1f} µs" for n, t in times.items()))
    ours = times.pop("elman")
    print(f"{min(times.values()) / ours:.1f}× as fast as the fastest peer (target: at least 2)")


class Predictor(torch.nn.Module):
    """What `elman.train` makes for words: an LSTM, a readout and a softmax."""

    def __init__(self, units):
        super().__init__()
        self.layer, self.readout = torch.nn.LSTM(SYMBOLS, units), torch.nn.Linear(units, SYMBOLS)

    def forward(self, x):
        states, (last, memory) = self.layer(x)
        return self.readout(states).softmax(-1), states, last, memory


def pairs(units):
    """Each of our exports, with PyTorch's module for the same work, and the width of its input."""
    layer = torch.nn.LSTM(FEATURES, units)
    yield "an LSTM", elman.from_torch(layer), layer, FEATURES
    words = [f"s{n} s{n}" for n in range(SYMBOLS - 1)]
    model = elman.train(words, network="lstm", hidden=units, epochs=1, valid=0)
    yield "a model of words", model, Predictor(units), SYMBOLS


def whole_runs(folder):
    print("In ONNX Runtime, beside PyTorch's export (target: at most 1.25× the time):")
    for units, batch, steps in WHOLE_RUNS:
        for what, ours, theirs, width in pairs(units):
            x = torch.randn(steps, batch, width)
            ours.export(folder / "ours.onnx")
            sessions = {
                "elman": session_of(folder / "ours.onnx"),
                "torch": exported_by_torch(theirs, (x,), ["X"], folder / "theirs.onnx"),
            }
            calls = {n: partial(each.run, None, {"X": x.numpy()}) for n, each in sessions.items()}
            if isinstance(ours, elman.Network):  # the models have weights of their own
                np.testing.assert_allclose(*(call()[0] for call in calls.values()), atol=1e-5)
            our_time, their_time = microseconds(calls, 5).values()
            print(
                f"{what:16} {units:3} units, batch {batch:2} × {steps:4} steps: "
                f"{our_time:6.0f} µs against {their_time:6.0f}, {our_time / their_time:.2f}×"
            )


if __name__ == "__main__":
    torch.set_num_threads(1)
    torch.manual_seed(0)
    print(f"{machine.description()}, one thread")
    with TemporaryDirectory() as scratch:
        single_steps(Path(scratch))
        whole_runs(Path(scratch))
