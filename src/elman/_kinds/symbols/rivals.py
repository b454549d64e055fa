"""The other predictors of ratings that `against=` gives."""

from collections.abc import Mapping

from elman._common.errors import ElmanError


def named_rivals(against: object) -> dict[str, object]:
    """From a name, a mapping, or a list of either."""
    if isinstance(against, Mapping):
        return {str(name): given for name, given in against.items()}
    if isinstance(against, str | int):
        return {str(against): against}
    if not isinstance(against, list | tuple | None):
        raise ElmanError("`against=` names columns, or maps names to scores or to models.")
    return {name: given for each in against or () for name, given in named_rivals(each).items()}
