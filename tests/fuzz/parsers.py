"""Damaged input for each parser. Whatever it is, the answer is a result or an `ElmanError`.

A parser has a `mutated`, which draws a text, and a `use`, which reads it and uses what it read.
"""

import json
import re
import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, reduce
from operator import getitem
from pathlib import Path

import numpy as np
import safetensors
import safetensors.numpy

import elman
from elman._common.archive import checksum
from support import random_arrays

MODELS = Path(__file__).parent.parent / "formats" / "1"

NOTATION_FRAGMENTS = [
    *"[](){},;=+-*/<.:\n\0é",
    *["t", "b", "h", "k", "time", "batch", "unit", "hidden", "X", "R", "sum", "max", "if", "else"],
    *["let ", "mixes batch ", " in 0..", " - 1", " + 1", "transposed"],
    *["-1", "0", "1e999", "9" * 30],
    *["~", "^", "..", "fn ", "use ", " as ", "gru", '"', "pi", "softmax", "logsumexp", "normal"],
    *["categorical", "log_likelihood", "log_prior", "loss"],
]
EXAMPLES = re.findall(
    r"(?s)```rnn\n(.*?)```", (Path(__file__).parents[2] / "docs/notation.md").read_text("utf-8")
)
TABLE_FRAGMENTS = [
    *"\t,;\n\r\"' #/[].-+:%\0\ufeff\u0301\u0361\u200b\u2028ˈː²٣\udcff",  # the last is a bad byte
    *["NA", "nan", "inf", "-1", "0", "1e308", "1e999", "1e-320", "9" * 30, "9" * 400, "1,5"],
    *["word", "frequency", "year", "month", "0000", "9999", "13", "Q5", "T25:00", "Z", "+01:00"],
]
WORD_TABLES = [
    "k a t\nt a k\na k t a\nk iː\n",
    "word\tfrequency\npata\t12\nt͡ʃaːpi\t3\nˈpa.ta\t1,200\n",
    'A title\nid;spelling;ipa;count\n1;cat;"/kat/";1,5\n2;tack;/tak/;2,5\n3;key;/kiː/;7\n',
    ";;; comment\nCAT  K AE1 T\nCAT(1)  K AH0 T\nTACK  T AE1 K\n",
]
TIMES = [
    "{year}",
    "2020-{n:02}",
    "2020-03-{n:02}",
    "{n}.01.{year}",
    "{year}Q1",
    "Jan {year}",
    "2020-03-01T{n:02}:00:00",
]
SERIES_TABLES = [
    *(
        "date,x\n" + "".join(f"{time.format(n=n, year=2000 + n)},{n % 3}.5\n" for n in range(1, 9))
        for time in TIMES
    ),
    "year;shop;x\n" + "".join(f"{2000 + n};{shop};{n},5\n" for shop in "ab" for n in range(5)),
    "year\tmonth\tx\n" + "".join(f"2020\t{n}\t{n * n}\n" for n in range(1, 9)),
]
HEADER_VALUES = [
    *[None, True, 0, 1, -1, 2, 0.5, 10**9, 10**30, 1e308, float("nan")],
    *["", "x", "words", "series", "step", [], [None], [1, 2], ["x"], [[]], {}, {"x": 1}],
]
ARRAY_CHANGES = {
    "NaN": lambda values: values * np.nan,
    "negative": lambda values: -1 - values.astype(np.result_type(values, np.int8)),
    "zero": np.zeros_like,
    "huge": lambda values: values + np.int64(10**9),
    "empty": lambda values: values[:0],
    "shorter": lambda values: values[1:],
    "flat": np.ravel,
    "nested": lambda values: values[None],
}


@dataclass(frozen=True)
class Parser:
    mutated: Callable
    use: Callable

    def accepts(self, text):
        with tempfile.TemporaryDirectory() as folder:
            try:
                self.use(text, Path(folder))
            except elman.ElmanError:
                return False
        return True


def _mutated(text, fragments, random):
    pieces = re.findall(r"\w+|\W", text)
    for _ in range(random.randint(1, 2)):
        at, fragment = random.randrange(len(pieces)), random.choice(fragments)
        pieces[at] = random.choice(["", fragment, random.choice(pieces), pieces[at] + fragment])
    return "".join(pieces)


def _mutated_notation(random):
    source = random.choice([*elman.Network.bundled().values(), *EXAMPLES])
    return _mutated(re.sub("//.*", "", source), NOTATION_FRAGMENTS, random)


def _use_notation(text, _folder):
    network = elman.Network(text)
    assert all("^" in str(finding) for finding in network.audit())
    assert "<pre>" in network._repr_html_()
    assert "Edges" in network.describe()  # raises if there are errors
    arrays = random_arrays(network, **dict.fromkeys(network.program.axes, 2))
    assert network.run(arrays, backend="reference")


def _written(text, folder):
    path = folder / "table.txt"
    path.write_bytes(text.encode(errors="surrogateescape"))
    return path


def _use_words(text, folder):
    path = _written(text, folder)
    weight = ["row", "token", "log"][len(text) % 3]
    model = elman.train(path, network="kneser-ney", weight=weight)
    model.save(folder / "model")
    model.score(path)
    model.evaluate(path)


def _use_series(text, folder):
    path = _written(text, folder)
    missing = ["refuse", "interpolate"][len(text) % 2]
    model = elman.train(path, kind="series", hidden=2, epochs=0, missing=missing)
    model.save(folder / "model")
    model.forecast(path, steps=2)
    model.evaluate(path)


@cache
def _stored(name):
    """A stored model's header, as JSON, and its arrays."""
    with safetensors.safe_open(MODELS / name, "numpy") as file:
        return file.metadata()["elman"], safetensors.numpy.load_file(MODELS / name)


def _places(value, path=()):
    """The path to each part of a header. One item stands for the rest of its list."""
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(min(1, len(value))):
            yield (*path, key)
            yield from _places(value[key], (*path, key))


def _mutated_model(random):
    """One change to a stored model, as JSON. A change with no `value` removes its place."""
    name = random.choice(sorted(path.name for path in MODELS.glob("*.safetensors")))
    header, arrays = _stored(name)
    if random.random() < 0.2:
        change = {"array": random.choice(sorted(arrays)), "to": random.choice([*ARRAY_CHANGES])}
    else:
        change = {"place": random.choice(list(_places(json.loads(header))))}
        if random.random() < 0.9:
            change["value"] = random.choice(HEADER_VALUES)
    return json.dumps({"model": name, **change})


def _use_model(text, folder):
    change = json.loads(text)
    stored, arrays = _stored(change["model"])
    header, arrays = json.loads(stored), dict(arrays)
    if name := change.get("array"):
        arrays[name] = np.array(ARRAY_CHANGES[change["to"]](arrays[name]), order="C")
    else:
        *path, key = change["place"]
        if "value" in change:
            reduce(getitem, path, header)[key] = change["value"]
        else:
            del reduce(getitem, path, header)[key]
    header.pop("checksum", None)
    metadata = {"elman": json.dumps({**header, "checksum": checksum(header, arrays)})}
    safetensors.numpy.save_file(arrays, folder / "model", metadata)

    model = elman.load(folder / "model")
    for question in _questions(model, folder):
        with suppress(elman.ElmanError):
            question()


def _questions(model, folder):
    yield lambda: (repr(model), model.settings, model.history, model.weights, model.members)
    yield lambda: model.save(folder / "again")
    if model.kind == "series":
        table = {"year": list(range(1, 13)), "x": [1, 2, 4] * 4}
        yield lambda: model.forecast(table, steps=2)
        yield lambda: model.evaluate(table)
    elif model.kind == "vectors":
        yield lambda: model.predict([[3.0, 9]])
        yield lambda: model.evaluate([[3.0, 9]], model.predict([[3.0, 9]]))
    else:
        word = "a dog" if model.kind == "text" else "k iː k"
        yield lambda: model.score(word)
        yield lambda: model.evaluate([word])
        yield model.predict
        yield lambda: model.sample(2, seed=0)


def _mutated_table(tables):
    return lambda random: _mutated(random.choice(tables), TABLE_FRAGMENTS, random)


PARSERS = {
    "notation": Parser(_mutated_notation, _use_notation),
    "word_table": Parser(_mutated_table(WORD_TABLES), _use_words),
    "series_table": Parser(_mutated_table(SERIES_TABLES), _use_series),
    "model_file": Parser(_mutated_model, _use_model),
}
