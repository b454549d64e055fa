"""`elman.Network`."""

from __future__ import annotations

import os
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from numpy.typing import ArrayLike, NDArray

from elman._backends import reference
from elman._backends.native.executable import Executable
from elman._backends.native.plan.lower import Routine
from elman._checks import one_of, whole_number
from elman._errors import ElmanError, suggestion
from elman._files import read_text
from elman._graph.audit import audit, nominal_sizes, unsafe_accesses
from elman._graph.dependencies import default_outputs, prune
from elman._graph.differentiate import differentiate
from elman._graph.examples import needing_equal_lengths
from elman._language.elaborate import elaborate
from elman._language.findings import Finding, Problem
from elman._language.ir import Program, Sizes
from elman._language.parser import MAX_SOURCE_LENGTH
from elman._language.printer import show
from elman._network.arguments import Arguments, check_arrays, check_lengths, zero_beyond_lengths
from elman._network.bundled import bundled_networks

Backend = Literal["native", "reference"]


@dataclass(frozen=True)
class _Gradient:
    of: str
    bptt: int | None


@dataclass
class _Prepared:
    program: Program
    results: Mapping[str, str]  # the caller's name for each output
    executable: Executable | None = None


class Network:
    """A network's equations, ready to be audited, run and differentiated.

    Mistakes in `source` do not raise here: `audit` lists them, and running raises.
    """

    __module__ = "elman"

    def __init__(self, source: str) -> None:
        if not isinstance(source, str):
            raise ElmanError(
                "A Network takes the text of its equations. For a file, use Network.load."
            )
        text = unicodedata.normalize("NFC", source.removeprefix("\ufeff"))
        self._source = text.replace("\r\n", "\n").replace("\r", "\n")
        self._name = "The network"
        elaborated = elaborate(self._source)
        self._program, self._problems = elaborated.program, audit(elaborated)
        self._prepared: dict[object, _Prepared] = {}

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
        network = cls(read_text(path, limit=4 * MAX_SOURCE_LENGTH))
        network._name = os.fspath(name)
        return network

    @property
    def source(self) -> str:
        return self._source

    def __reduce__(self) -> tuple[type[Network], tuple[str]]:
        return Network, (self._source,)  # compiled code cannot be pickled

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
    ) -> dict[str, NDArray[Any]]:
        """The values of the `let`s named in `observe`; by default, of those that nothing reads.

        `arrays` holds the inputs and parameters by name, all float32 or all float64. `lengths`
        gives each example's number of steps; beyond it, inputs are ignored and outputs are zero.
        """
        program = self._sound()
        if observe is None:
            observe = default_outputs(program)
        names = (
            list(observe)
            if isinstance(observe, Iterable) and not isinstance(observe, str)
            else [observe]
        )
        request = tuple(self._let(name) for name in names)
        return self._evaluate(request, check_arrays(program, arrays), lengths, backend)

    def gradients(
        self,
        arrays: Mapping[str, ArrayLike],
        of: str = "loss",
        bptt: int | None = None,
        *,
        lengths: ArrayLike | None = None,
        backend: Backend = "native",
    ) -> dict[str, NDArray[Any]]:
        """The gradient of the scalar `of` with respect to every parameter and input, by name.

        With `bptt=k`, gradients flow back only within chunks of k steps; 1 is Elman's rule.
        """
        program = self._sound()
        if axes := program.tensors[self._let(of)].axes:
            raise ElmanError(
                f"`{of}` runs along {', '.join(axes)}, and a gradient needs one number. "
                "Add an equation such as `let loss = sum[…](…);`."
            )
        request = _Gradient(of, None if bptt is None else whole_number("bptt", bptt))
        return self._evaluate(request, check_arrays(program, arrays), lengths, backend)

    def _sound(self, sizes: Sizes | None = None) -> Program:
        """The program, unless it has errors in its source or at these sizes."""
        self._refuse(self._problems)
        if sizes is not None:
            self._refuse(unsafe_accesses(self._program, {**nominal_sizes(self._program), **sizes}))
        return self._program

    def _refuse(self, problems: Iterable[Problem]) -> None:
        findings = (problem.located(self._source) for problem in dict.fromkeys(problems))
        if errors := [str(finding) for finding in findings if finding.severity == "error"]:
            count = "an error" if len(errors) == 1 else f"{len(errors)} errors"
            raise ElmanError("\n\n".join([f"{self._name} has {count}.", *errors]))

    def _let(self, name: object) -> str:
        known = self._program.named("let", "local")
        if not isinstance(name, str) or name not in known:
            raise ElmanError(f"No `let` defines `{name}`. {suggestion(str(name), known)}")
        return name

    def _evaluate(
        self,
        request: tuple[str, ...] | _Gradient,
        arguments: Arguments,
        given_lengths: ArrayLike | None,
        backend: Backend,
    ) -> dict[str, NDArray[Any]]:
        one_of("backend", backend, ("native", "reference"))
        static = {a: size for a, size in arguments.sizes.items() if not self._program.is_dynamic(a)}
        key = (request, arguments.dtype, frozenset(static.items()), frozenset(arguments.arrays))
        if key not in self._prepared:
            self._prepared[key] = self._prepare(request, static, arguments)
        prepared = self._prepared[key]
        program, outputs = prepared.program, tuple(prepared.results.values())
        arrays, lengths = (
            arguments.complete(program),
            check_lengths(program, arguments, given_lengths),
        )
        sizes = {**dict.fromkeys(program.axes, 0), **arguments.sizes}
        if (lengths < sizes.get(program.time or "", 0)).any() and (
            access := needing_equal_lengths(program)
        ):
            raise ElmanError(
                f"With `lengths`, {show(access)} does not say whose length applies. "
                "Index it by the example's own batch variable, or use sequences of one length."
            )
        if backend == "reference":
            values = reference.run(program, sizes, arguments.dtype, arrays, lengths, outputs)
        else:
            if prepared.executable is None:
                prepared.executable = Executable(Routine(program, outputs), static, arguments.dtype)
            values = prepared.executable(sizes, arrays, lengths, outputs)
        return {
            name: zero_beyond_lengths(program, output, values[output], lengths)
            for name, output in prepared.results.items()
        }

    def _prepare(
        self, request: tuple[str, ...] | _Gradient, static: Sizes, arguments: Arguments
    ) -> _Prepared:
        program = self._sound(static)
        sizes = {**nominal_sizes(program), **static}
        if not isinstance(request, _Gradient):
            return _Prepared(prune(program, sizes, request), {name: name for name in request})
        needed = prune(program, sizes, [request.of]).tensors
        wrt = [
            name
            for name in program.named("param", "input")
            if name in needed or set(program.tensors[name].axes) <= arguments.sizes.keys()
        ]
        derived = differentiate(program, sizes, request.of, wrt, request.bptt)
        return _Prepared(
            prune(derived.program, sizes, derived.gradients.values()), derived.gradients
        )
