"""What `elman eval` says of a mapping: its errors, or its agreement with people's ratings."""

import math
from collections.abc import Collection, Mapping
from itertools import compress, islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from elman._common.errors import ElmanError, warn
from elman._kinds.mapping.errors import Item, bits_per_symbol, error_rates, items_of
from elman._kinds.mapping.networks import Networks
from elman._kinds.mapping.pairs import Alphabets, Pair
from elman._kinds.mapping.reading import Reader
from elman._kinds.symbols.groups import groups_of

RATES = ("word_error_rate", "symbol_error_rate", "bits_per_symbol")


def errors(
    networks: Networks, reader: Reader, by: object, learned: Collection[Pair]
) -> dict[str, Any]:
    """`learned` has the questions that training asked."""
    alphabets = networks.alphabets
    pairs = reader.pairs(alphabets)
    has_target = np.array([bool(pair.target) for pair in pairs])
    if not has_target.any():
        raise ElmanError(f"No row of {reader.entries.origin} has a target.")
    items = {item.question: item for item in items_of(networks, list(compress(pairs, has_target)))}
    has_failed = [
        not (pair.target and alphabets.knows(pair) and items[pair.question].prediction)
        for pair in pairs
    ]
    what = "cannot be scored, and count as errors unless they have no target"
    reader.warn_of_failures(alphabets, pairs, has_failed, what)

    def among(chosen: NDArray[np.bool_]) -> list[Item]:
        questions = dict.fromkeys(pair.question for pair in compress(pairs, chosen & has_target))
        return [items[question] for question in questions]

    result: dict[str, Any] = error_rates(list(items.values()))
    result["unscorable"] = sum(not item.prediction for item in items.values())
    result["in_training"] = _count_familiar(reader, alphabets, items, learned)
    if 0 < result["in_training"] < len(items):
        of_new = error_rates([item for item in items.values() if item.question not in learned])
        result |= {f"new_{name}": of_new[name] for name in RATES}
    groups = {name: among(rows) for name, rows in _groups(reader, by).items()}
    if groups:
        result["groups"] = {name: error_rates(group) for name, group in groups.items() if group}
    listed = [
        _row(alphabets, item) | ({"group": name} if groups else {})
        for name, group in (groups or {"": list(items.values())}).items()
        for item in group
    ]
    return result | {"items": sorted(listed, key=lambda row: row["correct"])}


def agreement(
    networks: Networks,
    reader: Reader,
    by: object,
    learned: Collection[Pair],
    rated: Mapping[str, Any],
    seed: int,
) -> dict[str, Any]:
    """`rated` has the arguments of `Ratings.read`. Each row is a candidate, and none is right."""
    from elman._kinds.symbols.ratings import Agreement, Ratings  # SciPy is slow to load

    if len(reader.rows) > reader.entries.count:
        raise ElmanError("`ratings=` needs one target in each cell, and some have variants.")
    alphabets = networks.alphabets
    pairs = reader.pairs(alphabets)
    log_probs = networks.log_probs(pairs)
    reader.warn_of_failures(alphabets, pairs, np.isnan(log_probs).tolist(), "cannot be scored")
    questions = dict.fromkeys(pair.question for pair in pairs)
    result = {
        "words": len(questions),
        "bits_per_symbol": bits_per_symbol([pair.target for pair in pairs], log_probs),
        "unscorable": int(np.isnan(log_probs).sum()),
        "in_training": _count_familiar(reader, alphabets, questions, learned),
    }
    found = Agreement(
        {"model": log_probs},
        np.array([len(pair.target) + 1 for pair in pairs]),
        list(map(alphabets.spelled, pairs)),
        pairs,
        Ratings.read(reader.entries, **rated),
        seed,
    )
    return result | found.measures(_groups(reader, by))


def _groups(reader: Reader, by: object) -> dict[str, NDArray[np.bool_]]:
    entries = [row.number for row in reader.rows]
    return {name: chosen[entries] for name, chosen in groups_of(reader.entries, by).items()}


def _count_familiar(
    reader: Reader, alphabets: Alphabets, questions: Collection[Pair], learned: Collection[Pair]
) -> int:
    if familiar := [question for question in questions if question in learned]:
        examples = (f"`{alphabets.spelled(each)['source'][:40]}`" for each in islice(familiar, 5))
        warn(
            f"{len(familiar):,} of the {len(questions):,} words in {reader.entries.origin} "
            f"were in the training data, such as {', '.join(examples)}."
        )
    return len(familiar)


def _row(alphabets: Alphabets, item: Item) -> dict[str, Any]:
    target, edits = item.nearest
    predicted, log_prob = item.prediction or ((), math.nan)
    return {
        **alphabets.spelled(item.question._replace(target=target)),
        "prediction": alphabets.spelled(Pair((), (), predicted))["target"] or None,
        "log_prob": log_prob,
        "correct": not edits,
        "edits": len(edits),
    }
