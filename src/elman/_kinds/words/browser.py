"""A model of words without Python: the functions that its module adds, and its page."""

import re
from html import escape
from pathlib import Path

from elman._common.javascript import as_json
from elman._kinds.symbols.inventory import MAX_WORD_LENGTH, Inventory
from elman._kinds.symbols.transcription import Transcription
from elman._tables.segments import CHARACTERS
from elman._tables.writing import CONVERTED


def word_functions(inventory: Inventory, transcription: Transcription) -> str:
    """JavaScript that goes after a module with `info` and `create`."""
    rules = {
        "tier": inventory.tier,
        "written": [*inventory.off_tier, *inventory.tier, *inventory.symbols[1:]],
        "isSpaced": inventory.is_spaced,
        "respells": inventory.respell is not None,
        "inContext": inventory.in_context,
        "longestWord": MAX_WORD_LENGTH,
        **transcription.rules,
        **CHARACTERS,
    }
    return f"\nconst rules = {as_json(rules)};\n{_source('words.js')}"


def scoring_page(module: str, title: str) -> str:
    # JavaScript's patterns are neither verbose nor possessive.
    converted = re.sub(r"(?<=[*+])\+|\s(?![^\[]*\])", "", CONVERTED.pattern)
    script = f"{module}\nconst CONVERTED = {as_json(converted)};\n{_source('page.js')}"
    parts = {"title": escape(title), "script": script}
    return re.sub(r"\$(title|script)", lambda name: parts[name[1]], _source("page.html"))


def _source(name: str) -> str:
    return Path(__file__).with_name(name).read_text("utf-8")
