"""A task's forward pass, compiled."""

from collections.abc import Mapping
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from elman._backends.native.driver import Batches, Driver, Job
from elman._backends.native.frame import Ports
from elman._backends.native.plan.lower import Routine
from elman._data.inventory import Encoded
from elman._model.task import LAST_LOGIT, NEXT, SEEN, SURPRISAL, WordTask, with_symbols

Weights: TypeAlias = Mapping[str, NDArray[np.float32]]

_ROWS_PER_BATCH = 1024  # enough to fill the register tiles, and few enough to stay in cache
_WORK_PER_CALL = 4 * 10**9  # multiply-adds: about a tenth of a second, so that Ctrl-C is heard


class Predictor:
    def __init__(self, task: WordTask) -> None:
        self._task = task
        routine = Routine(with_symbols(task.forward), (SURPRISAL, LAST_LOGIT))
        self._driver = Driver([routine], task.sizes, Ports((SEEN, NEXT), routine.outputs))

    def surprisal(self, weights: Weights, words: Encoded) -> NDArray[np.float64]:
        """In nats, for each symbol of the words' stream after the first."""
        return self._run(weights, words, SURPRISAL)

    def next_logits(self, weights: Weights, prefixes: Encoded) -> NDArray[np.float64]:
        """[prefix, symbol]"""
        return self._run(weights, prefixes, LAST_LOGIT)

    def _run(self, weights: Weights, words: Encoded, output: str) -> NDArray[np.float64]:
        if not len(words):
            return np.zeros(0)
        feeds = {SEEN: words.stream, NEXT: words.stream[1:]}
        results = []
        # Words go by classes of length, so that one long word does not widen every batch.
        classes = np.maximum(np.ceil(np.log2(words.lengths)), 4).astype(np.int64)
        for size_class in np.flatnonzero(np.bincount(classes)):
            order, steps = np.flatnonzero(classes == size_class), 1 << int(size_class)
            size = 1 if self._task.sees_batch else max(1, min(len(order), _ROWS_PER_BATCH // steps))
            workspace = self._driver.workspace(steps, size)
            for name, values in {**weights, **self._task.constants}.items():
                workspace[name][...] = values
            job = Job(
                self._driver, workspace, Batches.of(size, order, words.starts, words.lengths), feeds
            )
            stride = max(1, _WORK_PER_CALL // (self._task.parameter_count * steps * size + 1))
            for first in range(0, len(job), stride):
                job.run(first, min(first + stride, len(job)))
            results.append(job.drains[output])  # zero for the words of other classes
        return np.asarray(np.sum(results, axis=0), np.float64)
