"""An invented inflection, for the tests of mappings."""

import numpy as np
import pandas as pd

# One design for most tests, so that its code is compiled once.
SMALL = {"network": "elman", "hidden": 32}


def stems(count, seed=0):
    random = np.random.default_rng(seed)
    found = {}
    while len(found) < count:
        syllables = (random.choice([*"ptkmn"]) + random.choice([*"aiu"]) for _ in range(4))
        found["".join(syllables)[: random.integers(4, 9)]] = None
    return list(found)


def inflected(stem, tags):
    """The past has a suffix that depends on the stem's end, and the future a particle before."""
    if tags == "V;FUT":
        return f"a {stem}"
    return stem + ("d" if stem[-1] in "aiu" else "id")


def verbs(count, seed=0):
    """Each stem in the past, and every third one in the future too."""
    rows = [
        (stem, inflected(stem, tags), tags)
        for number, stem in enumerate(stems(count, seed))
        for tags in ("V;PST", "V;FUT")[: 1 + (number % 3 == 0)]
    ]
    return pd.DataFrame(rows, columns=["lemma", "form", "tags"])


def new_verbs(count):
    table = verbs(3 * count, seed=1)
    return table[~table["lemma"].isin(stems(400))][:count].reset_index(drop=True)
