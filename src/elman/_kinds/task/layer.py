"""What a network must be like to be trained, and the sizes at which it will be."""

import re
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
from elman._compiler.language.clause import FEEDBACK
from elman._compiler.language.findings import Span, excerpt
from elman._compiler.language.ir import NOISE_INPUTS, Program, Sizes
from elman._compiler.language.printer import show
from elman._compiler.network.network import Network
from elman._compiler.runtime.arguments import axes_in_use
from elman._kinds.task.spec import TaskSpec

TARGET = "target"
_SCOPES = re.compile(r"(readout|layer\d+|task|choice|given|summary|export)\.")
START = "start"  # the input that a chosen initial context sets


class Layer:
    """A network, checked for training at some sizes. `program` is the part that `Y` needs."""

    def __init__(self, network: Network, spec: TaskSpec, sizes: Sizes, layers: int) -> None:
        self._network = network
        self._is_stacked = layers > 1
        self._declared = declared = network.sound_program()
        self._check_declarations()
        self.feature = declared.tensors["X"].axes[2]
        self.units = declared.tensors["Y"].axes[2:]
        if self.feature == TARGET and spec.inputs != spec.targets:
            self._refuse(f"its `X` runs along `{TARGET}`, but inputs and targets differ in size")
        by_data = {self.feature: spec.inputs, TARGET: spec.targets}
        axes = (a for a in declared.axes.values() if not a.role and a.name not in by_data)
        free = {axis.name: axis.default for axis in axes}
        for axis, size in sizes.items():
            if axis not in free:
                hint = suggestion(axis, free)
                raise ElmanError(f"The network has no axis `{axis}` whose size can be set. {hint}")
            free[axis] = whole_number(f"The size of `{axis}`", size)
        self.chosen_sizes = {axis: size for axis, size in free.items() if size}
        self.sizes = {**self.chosen_sizes, **by_data}
        self._nominal = nominal = {**nominal_sizes(declared), **self.sizes}
        self.program = self._needed(nominal, spec.is_causal)
        if unsized := next((a for a in axes_in_use(self.program) if not free.get(a, 1)), None):
            remedy = f'Give it `size={{"{unsized}": N}}`.'
            raise ElmanError(f"The axis `{unsized}` has no size. {remedy}")
        if self._is_stacked:
            if len(self.units) > 1:
                self._refuse("to be stacked in layers, its `Y` needs one axis of units")
            self._needed({**nominal, self.feature: self.sizes[self.units[0]]}, is_causal=False)

    @cached_property
    def finals(self) -> list[str]:
        """The outputs, such as `Y_h`, that belong to an example and need no more than `Y`."""
        declared = self._declared
        given = {*self.program.named("input", "param")}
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

    def given_inputs(self, context: tuple[float, ...] | None) -> dict[str, NDArray[np.float32]]:
        """The arrays that stand in for inputs' defaults. They are the same for every example."""
        given = {}
        for name, values in self._network.weights.items():
            axes = self._declared.tensors[name].axes
            if axes[:1] == (self._declared.batch,):
                axes = axes[1:]
                values = values[0, ...]
            if values.shape != (shape := tuple(self.sizes.get(axis) for axis in axes)):
                self._refuse(f"its array for `{name}` has shape {values.shape}, and needs {shape}")
            if self._is_stacked and self.feature in axes:
                self._refuse(
                    f"its array for `{name}` runs along the inputs, so fits one layer only"
                )
            given[name] = values.astype(np.float32)
        return given if context is None else {**given, START: self._context(context)}

    def _context(self, values: tuple[float, ...]) -> NDArray[np.float32]:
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

    def _check_declarations(self) -> None:
        """Raises unless `X`, `Y` and any feedback have the right axes."""
        program = self._declared
        rows = (program.time, program.batch)
        x, y, feedback = map(program.tensors.get, ("X", "Y", FEEDBACK))
        for tensor, form in ((x, "input X[time, batch, feature]"), (y, "let Y[t, b, h]")):
            if tensor is None or not form.startswith(tensor.kind):
                self._refuse(f"it needs `{form}`. `elman.Trainer` takes any inputs and loss")
            static = tensor.axes[2:]
            is_flat = len(static) == 1 or (tensor is y and len(static) > 1 and static[-1] != TARGET)
            if tensor.axes[:2] != rows or any(map(program.is_dynamic, static)) or not is_flat:
                order = "with time first and batch second"
                self._refuse(f"`{tensor.name}` must have the form `{form}`, {order}", tensor.span)
        if feedback and feedback.kind == "input" and feedback.axes != (*rows, TARGET):
            self._refuse(f"it must declare `{FEEDBACK}[time, batch, {TARGET}]`", feedback.span)
        for observed in self._network.observations:
            cause = "`train` has a loss of its own, so give a file with `~` to `elman.Trainer`"
            self._refuse(cause, observed.span)
        for name, tensor in program.tensors.items():
            if scope := _SCOPES.match(name):
                self._refuse(
                    f"`train` has a part called `{scope[1]}`, so rename yours", tensor.span
                )
        if TARGET in program.axes and program.is_dynamic(TARGET):
            self._refuse(f"the name `{TARGET}` is kept for the axis of what is predicted")

    def _needed(self, sizes: Sizes, is_causal: bool) -> Program:
        """The part of the network that `Y` needs, if it can be trained honestly at these sizes."""
        program = prune(self._network.sound_program(sizes), sizes, ["X", "Y"])
        clauses = [program.equations[position] for position in program.writers["Y"]]
        defined = tuple(region(program, sizes, clause, clause.target) for clause in clauses)
        if missed_element(whole_region(program, sizes, "Y"), defined):
            self._refuse("`Y` must be defined at every step and unit", program.tensors["Y"].span)
        fed = ("X", FEEDBACK, *NOISE_INPUTS, *self._network.weights)
        for name, tensor in program.tensors.items():
            if tensor.index_of:
                self._refuse(f"only `elman.Trainer` feeds the integer input `{name}`", tensor.span)
            is_supplied = tensor.initialiser or name in fed
            if tensor.kind == "input" and not is_supplied:
                cause = f"training supplies only `X`, so `{name}` needs a default such as `= 0.0`"
                self._refuse(f"{cause}. `elman.Trainer` takes any inputs", tensor.span)
            if tensor.kind == "param" and any(map(program.is_dynamic, tensor.axes)):
                self._refuse(
                    f"the parameter `{name}` cannot be sized by time or batch", tensor.span
                )
        if is_causal and (ahead := lookahead(program, sizes, "Y")):
            head = ahead.equation.origin.head
            access = ahead.access
            how = f"reads {show(access)}" if access else "depends on where the sequence ends"
            cause = f"it can see what it is to predict, because {show(head)} {how}"
            self._refuse(f"{cause}. Read only step t and those before it", (access or head).span)
        for equation in program.equations if FEEDBACK in program.named("input") else ():
            for read in equation.reads:
                if read.tensor == FEEDBACK and (program.step_offset(equation, read) or 0) >= 0:
                    self._refuse(
                        f"`{FEEDBACK}` is computed from `Y`, so read it at t - 1", read.span
                    )
        return program

    def _refuse(self, cause: str, span: Span | None = None) -> NoReturn:
        place = f"\n{excerpt(self._network.source, span)}" if span else ""
        raise ElmanError(f"{self._network.name} cannot be trained: {cause}.{place}")
