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
    """Elman's XOR task: a stream of bits in which each random pair is followed by its XOR.

    Args:
        pairs: How many pairs to draw.
        seed: A number that fixes the draws, or a NumPy generator.

    Returns:
        The bits, as [3 × pairs].

    >>> first, second, third = elman.classics.xor_stream(4).reshape(4, 3).T
    >>> bool((first ^ second == third).all())
    True
    """
    bits = np.random.default_rng(seed).integers(2, size=(pairs, 2))
    return np.column_stack([bits, bits[:, 0] ^ bits[:, 1]]).ravel()


def letter_stream(consonants: int = 1000, seed: Seed = 0) -> str:
    """Elman's letter task: a random run of ba, dii and guuu.

    Args:
        consonants: How many of those syllables to draw.
        seed: A number that fixes the draws, or a NumPy generator.

    Returns:
        The letters, with no spaces.

    >>> letters = elman.classics.letter_stream(5)
    >>> letters.count("ba") + letters.count("dii") + letters.count("guuu")
    5
    """
    return "".join(np.random.default_rng(seed).choice(["ba", "dii", "guuu"], consonants))


def letter_bits(letters: str) -> NDArray[np.float64]:
    """Codes the letters of `letter_stream` by their features.

    Args:
        letters: A string of b, d, g, a, i and u.

    Returns:
        Bits as [letter, 6]: consonant, vowel, interrupted, high, back and voiced.

    >>> elman.classics.letter_bits("ba")
    array([[1., 0., 1., 0., 0., 1.],
           [0., 1., 0., 0., 1., 1.]])
    """
    codes = {letter: list(map(float, code)) for letter, code in LETTER_CODES.items()}
    return np.array([codes[letter] for letter in letters])


def word_stream(words: int = 1270, seed: Seed = 0) -> list[str]:
    """Elman's task of word boundaries: words drawn independently from a lexicon of 15.

    Args:
        words: How many to draw.
        seed: A number that fixes the draws, or a NumPy generator.

    Returns:
        The words. Join them, and code the letters with `alphabet_bits`.

    >>> words = elman.classics.word_stream(1000)
    >>> len(words), len(set(words))
    (1000, 15)
    """
    return list(map(str, np.random.default_rng(seed).choice(_WORDS.split(), words)))


def alphabet_bits(letters: str) -> NDArray[np.float64]:
    """Codes each letter by its position in the alphabet, where a is 1.

    Args:
        letters: A string of the letters a to z.

    Returns:
        Bits as [letter, 5], the highest first.

    >>> elman.classics.alphabet_bits("ae")
    array([[0., 0., 0., 0., 1.],
           [0., 0., 1., 0., 1.]])
    """
    places = np.array([ord(letter) - ord("a") + 1 for letter in letters])
    return np.asarray(places[:, None] >> np.arange(4, -1, -1) & 1, np.float64)


def sentences(count: int = 10_000, seed: Seed = 0, *, nested: bool = False) -> list[list[str]]:
    """Elman's task of lexical classes: sentences over 29 words, from 16 templates.

    Args:
        count: How many to draw.
        seed: A number that fixes the draws, or a NumPy generator.
        nested: Humans and aggressors count as animals too, and fragile things and food as things.

    Returns:
        Each sentence as a list of two or three words.

    >>> sorted({len(sentence) for sentence in elman.classics.sentences(100)})
    [2, 3]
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
    """Random strings of Reber's grammar.

    Args:
        count: How many to draw.
        seed: A number that fixes the draws, or a NumPy generator.
        embedded: Puts each within BT and TE, or BP and PE, so that its end depends on its start.

    Returns:
        The strings, each from B to E.

    >>> [(string[0], string[-1]) for string in elman.classics.reber_strings(2)]
    [('B', 'E'), ('B', 'E')]
    """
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
    """A test of memory: repeat each of 30 random bits after a delay.

    Args:
        count: How many sequences to draw.
        delay: The number of steps from a bit to its target.
        seed: A number that fixes the draws, or a NumPy generator.

    Returns:
        The one-hot inputs as [count, delay + 30, 2], and the targets as [count, delay + 30]. The
        first `delay` targets are NaN.

    >>> inputs, targets = elman.classics.delayed_stream(8, delay=3)
    >>> inputs.shape, bool((targets[:, 3:] == inputs[:, :-3, 1]).all())
    ((8, 33, 2), True)
    """
    bits = np.random.default_rng(seed).integers(2, size=(count, delay + 30))
    return np.eye(2)[bits], np.column_stack([np.full((count, delay), np.nan), bits[:, :30]])


def delayed_cue(
    count: int, delay: int, seed: Seed = 0
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """A test of memory: see one of two cues, and recall it after some distractors.

    Args:
        count: How many sequences to draw.
        delay: The number of distractors.
        seed: A number that fixes the draws, or a NumPy generator.

    Returns:
        The one-hot inputs as [count, delay + 1, 4], where the first two features are the cues, and
        the targets as [count], each 0 or 1.

    >>> inputs, targets = elman.classics.delayed_cue(8, delay=3)
    >>> inputs.shape, bool((targets == inputs[:, 0, 1]).all())
    ((8, 4, 4), True)
    """
    bits = np.random.default_rng(seed).integers(2, size=(count, delay + 1))
    return np.eye(4)[bits + 2 * (np.arange(delay + 1) > 0)], bits[:, 0].astype(np.float64)


def _tosses(random: np.random.Generator) -> Iterator[int]:
    return chain.from_iterable(iter(lambda: random.integers(2, size=4096).tolist(), None))
