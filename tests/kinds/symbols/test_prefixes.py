"""Reading prefixes with a carried state gives what reading each from its start does."""

import numpy as np
import pytest

import elman
from elman._kinds.symbols import prefixes
from elman._kinds.symbols.inventory import Encoded
from elman._kinds.symbols.prefixes import Prefixes
from support import lexicon

HEAD = """
axis time: time; axis batch: batch; axis feature; axis unit = 5;
input X[time, batch, feature];
param W[unit, feature];
param R[out unit, in unit];
let drive[t, b, h] = sum[i](W[h, i] * X[t, b, i]);
"""
NETWORKS = {
    "steps of its own": """
        let Y[0, b, h] = drive[0, b, h];
        let Y[1, b, h] = 0.5;
        let Y[t in 2..time, b, h] = tanh(drive[t, b, h] + sum[k](R[h, k] * Y[t-2, b, k]));""",
    "a clock": """
        let clock[-1] = 1.0;
        let clock[t in 0..time] = 0.7 * clock[t-1];
        let Y[t, b, h] = tanh(sum[k](R[h, k] * drive[t, b, k]) + 3 * clock[t]);""",
    "the step as a number": """
        let Y[t, b, h] = tanh(sum[k](R[h, k] * drive[t, b, k]) + t / 4);""",
}
OPTIONS = {
    "stacked": {"network": "lstm", "layers": 2, "hidden": 5},
    "fed back": {"network": "jordan", "hidden": 5, "loss": "squared"},
    "mixed": {"network": "gru", "hidden": 5, "ensemble": 2, "mix": 0.5, "order": 3},
    **{name: {"network": elman.Network(HEAD + rest)} for name, rest in NETWORKS.items()},
}


@pytest.mark.parametrize("name", OPTIONS)
@pytest.mark.slow
def test_a_reader_carries_each_prefix_its_own_state(name):
    model = elman.train(lexicon(100), epochs=1, **OPTIONS[name])
    assert (model.trained.task.pieces is None) == (name == "the step as a number")
    random, read = np.random.default_rng(0), model._mixture.reader()
    rows, parents = np.zeros((3, 1), np.int32), np.arange(3)
    for count in (200, 7, 120, 1, 4, 2):
        found = read(
            Prefixes(rows.ravel(), np.arange(len(rows)) * len(rows.T), len(rows.T), parents)
        )
        expected = model._mixture.next_log_chances(Encoded.of_rows(rows))
        np.testing.assert_allclose(found, expected, atol=1e-5)
        parents, symbols = random.integers(len(rows), size=count), random.integers(1, 9, count)
        rows = np.column_stack([rows[parents], symbols]).astype(np.int32)


@pytest.mark.slow
@pytest.mark.parametrize("network", ["elman", "gru", "lstm"])
def test_sharing_prefixes_changes_no_digit_of_a_score(network, monkeypatch):
    words = lexicon(2500)
    model = elman.train(words[:300], network=network, hidden=176, epochs=1)
    assert prefixes.Trie.if_it_pays(model._encoded(model._entries(words, {})), model.trained.task)
    shared = model.score(words, per_symbol=True)["surprisal"].tolist()
    monkeypatch.setattr(prefixes, "_LEAST_WORDS", 10**9)
    assert shared == model.score(words, per_symbol=True)["surprisal"].tolist()
