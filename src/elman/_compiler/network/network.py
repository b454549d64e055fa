"""`elman.Network`."""

from __future__ import annotations

import html
import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

from numpy.typing import ArrayLike, NDArray

from elman._common.checks import as_list, as_path, one_of, seed_number, whole_number
from elman._common.errors import ElmanError, suggestion
from elman._common.files import check_destination, write_bytes
from elman._common.sorts import GRAPH, HEADER, MODEL, ONNX, PAGE, export_sort
from elman._compiler.graph.assembly import assemble
from elman._compiler.graph.audit import audit, nominal_sizes, unsafe_accesses
from elman._compiler.graph.dependencies import default_outputs, mark_recurrent
from elman._compiler.graph.likelihood import with_likelihood
from elman._compiler.graph.simulator import simulator
from elman._compiler.language.findings import Finding, Problem
from elman._compiler.language.ir import Program, Sizes
from elman._compiler.network.bundled import bundled_networks
from elman._compiler.network.dynamics import Dynamics, FixedPoints, Search
from elman._compiler.network.parts import Parts, read_source
from elman._compiler.network.simulation import Simulation
from elman._compiler.runtime.arguments import Arguments, check_arguments
from elman._compiler.runtime.bound import Backend
from elman._compiler.runtime.jacobian import Jacobian
from elman._compiler.runtime.runtime import Runtime

if TYPE_CHECKING:
    import torch

    from elman._compiler.bridges.portable import Portable
    from elman._compiler.bridges.stepper import Stepper
    from elman._compiler.views.check import Check


class Network:
    """A network's equations, ready to be audited, run and differentiated.

    To train one, pass it to `elman.train` as `network=`, or to `elman.Trainer`.

    Args:
        source: The text of the equations. Mistakes in it do not raise here: `audit` lists them,
            and running raises. For a file or a bundled network, use `Network.load`.
        weights: Arrays by name, with their axes as declared. They stand in for any that a call
            leaves out.

    >>> network = elman.Network('''
    ...     axis time: time; input X[time]; param decay;
    ...     let Y[-1] = 0.0;
    ...     let Y[t in 0..time] = decay * Y[t - 1] + X[t];''', weights={"decay": 0.5})
    >>> network.run({"X": [8.0, 0.0, 0.0]}, "Y")["Y"].tolist()
    [8.0, 4.0, 2.0]
    """

    __module__ = "elman"

    def __init__(self, source: str, weights: Mapping[str, ArrayLike] | None = None) -> None:
        if not isinstance(source, str):
            raise ElmanError(
                "A Network takes the text of its equations. For a file, use Network.load."
            )
        self._read(source, weights, Path())

    @classmethod
    def stored(cls, text: str, weights: Mapping[str, ArrayLike] | None = None) -> Self:
        """The network that had this text `with_parts`. It opens no file."""
        network = cls.__new__(cls)
        network._read(text, weights, None)
        return network

    def _read(
        self, text: str, weights: Mapping[str, ArrayLike] | None, folder: Path | None
    ) -> None:
        self._parts = Parts(text, folder)
        self._source = self._parts.source
        self.name = "The network"
        self._elaborated = with_likelihood(assemble(self._source, self._parts), self._source)
        self.program = self._elaborated.program
        self.observations = self._elaborated.observations
        self._simulator = None
        if not self._elaborated.problems:
            self.program = mark_recurrent(self.program)
            if self.observations:
                self._simulator = simulator(assemble(self._source, self._parts, draws=True))
        self._problems = audit(self._elaborated, nominal_sizes(self.program), self._simulator)
        self.runtime = Runtime(self.program, self.sound_program)
        checked = None if weights is None else check_arguments(self.sound_program(), weights, None)
        self._weights = checked.copies() if checked else {}

    @classmethod
    def load(cls, name: str | os.PathLike[str]) -> Network:
        """Reads a bundled network, or the one in a file.

        Args:
            name: One of the names in `Network.bundled()`, such as "gru", or a path.

        Returns:
            The network, with no weights.

        >>> elman.Network.load("gru").audit()
        []
        """
        if not isinstance(name, str | os.PathLike):
            raise ElmanError(f"A network is a bundled name or a path, not {type(name).__name__}.")
        bundled = bundled_networks()
        path = bundled.get(name, Path(name)) if isinstance(name, str) else Path(name)
        if not os.path.lexists(path):
            raise ElmanError(
                f"`{name}` is neither a file nor a bundled network. "
                f"{suggestion(path.stem, bundled)}"
            )
        network = cls.__new__(cls)
        network._read(read_source(path), None, path.parent)
        network.name = os.fspath(name)
        return network

    @staticmethod
    def bundled() -> dict[str, str]:
        """The networks that come with elman.

        Returns:
            The source of each, by name. Print one to start your own from it.

        >>> {"elman", "gru", "lstm"} <= elman.Network.bundled().keys()
        True
        """
        return {name: path.read_text("utf-8") for name, path in bundled_networks().items()}

    @property
    def source(self) -> str:
        """The text of the equations."""
        return self._source

    @property
    def weights(self) -> dict[str, NDArray[Any]]:
        """A copy of the arrays that it carries."""
        return {name: values.copy() for name, values in self._weights.items()}

    @property
    def with_parts(self) -> str:
        """The text of the equations, and after it that of each part. It needs no other file."""
        return self._parts.after(self._source)

    def __reduce__(self) -> tuple[Any, ...]:
        # Compiled code cannot be pickled.
        return Network.stored, (self.with_parts, self._weights or None)

    def audit(self) -> list[Finding]:
        """Looks for mistakes in the source, without running it.

        Returns:
            A `Finding` for every error and warning, in order of position.

        >>> network = elman.Network('''axis time: time; input X[time];
        ...     let Y[t] = Y[t - 1] + X[t];''')
        >>> [finding.code for finding in network.audit()]
        ['undefined-read']
        """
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
        """Computes the equations. The first call at new sizes compiles them.

        Args:
            arrays: The inputs and parameters by name, with their axes as declared, and all float32
                or all float64. A bundled network takes `X` as [time, batch, feature].
            observe: The names of some `let`s. By default they are those that nothing reads.
            lengths: The number of steps of each sequence, as [batch]. Beyond it, inputs are
                ignored and outputs are zero.
            backend: "reference" uses the NumPy interpreter instead of native code.
            seed: Fixes the draws of any noise.

        Returns:
            An array for each name, with its axes as declared. A bundled network gives `Y` as
            [time, batch, unit], and the last state `Y_h` as [batch, unit].

        >>> weights = {"W": np.ones((4, 3)), "R": np.eye(4), "bias": np.zeros(4)}
        >>> outputs = elman.Network.load("elman").run({"X": np.ones((5, 2, 3)), **weights})
        >>> outputs["Y"].shape, outputs["Y_h"].shape
        ((5, 2, 4), (2, 4))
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
        """Runs one piece of a long sequence, and goes on from where the last piece ended.

        Args:
            arrays: As for `run`, with only this piece's steps.
            state: What the last call returned, or None for the first piece. It holds the last
                steps of each `let` that is read at a delay, and takes the place of the base cases.
            observe, lengths, backend, seed: As for `run`.

        Returns:
            The outputs by name, and the state to pass to the next call. Outputs with no time axis
            cover the whole sequence so far.

        >>> network = elman.Network('''axis time: time; input X[time];
        ...     let Y[-1] = 0.0; let Y[t in 0..time] = Y[t - 1] + X[t];''')
        >>> first, state = network.advance({"X": [1.0, 2.0]}, observe="Y")
        >>> second, state = network.advance({"X": [3.0, 4.0]}, state, observe="Y")
        >>> first["Y"].tolist(), second["Y"].tolist()
        ([1.0, 3.0], [6.0, 10.0])
        """
        names = self._observed(observe)
        arguments = self._arguments(arrays, lengths, backend, seed)
        stream = self.runtime.stream(names, arguments)
        if isinstance(stream, str):
            raise ElmanError(f"{self.name} cannot be run in pieces: {stream}.")
        return stream.advance(arguments, state, backend)

    def simulate(
        self,
        arrays: Mapping[str, ArrayLike],
        observe: str | Sequence[str] | None = None,
        *,
        lengths: ArrayLike | None = None,
        backend: Backend = "native",
        seed: int = 0,
    ) -> dict[str, NDArray[Any]]:
        """Runs the equations with each observation, `y[t, b] ~ …`, read as a draw.

        Args:
            arrays: The parameters, and the inputs that are not observed, by name.
            observe: The names of any `let`s that are wanted too.
            lengths: The number of steps of each sequence. It is needed if no array has them.
            backend, seed: As for `run`.

        Returns:
            Each observed input, as it could be given to `run`, and then the `let`s.

        >>> coin = elman.Network('''axis time: time; axis batch: batch; input y[time, batch];
        ...     param p in 0..1; y[t, b] ~ bernoulli(p);''')
        >>> coin.simulate({"p": 1.0}, lengths=[3])["y"].tolist()
        [[1.0], [1.0], [1.0]]
        """
        one_of("backend", backend, ("native", "reference"))
        names = () if observe is None else self._observed(observe)
        return self.simulation(arrays, self._weights, names, lengths, backend, seed_number(seed))

    @cached_property
    def simulation(self) -> Simulation:
        return Simulation(self.sound_program(), self.simulator, self._refuse)

    @property
    def simulator(self) -> Program:
        """The program in which each observed input is a `let` of draws."""
        if self._simulator is None:
            raise ElmanError(
                f"{self.name} has no observation to draw, such as `y[t, b] ~ normal(0, 1);`."
            )
        return self._simulator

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
        """The gradient of one number, by backpropagation through time.

        Args:
            arrays: The inputs and parameters by name, as for `run`.
            of: The `let` to differentiate. It has no axes.
            bptt: Gradients flow back only within chunks of so many steps. 1 is Elman's rule, and
                by default nothing is cut.
            wrt: The names to differentiate with respect to. By default they are every parameter
                and every input of real numbers.
            lengths, backend, seed: As for `run`.

        Returns:
            For each name, a gradient with the shape of its array.

        >>> network = elman.Network('''axis time: time; input X[time]; param w;
        ...     let loss = sum[t](w * X[t]);''')
        >>> gradients = network.gradients({"X": [1.0, 2.0], "w": 5.0})
        >>> gradients["w"].tolist(), gradients["X"].tolist()
        (3.0, [5.0, 5.0])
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
        """For each sequence, the derivative of every element of one array by those of another.

        Args:
            arrays: The inputs and parameters by name, as for `run`.
            of: The `let` to differentiate. Each of its elements costs a backward pass.
            wrt: The input or parameter to differentiate with respect to.
            lengths, backend, seed: As for `run`.

        Returns:
            An array of shape [batch, *the other axes of `of`, *the other axes of `wrt`]. If `of`
            has no batch axis, it is [*the axes of `of`, *the axes of `wrt`].

        >>> weights = {"W": np.ones((4, 3)), "R": np.eye(4), "bias": np.zeros(4)}
        >>> network = elman.Network.load("elman")
        >>> network.jacobian({"X": np.ones((5, 2, 3)), **weights}, of="Y_h", wrt="start").shape
        (2, 4, 4)
        """
        self.sound_program()
        jacobian = Jacobian(self.runtime, self.let_named(of), self._given(wrt), backend)
        return jacobian(self._arguments(arrays, lengths, backend, seed))

    def fixed_points(
        self, arrays: Mapping[str, ArrayLike], starts: Mapping[str, ArrayLike]
    ) -> FixedPoints:
        """The states that one step leaves as they are, stable or not, solved for in float64.

        Args:
            arrays: The parameters, and one step of the inputs, at which they are held. An input
                needs no time or batch axis.
            starts: The places to search from: each state as [start, unit], by name. A search can
                miss points, so see whether more starts find more.

        Returns:
            The distinct points, with their `states`, `eigenvalues` and `stability`.

        >>> arrays = {"X": [0.0], "W": [[1.0]], "R": [[2.0]], "bias": [0.0]}
        >>> starts = {"hidden": [[-1.0], [0.1], [1.0]]}
        >>> elman.Network.load("elman").fixed_points(arrays, starts).stability
        ['stable', 'stable', '1 unstable direction']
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
        """Audits and describes the network, as `elman check` does. Its errors do not raise.

        Args:
            size: The sizes at which to check the bounds, such as {"unit": 64}.
            observe: Also says what a run keeps in memory to give these `let`s.
            cell: Also lists what this one element reads, such as "hidden[7,3,10]".
            gradients: Also derives the equations of backpropagation, as `values["gradients"]`.

        Returns:
            A report to print. Its `values` has the same as a dict, and `passed` means no error.

        >>> report = elman.Network.load("elman").check(size={"feature": 3, "unit": 4})
        >>> report.passed, report.values["findings"], report.values["outputs"]
        (True, [], ('Y', 'Y_h'))
        """
        from elman._compiler.views.check import Check

        sizes = self.axis_sizes(size or {})
        findings = [
            problem.located(self._source)
            for problem in audit(self._elaborated, sizes, self._simulator)
        ]
        result = Check(self.name, findings)
        if result.passed:
            outputs = self._observed(observe)
            result.describe(self.program, sizes, outputs, observe is not None, cell, gradients)
        return result

    def describe(self) -> str:
        """The summary that `elman check` prints.

        Returns:
            Text that lists the axes, the edges, the order and the number of parameters.

        >>> "hidden[t - 1, b, k] via R[h, k]" in elman.Network.load("elman").describe()
        True
        """
        # Views load on use, so that scoring starts sooner.
        from elman._compiler.views.summary import summarise

        program = self.sound_program()
        return str(summarise(program, nominal_sizes(program), default_outputs(program)))

    def draw(self, path: str | os.PathLike[str]) -> None:
        """Draws the graph over a few steps, with any findings marked.

        Args:
            path: The file to write, whose name ends in .svg, or in .dot for Graphviz.

        >>> elman.Network.load("elman").draw("elman.svg")
        """
        from elman._compiler.views.dot import as_dot
        from elman._compiler.views.svg import as_svg
        from elman._compiler.views.unrolled import unroll

        path = as_path("A picture", path)
        formats = {".svg": as_svg, ".dot": as_dot, ".gv": as_dot}
        check_destination(path, GRAPH)
        text = formats[path.suffix.lower()](unroll(self.program, self._problems, self._source))
        write_bytes(path, text.encode(), GRAPH)

    def to_torch(
        self,
        weights: Mapping[str, ArrayLike] | None = None,
        *,
        observe: str | Sequence[str] | None = None,
        size: Mapping[str, int] | None = None,
        seed: int = 0,
        backend: Literal["torch", "native"] = "torch",
    ) -> torch.nn.Module:
        """The network as a PyTorch module, which can be trained there.

        Args:
            weights: Arrays by name, besides those that the network carries. A parameter that has
                none starts as in training.
            observe: The `let`s to give. By default they are those that nothing reads.
            size: The sizes of axes that no array gives, such as {"unit": 64}.
            seed: Fixes the first weights.
            backend: With "native", it runs forward and backward on compiled code, on a CPU.

        Returns:
            A module that takes the inputs in order or by name, and optionally `lengths`. It
            returns a dict with a tensor for each observed name.

        >>> module = elman.Network.load("gru").to_torch(size={"feature": 3, "unit": 4})
        >>> module(torch.zeros(5, 2, 3))["Y"].shape
        torch.Size([5, 2, 4])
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
        stateful: bool = False,
    ) -> None:
        """Writes an ONNX file, in float32, that runs at any length and batch size.

        Args:
            path: The file to write.
            weights: Arrays by name, besides those that the network carries. A parameter that has
                none becomes an input.
            observe: The `let`s to give. By default they are those that nothing reads.
            size: The sizes of axes that no array gives, such as {"unit": 64}.
            stateful: Writes one step instead, with the state among its inputs and its outputs.

        >>> weights = {"W": np.ones((4, 3)), "R": np.eye(4), "bias": np.zeros(4)}
        >>> elman.Network.load("elman").to_onnx("elman.onnx", weights)
        """
        from elman._compiler.bridges.export import write_onnx
        from elman._compiler.network.exporting import with_free_sizes

        portable = with_free_sizes(self._portable(weights, observe, size or {}), size or {})
        write_onnx(portable, as_path("A model", path), stateful)

    def export(
        self,
        path: str | os.PathLike[str],
        weights: Mapping[str, ArrayLike] | None = None,
        observe: str | Sequence[str] | None = None,
        size: Mapping[str, int] | None = None,
    ) -> None:
        """Writes the network as one C header, one JavaScript module or an ONNX file.

        Args:
            path: The file to write. Its suffix says what that is: .h, .mjs, .js or .onnx.
            weights, observe, size: As for `stepper` or, for ONNX, as for `to_onnx`.

        >>> weights = {"W": np.ones((4, 3)), "R": np.eye(4), "bias": np.zeros(4)}
        >>> elman.Network.load("elman").export("net.h", weights, observe="Y")
        """
        from elman._compiler.bridges.export import javascript, write_header

        sort = export_sort(file := as_path("An export", path))
        if sort in (PAGE, MODEL):
            raise ElmanError(f"{file.suffix} is for a trained model, and not for a network alone.")
        if sort is ONNX:
            self.to_onnx(file, weights, observe=observe, size=size)
        elif sort is HEADER:
            write_header(self._portable(weights, observe, size or {}), file)
        else:
            write_bytes(
                file, javascript(self._portable(weights, observe, size or {})).encode(), sort
            )

    def stepper(
        self,
        weights: Mapping[str, ArrayLike] | None = None,
        observe: str | Sequence[str] | None = None,
        size: Mapping[str, int] | None = None,
        batch: int | None = None,
    ) -> Stepper:
        """The network as an object that takes one step at each call, as a closed loop needs.

        Args:
            weights: Arrays by name, besides those that the network carries: for each parameter,
                and for each input that has neither a time axis nor a default.
            observe: The `let`s to give. By default they are those that nothing reads.
            size: The sizes of axes that no array gives, such as {"unit": 64}.
            batch: Runs so many sequences side by side. Arrays then have their batch axis.

        Returns:
            A `Stepper`, which has checked all that it can.

        >>> weights = {"W": np.ones((4, 3)), "R": np.eye(4), "bias": np.zeros(4)}
        >>> stepper = elman.Network.load("elman").stepper(weights)
        >>> stepper(X=np.zeros(3))["Y"].shape, list(stepper.state)
        ((4,), ['hidden'])
        """
        from elman._compiler.bridges.stepper import Stepper

        return Stepper(self._portable(weights, observe, size or {}), batch)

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
        return portable(program, sizes, arguments, outputs, {"equations": self.with_parts})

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


def as_network(network: Network | str | os.PathLike[str]) -> Network:
    return network if isinstance(network, Network) else Network.load(network)
