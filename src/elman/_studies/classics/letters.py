"""Letter sequences: ba, dii, guuu (Elman 1990)."""

from collections.abc import Iterator

import numpy as np
from matplotlib.figure import Figure

from elman._common.arrays import Reals
from elman._studies.classics.data import letter_bits, letter_stream
from elman._studies.classics.experiment import (
    Check,
    Experiment,
    Results,
    Row,
    in_most,
    seed_by_seed,
)
from elman._studies.classics.regimen import RULES, misses, next_item_model, untrained_model

_SKIPPED, _DRAWN = 10, 30
_CONSONANT_BIT, _HIGH_BIT = 0, 3


def _run(seed: int) -> Iterator[Row]:
    random = np.random.default_rng(seed)
    training, test = letter_bits(letter_stream(1000, random)), letter_stream(1000, random)
    models = {rule: next_item_model(training, 200, rule, seed, hidden=20) for rule in RULES}
    models["untrained"] = untrained_model(training, seed, hidden=20)
    for setting, model in models.items():
        errors, letters = misses(model, letter_bits(test))[_SKIPPED:], test[1 + _SKIPPED :]
        is_vowel = np.isin(list(letters), list("aiu"))
        yield {
            "setting": setting,
            "vowel_rms": _rms(errors[is_vowel]),
            "consonant_rms": _rms(errors[~is_vowel]),
            "consonant_bit_rms": _rms(errors[:, _CONSONANT_BIT]),
            "high_bit_rms": _rms(errors[:, _HIGH_BIT]),
            "vowels_right": np.mean((np.abs(errors[is_vowel]) < 0.5).all(axis=1)),
            "_letters": letters[:_DRAWN],
            "_errors": errors[:_DRAWN],
        }


def _rms(errors: Reals) -> float:
    return float(np.sqrt(np.mean(errors**2)))


def _checks(results: Results) -> Iterator[Check]:
    untrained = results.of("untrained")
    for rule in RULES:
        found = results.of(rule)
        yield in_most(
            f"{rule}: RMS error under 0.10 on vowels and on the consonant bit, over 0.24 on "
            "consonants, and 99% of vowels right in all six bits",
            (np.maximum(found["vowel_rms"], found["consonant_bit_rms"]) < 0.1)
            & (found["consonant_rms"] > 0.24)
            & (found["vowels_right"] >= 0.99),
            0.95,
            f"vowels {found.spread('vowel_rms')}, consonants {found.spread('consonant_rms')}",
            f"untrained, vowels {untrained.spread('vowel_rms')}",
        )


def _remarks(results: Results) -> list[str]:
    found = results.of("one-step")
    return [
        "The paper has plots only. They show high error on consonants and low on vowels, with the "
        "consonant bit predicted well and the high bit badly. Here those two bits have "
        f"{found.spread('consonant_bit_rms')} and {found.spread('high_bit_rms')}.",
        "Consonants are random, so no network can get their error below 0.272.",
    ]


def _draw(results: Results, figure: Figure) -> None:
    row = results.of("one-step").rows[0]
    errors, axes = row["_errors"], figure.add_subplot(ylabel="Error")
    axes.plot(np.sqrt(np.mean(errors**2, axis=1)), "o-", label="all six bits (RMS)")
    axes.plot(np.abs(errors[:, _HIGH_BIT]), "s--", markersize=4, label="the high bit")
    axes.plot(np.abs(errors[:, _CONSONANT_BIT]), "^:", markersize=4, label="the consonant bit")
    axes.set_xticks(range(len(errors)), list(row["_letters"]))
    axes.set_xlabel(f"The letter to be predicted (one-step rule, seed {row['seed']})")
    figure.legend(loc="outside lower center", ncols=3)


EXPERIMENT = Experiment(
    "Letter sequences (Elman 1990)", 20, seed_by_seed(_run), _checks, _remarks, _draw
)
