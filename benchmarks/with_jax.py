"""JAX: one compiled function, with both time and the loop over updates inside `lax.scan`."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.nn import sigmoid

import machine
from workloads import RATES, SYMBOLS, WEIGHT_DECAY

machine.confine_jax_products()


def forms(problem):
    is_short = 1 < (problem.work.steps or 100) <= 8
    for unroll in (1, True) if is_short else (1,):
        for rounds in problem.roundings:
            yield _runner(problem, (unroll, rounded_dot if rounds else jnp.dot))


@jax.custom_vjp
def rounded_dot(left, right):
    """A product of bfloat16 operands with float32 sums, in the backward pass too."""
    left, right = left.astype(jnp.bfloat16), right.astype(jnp.bfloat16)
    return jnp.dot(left, right, preferred_element_type=jnp.float32)


def _rounded_gradients(operands, gradient):
    left, right = operands
    by_row = (each.reshape(-1, each.shape[-1]) for each in (left, gradient))
    return rounded_dot(gradient, right.T), rounded_dot(next(by_row).T, next(by_row))


rounded_dot.defvjp(lambda *operands: (rounded_dot(*operands), operands), _rounded_gradients)


def _cell(network, dot, w, state, drive):
    hidden, cell = state
    context = dot(hidden, w["R"])
    if network == "elman":
        hidden = jnp.tanh(drive + context)
    elif network == "gru":
        (xr, xz, xn), (hr, hz, hn) = jnp.split(drive, 3, 1), jnp.split(context, 3, 1)
        update = sigmoid(xz + hz)
        candidate = jnp.tanh(xn + sigmoid(xr + hr) * (hn + w["bias_context"]))
        hidden = (1 - update) * candidate + update * hidden
    elif network == "lstm":
        i, f, g, o = jnp.split(drive + context, 4, 1)
        cell = sigmoid(f) * cell + sigmoid(i) * jnp.tanh(g)
        hidden = sigmoid(o) * jnp.tanh(cell)
    else:
        i, f, g, o = jnp.split(drive + context, 4, 1)
        cell = sigmoid(f + w["peep_forget"] * cell) * cell + sigmoid(
            i + w["peep_input"] * cell
        ) * jnp.tanh(g)
        centred = cell - cell.mean(1, keepdims=True)
        normal = centred * lax.rsqrt((centred * centred).mean(1, keepdims=True) + 1e-5)
        hidden = sigmoid(o + w["peep_output"] * cell) * jnp.tanh(w["gain"] * normal + w["shift"])
    return (hidden, cell), hidden


def _loss(problem, form, w, context, seen, wanted):
    work, (unroll, dot) = problem.work, form
    if work.is_stream:
        hidden = jnp.tanh(seen * w["W"] + context @ w["R"] + w["bias"])
        error = sigmoid(hidden @ w["readout.weight"] + w["readout.bias"]) - wanted
        return 0.5 * (error * error).sum(), hidden
    start = (context, context if work.network.startswith("lstm") else None)
    _, hidden = lax.scan(
        partial(_cell, work.network, dot, w), start, w["W"][seen] + w["bias"], unroll=unroll
    )
    logs = jax.nn.log_softmax(dot(hidden, w["readout.weight"]) + w["readout.bias"])
    # Padding is negative, so it is one-hot nowhere.
    return -problem.share * (logs * jax.nn.one_hot(wanted, SYMBOLS)).sum(), context


def _step(problem, form, carry, batch):
    w, means, squares, done, context = carry
    loss_of, optimizer = partial(_loss, problem, form), problem.work.optimizer
    if optimizer is None:
        return carry, loss_of(w, context, *batch)[0]
    (loss, context), g = jax.value_and_grad(loss_of, has_aux=True)(w, context, *batch)
    rate, done = RATES[optimizer], done + 1
    if optimizer == "sgd":
        return ({k: w[k] - rate * g[k] for k in w}, means, squares, done, context), loss
    means = {k: 0.9 * means[k] + 0.1 * g[k] for k in w}
    squares = {k: 0.999 * squares[k] + 0.001 * g[k] * g[k] for k in w}
    first, second = 1 / (1 - 0.9**done), 1 / (1 - 0.999**done)
    w = {
        k: w[k] * (1 - rate * WEIGHT_DECAY * (w[k].ndim > 1))
        - rate * first * means[k] / (jnp.sqrt(second * squares[k]) + 1e-8)
        for k in w
    }
    return (w, means, squares, done, context), loss


def _runner(problem, form):
    work = problem.work
    w = {name: jnp.array(values.T) for name, values in problem.packed().items()}
    zeros = jax.tree.map(jnp.zeros_like, w) if work.optimizer == "adamw" else None
    carry = (w, zeros, zeros, jnp.float32(0), jnp.zeros((work.batch, work.units)))
    # Batches of one shape go in one call. Those of the lexicon differ, so each is a call.
    if work.is_stream:
        groups = [(problem.bits[:-1], problem.bits[1:])]
    elif work.steps:
        groups = [tuple(map(np.stack, zip(*problem.padded(), strict=True)))]
    else:
        groups = [(seen[None], wanted[None]) for seen, wanted in problem.padded()]
    groups = jax.device_put(groups)
    many = jax.jit(partial(lax.scan, partial(_step, problem, form)))
    shapes = {group[0].shape: group for group in groups}
    compiled = {shape: many.lower(carry, group).compile() for shape, group in shapes.items()}

    def run(count):
        nonlocal carry
        losses = []
        for group in groups[:count]:
            carry, part = compiled[group[0].shape](carry, group)
            losses.append(part)
        return np.concatenate(jax.device_get(losses))[:count]

    return run
