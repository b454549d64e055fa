"""What is timed, and the data and weights that every contestant is given.

A contestant module has `forms(problem)`, which yields one or more ways to do the work. Each is a
function `run(count)` that does the first `count` batches and returns their losses. Its first call
starts from the given weights.
"""

from dataclasses import dataclass

import numpy as np

import elman
from elman._compiler.backends.native import target
from elman._kinds.symbols.inventory import Encoded
from elman._kinds.task.design import Design
from elman._kinds.task.initial import initial_weights
from elman._kinds.task.spec import TaskSpec
from elman._kinds.task.task import Task
from elman._kinds.words.lexicon import read_lexicon

SYMBOLS = 40
PADDING = -1
RATES = {"sgd": 0.05, "adamw": 0.002}
WEIGHT_DECAY = 0.05  # with AdamW, on matrices

# The suffixes of each network's parameters, in PyTorch's order of gates.
_LSTM = ["_input", "_forget", "_candidate", "_output"]
GATES = {
    "elman": [""],
    "gru": ["_reset", "_update", "_candidate"],
    "lstm": _LSTM,
    "lstm-peephole-norm": _LSTM,
}


@dataclass(frozen=True)
class Work:
    name: str
    network: str
    units: int
    batch: int
    steps: int | None  # None for the English lexicon
    optimizer: str | None  # None for a forward pass
    batches: int = 0  # in one timed run

    @property
    def is_stream(self) -> bool:
        """One number in and one out, squared error, and the state carried from item to item."""
        return self.steps == 1

    @property
    def shape(self) -> str:
        return f"{self.batch} × {self.steps or 'ragged'}"

    @property
    def flops_per_symbol(self) -> int:
        outputs = 1 if self.is_stream else SYMBOLS
        products = len(GATES[self.network]) * self.units**2 + self.units * outputs
        return (6 if self.optimizer else 2) * products


WORKS = [
    Work("Elman 1-4-1", "elman", 4, 1, 1, "sgd", 20_000),
    Work("Elman 20", "elman", 20, 1, 5, "sgd", 1000),
    Work("Elman 80", "elman", 80, 1, 5, "sgd", 1000),
    Work("Elman 128", "elman", 128, 32, 8, "adamw", 200),
    Work("GRU 128", "gru", 128, 32, 8, "adamw", 80),
    Work("LSTM 128", "lstm", 128, 32, 8, "adamw", 80),
    Work("LSTM 64", "lstm", 64, 16, 100, "adamw", 40),
    Work("LSTM 256", "lstm", 256, 32, 100, "adamw", 4),
    Work("Custom cell 100", "lstm-peephole-norm", 100, 24, 30, "adamw", 30),
    Work("LSTM 128, forward", "lstm", 128, 1, 100, None, 200),
    Work("LSTM 128, forward", "lstm", 128, 64, 100, None, 10),
    Work("Elman 128, English", "elman", 128, 128, None, "adamw"),
    Work("LSTM 256, English", "lstm", 256, 128, None, "adamw"),
]


class Problem:
    def __init__(self, work: Work, threads: int = 1, precision: str = "auto") -> None:
        """With the precision "auto", every contestant may use bfloat16."""
        self.work, self.threads, self.precision = work, threads, precision
        random = np.random.default_rng(0)
        form = (
            TaskSpec(1, 1, "step", "sigmoid", "squared")
            if work.is_stream
            else TaskSpec(SYMBOLS, SYMBOLS)
        )
        self.task = Task(Design(elman.Network.load(work.network), form, {"unit": work.units}))
        self.weights = dict(initial_weights(self.task, random))
        if work.is_stream:
            self.bits = np.resize(np.array([1, 1, 0], np.float32), work.batches + 1)
            self.count, self.symbols = work.batches, work.batches
            return
        if work.steps:
            # Each symbol is near the last, so there is something to learn and losses must fall.
            walks = random.integers(3, size=(work.batches * work.batch, work.steps - 1)).cumsum(
                axis=1
            )
            self.use(Encoded.of((1 + walks % (SYMBOLS - 1)).tolist()))
        else:
            words = read_lexicon("english").words
            self.use(words.subset(np.arange(len(words)) >= len(words) % work.batch))

    @property
    def roundings(self) -> list[bool]:
        """Whether a peer's products take bfloat16, in each way that is worth trying."""
        is_allowed = self.precision == "auto" and target.host().has_bfloat16
        return (
            [False, True] if is_allowed and self.work.optimizer and self.work.batch > 1 else [False]
        )

    def use(self, words: Encoded) -> None:
        self.words, work, random = words, self.work, np.random.default_rng(1)
        # [batch, example]. Words of like length go together, which spares the peers padding.
        shuffled = random.permutation(len(self.words))
        by_length = shuffled[np.argsort(self.words.lengths[shuffled], kind="stable")]
        self.order = random.permutation(by_length.reshape(-1, work.batch))
        self.count, self.symbols = len(self.order), int(self.words.lengths.sum())
        self.share = self.count / self.symbols  # of each symbol in its batch's loss

    def padded(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """Each batch's inputs and targets, [time, example]."""
        stream, batches = self.words.stream, []
        for chosen in self.order:
            lengths = self.words.lengths[chosen]
            steps = np.arange(lengths.max())[:, None]
            places, is_live = (
                self.words.starts[chosen] + np.minimum(steps, lengths - 1),
                steps < lengths,
            )
            batches.append((stream[places], np.where(is_live, stream[places + 1], PADDING)))
        return batches

    def packed(self) -> dict[str, np.ndarray]:
        """The weights with the gates stacked, as the peers have them."""
        weights = dict(self.weights)
        for name in ("W", "R", "bias"):
            weights[name] = np.concatenate(
                [weights.pop(name + gate) for gate in GATES[self.work.network]]
            )
        return weights
