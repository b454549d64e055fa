"""From a word as it was written to a clean string of its symbols."""

import re
import unicodedata
from collections.abc import Sequence

from elman._common.errors import ElmanError
from elman._kinds.symbols.options import ReadingOptions
from elman._tables.changes import Changes
from elman._tables.numbers import is_lost, lost_cell
from elman._tables.segments import STRESS, TIE, hangul_letters, is_vowel

BOUNDARY = "#"
NONE = "none"

_TIE_BELOW = "\u035c"
_BETWEEN_VARIANTS = re.compile(r"(?<=[/\]])\s*[,;]\s*(?=[/\[])")


class Transcription:
    """How a source writes its words. Its methods take the number of the row, for their notes."""

    def __init__(self, reading: ReadingOptions, changes: Changes, source: str) -> None:
        self._reading = reading
        self._changes = changes
        self._source = source
        self.separator = reading["separator"] or NONE
        self._boundary = reading["boundary"] or BOUNDARY
        pairs = (pair.rpartition("=") for pair in str(reading["replace"] or "").split())
        self._replacements = {old: new for old, _, new in pairs}
        longest_first = sorted(self._replacements, key=len, reverse=True)
        self._replaced = re.compile("|".join(map(re.escape, longest_first)))

    def variants(self, raw: str, number: int) -> list[str]:
        """The pronunciations of a cell such as `/a/, /b/`."""
        if raw.lstrip()[:1] not in ("/", "[") or len(parts := _BETWEEN_VARIANTS.split(raw)) < 2:
            return [raw]
        self._changes.note("read each variant as a word", number)
        return parts

    def symbols(self, raw: str, number: int) -> tuple[str, bool]:
        """The word without any marks around it, and whether only its spaces divide its symbols."""
        text = self.clean(raw, number)
        spacing = self._reading["spacing"]
        if len(text) > 2 and text[0] + text[-1] in ("//", "[]"):
            self._changes.note("removed the slashes or brackets around the word", number)
            text = text[1:-1].strip()
        if (mark := self._boundary) != NONE and text.endswith(mark):
            unless = f' (unless `boundary="{NONE}"`)' * (mark == BOUNDARY and text[0] != mark)
            self._changes.note(f"removed the boundary mark {mark}{unless}", number)
            text = text.removesuffix(mark).removeprefix(mark).strip()
        if spacing == "unspaced":
            text = text.replace(" ", "")
        return text, spacing == "spaced" or " " in text

    def clean(self, raw: str, number: int) -> str:
        text = self.visible(raw, number)
        if self.separator != NONE:
            text = text.replace(self.separator, " ")
        if self._replacements:
            text = self._replaced.sub(lambda old: self._replacements[old[0]], text)
        if self._reading["hangul"] == "letters":
            text = hangul_letters(text)
        if self._reading["stress"] == "drop" and (plain := STRESS.sub("", text)) != text:
            self._changes.note("dropped stress", number)
            text = plain
        return unicodedata.normalize("NFC", " ".join(text.split()))

    def visible(self, raw: str, number: int) -> str:
        if is_lost(text := " ".join(raw.split())):
            raise lost_cell(f"{self._source} {number}", text)
        if text.isascii() and text.isprintable():
            return text
        if broken := [c for c in text if unicodedata.category(c) in ("Cc", "Cs")]:
            raise ElmanError(
                f"{self._source} {number} holds U+{ord(broken[0]):04X}, which is not text. "
                "Save the words as UTF-8 text, or name their encoding with `encoding=`."
            )
        visible = "".join(c for c in text if unicodedata.category(c) != "Cf")
        if visible != text:
            self._changes.note("removed an invisible character", number)
        if _TIE_BELOW in visible:
            self._changes.note("read a tie bar below as one above", number)
        return unicodedata.normalize("NFC", " ".join(visible.replace(_TIE_BELOW, TIE).split()))


def has_dotted_segments(words: Sequence[str]) -> bool:
    """Whether dots plainly divide segments, and not syllables: then many parts have no vowel."""
    dotted = [word for word in words if "." in word.strip(". ") and " " not in word.strip()]
    vowels = [is_vowel(part) for word in dotted for part in word.split(".") if part]
    return len(dotted) > 0.8 * len(words) and len(vowels) / 5 < sum(vowels) < 2 * len(vowels) / 3
