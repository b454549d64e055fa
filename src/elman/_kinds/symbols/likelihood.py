"""How well a model predicts some words: the first measures of `evaluate`."""

import math
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np

from elman._common.arrays import Reals
from elman._kinds.symbols.scoring import Scores


def likelihood(scores: Iterable[Scores]) -> dict[str, Any]:
    """`words`, `symbols`, `bits_per_symbol` and more, over the words that can be scored."""
    words = symbols = 0
    sum_of_means = 0.0
    nats: dict[str, Any] = defaultdict(float)
    for part in scores:
        is_scored = ~np.isnan(part.log_probs())
        words += int(is_scored.sum())
        symbols += int(part.lengths @ is_scored)
        sum_of_means -= float((part.log_probs() / part.lengths)[is_scored].sum())
        for name in part.surprisal:
            nats[name] -= part.log_probs(name)[..., is_scored].sum(axis=-1)
    if not words:
        return {"words": 0, "symbols": 0}
    bits = {name: total / symbols / math.log(2) for name, total in nats.items()}
    overall = float(bits.pop("model"))
    members = bits.pop("members", None)
    return {
        "words": words,
        "symbols": symbols,
        "bits_per_symbol": overall,
        "perplexity": 2**overall if overall < 1000 else math.inf,
        "word_mean_bits_per_symbol": sum_of_means / words / math.log(2),
        **{f"{name}_bits_per_symbol": float(value) for name, value in bits.items()},
        **({} if members is None else spread("bits_per_symbol", members)),
    }


def spread(measure: str, by_member: Reals) -> dict[str, Any]:
    return {
        f"{measure}_sd": float(by_member.std(ddof=1)),
        f"{measure}_by_member": by_member.tolist(),
    }
