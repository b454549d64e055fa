"""The fixed points of a recurrence whose inputs are held constant, and their stability."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from math import prod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from elman._common.arrays import Integers, Reals, finite_array
from elman._common.errors import ElmanError, suggestion, warn
from elman._compiler.backends.extents import require_memory
from elman._compiler.graph.audit import nominal_sizes
from elman._compiler.graph.dependencies import prune
from elman._compiler.graph.examples import sees_batch
from elman._compiler.graph.one_step import earlier, one_step
from elman._compiler.graph.pieces import NotPiecewiseError, state_out
from elman._compiler.graph.pullback import cotangent
from elman._compiler.language.ir import Program
from elman._compiler.language.noise import without_noise
from elman._compiler.network import newton
from elman._compiler.runtime.arguments import Arguments, as_numbers, check_arguments
from elman._compiler.runtime.bound import Arrays, Bound
from elman._compiler.runtime.runtime import Runtime

_FLOAT64 = np.dtype(np.float64)
_MOST_ELEMENTS = 2**18  # of the Jacobians that are worked on together, so that they stay in cache
_SAME = 1e-6  # points, or moduli of eigenvalues, that are nearer than this are not told apart


@dataclass(frozen=True, repr=False, eq=False)
class FixedPoints:
    """Distinct fixed points, the most stable first. `len` counts them.

    Get them from the method `fixed_points` of a model or a network.

    Attributes:
        states: Each state as [point, unit], by name.
        eigenvalues: Of one step's Jacobian, as [point, state size], the largest modulus first.
        residuals: For each point, the most that one step moves any unit.
        start: For each point, the number of a start that led to it, from 0.

    >>> arrays = {"X": [0.0], "W": [[1.0]], "R": [[0.5]], "bias": [0.0]}
    >>> found = elman.Network.load("elman").fixed_points(arrays, {"hidden": [[1.0]]})
    >>> len(found), found.stability, found.eigenvalues.real.round(3).tolist()
    (1, ['stable'], [[0.5]])
    """

    states: dict[str, Reals]
    eigenvalues: NDArray[np.complex128]
    residuals: Reals
    start: Integers

    @property
    def unstable(self) -> Integers:
        """For each point, how many of its eigenvalues lie outside the unit circle."""
        return np.asarray((np.abs(self.eigenvalues) > 1 + _SAME).sum(axis=1))

    @property
    def stability(self) -> list[str]:
        """For each point, "stable", "marginal" or such as "2 unstable directions".

        The points of a line attractor are marginal.
        """
        names = {0: "marginal", 1: "1 unstable direction"}
        return [
            "stable" if abs(largest) < 1 - _SAME else names.get(n, f"{n} unstable directions")
            for largest, n in zip(self.eigenvalues[:, 0], self.unstable, strict=True)
        ]

    def __len__(self) -> int:
        return len(self.residuals)

    def __repr__(self) -> str:
        counts = [f"{name}: {count}" for name, count in Counter(self.stability).items()]
        return f"<Fixed points of {', '.join(self.states)}. {'; '.join(counts) or 'None found'}>"


class Dynamics:
    """One step of a program's recurrence, with any noise at its mean, compiled in float64."""

    def __init__(self, program: Program, name: str) -> None:
        try:
            step = one_step(without_noise(program), nominal_sizes(program))
        except NotPiecewiseError as error:
            raise ElmanError(f"Fixed points need a cell that runs in pieces: {error}.") from None
        if not step.depths:
            raise ElmanError(f"{name} has no recurrent state, and so no fixed points.")
        self.states = list(step.depths)
        self._dependent = step.dependent
        self._given = without_noise(program).named("input", "param")
        self.outputs = [state_out(state) for state in self.states]
        self.program = step.program
        self.reads = prune(step.program, nominal_sizes(program), self.outputs).tensors
        self.lagged = [(s, lag + 1) for s, depth in step.depths.items() for lag in range(depth)]
        # Points run side by side as examples or, where that would mix them, as steps.
        has_examples = all(program.batch in program.tensors[s].axes for s in self.states)
        self.along = (
            program.batch if has_examples and not sees_batch(step.program) else program.time
        )
        self.runtime = Runtime(step.program)

    def arguments(
        self, arrays: Mapping[str, ArrayLike], starts: Mapping[str, ArrayLike], carried: Arrays
    ) -> Arguments:
        """The checked arrays and starts. One with time or batch has a first axis of starts."""
        if not isinstance(arrays, Mapping) or not isinstance(starts, Mapping):
            raise ElmanError('Pass arrays and starts by name, as in {"X": x}, starts={"s": s}.')
        for name in (name for name in arrays if name not in self._given):
            fix = suggestion(str(name), self._given)
            raise ElmanError(f"The network has no input or parameter `{name}`. {fix}")
        listed = ", ".join(f"`{name}`" for name in self.states)
        if starts.keys() - self._dependent != set(self.states):
            given = ", ".join(f"`{name}`" for name in starts) or "nothing"
            raise ElmanError(f"`starts=` must hold the states {listed}, but holds {given}.")
        for name in sorted(starts.keys() & self._dependent):
            message = (
                f"The starts of `{name}` are not used: it follows from {listed} and the inputs."
            )
            warn(message)
        used = {name: v for name, v in {**carried, **arrays}.items() if name in self.reads}
        used |= {name: starts[name] for name in self.states}
        rows = {name: self._rows(name, values) for name, values in used.items()}
        first = {name: self.laid_out(name, values[:1]) for name, values in rows.items()}
        checked = check_arguments(self.program, first, None)
        count = len(rows[self.states[0]])
        for name, values in rows.items():
            if len(values) != count and (name in self.states or len(values) != 1):
                raise ElmanError(
                    f"`{name}` has {len(values)} rows, but `{self.states[0]}` has {count} starts."
                )
            if name not in self.states and (values == values[0]).all():
                rows[name] = values[:1]
            elif self.along not in self.program.tensors[name].axes:
                raise ElmanError(f"In this network `{name}` must be the same for every start.")
        return replace(checked, arrays=rows, dtype=_FLOAT64)

    def laid_out(self, name: str, rows: NDArray[Any]) -> NDArray[Any]:
        """Rows for the points, with the axes that the tensor is declared to have."""
        axes = self.program.tensors[name].axes
        dynamic = [slot for slot, axis in enumerate(axes) if self.program.is_dynamic(axis)]
        if self.along not in axes:
            return np.expand_dims(rows[0], dynamic)
        point_slot = axes.index(self.along)
        others = [1 + slot - (slot > point_slot) for slot in dynamic if slot != point_slot]
        return np.moveaxis(np.expand_dims(rows, others), 0, point_slot)

    def _rows(self, name: str, given: ArrayLike) -> NDArray[Any]:
        """An array as [start or 1, *static axes], whether or not it has time and batch."""
        program = self.program
        tensor = program.tensors[name]
        values = as_numbers(name, given) if tensor.integer else finite_array(f"`{name}`", given)
        axes = list(tensor.axes)
        shape = values.shape
        static = [axis for axis in axes if not program.is_dynamic(axis)]
        if values.ndim == len(axes) and (name not in self.states or program.batch in axes):
            if program.time in axes and shape[axes.index(program.time)] != 1:
                raise ElmanError(f"`{name}` has shape {shape}, but is held: give just one step.")
            if program.batch in axes:
                values = np.moveaxis(values, axes.index(program.batch), 0)
            sizes = [size for axis, size in zip(axes, shape, strict=True) if axis in static]
        elif 0 <= values.ndim - len(static) <= (static != axes):
            sizes = list(shape[values.ndim - len(static) :])
        else:
            form = ", ".join(["n", *static] if name in self.states else static)
            raise ElmanError(f"`{name}` has shape {shape}, and needs the axes [{form}].")
        if not values.size:
            raise ElmanError(f"`{name}` has shape {shape}, and so is empty.")
        return values.reshape(-1, *sizes)


class Search:
    """The search from some starts. A point is a vector of all the states, end to end."""

    def __init__(self, dynamics: Dynamics, arguments: Arguments) -> None:
        self._dynamics = dynamics
        self._arguments = arguments
        lagged = [earlier(*each) for each in dynamics.lagged]
        self._forward = dynamics.runtime.values(dynamics.outputs, arguments)
        self._backward = dynamics.runtime.pullback(dynamics.outputs, lagged, arguments)
        self._shapes = {name: arguments.arrays[name].shape[1:] for name in dynamics.states}
        self._starts = flattened({name: arguments.arrays[name] for name in dynamics.states})
        ends = np.cumsum([prod(shape) for shape in self._shapes.values()])
        self._units = dict(zip(self._shapes, np.split(np.arange(ends[-1]), ends[:-1]), strict=True))
        # The unit that each element of the whole state, earlier steps included, is a value of.
        self._unit_of = np.concatenate([self._units[name] for name, _ in dynamics.lagged])
        self._is_latest = np.concatenate(
            [np.full(len(self._units[name]), lag == 1) for name, lag in dynamics.lagged]
        )
        require_memory(64 * len(self._unit_of) ** 2, "The Jacobian of one step")

    def run(self) -> FixedPoints:
        count, size = self._starts.shape
        groups = np.array_split(np.arange(count), min(count, 1 + count * size**2 // _MOST_ELEMENTS))
        solved = [newton.solve(self._step, self._jacobian, self._starts[g], g) for g in groups]
        points, errors = map(np.concatenate, zip(*solved, strict=True))
        kept = self._distinct(points, errors)
        eigenvalues = np.zeros((len(kept), len(self._unit_of)), np.complex128)
        residuals = np.zeros(len(kept))
        for row, number in enumerate(kept[:, None]):
            values = np.linalg.eigvals(self._whole_jacobian(points[number], number))
            eigenvalues[row] = values[np.argsort(-np.abs(values), kind="stable")]
            residuals[row] = np.abs(self._step(points[number], number) - points[number]).max()
        moduli = np.abs(eigenvalues)
        order = np.lexsort((moduli[:, 0], (moduli > 1 + _SAME).sum(axis=1)))
        kept = kept[order]
        return FixedPoints(self._states(points[kept]), eigenvalues[order], residuals[order], kept)

    def _distinct(self, points: Reals, errors: Reals) -> Integers:
        """The start that came nearest to each point. Points under different inputs are distinct."""
        arrays = self._arguments.arrays
        varying = {n: rows for n, rows in arrays.items() if len(rows) > 1 and n not in self._shapes}
        inputs = flattened({**varying, "": np.zeros(len(points))})
        # At a multiple root, Newton's step falls short of the distance by that multiple.
        margins = _SAME * newton.scale(points) + 10 * errors
        left = np.argsort(errors, kind="stable")[: np.isfinite(errors).sum()]
        kept = []
        while len(left):
            kept.append(best := left[0])
            is_apart = np.abs(points[left] - points[best]).max(axis=1) > margins[left]
            left = left[is_apart | (inputs[left] != inputs[best]).any(axis=1)]
        return np.array(kept, np.int64)

    def _states(self, points: Reals) -> dict[str, Reals]:
        return {n: points[:, self._units[n]].reshape(-1, *s) for n, s in self._shapes.items()}

    def _call(self, bound: Bound, points: Reals, numbers: Integers, cotangents: Arrays) -> Reals:
        dynamics = self._dynamics
        program = dynamics.program
        states = self._states(points)
        rows = {n: v[numbers] if len(v) > 1 else v for n, v in self._arguments.arrays.items()}
        rows |= {earlier(name, lag): states[name] for name, lag in dynamics.lagged}
        arrays = {name: dynamics.laid_out(name, values) for name, values in rows.items()}
        arrays |= {cotangent(state_out(n)): dynamics.laid_out(n, v) for n, v in cotangents.items()}
        sizes = {**self._arguments.sizes, str(dynamics.along): len(points)}
        lengths = np.full(sizes.get(str(program.batch), 0), sizes[str(program.time)])
        results = bound(Arguments(arrays, _FLOAT64, sizes, lengths, False))
        slots = {name: program.tensors[name].axes.index(str(dynamics.along)) for name in results}
        return flattened({name: np.moveaxis(results[name], slots[name], 0) for name in results})

    def _step(self, points: Reals, numbers: Integers) -> Reals:
        return self._call(self._forward, points, numbers, {})

    def _by_lag(self, points: Reals, numbers: Integers) -> Reals:
        """[point, unit, element of the whole state], from a copy of each point for each unit."""
        count, size = points.shape
        units = self._states(np.tile(np.eye(size), (count, 1)))
        rows = self._call(self._backward, points.repeat(size, 0), numbers.repeat(size), units)
        return rows.reshape(count, size, -1)

    def _jacobian(self, points: Reals, numbers: Integers) -> Reals:
        """At a fixed point a state is the same at every lag, so the lags' derivatives add up."""
        by_lag = self._by_lag(points, numbers)
        if self._is_latest.all():
            return by_lag
        return np.asarray(by_lag @ np.eye(points.shape[1])[self._unit_of])

    def _whole_jacobian(self, point: Reals, number: Integers) -> Reals:
        """The companion matrix: a step computes the latest values, and shifts the others back."""
        matrix = np.zeros((len(self._unit_of),) * 2)
        matrix[self._is_latest] = self._by_lag(point, number)[0]
        for unit in range(point.shape[1]):
            places = np.flatnonzero(self._unit_of == unit)
            matrix[places[1:], places[:-1]] = 1
        return matrix


def flattened(states: Mapping[str, NDArray[Any]]) -> Reals:
    """The states side by side, as [point, size]."""
    return np.hstack([rows.reshape(len(rows), prod(rows.shape[1:])) for rows in states.values()])
