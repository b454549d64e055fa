"""How the gradient fades: how much an earlier input still moves a network's state."""

import numpy as np

from elman._common.arrays import Reals, Weights
from elman._compiler.graph.pullback import cotangent
from elman._compiler.runtime.arguments import Arguments
from elman._compiler.runtime.runtime import Runtime
from elman._kinds.task.task import SEEN, Task
from elman._training.dataset import Dataset

_SEQUENCES = 64
_STEPS = 30


def gradient_by_distance(task: Task, weights: Weights, dataset: Dataset) -> Reals:
    """How much the input d steps back moves the state, as a share of what the latest does.

    It is the norm of the gradient of a random mix of the last step's units, as a geometric mean
    over some long sequences.
    """
    longest = dataset.take(np.argsort(-dataset.lengths, kind="stable")[:_SEQUENCES])
    steps = min(_STEPS, int(np.median(longest.lengths)))
    spans = zip(longest.starts, longest.lengths, strict=True)
    starts = np.concatenate([a + np.arange(0, n - steps + 1, 3) for a, n in spans])[:_SEQUENCES]
    places = starts + np.arange(steps)[:, None]
    if task.spec.is_one_hot:
        inputs = dataset.rows[SEEN][places][..., None] == np.arange(task.spec.targets)
    else:
        inputs = dataset.rows["X"][places]
    program = task.forward
    units = [task.sizes[axis] for axis in program.tensors[task.top].axes[2:]]
    mix = np.zeros((steps, len(starts), *units))
    mix[-1] = np.random.default_rng(0).normal(size=mix.shape[1:])
    arrays = {**weights, **task.constants, task.input: inputs, cotangent(task.top): mix}
    sizes = {**task.sizes, str(program.time): steps, str(program.batch): len(starts)}
    arguments = Arguments.of(program, arrays, np.dtype(np.float64), sizes)
    runtime = task.cache.get("runtime", lambda: Runtime(program))
    gradient = runtime.pullback([task.top], [task.input], arguments)(arguments)[task.input]
    norms = np.linalg.norm(gradient, axis=2)[::-1]
    with np.errstate(all="ignore"):
        means = np.exp(np.log(norms).mean(axis=1))
        return np.asarray(means / means[0])
