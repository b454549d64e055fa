"""BFGS within bounds, for many small problems at once. None affects another.

Every round evaluates one point for each problem that is still running. A point is taken if the loss
falls enough, and otherwise the next round tries a shorter step.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from elman._common.arrays import Integers, Reals

# From some problems' numbers and a point for each, as [problem, parameter], to losses and
# gradients.
Function: TypeAlias = Callable[[Integers, Reals], tuple[Reals, Reals]]

_FIRST_STEP = 0.1  # in units of each parameter's scale
_ENOUGH = 1e-4  # of the fall that the slope promises (Armijo's condition)
_NEAR = 1e-3  # from a bound, in units of the scale
_SHORT_OF_A_BOUND = 0.9  # of the way there
_LEAST_CURVATURE = 0.2  # of what was expected along a step (Powell's damping)
_MOST_ROUNDS = 1_000


class Box(NamedTuple):
    """The bounds of each parameter, which may be infinite."""

    low: Reals
    high: Reals

    def scales(self, points: Reals) -> Reals:
        """How far each parameter can be expected to move: across its bounds, or by its own size."""
        width = self.high - self.low
        return np.where(np.isfinite(width), width, np.maximum(np.abs(points), 1))

    def is_at_bound(self, points: Reals) -> NDArray[np.bool_]:
        return (points <= self.low) | (points >= self.high)

    def holds_back(self, points: Reals, direction: Reals) -> NDArray[np.bool_]:
        """Whether each parameter lies on a bound that this direction would cross."""
        return ((points <= self.low) & (direction < 0)) | ((points >= self.high) & (direction > 0))


@dataclass
class Search:
    """Where each problem has got to. A loss is infinite if it was not finite at the start."""

    points: Reals
    losses: Reals
    gradients: Reals


def minimise(
    function: Function, starts: Reals, box: Box, tolerance: float, hessians: Reals | None = None
) -> Search:
    """Goes on until the next step has twice in a row promised a fall of less than `tolerance`.

    Any `hessians` are positive definite, and are the first guesses at the curvature.
    """
    count = len(starts)
    search = Search(starts.copy(), *_finite(*function(np.arange(count), starts)))
    scales = box.scales(starts)
    is_guess = np.full(count, hessians is None)
    if hessians is None:
        steepness = np.linalg.norm(search.gradients * scales, axis=1).clip(1e-8)
        hessians = _diagonal(steepness[:, None] / _FIRST_STEP / scales**2)
    hessians = hessians.copy()
    shares = np.ones(count)  # of the full step, for the next try
    were_calm = np.zeros(count, bool)
    running = np.flatnonzero(np.isfinite(search.losses))
    for _ in range(_MOST_ROUNDS):
        points, gradients = search.points[running], search.gradients[running]
        directions = _newton_steps(hessians[running], points, gradients, box, scales[running])
        is_calm = -0.5 * _dot(gradients, directions) * shares[running] < tolerance
        goes_on = ~(is_calm & were_calm[running]) & directions.any(axis=1)
        were_calm[running] = is_calm
        if not goes_on.any():
            break
        running, points, gradients = running[goes_on], points[goes_on], gradients[goes_on]
        directions = directions[goes_on] * shares[running, None]
        tried, taken = _within(points, directions, box, scales[running])
        losses, new_gradients = _finite(*function(running, tried))

        steps = tried - points
        slopes = _dot(gradients, steps)
        rises = losses - search.losses[running]
        is_better = rises <= _ENOUGH * slopes
        shares[running] = np.where(
            is_better, 1, shares[running] * taken * _shrinking(slopes, rises)
        )
        moved = running[is_better]
        changes = (new_gradients - gradients)[is_better]
        hessians[moved] = _updated(hessians[moved], steps[is_better], changes, is_guess[moved])
        is_guess[moved] = False
        search.points[moved] = tried[is_better]
        search.losses[moved] = losses[is_better]
        search.gradients[moved] = new_gradients[is_better]
    return search


def _finite(losses: Reals, gradients: Reals) -> tuple[Reals, Reals]:
    is_sound = np.isfinite(losses) & (np.abs(gradients) < 1e100).all(axis=1)
    return np.where(is_sound, losses, np.inf), np.where(is_sound[:, None], gradients, 0)


def _newton_steps(
    hessians: Reals, points: Reals, gradients: Reals, box: Box, scales: Reals
) -> Reals:
    """To the minimum of each quadratic, with the parameters that a bound holds back left there."""
    is_held = box.holds_back(points, -gradients)
    while True:
        free = ~is_held * scales
        matrices = hessians * free[:, :, None] * free[:, None, :]
        # Rounding can make a matrix singular where the loss is flat.
        matrices += _diagonal(is_held + 1e-13 * matrices.diagonal(0, 1, 2) + 1e-100)
        steps: Reals = -free * np.linalg.solve(matrices, (gradients * free)[..., None])[..., 0]
        if not (is_blocked := box.holds_back(points, steps)).any():
            return steps
        is_held |= is_blocked


def _within(points: Reals, steps: Reals, box: Box, scales: Reals) -> tuple[Reals, Reals]:
    """The points after as much of each step as the bounds allow, and that share of the step.

    A step stops short of a bound that is far away. On a bound other parameters often cease to
    matter, and a search that leaps there is stuck.
    """
    bounds = np.where(steps < 0, box.low, box.high)
    gaps = np.abs(bounds - points)
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        reach = np.where(steps != 0, gaps / np.abs(steps), np.inf)
    allowed = np.where(gaps > _NEAR * scales, _SHORT_OF_A_BOUND * reach, reach)
    shares = np.minimum(allowed.min(axis=1), 1)
    ends = np.where(reach <= shares[:, None], bounds, points + shares[:, None] * steps)
    return ends.clip(box.low, box.high), shares


def _shrinking(slopes: Reals, rises: Reals) -> Reals:
    """The share of a failed step at which a parabola through what is known has its minimum."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.nan_to_num(-0.5 * slopes / (rises - slopes)).clip(0.1, 0.5)


def _updated(hessians: Reals, steps: Reals, changes: Reals, is_guess: NDArray[np.bool_]) -> Reals:
    """The BFGS update, given how each gradient has changed. A first guess is scaled to fit."""
    found = _dot(steps, changes)
    expected = _dot(steps, _dot(hessians, steps[:, None])).clip(1e-300)
    factors = np.where(is_guess & (found > 0), found / expected, 1)
    hessians = hessians * factors[:, None, None]
    expected = expected * factors
    foreseen = _dot(hessians, steps[:, None])
    # Where the loss curves less than that, or the wrong way, the matrix must stay positive
    # definite.
    least = _LEAST_CURVATURE * expected
    trust = (expected - least) / (expected - np.minimum(found, least))
    changes = trust[:, None] * changes + (1 - trust[:, None]) * foreseen
    gained = _outer(changes / np.sqrt(np.maximum(found, least))[:, None])
    return np.asarray(hessians + gained - _outer(foreseen / np.sqrt(expected)[:, None]))


def _dot(a: Reals, b: Reals) -> Reals:
    return np.asarray((a * b).sum(axis=-1))


def _outer(vectors: Reals) -> Reals:
    return vectors[:, :, None] * vectors[:, None, :]


def _diagonal(values: Reals) -> Reals:
    return values[:, :, None] * np.eye(values.shape[1])
