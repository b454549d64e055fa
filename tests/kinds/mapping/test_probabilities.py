"""A mapping's probabilities, by three routes: plain NumPy, `score`, and the search of `predict`."""

from itertools import product

import numpy as np
import pytest
from scipy.special import softmax

import elman
from elman._compiler.runtime.arguments import Arguments
from elman._compiler.runtime.runtime import Runtime
from elman._kinds.mapping import stepping
from elman._kinds.mapping.pairs import Pair
from elman._kinds.mapping.transducer import attention
from pairs import SMALL, new_verbs, stems, verbs


def by_hand(model, source, tags, target):
    """The probability of each symbol, for an Elman cell, as docs/mappings.md describes it."""
    w = {name: values.astype(float) for name, values in model.weights.items()}
    symbols = model.symbols
    read = [*map(symbols["source"].index, source), 0]
    written = [*map(symbols["target"].index, target), 0]
    has_tag = np.isin(symbols["tags"], tags.split(";"))

    def of_tags(scope):
        return has_tag @ w[f"{scope}.weight"] + w[f"{scope}.bias"]

    def through(cell, inputs):
        state = np.zeros(len(w[f"{cell}.R"]))
        for x in inputs:
            state = np.tanh(w[f"{cell}.W"] @ x + w[f"{cell}.R"] @ state + w[f"{cell}.bias"])
            yield w[f"{cell}_out.projection"] @ state

    keys = np.array([*through("forward", w["source.symbols"][read])]) + w["attention.direct"][read]
    keys += np.array([*through("backward", w["source.symbols"][read[::-1]])])[::-1]
    twins = np.equal.outer([symbols["source"][n] for n in read], symbols["target"])
    was = np.eye(len(read))[0]
    so_far = w["target.symbols"][[0, *written[:-1]]] + of_tags("target_tags")
    for query, symbol in zip(through("decoder", so_far), written, strict=True):
        hidden = np.tanh(keys + query + of_tags("query_tags"))
        logits = hidden @ w["attention.weight"].T + w["attention.bias"]
        emitted = softmax(logits + (hidden @ w["attention.copying"])[:, None] * twins, axis=1)
        moves = softmax(hidden @ w["attention.moving"].T + [1, 2, 0, 0, -1, -1, -1, -1], axis=1)
        reach = np.full(len(read), was @ moves[:, 7] / len(read))
        for place, (move, by) in product(range(len(read)), enumerate([0, 1, 2, 3, 4, 5, -1])):
            if 0 <= place + by < len(read):
                reach[place + by] += was[place] * moves[place, move]
        look = reach * np.exp(hidden @ w["attention.pulling"])
        both = look / look.sum() * emitted[:, symbol]
        was = both / both.sum()
        yield both.sum()


def test_scores_agree_with_a_plain_calculation(inflector):
    """Whether the source is the longer word or the target is, and whoever shares the batch."""
    rows = [("pata", "V;PST", "patad"), ("kinumipa", "V;FUT", "a"), ("t", "V;PST", "a tupinakid")]
    sources, tags, targets = map(list, zip(*rows, strict=True))
    found = inflector.score(sources, targets, tags=tags)["log_prob"]
    expected = [np.log([*by_hand(inflector, *row)]).sum() for row in rows]
    np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-5)


def test_attention_passes_the_audit_and_its_gradients_are_right():
    assert attention().audit() == []
    sizes = {"source": 3, "target": 4, "joint": 5}
    assert attention().check(gradients=True, size=sizes).passed


def test_the_gradient_of_training_agrees_with_finite_differences(inflector):
    transducer = inflector.transducer
    program = transducer.objective(
        {"dropout": 0, "recurrent_dropout": 0, "reduction": "sum"}
    ).program
    dataset = inflector.alphabets.dataset([Pair(tuple("pam"), ("PST", "V"), tuple("pamid"))])
    arrays = {name: rows[:, None] for name, rows in dataset.rows.items()}
    arrays |= {**dataset.per_sequence, **transducer.constants, "sampler/weight": np.ones(1)}
    weights = {name: values.astype(float) for name, values in inflector.weights.items()}
    sizes = {**transducer.sizes, "time": 6, "batch": 1}
    arguments = Arguments.of(program, arrays | weights, np.dtype(float), sizes)
    bound = Runtime(program).gradients("task.loss", tuple(weights), None, arguments)
    gradients = bound(arguments, "reference")

    class Moved:
        symbols = inflector.symbols

    random = np.random.default_rng(0)
    for name, values in weights.items():
        direction = random.normal(size=values.shape)
        losses = []
        for step in (1e-6, -1e-6):
            Moved.weights = weights | {name: values + step * direction}
            losses.append(-np.log([*by_hand(Moved, "pam", "V;PST", "pamid")]).sum())
        slope = (losses[0] - losses[1]) / 2e-6
        assert (gradients[name] * direction).sum() == pytest.approx(slope, rel=1e-4, abs=1e-7), name


def assert_predict_agrees_with_score(model, table, best=3):
    predicted = model.predict(table, best=best)
    assert len(predicted) == best * len(table)
    scored = model.score(predicted, source="source", target="prediction")
    np.testing.assert_allclose(predicted["log_prob"], scored["log_prob"], rtol=1e-4, atol=1e-5)
    assert (np.diff(predicted["log_prob"].to_numpy().reshape(-1, best)) <= 0).all()


def test_predict_and_score_give_the_same_probabilities(inflector):
    assert_predict_agrees_with_score(inflector, new_verbs(300), best=6)


def test_a_prediction_does_not_depend_on_the_other_words(inflector):
    table = new_verbs(50)
    together = inflector.predict(table, best=2)
    alone = inflector.predict(table[7:8], best=2)
    assert alone["prediction"].tolist() == together["prediction"][14:16].tolist()
    np.testing.assert_allclose(alone["log_prob"], together["log_prob"][14:16], rtol=1e-5)


@pytest.mark.parametrize("ensemble", [1, 2])
def test_a_wide_beam_finds_what_enumeration_finds(ensemble):
    sources = ["ab", "ba", "aab", "b"]
    model = elman.train(
        sources, targets=["xy", "y", "xxy", "yx"], epochs=6, ensemble=ensemble, **SMALL
    )
    targets = ["".join(word) for n in range(1, 11) for word in product("xy", repeat=n)]
    for source in ("abba", "a"):
        scores = model.score([source] * len(targets), targets)["log_prob"]
        top = scores.nlargest(20)
        assert np.exp(scores[-(2**10) :]).sum() < np.exp(top.min())  # so longer ones cannot matter
        found = model.predict([source], best=20)
        assert found["prediction"].tolist() == [targets[n] for n in top.index]
        np.testing.assert_allclose(found["log_prob"], top, rtol=1e-4)


def test_an_ensemble_averages_each_symbols_probability():
    table = verbs(40)
    model = elman.train(table, source=1, target=2, tags=3, epochs=2, ensemble=2, **SMALL)
    each = [[*by_hand(member, "pata", "V;PST", "patad")] for member in model.members]
    (found,) = model.score("pata", "patad", tags="V;PST")["log_prob"]
    assert found == pytest.approx(np.log(np.mean(each, axis=0)).sum(), rel=1e-4)


@pytest.mark.slow
def test_a_long_target_takes_one_step_over_the_source_for_each_symbol(monkeypatch):
    sources = ["".join(word) for n in (1, 2, 3) for word in product("abc", repeat=n)]
    targets = ["".join(f"{c}{c.upper()}xyz{c}0123" for c in word) for word in sources]
    model = elman.train(sources[:-1], targets=targets[:-1], **SMALL)
    places = []
    arguments = stepping.Stepper._arguments

    def counted(self, inputs, lengths):
        places.append(lengths.max())
        return arguments(self, inputs, lengths)

    monkeypatch.setattr(stepping.Stepper, "_arguments", counted)
    assert model.predict(["cab"])["prediction"][0] == "cCxyzc0123aAxyza0123bBxyzb0123"
    assert max(places) == 4
    assert len(places) <= 2 * 32


@pytest.mark.slow
def test_it_learns_to_write_a_word_backward_and_twice():
    """Order is a bias, and no rule."""
    words = stems(1_050)
    model = elman.train(words[50:], targets=[w[::-1] + w for w in words[50:]], epochs=30, valid=0)
    result = model.evaluate(words[:50], [w[::-1] + w for w in words[:50]])
    assert result["word_error_rate"] < 0.15


OWN_CELL = """
    axis step: time; axis example: batch; axis letter; axis unit = 8; axis half = 2;
    input X[step, example, letter]; input gain = 0.5;
    param W[half, unit, letter]; param keep[half, unit] in 0..1; param unused;
    let c[t in -2..0, b, d, h] = 0.1;
    let c[t in 0..step, b, d, h] = keep[d, h] * c[t - 2, b, d, h]
        + gain * tanh(sum[i](W[d, h, i] * X[t, b, i]) + normal(0.01));
    let Y[t, b, d, h] = c[t, b, d, h];
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    "options",
    [{"network": name} for name in ("gru", "leaky", "stacked", "selective-ssm", "spiking")]
    + [{"network": elman.Network(OWN_CELL)}, {"layers": 2, "bptt": 3, "initial_context": 0.5}],
)
def test_any_cell_decodes_as_it_scores(options):
    table = verbs(60).query("tags == 'V;PST'")
    model = elman.train(table, source=1, target=2, hidden=8, epochs=3, **options)
    assert model.history[-1]["train_loss"] < model.history[0]["train_loss"]
    assert_predict_agrees_with_score(model, table)


@pytest.mark.parametrize(
    ("network", "cause"),
    [("jordan", "an encoder predicts nothing"), ("bidirectional", "see what it is to predict")],
)
def test_a_cell_that_cannot_decode_is_refused(network, cause):
    with pytest.raises(elman.ElmanError, match=cause):
        elman.train(["ab"], targets=["ba"], network=network)
