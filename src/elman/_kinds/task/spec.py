"""What the data asks of a network."""

from dataclasses import dataclass

from elman._common.checks import one_of
from elman._common.errors import ElmanError
from elman._kinds.task.templates import ERRORS


@dataclass(frozen=True)
class TaskSpec:
    inputs: int  # the width of `X`
    targets: int
    # "symbols": the input is one, and the target is the next. "next": vectors, likewise.
    # "step" and "sequence": vectors, with a target of their own for each of those.
    aim: str = "symbols"
    output: str = "softmax"
    loss: str = "cross-entropy"

    def __post_init__(self) -> None:
        one_of("Its aim", self.aim, ("symbols", "next", "step", "sequence"))
        if (self.output, self.loss) not in ERRORS:
            raise ElmanError(
                f"The loss {self.loss!r} does not go with the output {self.output!r}. Outputs are "
                "softmax, sigmoid or linear; the loss is squared or, unless linear, cross-entropy."
            )

    @property
    def is_one_hot(self) -> bool:
        """Whether each input and target is one symbol, and so is given as a whole number."""
        return self.aim == "symbols"

    @property
    def is_causal(self) -> bool:
        """Whether a later input would give the target away."""
        return self.aim in ("symbols", "next")

    @property
    def is_categorical(self) -> bool:
        """Whether the prediction is a distribution, and the error its surprisal."""
        return (self.output, self.loss) == ("softmax", "cross-entropy")

    @property
    def loss_unit(self) -> str:
        if self.loss == "squared":
            return "½ squared error"
        return "bits per symbol" if self.is_one_hot else "bits"
