"""What the report shows of a mapping: where it looks, and what it gets wrong."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from elman._common.errors import ElmanError
from elman._common.plots import figure_function, label_columns, new_axes, visible
from elman._kinds.base import wording
from elman._kinds.base.figures import Fact, Section
from elman._kinds.mapping.model import MappingModel
from elman._kinds.mapping.pairs import Pair
from elman._kinds.symbols.inventory import END

_EXAMPLES = 4
_LONGEST_DRAWN = 60


def report_sections(model: MappingModel, words: Any) -> Iterator[Fact | Section]:
    source, tags, target = (len(inventory.numbers) for inventory in model.alphabets)
    answers = "labels" if model.networks.is_label else "in the targets"
    yield Fact(
        "Symbols",
        f"{source:,} in the sources, {target:,} {answers}" + f", {tags:,} tags" * bool(tags),
    )
    if model.trained.record.lesions and (after := model.score_for_lesions()):
        yield Fact("After the damage", wording.damage(model, after, model.own_sample.what, "had"))
    if not (model.shown or model.trained.record.holds_data):
        raise ElmanError("This exported copy holds no pairs to draw. Give the report `data=`.")
    text = (
        "Each row is a symbol of the prediction. The bluer a square, the likelier it is that the "
        "symbol came from that place of the source. The last row and the last column are the ends."
    )
    pictures = [partial(_alignment, model, pair) for pair in _examples(model, words)]
    yield Section("Alignments", text, pictures)
    yield _confusions(model)


def _examples(model: MappingModel, words: Any) -> list[Pair]:
    """The given words, or a few of a usual length, each with the target that is predicted."""
    networks = model.networks
    if words is None:
        known = filter(networks.alphabets.knows, (model.shown or model.own_sample).pairs)
        usual = sorted(known, key=lambda pair: len(pair.source))
        places = np.linspace(0, len(usual) - 1, _EXAMPLES + 2).astype(int)[1:-1]
        asked = [usual[place] for place in np.unique(places) if usual]
    else:
        # A word that is typed has no tags, so it gets the commonest.
        counts = Counter(pair.tags for pair in (model.shown or model.own_sample).pairs)
        ((tags, _),) = counts.most_common(1)
        lacks_tags = tags and not hasattr(words, "columns")
        asked = model.questions(words, {"tags": ";".join(tags)} if lacks_tags else {})
    found = zip(asked, networks.predictions(asked), strict=True)
    return [pair._replace(target=best.target) for pair, listed in found for best in listed]


@figure_function
def _alignment(model: MappingModel, pair: Pair) -> Axes:
    if max(len(pair.source), len(pair.target)) > _LONGEST_DRAWN:
        raise ElmanError(f"A word of more than {_LONGEST_DRAWN} symbols is not drawn.")
    alphabets = model.alphabets
    across = [*pair.source, alphabets.source.symbols[END]]
    down = [*pair.target, alphabets.target.symbols[END]]
    axes = new_axes(max(3, 1.2 + 0.3 * len(across)), 1.1 + 0.3 * len(down))
    axes.pcolormesh(model.networks.alignment(pair), cmap="Blues", vmin=0, vmax=1)
    axes.set_yticks(np.arange(len(down)) + 0.5, list(map(visible, down)))
    axes.set(xlabel="Source", ylabel="Prediction", ylim=(len(down), 0), aspect="equal")
    axes.set_title(visible(";".join(pair.tags), 30), fontsize="medium")
    label_columns(axes, np.arange(len(across)) + 0.5, across, size=10)
    return axes


def _confusions(model: MappingModel) -> Section:
    record = model.trained.record
    score = record.splits[0].score
    if score and record.is_refitted and not (model.shown or record.lesions):
        what = f"the {score.count:,} held-out pairs, before the refit"
    else:
        pairs, what = model.shown or model.own_sample
        score = model.score_of(pairs)
    if not (score and score.confusions):
        return Section("Confusions", f"No prediction was wrong, of those for {what}.", [])
    text = f"The commonest edits from a right target to the prediction, in {what}. ∅ is no symbol."
    return Section("Confusions", text, [partial(_bars, score.confusions)])


@figure_function
def _bars(confusions: Sequence[tuple[str, str, int]]) -> Axes:
    axes = new_axes(5.6, 1 + 0.26 * len(confusions))
    labels = [
        f"{visible(right) or '∅'} → {visible(given) or '∅'}" for right, given, _ in confusions
    ]
    axes.barh(range(len(labels)), [count for *_, count in confusions], tick_label=labels)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set(xlabel="Times", ylabel="Right → predicted", ylim=(len(labels) - 0.5, -0.5))
    return axes
