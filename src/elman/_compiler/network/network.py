"""`elman.Network`."""

from __future__ import annotations

import html
import os
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from numpy.typing import ArrayLike, NDArray

from elman._common.checks import as_list, as_path, one_of, seed_number, whole_number
from elman._common.errors import ElmanError, suggestion
from elman._common.files import decode, read_bytes, write_bytes
from elman._compiler.graph.audit import audit, nominal_sizes, unsafe_accesses
from elman._compiler.graph.dependencies import default_outputs, mark_recurrent
from elman._compiler.language.elaborate import elaborate
from elman._compiler.language.findings import Finding, Problem
from elman._compiler.language.ir import Program, Sizes
from elman._compiler.language.parser import MAX_SOURCE_LENGTH
from elman._compiler.network.bundled import bundled_networks
from elman._compiler.network.dynamics import Dynamics, FixedPoints, Search
from elman._compiler.runtime.arguments import Arguments, check_arguments
from elman._compiler.runtime.bound import Backend
from elman._compiler.runtime.jacobian import Jacobian
from elman._compiler.runtime.runtime import Runtime

if TYPE_CHECKING:
    import torch

    from elman._compiler.bridges.portable import Portable
    from elman._compiler.views.check import Check


class Network:
    """A network's equations, ready to be audited, run and differentiated.

    Mistakes in `source` do not raise here: `audit` lists them, and running raises. `weights` are
    arrays for it to carry, which stand in for any that a call leaves out.
    """

    __module__ = "elman"

    def __init__(self, source: str, weights: Mapping[str, ArrayLike] | None = None) -> None:
        if not isinstance(source, str):
            raise ElmanError(
                "A Network takes the text of its equations. For a file, use Network.load."
            )
        text = unicodedata.normalize("NFC", source.removeprefix("\ufeff"))
        self._source = text.replace("\r\n", "\n").replace("\r", "\n")
        self.name = "The network"
        self._elaborated = elaborate(self._source)
        self.program = self._elaborated.program
        if not self._elaborated.problems:
            self.program = mark_recurrent(self.program)
        self._problems = audit(self._elaborated, nominal_sizes(self.program))
        self.runtime = Runtime(self.program, self.sound_program)
        checked = None if weights is None else check_arguments(self.sound_program(), weights, None)
        self._weights = checked.copies() if checked else {}

    @classmethod
    def load(cls, name: str | os.PathLike[str]) -> Network:
        """A bundled network, such as "gru", or the one in a file."""
        if not isinstance(name, str | os.PathLike):
            raise ElmanError(f"A network is a bundled name or a path, not {type(name).__name__}.")
        bundled = bundled_networks()
        path = bundled.get(name, Path(name)) if isinstance(name, str) else Path(name)
        if not os.path.lexists(path):
            raise ElmanError(
                f"`{name}` is neither a file nor a bundled network. "
                f"{suggestion(path.stem, bundled)}"
            )
        network = cls(decode(read_bytes(path, limit=4 * MAX_SOURCE_LENGTH), str(path)))
        network.name = os.fspath(name)
        return network

    @staticmethod
    def bundled() -> dict[str, str]:
        """The source of each network that comes with elman, by name."""
        return {name: path.read_text("utf-8") for name, path in bundled_networks().items()}

    @property
    def source(self) -> str:
        return self._source

    @property
    def weights(self) -> dict[str, NDArray[Any]]:
        """A copy of the arrays that it carries."""
        return {name: values.copy() for name, values in self._weights.items()}

    def __reduce__(self) -> tuple[type[Network], tuple[Any, ...]]:
        return Network, (self._source, self._weights or None)  # compiled code cannot be pickled

    def audit(self) -> list[Finding]:
        """Every error and warning, from the source alone, in order of position."""
        return [problem.located(self._source) for problem in self._problems]

    def run(
        self,
        arrays: Mapping[str, ArrayLike],
        observe: str | Sequence[str] | None = None,
        *,
        lengths: ArrayLike | None = None,
        backend: Backend = "native",
        seed: int = 0,
    ) -> dict[str, NDArray[Any]]:
        """The values of the `let`s named in `observe`; by default, of those that nothing reads.

        `arrays` holds the inputs and parameters by name, all float32 or all float64. `lengths`
        gives each example's number of steps; beyond it, inputs are ignored and outputs are zero.
        `seed` fixes the draws of any noise.
        """
        names = self._observed(observe)
        return self.runtime.run(names, self._arguments(arrays, lengths, backend, seed), backend)

    def advance(
        self,
        arrays: Mapping[str, ArrayLike],
        state: Mapping[str, ArrayLike] | None = None,
        observe: str | Sequence[str] | None = None,
        *,
        lengths: ArrayLike | None = None,
        backend: Backend = "native",
        seed: int = 0,
    ) -> tuple[dict[str, NDArray[Any]], dict[str, NDArray[Any]]]:
        """Runs one piece of a stream, and returns its outputs and the state to pass to the next.

        The state holds the last steps of each `let` that is read at a delay, and takes the place
        of the base cases. Outputs with no time axis cover the whole stream so far.
        """
        names = self._observed(observe)
        arguments = self._arguments(arrays, lengths, backend, seed)
        stream = self.runtime.stream(names, arguments)
        if isinstance(stream, str):
            raise ElmanError(f"{self.name} cannot be run in pieces: {stream}.")
        return stream.advance(arguments, state, backend)

    def gradients(
        self,
        arrays: Mapping[str, ArrayLike],
        of: str = "loss",
        bptt: int | None = None,
        *,
        wrt: str | Sequence[str] | None = None,
        lengths: ArrayLike | None = None,
        backend: Backend = "native",
        seed: int = 0,
    ) -> dict[str, NDArray[Any]]:
        """The gradient of the scalar `of` with respect to every parameter and input, by name.

        With `bptt=k`, gradients flow back only within chunks of k steps; 1 is Elman's rule.
        With `wrt`, only the arrays that it names are differentiated.
        """
        program = self.sound_program()
        if axes := program.tensors[self.let_named(of)].axes:
            raise ElmanError(
                f"`{of}` runs along {', '.join(axes)}, and a gradient needs one number. "
                "Add an equation such as `let loss = sum[…](…);`."
            )
        chunk = None if bptt is None else whole_number("bptt", bptt)
        chosen = None if wrt is None else tuple(dict.fromkeys(map(self._given, as_list(wrt))))
        arguments = self._arguments(arrays, lengths, backend, seed)
        return self.runtime.gradients(of, chosen, chunk, arguments)(arguments, backend)

    def jacobian(
        self,
        arrays: Mapping[str, ArrayLike],
        of: str = "Y_h",
        wrt: str = "start",
        *,
        lengths: ArrayLike | None = None,
        backend: Backend = "native",
        seed: int = 0,
    ) -> NDArray[Any]:
        """For each example, the derivatives of the `let` `of` by the input or parameter `wrt`.

        The shape is [batch, *the other axes of `of`, *the other axes of `wrt`]. If `of` has no
        batch axis, it is [*the axes of `of`, *the axes of `wrt`].
        """
        self.sound_program()
        jacobian = Jacobian(self.runtime, self.let_named(of), self._given(wrt), backend)
        return jacobian(self._arguments(arrays, lengths, backend, seed))

    def fixed_points(
        self, arrays: Mapping[str, ArrayLike], starts: Mapping[str, ArrayLike]
    ) -> FixedPoints:
        """The states that one step leaves as they are, stable or not, solved for in float64.

        The inputs in `arrays` are held at one step, and need no time or batch axis. `starts` has
        the states to search from, as [n, unit] by name.
        """
        arguments = self._dynamics.arguments(arrays, starts, self._weights)
        self.sound_program(
            {a: n for a, n in arguments.sizes.items() if not self.program.is_dynamic(a)}
        )
        return Search(self._dynamics, arguments).run()

    @cached_property
    def _dynamics(self) -> Dynamics:
        return Dynamics(self.sound_program(), self.name)

    def check(
        self,
        *,
        size: Mapping[str, int] | None = None,
        observe: str | Sequence[str] | None = None,
        cell: str | None = None,
        gradients: bool = False,
    ) -> Check:
        """What `elman check` reports with these options. Errors in the source do not raise."""
        from elman._compiler.views.check import Check

        sizes = self.axis_sizes(size or {})
        findings = [problem.located(self._source) for problem in audit(self._elaborated, sizes)]
        result = Check(self.name, findings)
        if result.passed:
            outputs = self._observed(observe)
            result.describe(self.program, sizes, outputs, observe is not None, cell, gradients)
        return result

    def describe(self) -> str:
        """What `elman check` says: the axes, the edges, the order and the number of parameters."""
        # Views load on use, so that scoring starts sooner.
        from elman._compiler.views.summary import summarise

        program = self.sound_program()
        return str(summarise(program, nominal_sizes(program), default_outputs(program)))

    def draw(self, path: str | os.PathLike[str]) -> None:
        """Draws the graph over a few steps, with any findings marked, as .svg or as .dot."""
        from elman._compiler.views.dot import as_dot
        from elman._compiler.views.svg import as_svg
        from elman._compiler.views.unrolled import unroll

        path = as_path("A picture", path)
        formats = {".svg": as_svg, ".dot": as_dot, ".gv": as_dot}
        if path.suffix.lower() not in formats:
            raise ElmanError(f"Cannot draw to {path}: its name must end in .svg or .dot.")
        text = formats[path.suffix.lower()](unroll(self.program, self._problems, self._source))
        write_bytes(path, text.encode())

    def to_torch(
        self,
        weights: Mapping[str, ArrayLike] | None = None,
        *,
        observe: str | Sequence[str] | None = None,
        size: Mapping[str, int] | None = None,
        seed: int = 0,
        backend: Literal["torch", "native"] = "torch",
    ) -> torch.nn.Module:
        """A module that takes the inputs, and returns the observed `let`s by name.

        A parameter that has no array starts as in training, at the sizes in `size`. With
        `backend="native"`, the module runs forward and backward on compiled code, on a CPU.
        """
        from elman._compiler.bridges.export import as_module
        from elman._compiler.network.exporting import with_first_weights

        portable = self._portable(weights, observe, size or {})
        return as_module(with_first_weights(portable, seed_number(seed)), backend)

    def to_onnx(
        self,
        path: str | os.PathLike[str],
        weights: Mapping[str, ArrayLike] | None = None,
        *,
        observe: str | Sequence[str] | None = None,
        size: Mapping[str, int] | None = None,
    ) -> None:
        """Writes an ONNX file, in float32. A parameter that has no array becomes an input."""
        from elman._compiler.bridges.export import write_onnx
        from elman._compiler.network.exporting import with_free_sizes

        portable = with_free_sizes(self._portable(weights, observe, size or {}), size or {})
        write_onnx(portable, as_path("A model", path))

    def _portable(
        self,
        weights: Mapping[str, ArrayLike] | None,
        observe: str | Sequence[str] | None,
        size: Mapping[str, int],
    ) -> Portable:
        from elman._compiler.network.exporting import portable, settled_sizes

        names = self._observed(observe)
        arguments = check_arguments(self.program, weights or {}, None, self._weights)
        sizes = settled_sizes(self.program, arguments, size)
        program = self.sound_program(self.axis_sizes(sizes))
        outputs = {name: name for name in names}
        return portable(program, sizes, arguments, outputs, {"equations": self._source})

    def _repr_html_(self) -> str:
        from elman._compiler.views.svg import as_svg
        from elman._compiler.views.unrolled import unroll

        texts = [self._source.strip(), *map(str, self.audit())]
        page = "".join(f"<pre>{html.escape(text)}</pre>" for text in texts)
        with suppress(ElmanError):  # too large to draw, or too broken
            page += as_svg(unroll(self.program, self._problems, self._source))
        return f'<div class="tex2jax_ignore mathjax_ignore" style="overflow-x: auto">{page}</div>'

    def axis_sizes(self, given: Sizes) -> Sizes:
        """A size for every axis: as given, else its default, else large."""
        program = self.program
        static = [axis for axis in program.axes if not program.is_dynamic(axis)]
        for axis, size in given.items() if program.axes else ():
            if axis not in static:
                raise ElmanError(
                    f"There is no axis `{axis}` whose size can be set. {suggestion(axis, static)}"
                )
            whole_number(f"The size of `{axis}`", size)
        return {**nominal_sizes(program), **given}

    def sound_program(self, sizes: Sizes | None = None) -> Program:
        """The program, unless it has errors in its source or at these sizes."""
        self._refuse(self._problems)
        if sizes is not None:
            self._refuse(unsafe_accesses(self.program, {**nominal_sizes(self.program), **sizes}))
        return self.program

    def _refuse(self, problems: Iterable[Problem]) -> None:
        findings = (problem.located(self._source) for problem in dict.fromkeys(problems))
        if errors := [str(finding) for finding in findings if finding.severity == "error"]:
            count = "an error" if len(errors) == 1 else f"{len(errors)} errors"
            if len(self._source.split()) == 1 and ";" not in self._source:
                errors.append("If that is a name or a path, use Network.load.")
            raise ElmanError("\n\n".join([f"{self.name} has {count}.", *errors]))

    def let_named(self, name: object) -> str:
        known = self.program.named("let", "local")
        if not isinstance(name, str) or name not in known:
            raise ElmanError(f"No `let` defines `{name}`. {suggestion(str(name), known)}")
        return name

    def _given(self, name: object) -> str:
        known = self.program.named("input", "param")
        known = [each for each in known if not self.program.tensors[each].integer]
        if not isinstance(name, str) or name not in known:
            hint = suggestion(str(name), known)
            raise ElmanError(f"`wrt=`: there is no real input or parameter `{name}`. {hint}")
        return name

    def _observed(self, observe: str | Sequence[str] | None) -> tuple[str, ...]:
        program = self.sound_program()
        if observe is None:
            return tuple(default_outputs(program))
        is_list = isinstance(observe, Iterable) and not isinstance(observe, str)
        return tuple(dict.fromkeys(map(self.let_named, observe if is_list else [observe])))

    def _arguments(
        self,
        arrays: Mapping[str, ArrayLike],
        lengths: ArrayLike | None,
        backend: str,
        seed: int = 0,
    ) -> Arguments:
        one_of("backend", backend, ("native", "reference"))
        arguments = check_arguments(self.program, arrays, lengths, self._weights)
        return arguments.seeded(self.program, seed_number(seed))
