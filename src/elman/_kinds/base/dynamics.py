"""The fixed points of a trained network, searched for around the states that it visits."""

import numpy as np

from elman._common.arrays import Reals, finite_array
from elman._common.checks import seed_number, whole_number
from elman._common.errors import ElmanError
from elman._compiler.network.dynamics import Dynamics, FixedPoints, Search, flattened
from elman._kinds.base import suitable
from elman._kinds.base.trained import Trained
from elman._kinds.task.task import Task
from elman._training.dataset import Dataset


def held_vector(held: object, width: int) -> Reals:
    row = np.zeros(width) if held is None else finite_array("`held=`", held)
    if row.size != width:
        raise ElmanError(f"`held=` has shape {row.shape}, and one step's input has {width} values.")
    return row.ravel()


def fixed_points(
    trained: Trained, held: Reals, dataset: Dataset, count: int | None, seed: int
) -> FixedPoints:
    if len(trained.members) > 1:
        raise ElmanError("Each network of an ensemble has its own fixed points. Ask its `members`.")
    task, random = trained.require_task(), np.random.default_rng(seed_number(seed))
    visited = visited_states(trained, dataset)
    if count is None:  # the work for each start grows faster than the square of the state's size
        count = suitable.within(16, 2**20 / flattened(visited).shape[1] ** 2, 1024)
    starts = _around(visited, whole_number("starts", count, most=10**6), random)
    arrays = {**trained.members[0].weights, **task.constants}
    dynamics = _dynamics(task)
    return Search(dynamics, dynamics.arguments({task.input: held}, starts, arrays)).run()


def visited_states(trained: Trained, dataset: Dataset) -> dict[str, Reals]:
    """Each of the first member's states, with a row for each step of `dataset`."""
    task, weights = trained.require_task("look into"), trained.members[0].weights
    visited = {name: task.compute(weights, dataset, name) for name in _dynamics(task).states}
    if not np.isfinite(flattened(visited)).all():
        raise ElmanError("The network overflows, so there are no states to search from.")
    return visited


def _dynamics(task: Task) -> Dynamics:
    return task.cache.get("dynamics", lambda: Dynamics(task.forward, task.network._name))


def _around(visited: dict[str, Reals], count: int, random: np.random.Generator) -> dict[str, Reals]:
    """Starts near the visited states, and between and beyond them, where the saddles lie."""
    chosen = random.integers(len(flattened(visited)), size=(count, 8))
    # With these shares alone, the starts would have the covariance of the visited states.
    shares = random.normal(size=chosen.shape) / np.sqrt(chosen.shape[1])
    shares[::4] = np.eye(chosen.shape[1])[0]
    # Half are scattered widely, for the points in directions that the data never took.
    scatter = np.resize([0.1, 1.0], count)
    starts = {}
    for name, rows in visited.items():
        mixed = np.einsum("nk,nk...->n...", shares, rows[chosen] - rows.mean(axis=0))
        noise = np.einsum("n,n...->n...", scatter, random.normal(0, rows.std(), mixed.shape))
        starts[name] = rows.mean(axis=0) + mixed + noise
    return starts
