"""Runs the IR verifier on the result of every compiler pass, in every test.

A pass is any function in `PACKAGES` whose return annotation is a Program or holds one, so a new
pass is covered without being listed. Subprocesses run the product unwrapped.
"""

import importlib
import inspect
import pkgutil
import sys
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import is_dataclass
from functools import cache, wraps
from typing import get_args, get_type_hints
from weakref import WeakValueDictionary

from elman._compiler.graph.audit import audit
from elman._compiler.language.findings import WARNINGS
from elman._compiler.language.ir import Program
from verifier import verify

PACKAGES = ("elman._compiler.graph", "elman._compiler.backends.native.plan")

# How many programs have been verified, by the name of the pass that returned them.
verified = Counter()
_valid = WeakValueDictionary()  # by id, since a Program is not hashable


def install():
    """Replaces each pass in every loaded module. Modules loaded later import the replacement."""
    wrappers = {id(function): verifying(function) for function in _passes()}
    wrappers[id(audit)] = _verifying_audit(audit)
    for name, module in list(sys.modules.items()):
        if name.partition(".")[0] == "elman":
            for attribute, value in list(vars(module).items()):
                if id(value) in wrappers:
                    setattr(module, attribute, wrappers[id(value)])


def verifying(function):
    """`function`, with each program in its result verified."""

    @wraps(function)
    def wrapper(*args, **kwargs):
        result = function(*args, **kwargs)
        for program in _programs_in(result):
            _verify(program, function.__name__)
        return result

    return wrapper


def _verifying_audit(function):
    """Only the audit can tell whether the result of `elaborate` has to be valid."""

    @wraps(function)
    def wrapper(elaborated, *args, **kwargs):
        problems = function(elaborated, *args, **kwargs)
        if all(problem.code in WARNINGS for problem in problems):
            _verify(elaborated.program, "elaborate")
        return problems

    return wrapper


def _verify(program, name):
    if id(program) not in _valid:
        try:
            verify(program)
        except ValueError as error:
            # Not a ValueError, which the product or a `pytest.raises` might catch.
            raise AssertionError(f"after {name}: {error}") from error
        _valid[id(program)] = program
    verified[name] += 1


def _passes():
    for package in map(importlib.import_module, PACKAGES):
        found = pkgutil.walk_packages(package.__path__, f"{package.__name__}.")
        for module in (package, *(importlib.import_module(each.name) for each in found)):
            for value in vars(module).values():
                if (
                    callable(value)
                    and inspect.isfunction(inspect.unwrap(value))
                    and value.__module__ == module.__name__
                    and _holds_program(get_type_hints(value).get("return"))
                ):
                    yield value


def _holds_program(annotation, enclosing=()):
    if annotation is Program:
        return True
    if annotation in enclosing:  # a recursive type, such as Read
        return False
    parts = (
        get_type_hints(annotation).values() if is_dataclass(annotation) else get_args(annotation)
    )
    return any(_holds_program(part, (*enclosing, annotation)) for part in parts)


@cache
def _program_fields(kind):
    return [name for name, hint in get_type_hints(kind).items() if _holds_program(hint)]


def _programs_in(value):
    if isinstance(value, Program):
        yield value
    elif is_dataclass(value):
        for name in _program_fields(type(value)):
            yield from _programs_in(getattr(value, name))
    elif isinstance(value, Collection) and not isinstance(value, str):
        for part in value.values() if isinstance(value, Mapping) else value:
            yield from _programs_in(part)
