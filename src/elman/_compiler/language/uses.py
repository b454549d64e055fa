"""What a `use` binds, and the names that it brings into a file."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from elman._common.errors import suggestion
from elman._compiler.language import syntax
from elman._compiler.language.ir import NOISE_INPUTS, TOTALS, Program, Tensor
from elman._compiler.language.names import Names
from elman._compiler.language.parser import MAX_INTEGER
from elman._compiler.language.syntax import Name, Number


@dataclass
class Joint:
    """How a part fits into the file that uses it. Keys are the part's own names."""

    use: syntax.Use
    part: Program
    axes: dict[str, str] = field(default_factory=dict)  # each axis, under its name in the file
    tensors: dict[str, Name] = field(default_factory=dict)  # those bound to the file's
    numbers: dict[str, float] = field(default_factory=dict)  # those bound to a number

    def scoped(self, name: str) -> str:
        return f"{self.use.name.name}.{name}"

    @property
    def own_tensors(self) -> dict[str, Tensor]:
        """Those that are not the file's, under the names that the file has for them."""
        ours = {*self.tensors, *NOISE_INPUTS, *self.totals}
        return {self.scoped(name): t for name, t in self.part.tensors.items() if name not in ours}

    @property
    def totals(self) -> list[str]:
        """The sums of observations and of priors, which a file and all its parts share."""
        return [
            name
            for name in TOTALS
            if name in self.part.tensors
            and not self.part.writers[name]
            and not self.part.tensors[name].is_given
        ]

    def placed(self, tensor: Tensor) -> Tensor:
        """One of the part's tensors, on the file's axes."""
        axes = tuple(self.axes[axis] for axis in tensor.axes)
        return replace(tensor, axes=axes, index_of=tensor.index_of and self.axes[tensor.index_of])


def declare_parts(names: Names, parts: Iterable[tuple[syntax.Use, Program]]) -> list[Joint]:
    """Declares what is left of each part once it is bound, under the file's name for it."""
    joints: dict[str, Joint] = {}
    for use, part in parts:
        if use.name.name in joints or "." in use.name.name:
            cause = f"`{use.name.name}` is another part's name, or has a dot in it"
            names.report("overlap", use.name.span, cause, "Give this part a plain name of its own.")
            continue
        joints[use.name.name] = joint = Joint(use, part)
        _declare_axes(names, joint)
    for joint in joints.values():  # an axis may be bound to that of a part further down
        _check_bound_axes(names, joint)
        _declare_tensors(names, joint)
    return list(joints.values())


def check_links(names: Names, joint: Joint) -> None:
    """Checks the tensors that a part is bound to, once the file's own are known."""
    for name, ours in joint.tensors.items():
        theirs, declared = joint.placed(joint.part.tensors[name]), names.declared.get(ours.name)
        label = f"`{name}` of `{joint.use.source.name}`"
        if ours.name not in names.ranks:
            fix = suggestion(ours.name, names.ranks)
            names.report("unknown-name", ours.span, f"No tensor is called `{ours.name}`", fix)
        elif (rank := names.ranks[ours.name]) != len(theirs.axes):
            counted = f"{rank} {'index' if rank == 1 else 'indices'}"
            cause = f"`{ours.name}` has {counted}, and {label} has {len(theirs.axes)}"
            fix = f"Give it the form [{', '.join(joint.part.tensors[name].axes)}]."
            names.report("rank-mismatch", ours.span, cause, fix)
        elif theirs.integer != bool(declared and declared.integer):
            cause = f"Only one of `{ours.name}` and {label} is an integer input"
            names.report("axis-mismatch", ours.span, cause, "Bind like to like.")
        elif declared and declared.kind == "param" and not _is_within(declared, theirs):
            low, high = theirs.bounds
            cause = f"`{ours.name}` may leave the bounds of {label}, which are {low:g} and {high:g}"
            names.report("bounds", ours.span, cause, "Give it bounds that lie within those.")
        else:
            names.links.append((theirs, ours))


def _is_within(ours: Tensor, theirs: Tensor) -> bool:
    return theirs.bounds[0] <= ours.bounds[0] and ours.bounds[1] <= theirs.bounds[1]


def _declare_axes(names: Names, joint: Joint) -> None:
    part = joint.part
    links = _links(names, joint)
    bound = (part.tensors[name] for name in joint.tensors)
    brought = {axis for tensor in bound for axis in (*tensor.axes, tensor.index_of)}
    for name, axis in part.axes.items():
        ours = links.get(name)
        shared = (each.name for each in names.axes.values() if axis.role and each.role == axis.role)
        if isinstance(ours, Name):
            joint.axes[name] = ours.name
        elif found := next(shared, None):
            joint.axes[name] = found
        else:
            joint.axes[name] = own = (
                name if axis.role and name not in names.axes else joint.scoped(name)
            )
            size = int(ours.value) if ours else axis.default
            if own in names.axes:
                cause = f"The axis `{own}` is declared twice"
                names.report("overlap", joint.use.name.span, cause, f"Bind it: `{name} = …`.")
            names.axes[own] = replace(axis, name=own, default=size)
            if name in brought and not (ours or axis.role):
                names.loose.add(own)


def _links(names: Names, joint: Joint) -> dict[str, Name | Number]:
    """Notes the tensors that are bound, and gives the axes that are."""
    part = joint.part
    given = [name for name in part.named("input", "param") if name not in NOISE_INPUTS]
    axes: dict[str, Name | Number] = {}
    for theirs, ours in joint.use.links:
        name = theirs.name
        if name in {*axes, *joint.tensors, *joint.numbers}:
            names.report("overlap", theirs.span, f"`{name}` is bound twice", "Remove one.")
        elif name in part.axes:
            is_size = isinstance(ours, Name) or (
                ours.value.is_integer() and 1 <= ours.value <= MAX_INTEGER
            )
            if is_size and not (isinstance(ours, Number) and part.axes[name].role):
                axes[name] = ours
            else:
                fix = "Bind it to one of your axes or, unless it is time or batch, to a count."
                names.report("axis-mismatch", ours.span, f"This is no size for `{name}`", fix)
        elif name not in given:
            cause = f"`{joint.use.source.name}` has no input, parameter or axis `{name}`"
            names.report("unknown-name", theirs.span, cause, suggestion(name, [*given, *part.axes]))
        elif isinstance(ours, Name):
            joint.tensors[name] = ours
        elif part.tensors[name].integer:
            cause = f"`{name}` is an integer input"
            names.report("axis-mismatch", ours.span, cause, "Bind it to one of yours.")
        else:
            joint.numbers[name] = ours.value
    return axes


def _check_bound_axes(names: Names, joint: Joint) -> None:
    for theirs, ours in joint.use.links:
        if not (isinstance(ours, Name) and (axis := joint.part.axes.get(theirs.name))):
            continue
        if ours.name not in names.axes:
            cause = f"There is no axis `{ours.name}`"
            names.report("unknown-name", ours.span, cause, suggestion(ours.name, names.axes))
        elif names.axes[ours.name].role != axis.role:
            cause = f"`{theirs.name}` and `{ours.name}` have different roles"
            fix = "Time and batch are shared as they are. Bind other axes to other axes."
            names.report("axis-mismatch", ours.span, cause, fix)


def _declare_tensors(names: Names, joint: Joint) -> None:
    for own, tensor in joint.own_tensors.items():
        names.declared[own] = replace(joint.placed(tensor), name=own)
        names.ranks[own] = len(tensor.axes)
        names.of_parts.add(own)
