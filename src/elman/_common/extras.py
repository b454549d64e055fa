"""Packages that only some users need."""

from importlib import import_module
from types import ModuleType

from elman._common.errors import ElmanError


def require(module: str, extra: str, purpose: str) -> ModuleType:
    try:
        return import_module(module)
    except ImportError:
        raise ElmanError(
            f"{purpose} needs `{module}`. Install it with `pip install {module}`, or install "
            f"elman with its extra, as `elman[{extra}]`."
        ) from None
