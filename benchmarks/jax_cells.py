"""The cells of own_loss.py in JAX, with every product that needs no state outside the scan."""

from functools import partial
from itertools import product

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.nn import sigmoid, softplus

from elman._compiler.backends.native import target
from with_jax import rounded_dot

GATES = ("reset", "update", "candidate")


def gru(w, x, scan):
    W, R, bias = (jnp.concatenate([w[f"{n}_{gate}"] for gate in GATES]) for n in ("W", "R", "bias"))

    def step(hidden, drive):
        (xr, xz, xn), (hr, hz, hn) = jnp.split(drive, 3, 1), jnp.split(hidden @ R.T, 3, 1)
        update = sigmoid(xz + hz)
        candidate = jnp.tanh(xn + sigmoid(xr + hr) * (hn + w["bias_context"]))
        hidden = (1 - update) * candidate + update * hidden
        return hidden, hidden

    return scan(step, jnp.zeros((x.shape[1], R.shape[1])), x @ W.T + bias)[1]


def selective_ssm(w, x, scan, dot):
    signal, gate = x @ w["W_signal"].T, x @ w["W_gate"].T
    delta = softplus(dot(signal, w["W_step"].T) + w["bias_step"])
    rate = (jnp.arange(len(w["log_rate"])) + 1)[:, None] * jnp.exp(w["log_rate"])

    def step(memory, row):
        delta, drive, write, read = row
        memory = jnp.exp(-delta[:, None] * rate) * memory + write[..., None] * drive[:, None]
        return memory, (read[..., None] * memory).sum(1)

    rows = delta, delta * signal, signal @ w["W_write"].T, signal @ w["W_read"].T
    found = scan(step, jnp.zeros((x.shape[1], *rate.shape)), rows)[1]
    return (found + w["skip"] * signal) * gate * sigmoid(gate)


def deltanet(w, x, scan):
    query, raw, value = (x @ w[f"W_{name}"].T for name in ("query", "key", "value"))
    address = raw * lax.rsqrt((raw * raw).sum(-1, keepdims=True) + 1e-6)

    def step(memory, row):
        query, address, value, strength = row
        correction = strength[:, None] * (value - (memory * address[:, None]).sum(-1))
        memory += correction[..., None] * address[:, None]
        return memory, (memory * query[:, None]).sum(-1)

    start = jnp.zeros((x.shape[1], value.shape[-1], query.shape[-1]))
    return scan(step, start, (query, address, value, sigmoid(x @ w["W_strength"])))[1]


def low_rank(w, x, scan):
    def step(state, drive):
        current, rate = state
        current = 0.8 * current + 0.2 * (rate @ w["right"] / rate.shape[1] @ w["left"].T + drive)
        return (current, rate := jnp.tanh(current)), rate

    zeros = jnp.zeros((x.shape[1], len(w["W"])))
    return scan(step, (zeros, zeros), x @ w["W"].T)[1]


def mingru(w, x, scan):
    def step(hidden, row):
        update, candidate = row
        hidden = (1 - update) * hidden + update * candidate
        return hidden, hidden

    update, candidate = (x @ w[f"W_{n}"].T + w[f"bias_{n}"] for n in ("update", "candidate"))
    return scan(step, jnp.zeros(update.shape[1:]), (sigmoid(update), candidate))[1]


def spiking(w, x, scan, dot):
    def step(state, drive):
        voltage, spike = state
        voltage = 0.8 * voltage - spike + drive + dot(spike, w["R"].T)
        soft = sigmoid(4 * (voltage - 1))
        spike = (voltage > 1) + (soft - lax.stop_gradient(soft))
        return (voltage, spike), spike

    zeros = jnp.zeros((x.shape[1], len(w["W"])))
    return scan(step, (zeros, zeros), x @ w["W"].T + w["bias"])[1]


def _update(cell, rate, carry, arrays):
    """AdamW with no decay, after clipping the gradient to a norm of 1."""

    def loss_of(w):
        logit = cell(w, arrays["X"]) @ w["V"]
        return (softplus(logit) - arrays["Z"] * logit).mean()

    w, means, squares, done = carry
    loss, g = jax.value_and_grad(loss_of)(w)
    scale = jnp.minimum(1, lax.rsqrt(sum((each * each).sum() for each in g.values())))
    means = {k: 0.9 * means[k] + 0.1 * scale * g[k] for k in w}
    squares = {k: 0.999 * squares[k] + 0.001 * (scale * g[k]) ** 2 for k in w}
    first, second = 1 / (1 - 0.9 ** (done + 1)), 1 / (1 - 0.999 ** (done + 1))
    w = {k: w[k] - rate * first * means[k] / (jnp.sqrt(second * squares[k]) + 1e-8) for k in w}
    return (w, means, squares, done + 1), loss


def _runner(work, weights, arrays, update, count):
    zeros = jax.tree.map(jnp.zeros_like, weights)
    carry = (weights, zeros, zeros, jnp.zeros(work.members or ()))
    update = jax.vmap(update) if work.members else update
    many = jax.jit(
        lambda start, given: lax.scan(lambda c, _: update(c, given), start, length=count)
    )

    def run():
        nonlocal carry
        carry, losses = many(carry, arrays)
        return np.asarray(losses)

    return run


def forms(work, weights, arrays, rate, count):
    """Functions that each make `count` updates, and return the losses."""
    cell = globals()[work.cell.replace("-", "_")]
    weights, arrays = jax.device_put((weights, arrays))
    scans = [partial(lax.scan, unroll=unroll) for unroll in (1, 4)]
    # Computing a step again in the backward pass can beat storing it.
    scans.append(lambda step, *rest: lax.scan(jax.checkpoint(step, prevent_cse=False), *rest))
    cells = [cell]
    if cell in (selective_ssm, spiking):  # the others have no large product
        dots = (jnp.dot, rounded_dot) if target.host().has_bfloat16 else (jnp.dot,)
        cells = [partial(cell, dot=dot) for dot in dots]
    for each, scan in product(cells, scans):
        update = partial(_update, partial(each, scan=scan), rate)
        yield _runner(work, weights, arrays, update, count)
