"""The native back end: `plan` decides loops and memory, `emit` writes LLVM, `jit` loads it.

Code outside the compiler uses only the names below.
"""

from elman._compiler.backends.native.executable import Executable
from elman._compiler.backends.native.frame import Ports
from elman._compiler.backends.native.job import Batches, Job, examples_in_cache
from elman._compiler.backends.native.plan.lower import Routine
from elman._compiler.backends.native.plan.precision import has_large_products
from elman._compiler.backends.native.target import (
    Operands,
    fastest_operands,
    is_imitated,
    vector_lanes,
)
from elman._compiler.backends.native.team import Team
from elman._compiler.backends.native.workspace import Workspace

__all__ = [
    "Batches",
    "Executable",
    "Job",
    "Operands",
    "Ports",
    "Routine",
    "Team",
    "Workspace",
    "examples_in_cache",
    "fastest_operands",
    "has_large_products",
    "is_imitated",
    "vector_lanes",
]
