"""Words that skip the steps of cleaning would have passed them unchanged."""

import numpy as np
import pytest

from elman._common.options import checked
from elman._kinds.symbols.entries import Entries
from elman._kinds.symbols.options import ReadingOptions
from elman._kinds.symbols.transcription import Transcription

PIECES = [
    *"abZ1_ɑːˈ한é#/.+",
    " ",
    " ",
    " ",
    "  ",
    "\t",
    "e\u0301",
    "\u200b",
    "\u1112\u1161",
    "\u212b",
]


@pytest.mark.parametrize(
    "options",
    [{}, {"boundary": "Z"}, {"spacing": "spaced"}, {"spacing": "unspaced"}, {"stress": "drop"}],
)
def test_plain_words_are_read_as_any_other(options, monkeypatch):
    random = np.random.default_rng(0)
    words = ["".join(random.choice(PIECES, random.integers(1, 5))) for _ in range(2000)]
    reading = checked(ReadingOptions, options)
    entries = Entries(words, reading)
    plain = sum(map(entries.transcription.is_plain, words))
    assert (plain > 200) == {"drop", "unspaced"}.isdisjoint(options.values())
    quick = list(entries)
    monkeypatch.setattr(Transcription, "is_plain", lambda *_: False)
    assert quick == list(Entries(words, reading))
