"""Pictures of a trained model. Each draws on `axes`, or on new ones, and returns them.

Save one with `axes.figure.savefig("name.pdf")`. Of an ensemble, a picture of states or weights
shows the first member.
"""

from elman._kinds.base.figures import cluster_tree, components, hinton, trajectories
from elman._kinds.symbols.figures import gradient_fade, learning_curve, successors, surprisal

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
