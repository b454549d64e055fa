"""The equations that a task adds to a network. `unit` stands for all the axes of `Y`'s units."""

MASK = """
    input chance[time, batch, unit];
    input rate;
    let mask[t, b, h] = if chance[t, b, h] < rate { 0 } else { 1 / (1 - rate) };
"""
DROP = """
    input Y[time, batch, unit];
    input mask[time, batch, unit];
    let kept[t, b, h] = mask[t, b, h] * Y[t, b, h];
"""
AT_EVERY_STEP = "input Y_h[batch, unit]; let Y[t in 0..time, b, h] = Y_h[b, h];"
READOUT = """
    input Y[time, batch, unit];
    param weight[target, unit];
    param bias[target] = 0.0;
    let logit[t, b, v] = sum[h](weight[v, h] * Y[t, b, h]) + bias[v];
"""
# With features, a symbol's logit is the sum of its features' scores, so a symbol that training
# never met has one too.
FEATURE_READOUT = """
    input Y[time, batch, unit];
    input features[target, feature];
    param weight[feature, unit];
    param bias[feature] = 0.0;
    let score[t, b, f] = sum[h](weight[f, h] * Y[t, b, h]) + bias[f];
    let logit[t, b, v] = sum[f](features[v, f] * score[t, b, f]);
"""

_LOGIT = "input logit[time, batch, target];"
_WANTED = "input wanted[time, batch, target];"
OUTPUTS = {
    "softmax": f"""{_LOGIT}
        let shift[t, b] = max[v](logit[t, b, v]);
        let odds[t, b, v] = exp(logit[t, b, v] - shift[t, b]);
        let total[t, b] = sum[v](odds[t, b, v]);
        let output[t, b, v] = odds[t, b, v] / total[t, b];
    """,
    "sigmoid": f"{_LOGIT} let output[t, b, v] = sigmoid(logit[t, b, v]);",
    "linear": f"{_LOGIT} let output[t, b, v] = logit[t, b, v];",
}
_SQUARED = f"""{_WANTED}
    input output[time, batch, target];
    let error[t, b] = 0.5 * sum[v](
        (output[t, b, v] - wanted[t, b, v]) * (output[t, b, v] - wanted[t, b, v])
    );
"""
ERRORS = {
    ("softmax", "cross-entropy"): f"""{_LOGIT} {_WANTED}
        input shift[time, batch];
        input total[time, batch];
        let error[t, b] =
            log(total[t, b]) + (shift[t, b] - sum[v](wanted[t, b, v] * logit[t, b, v]));
    """,
    ("sigmoid", "cross-entropy"): f"""{_LOGIT} {_WANTED}
        let error[t, b] = sum[v](softplus(logit[t, b, v]) - wanted[t, b, v] * logit[t, b, v]);
    """,
    **{(output, "squared"): _SQUARED for output in OUTPUTS},
}
WHERE_COUNTED = """
    input error[time, batch];
    input has_target[time, batch];
    let counted_error[t, b] = has_target[t, b] * error[t, b];
"""
TOTAL = """
    input error[time, batch];
    input weight[batch];
    let loss = sum[t, b](weight[b] * error[t, b]);
"""
# Sigmoid outputs become probabilities when each is divided by their sum (Luce's choice rule).
LOG_OF_SIGMOID = "input net[time, batch, target]; let logit[t, b, v] = -softplus(-net[t, b, v]);"
# The surprisal that each symbol would have. It is rounded just as the softmax's `error` is.
EACH_SURPRISAL = f"""{_LOGIT}
    input shift[time, batch];
    input total[time, batch];
    let each[b, v] = log(total[time - 1, b]) + (shift[time - 1, b] - logit[time - 1, b, v]);
"""
GATE = """
    input net[time, batch, target];
    input alive[target];
    let logit[t, b, v] = alive[v] * net[t, b, v];
"""
