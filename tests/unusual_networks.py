"""Networks that stretch an export, for the tests of every bridge."""

ODD = {
    "a base case at 0": """param W[unit, feature]; param R[out unit, in unit];
        let h[0, b, u] = 0.3;
        let h[t in 1..time, b, u] = tanh(sum[i](W[u, i] * X[t, b, i])
            + sum[k](R[u, k] * h[t - 1, b, k]));
        let Y[t, b, u] = h[t, b, u] * R[u, u];""",
    "a write ahead": """let h[0, b, i] = 1;
        let h[t + 1, b, i] = sigmoid(h[t, b, i] * X[t, b, i]);
        let Y[t, b, i] = h[t, b, i];""",
    "attention": """let score[t, s, b] = exp(sum[i](X[t, b, i] * X[s, b, i]));
        let Y[t, b, i] = sum[s](score[t, s, b] * X[s, b, i]) / sum[s](score[t, s, b]);
        let most[b] = max[t, i](Y[t, b, i]) / time;""",
}
OVER_THE_BATCH = {
    "a sum": "let e[t] = sum[b, i](w[i] * X[t, b, i]); let loss = sum[t](e[t] * e[t]);",
    "a constant": "let e[t] = sum[b, i](w[i] + 0 * X[t, b, i]); let loss = sum[t](e[t] * t);",
    "a maximum": """mixes batch let m[t] = max[b, i](w[i] * X[t, b, i]);
        let e[t, b] = sum[i](w[i] * X[t, b, i] * m[t]);
        let loss = sum[t, b](e[t, b]);""",
    "pairs of examples": """mixes batch let e[t, b] = sum[c, i](w[i] * X[t, b, i] * X[t, c, i]);
        let loss = sum[t, b](tanh(e[t, b]));""",
    "pairs of steps": """let e[t, s] = sum[b, i](w[i] * X[t, b, i] * X[s, b, i]);
        let loss = sum[t, s](tanh(e[t, s]));""",
    "part of time": """let e[0] = 0.5;
        let e[t in 1..time] = sum[b, i](w[i] * X[t, b, i] * X[t - 1, b, i]);
        let loss = sum[t](e[t] * e[t]);""",
    "a recurrence": """let e[-1] = 0.5;
        mixes batch let e[t in 0..time] = tanh(sum[b, i](w[i] * X[t, b, i] * e[t - 1]));
        let loss = sum[t](e[t]);""",
    "a backward recurrence": """let e[time, b] = 0.5;
        mixes batch let e[t in 0..time, b] =
            tanh(sum[i](w[i] * X[t, b, i]) + max[c](X[t, c, 0] * e[t + 1, c]));
        let loss = sum[t, b](e[t, b]);""",
}


def parted(network, arrays):
    weights = {name: arrays[name] for name in network.program.named("param")}
    return weights, {name: array for name, array in arrays.items() if name not in weights}


def static_sizes(network, arrays):
    slots = (zip(network.program.tensors[n].axes, a.shape, strict=True) for n, a in arrays.items())
    return {axis: size for each in slots for axis, size in each if axis not in ("time", "batch")}
