"""How the gradient fades: how much an earlier input still moves a network's state."""

import numpy as np

from elman._common.arrays import Reals, Weights
from elman._compiler.graph.compose import connect, scoped
from elman._compiler.graph.dependencies import prune
from elman._compiler.graph.differentiate import differentiate
from elman._compiler.runtime.arguments import Arguments
from elman._compiler.runtime.bound import Bound
from elman._kinds.task.task import SEEN, Task
from elman._training.dataset import Dataset

_SEQUENCES, _STEPS = 64, 30
_PROBE = """
    input Y[time, batch, unit];
    input mix[batch, unit];
    let total = sum[b, h](mix[b, h] * Y[time - 1, b, h]);
"""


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
    program, runner = task.forward, task.cache.get("fade", lambda: _input_gradient(task))
    units = [task.sizes[axis] for axis in program.tensors[task.top].axes[2:]]
    mix = np.random.default_rng(0).normal(size=(len(starts), *units))
    arrays = {**weights, **task.constants, task.input: inputs, scoped("fade", "mix"): mix}
    sizes = {**task.sizes, str(program.time): steps, str(program.batch): len(starts)}
    arguments = Arguments(arrays, np.dtype(np.float64), sizes, np.full(len(starts), steps), False)
    norms = np.linalg.norm(runner("native", arguments)["gradient"], axis=2)[::-1]
    with np.errstate(all="ignore"):
        means = np.exp(np.log(norms).mean(axis=1))
        return np.asarray(means / means[0])


def _input_gradient(task: Task) -> Bound:
    probed = connect(task.forward, task.part(_PROBE, "fade", Y=task.top))
    backward = differentiate(probed, task.sizes, scoped("fade", "total"), [task.input])
    program = prune(backward.program, task.sizes, backward.gradients.values())
    results = {"gradient": backward.gradients[task.input]}
    return Bound(program, results, task.sizes, np.dtype(np.float64))
