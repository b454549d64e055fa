"""Name resolution: ties each use of a name to its declaration, and checks ranks.

Carries on past a mistake, so that one pass finds them all. A read or clause that is at fault
is listed as such, and later passes leave it out.
"""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

from elman._common.errors import suggestion
from elman._compiler.language import syntax
from elman._compiler.language.findings import Code, Problem, Span
from elman._compiler.language.ir import CALLS, DRAWS, Axis, Index, Position, Size, Tensor, walk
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
    binder_of: dict[Subscript | Name, Subscript] = field(default_factory=dict)
    lookup_of: dict[Subscript, Element] = field(default_factory=dict)
    local_of: dict[Name, Name] = field(default_factory=dict)
    local_counts: Counter[str] = field(default_factory=Counter)
    reads: list[Element] = field(default_factory=list)
    faulty: set[Node] = field(default_factory=set)
    problems: list[Problem] = field(default_factory=list)

    def report(self, code: Code, span: Span, cause: str, fix: str, *faulty: Node) -> None:
        self.problems.append(Problem(code, span, cause, fix))
        self.faulty.update(faulty)


_Scope = Mapping[str, Subscript | Name]


def resolve(file: syntax.File) -> Names:
    names = Names()
    for declaration in file.axes:
        _declare_axis(names, declaration)
    for tensor in file.tensors:
        _declare_tensor(names, tensor)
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
    if not file.clauses:
        fix = "Add one, such as `let Y[t, b, i] = X[t, b, i];`."
        names.report("syntax", Span(), "The source has no equation", fix)
    return names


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
    names.declared[name] = tensor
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
    if head.name in names.axes or (declared and declared.kind == "param"):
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
    scope: _Scope = {}
    for subscript in head.subscripts:
        is_position = subscript.at.name is None or subscript.at.name in names.axes
        if subscript.bounds or subscript.lookup or not is_position:
            scope = _bind(names, subscript, scope, head)
    _resolve(names, clause.body, scope)


def _bind(names: Names, binder: Subscript, scope: _Scope, owner: Node) -> _Scope:
    name, span = binder.at.name, binder.span
    is_shifted = binder.at.amount and not isinstance(owner, Element)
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
        case syntax.Operation(args=args):
            for arg in args:
                _resolve(names, arg, scope)
        case syntax.Call(arguments=arguments):
            _check_call(names, node)
            for argument in arguments:
                _resolve(names, argument, scope)
        case syntax.Reduction(binders=binders, body=body):
            for binder in binders:
                scope = _bind(names, binder, scope, node)
            _resolve(names, body, scope)
        case syntax.Block(bindings, result):
            for local, value in bindings:
                _resolve(names, value, scope)
                names.local_counts[local.name] += 1
                scope = {**scope, local.name: local}
            _resolve(names, result, scope)


def _check_call(names: Names, call: syntax.Call) -> None:
    function, count = call.function, len(call.arguments)
    counts = {**{name: (n,) for name, n in CALLS.items()}, **DRAWS}
    if function not in counts:
        cause = f"There is no function `{function}`"
        names.report("unknown-name", call.span, cause, suggestion(function, counts))
    elif count not in counts[function]:
        cause = f"`{function}` cannot take {count} argument{'' if count == 1 else 's'}"
        forms = (f"`{function}({'x' if n == 1 else 'a, b'})`" for n in counts[function])
        names.report("syntax", call.span, cause, f"Write {' or '.join(forms)}.")


def _resolve_name(names: Names, node: Name, scope: _Scope) -> None:
    meaning = scope.get(node.name)
    if isinstance(meaning, Name):
        names.local_of[node] = meaning
    elif meaning:
        names.binder_of[node] = meaning
    elif node.name in names.ranks:
        _check_rank(names, node)
    elif node.name not in names.axes:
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
