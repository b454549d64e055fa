"""A model's vowels and consonants."""

import unicodedata
from collections.abc import Iterable, Sequence

from elman._common.errors import ElmanError
from elman._kinds.symbols.inventory import Inventory, describe
from elman._kinds.symbols.options import symbol_list
from elman._tables.segments import is_vowel, segment


def known_vowels(symbols: Sequence[str]) -> list[str]:
    """The vowels among symbols of IPA, ARPAbet or Latin spelling. Of other scripts, none."""
    letters = {c for c in "".join(symbols) if unicodedata.category(c) in ("Lu", "Ll", "Lo")}
    is_latin = all(c in "βθχ" or unicodedata.name(c, "").startswith("LATIN") for c in letters)
    return list(filter(is_vowel, symbols)) if is_latin else []


def listed_symbols(given: object, inventory: Inventory) -> list[str]:
    """The symbols that a user lists: with spaces or commas between them, or as one word."""
    symbols = symbol_list(given).split()
    is_a_word = len(symbols) == 1 and symbols[0] not in inventory.written
    return segment(symbols[0]) if is_a_word else symbols


def listed_vowels(given: object, inventory: Inventory) -> list[str]:
    vowels = listed_symbols(given, inventory)
    if unknown := [vowel for vowel in vowels if vowel not in inventory.written]:
        raise ElmanError(f"`vowels=` lists {describe(unknown[0])}, which no training word has.")
    return [vowel for vowel in vowels if vowel in inventory.numbers]


def vowel_classes(symbols: Iterable[str], vowels: Iterable[str]) -> dict[str, str]:
    """Each letter's class. It is empty unless there are both vowels and consonants."""
    known = set(vowels)
    classes = {
        symbol: "vowel" if symbol in known else "consonant"
        for symbol in symbols
        if symbol in known or any(unicodedata.category(c) in ("Lu", "Ll", "Lo") for c in symbol)
    }
    return classes if len(set(classes.values())) == 2 else {}
