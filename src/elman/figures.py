"""Pictures of a trained model. Each draws on `axes`, or on new ones, and returns them.

Save one with `axes.figure.savefig("name.pdf")`. Of an ensemble, a picture of states or weights
shows the first member.
"""

from elman._figures.behaviour import gradient_fade, learning_curve, successors, surprisal
from elman._figures.representations import cluster_tree, components, hinton, trajectories

__all__ = [
    "cluster_tree",
    "components",
    "gradient_fade",
    "hinton",
    "learning_curve",
    "successors",
    "surprisal",
    "trajectories",
]
