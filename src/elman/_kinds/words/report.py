"""What the report says of a model of words, beyond its pictures."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from elman._kinds.base.figures import Fact, Section
from elman._kinds.symbols import figures
from elman._kinds.words.baseline import choose_order
from elman._kinds.words.held_out import Split
from elman._kinds.words.model import WordModel


def report_sections(model: WordModel, words: Any) -> Iterator[Fact | Section]:
    settings, lexicon, counts = model.settings, model._words, model._counts
    yield Fact("Size", f"{len(lexicon):,} words, of which {len(model._known_words):,} are distinct")
    if model._order:
        share = f", with {settings['mix']:.0%} of each probability" if model.network else ""
        yield Fact("N-grams", f"Kneser-Ney of order {model._order}{share}")
    if (bits := settings.get("kneser_ney_valid_loss")) and not model.network:
        yield Fact("Held out", f"{bits:.3f} bits per symbol, on {settings['held_out']:,} words")
    held_out = model._held_out.get(model._seeds[0])
    if held_out and model.network:
        # A word that is listed twice was held out by its tokens, and so stayed in training.
        listed = set(held_out)
        rest = np.array([word not in listed or len(listed) < len(held_out) for word in lexicon])
        if counts[rest].any():
            split = Split(lexicon.subset(rest), counts[rest], held_out)
            order, bits = choose_order(None, split, len(model.symbols))
            text = f"{bits:.3f} bits per symbol, by Kneser-Ney of order {order}"
            first, *others = model._trained.members
            if others and first.best_loss is not None:  # each holds out words of its own
                text += f", on the words where the first network has {first.best_loss:.4g}"
            yield Fact("Baseline", text)
    yield from figures.report_sections(model, words, held_out)
