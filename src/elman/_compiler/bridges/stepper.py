"""A network that takes one step at each call, and keeps its state."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from elman._common.checks import whole_number
from elman._common.errors import ElmanError, suggestion
from elman._compiler.backends.extents import check_indices
from elman._compiler.backends.native import Executable, Routine
from elman._compiler.bridges.portable import Portable
from elman._compiler.bridges.stepped import stepped
from elman._compiler.runtime.arguments import as_numbers


class Stepper:
    """Call it with each input that has a time axis, by name, to get a dict of that step's outputs.

    Arrays have no time axis, and no batch axis unless it was made with `batch=`. Get one from a
    network's or a model's `stepper`. It is for one thread at a time.

    >>> counter = elman.Network('''axis t: time; input x[t];
    ...     let total[-1] = 0; let total[i in 0..t] = total[i - 1] + x[i];''').stepper()
    >>> float(counter(x=2)["total"]), float(counter(x=3)["total"])
    (2.0, 5.0)
    """

    def __init__(self, portable: Portable, batch: int | None) -> None:
        count = 1 if batch is None else whole_number("`batch=`", batch)
        if batch is not None and portable.program.batch is None:
            raise ElmanError("`batch=` needs a network with an axis `: batch`.")
        reals = (array for array in portable.weights.values() if array.dtype.kind == "f")
        dtype = np.result_type(np.float32, *reals)
        self._step = step = stepped(portable, count, dtype)
        program = step.program
        results = [*step.outputs.values(), *(each.source for each in step.carried.values())]
        computed = tuple(n for n in dict.fromkeys(results) if not program.tensors[n].is_given)
        self._code = Executable([Routine(program, computed)], step.sizes, dtype, weights_stay=True)
        self._workspace = workspace = self._code.workspace(1, count)
        workspace.set_lengths(np.ones(count if program.batch else 0, np.int64))

        views: dict[str, NDArray[Any]] = {}
        for name in dict.fromkeys([*program.named("input", "param"), *computed]):
            tensor = program.tensors[name]
            is_read = name in self._code.plan.buffers
            view = (
                workspace[name]
                if is_read
                else np.zeros(step.shape(name), np.int32 if tensor.integer else dtype)
            )
            view[...] = step.constants.get(name, 0)
            own: Any = (
                0 if batch is None and a == program.batch else slice(None) for a in tensor.axes
            )
            views[name] = view[*own, ...]
        self._inputs = {name: views[name] for name in step.inputs}
        # With these shapes, and a precision that fits, an array needs no further check.
        self._shapes = {
            name: None if program.tensors[name].integer else view.shape
            for name, view in self._inputs.items()
        }
        self._outputs = [(name, views[tensor]) for name, tensor in step.outputs.items()]
        self._moves = [(views[name], views[each.source]) for name, each in step.carried.items()]
        self._state = {each.label: (name, views[name]) for name, each in step.carried.items()}
        self.reset()

    def __call__(self, /, **inputs: ArrayLike) -> dict[str, NDArray[Any]]:
        views = self._inputs
        if inputs.keys() != views.keys():
            inputs = self._completed(inputs)
        for name, values in inputs.items():
            is_plain = type(values) is np.ndarray and values.shape == self._shapes[name]
            if not (is_plain and values.dtype.kind == "f"):  # type: ignore[union-attr]
                values = self._checked(name, values, views[name].shape)
            views[name][...] = values
        self._code.entry(self._workspace.address)
        outputs = {name: view.copy() for name, view in self._outputs}
        for state, source in self._moves:
            state[...] = source
        return outputs

    def reset(self) -> None:
        """Starts a new sequence, from the base cases.

        >>> stepper = elman.train(["b a", "d o"], hidden=4, epochs=2).stepper()
        >>> first = stepper(X=np.eye(5)[0])["prediction"]
        >>> stepper.reset()
        >>> bool((stepper(X=np.eye(5)[0])["prediction"] == first).all())
        True
        """
        for name, view in self._state.values():
            view[...] = self._step.first[name].reshape(view.shape)

    @property
    def state(self) -> dict[str, NDArray[Any]]:
        """A copy of all that the next step takes from the earlier ones. Assign some to set them."""
        return {label: view.copy() for label, (_, view) in self._state.items()}

    @state.setter
    def state(self, state: Mapping[str, ArrayLike]) -> None:
        if not isinstance(state, Mapping):
            raise ElmanError('`state` maps names to arrays, as in {"hidden": values}.')
        arrays = []
        for label, values in state.items():
            if label not in self._state:
                raise ElmanError(
                    f"The state has no `{label}`. {suggestion(str(label), self._state)}"
                )
            name, view = self._state[label]
            arrays.append((view, self._checked(name, values, view.shape, label)))
        for view, values in arrays:
            view[...] = values

    def _completed(self, inputs: Mapping[str, ArrayLike]) -> dict[str, Any]:
        for name in inputs.keys() - self._inputs.keys():
            raise ElmanError(f"A step takes no input `{name}`. {suggestion(name, self._inputs)}")
        completed = dict(inputs)
        for name, default in self._step.inputs.items():
            if name in inputs:
                continue
            if default is None:
                raise ElmanError(f"No array was given for `{name}`.")
            completed[name] = np.full(self._inputs[name].shape, default)
        return completed

    def _checked(
        self, name: str, values: ArrayLike, shape: tuple[int, ...], label: str = ""
    ) -> NDArray[Any]:
        array = as_numbers(label or name, values)
        if array.shape != shape:
            raise ElmanError(
                f"`{label or name}` has shape {array.shape}, and one step needs {shape}."
            )
        tensor = self._step.program.tensors[name]
        if tensor.integer:  # native code trusts its positions
            return check_indices(self._step.program, tensor, array, self._step.sizes, None)
        return array
