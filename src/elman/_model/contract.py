"""What a network must be like to be trained as a predictor of the next symbol."""

from typing import NoReturn

from elman._errors import ElmanError
from elman._graph.causality import lookahead
from elman._graph.dependencies import prune
from elman._graph.regions import missed_element, region, whole_region
from elman._language.elaborate import FEEDBACK
from elman._language.findings import Span, excerpt
from elman._language.ir import Program, Sizes
from elman._language.printer import show
from elman._network.network import Network

TARGET = "target"


def check_form(network: Network) -> Program:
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
        _refuse(network, f"the name `{TARGET}` is kept for the axis of symbols to predict")
    return program


def check_predictor(network: Network, sizes: Sizes) -> Program:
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
    if ahead := lookahead(program, sizes, "Y"):
        head = ahead.equation.origin.head
        how = f"reads {show(ahead.access)}" if ahead.access else "depends on where the word ends"
        cause = f"it can see the symbol that it is to predict, because {show(head)} {how}"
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
    raise ElmanError(f"{network._name} cannot be trained to predict symbols: {cause}.{place}")
