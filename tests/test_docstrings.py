"""Every public function, class and method says what it takes, and has an example that is true."""

import doctest
import inspect
import pydoc
import re
import tomllib
from pathlib import Path

import numpy as np
import pytest

import elman
from elman._compiler.bridges.stepper import Stepper
from elman._compiler.network.dynamics import FixedPoints
from elman._compiler.views.check import Check
from elman._kinds.registry import MODELS, OPTIONS
from elman._studies.classics.replicate import Replication
from elman._studies.tour.tour import Tour

# Users get these from a call, and never make one.
RESULTS = [
    Check,
    elman.Fits,
    FixedPoints,
    Stepper,
    Replication,
    Tour,
    *(k.model_class() for k in MODELS.values()),
]
NOT_MADE_BY_USERS = [*RESULTS, elman.Model, elman.ElmanError, elman.Diverged, elman.Interrupted]

PROJECT = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text("utf-8"))
INTERNAL = PROJECT["tool"]["elman"]["internal"]
NONE = (None, "None")  # some modules keep their annotations as text


def public_objects():
    """Each name, and what it stands for. A method is named by the class that defines it."""
    found = {name: getattr(elman, name) for name in elman.__all__}
    for module in ("classics", "figures"):
        functions = vars(found.pop(module))
        found |= {f"{module}.{name}": functions[name] for name in functions["__all__"]}
    found |= {result.__name__: result for result in RESULTS}
    for cls in filter(inspect.isclass, list(found.values())):
        for base in (base for base in cls.__mro__ if base.__module__.startswith("elman")):
            internal = INTERNAL.get(base.__name__, "").split()
            for name in vars(base):
                member = getattr(base, name)
                is_method = inspect.isroutine(member) or isinstance(member, property)
                if is_method and not name.startswith("_") and name not in internal:
                    found[f"{base.__name__}.{name}"] = member
    return found


PUBLIC = public_objects()
CALLABLES = [name for name, each in PUBLIC.items() if callable(each)]


def parameters(name):
    if PUBLIC[name] in NOT_MADE_BY_USERS:
        return []
    return [each for each in inspect.signature(PUBLIC[name]).parameters if each != "self"]


def described(docstring):
    """The names that open an entry, as in `seed: Fixes…` or `lengths, seed: As for…`."""
    entries = re.findall(r"^    (\w+(?:, \w+)*):", inspect.cleandoc(docstring), re.MULTILINE)
    return {name for entry in entries for name in entry.split(", ")}


def test_the_whole_interface_is_found():
    assert len(CALLABLES) == 101  # each has an example, which is run below
    assert [name for name, each in PUBLIC.items() if not each.__doc__] == []


def test_the_manual_lists_every_public_name():
    page = (Path(__file__).parents[1] / "docs/reference.md").read_text("utf-8")
    listed = {path.rpartition(".")[2] for path in re.findall(r"(?m)^::: (\S+)", page)}
    assert listed == {*elman.__all__, *(result.__name__ for result in RESULTS), "SymbolModel"}


def test_every_parameter_is_described():
    missing = [
        f"{name}({parameter})"
        for name in CALLABLES
        for parameter in parameters(name)
        if parameter not in described(PUBLIC[name].__doc__)
    ]
    assert missing == []


def test_every_result_is_described():
    functions = {name: each for name, each in PUBLIC.items() if inspect.isroutine(each)}
    giving = [name for name, f in functions.items() if f.__annotations__["return"] not in NONE]
    assert len(giving) > 40
    assert [name for name in giving if "Returns:" not in functions[name].__doc__] == []


@pytest.mark.slow
@pytest.mark.parametrize("name", CALLABLES)
def test_the_example_is_true(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"elman": elman, "np": np}
    if name.endswith("_torch"):
        names["torch"] = pytest.importorskip("torch")
    docstring = PUBLIC[name].__doc__
    test = doctest.DocTestParser().get_doctest(docstring, names, name, None, 0)
    report = []
    result = doctest.DocTestRunner(verbose=False).run(test, out=report.append)
    assert not result.failed, "".join(report)
    assert result.attempted == docstring.count(">>> ") > 0


def test_the_help_of_train_soon_comes_to_the_point_and_lists_every_option():
    text = pydoc.render_doc(elman.train, renderer=pydoc.plaintext)
    assert text.index("Trains a recurrent network") < 2_000
    words = " ".join(text.split())
    assert all(f"{name}: {option.help}" in words for name, option in OPTIONS.items())
