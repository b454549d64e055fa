"""Cutting unspaced text into symbols. A code point is not a phone: t͡ʃ, aː and kʰ are one each."""

import re
import unicodedata
from functools import cache
from typing import Literal

TIE = "\u0361"
STRESS = re.compile(r"[ˈˌ.]|(?<=\b[AEIOU][A-Z])[012]\b")  # IPA's marks, and ARPAbet's digits
_PROSODY = "ˈˌ."  # stress marks and the syllable break are symbols of their own
_RHOTIC_HOOK = "˞"


def segment(text: str) -> list[str]:
    if text.isascii():
        return list(text)
    symbols: list[str] = []
    has_base = is_open = False  # of the last symbol; an open one takes the next letter too
    for character in text:
        role = _role(character)
        if role != "prosody" and (is_open or (has_base and role == "modifier")):
            symbols[-1] += character
        else:
            symbols.append(character)
            has_base = False
        has_base = has_base or role == "letter"
        # With nothing before it to modify, a modifier belongs to what follows: ⁿd.
        is_open = character == TIE or (role == "modifier" and not has_base)
    return symbols


@cache
def _role(character: str) -> Literal["letter", "modifier", "prosody"]:
    if character in _PROSODY:
        return "prosody"
    is_modifier = unicodedata.category(character) in ("Mn", "Mc", "Me", "Lm")
    return "modifier" if is_modifier or character == _RHOTIC_HOOK else "letter"
