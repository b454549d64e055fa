"""Word boundaries from the error in predicting letters (Elman 1990)."""

from collections.abc import Iterator

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray
from scipy.stats import rankdata

from elman._common.arrays import Reals
from elman._studies.classics.data import alphabet_bits, word_stream
from elman._studies.classics.experiment import (
    Check,
    Experiment,
    Results,
    Row,
    in_most,
    seed_by_seed,
)
from elman._studies.classics.regimen import RULES, misses, next_item_model, untrained_model

_DRAWN = 48


def _run(seed: int) -> Iterator[Row]:
    random = np.random.default_rng(seed)
    known, words = "".join(word_stream(1270, random)), word_stream(1270, random)
    training, letters = alphabet_bits(known), "".join(words)
    test = alphabet_bits(letters)
    is_first = np.array([place == 0 for word in words for place in range(len(word))])[1:]
    models = {r: next_item_model(training, 10, r, seed, hidden=20, momentum=0.9) for r in RULES}
    models["untrained"] = untrained_model(training, seed, hidden=20)
    found = {setting: misses(model, test) for setting, model in models.items()}
    before = np.array(list(known[:-1]))
    means = {letter: training[1:][before == letter].mean(axis=0) for letter in set(known[:-1])}
    found["letter bigram"] = np.array([means[letter] for letter in letters[:-1]]) - test[1:]
    for setting, missed in found.items():
        errors = np.sqrt(np.mean(missed**2, axis=1))
        is_peak = (errors > np.roll(errors, 1)) & (errors > np.roll(errors, -1))
        yield {
            "setting": setting,
            "first_rms": errors[is_first].mean(),
            "other_rms": errors[~is_first].mean(),
            "auc": _area_under_curve(errors, is_first),
            "boundary_f1": 2 * np.sum(is_peak & is_first) / (is_peak.sum() + is_first.sum()),
            "_letters": letters[1 : 1 + _DRAWN],
            "_is_first": is_first[:_DRAWN],
            "_errors": errors[:_DRAWN],
        }


def _area_under_curve(errors: Reals, is_first: NDArray[np.bool_]) -> float:
    """The chance that a first letter has a greater error than another letter."""
    return float((rankdata(errors)[is_first].mean() - (is_first.sum() + 1) / 2) / (~is_first).sum())


def _checks(results: Results) -> Iterator[Check]:
    untrained, bigram = results.of("untrained"), results.of("letter bigram")
    control = f"AUC: untrained {untrained.spread('auc')}, letter bigram {bigram.spread('auc')}"
    for rule in RULES:
        found = results.of(rule)
        yield in_most(
            f"{rule}: error picks out first letters with an AUC of 0.88, and is 2.5 times "
            "as high there",
            (found["auc"] >= 0.88) & (found["first_rms"] >= 2.5 * found["other_rms"]),
            0.9,
            f"AUC {found.spread('auc')}, first letters {found.median('first_rms'):.2f}, "
            f"others {found.median('other_rms'):.2f}",
            control,
        )


def _remarks(results: Results) -> list[str]:
    return [
        "The paper has a plot only, and does not list its lexicon. This one is a reconstruction.",
        "Error is a cue to boundaries, but it does not segment the stream: cutting at its peaks "
        f"has an F1 of {results.of('one-step').spread('boundary_f1')}.",
    ]


def _draw(results: Results, figure: Figure) -> None:
    row = results.of("one-step").rows[0]
    errors, firsts, axes = row["_errors"], np.flatnonzero(row["_is_first"]), figure.add_subplot()
    axes.plot(errors, ".-")
    axes.plot(firsts, errors[firsts], "o", label="a word's first letter")
    axes.set_xticks(range(len(errors)), list(row["_letters"]))
    axes.set_xlabel(f"The letter to be predicted (one-step rule, seed {row['seed']})")
    axes.set(ylabel="RMS error", ylim=(0, None))
    figure.legend(loc="outside lower center")


EXPERIMENT = Experiment(
    "Word boundaries (Elman 1990)", 20, seed_by_seed(_run), _checks, _remarks, _draw
)
