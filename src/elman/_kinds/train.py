"""`elman.train`. The command's help loads this module, so it imports only the options."""

from __future__ import annotations

import inspect
import textwrap
from typing import TYPE_CHECKING, Any, Literal, TypeVar, Unpack, overload

from elman._kinds.registry import OPTIONS

if TYPE_CHECKING:
    from elman._kinds.base.model import Model
    from elman._kinds.mapping import MappingOptions
    from elman._kinds.mapping.model import MappingModel
    from elman._kinds.series import SeriesOptions
    from elman._kinds.series.model import SeriesModel
    from elman._kinds.text import TextOptions
    from elman._kinds.text.model import TextModel
    from elman._kinds.vectors import VectorOptions
    from elman._kinds.vectors.model import VectorModel
    from elman._kinds.words import WordOptions
    from elman._kinds.words.model import WordModel

_Model = TypeVar("_Model", bound="Model")


# These tell editors and type checkers the keywords of each kind, and the methods of its model.
@overload
def train(data: Any, *, start_from: _Model, **options: Any) -> _Model: ...
@overload
def train(
    data: Any, *, kind: Literal["words"] | None = None, **options: Unpack[WordOptions]
) -> WordModel: ...
@overload
def train(data: Any, *, kind: Literal["text"], **options: Unpack[TextOptions]) -> TextModel: ...
@overload
def train(
    data: Any, *, kind: Literal["series"], **options: Unpack[SeriesOptions]
) -> SeriesModel: ...
@overload
def train(
    data: Any, *, kind: Literal["vectors"] | None = None, **options: Unpack[VectorOptions]
) -> VectorModel: ...
@overload
def train(
    data: Any, *, kind: Literal["mapping"] | None = None, **options: Unpack[MappingOptions]
) -> MappingModel: ...


def train(data: Any, **options: Any) -> Model:
    """Trains a recurrent network on words, pairs of words, running text, numeric series or arrays.

    Only `data` is needed. Sizes, epochs and rates are chosen to suit it, and if there is enough,
    some is held out to choose the best epoch. To train on a loss of your own, use `Trainer`.

    Args:
        data: What to learn, which depends on `kind`.
            "words", the default: a list of words, a DataFrame, a path, or "english" for the
            bundled lexicon. A word is a string such as "b o l a", or a list of symbols.
            "text": a list of lines, or a path.
            "series": a DataFrame, a path, or an array as [step] or [step, column].
            "mapping": a DataFrame or a path, with the columns `source=` and `target=` or `label=`.
            Or else a list of words, and `targets=` with a word for each. Those options imply it.
            "vectors", which `targets=` implies for numbers: a list or an array of sequences, each
            [step] or [step, feature]. A sequence has one target, or one for each step.
        options: The keywords, which `help(elman.train)` lists by topic. They are those of the
            command `elman train`, with `_` for `-`. Begin with `network` (such as "elman", "gru"
            or "lstm"), `hidden`, `epochs` and `seed`. One that would do nothing is an error.

    Returns:
        A `Model`, whose `settings` show what was chosen. Ask `help` of it for its methods.

    Raises:
        Diverged: Training blew up. The exception's `model` is the best so far.
        Interrupted: Ctrl-C was pressed. This has the `model` too.

    A model of words or text can score, predict and sample:

    >>> model = elman.train(["b a", "d o"], hidden=4, epochs=2)
    >>> list(model.score(["b o", "d a"]).columns)
    ['word', 'log_prob', 'bits_per_symbol']
    >>> model.save("tiny.safetensors")

    A model of a mapping turns one word into another:

    >>> model = elman.train(["ba", "do"], targets=["bad", "dod"], hidden=16, epochs=2)
    >>> list(model.predict(["bo"]).columns)
    ['source', 'prediction', 'log_prob']

    A model of series can forecast:

    >>> wave = np.sin(np.arange(80) / 3)
    >>> len(elman.train(wave, kind="series", epochs=1).forecast(wave, steps=3))
    3

    A model of vectors predicts numbers or classes:

    >>> inputs = np.random.default_rng(0).normal(size=(8, 5, 2))  # [sequence, step, feature]
    >>> model = elman.train(inputs, targets=inputs.sum(axis=2), hidden=4, epochs=2)
    >>> model.predict(inputs).shape
    (8, 5)
    """
    from elman._kinds.run import Run

    return Run(data, options).train()


def _signature() -> inspect.Signature:
    """Every keyword, for `help` and for notebooks. Annotations would fill pages, so it has none."""
    keywords = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=option.default)
        for name, option in OPTIONS.items()
    ]
    data = inspect.Parameter("data", inspect.Parameter.POSITIONAL_OR_KEYWORD)
    return inspect.Signature([data, *keywords], return_annotation="Model")


def _keywords_by_topic() -> str:
    """The end of the docstring: each keyword's help, any choices, and any default."""
    topics: dict[str, list[str]] = {}
    for name, option in OPTIONS.items():
        text = f"{name}: {option.help}"
        if "|" in (forms := option.value.metavar or ""):
            text += f" ({forms})"
        if option.default is not None:
            text += f" Default: {option.default!r}."
        lines = textwrap.wrap(text, 96, initial_indent=" " * 4, subsequent_indent=" " * 8)
        topics.setdefault(option.topic, []).extend(lines)
    return "\n\n".join("\n".join([f"{topic}:", *lines]) for topic, lines in topics.items())


train.__doc__ = f"{inspect.getdoc(train)}\n\nThese are all the keywords.\n\n{_keywords_by_topic()}"
vars(train)["__signature__"] = _signature()
vars(train)["declared_options"] = OPTIONS  # from which the command makes its flags
