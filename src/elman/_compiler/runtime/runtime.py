"""A program, and whatever has been bound for it: values, gradients, pullbacks and streams."""

from collections.abc import Callable, Hashable, Sequence
from functools import cached_property
from typing import TypeVar

from elman._common.cache import Cache
from elman._compiler.graph.audit import nominal_sizes
from elman._compiler.graph.dependencies import prune
from elman._compiler.graph.differentiate import differentiate
from elman._compiler.graph.lengths import clock_arrays, with_clocks_as_inputs
from elman._compiler.graph.pieces import NotPiecewiseError, in_pieces
from elman._compiler.graph.pullback import pullback
from elman._compiler.language.ir import Program, Sizes
from elman._compiler.runtime.arguments import Arguments
from elman._compiler.runtime.bound import Arrays, Backend, Bound
from elman._compiler.runtime.stream import Stream, block_steps

_Made = TypeVar("_Made")


class Runtime:
    """Binds a program once for each request, precision and set of static sizes.

    `audit` raises if the program is unsafe at some static sizes. Leave it out only for a program
    that was audited at the sizes which it will be given.
    """

    def __init__(self, program: Program, audit: Callable[[Sizes], object] | None = None) -> None:
        self.program = program
        self._audit = audit
        self._cache = Cache()

    def values(self, names: Sequence[str], arguments: Arguments) -> Bound:
        """Gives these tensors."""

        def bind(sizes: Sizes) -> Bound:
            results = {name: name for name in names}
            return Bound(prune(self.program, sizes, names), results, sizes, arguments.dtype)

        return self._once(("values", *names), arguments, bind)

    def gradients(
        self, of: str, wrt: tuple[str, ...] | None, bptt: int | None, arguments: Arguments
    ) -> Bound:
        """Gives the gradients of the scalar `of`. With no `wrt`, they are for every real array."""
        program = self.program

        def bind(sizes: Sizes) -> Bound:
            # An array that the loss ignores gets zeros, provided that its shape is known.
            needed = prune(program, sizes, [of]).tensors
            every = [
                name
                for name in program.named("param", "input")
                if not program.tensors[name].integer
                if name in needed or set(program.tensors[name].axes) <= arguments.sizes.keys()
            ]
            derived = differentiate(program, sizes, of, every if wrt is None else wrt, bptt)
            adjoints = prune(derived.program, sizes, derived.gradients.values())
            return Bound(adjoints, derived.gradients, sizes, arguments.dtype)

        return self._once(("gradients", of, wrt, bptt), arguments, bind)

    def pullback(
        self, of: Sequence[str], wrt: Sequence[str], arguments: Arguments, saved: Sequence[str] = ()
    ) -> Bound:
        """Takes a `cotangent` for each of `of`, and gives the gradients of their weighted sum."""

        def bind(sizes: Sizes) -> Bound:
            program, gradients = pullback(self.program, sizes, of, wrt, saved)
            return Bound(program, gradients, sizes, arguments.dtype)

        return self._once(("pullback", tuple(of), tuple(wrt), tuple(saved)), arguments, bind)

    def stream(self, names: Sequence[str], arguments: Arguments) -> Stream | str:
        """A way to get these tensors a piece of time after another, or why there is none."""

        def bind(sizes: Sizes) -> Stream | str:
            try:
                return Stream(in_pieces(self.program, sizes, names), names, sizes, arguments.dtype)
            except NotPiecewiseError as error:
                return str(error)

        return self._once(("stream", *names), arguments, bind)

    def run(self, names: Sequence[str], arguments: Arguments, backend: Backend) -> Arrays:
        """The values of these tensors. A long run goes in blocks, if the program allows."""
        if arguments.sizes.get(self.program.time or "", 0) > block_steps(arguments):
            stream = self._clocked.stream(names, arguments)
            if isinstance(stream, Stream) and (
                stream.allows_ragged_blocks or not arguments.is_ragged
            ):
                clocks = clock_arrays(arguments.sizes[str(self.program.time)], arguments.lengths)
                return stream.in_blocks(arguments.plus(clocks), backend)
        return self.values(names, arguments)(arguments, backend)

    @cached_property
    def _clocked(self) -> "Runtime":
        """A block does not know where it lies, or how long the whole is, unless it is told."""
        program = with_clocks_as_inputs(self.program)
        return self if program is self.program else Runtime(program, self._audit)

    def _once(
        self, request: Hashable, arguments: Arguments, bind: Callable[[Sizes], _Made]
    ) -> _Made:
        program = self.program
        static = {axis: n for axis, n in arguments.sizes.items() if not program.is_dynamic(axis)}

        def audit_and_bind() -> _Made:
            if self._audit:
                self._audit(static)
            return bind({**nominal_sizes(program), **static})

        key = (request, arguments.dtype, frozenset(static.items()), frozenset(arguments.sizes))
        return self._cache.get(key, audit_and_bind)
