"""PanPhon's features for a lexicon's phones, as a table."""

from collections.abc import Iterable
from functools import cache
from typing import Any

from elman._common.errors import ElmanError
from elman._common.extras import require
from elman._common.files import Snapshot
from elman._kinds.symbols.inventory import describe
from elman._tables.segments import STRESS, TIE, plain_ipa

IPA = "ipa"

_ARPABET = """
    AA ɑ AE æ AH ʌ AO ɔ AW aʊ AY aɪ B b CH tʃ D d DH ð EH ɛ ER ɝ EY eɪ F f G ɡ HH h IH ɪ IY i JH dʒ
    K k L l M m N n NG ŋ OW oʊ OY ɔɪ P p R ɹ S s SH ʃ T t TH θ UH ʊ UW u V v W w Y j Z z ZH ʒ
""".split()  # noqa: SIM905
_FROM_ARPABET = dict(zip(_ARPABET[::2], _ARPABET[1::2], strict=True))
_SIGNS = {1: "+", 0: "0", -1: "-"}


def ipa_features(symbols: Iterable[str]) -> Snapshot:
    """A row for each phone. One of several parts, such as a diphthong, has the values of all."""
    phones = sorted(set(symbols))
    is_arpabet = all(phone in _FROM_ARPABET for phone in phones)
    parts = {phone: _parts(_FROM_ARPABET[phone] if is_arpabet else phone) for phone in phones}
    if unknown := [phone for phone in phones if not parts[phone]]:
        has_stress = any(map(STRESS.search, unknown))
        raise ElmanError(
            f"PanPhon does not know {len(unknown):,} of the lexicon's symbols: "
            f"{', '.join(map(describe, unknown[:10]))}. "
            + ('Give `stress="drop"`.' if has_stress else "Respell them, or give a table.")
        )
    names = _panphon().names
    rows = []
    for phone in phones:
        values = (dict.fromkeys(_SIGNS[part[name]] for part in parts[phone]) for name in names)
        rows.append([phone, *map(",".join, values)])
    lines = ("\t".join(row) + "\n" for row in [["phone", *names], *rows])
    return Snapshot("PanPhon", "".join(lines).encode())


def _parts(phone: str) -> list[Any]:
    """PanPhon's segments for a phone, or none if any of it is unknown."""
    table = _panphon()
    plain = plain_ipa(phone)
    tied = (plain[:place] + TIE + plain[place:] for place in range(1, len(plain)))
    whole = next(filter(table.seg_known, tied), plain)
    segments = table.ipa_segs(whole)
    return [table.fts(each) for each in segments] if "".join(segments) == whole else []


@cache
def _panphon() -> Any:
    return require("panphon", IPA, '`features="ipa"`').FeatureTable()
