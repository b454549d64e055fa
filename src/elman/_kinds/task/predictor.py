"""A task's forward pass, compiled."""

import math
from collections.abc import Mapping
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from elman._compiler.backends.native.driver import Batches, Driver, Job
from elman._compiler.backends.native.frame import Ports
from elman._compiler.backends.native.plan.lower import Routine
from elman._compiler.graph.dependencies import prune
from elman._kinds.task.task import Task
from elman._kinds.task.templates import ERROR
from elman._training.dataset import Examples

Weights: TypeAlias = Mapping[str, NDArray[np.float32]]

_ROWS_PER_BATCH = 1024  # enough to fill the register tiles, and few enough to stay in cache
_WORK_PER_CALL = 4 * 10**9  # multiply-adds: about a tenth of a second, so that Ctrl-C is heard


def forward_driver(task: Task, output: str) -> Driver:
    """The task's own outputs share one. Any other tensor gets its own."""
    outputs = task.outputs if output in task.outputs else (output,)

    def compiled() -> Driver:
        program = prune(task.compilable(task.forward), task.sizes, outputs)
        feeds = tuple(name for name in program.named("input") if name not in task.constants)
        return Driver([Routine(program, outputs)], task.sizes, Ports(feeds, outputs))

    return task.once(outputs, compiled)


def compute(task: Task, weights: Weights, examples: Examples, output: str) -> NDArray[np.float64]:
    """A row for each of the examples' rows or, if `output` has no time axis, each sequence."""
    if not len(examples):
        return np.zeros(0)
    driver, parts = forward_driver(task, output), []
    # Sequences go by classes of length, so that one long one does not widen every batch.
    classes = np.maximum(np.ceil(np.log2(examples.lengths)), 4).astype(np.int64)
    for size_class in np.flatnonzero(np.bincount(classes)):
        order = np.flatnonzero(classes == size_class)
        steps = int(examples.lengths[order].max())
        size = 1 if task.sees_batch else max(1, min(len(order), _ROWS_PER_BATCH >> int(size_class)))
        workspace = driver.workspace(steps, size)
        workspace.fill({**weights, **task.constants})
        batches = Batches.of(size, order, examples.starts, examples.lengths)
        job = Job(driver, workspace, batches, examples.rows)
        stride = max(1, _WORK_PER_CALL // (task.parameter_count * steps * size + 1))
        for first in range(0, len(job), stride):
            job.run(first, min(first + stride, len(job)))
        parts.append(job.drains[output])  # zero for the sequences of other classes
    return np.asarray(np.sum(parts, axis=0), np.float64)


def mean_loss(task: Task, weights: Weights, examples: Examples) -> float:
    """In the task's `loss_unit`, for each step with a target. The examples must not overlap."""
    total = compute(task, weights, examples, ERROR).sum()
    return in_loss_unit(task, float(total / max(examples.targets.sum(), 1)))


def in_loss_unit(task: Task, loss: float) -> float:
    return loss if task.form.loss == "squared" else loss / math.log(2)
