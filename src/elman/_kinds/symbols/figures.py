"""Pictures of a model of symbols: how it represents them, and what it expects after each."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from matplotlib.ticker import MaxNLocator

from elman._common.arrays import Integers, Reals
from elman._common.errors import ElmanError
from elman._common.plots import (
    COLOURS,
    SMALL_FONT,
    add_legend,
    figure_function,
    label_columns,
    label_points,
    new_axes,
    visible,
)
from elman._kinds.base.clusters import Plane, branches, means_by, nearest_neighbours
from elman._kinds.base.figures import Fact, Section, on_plane, states_of, trajectory_section
from elman._kinds.base.model import Model
from elman._kinds.base.trees import draw_tree, looks_of
from elman._kinds.symbols.inventory import END
from elman._kinds.symbols.model import LONGEST_EXAMPLE, MOST_SHOWN, SymbolModel
from elman._kinds.symbols.vowels import vowel_classes
from elman._kinds.task.task import SEEN

_MOST_SUCCESSORS = 48
_CONTEXTS = 3_000
_MOST_BARS = 42  # in one of the report's pictures of surprisal


@dataclass(frozen=True)
class _SymbolStates:
    """The commonest symbols, each with the mean of the states just after it is read."""

    symbols: list[str]
    means: Reals
    groups: Mapping[str, str]  # by which they are marked

    @staticmethod
    def of(model: SymbolModel, groups: Mapping[str, str] | None = None) -> "_SymbolStates":
        dataset = model.excerpt()
        chosen = _commonest(model, MOST_SHOWN)
        if len(chosen) < 2:
            raise ElmanError("It takes two symbols or more to compare their states.")
        means = means_by(dataset.rows[SEEN], states_of(model, dataset))[chosen]
        groups = vowel_classes(model.symbols[1:], model._vowels) if groups is None else groups
        return _SymbolStates([model.symbols[n] for n in chosen], means, groups)


@dataclass(frozen=True)
class _Bars:
    """The surprisal of each symbol of some words."""

    bits: Reals
    labels: list[str]
    word: Integers  # to which each belongs

    @staticmethod
    def of(model: SymbolModel, words: Any) -> "_Bars":
        encoded = model._examples(words)
        bits = model._mixture.surprisal(encoded)["model"] / np.log(2)
        if not np.isfinite(bits).all():
            raise ElmanError("The network overflows, so its surprisal cannot be drawn.")
        word = np.repeat(np.arange(len(encoded)), encoded.lengths)
        # An example of our choosing may have been cut short, and then it has no end to show.
        is_cut = (encoded.lengths >= LONGEST_EXAMPLE) & (words is None)
        is_real = ~is_cut[word] | (encoded.depths < encoded.lengths[word] - 1)
        labels = [model.symbols[number] for number in encoded.stream[1:][is_real]]
        return _Bars(bits[is_real], labels, word[is_real])

    def rows(self) -> Iterator["_Bars"]:
        """Parts that fit across a page. Only a word that is too long for one is cut."""
        start = 0
        while start < len(self.bits):
            stop = start + _MOST_BARS
            if stop < len(self.bits) and self.word[stop] != self.word[start]:
                stop = int(np.searchsorted(self.word, self.word[stop]))
            yield _Bars(self.bits[start:stop], self.labels[start:stop], self.word[start:stop])
            start = stop


def report_sections(model: SymbolModel, words: Any) -> Iterator[Fact | Section]:
    if words is not None:
        model._examples(words)  # a mistake in them is an error, and not a picture's caption
    count = len(model.symbols) - 1
    boundary = model.symbols[END]
    listed = " ".join(map(visible, model.symbols[1 : 1 + MOST_SHOWN]))
    yield Fact("Symbols", f"{count:,}: {listed}{' …' * (count > MOST_SHOWN)}")

    def which(most: int) -> str:
        return "each symbol" if count <= most else f"each of the {most} commonest symbols"

    if model.network:
        text = (
            f"The mean hidden state after {which(MOST_SHOWN)}. Symbols that the network treats "
            "alike join early in the tree, and lie close together in the plane."
        )
        try:
            states = _SymbolStates.of(model)
            pictures = [partial(draw, states, None) for draw in (_tree, _components)]
            text = f"{text} {_separation(states)}"
        except ElmanError as error:
            text = str(error)
            pictures = []
        yield Section("How it represents the symbols", text, pictures)
        yield trajectory_section(model, words)
    text = (
        f"What it expects after {which(_MOST_SUCCESSORS)}, and how surprised it is along some "
        f"examples. The mark {boundary} stands for the start or the end of a {model._reader.noun}."
    )
    try:
        rows = [partial(_surprisal, row, None) for row in _Bars.of(model, words).rows()]
    except ElmanError as error:
        text = f"{text} {error}"
        rows = []
    yield Section("What it expects", text, [partial(successors, model), *rows])


def cluster_tree(
    model: Model, axes: Axes | None = None, *, groups: Mapping[str, str] | None = None
) -> Axes:
    """Draws Ward's tree of the mean state after each of the 60 commonest symbols.

    Args:
        model: A network that was trained on words or text.
        groups: A group for each symbol, by which it is marked. By default: vowel or consonant.
        axes: The Matplotlib axes to draw on. By default it makes a new figure.

    Returns:
        The axes.

    >>> model = elman.train(["b a", "d o"], hidden=4, epochs=2)
    >>> axes = elman.figures.cluster_tree(model)
    >>> sorted(label.get_text() for label in axes.get_yticklabels())
    ['a', 'b', 'd', 'o']
    """
    return _tree(_SymbolStates.of(_of_symbols(model, "cluster_tree"), groups), axes)


def components(
    model: Model, axes: Axes | None = None, *, groups: Mapping[str, str] | None = None
) -> Axes:
    """Draws the mean states of `cluster_tree` on their first two principal components.

    Args:
        model: A network that was trained on words or text.
        groups: A group for each symbol, by which it is marked. By default: vowel or consonant.
        axes: The Matplotlib axes to draw on. By default it makes a new figure.

    Returns:
        The axes.

    >>> model = elman.train(["b a", "d o"], hidden=4, epochs=2)
    >>> axes = elman.figures.components(model, groups={"b": "lips", "d": "tongue"})
    >>> axes.get_ylabel().startswith("Component 2")
    True
    """
    return _components(_SymbolStates.of(_of_symbols(model, "components"), groups), axes)


@figure_function
def successors(model: Model, axes: Axes | None = None) -> Axes:
    """Draws the mean probability of each next symbol after each symbol.

    The mean is over the training words or, for a model of text, over its own samples.

    Args:
        model: A model of words or text. The boundary and its 48 commonest symbols are drawn.
        axes: The Matplotlib axes to draw on. By default it makes a new figure.

    Returns:
        The axes.

    >>> model = elman.train(["b a", "d o"], hidden=4, epochs=2)
    >>> elman.figures.successors(model).images[0].get_array().shape
    (5, 5)
    """
    model = _of_symbols(model, "successors")
    chosen = [END, *_commonest(model, _MOST_SUCCESSORS)]
    words = model.shown_words
    # The same number of contexts for each symbol, so that rare ones are measured too.
    random = np.random.default_rng(0)
    seen = words.stream[:-1]
    places = np.concatenate(
        [random.permutation(np.flatnonzero(seen == n))[: _CONTEXTS // len(chosen)] for n in chosen]
    )
    owners = np.searchsorted(words.starts, places, side="right") - 1
    prefixes = words.take(owners, places - words.starts[owners] + 1)
    predicted = np.exp(model._mixture.next_log_chances(prefixes))[:, chosen]
    if not np.isfinite(predicted).all():
        raise ElmanError("The network overflows, so what it expects cannot be drawn.")
    chances = means_by(seen[places], predicted)[chosen]
    side = 0.135 * max(24, len(chosen))
    axes = axes or new_axes(side + 0.8, side + 1.8)
    labels = [model.symbols[n] for n in chosen]
    image = axes.imshow(chances, cmap="Blues", norm=PowerNorm(0.5, vmin=0), interpolation="none")
    above = axes.inset_axes((0.1, 1.02, 0.8, 0.025))  # beside it, it would narrow the columns
    axes.figure.colorbar(
        image, cax=above, label="Probability", location="top", ticks=MaxNLocator(4)
    )
    axes.set_yticks(range(len(labels)), list(map(visible, labels)), fontsize=SMALL_FONT)
    axes.set(xlabel="The next symbol", ylabel="The symbol just read")
    label_columns(axes, range(len(labels)), labels)
    return axes


def surprisal(model: Model, words: Any = None, axes: Axes | None = None) -> Axes:
    """Draws a bar for how unexpected each symbol of each word is, and its end, in bits.

    Args:
        model: A model of words or text.
        words: What `model.score` takes. By default they are a few of the training words, or
            a model of text's own samples.
        axes: The Matplotlib axes to draw on. By default it makes a new figure.

    Returns:
        The axes.

    >>> model = elman.train(["b a", "d o"], hidden=4, epochs=2)
    >>> axes = elman.figures.surprisal(model, ["b o"])
    >>> [label.get_text() for label in axes.get_xticklabels()]
    ['b', 'o', '#']
    """
    return _surprisal(_Bars.of(_of_symbols(model, "surprisal"), words), axes)


@figure_function
def _surprisal(bars: _Bars, axes: Axes | None) -> Axes:
    places = np.arange(len(bars.bits)) + bars.word
    axes = axes or new_axes(min(14, max(5.6, 0.17 * len(places))), 3.2)
    axes.bar(places, bars.bits, color=[COLOURS[number % len(COLOURS)] for number in bars.word])
    axes.set(ylabel="Surprisal, in bits", xlabel="Each symbol in turn")
    axes.margins(x=0.02)
    label_columns(axes, places, bars.labels, size=9)
    return axes


@figure_function
def _tree(states: _SymbolStates, axes: Axes | None) -> Axes:
    axes = axes or new_axes(5.6, 1 + 0.18 * max(12, len(states.symbols)))
    draw_tree(axes, states.means, states.symbols, states.groups)
    return axes


@figure_function
def _components(states: _SymbolStates, axes: Axes | None) -> Axes:
    axes = axes or new_axes(5.6, 5)
    plane = Plane.of(states.means)
    groups = states.groups
    looks = looks_of(groups)
    marks = {}
    points = plane.project(states.means)
    colours = []
    for symbol, point in zip(states.symbols, points, strict=True):
        colour, marker = looks.get(groups.get(symbol, ""), ("0.3", "."))
        (marks[groups.get(symbol)],) = axes.plot(*point, marker, color=colour, markersize=4)
        colours.append(colour)
    named = [group for group in looks if group in marks]
    add_legend(
        axes,
        [marks[group] for group in named],
        named,
        loc="lower left",
        bbox_to_anchor=(0, 1),
        ncols=3,
    )
    label_points(on_plane(axes, plane), points, states.symbols, colours)
    return axes


def _separation(states: _SymbolStates) -> str:
    """A sentence on whether vowels and consonants fall apart, if the symbols have both."""
    groups = states.groups
    known = [n for n, symbol in enumerate(states.symbols) if symbol in groups]
    is_vowel = np.array([groups[states.symbols[n]] == "vowel" for n in known])
    if is_vowel.all() or not is_vowel.any():
        return ""
    side = np.isin(known, list(branches(states.means)[-2]))
    strays = min(np.flatnonzero(side == is_vowel), np.flatnonzero(side != is_vowel), key=len)
    alike = np.sum(is_vowel[nearest_neighbours(states.means[known])] == is_vowel)
    verdict = "Vowels and consonants separate: the tree's first split is between them"
    if len(strays) > len(known) / 10:
        verdict = "The tree's first split is not between vowels and consonants"
    elif len(strays):
        verdict += f", except for {', '.join(states.symbols[known[n]] for n in strays)}"
    return (
        f"{verdict}. Of {len(known)} symbols, {alike} have a nearest neighbour of their own kind. "
        f"The vowels are {' '.join(s for s in states.symbols if groups.get(s) == 'vowel')}."
    )


def _of_symbols(model: Model, picture: str) -> SymbolModel:
    if not isinstance(model, SymbolModel):
        raise ElmanError(
            f"`{picture}` needs a model of words or text, and this one is of {model.kind}."
        )
    return model


def _commonest(model: SymbolModel, most: int) -> list[int]:
    """The numbers of the commonest symbols that the excerpt has, in the inventory's order."""
    found = np.setdiff1d(model.excerpt().rows[SEEN], [END])
    return sorted(found[np.argsort(-model.frequencies[found], kind="stable")[:most]].tolist())
