"""A network's predictions after prefixes that grow a symbol at a time, with its state carried."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from elman._common.arrays import Integers, Reals, Weights
from elman._compiler.backends.native import Job
from elman._compiler.graph.pieces import state_in, state_out
from elman._kinds.symbols.data import word_dataset
from elman._kinds.symbols.inventory import Encoded
from elman._kinds.task.task import SEEN, Task
from elman._training.dataset import Dataset
from elman._training.forward import Forward

_PREFIXES_PER_BATCH = 96
# Sharing prefixes costs a copy of the state for each step, and a little Python for each position.
_LEAST_PARAMETERS = 30_000
_LEAST_WORDS = 2_000
_MOST_SYMBOLS = 500
_MOST_MEAN_LENGTH = 30
_MOST_SHARE_OF_STEPS = 0.8


@dataclass(frozen=True)
class Prefixes:
    """Prefixes of one `length`, which counts the boundary. Each begins at its place in `stream`.

    `parents` says which of the prefixes that were read before each one extends.
    """

    stream: NDArray[np.int32]
    starts: Integers
    length: int
    parents: Integers

    def last(self, count: int) -> Encoded:
        """Each one's last `count` symbols, at most."""
        places = np.arange(self.length - min(count, self.length), self.length)
        return Encoded.of_rows(self.stream[self.starts[:, None] + places])


class PrefixReader:
    """Reads ever longer prefixes. A network that cannot run in pieces reads each from its start."""

    def __init__(self, task: Task, weights: Weights) -> None:
        self._task = task
        self._arrays = {**weights, **task.constants}
        self._state: Mapping[str, NDArray[Any]] = {}
        self._length = 0
        self._workspace: Any = None

    def surprisal(self, prefixes: Prefixes) -> NDArray[Any]:
        """In nats, of each symbol after each prefix, as [prefix, symbol]."""
        task = self._task
        pieces = task.pieces
        is_continued = pieces is not None and self._length >= pieces.shortest_first
        self._length = prefixes.length
        if is_continued:
            results = self._next_step(prefixes)
        else:
            dataset = word_dataset(prefixes.last(prefixes.length))
            forward = self._compiled("first") if pieces else task.compiled(task.next_surprisal)
            results = forward.of_equal_lengths(self._arrays, dataset)
        self._state = {
            state_in(n): results[state_out(n)] for n in (pieces.carried if pieces else ())
        }
        return results[task.next_surprisal]

    def _next_step(self, prefixes: Prefixes) -> Mapping[str, NDArray[Any]]:
        executable = self._compiled("later").executable
        count = len(prefixes.starts)
        if self._workspace is None:
            self._workspace = executable.workspace(1, _PREFIXES_PER_BATCH)
            self._workspace.fill(self._arrays)
        feeds = {SEEN: prefixes.stream[prefixes.starts + prefixes.length - 1]}
        for name, rows in self._state.items():
            if name in executable.ports.feeds:
                feeds[name] = rows.take(prefixes.parents, axis=0)
            else:  # it has no batch axis, so every batch gave the same
                self._workspace.fill({name: rows[0]})
        batches = Dataset.packed({}, np.ones(count, np.int64)).batches(_PREFIXES_PER_BATCH)
        job = Job(executable, self._workspace, batches, feeds)
        job.run(0, len(job))
        return job.drains

    def _compiled(self, piece: str) -> Forward:
        task = self._task
        pieces = task.pieces
        if pieces is None:
            raise ValueError("this network cannot run in pieces")
        outputs = (task.next_surprisal, *map(state_out, pieces.carried))
        sizes = {**task.sizes, **pieces.sizes}
        return task.cache.get(piece, lambda: Forward(getattr(pieces, piece), sizes, outputs))


class Trie:
    """The distinct prefixes of some words, so that a network reads each only once."""

    def __init__(self, words: Encoded, symbols: int) -> None:
        self._stream = stream = words.stream
        # For each length: its prefixes, the places of its predictions, and the prefix of each.
        self._levels: list[tuple[Prefixes, Integers, Integers]] = []
        starts = words.starts
        lengths = words.lengths
        nodes = np.zeros(len(words), np.int64)
        for depth in range(int(lengths.max())):
            starts, lengths, nodes = (each[lengths > depth] for each in (starts, lengths, nodes))
            keys = nodes * symbols + stream[starts + depth]
            keys, firsts, nodes = np.unique(keys, return_index=True, return_inverse=True)
            prefixes = Prefixes(stream, starts[firsts], depth + 1, keys // symbols)
            self._levels.append((prefixes, starts + depth, nodes))

    @staticmethod
    def if_it_pays(words: Encoded, task: Task) -> "Trie | None":
        steps = len(words.stream) - 1
        symbols = task.spec.targets
        is_large = task.parameter_count >= _LEAST_PARAMETERS and len(words) >= _LEAST_WORDS
        is_narrow = symbols <= _MOST_SYMBOLS and steps <= _MOST_MEAN_LENGTH * len(words)
        if not (is_large and is_narrow and task.pieces):
            return None
        trie = Trie(words, symbols)
        nodes = sum(len(prefixes.starts) for prefixes, _, _ in trie._levels)
        return trie if nodes <= _MOST_SHARE_OF_STEPS * steps else None

    def surprisal(self, reader: PrefixReader) -> Reals:
        """In nats, for each prediction of the words."""
        nats = np.empty(len(self._stream) - 1)
        for prefixes, places, nodes in self._levels:
            nats[places] = reader.surprisal(prefixes)[nodes, self._stream[places + 1]]
        return nats
