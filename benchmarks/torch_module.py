"""A custom cell in PyTorch, forward and backward: both of `to_torch`'s modules, and a loop by hand.

python benchmarks/torch_module.py [--avx2]
"""

import sys
from functools import partial
from time import process_time

import elman
import machine

machine.confine(1, "--avx2" in sys.argv)  # before PyTorch chooses its kernels

import torch  # noqa: E402

FEATURES, UNITS, BATCH, STEPS = 32, 48, 16, 100
ROUNDS, PASSES = 20, 5
GATES = ("write", "keep", "candidate")
LONGER = (STEPS, 200, 400)
COTANGENT = torch.randn(max(LONGER), BATCH, UNITS, generator=torch.Generator().manual_seed(1))

# Independent gates to write and to keep, on a state that is also the output.
CELL = """
axis time: time; axis batch: batch; axis feature; axis unit;
input X[time, batch, feature];
param W_write[unit, feature]; param R_write[out unit, in unit]; param bias_write[unit];
param W_keep[unit, feature]; param R_keep[out unit, in unit]; param bias_keep[unit];
param W_candidate[unit, feature]; param R_candidate[out unit, in unit]; param bias_candidate[unit];

let write[t, b, h] = sigmoid(sum[i](W_write[h, i] * X[t, b, i])
    + sum[k](R_write[h, k] * state[t - 1, b, k]) + bias_write[h]);
let keep[t, b, h] = sigmoid(sum[i](W_keep[h, i] * X[t, b, i])
    + sum[k](R_keep[h, k] * state[t - 1, b, k]) + bias_keep[h]);
let candidate[t, b, h] = tanh(sum[i](W_candidate[h, i] * X[t, b, i])
    + sum[k](R_candidate[h, k] * state[t - 1, b, k]) + bias_candidate[h]);
let state[-1, b, h] = 0;
let state[t in 0..time, b, h] =
    keep[t, b, h] * state[t - 1, b, h] + write[t, b, h] * candidate[t, b, h];
let Y[t, b, h] = state[t, b, h];
"""


def by_hand(module, x):
    """The cell with its input products hoisted, and one product for all gates at each step."""
    W, R, bias = (
        torch.cat([getattr(module, f"{role}_{gate}") for gate in GATES])
        for role in ("W", "R", "bias")
    )
    recurrent, state, states = R.t(), x.new_zeros(x.shape[1], UNITS), []
    for drive in torch.nn.functional.linear(x, W, bias).unbind():
        write, keep, candidate = torch.addmm(drive, state, recurrent).chunk(3, dim=1)
        state = torch.addcmul(keep.sigmoid() * state, write.sigmoid(), candidate.tanh())
        states.append(state)
    return {"Y": torch.stack(states)}


def one_pass(forward, module, x):
    """The output, and the gradients of the input and of every parameter."""
    y = forward(x)["Y"]
    return y, *torch.autograd.grad(y, [x, *module.parameters()], COTANGENT[: len(y)])


def milliseconds(passes):
    """The best CPU time of each pass. They take turns, so that a busy spell slows them all."""
    best = dict.fromkeys(passes, float("inf"))
    for _ in range(ROUNDS):
        for name, run in passes.items():
            began = process_time()
            for _ in range(PASSES):
                run()
            best[name] = min(best[name], (process_time() - began) / PASSES * 1000)
    return best


def main():
    torch.set_num_threads(1)
    torch.manual_seed(0)
    network, size = elman.Network(CELL), {"feature": FEATURES, "unit": UNITS}
    default, native = network.to_torch(size=size), network.to_torch(size=size, backend="native")
    inputs = {n: torch.randn(n, BATCH, FEATURES, requires_grad=True) for n in LONGER}
    passes = {
        "loop by hand": partial(one_pass, partial(by_hand, default), default, inputs[STEPS]),
        "native module": partial(one_pass, native, native, inputs[STEPS]),
        "default module": partial(one_pass, default, default, inputs[STEPS]),
    }
    expected = passes["loop by hand"]()
    for run in passes.values():
        for found, wanted in zip(run(), expected, strict=True):
            torch.testing.assert_close(found, wanted, rtol=0, atol=1e-4 * wanted.abs().max().item())

    print(f"{machine.description()}, PyTorch {torch.__version__}, one thread")
    print(f"{UNITS} units, {FEATURES} features, batch {BATCH} × {STEPS} steps")
    loop, fused, stepped = milliseconds(passes).values()
    print(f"loop by hand    {loop:6.2f} ms")
    print(f"native module   {fused:6.2f} ms  {loop / fused:.1f}× as fast (target: at least 5)")
    print(f"default module  {stepped:6.2f} ms  {stepped / loop:.2f}× the time (target: at most 2)")
    longer = {steps: partial(one_pass, default, default, x) for steps, x in inputs.items()}
    for steps, taken in milliseconds(longer).items():
        print(
            f"default module, {steps} steps  {taken:6.2f} ms  {taken / steps * 1000:.0f} µs a step"
        )


if __name__ == "__main__":
    main()
