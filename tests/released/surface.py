"""The public surface as a set of one-line facts: names, keywords, flags and output columns."""

import inspect
import json
import warnings
from contextlib import chdir

import click
import pandas as pd
from click.testing import CliRunner

import elman

try:
    from elman._cli.commands import _elman
except ImportError:  # in the release itself
    from elman._cli import _elman
from released.runs import INPUTS, LINES, SERIES, WORDS

COMMANDS = [
    "score words.model rated.csv",
    "score words.model rated.csv --per-symbol",
    "score text.model lines.txt",
    "eval words.model rated.csv --ratings rating --by group --negatives edit --successors",
    "eval words.model words.model2 rated.csv --negatives random --show curve",
    "eval words.model rated.csv --negatives random --show lengths",
    "eval series.model series.csv --steps 2 --period 3",
    "eval series.model series.csv --show steps",
    "predict words.model p",
    "forecast series.model series.csv",
    "states words.model rated.csv",
    "states series.model series.csv",
    "sweep rated.csv -o study --hidden 2 --epochs 1 --folds 2 --test rated.csv --ratings rating",
]
JSON_ONLY = [
    "train rated.csv -o trained --hidden 2 --epochs 1",
    "sample words.model",
    "check elman --observe Y --cell hidden[1,0,0] --gradients",
    "networks",
    "explain",
]


def facts(folder):
    with chdir(folder), warnings.catch_warnings(action="ignore"):
        models = _models()
        return {*_python(models), *_flags(), *_outputs(), *_results(models)}


def _models():
    small = {"hidden": 2, "epochs": 1}
    models = {
        "words": elman.train(WORDS, ensemble=2, mix=0.5, **small),
        "text": elman.train(LINES, kind="text", **small),
        "series": elman.train(SERIES, kind="series", **small),
        "vectors": elman.train(INPUTS, targets=[n % 2 for n in range(len(INPUTS))], **small),
    }
    for kind, model in models.items():
        model.save(f"{kind}.model")
    models["words"].save("words.model2")
    rated = {"word": WORDS[:20], "rating": range(20, 0, -1), "group": ["a", "b"] * 10}
    pd.DataFrame(rated).to_csv("rated.csv", index=False)
    SERIES.to_csv("series.csv", index=False)
    pd.Series(LINES[:3]).to_csv("lines.txt", index=False, header=False)
    return models


def _python(models):
    owners = {"elman": elman, "classics": elman.classics, "figures": elman.figures}
    for owner, module in owners.items():
        for name in module.__all__:
            yield from _described(f"{owner}.{name}", getattr(module, name))
    instances = {
        **{f"{kind} model": model for kind, model in models.items()},
        "Network": elman.Network.load("elman"),
        "Finding": elman.Network("let").audit()[0],
        "Tour": elman.explain(),
        "Replication": elman.replicate("letters", seeds=1),
    }
    for owner, instance in instances.items():
        for name in (name for name in dir(instance) if not name.startswith("_")):
            yield from _described(f"{owner}.{name}", getattr(type(instance), name, None))
    yield from (f"Model.{name}" for name in dir(elman.Model) if not name.startswith("_"))
    for error in (elman.ElmanError, elman.Diverged, elman.Interrupted):
        yield from (f"{error.__name__} is a {base.__name__}" for base in error.__mro__[1:-1])


def _described(name, value):
    yield name
    if not (inspect.isroutine(value) or value is elman.Network):
        return
    for position, parameter in enumerate(inspect.signature(value).parameters.values()):
        if parameter.name == "self":
            continue
        if parameter.kind is parameter.POSITIONAL_OR_KEYWORD:
            yield f"{name} takes {parameter.name} at position {position}"
        if parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
            yield f"{name} takes {parameter.name}="
            if parameter.default is not parameter.empty:
                yield f"{name} has the default {parameter.name}={parameter.default!r}"


def _flags():
    for name, command in _elman.commands.items():
        for position, parameter in enumerate(command.params):
            if isinstance(parameter, click.Argument):
                yield f"elman {name} has argument {position}, of {parameter.nargs} values"
                continue
            for flag in (*parameter.opts, *parameter.secondary_opts):
                yield f"elman {name} {flag}" + ("" if parameter.is_flag else " VALUE")
                if parameter.multiple:
                    yield f"elman {name} {flag} can be repeated"


def _outputs():
    def printed(line):
        result = CliRunner().invoke(_elman, line.split(), catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.stdout

    for line in COMMANDS:
        headings = printed(line).partition("\n")[0].replace(",", "\t").split("\t")
        yield from (f"{line}: column {n} is {heading}" for n, heading in enumerate(headings))
    for line in (*COMMANDS, *JSON_ONLY):
        yield from _keys(f"{line} --json: ", json.loads(printed(f"{line} --json")))


def _results(models):
    words, series, vectors = models["words"], models["series"], models["vectors"]
    results = {
        "score": words.score(WORDS[:2]),
        "predict": words.predict(),
        "evaluate": words.evaluate(WORDS[:5], ratings=range(5), negatives="edit"),
        "series.forecast": series.forecast(SERIES),
        "series.evaluate": series.evaluate(SERIES),
        "vectors.evaluate": vectors.evaluate(INPUTS, [0] * len(INPUTS)),
        "vectors.states": vectors.states(INPUTS),
        **{f"{kind}.settings": model.settings for kind, model in models.items()},
        **{f"{kind}.history": model.history for kind, model in models.items()},
        **{f"{kind}.weights": model.weights for kind, model in models.items()},
    }
    for name, result in results.items():
        if isinstance(result, pd.DataFrame):
            result = {**dict.fromkeys(result.columns), "attrs": result.attrs}
        yield from _keys(f"{name} gives ", result)


def _keys(path, value):
    if isinstance(value, list) and value:
        yield from _keys(path, value[0])
    elif isinstance(value, dict):
        for key, item in value.items():
            yield f"{path}{key}"
            yield from _keys(f"{path}{key}.", item)
