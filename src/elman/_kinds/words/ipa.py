"""PanPhon's features for a lexicon's phones, as a table."""

import csv
from collections.abc import Iterable
from functools import cache
from importlib.resources import files
from typing import TypeAlias

from elman._common.errors import ElmanError
from elman._common.extras import require
from elman._common.files import Snapshot
from elman._kinds.symbols.inventory import describe
from elman._tables.segments import STRESS, plain_ipa

IPA = "ipa"

_ARPABET = """
    AA ɑ AE æ AH ʌ AO ɔ AW aʊ AY aɪ B b CH tʃ D d DH ð EH ɛ ER ɝ EY eɪ F f G ɡ HH h IH ɪ IY i JH dʒ
    K k L l M m N n NG ŋ OW oʊ OY ɔɪ P p R ɹ S s SH ʃ T t TH θ UH ʊ UW u V v W w Y j Z z ZH ʒ
""".split()  # noqa: SIM905
_FROM_ARPABET = dict(zip(_ARPABET[::2], _ARPABET[1::2], strict=True))
_Signs: TypeAlias = dict[str, str]  # +, - or 0 for each feature


def ipa_features(symbols: Iterable[str]) -> Snapshot:
    """A row for each phone. One of several parts, such as a diphthong, has the values of all."""
    phones = sorted(set(symbols))
    is_arpabet = all(phone in _FROM_ARPABET for phone in phones)
    parts = {phone: _parts(_FROM_ARPABET[phone] if is_arpabet else phone) for phone in phones}
    if unknown := [phone for phone in phones if not parts[phone]]:
        has_stress = any(map(STRESS.search, unknown))
        raise ElmanError(
            f"PanPhon does not know {len(unknown):,} of the model's symbols: "
            f"{', '.join(map(describe, unknown[:10]))}. "
            + ('Give `stress="drop"`.' if has_stress else "Respell them, or give a table.")
        )
    names = list(next(iter(_segments().values())))
    rows = []
    for phone in phones:
        values = (dict.fromkeys(part[name] for part in parts[phone]) for name in names)
        rows.append([phone, *map(",".join, values)])
    lines = ("\t".join(row) + "\n" for row in [["phone", *names], *rows])
    return Snapshot("PanPhon", "".join(lines).encode())


def _parts(phone: str) -> list[_Signs]:
    """PanPhon's segments for a phone, longest first, or none if any of it is unknown."""
    segments = _segments()
    rest = plain_ipa(phone)
    parts = []
    while rest:
        starts = (rest[:stop] for stop in range(len(rest), 0, -1))
        if not (longest := next(filter(segments.__contains__, starts), None)):
            return []
        parts.append(segments[longest])
        rest = rest.removeprefix(longest)
    return parts


@cache
def _segments() -> dict[str, _Signs]:
    """PanPhon's table, by plain spellings. Its own reader would use the locale's encoding."""
    package = require("panphon", IPA, '`features="ipa"`')
    with (files(package) / "data" / "ipa_all.csv").open(encoding="utf-8") as table:
        return {plain_ipa(row.pop("ipa")): row for row in csv.DictReader(table)}
