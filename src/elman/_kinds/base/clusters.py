"""The geometry of hidden states: means, Ward's tree, neighbours and principal components."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.cluster.hierarchy import linkage
from scipy.sparse import csr_array
from scipy.spatial.distance import pdist, squareform

from elman._common.arrays import Reals


def means_by(labels: NDArray[Any], rows: Reals) -> Reals:
    """The mean row for each label from 0 to the greatest; zeros for one that never occurs."""
    shares = 1 / np.bincount(labels)[labels]
    return np.asarray(csr_array((shares, (labels, np.arange(len(labels))))) @ rows)


def ward(points: Reals) -> Reals:
    return np.asarray(linkage(pdist(points), "ward"))


def branches(points: Reals) -> list[frozenset[int]]:
    """The points on each branch of Ward's tree, from the leaves to the root."""
    found = [frozenset([number]) for number in range(len(points))]
    for left, right in ward(points)[:, :2].astype(int):
        found.append(found[left] | found[right])
    return found


def nearest_neighbours(points: Reals) -> NDArray[np.int64]:
    distances = squareform(pdist(points))
    np.fill_diagonal(distances, np.inf)
    return np.asarray(distances.argmin(axis=1))


@dataclass(frozen=True)
class Plane:
    """The plane of the first two principal components."""

    centre: Reals
    directions: Reals  # [2, unit]
    shares: Reals  # of the variance

    @staticmethod
    def of(points: Reals) -> "Plane":
        centre = points.mean(axis=0)
        _, sizes, directions = np.linalg.svd(points - centre, full_matrices=False)
        # A component's sign is arbitrary, so its largest loading is made positive.
        directions *= np.sign(
            np.take_along_axis(directions, np.abs(directions).argmax(1)[:, None], 1)
        )
        shares = np.append(sizes**2 / (np.sum(sizes**2) or 1), 0)[:2]
        return Plane(centre, np.vstack([directions, 0 * centre])[:2], shares)

    def project(self, points: Reals) -> Reals:
        return np.asarray((points - self.centre) @ self.directions.T)
