"""The equations that a task adds to a network, and the names by which the rest is wired to them.

Those names have a dot in them, so they cannot clash with a network's own. In a template, `{axes}`
stands for the axes of `Y`'s units, and `{units}` for indices along them.
"""

# Inputs for symbols: the one now, and the next.
SEEN, NEXT = "task.seen", "task.next"
# Inputs for vectors, beside `X`: the target, and whether a step has one.
WANTED, COUNTED = "task.wanted", "task.counted"
# Each sequence's weight in the loss, and its seed for dropout.
SHARE, SEED = "task.share", "task.seed"
DROPOUT, RECURRENT_DROPOUT = "task.dropout", "task.recurrent_dropout"
FEATURES, CONTEXT = "task.features", "task.context"

PREDICTION, ERROR, LOSS, LAST_LOGIT = (
    "task.prediction",
    "task.error",
    "task.loss",
    "task.last_logit",
)
# The softmax is the same whatever is subtracted from the logits, so this needs no gradient.
SHIFT = "task.shift"

MASK = """
    input chance[time, batch, {axes}];
    input rate;
    let mask[t, b, {units}] = if chance[t, b, {units}] < rate {{ 0 }} else {{ 1 / (1 - rate) }};
"""
DROP = f"""{MASK}
    input Y[time, batch, {{axes}}];
    let kept[t, b, {{units}}] = mask[t, b, {{units}}] * Y[t, b, {{units}}];
"""
AT_EVERY_STEP = """
    input Y_h[batch, {axes}];
    let Y[t in 0..time, b, {units}] = Y_h[b, {units}];
"""
READOUT = """
    input Y[time, batch, {axes}];
    param weight[target, {axes}];
    param bias[target] = 0.0;
    let logit[t, b, v] = sum[{units}](weight[v, {units}] * Y[t, b, {units}]) + bias[v];
"""
# With features, a symbol's logit is the sum of its features' scores, so a symbol that training
# never met has one too.
FEATURE_READOUT = """
    input Y[time, batch, {axes}];
    input features[target, feature];
    param weight[feature, {axes}];
    param bias[feature] = 0.0;
    let score[t, b, f] = sum[{units}](weight[f, {units}] * Y[t, b, {units}]) + bias[f];
    let logit[t, b, v] = sum[f](features[v, f] * score[t, b, f]);
"""

_HEAD = "input logit[time, batch, target]; input wanted[time, batch, target];"
OUTPUTS = {
    "softmax": """
        let shift[t, b] = max[v](logit[t, b, v]);
        let odds[t, b, v] = exp(logit[t, b, v] - shift[t, b]);
        let total[t, b] = sum[v](odds[t, b, v]);
        let prediction[t, b, v] = odds[t, b, v] / total[t, b];
    """,
    "sigmoid": "let prediction[t, b, v] = sigmoid(logit[t, b, v]);",
    "linear": "let prediction[t, b, v] = logit[t, b, v];",
}
_MISS = "(prediction[t, b, v] - wanted[t, b, v])"
ERRORS = {
    ("softmax", "cross-entropy"): (
        "log(total[t, b]) + (shift[t, b] - sum[v](wanted[t, b, v] * logit[t, b, v]))"
    ),
    ("sigmoid", "cross-entropy"): (
        "sum[v](softplus(logit[t, b, v]) - wanted[t, b, v] * logit[t, b, v])"
    ),
    **{(output, "squared"): f"0.5 * sum[v]({_MISS} * {_MISS})" for output in OUTPUTS},
}
# Sigmoid outputs become probabilities when each is divided by their sum (Luce's choice rule).
LOG_OF_SIGMOID = """
    input net[time, batch, target];
    let logit[t, b, v] = -softplus(-net[t, b, v]);
"""
LAST_STEP = "input logit[time, batch, target]; let last_logit[b, v] = logit[time - 1, b, v];"
TOTAL = """
    input error[time, batch];
    input share[batch];
    let loss = sum[t, b](share[b] * error[t, b]);
"""


def head(output: str, loss: str, has_gaps: bool) -> str:
    """From `logit` to `prediction`, and to the `error` of each step."""
    error = ERRORS[output, loss]
    if has_gaps:
        error = f"counted[t, b] * ({error}); input counted[time, batch]"
    return f"{_HEAD}{OUTPUTS[output]}let error[t, b] = {error};"
