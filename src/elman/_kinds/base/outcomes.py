"""The two ways that training can end early. Both carry the best model so far."""

from typing import Any

from elman._common.errors import ElmanError
from elman._kinds.base.model import Model


class Diverged(ElmanError):
    """Training blew up, most often because the learning rate is too high.

    Attributes:
        model: The model with the best finite weights from before that.

    >>> try:
    ...     elman.train(["b a", "d o"], hidden=4, epochs=2, learning_rate=1e30)
    ... except elman.Diverged as error:
    ...     model = error.model
    >>> bool(np.isfinite(model.weights["R"]).all())
    True
    """

    __module__ = "elman"

    def __init__(self, message: str, model: Model) -> None:
        super().__init__(message, model)
        self.model = model

    def __str__(self) -> str:
        return str(self.args[0])


class Interrupted(KeyboardInterrupt):
    """Ctrl-C during training. After a stop in a notebook, it is `sys.last_value`.

    Attributes:
        model: The best model so far or, from `elman.fit`, the `Fits` of the subjects that are done.

    >>> def press_ctrl_c(model):
    ...     raise KeyboardInterrupt
    >>> try:
    ...     elman.train(["b a", "d o"], hidden=4, epochs=2, after_epoch=press_ctrl_c)
    ... except elman.Interrupted as stop:
    ...     print(len(stop.model.history))
    1
    """

    __module__ = "elman"

    def __init__(self, model: Any) -> None:
        super().__init__(model)
        self.model = model

    def __str__(self) -> str:
        return "Training was interrupted. The best model so far is this exception's `model`."
