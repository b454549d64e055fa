import math

import numpy as np
import pytest

import elman
from elman._compiler.backends import reference
from elman._compiler.graph.dependencies import prune
from elman._compiler.network.bundled import bundled_networks
from elman._kinds.task.design import Design
from elman._kinds.task.harness import LOSS
from elman._kinds.task.initial import initial_weights
from elman._kinds.task.spec import TaskSpec
from elman._kinds.task.task import NEXT, SEEN, Task
from elman._training.objective import SAMPLE_WEIGHT, SEED, with_sources
from support import HEADER, WORDS, assert_same, lexicon

ELMAN = elman.Network.load("elman").source
PLAIN = {
    "epochs": 3,
    "batch_size": 3,
    "optimizer": "sgd",
    "learning_rate": 0.1,
    "momentum": 0.0,
    "weight_decay": 0.0,
    "clip": 0.0,
    "dropout": 0.0,
    "schedule": "constant",
    "hidden": 19,
    "bptt": None,
}


@pytest.mark.parametrize(
    ("options", "threads"),
    [
        ({}, 1),
        ({"momentum": 0.9, "batch_size": 1, "bptt": 1}, 1),
        (
            {
                "optimizer": "adamw",
                "momentum": None,
                "learning_rate": 0.01,
                "weight_decay": 0.3,
                "clip": 0.2,
            },
            1,
        ),
        ({"momentum": 0.5, "clip": 0.2, "schedule": "cosine"}, 2),
    ],
)
def test_updates_equal_pytorchs(torch, options, threads):
    spelled = lexicon(10)
    settings = PLAIN | options
    first = elman.train(spelled, **settings | {"epochs": 0})
    model = elman.train(spelled, threads=threads, **settings)
    words = [[model.symbols.index(symbol) for symbol in word.split()] for word in spelled]
    leaves = {name: torch.tensor(w, requires_grad=True) for name, w in first.weights.items()}
    groups = [
        {"params": [w], "weight_decay": settings["weight_decay"] * (w.ndim > 1)}
        for w in leaves.values()
    ]
    if settings["optimizer"] == "sgd":
        optimiser = torch.optim.SGD(groups, momentum=settings["momentum"])
    else:
        optimiser = torch.optim.AdamW(groups)
    size = settings["batch_size"]
    done, total = 0, 3 * -(-10 // size)
    random = np.random.default_rng(0).spawn(3)[2]
    mean_steps = np.mean([len(word) + 1 for word in words])
    for epoch in model.history:
        order, nats = random.permutation(10), 0
        random.integers(2**31, size=10)  # the seeds of dropout
        for chosen in np.split(order, range(size, 10, size)):
            loss = 0
            for word in (words[number] for number in chosen):
                state = torch.zeros(19)
                for seen, wanted in zip((0, *word), (*word, 0), strict=True):
                    context = state.detach() if settings["bptt"] else state
                    state = torch.tanh(
                        leaves["W"][:, seen] + leaves["R"] @ context + leaves["bias"]
                    )
                    logits = leaves["readout.weight"] @ state + leaves["readout.bias"]
                    loss -= logits.log_softmax(0)[wanted]
            nats += loss.item()
            optimiser.zero_grad()
            (loss / len(chosen) / mean_steps).backward()
            if clip := settings["clip"]:
                assert torch.nn.utils.clip_grad_norm_(leaves.values(), clip) > clip
            is_constant = settings["schedule"] == "constant"
            fall = 1 if is_constant else (1 + math.cos(math.pi * done / total)) / 2
            for group in groups:
                group["lr"] = settings["learning_rate"] * fall
            optimiser.step()
            done += 1
        assert epoch["train_loss"] == pytest.approx(nats / 10 / mean_steps / math.log(2), rel=1e-4)
    assert_same(model.weights, {name: w.detach().numpy() for name, w in leaves.items()}, 1e-4)


def test_dropout_masks_are_the_interpreters_and_keep_the_mean():
    word, options = ["b o l a s u m e" + " d a" * 40], PLAIN | {"recurrent_dropout": 0}
    first = elman.train(word, **options | {"epochs": 0})
    model = elman.train(word, **options | {"epochs": 1, "dropout": 0.25})
    objective = model.trained.task.objective(model.settings)
    words, weights = model.training_words, first.weights
    steps = int(words.lengths[0])
    replay = np.random.default_rng(0).spawn(3)[2]
    replay.permutation(1)
    arrays = {
        **weights,
        SEEN: words.stream[:-1, None],
        NEXT: words.stream[1:, None],
        SAMPLE_WEIGHT: 1 / steps,
        SEED: replay.integers(2**31, size=1),
        **objective.constants,
    }
    outputs, sizes = [LOSS, "dropout1.mask"], {**objective.sizes, "time": steps, "batch": 1}
    program = prune(
        with_sources(objective.program, objective.one_hot, objective.noise), sizes, outputs
    )
    loss, mask = reference.run(
        program, sizes, np.float64, arrays, np.array([steps]), outputs
    ).values()
    assert model.history[0]["train_loss"] * math.log(2) == pytest.approx(loss, rel=1e-5)
    assert np.unique(mask).tolist() == [0, 4 / 3]
    assert mask.mean() == pytest.approx(1, abs=0.05)
    assert np.abs(np.corrcoef(mask[:, 0].T) - np.eye(19)).max() < 0.45


@pytest.mark.slow
@pytest.mark.parametrize("network", sorted(set(bundled_networks()) - {"bidirectional"}))
def test_learns_syllables_and_vowel_harmony(network):
    options = {"epochs": 40, "dropout": 0, "weight_decay": 0, "learning_rate": 0.03, "valid": 0}
    model = elman.train(lexicon(600), network=network, hidden=16, **options)
    good, *bad = model.score(["p i t e k i", "p i t e k u", "p i t k e i"])["log_prob"]
    assert good > max(bad) + 3


def test_layers_and_feedback_equal_a_plain_loop():
    model = elman.train(WORDS, network="jordan", layers=2, hidden=5, epochs=5)
    w, numbers = model.weights, [model.symbols.index(symbol) for symbol in "bola"]
    context, chances, total = np.zeros(10), np.zeros(10), 0
    for seen, wanted in zip([0, *numbers], [*numbers, 0], strict=True):
        context = chances + 0.5 * context
        lower = np.tanh(w["W"][:, seen] + w["C"] @ context + w["bias"])
        upper = np.tanh(w["layer2.W"] @ lower + w["layer2.C"] @ context + w["layer2.bias"])
        odds = np.exp(w["readout.weight"] @ upper + w["readout.bias"])
        chances = odds / odds.sum()
        total += np.log(chances[wanted])
    assert model.score("bola")["log_prob"][0] == pytest.approx(total, rel=1e-6)


def test_a_backward_layer_cannot_predict():
    with pytest.raises(elman.ElmanError, match="see what it is to predict"):
        elman.train(WORDS, network="bidirectional")


def test_one_seed_fixes_everything():
    first, again, other = (
        elman.train(lexicon(120), hidden=8, epochs=2, seed=seed) for seed in (1, 1, 2)
    )
    assert_same(again.weights, first.weights, 0)
    assert again.history == first.history != other.history


def test_threads_change_only_the_rounding():
    one, two, again = (
        elman.train(lexicon(121), hidden=8, epochs=2, batch_size=9, threads=n) for n in (1, 2, 2)
    )
    assert_same(two.weights, one.weights, 1e-4)
    assert_same(again.weights, two.weights, 0)


def test_early_stopping_keeps_the_best_weights():
    words = lexicon(90)
    options = {"hidden": 64, "dropout": 0, "weight_decay": 0, "schedule": "constant"}
    model = elman.train(words[:40], valid=words[40:], epochs=500, patience=4, **options)
    held_out = [record["valid_loss"] for record in model.history]
    assert len(held_out) == model.settings["best_epoch"] + 4 < 500
    assert model.evaluate(words[40:])["bits_per_symbol"] == pytest.approx(min(held_out))


@pytest.mark.parametrize("words", [WORDS, WORDS[:1]])
def test_little_data_trains_on_every_word(words, capsys):
    model = elman.train(
        words, hidden=12, batch_size=64, epochs=300, dropout=0, learning_rate=0.03, progress=True
    )
    assert "every epoch runs" in capsys.readouterr().err
    assert len(model.history) == 300
    assert (np.exp(model.score(words)["log_prob"]) > 0.7 / len(words)).all()


def test_a_file_trains_exactly_as_the_bundled_network(tmp_path, model):
    path = tmp_path / "mine.rnn"
    renamed = ELMAN.replace("hidden", "total").replace("feature", "t0").replace("time", "steps")
    path.write_text(
        renamed.replace("steps: steps", "steps: time")
        + "input goal[batch]; let loss = sum[b](goal[b]);"
    )
    assert_same(
        elman.train(WORDS, network=path, hidden=12, epochs=40, dropout=0).weights, model.weights, 0
    )


def test_a_network_may_bring_its_own_readout():
    source = (
        HEADER
        + "axis target; param B[target, feature] = 0.0;"
        + "let Y[t, b, v] = sum[i](B[v, i] * X[t, b, i]);"
    )
    model = elman.train(
        ["a b", "a b", "a b", "a c"],
        network=elman.Network(source),
        epochs=400,
        learning_rate=0.1,
        weight_decay=0,
    )
    assert list(model.weights) == ["B"]
    assert model.predict("a")["probability"][:2].tolist() == pytest.approx([0.75, 0.25], abs=0.01)


def test_initialisers():
    source = HEADER + (
        "param A[unit, feature]; param B[out unit, in unit] = orthogonal; param C[in unit, out "
        "feature];"
        "param D[unit] = normal(3); param E[unit] = uniform(2); param F = -1.5;"
        "let Y[t, b, h] = sum[i](A[h, i] * X[t, b, i]) + B[h, h] + C[h, 0] + D[h] + E[h] + F;"
    )
    task = Task(Design(elman.Network(source), TaskSpec(25, 25), {"unit": 400}))
    w = initial_weights(task, np.random.default_rng(0))
    spreads = [np.abs(w[name]).max() for name in ("A", "C", "E", "readout.weight")]
    assert spreads == pytest.approx([1 / 5, 1 / 20, 2, 1 / 20], rel=0.02)
    np.testing.assert_allclose(w["B"] @ w["B"].T, np.eye(400), atol=1e-5)
    assert (w["D"].std(), w["F"]) == (pytest.approx(3, rel=0.1), -1.5)


def test_divergence_in_the_equations_names_the_state():
    source = HEADER + (
        "param W[unit, feature] = 1.0; let h[-1, b, j] = 0; let Y[t, b, j] = h[t, b, j];"
        "let h[t, b, j] = 2 * h[t - 1, b, j] + sum[i](W[j, i] * X[t, b, i]);"
    )
    with pytest.raises(elman.Diverged, match="`h` grows without bound") as raised:
        elman.train(["a" * 200], network=elman.Network(source), hidden=2)
    assert all(np.isfinite(w).all() for w in raised.value.model.weights.values())


@pytest.mark.parametrize("rate", [1e4, 1e38, 1e300])
@pytest.mark.parametrize("epochs", [1, 5])
def test_divergence_from_the_rate_names_the_rate(rate, epochs):
    with pytest.raises(elman.Diverged, match="Lower the learning rate") as raised:
        elman.train(WORDS, hidden=12, optimizer="sgd", learning_rate=rate, clip=0, epochs=epochs)
    assert raised.value.model.evaluate(WORDS)["bits_per_symbol"] < 5


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("Y[t, b, h] = hidden[t, b, h]", "Y[t, b, h] = hidden[time - 1, b, h]", "see what it is"),
        ("Y[t, b, h] = hidden[t, b, h]", "Y[t, b, h] = sum[s](hidden[s, b, h])", "see what it is"),
        (
            "Y[t, b, h] = hidden[t, b, h]",
            "Y[t, b, h] = hidden[t, b, h] + t / time",
            "where the sequence ends",
        ),
        (
            "Y[t, b, h] = hidden[t, b, h]",
            "hidden[time, b, h] = 0; let Y[t, b, h] = hidden[t + 1, b, h]",
            "see what it is",
        ),
        ("Y[t, b, h] =", "Y[t in 1..time, b, h] =", "every step"),
        ("Y[t, b, h] =", "Y[b, t, h] =", "time first"),
        ("Y[t, b, h] =", "Z[t, b, h] =", "needs `let Y"),
        ("unit] = 0.0;\nparam W", "unit];\nparam W", "`start` needs a default"),
        ("unit = 128", "unit", "size=..unit.: N"),
        ("R[h, k]", "R[k, h]", "transposed"),
    ],
)
def test_networks_that_cannot_be_trained(old, new, message):
    assert old in ELMAN
    with pytest.raises(elman.ElmanError, match=message):
        elman.train(WORDS, network=elman.Network(ELMAN.replace(old, new)))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"momentum": 0.9}, "`momentum=` works only"),
        ({"optimizer": "adam"}, "adamw, sgd"),
        ({"hidden": 0}, "hidden"),
        ({"hidden": 10**6}, "GiB"),
        ({"hidden": 4, "size": {"unit": 5}}, "Give one"),
        ({"size": {"units": 5}}, "Did you mean `unit`"),
        ({"size": {"feature": 5}}, "no axis `feature` whose size can be set"),
        ({"epochs": 2.5}, "epochs"),
        ({"batch_size": -1}, "batch_size"),
        ({"learning_rate": math.nan}, "learning_rate"),
        ({"dropout": 1}, "below 1"),
        ({"bptt": "half"}, "bptt"),
        ({"valid": 1.5}, "valid"),
        ({"valid": ["x y"]}, "an unknown symbol"),
        ({"valid": 0, "patience": 3}, "`patience=` needs held-out data"),
        ({"seed": -1}, "seed"),
        ({"threads": 0}, "threads"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(elman.ElmanError, match=message):
        elman.train(WORDS, **options)


def test_a_network_whose_input_reaches_no_step_still_trains():
    network = elman.Network(f"""{HEADER}
        let s[-1, b, h in 0..unit] = 0;
        let s[t in 0..time, b, h in 0..unit] = sum[i](X[0, b, i]);
        let Y[t, b, h] = s[-1, b, h] + 1;
    """)
    model = elman.train(WORDS, network=network, hidden=2, epochs=5, valid=0)
    assert model.history[-1]["train_loss"] < model.history[0]["train_loss"]
