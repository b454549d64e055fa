"""What the report says of a model of words, beyond its pictures."""

from collections.abc import Iterator
from typing import Any

from elman._kinds.base import wording
from elman._kinds.base.figures import Fact, Section
from elman._kinds.symbols import figures
from elman._kinds.words.model import WordModel


def report_sections(model: WordModel, words: Any) -> Iterator[Fact | Section]:
    if lexicon := model.training_words:
        yield Fact("Size", f"{len(lexicon):,} words, of which {len(set(lexicon)):,} are distinct")
    if model.order:
        share = f", with {model.mix:.0%} of each probability" if model.network else ""
        yield Fact("N-grams", f"Kneser-Ney of order {model.order}{share}")
    if model.network and (baseline := model.baseline()):
        order, score = baseline
        yield Fact(
            "Baseline", f"{wording.figures(model, score.measures)}, by Kneser-Ney of order {order}"
        )
    if model.trained.record.lesions and (after := model.score_for_lesions()):
        text = wording.damage(model, after, model.lesion_test().what, "took")
        yield Fact("After the damage", text)
    yield from figures.report_sections(model, words)
