"""Model files of formats 1 and 2, brought to the present one (docs/model-file.md).

They have no record of what was learned, so one is made from what they do say.
"""

from collections import Counter
from dataclasses import replace
from itertools import chain, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from elman._common.archive import Arrays, Header, Part, expect
from elman._kinds.base.fingerprints import Stretch, value_digests
from elman._kinds.base.record import NOTHING, Gap, Record, Score, Split
from elman._kinds.symbols.transcription import NAMED_BOUNDARY, REPLACES_INSIDE
from elman._tables.table import as_label

_EPOCH = {"train_loss": float, "valid_loss": float | None, "learning_rate": float}
_UNITS = {"text": "lines", "series": "steps", "vectors": "sequences", "custom": "sequences"}


def migrated(old: Header, old_arrays: Arrays) -> Part:
    members = expect(
        "members", old["members"], [{"seed": int, "best_epoch": int, "history": [_EPOCH]}]
    )
    history = [
        [epoch[name] for name in _EPOCH] for member in members for epoch in member["history"]
    ]
    settings = old["settings"]
    if old["kind"] == "words":
        record = _of_words(old, old_arrays)
    else:
        splits = (Split(),) * len(members)
        record = Record(_UNITS[old["kind"]], splits, gap=Gap.OLD_FILE)
    if old["kind"] == "series":
        record = replace(record, stretches=_ends_of_series(old, old_arrays))
    if measures := {
        n.removeprefix("fold_"): v for n, v in settings.items() if n.startswith("fold_")
    }:
        record = replace(record, fold_score=Score.of(measures, measures.get("targets", 0)))
    if old["kind"] == "words" and "refit" in settings:
        settings = {**settings, "refit": settings["refit"] and record.is_refitted}
    if settings.get("replace"):
        settings = {**settings, REPLACES_INSIDE: True}
    lesions = tuple(expect("lesions", settings.get("lesions", []), [dict]))
    header, arrays = replace(record, lesions=lesions, summary=old.get("summary", {})).pack()
    header["settings"] = settings
    header["members"] = [{**member, "epochs": len(member["history"])} for member in members]
    if old["kind"] == "words" and old["symbols"][0] == "<#>":
        header["symbols"] = [NAMED_BOUNDARY, *old["symbols"][1:]]
    if old["kind"] == "series":
        header["series"] = [{**each, "learned_time": each["last_time"]} for each in old["series"]]
    if old["kind"] == "text":  # of which these files have the start
        start = old_arrays["words"]
        arrays["frequencies"] = np.bincount(start, minlength=len(old["symbols"]))
        header["longest"] = 1 + max(map(len, _words_in(start)))
    arrays["history"] = np.array(history, np.float64)
    return {**old, **header}, {**old_arrays, **arrays}


def _of_words(old: Header, arrays: Arrays) -> Record:
    settings = old["settings"]
    words = _words_in(arrays["words"])
    counts = Counter[tuple[int, ...]]()
    for word, count in zip(words, arrays.get("counts", np.ones(len(words))), strict=True):
        counts[word] += count
    # A short list with enough repeats was split by its tokens, and its n-grams counted them all.
    totals = np.array([total for total in counts.values() if total])
    could_be_tokens = len(totals) < 1_000 and (np.floor(totals) - 1).clip(0).sum() >= len(totals)
    unit = "words"
    splits = []
    for member in old["members"] or [{"seed": settings["seed"], "history": []}]:
        held_out = _words_in(arrays.get(f"held out/{member['seed']}", NOTHING))
        # The setting said that a refit was planned, and n-grams had theirs from the start.
        is_refitted = bool(settings.get("refit") and (old["order"] or _has_finished(old, member)))
        was_learned = False
        if not all(word in counts for word in held_out):  # they came from a file of their own
            was_learned = any(word in counts for word in held_out)
            held_out = [word for word in held_out if word not in counts]
        elif held_out and could_be_tokens:
            unit = "tokens"
            is_refitted |= bool(old["order"])
        else:
            held_out = list(dict.fromkeys(held_out))
        stream = np.array([*chain.from_iterable((0, *word) for word in held_out), 0], np.int64)
        bits = settings.get("kneser_ney_valid_loss")
        if member["history"]:
            is_in_bits = (settings["loss"], settings["readout"]) == ("cross-entropy", "softmax")
            bits = member["history"][member["best_epoch"] - 1]["valid_loss"] if is_in_bits else None
        is_measured = (
            bits is not None and not was_learned and (member["history"] or not old["members"])
        )
        score = Score({"bits_per_symbol": bits}, settings["held_out"]) if is_measured else None
        splits.append(Split(stream if held_out else NOTHING, is_refitted, score))
    # The figure that was stored for a mixture, or for networks with one split, is not the whole's.
    record = Record(unit, tuple(splits))
    is_of_parts = (old["members"] and old["order"]) or (len(splits) > 1 and len(record.unlearned))
    return record if is_of_parts else replace(record, score=Score.mean([s.score for s in splits]))


def _has_finished(old: Header, member: Header) -> bool:
    """False for a snapshot, which has no summary, and for a run that was stopped."""
    done = len(member["history"])
    is_stale = done - member["best_epoch"] >= old["settings"]["patience"]
    return "summary" in old and done > 0 and (is_stale or done == old["settings"]["epochs"])


def _words_in(stream: NDArray[Any]) -> list[tuple[int, ...]]:
    edges = pairwise(np.flatnonzero(stream == 0).tolist())
    return [tuple(stream[start + 1 : stop].tolist()) for start, stop in edges]


def _ends_of_series(old: Header, arrays: Arrays) -> tuple[Stretch, ...]:
    """The last three rows of each series, and more of the first."""
    ends = {
        each["name"]: rows for each, rows in zip(old["series"], arrays["last_values"], strict=True)
    }
    if "tail" in old:
        ends[old["tail"]["name"]] = arrays["tail/values"]
    steps = {name: value_digests(rows) for name, rows in ends.items()}
    return tuple(
        replace(Stretch.of(rows, len(rows), 3, as_label(name)), is_whole=False)
        for name, rows in steps.items()
    )
