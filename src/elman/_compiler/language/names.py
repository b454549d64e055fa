"""Name resolution: ties each use of a name to its declaration, and checks ranks.

Carries on past a mistake, so that one pass finds them all. A read or clause that is at fault
is listed as such, and later passes leave it out.
"""

import math
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

from elman._common.errors import suggestion
from elman._compiler.language import syntax
from elman._compiler.language.distributions import DISTRIBUTIONS
from elman._compiler.language.findings import Code, Problem, Span
from elman._compiler.language.ir import (
    CALLS,
    DRAWS,
    LOG_LIKELIHOOD,
    LOG_PRIOR,
    Apply,
    Axis,
    Const,
    Expr,
    Index,
    Position,
    Size,
    Tensor,
    walk,
)
from elman._compiler.language.parser import ParseError
from elman._compiler.language.syntax import Clause, Element, Name, Node, Subscript

MAX_CLAUSES = 64  # per tensor, since every pair of its clauses is checked for overlap


@dataclass
class Names:
    axes: dict[str, Axis] = field(default_factory=dict)
    declared: dict[str, Tensor] = field(default_factory=dict)
    ranks: dict[str, int] = field(default_factory=dict)
    # The subscripts that introduce variables, and for each use of a variable, its binder.
    binders: list[Subscript] = field(default_factory=list)
    binder_of: dict[Subscript | Node, Subscript] = field(default_factory=dict)
    lookup_of: dict[Subscript, Element] = field(default_factory=dict)
    local_of: dict[Name, Name] = field(default_factory=dict)
    local_counts: Counter[str] = field(default_factory=Counter)
    functions: dict[str, syntax.Function] = field(default_factory=dict)
    # What the parts have of their own is declared too. A loose axis of theirs may yet prove to be
    # one of ours, by the pairs in `links`: a part's tensor, and ours that is bound to it.
    of_parts: set[str] = field(default_factory=set)
    loose: set[str] = field(default_factory=set)
    links: list[tuple[Tensor, Name]] = field(default_factory=list)
    # Variables that may take their axis from an integer input: those compared with one.
    compared: list[tuple[Subscript, Element | Name]] = field(default_factory=list)
    reads: list[Element] = field(default_factory=list)
    faulty: set[Node] = field(default_factory=set)
    problems: list[Problem] = field(default_factory=list)

    def report(self, code: Code, span: Span, cause: str, fix: str, *faulty: Node) -> None:
        self.problems.append(Problem(code, span, cause, fix))
        self.faulty.update(faulty)


_Scope = Mapping[str, Subscript | Name]


def declare_axes(file: syntax.File) -> Names:
    names = Names()
    for declaration in file.axes:
        _declare_axis(names, declaration)
    return names


def resolve(file: syntax.File, names: Names, totals: Collection[str] = ()) -> None:
    """Adds to `names`, which has the file's axes and what its parts declare. They have `totals`."""
    for tensor in file.tensors:
        _declare_tensor(names, tensor)
    _declare_totals(names, file, totals)
    for function in file.functions:
        _declare_function(names, function)
    for clause in file.clauses:
        name, rank = clause.head.name, len(clause.head.subscripts)
        if name not in names.declared:
            # When clauses disagree, a forgotten index is likelier than an invented one.
            names.ranks[name] = max(rank, names.ranks.get(name, 0))
    counts: Counter[str] = Counter()
    for clause in file.clauses:
        counts[name := clause.head.name] += 1
        if counts[name] > MAX_CLAUSES:
            cause = f"`{name}` has more clauses than the limit of {MAX_CLAUSES}"
            raise ParseError(clause.head.span, cause, "Join them with a range: `t in -9..0`.")
        _resolve_clause(names, clause)
    for function in names.functions.values():
        _resolve_function(names, function)
    for observation in file.observations:
        _resolve_observation(names, observation)
    if not (file.clauses or file.observations or file.uses):
        fix = "Add one, such as `let Y[t, b, i] = X[t, b, i];`."
        names.report("syntax", Span(), "The source has no equation", fix)


def _declare_axis(names: Names, declaration: syntax.AxisDeclaration) -> None:
    axis, span = declaration.axis, declaration.span
    if axis.name in names.axes:
        names.report("overlap", span, f"The axis `{axis.name}` is declared twice", "Remove one.")
    elif axis.role and any(other.role == axis.role for other in names.axes.values()):
        cause = f"A network has at most one {axis.role} axis"
        names.report("axis-mismatch", span, cause, f"Remove `: {axis.role}` from one of them.")
        names.axes[axis.name] = Axis(axis.name)
    else:
        names.axes[axis.name] = axis


def _declare_tensor(names: Names, tensor: Tensor) -> None:
    name, span = tensor.name, tensor.span
    if name in names.declared or name in names.axes:
        names.report("overlap", span, f"`{name}` is declared twice", "Rename one of them.")
        return
    names.declared[name] = tensor = _with_pi(names, tensor)
    _check_start(names, tensor)
    names.ranks[name] = len(tensor.axes)
    for axis, uses in Counter(tensor.axes).items():
        slots = zip(tensor.axes, tensor.directions, strict=False)
        directions = {direction for slot, direction in slots if slot == axis}
        if axis not in names.axes:
            fix = f"{suggestion(axis, names.axes)} Or declare it: `axis {axis};`."
            names.report("unknown-name", span, f"There is no axis `{axis}`", fix)
        elif uses > 1 and tensor.kind == "param" and not {"out", "in"} <= directions:
            cause = f"`{name}` has two slots on `{axis}`, and nothing says which way it maps"
            names.report("axis-mismatch", span, cause, f"Write `[out {axis}, in {axis}]`.")
    for formula in tensor.initialiser.formulas if tensor.initialiser else ():
        for node in walk(formula):
            match node:
                case Position(Index(Size(axis))):
                    _check_static(names, axis, span, f"`{name}` cannot start from")
    if tensor.index_of:
        _check_static(names, tensor.index_of, span, f"`{name}` cannot index")
    if tensor.initialiser and tensor.initialiser.rule == "orthogonal" and len(tensor.axes) < 2:
        cause = f"`{name}` is not a matrix, so it cannot be orthogonal"
        names.report("rank-mismatch", span, cause, "Start it with a number or `uniform(w)`.")


def _declare_totals(names: Names, file: syntax.File, of_parts: Collection[str]) -> None:
    """Declares the sums of the observations and of the priors, so that a loss can read them."""
    spans = dict.fromkeys(of_parts, file.uses[0].source.span) if of_parts else {}
    for observation in reversed(file.observations):
        if tensor := names.declared.get(observation.head.name):
            spans[LOG_PRIOR if tensor.kind == "param" else LOG_LIKELIHOOD] = observation.head.span
    roles = {axis.role: axis.name for axis in names.axes.values()}
    rows = tuple(roles[role] for role in ("time", "batch") if role in roles)
    taken = {clause.head.name: clause.head.span for clause in file.clauses}
    taken |= {name: tensor.span for name, tensor in names.declared.items()}
    for name, span in spans.items():
        if name in {*taken, *names.axes}:
            cause = f"A file with `~` has a `{name}` already"
            names.report("overlap", taken.get(name, span), cause, "Rename yours.")
        else:
            axes = rows if name == LOG_LIKELIHOOD else ()
            names.declared[name], names.ranks[name] = (
                Tensor(name, axes, "let", span=span),
                len(axes),
            )


def _with_pi(names: Names, tensor: Tensor) -> Tensor:
    """In a parameter's start, `pi` is the number unless it is the size of an axis."""

    def known(formula: Expr) -> Expr:
        if isinstance(formula, Apply):
            return Apply(formula.op, tuple(map(known, formula.args)))
        return Const(math.pi) if formula == Position(Index(Size("pi"))) else formula

    if "pi" in names.axes or not (start := tensor.initialiser):
        return tensor
    return replace(tensor, initialiser=replace(start, formulas=tuple(map(known, start.formulas))))


def _check_start(names: Names, tensor: Tensor) -> None:
    start, (low, high) = tensor.initialiser, tensor.bounds
    if start and start.rule == "constant" and not (start.formulas or low <= start.value <= high):
        cause = f"`{tensor.name}` starts at {start.value:g}, which is outside its bounds"
        names.report("bounds", tensor.span, cause, "Start it inside them, or give it no start.")


def _declare_function(names: Names, function: syntax.Function) -> None:
    name, span = function.name.name, function.name.span
    if name in {*names.functions, *CALLS, *DRAWS, "sum", "transposed"}:
        names.report("overlap", span, f"There is a function `{name}` already", "Rename this one.")
    else:
        names.functions[name] = function


def _resolve_function(names: Names, function: syntax.Function) -> None:
    scope: dict[str, Subscript | Name] = {}
    for argument in function.arguments:
        if scope.setdefault(argument.name, argument) is not argument:
            cause = f"`{argument.name}` names two arguments"
            names.report("syntax", argument.span, cause, "Rename one of them.")
    earlier = len(names.reads)
    _resolve(names, function.body, scope)
    for read in names.reads[earlier:]:
        fix = f"Give it one more argument, and pass `{read.name}[…]` where it is called."
        names.report("syntax", read.span, "A function reads nothing that has indices", fix, read)


def _resolve_observation(names: Names, observation: syntax.Observation) -> None:
    head, call = observation.head, observation.distribution
    tensor, distribution = names.declared.get(head.name), DISTRIBUTIONS.get(call.function)
    if tensor is None or not tensor.is_given:
        cause = f"`{head.name}` is neither an input nor a parameter, so it has no distribution"
        known = [name for name, each in names.declared.items() if each.is_given]
        names.report("unknown-name", head.span, cause, suggestion(head.name, known), head)
        return
    _check_rank(names, head)
    if distribution is None:
        cause = f"There is no distribution `{call.function}`"
        names.report(
            "unknown-name", call.span, cause, suggestion(call.function, DISTRIBUTIONS), head
        )
        return
    is_ranged = any(binder.bounds for binder in observation.binders)
    shape = len(call.arguments), len(observation.binders), is_ranged
    if shape != (len(distribution.arguments), distribution.is_categorical, False):
        fix = f"Write {distribution.form(call.function)}."
        names.report("syntax", call.span, f"`{call.function}` is not written like this", fix, head)
    elif distribution.is_categorical and not (tensor.integer and tensor.index_of in names.axes):
        cause = f"`{call.function}` picks a position on an axis, and `{head.name}` holds none"
        fix = f"Declare the axis that it indexes: `input {head.name}[…]: AXIS;`."
        names.report("axis-mismatch", head.span, cause, fix, head)
    scope = _bind_head(names, head)
    for binder in observation.binders:
        scope = _bind(names, binder, scope, head, may_shift=False)
    for argument in call.arguments:
        _resolve(names, argument, scope)


def _check_static(names: Names, axis: str, span: Span, refusal: str) -> None:
    if axis not in names.axes:
        cause = f"There is no axis `{axis}`"
        names.report("unknown-name", span, cause, suggestion(axis, names.axes))
    elif names.axes[axis].role:
        cause = f"{refusal} `{axis}`, whose size changes from call to call"
        names.report("axis-mismatch", span, cause, "Use an axis that is neither time nor batch.")


def _resolve_clause(names: Names, clause: Clause) -> None:
    head = clause.head
    declared = names.declared.get(head.name)
    if head.name in names.of_parts:
        part, _, own = head.name.partition(".")
        fix = f"To set an input of the part, bind it in its `use`: `{own} = …`."
        names.report("overlap", head.span, f"`{head.name}` belongs to the part `{part}`", fix, head)
    elif head.name in names.axes or (declared and declared.kind == "param"):
        cause = f"`{head.name}` is already {'a parameter' if declared else 'an axis'}"
        names.report("overlap", head.span, cause, "Give this equation another name.", head)
    elif declared and declared.integer:
        cause = f"`{head.name}` is an integer input, so it takes no clause"
        names.report("overlap", head.span, cause, "Start the range that reads it later.", head)
    _check_rank(names, head)
    batch = [axis.name for axis in names.axes.values() if axis.role == "batch"]
    if clause.mixes and clause.mixes.name not in ("batch", *batch):
        cause = "Only examples can be mixed"
        names.report("syntax", clause.mixes.span, cause, "Write `mixes batch let …`.")
    _resolve(names, clause.body, _bind_head(names, head))


def _bind_head(names: Names, head: Element) -> _Scope:
    scope: _Scope = {}
    for subscript in head.subscripts:
        is_position = subscript.at.name is None or subscript.at.name in names.axes
        if subscript.bounds or subscript.lookup or not is_position:
            scope = _bind(names, subscript, scope, head, may_shift=True)
    return scope


def _bind(names: Names, binder: Subscript, scope: _Scope, owner: Node, may_shift: bool) -> _Scope:
    name, span = binder.at.name, binder.span
    is_shifted = binder.at.amount and not may_shift
    if name is None or name in names.axes or binder.lookup or is_shifted:
        fix = "Write a new name, such as `k` or `k in 0..unit`."
        names.report("syntax", span, "A variable must stand here", fix, owner)
        return scope
    if name in scope:
        cause = f"`{name}` already has a meaning here"
        names.report("syntax", span, cause, f"Give this one its own name: `{name}2`.", owner)
    for bound in binder.bounds or ():
        if bound.name in scope:
            fix = (
                "Write a total over the steps so far as a recurrence, which adds one step at a "
                "time."
            )
            names.report("syntax", span, "A range cannot depend on a variable", fix, owner)
        elif bound.name is not None and bound.name not in names.axes:
            cause = f"There is no axis `{bound.name}`"
            names.report("unknown-name", span, cause, suggestion(bound.name, names.axes), owner)
    names.binders.append(binder)
    names.binder_of[binder] = binder
    return {**scope, name: binder}


def _resolve(names: Names, node: Node, scope: _Scope) -> None:
    match node:
        case syntax.Number():
            pass
        case Name():
            _resolve_name(names, node, scope)
        case Element():
            _resolve_element(names, node, scope)
        case syntax.Operation(op, args):
            for arg in args:
                _resolve(names, arg, scope)
            for one, other in (args, args[::-1]) if op in ("==", "!=") else ():
                if one in names.binder_of and isinstance(other, Element | Name):
                    names.compared.append((names.binder_of[one], other))
        case syntax.Reduction("softmax", _, body):
            _resolve_softmax(names, node, scope)
            _resolve(names, body, scope)
        case syntax.Call(arguments=arguments):
            _check_call(names, node)
            for argument in arguments:
                _resolve(names, argument, scope)
        case syntax.Reduction(binders=binders, body=body):
            for binder in binders:
                scope = _bind(names, binder, scope, node, may_shift=False)
            _resolve(names, body, scope)
        case syntax.Block(bindings, result):
            for local, value in bindings:
                _resolve(names, value, scope)
                names.local_counts[local.name] += 1
                scope = {**scope, local.name: local}
            _resolve(names, result, scope)


def _resolve_softmax(names: Names, node: syntax.Reduction, scope: _Scope) -> None:
    for variable in node.binders:
        binder = scope.get(variable.at.name or "")
        if isinstance(binder, Subscript) and not (variable.bounds or variable.at.amount):
            names.binder_of[variable] = binder
        else:
            cause = "`softmax` runs over a variable that is in use here already"
            fix = "Write it like `let p[t, b, a] = softmax[a](x[t, b, a]);`."
            names.report("syntax", variable.span, cause, fix, node)


def _check_call(names: Names, call: syntax.Call) -> None:
    function, count = call.function, len(call.arguments)
    counts = {**{name: (n,) for name, n in CALLS.items()}, **DRAWS}
    counts |= {name: (len(each.arguments),) for name, each in names.functions.items()}
    if function not in counts:
        cause = f"There is no function `{function}`"
        names.report("unknown-name", call.span, cause, suggestion(function, counts))
    elif count not in counts[function]:
        cause = f"`{function}` cannot take {count} argument{'' if count == 1 else 's'}"
        forms = [f"`{function}({'x' if n == 1 else 'a, b'})`" for n in counts[function]]
        if defined := names.functions.get(function):
            forms = [f"`{function}({', '.join(a.name for a in defined.arguments)})`"]
        names.report("syntax", call.span, cause, f"Write {' or '.join(forms)}.")


def _resolve_name(names: Names, node: Name, scope: _Scope) -> None:
    meaning = scope.get(node.name)
    if isinstance(meaning, Name):
        names.local_of[node] = meaning
    elif meaning:
        names.binder_of[node] = meaning
    elif node.name in names.ranks:
        _check_rank(names, node)
    elif node.name not in (*names.axes, "pi"):
        fix = suggestion(node.name, [*scope, *names.ranks, *names.axes])
        names.report("unknown-name", node.span, f"Nothing defines `{node.name}`", fix, node)


def _resolve_element(names: Names, node: Element, scope: _Scope) -> None:
    if node.name in names.ranks:
        _check_rank(names, node)
    elif isinstance(scope.get(node.name), Name):
        cause = f"`{node.name}` is defined in a block, so it is one number for this element"
        names.report("rank-mismatch", node.span, cause, f"Write `{node.name}` alone.", node)
    else:
        fix = suggestion(node.name, names.ranks)
        names.report("unknown-name", node.span, f"Nothing defines `{node.name}`", fix, node)
    for subscript in node.subscripts:
        name = subscript.at.name
        if subscript.bounds:
            fix = "Put the range on the left of `=`, or in `sum[…]`."
            names.report("syntax", subscript.span, "A read takes no range", fix, node)
        elif subscript.lookup:
            _resolve_lookup(names, node, subscript, subscript.lookup, scope)
        elif isinstance(binder := scope.get(name or ""), Subscript):
            names.binder_of[subscript] = binder
        elif name in names.declared and names.declared[name].integer and not subscript.at.amount:
            _resolve_lookup(names, node, subscript, Element(name, (), subscript.span), scope)
        elif name is not None and name not in names.axes:
            fix = f"Name it on the left of `=`, or sum over it: `sum[{name}](…)`."
            names.report("unknown-name", subscript.span, f"`{name}` is not a variable", fix, node)
    names.reads.append(node)


def _resolve_lookup(
    names: Names, owner: Element, subscript: Subscript, lookup: Element, scope: _Scope
) -> None:
    _resolve_element(names, lookup, scope)
    names.lookup_of[subscript], tensor = lookup, names.declared.get(lookup.name)
    if lookup in names.faulty or (tensor and tensor.integer and tensor.index_of not in names.axes):
        names.faulty.add(owner)
    elif not (tensor and tensor.integer):
        cause = f"`{lookup.name}` is not an integer input, so it cannot be an index"
        fix = f"Declare the axis that it indexes: `input {lookup.name}[…]: AXIS;`."
        names.report("axis-mismatch", lookup.span, cause, fix, owner)


def _check_rank(names: Names, node: Element | Name) -> None:
    rank, given = names.ranks[node.name], len(node.subscripts) if isinstance(node, Element) else 0
    if given != rank:
        tensor = names.declared.get(node.name)
        cause = f"`{node.name}` has {rank} {'index' if rank == 1 else 'indices'}, not {given}"
        which = f"its axes: {', '.join(tensor.axes)}" if tensor else "its other clauses' indices"
        fix = f"Give one for each of {which}." if rank else f"Write `{node.name}` alone."
        names.report("rank-mismatch", node.span, cause, fix, node)
