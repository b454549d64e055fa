"""The routes through `elman.train`, for trainable networks.

The oracle is the interpreter for the network, and NumPy for the readout, the loss and plain SGD.
"""

import math
from functools import partial
from unittest.mock import patch

import numpy as np

import elman
from elman._compiler.graph.audit import nominal_sizes
from elman._compiler.graph.dependencies import prune
from fuzz.running import assert_slope
from fuzz.trial import NotApplicableError
from support import assert_same

RATE, TOLERANCE = 0.05, 1e-4  # training is in float32
PLAIN_SGD = {
    "optimizer": "sgd",
    "learning_rate": RATE,
    "momentum": 0,
    "clip": 0,
    "schedule": "constant",
    "dropout": 0,
    "valid": 0,
    "threads": 1,
    "precision": "float32",  # by default, large products may be rounded to bfloat16
}


def _train(trial, data, **options):
    units = trial.axes("Y")[2]
    size, seed = {units: trial.case.sizes[units]}, trial.case.seed
    return elman.train(
        data, network=trial.network, size=size, seed=seed, initial_range=0.7, **options
    )


def _weights(model):
    return {name: values.astype(float) for name, values in model.weights.items()}


def _arrays(trial, weights, inputs, layer=""):
    """What `Network` needs to run one layer. `U` gives the number of units."""
    # A model has no weights for a layer that the one above it ignores.
    is_used = any(layer + name in weights for name in trial.program.named("param"))
    own = {
        name: weights.get(layer + name, trial.arrays[name])
        for name in trial.program.named("param")
        if layer + name in weights or not (is_used or layer)
    }
    return {"X": inputs, "U": trial.arrays["U"], **own}


def _units(trial, arrays, lengths=None):
    return trial.network.run(arrays, "Y", lengths=lengths, backend="reference")["Y"]


def _readout(weights, units):
    return units @ weights["readout.weight"].T + weights["readout.bias"]


def _softmax(logits):
    odds = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return odds / odds.sum(axis=-1, keepdims=True)


def _gradients(trial, weights, inputs, d_logits, lengths=None, bptt=None):
    """The gradient of every weight, given that of the logits."""
    network = elman.Network(
        f"""{trial.case.source}
        input seeded[{", ".join(trial.axes("Y"))}];
        let product = sum[x1, x2, x3](seeded[x1, x2, x3] * Y[x1, x2, x3]);"""
    )
    arrays = _arrays(trial, weights, inputs)
    seeded = {**arrays, "seeded": d_logits @ weights["readout.weight"]}
    found = network.gradients(seeded, "product", bptt, lengths=lengths, backend="reference")
    found["readout.weight"] = np.einsum("tbv,tbh->vh", d_logits, _units(trial, arrays, lengths))
    found["readout.bias"] = d_logits.sum(axis=(0, 1))
    return {name: found[name] for name in weights}


def _step(before, model):
    """The gradients that plain SGD must have had, to get from `before` to the model's weights."""
    return {name: (before[name] - after) / RATE for name, after in _weights(model).items()}


def _assert_loss(model, expected):
    np.testing.assert_allclose(model.history[-1]["train_loss"], expected, TOLERANCE, 1e-6)


def words(trial):
    """One update on a ragged batch of words, and then the scores and a prediction."""
    random = np.random.default_rng(trial.case.seed)
    spelled = [list(random.choice(list("pta"), length)) for length in trial.case.lengths]
    bptt = trial.bptt if random.random() < 0.5 else None
    train = partial(_train, trial, spelled, batch_size=len(spelled), bptt=bptt, **PLAIN_SGD)
    before, model = _weights(train(epochs=0)), train(epochs=1)

    symbols, lengths = model.symbols, np.array(trial.case.lengths) + 1
    one_hot = np.zeros((lengths.max() + 1, len(spelled), len(symbols)))
    for example, word in enumerate(spelled):
        for step, symbol in enumerate(["#", *word, "#"]):
            one_hot[step, example, symbols.index(symbol)] = 1
    inputs, wanted = one_hot[:-1], one_hot[1:]

    def probabilities(weights):
        return _softmax(_readout(weights, _units(trial, _arrays(trial, weights, inputs), lengths)))

    first = probabilities(before)
    _assert_loss(model, -(wanted * np.log(first)).sum() / lengths.sum() / math.log(2))
    d_logits = (first * wanted.sum(axis=2, keepdims=True) - wanted) / lengths.sum()
    expected = _gradients(trial, before, inputs, d_logits, lengths, bptt)
    assert_same(_step(before, model), expected, TOLERANCE)

    after = probabilities(_weights(model))
    found = {
        "score": model.score(spelled)["log_prob"].to_numpy(),
        "predict": model.predict(spelled[0]).set_index("symbol")["probability"][symbols].to_numpy(),
    }
    expected = {
        "score": (wanted * np.log(after)).sum(axis=(0, 2)),
        "predict": after[lengths[0] - 1, 0],
    }
    assert_same(found, expected, TOLERANCE)


def stream(trial):
    """The first update on a stream, from the base cases; and the second, from the carried state."""
    random = np.random.default_rng(trial.case.seed)
    steps, lanes, features = trial.arrays["X"].shape
    # Values within ±1 are not standardised.
    inputs, wanted = (random.uniform(-1, 1, (2 * steps, lanes, n)) for n in (features, 2))

    def train(chunks, epochs):
        x, y = (np.concatenate(rows[: chunks * steps].swapaxes(0, 1)) for rows in (inputs, wanted))
        options = {"update_every": steps, "batch_size": lanes, "per": "step", **PLAIN_SGD}
        return _train(trial, [x], targets=[y], epochs=epochs, **options)

    def advance(weights, chunk, state):
        """The readout's errors in a chunk, their loss, and the state after it."""
        arrays = _arrays(trial, weights, inputs[chunk])
        outputs, state = trial.network.advance(arrays, state, "Y", backend="reference")
        errors = _readout(weights, outputs["Y"]) - wanted[chunk]
        return errors, 0.5 * (errors**2).sum() / (steps * lanes), state

    before, once, twice = _weights(train(1, epochs=0)), train(1, epochs=1), train(2, epochs=1)
    errors, first_loss, state = advance(before, slice(steps), None)
    _assert_loss(once, first_loss)
    expected = _gradients(trial, before, inputs[:steps], errors / (steps * lanes))
    assert_same(_step(before, once), expected, TOLERANCE)

    def second_loss(weights):
        return advance(weights, slice(steps, None), state)[1]

    between = _weights(once)
    _assert_loss(twice, (first_loss + second_loss(between)) / 2)
    direction = {name: random.normal(size=values.shape) for name, values in between.items()}
    slope = sum((g * direction[name]).sum() for name, g in _step(between, twice).items())
    assert_slope(slope, second_loss, between, direction, 10 * TOLERANCE)


def population(trial):
    """Members in the vector lanes, each with its own arrays and lengths."""
    case, program, count = trial.case, trial.program, 3
    trial.unless_it_uses("normal", "uniform")
    size = {axis: n for axis, n in case.sizes.items() if not program.is_dynamic(axis)}
    arrays = [trial.draw(case.seed + number, case.sizes) for number in range(count)]
    inputs = {name: np.array([each[name] for each in arrays]) for name in trial.arrays}
    weights = {name: inputs.pop(name) for name in program.named("param")}
    lengths = np.random.default_rng(case.seed).integers(
        1, case.sizes["time"] + 1, (count, case.sizes["batch"])
    )
    if case.sizes["batch"] > 1 and case.seed % 2:
        lengths[1, case.seed % case.sizes["batch"]] = 0
    if not prune(program, nominal_sizes(program), ["loss"]).named("param"):
        raise NotApplicableError
    bptt = trial.bptt if case.seed % 3 == 0 else None
    options = {"optimizer": "sgd", "learning_rate": RATE, "momentum": 0, "clip": 0, "bptt": bptt}
    with patch("elman._training.lanes._PARAMETERS_A_LANE_PAYS_FOR", 10**9):
        try:
            trainer = elman.Trainer(
                trial.network, size=size, weights=weights, members=count, **options
            )
        except elman.ElmanError as error:
            if "needs an axis" in str(error):
                raise NotApplicableError from None
            raise
        losses = trainer.step(inputs, lengths)
    for number, (own, steps) in enumerate(zip(arrays, lengths, strict=True)):
        own = {name: _without_empty(program, name, array, steps) for name, array in own.items()}
        steps = steps[steps > 0]
        assert_same(
            {"loss": losses[number]}, {"loss": trial.interpret(own, steps)["loss"]}, TOLERANCE
        )
        expected = trial.network.gradients(
            own, bptt=bptt, wrt=list(weights), lengths=steps, backend="reference"
        )
        for name, gradient in expected.items():
            low, high = program.tensors[name].bounds
            expected[name] = np.clip(gradient, (own[name] - high) / RATE, (own[name] - low) / RATE)
        found = {name: (own[name] - w[number]) / RATE for name, w in trainer.weights.items()}
        assert_same(found, expected, 10 * TOLERANCE)


def _without_empty(program, name, array, lengths):
    for slot, axis in enumerate(program.tensors[name].axes):
        array = array.compress(lengths > 0, slot) if axis == program.batch else array
    return array


def predict(trial):
    """A model of vectors, of one layer or two, on sequences of different lengths."""
    random, lengths = np.random.default_rng(trial.case.seed), trial.case.lengths
    inputs, layers = np.tanh(trial.arrays["X"]), ["", "layer2."][: random.integers(1, 3)]
    sequences = [inputs[:length, example] for example, length in enumerate(lengths)]
    targets = [random.uniform(-1, 1, (length, 2)) for length in lengths]
    model = _train(trial, sequences, targets=targets, per="step", layers=len(layers), epochs=0)
    weights = _weights(model)
    for layer in layers:
        inputs = _units(trial, _arrays(trial, weights, inputs, layer), lengths)
    expected = _readout(weights, inputs)
    for example, found in enumerate(model.predict(sequences)):
        assert_same({"Y": found}, {"Y": expected[: lengths[example], example]}, TOLERANCE)
