"""The data of the classic experiments. A `seed` is a number or a NumPy generator."""

from elman._studies.classics.data import (
    alphabet_bits,
    delayed_cue,
    delayed_stream,
    letter_bits,
    letter_stream,
    reber_strings,
    sentences,
    word_stream,
    xor_stream,
)

__all__ = [
    "alphabet_bits",
    "delayed_cue",
    "delayed_stream",
    "letter_bits",
    "letter_stream",
    "reber_strings",
    "sentences",
    "word_stream",
    "xor_stream",
]
