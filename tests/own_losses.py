"""Networks with a loss of their own, and batches for them."""

import numpy as np

from support import HEADER

CELL = (
    HEADER
    + """
    axis target;
    input Z[time, batch, target];
    param W[unit, feature]; param R[out unit, in unit]; param V[target, unit]; param bias[unit];
    let h[-1, b, j] = 0;
    let h[t, b, j] = tanh(
        sum[i](W[j, i] * X[t, b, i]) + sum[k](R[j, k] * h[t - 1, b, k]) + bias[j]);
    let Y[t, b, o] = sum[j](V[o, j] * h[t, b, j]);
    let error[t, b] = sum[o]((Y[t, b, o] - Z[t, b, o]) * (Y[t, b, o] - Z[t, b, o]));
    """
)
PLAIN = CELL + "let loss = sum[t, b](error[t, b]) / batch;"
MASKED = (
    CELL
    + """
    input mask[time, batch] = 1.0; input importance[batch] = 1.0; input penalty = 0.01;
    let loss = sum[t, b](importance[b] * mask[t, b] * error[t, b]) / (time * batch)
        + penalty * sum[t, b, j](abs(h[t, b, j])) / batch + 0.1 * sum[j, k](R[j, k] * R[j, k]);
    """
)
# Not a sum over examples, so it cannot be shared among threads.
ROOTED = CELL + "let loss = sqrt(sum[t, b](error[t, b]));"
LOOKUP = """
    axis time: time; axis batch: batch; axis symbol = 7; axis unit;
    input token[time, batch]: symbol; input next[time, batch]: symbol;
    param E[symbol, unit]; param R[out unit, in unit]; param V[out symbol, in unit];
    let h[-1, b, j] = 0;
    let h[t, b, j] = tanh(E[token[t, b], j] + sum[k](R[j, k] * h[t - 1, b, k]));
    let logit[t, b, s] = sum[j](V[s, j] * h[t, b, j]);
    let total[t, b] = sum[s](exp(logit[t, b, s]));
    let loss = sum[t, b](log(total[t, b]) - logit[t, b, next[t, b]]) / batch;
"""
SPIKING = (
    HEADER
    + """
    param W[unit, feature] = normal(1); param R[out unit, in unit];
    let v[-1, b, j] = 0;
    let s[t in -1..time, b, j] = {
        let soft = sigmoid(5 * (v[t, b, j] - 1));
        soft + stop_gradient((v[t, b, j] > 1) - soft)
    };
    let v[t in 0..time, b, j] = 0.9 * v[t - 1, b, j] - s[t - 1, b, j]
        + sum[i](W[j, i] * X[t, b, i]) + sum[k](R[j, k] * s[t - 1, b, k]);
    let loss = sum[t, b, j]((s[t, b, j] - 0.5) ^ 2 + 0.3 * s[t, b, j]) / batch;
    """
)


def batch_for(source, random, steps=6, size=5):
    arrays = {
        "X": random.normal(size=(steps, size, 3)),
        "Z": random.normal(size=(steps, size, 2)),
        "mask": random.random((steps, size)) < 0.7,
        "importance": random.random(size),
        "penalty": np.array(random.random() / 10),
        "token": random.integers(7, size=(steps, size)),
        "next": random.integers(7, size=(steps, size)),
    }
    return {name: values for name, values in arrays.items() if f"input {name}" in source}
