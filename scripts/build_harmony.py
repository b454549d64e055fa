"""Makes up the language of the tutorial on vowel harmony, and its test pairs.

python scripts/build_harmony.py docs/data
"""

import csv
import sys
from pathlib import Path
from random import Random

CONSONANTS = "ptkmnsl"
FRONT, BACK, NEUTRAL = "yøæ", "uoɑ", "ie"
UNHEARD = "øo"
WORDS, PAIRS = 2_000, 40

random = Random(0)


def word(vowels):
    return "".join(random.choice(CONSONANTS) + vowel for vowel in vowels)


def heard(vowels):
    return [vowel for vowel in vowels if vowel not in UNHEARD]


def lexicon():
    """Words of two to four syllables. The first vowel is front or back, and the rest agree."""
    words = {}
    while len(words) < WORDS:
        own = heard(random.choice([FRONT, BACK]))
        others = random.choices([*own, *own, *NEUTRAL], k=random.randint(1, 3))
        words[word([random.choice(own), *others])] = None
    return list(words)


def pairs(condition, distance, real):
    """New words that differ in their last vowel, which has `distance` neutral ones before it."""
    found = {}
    while len(found) < PAIRS:
        own, other = (BACK, FRONT) if len(found) % 2 else (FRONT, BACK)
        stem = word([random.choice(heard(own)), *random.choices(NEUTRAL, k=distance)])
        stem += random.choice(CONSONANTS)
        last = random.choice(
            [n for n in range(3) if (own[n] in UNHEARD) == (condition == "unheard")]
        )
        if stem + own[last] not in real:
            found[stem + own[last], stem + other[last], condition] = None
    return list(found)


def main(folder):
    words = lexicon()
    Path(folder, "harmony.txt").write_text("".join(f"{each}\n" for each in words), "utf-8")
    rows = [row for gap in (1, 2, 4, 8) for row in pairs(f"across_{gap}", gap, words)]
    with Path(folder, "harmony-pairs.csv").open("w", encoding="utf-8", newline="") as file:
        table = [("good", "bad", "condition"), *rows, *pairs("unheard", 0, words)]
        csv.writer(file, lineterminator="\n").writerows(table)


if __name__ == "__main__":
    main(*sys.argv[1:])
