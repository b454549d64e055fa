"""Damped Newton steps towards `step(x) = x`, from many starts at once."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from elman._common.arrays import Integers, Reals

# Takes points as [n, size], and the number of the start that each came from.
_Function: TypeAlias = Callable[[Reals, Integers], Reals]

_MOST_STEPS = 60
_MOST_HALVINGS = 10
_SETTLING_STEPS = 200
# These are shares of a point's `scale`. Where the dynamics only slow down, as behind a gate that
# closes, the residual vanishes too, but Newton's step does not.
_LARGEST_RESIDUAL = 1e-12
_LARGEST_ERROR = 1e-3
_SHIFT = 1e-11  # keeps the system regular on a line attractor, where an eigenvalue is exactly 1


def scale(points: Reals) -> Reals:
    return np.asarray(1 + np.abs(points).max(axis=1))


def solve(
    step: _Function, jacobian: _Function, starts: Reals, numbers: Integers
) -> tuple[Reals, Reals]:
    """Where each start ends, and about how far that is from a fixed point: NaN if none is near."""
    with np.errstate(all="ignore"):
        points, errors = _newton(step, jacobian, starts, numbers)
        # A start that is stuck may still lie in an attractor's basin.
        if len(stuck := np.flatnonzero(np.isnan(errors))):
            settled = starts[stuck]
            for _ in range(_SETTLING_STEPS):
                settled = step(settled, numbers[stuck])
            # A state that runs away ends so large that its movement is lost in rounding.
            settled[scale(settled) > 1e3 * scale(starts[stuck])] = np.nan
            points[stuck], errors[stuck] = _newton(step, jacobian, settled, numbers[stuck])
    return points, errors


def _newton(
    step: _Function, jacobian: _Function, starts: Reals, numbers: Integers
) -> tuple[Reals, Reals]:
    points = starts.copy()
    errors = np.full(len(starts), np.nan)
    residuals = step(points, numbers) - points
    live = np.flatnonzero(np.isfinite(residuals).all(axis=1))
    for _ in range(_MOST_STEPS):
        if not len(live):
            break
        matrices = (1 + _SHIFT) * np.eye(points.shape[1]) - jacobian(points[live], numbers[live])
        try:
            moves = np.linalg.solve(matrices, residuals[live, :, None])[..., 0]
        except np.linalg.LinAlgError:
            moves = (np.linalg.pinv(np.nan_to_num(matrices)) @ residuals[live, :, None])[..., 0]
        reach = np.abs(moves).max(axis=1)
        scales = scale(points[live])
        is_still = np.abs(residuals[live]).max(axis=1) <= _LARGEST_RESIDUAL * scales
        is_found = is_still & (reach <= _LARGEST_ERROR * scales)
        errors[live[is_found]] = reach[is_found]
        moves *= np.minimum(1, scales / reach)[:, None]

        # Each move is halved until it lowers the residual. A start is given up if none does.
        live = waiting = live[~is_still]
        moves = moves[~is_still]
        for _ in range(_MOST_HALVINGS):
            if not len(waiting):
                break
            tried = points[waiting] + moves
            new = step(tried, numbers[waiting]) - tried
            before, after = (np.linalg.norm(each, axis=1) for each in (residuals[waiting], new))
            helps = after < 0.999 * before
            points[waiting[helps]] = tried[helps]
            residuals[waiting[helps]] = new[helps]
            waiting = waiting[~helps]
            moves = moves[~helps] / 2
        live = np.setdiff1d(live, waiting)
    return points, errors
