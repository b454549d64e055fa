"""From a word as it was written to a clean string of its symbols."""

import re
import unicodedata
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from elman._common.errors import ElmanError
from elman._kinds.symbols.options import ReadingOptions
from elman._tables.changes import Changes
from elman._tables.numbers import is_lost, lost_cell
from elman._tables.segments import STRESS, TIE, hangul_letters, hangul_table, is_vowel

BOUNDARY = "#"
NAMED_BOUNDARY = "<end>"  # where `#` is a phone
NONE = "none"
REPLACES_INSIDE = "replaces_inside_symbols"  # the setting of a model that was trained by that rule

_TIE_BELOW = "\u035c"
_LETTERS = re.compile(r"\w++(?: \w++)*+")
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
        self._used: set[str] = set()  # the whole symbols that were looked up among those
        self.suit({}, ())
        self._alters_words = (
            bool(self._replacements)
            or self.separator != NONE
            or reading["hangul"] == "letters"
            or reading["stress"] == "drop"
            or reading["spacing"] == "unspaced"
        )

    def suit(self, settings: Mapping[str, Any], symbols: Collection[str]) -> None:
        """Replaces as a model with these settings does: never inside one of its `symbols`."""
        self._replaces_inside = bool(settings.get(REPLACES_INSIDE))
        spared = symbols if self._replacements and not self._replaces_inside else ()
        self._longest_first = sorted(sorted({*self._replacements, *spared}), key=len, reverse=True)
        self._replaced = re.compile("|".join(map(re.escape, self._longest_first)))

    @property
    def rules(self) -> dict[str, Any]:
        """What words/words.js needs, to take the same steps as `symbols`."""
        return {
            "separator": None if self.separator == NONE else self.separator,
            "boundary": None if self._boundary in (NONE, *self._replacements) else self._boundary,
            "replacements": list(self._replacements.items()),
            "replacesWhole": self._replaces_whole,
            "replaced": self._longest_first,
            "hangul": hangul_table() if self._reading["hangul"] == "letters" else {},
            "stress": STRESS.pattern if self._reading["stress"] == "drop" else None,
        }

    def is_plain(self, raw: str) -> bool:
        """Whether a word would pass every step below unchanged. Most do, and can skip them."""
        return (
            not self._alters_words
            and _LETTERS.fullmatch(raw) is not None
            and self._boundary not in raw
            and unicodedata.is_normalized("NFC", raw)
        )

    def variants(self, raw: str, number: int) -> list[str]:
        """The pronunciations of a cell such as `/a/, /b/`."""
        if raw.lstrip()[:1] not in ("/", "[") or len(parts := _BETWEEN_VARIANTS.split(raw)) < 2:
            return [raw]
        self._changes.note("read each variant as a word", number)
        return parts

    def symbols(self, raw: str, number: int, spacing: str | None = None) -> tuple[str, bool]:
        """The word without any marks around it, and whether only its spaces divide its symbols."""
        text = self._divided(raw, number)
        spacing = spacing or self._reading["spacing"]
        if self._replaces_whole and (spacing == "spaced" or (spacing == "auto" and " " in text)):
            return self._with_whole_replaced(self._unmarked(text, number), number), True
        text = self._unmarked(self._with_any_replaced(text, number), number)
        if spacing == "unspaced":
            text = text.replace(" ", "")
        return text, spacing == "spaced" or " " in text

    def clean(self, spaced: str, number: int) -> str:
        """A word that has only its symbols, with spaces between them."""
        replaced = self._with_whole_replaced if self._replaces_whole else self._with_any_replaced
        return replaced(self._divided(spaced, number), number)

    def has_replaced_part(self, raw: str) -> bool:
        """Whether a word without spaces is changed in a way that one whole symbol might not be."""
        return self._replaces_whole and bool(self._replaced.search(raw))

    def missed(self, symbols: Collection[str]) -> list[str]:
        """Pairs for the symbols which hold something to replace that was never a whole symbol."""
        idle = [old for old in self._replacements if self._replaces_whole and old not in self._used]
        return [
            f"{symbol}={symbol.replace(old, self._replacements[old])}"
            for old in idle
            for symbol in sorted(symbols)
            if old in symbol and symbol not in self._replacements.values()
        ]

    @property
    def _replaces_whole(self) -> bool:
        return bool(self._replacements) and not self._replaces_inside

    def _divided(self, raw: str, number: int) -> str:
        text = self.visible(raw, number)
        return text if self.separator == NONE else text.replace(self.separator, " ").strip()

    def _unmarked(self, text: str, number: int) -> str:
        if len(text) > 2 and text[0] + text[-1] in ("//", "[]"):
            self._changes.note("removed the slashes or brackets around the word", number)
            text = text[1:-1].strip()
        mark = self._boundary
        if mark != NONE and text.endswith(mark) and mark not in self._replacements:
            unless = f' (unless `boundary="{NONE}"`)' * (mark == BOUNDARY and text[0] != mark)
            self._changes.note(f"removed the boundary mark {mark}{unless}", number)
            text = text.removesuffix(mark).removeprefix(mark).strip()
        return text

    def _with_whole_replaced(self, text: str, number: int) -> str:
        def replaced(symbol: str) -> str:
            if symbol not in self._replacements:
                symbol = self._plain(symbol, number)
            self._used.add(symbol)
            return self._replacements.get(symbol, symbol)

        return self._plain(" ".join(map(replaced, text.split())), number)

    def _with_any_replaced(self, text: str, number: int) -> str:
        if self._replacements:
            text = self._replaced.sub(lambda old: self._replacements.get(old[0], old[0]), text)
        return self._plain(text, number)

    def _plain(self, text: str, number: int) -> str:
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
