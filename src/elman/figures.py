"""Pictures of a trained model. Each draws on `axes`, or on new ones, and returns them.

Save one with `axes.figure.savefig("name.pdf")`. Of an ensemble, a picture of states or weights
shows the first member.
"""

from elman._kinds.base.dynamics_figure import fixed_points
from elman._kinds.base.figures import gradient_fade, hinton, learning_curve, trajectories
from elman._kinds.symbols.figures import cluster_tree, components, successors, surprisal

__all__ = [
    "cluster_tree",
    "components",
    "fixed_points",
    "gradient_fade",
    "hinton",
    "learning_curve",
    "successors",
    "surprisal",
    "trajectories",
]
