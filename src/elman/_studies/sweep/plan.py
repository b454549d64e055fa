"""Which trials a sweep has, and what makes two of them the same."""

import hashlib
import json
import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from math import prod
from pathlib import Path
from typing import Any

import numpy as np

from elman._common.checks import whole_number
from elman._common.errors import ElmanError, warn
from elman._common.files import Snapshot, read_bytes
from elman._common.missing import is_no_value
from elman._compiler.network.bundled import bundled_networks
from elman._compiler.network.network import Network
from elman._kinds.base.model import Model
from elman._kinds.load import load
from elman._kinds.registry import KINDS, OPTIONS
from elman._studies.sweep.arrays import PER_SEQUENCE, named_values

MAX_TRIALS = 1_000_000
PAIRED = ("test", "rated")  # there may be one for each data file
REPEATS = ("fold", "seed")
_FILES = ("data", *PAIRED, *(name for name, option in OPTIONS.items() if option.value.is_file))
_FILE_NAME = re.compile(r"\w\.(txt|csv|tsv|xlsx|dict)$")
_SHARE_OF_FILES = 0.25  # a list of words has fewer that happen to name a file
_AS_WORDS = 'pass them in a dict, as in {"name": words}'
_OPENERS: dict[str, Callable[[Any], object]] = {"network": Network.load, "start_from": load}
_BASELINES = [name for kind in KINDS.values() for name in kind.baselines]
_Named = list[tuple[str | None, Any]]  # values, each with its name if a dict gives one
_NAMES = {
    "data": ("english",),
    "dictionary": ("english",),
    "features": ("ipa",),
    "network": (*bundled_networks(), *_BASELINES),
}


@dataclass(frozen=True)
class Choice:
    """One value of one option."""

    value: Any
    label: Any  # for the table
    key: str  # equal for equal values, in any process and release


@dataclass(frozen=True)
class Trial:
    picks: Mapping[str, int]  # for each option, the position of its value
    key: str


class Plan:
    """Every combination of the options' values. A list holds several values, and a tuple is one."""

    def __init__(self, data: object, options: Mapping[str, Any]) -> None:
        sets = _data_sets(data)
        self.choices = {"data": [_choice("data", value, name) for name, value in sets]}
        self._paired = [name for name in PAIRED if name in options]
        for name, given in options.items():
            several = isinstance(given, list | range)
            named: _Named = [(None, value) for value in (given if several else [given])]
            if name in PER_SEQUENCE:
                named = self._for_sets(name, given, sets)
            if not named:
                raise ElmanError(f"`{name}=` has no value.")
            if name in PAIRED and len(named) not in (1, len(sets)):
                raise ElmanError(
                    f"Give `{name}=` one file, or one for each of the {len(sets)} data files."
                )
            self.choices[name] = [_choice(name, value, label) for label, value in named]
        self._crossed = {n: values for n, values in self.choices.items() if n not in self._paired}
        first = dict.fromkeys(self._crossed, 0)
        for name, choices in self._crossed.items():
            if name == "data" and set(self._paired) & set(PER_SEQUENCE):
                keys = {self._trial({**first, name: n}).key for n in range(len(choices))}
            else:
                keys = {choice.key for choice in choices}
            if len(keys) < len(choices):
                raise ElmanError(f"`{name}=` has the same value twice.")
        if len(self) > MAX_TRIALS:
            raise ElmanError(f"That makes {len(self):,} trials, and the limit is {MAX_TRIALS:,}.")

    def __len__(self) -> int:
        return prod(map(len, self._crossed.values()))

    def __iter__(self) -> Iterator[Trial]:
        for positions in product(*(range(len(values)) for values in self._crossed.values())):
            yield self._trial(dict(zip(self._crossed, positions, strict=True)))

    def samples(self) -> Iterator[Trial]:
        """A few trials that between them have every value but the seeds and the folds."""
        first = dict.fromkeys(self._crossed, 0)
        yield self._trial(first)
        for name in (name for name in self._crossed if name not in REPEATS):
            yield from (self._trial({**first, name: n}) for n in range(1, len(self._crossed[name])))

    def labels(self, trial: Trial) -> dict[str, Any]:
        """The columns that tell a trial from the others."""
        varied = (n for n, values in self._crossed.items() if len(values) > 1 or n in REPEATS)
        return {name: self.choices[name][trial.picks[name]].label for name in varied}

    @property
    def values(self) -> dict[str, list[Any]]:
        return {name: [choice.value for choice in values] for name, values in self.choices.items()}

    @property
    def record(self) -> dict[str, dict[str, Any]]:
        """For each option, its values' labels by key."""
        return {name: {c.key: c.label for c in values} for name, values in self.choices.items()}

    def _for_sets(self, option: str, given: Any, sets: _Named) -> _Named:
        """The values of an option like `targets`. A dict by data set pairs one with each."""
        named = named_values(given, sets[0][1])
        names = [name for name, _ in sets]
        if not (isinstance(given, Mapping) and all(names)):
            return named
        if set(names) != (by_name := dict(named)).keys():
            raise ElmanError(f"`{option}=` must have the same names as the data.")
        self._paired.append(option)
        return [(name, by_name[name]) for name in names]

    def _trial(self, picks: dict[str, int]) -> Trial:
        paired = {n: picks["data"] % len(self.choices[n]) for n in self._paired}
        picks = {**picks, **paired}
        keys = {name: self.choices[name][position].key for name, position in picks.items()}
        return Trial(picks, _digest(json.dumps(keys, sort_keys=True).encode()))


def seeds_of(seeds: object, seed: object) -> object:
    if seeds is not None and seed is not None:
        raise ElmanError("Give `seeds=` for how many, or `seed=` for which ones, but not both.")
    if seed is not None or isinstance(seeds, list | range):
        return seeds if seed is None else seed
    return range(whole_number("seeds", 1 if seeds is None else seeds, most=MAX_TRIALS))


def _data_sets(data: Any) -> _Named:
    """Each data set, with its name if a dict gives one. A list is of files or else of words."""
    if isinstance(data, Mapping) and data:
        return [(str(name), value) for name, value in data.items()]
    is_list = isinstance(data, list | tuple) or getattr(data, "ndim", None) == 1
    return [(None, item) for item in (data if is_list and _lists_files(list(data)) else [data])]


def _lists_files(items: list[Any]) -> bool:
    """Whether a list names files rather than words. Raises if it could well be either."""
    if any(isinstance(item, os.PathLike) for item in items):
        return True
    names = [item for item in items if isinstance(item, str)]
    found = {name for name in names if name in _NAMES["data"] or os.path.isfile(name)}
    if not (missing := [name for name in names if name not in found]):
        return bool(names) and (len(names) == len(items) or any(map(_FILE_NAME.search, names)))
    # Dots also divide syllables, so an unknown extension counts only if every name has it.
    extensions = {Path(name).suffix for name in names}
    if (
        any(map(_FILE_NAME.search, names))
        or any(Path(name).stem != name for name in found)
        or len(found) >= _SHARE_OF_FILES * len(names)
        or (len(extensions) == 1 and extensions.pop()[1:].isalpha())
    ):
        raise ElmanError(
            f"The data looks like a list of files, but there is no file `{missing[0][:200]}`. "
            f"Correct that name. If these are words, {_AS_WORDS}."
        )
    if files := found - set(_NAMES["data"]):
        warn(
            f"The data is taken as a list of words, though `{min(files)}` is also a file. "
            f"To confirm that, {_AS_WORDS}."
        )
    return False


def _choice(option: str, value: Any, label: str | None = None) -> Choice:
    is_named = isinstance(value, str) and value in _NAMES.get(option, ())
    if option in _FILES and isinstance(value, str | os.PathLike) and not is_named:
        # Files are read once, here, since a worker may not share this disk.
        label = label or os.fspath(value)
        if option in _OPENERS:
            value = _OPENERS[option](value)
        else:
            content = read_bytes(Path(value))
            return Choice(Snapshot(os.fspath(value), content), label, _digest(content))
    if option == "fold" and isinstance(value, str) and value.partition("/")[0].isdecimal():
        return Choice(value, int(value.partition("/")[0]), json.dumps(value))
    text = json.dumps(_plain(value), sort_keys=True, ensure_ascii=False)
    key = text if len(text) <= 60 else _digest(text.encode(errors="surrogatepass"))
    return Choice(value, label or _label(value, key), key)


def _label(value: Any, key: str) -> Any:
    """A value as the command would spell it or, if it could not, its key."""
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, Mapping) and all(isinstance(n, int) for n in value.values()):
        return " ".join(f"{axis}={size}" for axis, size in value.items())
    if isinstance(value, tuple) and all(isinstance(item, str | int | float) for item in value):
        return ",".join(map(str, value))
    return value if isinstance(value, str | int | float | None) else key.strip('"')


def _plain(value: Any) -> Any:
    """A value as plain JSON data, in which 1 and 1.0 are alike."""
    match value:
        case float() | np.floating() if float(value).is_integer():
            return int(value)
        case str() | int() | float() | None:
            return value
        case np.ma.MaskedArray():  # whose bytes do not show the mask
            return _plain(value.tolist())
        case _ if is_no_value(value):
            return None
        case np.generic():
            return value.item()
        case Network():
            return _digest(json.dumps([value.with_parts, _plain(value.weights)]).encode())
        case Model():
            return _digest(value.as_bytes())
        case Mapping():
            return {str(name): _plain(item) for name, item in value.items()}
        case _ if hasattr(value, "to_csv"):
            return value.to_csv()
        case np.ndarray() if value.dtype != object:
            return _digest(repr((value.dtype.str, value.shape)).encode() + value.tobytes())
        case Sequence() | np.ndarray():
            return list(map(_plain, value))
    raise ElmanError(
        f"A sweep cannot keep track of a {type(value).__name__}. Pass a list or a path."
    )


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:20]
