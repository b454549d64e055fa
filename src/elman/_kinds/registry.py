"""The kinds of data, and the options of all of them together."""

from importlib import import_module
from typing import Annotated, TypedDict

from elman._common.options import Option, choice, declared
from elman._kinds.base.kind import Kind

# Each is a folder here, whose __init__ has its KIND. The first is the default.
_NAMES = ("words", "text", "series", "vectors")

KINDS: dict[str, Kind] = {name: import_module(f"elman._kinds.{name}").KIND for name in _NAMES}
# The class of each kind's models. Those of `custom` come from Trainer, and not from `train`.
MODELS = {name: kind.model for name, kind in KINDS.items()} | {"custom": "CustomModel"}


class _KindOption(TypedDict, total=False):
    kind: Annotated[
        str, Option("The data", f"What it is; {_NAMES[0]} unless given.", choice(*KINDS))
    ]


SCHEMAS = (_KindOption, *(kind.options for kind in KINDS.values()))
OPTIONS = declared(*SCHEMAS)
