"""What a network must be like to be trained, and the sizes at which it will be."""

from functools import cached_property
from typing import NoReturn

import numpy as np
from numpy.typing import NDArray

from elman._common.checks import whole_number
from elman._common.errors import ElmanError, suggestion
from elman._compiler.graph.audit import nominal_sizes
from elman._compiler.graph.causality import lookahead
from elman._compiler.graph.dependencies import default_outputs, prune
from elman._compiler.graph.regions import missed_element, region, whole_region
from elman._compiler.language.elaborate import FEEDBACK
from elman._compiler.language.findings import Span, excerpt
from elman._compiler.language.ir import Program, Sizes
from elman._compiler.language.printer import show
from elman._compiler.network.arguments import axes_in_use
from elman._compiler.network.network import Network
from elman._kinds.task.spec import TaskSpec

TARGET = "target"
START = "start"  # the input that a chosen initial context sets


class Layer:
    """A network, checked for training at some sizes. `program` is the part that `Y` needs."""

    def __init__(self, network: Network, spec: TaskSpec, sizes: Sizes, layers: int) -> None:
        self._declared = declared = _check_form(network)
        self.feature, self.units = declared.tensors["X"].axes[2], declared.tensors["Y"].axes[2:]
        if self.feature == TARGET and spec.inputs != spec.targets:
            _refuse(
                network, f"its `X` runs along `{TARGET}`, but inputs and targets differ in size"
            )
        by_data = {self.feature: spec.inputs, TARGET: spec.targets}
        axes = (a for a in declared.axes.values() if not a.role and a.name not in by_data)
        free = {axis.name: axis.default for axis in axes}
        for axis, size in sizes.items():
            if axis not in free:
                raise ElmanError(
                    f"The network has no axis `{axis}` whose size can be set. "
                    f"{suggestion(axis, free)}"
                )
            free[axis] = whole_number(f"The size of `{axis}`", size)
        self.chosen_sizes = {axis: size for axis, size in free.items() if size}
        self.sizes = {**self.chosen_sizes, **by_data}
        self._nominal = nominal = {**nominal_sizes(declared), **self.sizes}
        self.program = _check_needed(network, nominal, spec.is_causal)
        if unsized := [a for a in axes_in_use(self.program) if a in free and not free[a]]:
            raise ElmanError(
                f'The axis `{unsized[0]}` has no size. Give it `size={{"{unsized[0]}": N}}`.'
            )
        if layers > 1:
            if len(self.units) > 1:
                raise ElmanError(
                    "To be stacked in layers, a network's `Y` needs one axis of units."
                )
            _check_needed(network, {**nominal, self.feature: self.sizes[self.units[0]]}, False)

    @cached_property
    def finals(self) -> list[str]:
        """The outputs, such as `Y_h`, that belong to an example and need no more than `Y`."""
        declared, given = self._declared, {*self.program.named("input", "param")}
        return [
            name
            for name in default_outputs(declared)
            if name != "Y"
            and declared.batch in declared.tensors[name].axes
            and given.issuperset(prune(declared, self._nominal, [name]).named("input", "param"))
        ]

    @cached_property
    def with_finals(self) -> Program:
        return prune(self._declared, self._nominal, ["X", "Y", *self.finals])

    @property
    def has_summary(self) -> bool:
        """Whether `Y_h` is like `Y` without time, and can stand in for it."""
        tensors = self._declared.tensors
        is_alike = "Y_h" in self.finals and tensors["Y_h"].axes == tensors["Y"].axes[1:]
        return is_alike and FEEDBACK not in self.program.named("input")

    def context(self, values: tuple[float, ...]) -> NDArray[np.float32]:
        start = self.program.tensors.get(START)
        if not (start and start.kind == "input" and start.axes[:1] == (self.program.batch,)):
            raise ElmanError(
                f"`initial_context=` sets an input `{START}[batch, unit]`. This network has none."
            )
        shape = [self.sizes.get(axis, 0) for axis in start.axes[1:]]
        if len(values) not in (1, np.prod(shape)):
            raise ElmanError(
                f"`initial_context=` has {len(values)} values. Give one, or all {np.prod(shape)}."
            )
        return np.resize(np.array(values, np.float32), shape)


def _check_form(network: Network) -> Program:
    """The network's program, if its `X` and `Y` have the right axes."""
    program = network._sound()
    x, y, feedback = map(program.tensors.get, ("X", "Y", FEEDBACK))
    for tensor, kind, form in (
        (x, "input", "input X[time, batch, feature]"),
        (y, "let", "let Y[t, b, h]"),
    ):
        if tensor is None or tensor.kind != kind:
            _refuse(network, f"it needs `{form}`")
        static = tensor.axes[2:]
        is_flat = len(static) == 1 or (tensor is y and len(static) > 1 and static[-1] != TARGET)
        if (
            tensor.axes[:2] != (program.time, program.batch)
            or any(map(program.is_dynamic, static))
            or not is_flat
        ):
            _refuse(
                network,
                f"`{tensor.name}` must have the form `{form}`, with time first and batch second",
                tensor.span,
            )
    if (
        feedback
        and feedback.kind == "input"
        and feedback.axes != (program.time, program.batch, TARGET)
    ):
        _refuse(network, f"it must declare `{FEEDBACK}[time, batch, {TARGET}]`", feedback.span)
    if TARGET in program.axes and program.is_dynamic(TARGET):
        _refuse(network, f"the name `{TARGET}` is kept for the axis of what is predicted")
    return program


def _check_needed(network: Network, sizes: Sizes, is_causal: bool) -> Program:
    """The part of the network that `Y` needs, if that can be trained honestly at these sizes."""
    program = prune(network._sound(sizes), sizes, ["X", "Y"])
    clauses = [program.equations[position] for position in program.writers["Y"]]
    defined = tuple(region(program, sizes, clause, clause.target) for clause in clauses)
    if missed_element(whole_region(program, sizes, "Y"), defined):
        _refuse(network, "`Y` must be defined at every step and unit", program.tensors["Y"].span)
    for name, tensor in program.tensors.items():
        if tensor.kind == "input" and name not in ("X", FEEDBACK) and not tensor.initialiser:
            _refuse(
                network,
                f"training supplies only `X`, so `{name}` needs a default such as `= 0.0`",
                tensor.span,
            )
        if tensor.kind == "param" and any(map(program.is_dynamic, tensor.axes)):
            _refuse(
                network, f"the parameter `{name}` cannot be sized by time or batch", tensor.span
            )
    if is_causal and (ahead := lookahead(program, sizes, "Y")):
        head = ahead.equation.origin.head
        how = (
            f"reads {show(ahead.access)}" if ahead.access else "depends on where the sequence ends"
        )
        cause = f"it can see what it is to predict, because {show(head)} {how}"
        _refuse(
            network, f"{cause}. Read only step t and those before it", (ahead.access or head).span
        )
    for equation in program.equations:
        for read in equation.reads:
            is_feedback = read.tensor == FEEDBACK and program.tensors[FEEDBACK].kind == "input"
            if is_feedback and (program.step_offset(equation, read) or 0) >= 0:
                _refuse(
                    network, f"`{FEEDBACK}` is computed from `Y`, so read it at t - 1", read.span
                )
    return program


def _refuse(network: Network, cause: str, span: Span | None = None) -> NoReturn:
    place = f"\n{excerpt(network.source, span)}" if span else ""
    raise ElmanError(f"{network._name} cannot be trained: {cause}.{place}")
