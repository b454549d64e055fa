"""Lexical classes from predicting the next word (Elman 1990)."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

from elman._common.arrays import Reals
from elman._kinds.base.clusters import branches, means_by, nearest_neighbours
from elman._kinds.base.trees import draw_tree
from elman._kinds.vectors.model import VectorModel
from elman._studies.classics.data import NOUNS, VERBS, sentences
from elman._studies.classics.experiment import (
    Check,
    Experiment,
    Results,
    Row,
    in_most,
    seed_by_seed,
    within,
)
from elman._studies.classics.regimen import next_item_model, untrained_model

_GROUPS = {
    "animate": " ".join(NOUNS[name] for name in ("human", "animal", "aggressor")),
    "inanimate": " ".join(NOUNS[name] for name in ("thing", "fragile", "food")),
    "verb": " ".join(VERBS.values()),
}
_GROUP_OF = {word: group for group, words in _GROUPS.items() for word in words.split()}
_WORDS, _GROUP = list(_GROUP_OF), np.array(list(_GROUP_OF.values()))
_CODES, _ZOG = np.eye(31), 29  # two spare inputs, of which a new word takes one

_A, _B, _C, _UNTRAINED = "A: disjoint", "B: nested", "C: disjoint, softmax", "untrained: nested"
_SETTINGS: dict[str, tuple[str | None, dict[str, Any]]] = {
    _A: ("one-step", {"momentum": 0.9, "initial_range": 0.1}),
    _B: ("one-step", {}),
    _C: ("BPTT-10", {"readout": "softmax", "loss": "cross-entropy", "learning_rate": 0.02}),
    _UNTRAINED: (None, {}),
}


def _run(seed: int) -> Iterator[Row]:
    for setting, (rule, options) in _SETTINGS.items():
        corpus = sentences(10_000, seed, nested="nested" in setting)
        words = np.array([_WORDS.index(word) for sentence in corpus for word in sentence])
        stream = _CODES[words]
        if rule:
            model = next_item_model(stream, 6, rule, seed, hidden=150, **options)
        else:
            model = untrained_model(stream, seed, hidden=150)
        yield {"setting": setting, **_prediction(model, corpus, words), **_structure(model, words)}


def _prediction(
    model: VectorModel, corpus: Sequence[Sequence[str]], words: NDArray[np.int64]
) -> Row:
    """The outputs' fit to the likelihoods: how often each word follows the sentence so far."""
    (outputs,), following = model.predict([_CODES[words]]), _CODES[np.roll(words, -1)]
    numbers: dict[tuple[str, ...], int] = {}
    prefixes = (tuple(sentence[: n + 1]) for sentence in corpus for n in range(len(sentence)))
    contexts = np.array([numbers.setdefault(prefix, len(numbers)) for prefix in prefixes])
    likelihoods = means_by(contexts, following)[contexts]

    def cosine(guesses: Reals) -> float:
        sizes = np.linalg.norm(guesses, axis=1) * np.linalg.norm(likelihoods, axis=1)
        return float(np.mean(np.sum(guesses * likelihoods, axis=1) / sizes))

    return {
        "cosine": cosine(outputs),
        "bigram_cosine": cosine(means_by(words, following)[words]),
        "error_norm": np.linalg.norm(outputs - following, axis=1).mean(),
    }


def _structure(model: VectorModel, words: NDArray[np.int64]) -> Row:
    def mean_states(stream: NDArray[np.int64]) -> Reals:
        return means_by(stream, model.states([_CODES[stream]]).filter(like="unit_").to_numpy())

    means, is_verb = mean_states(words), _GROUP == "verb"
    zog = mean_states(np.where(words == _WORDS.index("man"), _ZOG, words))[_ZOG]
    classes = [~is_verb, *(group == _GROUP for group in _GROUPS)]
    wanted = {frozenset(np.flatnonzero(each).tolist()) for each in classes}
    return {
        "whole_branches": wanted.issubset(branches(means)),
        "like_neighbours": np.sum(is_verb[nearest_neighbours(means)] == is_verb),
        "nearest_to_zog": _WORDS[np.linalg.norm(means - zog, axis=1).argmin()],
        "_means": means,
    }


def _checks(results: Results) -> Iterator[Check]:
    a, b, c, untrained = map(results.of, _SETTINGS)

    def is_animate(found: Results) -> NDArray[np.bool_]:
        return np.isin(found["nearest_to_zog"], _GROUPS["animate"].split())

    def count(holds: NDArray[np.bool_]) -> str:
        return f"untrained, {holds.sum()} of {len(holds)} seeds"

    cosines = f"bigram {a.median('bigram_cosine'):.3f}, untrained {untrained.median('cosine'):.3f}"
    norm = f"untrained {untrained.median('error_norm'):.3f}"
    yield within("A: median cosine with the likelihoods", a.median("cosine"), cosines, least=0.9)
    yield within("A: median distance to the next word", a.median("error_norm"), norm, 0.87, 0.9)
    claim = "B: nouns, verbs, animates and inanimates are each one branch of Ward's tree"
    yield in_most(claim, b["whole_branches"], 0.8, "", count(untrained["whole_branches"]))
    claim = "B: the new word zog, put in place of man, is nearest to an animate"
    yield in_most(claim, is_animate(b), 0.9, "", count(is_animate(untrained)))
    yield within("C: median cosine with the likelihoods", c.median("cosine"), cosines, least=0.91)
    claim = "of 29 words, those whose nearest neighbour is of their part of speech (median)"
    control = f"untrained {untrained.median('like_neighbours'):g}"
    for name, found in zip("ABC", (a, b, c), strict=True):
        yield within(f"{name}: {claim}", found.median("like_neighbours"), control, least=28)


def _remarks(results: Results) -> list[str]:
    a, b = results.of(_A), results.of(_B)
    return [
        "The paper gives only examples of each class, so the lexicon is a reconstruction. In A and "
        "C its classes are disjoint. In B humans and aggressors are animals too, and food and "
        "fragile things are things.",
        "The best prediction and the classic tree do not come from the same setting. A has a "
        f"cosine of {a.spread('cosine')}, and the tree in {a['whole_branches'].sum()} of "
        f"{len(a.rows)} seeds. B has {b.spread('cosine')}, and the tree in "
        f"{b['whole_branches'].sum()}.",
        "Zog is weak evidence, since an untrained network's state also reflects the words before.",
    ]


def _draw(results: Results, figure: Figure) -> None:
    figure.set_figheight(7)
    for place, setting in enumerate((_B, _A), 1):
        row = results.of(setting).rows[0]
        axes = figure.add_subplot(1, 2, place, title=f"{setting}, seed {row['seed']}")
        draw_tree(axes, row["_means"], _WORDS, _GROUP_OF)


EXPERIMENT = Experiment(
    "Lexical classes (Elman 1990)", 10, seed_by_seed(_run), _checks, _remarks, _draw
)
