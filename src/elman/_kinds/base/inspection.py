"""What the pictures of a model are drawn from."""

import unicodedata
from dataclasses import dataclass
from typing import Any

import numpy as np

from elman._common.errors import ElmanError
from elman._compiler.graph.compose import connect, rename, rename_axes, template
from elman._compiler.graph.dependencies import prune
from elman._compiler.graph.differentiate import differentiate
from elman._compiler.network.arguments import Arguments
from elman._compiler.network.runner import Runner
from elman._kinds.base.clusters import means_by
from elman._kinds.base.model import Model
from elman._kinds.symbols.inventory import END, Encoded
from elman._kinds.symbols.model import SymbolModel
from elman._kinds.task.task import Task, one_hot
from elman._kinds.task.templates import SEEN
from elman._kinds.vectors.reading import Reals
from elman._training.dataset import Examples

_VOWEL_LETTERS = "aeiouyɑɐɒæɔəɘɛɜɞɚɝɤɨɪɯɵøœɶʉʊʌʏ"
_FADE_SEQUENCES, _FADE_STEPS = 64, 30
_EXAMPLES, _LONGEST_EXAMPLE = 3, 40


@dataclass(frozen=True)
class SymbolStates:
    """The commonest symbols, each with the mean of the states just after it is read."""

    symbols: list[str]
    means: Reals


def states_of(model: Model, examples: Examples) -> Reals:
    model._contents.require_task("look into")
    states = model._states(model._contents.members[0], examples)
    if not np.isfinite(states).all():
        raise ElmanError("The network overflows, so its states cannot be drawn.")
    return states


def commonest(model: SymbolModel, most: int) -> list[int]:
    """Their numbers, in the inventory's order. The boundary is not among them."""
    counts = np.bincount(model._excerpt().rows[SEEN])
    ranked = (n for n in np.argsort(-counts, kind="stable").tolist() if counts[n] and n != END)
    return sorted(list(ranked)[:most])


def symbol_states(model: SymbolModel, most: int) -> SymbolStates:
    examples, chosen, symbols = model._excerpt(), commonest(model, most), model.symbols
    if len(chosen) < 2:
        raise ElmanError("It takes two symbols or more to compare their states.")
    means = means_by(examples.rows[SEEN], states_of(model, examples))
    return SymbolStates([symbols[n] for n in chosen], means[chosen])


def vowels_and_consonants(model: SymbolModel) -> dict[str, str]:
    """Going by the first letter, which serves for IPA, ARPAbet and most Latin spelling."""
    groups = {}
    for symbol in model.symbols[1:]:
        if (letter := unicodedata.normalize("NFD", symbol)[0]).isalpha() and unicodedata.category(
            letter
        ) != "Lm":
            is_vowel = letter in _VOWEL_LETTERS or letter in "AEIOU"
            groups[symbol] = "vowel" if is_vowel else "consonant"
    are_words = model.kind == "text" and model._contents.inventory.is_spaced
    return groups if len(set(groups.values())) == 2 and not are_words else {}


def example_words(model: SymbolModel, words: Any) -> Encoded:
    """The given ones, or else a few of training's that are of a usual length."""
    if words is not None:
        return model._encoded(model._reader.of_words(words, model._reading({})))
    known = model._contents.words
    usual = np.flatnonzero(np.abs(known.lengths - np.median(known.lengths)) <= 1)
    usual = usual if len(usual) else np.arange(len(known))
    chosen = np.unique(usual[np.linspace(0, len(usual) - 1, _EXAMPLES + 2).astype(int)[1:-1]])
    return known.take(chosen, np.minimum(known.lengths[chosen], _LONGEST_EXAMPLE))


def gradient_by_distance(model: Model) -> Reals:
    """How much the input d steps back moves the state, as a share of what the latest does.

    It is the norm of the gradient of a random mix of the last step's units, as a geometric mean
    over some long training sequences.
    """
    task, examples = model._contents.require_task("look into"), model._excerpt()
    longest = np.argsort(-examples.lengths, kind="stable")[:_FADE_SEQUENCES]
    steps = min(_FADE_STEPS, int(np.median(examples.lengths[longest])))
    spans = zip(examples.starts[longest], examples.lengths[longest], strict=True)
    starts = np.concatenate([a + np.arange(0, n - steps + 1, 3) for a, n in spans])[
        :_FADE_SEQUENCES
    ]
    places = starts + np.arange(steps)[:, None]
    if task.form.has_symbols:
        inputs = examples.rows[SEEN][places][..., None] == np.arange(task.form.targets)
    else:
        inputs = examples.rows["X"][places]
    program, runner = task.forward, task.once("fade", lambda: _input_gradient(task))
    units = [task.sizes[axis] for axis in program.tensors[task.top].axes[2:]]
    arrays = {
        **model._contents.members[0].weights,
        **task.constants,
        one_hot(program): inputs,
        "fade.mix": np.random.default_rng(0).normal(size=(len(starts), *units)),
    }
    sizes = {**task.sizes, str(program.time): steps, str(program.batch): len(starts)}
    arguments = Arguments(arrays, np.dtype(np.float64), sizes, np.full(len(starts), steps), False)
    norms = np.linalg.norm(runner("native", arguments)["gradient"], axis=2)[::-1]
    with np.errstate(all="ignore"):
        means = np.exp(np.log(norms).mean(axis=1))
        return np.asarray(means / means[0])


def _input_gradient(task: Task) -> Runner:
    forward, seen = task.forward, one_hot(task.forward)
    axes = {f"a{n}": axis for n, axis in enumerate(forward.tensors[task.top].axes)}
    time, *others = axes
    slots, indices = ", ".join(others), ", ".join(f"i{n}" for n in range(len(others)))
    source = "axis a0: time; axis a1: batch;" + "".join(f"axis {axis};" for axis in others[1:])
    source += f"""
        input Y[{time}, {slots}]; input mix[{slots}];
        let total = sum[{indices}](mix[{indices}] * Y[{time} - 1, {indices}]);
    """
    probe = rename(
        rename_axes(template(source), axes), lambda n: task.top if n == "Y" else f"fade.{n}"
    )
    derived = differentiate(connect(forward, probe), task.sizes, "fade.total", [seen])
    program = prune(derived.program, task.sizes, derived.gradients.values())
    return Runner(program, {"gradient": derived.gradients[seen]}, task.sizes, np.dtype(np.float64))
