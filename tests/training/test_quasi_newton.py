import numpy as np
import pytest
from scipy.optimize import minimize, rosen, rosen_der

from elman._training.quasi_newton import Box, minimise


def test_random_bounded_quadratics_end_where_scipy_does():
    random = np.random.default_rng(0)
    roots = random.normal(size=(60, 6, 6)) * 10 ** random.uniform(-1, 1, (60, 1, 6))
    matrices, centres = roots.mT @ roots, random.normal(size=(60, 6))
    box = Box(
        np.array([-np.inf, 0, -0.5, 0, -np.inf, -1]), np.array([np.inf, np.inf, 0.5, 1, 0, 1])
    )

    def function(numbers, points):
        slopes = np.einsum("pij,pj->pi", matrices[numbers], points - centres[numbers])
        return 0.5 * (slopes * (points - centres[numbers])).sum(axis=1), slopes

    start = np.array([1, 1, 0.2, 0.5, -1, 0])
    search = minimise(function, np.tile(start, (60, 1)), box, 1e-12)
    on_a_bound = 0
    for number, loss in enumerate(search.losses):
        theirs = minimize(
            lambda x, n=number: tuple(each[0] for each in function([n], x[None])),
            start,
            jac=True,
            bounds=list(zip(*box, strict=True)),
            options={"ftol": 1e-15, "gtol": 1e-10},
        )
        assert loss == pytest.approx(theirs.fun, abs=1e-6)
        on_a_bound += (
            (search.points[number] == box.low) | (search.points[number] == box.high)
        ).any()
    assert on_a_bound > 50


def test_a_curved_valley_is_followed_past_points_with_no_value():
    def function(_, points):
        losses = np.where(points[:, 1] < -0.2, np.nan, list(map(rosen, points)))
        return losses, np.array(list(map(rosen_der, points)))

    everywhere = Box(np.full(2, -np.inf), np.full(2, np.inf))
    search = minimise(function, np.array([[-1.2, 1], [0, 2], [0, -1]]), everywhere, 1e-14)
    np.testing.assert_allclose(search.points[:2], 1, atol=1e-5)
    assert search.losses[2] == np.inf
