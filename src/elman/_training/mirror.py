"""Copying weights and moments between rows of `State.values` and a workspace."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from elman._common.arrays import Integers
from elman._compiler.backends.native import Workspace
from elman._training.lanes import lanes_first
from elman._training.state import Layout

_MOST_LISTED = 30_000  # numbers. Up to here, a call for each tensor costs more than its copying


class Mirror:
    """A row for each lane. A small network goes in one call, by a list of each number's place."""

    def __init__(self, workspace: Workspace, layout: Layout, lanes: int) -> None:
        self._rows = np.zeros((lanes, layout.width), layout.dtype)
        views = layout.views(self._rows)
        self._pairs = [(rows, lanes_first(workspace[name], lanes)) for name, rows in views.items()]
        self._memory = workspace.numbers
        self._places: Integers | None = None
        if self._rows.size <= _MOST_LISTED:
            self._places = np.zeros(self._rows.shape, np.int64)
            for name, places in layout.views(self._places).items():
                places[...] = lanes_first(workspace.places(name), lanes)

    def load(self, values: NDArray[Any], rows: Integers) -> None:
        values.take(rows, axis=0, out=self._rows, mode="clip")
        if self._places is not None:
            self._memory[self._places] = self._rows
            return
        for in_rows, in_workspace in self._pairs:
            in_workspace[...] = in_rows

    def unload(self) -> NDArray[Any]:
        if self._places is not None:
            return self._memory.take(self._places, out=self._rows, mode="clip")
        for in_rows, in_workspace in self._pairs:
            in_rows[...] = in_workspace
        return self._rows
