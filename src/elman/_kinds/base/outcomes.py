"""The two ways that training can end early. Both carry the best model so far."""

from elman._common.errors import ElmanError
from elman._kinds.base.model import Model


class Diverged(ElmanError):
    """Training blew up. `model` has the best finite weights from before that."""

    __module__ = "elman"

    def __init__(self, message: str, model: Model) -> None:
        super().__init__(message, model)
        self.model = model

    def __str__(self) -> str:
        return str(self.args[0])


class Interrupted(KeyboardInterrupt):
    """Ctrl-C during training. `model` is the best so far."""

    __module__ = "elman"

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self.model = model

    def __str__(self) -> str:
        return "Training was interrupted. The best model so far is this exception's `model`."
