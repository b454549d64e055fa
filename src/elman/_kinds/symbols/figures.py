"""Pictures of what a model does: how it learned, what it expects, and how far back it looks."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from matplotlib.ticker import FormatStrFormatter, MaxNLocator, NullFormatter

from elman._common.plots import COLOURS, add_legend, figure_function, new_axes, visible
from elman._kinds.base import inspection
from elman._kinds.base.clusters import means_by
from elman._kinds.base.model import Model
from elman._kinds.symbols.inventory import END, Encoded
from elman._kinds.symbols.model import of_symbols

_MOST_SYMBOLS, _CONTEXTS = 48, 3_000


@figure_function
def learning_curve(model: Model, axes: Axes | None = None) -> Axes:
    """The training and held-out loss of each network, with a dot at the epoch that was kept."""
    unit, axes = (
        model._contents.require_task("have learned").form.loss_unit,
        axes or new_axes(5.6, 3.8),
    )
    lines = {}
    for member in model._contents.members:
        epochs = [record["epoch"] for record in member.history]
        for label, key, style in (
            ("training", "train_loss", "C0--"),
            ("held out", "valid_loss", "C1-"),
        ):
            if None not in (losses := [record[key] for record in member.history]) and losses:
                kept: dict[str, Any] = {
                    "marker": "o",
                    "markevery": [member.best_epoch - 1],
                    "markersize": 5,
                }
                (lines[label],) = axes.plot(epochs, losses, style, **kept)
    add_legend(axes, list(lines.values()), list(lines))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set(xlabel="Epoch", ylabel=f"Loss, in {unit}")
    return axes


@figure_function
def successors(model: Model, axes: Axes | None = None) -> Axes:
    """The mean probability of each next symbol after each symbol, over training's contexts."""
    model = of_symbols(model, "successors")
    chosen, words = [END, *inspection.commonest(model, _MOST_SYMBOLS)], model._contents.words
    # The same number of contexts for each symbol, so that rare ones are measured too.
    random, seen = np.random.default_rng(0), words.stream[:-1]
    places = np.concatenate(
        [random.permutation(np.flatnonzero(seen == n))[: _CONTEXTS // len(chosen)] for n in chosen]
    )
    owners = np.searchsorted(words.starts, places, side="right") - 1
    prefixes: Encoded = words.take(owners, places - words.starts[owners] + 1)
    chances = means_by(seen[places], np.exp(model._mixture.next_log_chances(prefixes))[:, chosen])[
        chosen
    ]
    side = 2 + 0.115 * max(20, len(chosen))
    axes, labels = axes or new_axes(side + 0.8, side), [visible(model.symbols[n]) for n in chosen]
    image = axes.imshow(chances, cmap="Blues", norm=PowerNorm(0.5, vmin=0), interpolation="none")
    axes.figure.colorbar(image, ax=axes, label="Probability", shrink=0.6)
    axes.set_xticks(
        range(len(labels)), labels, fontsize=7, rotation=90 * (max(map(len, labels)) > 1)
    )
    axes.set_yticks(range(len(labels)), labels, fontsize=7)
    axes.set(xlabel="The next symbol", ylabel="The symbol just read")
    return axes


@figure_function
def surprisal(model: Model, words: Any = None, axes: Axes | None = None) -> Axes:
    """How unexpected each symbol of each word is, and its end."""
    model = of_symbols(model, "surprisal")
    encoded, symbols = inspection.example_words(model, words), model.symbols
    bits = model._mixture.surprisal(encoded)["model"] / np.log(2)
    word = np.repeat(np.arange(len(encoded)), encoded.lengths)
    places, axes = (
        np.arange(len(bits)) + word,
        axes or new_axes(min(14, max(5.6, 0.24 * len(bits))), 3.8),
    )
    axes.bar(places, bits, color=[COLOURS[number % len(COLOURS)] for number in word])
    labels = [visible(symbols[number]) for number in encoded.stream[1:]]
    axes.set_xticks(places, labels, fontsize=8, rotation=90 * (max(map(len, labels)) > 2))
    axes.set(ylabel="Surprisal, in bits", xlabel="Each symbol in turn, and then the end")
    return axes


@figure_function
def gradient_fade(model: Model, axes: Axes | None = None) -> Axes:
    """How much an earlier input moves the state, beside how much the latest does."""
    shares, axes = inspection.gradient_by_distance(model), axes or new_axes(5.6, 3.8)
    axes.plot(np.where(shares > 0, shares, np.nan), "o-", markersize=4)
    axes.set_yscale("log" if (shares > 0).any() else "linear")
    axes.yaxis.set(major_formatter=FormatStrFormatter("%g"), minor_formatter=NullFormatter())
    axes.set_ylim(bottom=min(axes.get_ylim()[0], 0.09))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set(xlabel="Steps back", ylabel="Size of the gradient, relative to 0 steps")
    return axes
