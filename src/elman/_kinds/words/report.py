"""What the report says of a model of words, beyond what it shows of text too."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, TypeAlias

from matplotlib.axes import Axes

from elman._common.errors import ElmanError
from elman._common.plots import figure_function, new_axes
from elman._kinds.base import wording
from elman._kinds.base.figures import Fact, Section
from elman._kinds.symbols import figures
from elman._kinds.symbols.evaluation_figures import Panel, breakdown_panels, successor_curve
from elman._kinds.words.model import WordModel

_Content: TypeAlias = tuple[str, Sequence[Callable[[], Axes]]]  # a section's text and pictures


def report_sections(model: WordModel, words: Any) -> Iterator[Fact | Section]:
    if lexicon := model.training_words:
        size = f"{len(lexicon):,} words, of which {len(set(lexicon)):,} are distinct"
        yield Fact(
            "Size", size + " on the tier, which is all that it sees" * bool(model.inventory.tier)
        )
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
    if model.training_words or not model.stand_in:
        yield _section("Where it errs", _where_it_errs, model)
    if model.training_words:
        yield _section("What may follow", _successors, model)


def _section(heading: str, content: Callable[[WordModel], _Content], model: WordModel) -> Section:
    try:
        return Section(heading, *content(model))
    except ElmanError as error:  # as for a network that overflows
        return Section(heading, str(error), [])


def _where_it_errs(model: WordModel) -> _Content:
    tables, what = model.breakdown()
    text = (
        "The mean surprisal in each place, and how often the symbol that came was not the "
        f"likeliest, in {what}. The end of a word of n symbols is position n + 1."
    )
    if by_frequency := model.by_frequency().get("by_frequency"):
        tables["by_frequency"] = by_frequency
        text += " The frequencies are those of training words."
    pictures = [partial(_picture, panel, tables, 2.6) for panel in breakdown_panels(tables)]
    return text, pictures


def _successors(model: WordModel) -> _Content:
    result = model.some_successors()
    text = (
        f"After each of {result['contexts']:,} beginnings of training words, a symbol is accepted "
        "if its probability reaches a threshold. It is attested if it follows in some training "
        f"word. The two errors are most alike at {result['successor_threshold']:.2g}, where their "
        f"mean is {result['successor_error_rate']:.1%}."
    )
    return text, [partial(_picture, successor_curve, result, 3.6)]


@figure_function
def _picture(panel: Panel, result: Mapping[str, Any], height: float) -> Axes:
    axes = new_axes(5.6, height)
    panel({"": result}, axes)
    return axes
