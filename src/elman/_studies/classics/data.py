"""Data generators for the classic experiments, exported by `elman.classics`."""

from collections.abc import Iterator
from itertools import chain
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Seed: TypeAlias = int | np.random.Generator

# The bits are consonant, vowel, interrupted, high, back and voiced.
LETTER_CODES = {
    "b": "101001",
    "d": "101101",
    "g": "101011",
    "a": "010011",
    "i": "010101",
    "u": "010111",
}
_WORDS = "many years ago a boy and girl lived by the sea they played happily together"
NOUNS = {
    "human": "man woman boy girl",
    "animal": "cat mouse dog",
    "aggressor": "dragon monster lion",
    "thing": "book rock car",
    "fragile": "glass plate",
    "food": "cookie bread sandwich",
}
VERBS = {
    "intransitive": "think sleep exist",
    "transitive": "see chase like",
    "either": "move break",
    "perceive": "smell see",
    "destroy": "break smash",
    "eat": "eat",
}
_PREDICATES = {
    "human": "eat food, perceive thing, destroy fragile, intransitive, transitive human, "
    "either thing, either",
    "animal": "eat food, transitive animal, either thing, either",
    "thing": "either",
    "aggressor": "destroy fragile, eat human, eat animal, eat food",
}
_WITHIN = {"animal": ("human", "aggressor"), "thing": ("fragile", "food")}
# For each state of Reber's automaton, the symbols that may come and where each leads.
REBER = (
    {"T": 1, "P": 2},
    {"S": 1, "X": 3},
    {"T": 2, "V": 4},
    {"X": 2, "S": 5},
    {"P": 3, "V": 5},
    {"E": 6},
)


def xor_stream(pairs: int = 1000, seed: Seed = 0) -> NDArray[np.int64]:
    """A stream of bits in which each random pair is followed by its XOR."""
    bits = np.random.default_rng(seed).integers(2, size=(pairs, 2))
    return np.column_stack([bits, bits[:, 0] ^ bits[:, 1]]).ravel()


def letter_stream(consonants: int = 1000, seed: Seed = 0) -> str:
    """A random run of ba, dii and guuu."""
    return "".join(np.random.default_rng(seed).choice(["ba", "dii", "guuu"], consonants))


def letter_bits(letters: str) -> NDArray[np.float64]:
    """The six feature bits of each letter from `letter_stream`, with shape [letter, 6]."""
    codes = {letter: list(map(float, code)) for letter, code in LETTER_CODES.items()}
    return np.array([codes[letter] for letter in letters])


def word_stream(words: int = 1270, seed: Seed = 0) -> list[str]:
    """Words drawn independently from a lexicon of 15."""
    return list(map(str, np.random.default_rng(seed).choice(_WORDS.split(), words)))


def alphabet_bits(letters: str) -> NDArray[np.float64]:
    """Each letter's position in the alphabet as five bits, with shape [letter, 5]."""
    places = np.array([ord(letter) - ord("a") + 1 for letter in letters])
    return np.asarray(places[:, None] >> np.arange(4, -1, -1) & 1, np.float64)


def sentences(count: int = 10_000, seed: Seed = 0, *, nested: bool = False) -> list[list[str]]:
    """Sentences of two or three of 29 words, from 16 templates.

    If `nested`, humans and aggressors count as animals too, and fragile things and food as things.
    """
    classes = {name: words.split() for name, words in (NOUNS | VERBS).items()}
    if nested:
        for name, parts in _WITHIN.items():
            classes[name] += [word for part in parts for word in classes[part]]
    templates = [
        [classes[name] for name in (subject, *predicate.split())]
        for subject, predicates in _PREDICATES.items()
        for predicate in predicates.split(",")
    ]
    corpus = []
    for first, *draws in np.random.default_rng(seed).random((count, 4)).tolist():
        slots = zip(templates[int(first * len(templates))], draws, strict=False)
        corpus.append([words[int(draw * len(words))] for words, draw in slots])
    return corpus


def reber_strings(count: int = 60_000, seed: Seed = 0, *, embedded: bool = False) -> list[str]:
    """Strings of Reber's grammar, from B to E. If `embedded`, within BT and TE, or BP and PE."""
    coin, moves = _tosses(np.random.default_rng(seed)), [[*each.items()] * 2 for each in REBER]

    def string() -> str:
        text, state = "B", 0
        while state < len(REBER):
            symbol, state = moves[state][next(coin)]
            text += symbol
        return text

    arms = ("TP"[next(coin)] for _ in range(count))
    return [f"B{arm}{string()}{arm}E" if embedded else string() for arm in arms]


def delayed_stream(
    count: int, delay: int, seed: Seed = 0
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """One-hot random bits, and as targets the bit `delay` steps earlier (NaN until then)."""
    bits = np.random.default_rng(seed).integers(2, size=(count, delay + 30))
    return np.eye(2)[bits], np.column_stack([np.full((count, delay), np.nan), bits[:, :30]])


def delayed_cue(
    count: int, delay: int, seed: Seed = 0
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Sequences of one of two cues and then `delay` distractors, and as targets the cues."""
    bits = np.random.default_rng(seed).integers(2, size=(count, delay + 1))
    return np.eye(4)[bits + 2 * (np.arange(delay + 1) > 0)], bits[:, 0].astype(np.float64)


def _tosses(random: np.random.Generator) -> Iterator[int]:
    return chain.from_iterable(iter(lambda: random.integers(2, size=4096).tolist(), None))
