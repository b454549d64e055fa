"""What the loss around a minimum says: whether it is one, and how well each parameter is known."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from elman._common.arrays import Reals
from elman._training.quasi_newton import Box, Function, Search

_STEP = 1e-4  # of a parameter's size, for differences of the gradient
_FLAT = 1e-6  # an eigenvalue of a Hessian that is scaled to have ones on its diagonal
_NO_EFFECT = 1e-6  # the curvature, over a parameter's whole scale, of one that does nothing
_MOST_LEFT = 1e-3  # nats, that a search may fall short by and still have converged
_LEAST_RISE = 0.02  # nats, two standard errors away. A quadratic rises by 2


class Verdict(NamedTuple):
    """Arrays are [problem, parameter], but for the first."""

    has_converged: NDArray[np.bool_]
    is_at_bound: NDArray[np.bool_]
    is_undetermined: NDArray[np.bool_]
    standard_errors: Reals  # NaN for either of those, and where the search has not converged


class Curvature:
    """The Hessians at the ends of a search, over the parameters that no bound holds back."""

    def __init__(self, function: Function, search: Search, box: Box) -> None:
        self._function = function
        self._search = search
        self._box = box
        self._scales = scales = box.scales(search.points)
        self._hessians = np.nan_to_num(self._by_differences(), nan=0, posinf=0, neginf=0)
        self._diagonal = np.abs(self._hessians.diagonal(0, 1, 2))
        self._has_effect = self._diagonal * scales**2 > _NO_EFFECT

    def positive_definite(self) -> Reals:
        """The nearest matrices from which a search can go on."""
        sizes = np.sqrt(np.maximum(self._diagonal, _NO_EFFECT / self._scales**2))
        values, vectors = np.linalg.eigh(self._hessians / sizes[:, :, None] / sizes[:, None, :])
        vectors = vectors * sizes[:, :, None]
        return np.asarray((vectors * np.abs(values).clip(_FLAT)[:, None]) @ vectors.mT)

    def verdict(self) -> Verdict:
        points, gradients = self._search.points, self._search.gradients
        low, high = self._box
        is_at_bound = self._box.is_at_bound(points)
        is_free = ~is_at_bound & self._has_effect
        # In these units each free parameter has a curvature of 1, and the others stand apart.
        units = is_free / np.sqrt(np.where(is_free, self._diagonal, 1))
        scaled = self._hessians * units[:, :, None] * units[:, None, :]
        values, vectors = np.linalg.eigh(scaled + ~is_free[:, None] * np.eye(len(low)))
        is_flat = values < _FLAT
        inverses = np.where(is_flat, 0, 1 / values.clip(_FLAT))
        covariances = (
            (vectors * inverses[:, None]) @ vectors.mT * units[:, :, None] * units[:, None]
        )
        errors = np.sqrt(covariances.diagonal(0, 1, 2))

        slopes = ((gradients * units)[:, :, None] * vectors).sum(axis=1)
        left = 0.5 * (slopes**2 / np.abs(values).clip(_FLAT)).sum(axis=1)
        # What the others could gain, each by itself.
        pulls = np.abs(gradients) * ~(is_free | self._box.holds_back(points, -gradients))
        alone = np.minimum(pulls * self._scales, 0.5 * pulls**2 / self._diagonal.clip(1e-300))
        is_minimum = (left + alone.sum(axis=1) < _MOST_LEFT) & (values[:, 0] > -np.sqrt(_FLAT))
        has_converged = is_minimum & np.isfinite(self._search.losses)

        is_loose = (vectors**2 * is_flat[:, None]).sum(axis=2) > np.sqrt(_FLAT)
        is_loose |= ~self._has_effect | (errors > (high - low) / 2)
        is_loose |= self._fails_to_rise(covariances / errors.clip(1e-300)[:, :, None])
        is_undetermined = is_loose & ~is_at_bound & has_converged[:, None]
        is_known = has_converged[:, None] & ~(is_at_bound | is_undetermined)
        return Verdict(
            has_converged, is_at_bound, is_undetermined, np.where(is_known, errors, np.nan)
        )

    def _by_differences(self) -> Reals:
        points = self._search.points
        steps = _STEP * np.maximum(np.abs(points), 0.01 * np.minimum(self._scales, 1))
        moves = steps[:, :, None] * np.eye(points.shape[1])
        ends = [(points[:, None] + sign * moves).clip(*self._box) for sign in (1, -1)]
        up, down = (self._at(each)[1] for each in ends)
        with np.errstate(invalid="ignore", over="ignore"):
            rows = (up - down) / (ends[0] - ends[1]).diagonal(0, 1, 2)[:, :, None]
            return np.asarray((rows + rows.mT) / 2)

    def _fails_to_rise(self, moves: Reals) -> NDArray[np.bool_]:
        """Whether the loss stays level for two standard errors to one side, whatever its curvature.

        It does where the best value is infinite, as when a predictor separates the choices.
        """
        found = np.zeros(moves.shape[:2], bool)
        for sign in (2, -2):
            ends = self._search.points[:, None] + sign * moves
            inside = ends.clip(*self._box)
            is_level = self._at(inside)[0] < self._search.losses[:, None] + _LEAST_RISE
            found |= is_level & (ends == inside).all(axis=2)
        return found

    def _at(self, points: Reals) -> tuple[Reals, Reals]:
        """The losses and gradients at several points for each problem."""
        count, each, width = points.shape
        losses, gradients = self._function(np.arange(count).repeat(each), points.reshape(-1, width))
        return losses.reshape(count, each), gradients.reshape(points.shape)
