"""Cutting unspaced text into symbols. A code point is not a phone: t͡ʃ, aː and kʰ are one each."""

import re
import unicodedata
from collections.abc import Iterable
from functools import cache
from typing import Literal

TIE = "\u0361"
STRESS = re.compile(r"[ˈˌ.]|(?<=\b[AEIOU][A-Z])[012]\b")  # IPA's marks, and ARPAbet's digits
_PROSODY = "ˈˌ."  # stress marks and the syllable break are symbols of their own
_RHOTIC_HOOK = "˞"
# These modify the letter before them, or else belong to the one after, or stand alone.
_PRENASALS, _OKINA = "ᵐᶬⁿᶯᶮᵑᶰ", "ʻ"
CONTEXTUAL = frozenset(_PRENASALS + _OKINA)
# The letters that PanPhon calls syllabic, and those that start ARPAbet's vowels.
_VOWELS = "aeiouyæøœɐɑɒɔɘəɚɛɜɝɞɤɨɪɯɵɶʉʊʌʏAEIOU"
_SYLLABIC, _NOT_SYLLABIC = "\u0329\u030d", "\u032f\u0311"
_RESPELLED = str.maketrans(
    {"g": "ɡ", ":": "ː", "ɚ": "ə˞", "ɝ": "ɜ˞", "ʧ": "tʃ", "ʤ": "dʒ", "ʦ": "ts", "ʣ": "dz", TIE: ""}
)

# For the JavaScript that cuts words as `segment` does.
CHARACTERS = {
    "tie": TIE,
    "prosody": _PROSODY,
    "rhoticHook": _RHOTIC_HOOK,
    "prenasals": _PRENASALS,
    "okina": _OKINA,
    "vowels": _VOWELS,
    "syllabic": _SYLLABIC,
    "notSyllabic": _NOT_SYLLABIC,
    "respelled": {chr(point): plain for point, plain in _RESPELLED.items()},
}


def segment(text: str, in_context: bool = True) -> list[str]:
    """Unless `in_context`, every modifier joins the letter before it, as old models expect."""
    if text.isascii():
        return list(text)
    symbols: list[str] = []
    has_base = is_open = False  # of the last symbol; an open one takes the next letter too
    for place, character in enumerate(text):
        role = _role(character)
        if in_context and character in CONTEXTUAL and not is_open:
            is_after_vowel, following = has_base and is_vowel(symbols[-1]), text[place + 1 :][:1]
            if character == _OKINA:
                role = "letter" if is_after_vowel or not has_base else role
            elif following and _role(following) == "letter" and not is_vowel(following):
                has_base = False
        if role != "prosody" and (is_open or (has_base and role == "modifier")):
            symbols[-1] += character
        else:
            symbols.append(character)
            has_base = False
        has_base = has_base or role == "letter"
        # With nothing before it to modify, a modifier belongs to what follows: ⁿd.
        is_open = character == TIE or (role == "modifier" and not has_base)
    return symbols


def is_vowel(symbol: str) -> bool:
    """Whether a phone is syllabic, in IPA or ARPAbet. It serves for most Latin spelling too."""
    verdicts: list[bool] = []  # for each letter, since a diphthong has two
    for character in unicodedata.normalize("NFD", symbol):
        if verdicts and character in _SYLLABIC + _NOT_SYLLABIC:
            verdicts[-1] = character in _SYLLABIC
        elif character.isalpha() and unicodedata.category(character) != "Lm":
            verdicts.append(character in _VOWELS)
    return any(verdicts)


def plain_ipa(phone: str) -> str:
    """One spelling for all the ways to type a phone: `g` and `ɡ`, with a tie bar or without."""
    return unicodedata.normalize("NFD", phone).translate(_RESPELLED)


def look_alike(symbol: str, known: Iterable[str]) -> str | None:
    return next((other for other in known if plain_ipa(other) == plain_ipa(symbol)), None)


def hangul_letters(text: str) -> str:
    """Syllable blocks as their letters. A consonant is the same letter at either end of a block."""

    def letters(block: re.Match[str]) -> str:
        names = (unicodedata.name(c).split()[-1] for c in unicodedata.normalize("NFD", block[0]))
        return "".join(unicodedata.lookup(f"HANGUL LETTER {name}") for name in names)

    return re.sub("[가-힣]", letters, unicodedata.normalize("NFC", text))


def hangul_table() -> dict[str, str]:
    """The letter for each part into which a block decomposes."""
    blocks = "".join(map(chr, range(ord("가"), ord("힣") + 1)))
    return dict(zip(unicodedata.normalize("NFD", blocks), hangul_letters(blocks), strict=True))


@cache
def _role(character: str) -> Literal["letter", "modifier", "prosody"]:
    if character in _PROSODY:
        return "prosody"
    is_modifier = unicodedata.category(character) in ("Mn", "Mc", "Me", "Lm")
    return "modifier" if is_modifier or character == _RHOTIC_HOOK else "letter"
