"""Declaring an option once, and reading everything else off the declaration.

An option is a field of a TypedDict, annotated with an `Option`. Type checkers learn `train`'s
keywords from the TypedDict. The checks, the flags and their help, the refusal of idle options, the
key of compiled code and a run's identity all come from the `Option`.

Modules that declare options must not import NumPy, since `elman --help` loads them.
"""

from collections.abc import Callable, Collection, Hashable, Iterable, Mapping
from dataclasses import dataclass
from functools import cache, partial
from typing import Annotated, Any, TypeVar, get_origin

from elman._common.checks import boolean, function, one_of, real_number, whole_number
from elman._common.errors import ElmanError, suggestion

# In `int | Auto` this is None for a caller, who may leave the choice to elman, and Never once
# every choice is made.
Auto = TypeVar("Auto")


class IdleOptionError(ElmanError):
    """An option for reading does not suit its source, as `sheet` does not suit a CSV file."""

    def __init__(self, option: str, source: str) -> None:
        super().__init__(option, source)
        self.option = option

    def __str__(self) -> str:
        return "`{}=` has no effect on {}. Leave it out.".format(*self.args)


@dataclass(frozen=True)
class Value:
    """The sort of value that an option takes."""

    metavar: str | None = None  # how the help shows it
    # From a flag's text to a value. With `bool` it takes none, and with None there is no flag.
    parse: Callable[[str], Any] | None = str
    # From the option's name and a value to the value to use. It raises if there is none.
    check: Callable[[str, Any], Any] = lambda _, value: value
    is_file: bool = False  # so a sweep reads it once, and knows it by its content
    is_per_sequence: bool = False  # so a sweep does not take a list for several values


@dataclass(frozen=True)
class Option:
    """All that is known of one option."""

    topic: str  # its heading in the help
    help: str
    value: Value
    default: Any = None
    # What compiled code depends on: `bool` for whether the value is zero, `exactly` for all of it.
    shapes_code: Callable[[Any], Hashable] | None = None
    # False if a run's result does not depend on it, or only through what is read or made from it.
    identifies_run: bool = True
    is_fixed: bool = False  # a model that is trained further keeps the value that it has
    is_inherited: bool = False  # such a model keeps its value, unless another is given


def exactly(value: Hashable) -> Hashable:
    return value


def whole(least: int = 1, most: int = 10**9) -> Value:
    return Value("N", int, partial(whole_number, least=least, most=most))


def real(positive: bool = False, below: float = float("inf")) -> Value:
    return Value("X", float, partial(real_number, positive=positive, below=below))


def choice(*names: str) -> Value:
    return Value("|".join(names), str, partial(one_of, options=names))


def or_text(number: type[float]) -> Callable[[str], float | str]:
    """A parser of numbers that leaves any other text as it is."""

    def parse(text: str) -> float | str:
        try:
            return number(text)
        except ValueError:
            return text

    return parse


def split_names(text: str) -> tuple[str, ...]:
    return tuple(name.strip() for name in text.split(","))


def split_numbers(text: str) -> tuple[float, ...]:
    try:
        return tuple(map(float, text.replace(",", " ").split()))
    except ValueError:
        raise ElmanError(f"`{text}` is not a list of numbers, such as 1,0,1.") from None


NAMES, COLUMN, NO_FLAG = Value("NAME,...", split_names), Value("NAME|N"), Value(parse=None)
FUNCTION, BOOLEAN = Value(parse=None, check=function), Value(parse=None, check=boolean)


@cache
def declared(*schemas: Any) -> dict[str, Option]:
    """The options of some TypedDicts, by name."""
    hints = {name: hint for schema in schemas for name, hint in schema.__annotations__.items()}
    if bare := [name for name, hint in hints.items() if get_origin(hint) is not Annotated]:
        raise TypeError(f"{bare[0]} is not annotated with an Option")
    return {name: hint.__metadata__[0] for name, hint in hints.items()}


def refuse_unknown(given: Iterable[str], known: Collection[str]) -> None:
    if unknown := [name for name in given if name not in known]:
        raise ElmanError(
            f"There is no option `{unknown[0]}=` here. {suggestion(unknown[0], known)}"
        )


def checked(schema: Any, given: Mapping[str, Any]) -> Any:
    """A value for every option of `schema`: the given one, checked, or else its default."""
    options = declared(schema)
    refuse_unknown(given, options)
    return {
        name: option.default if given.get(name) is None else option.value.check(name, given[name])
        for name, option in options.items()
    }


def picked(schema: Any, options: Mapping[str, Any]) -> Any:
    """Those of `options` that belong to `schema`."""
    return {name: options[name] for name in declared(schema) if name in options}


def is_given(option: Option, value: object) -> bool:
    """Whether a value asks for anything but the default. It may be an array."""
    return value is not None and not (
        isinstance(value, str | int | float) and value == option.default
    )


def code_options(schema: Any, options: Mapping[str, Any]) -> Any:
    """The options that shape compiled code, cut down to what the code depends on.

    A compiler is given nothing else, so code cannot depend on what its key leaves out.
    """
    shaping = ((name, option.shapes_code) for name, option in declared(schema).items())
    return {name: cut_down(options[name]) for name, cut_down in shaping if cut_down}


def refuse_idle(schema: Any, options: Mapping[str, Any], used: Collection[str], what: str) -> None:
    """Raises for an option of `schema` that was given, but is not among those `used` on `what`."""
    for name, option in declared(schema).items():
        if name not in used and is_given(option, options[name]):
            raise IdleOptionError(name, what)


def refuse_given(reason: str, **options: object) -> None:
    """Raises for the first of these options that was given."""
    given = [name for name, value in options.items() if value is not None and value is not False]
    if given:
        raise ElmanError(f"`{given[0]}=` {reason}.")
