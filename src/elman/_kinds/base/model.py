"""`elman.Model`: what models of every kind can do."""

from __future__ import annotations

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import copy, deepcopy
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from elman._common import archive
from elman._common.arrays import Integers, Reals
from elman._common.cache import Cache
from elman._common.checks import as_path, seed_number
from elman._common.errors import ElmanError
from elman._common.files import write_bytes
from elman._common.options import refuse_given
from elman._common.sorts import HEADER, MODEL, ONNX, PAGE, export_sort
from elman._compiler.graph.compose import scoped
from elman._compiler.network.dynamics import FixedPoints, Search
from elman._compiler.network.network import Network
from elman._compiler.runtime.bound import Backend
from elman._kinds.base.dynamics import Visited
from elman._kinds.base.record import Score
from elman._kinds.base.trained import Trained
from elman._kinds.task.interface import Interface, Names
from elman._kinds.task.lesions import Lesion
from elman._training.members import member_scopes, stacked_weights

if TYPE_CHECKING:
    import pandas as pd
    import torch

    from elman._compiler.bridges.stepper import Stepper


@dataclass(frozen=True)
class Trace:
    """The values of some `let`s, with a row for each step of one sequence after another."""

    values: Mapping[str, Reals]
    lengths: Integers
    labels: Mapping[str, Any]  # columns that say which step each row is


class OnArrays(ABC):
    """A model whose equations take it all the way from arrays to its predictions."""

    @abstractmethod
    def _interface(self) -> Interface: ...

    @abstractmethod
    def _held_inputs(self, held: Any, data: Any) -> Mapping[str, ArrayLike]:
        """One step's inputs as the network sees them. With None, the kind's default."""


class Pictured(ABC):
    """A model whose report can be drawn from other data."""

    @abstractmethod
    def showing(self, data: Any, reading: Mapping[str, Any]) -> Self:
        """A copy whose pictures are of `data`."""


class Model(ABC):
    """Equations, their weights and fixed inputs, and a record of what they have learned.

    Get one from `elman.train`, `elman.Trainer` or `elman.load`. Every kind has the methods here,
    and adds its own for its data, such as `score` or `forecast`. Ask `help` of the model itself.

    >>> model = elman.train(["b a", "d o", "b o"], hidden=4, epochs=2)
    >>> model.kind, model.weights["R"].shape, len(model.history)
    ('words', (4, 4), 2)
    """

    __module__ = "elman"

    kind: ClassVar[str]  # such as "words"
    evaluate: Callable[..., dict[str, Any]]  # every kind has it, for its own sort of data

    def __init__(self, trained: Trained) -> None:
        self.trained = trained
        self._cache = Cache()

    def __repr__(self) -> str:
        return f"<elman.Model of {self.kind}: {', '.join(self._facts())}>"

    @property
    def network(self) -> Network | None:
        """The equations. An n-gram model has none."""
        return self.trained.wiring.network if self.trained.wiring else None

    @property
    def members(self) -> list[Self]:
        """Each network as a model of its own: one, unless this is an ensemble or a population."""
        return [self._changed(self._member(n)) for n in range(len(self.trained.members))]

    @property
    def weights(self) -> dict[str, NDArray[Any]]:
        """A copy of each parameter, by name, with its axes as declared.

        In an ensemble a name starts like `seed0.`. A population's have a first axis of members.
        """
        members = self.trained.members
        if self.trained.is_population:
            return dict(stacked_weights(members))
        return {
            scoped(scope, name): values.copy()
            for scope, member in zip(member_scopes(members), members, strict=True)
            for name, values in member.weights.items()
        }

    @property
    def settings(self) -> dict[str, Any]:
        """The options that training used, with every default filled in.

        They also list any `lesions` or, if there are none, the figures of any fold.
        """
        record = self.trained.record
        settings = {n: v for n, v in self.trained.settings.items() if not n.startswith("fold_")}
        if record.lesions:
            settings["lesions"] = list(record.lesions)
        elif record.fold_score:
            settings |= {f"fold_{name}": v for name, v in record.fold_score.measures.items()}
        return deepcopy(settings)

    @property
    def history(self) -> list[dict[str, Any]]:
        """For each epoch: `seed`, `epoch`, `train_loss`, `valid_loss` and `learning_rate`."""
        return [record for member in self.trained.members for record in member.records]

    @property
    def held_out(self) -> list[Any]:
        """What training set aside to choose the epoch, as positions in the data, from 0.

        They count sequences, the steps of a stream, or the lines of a text. Each of an ensemble's
        `members` may have its own.
        """
        splits = self.trained.record.splits
        return list(np.unique(np.concatenate([split.held_out for split in splits])).tolist())

    @property
    def fold(self) -> list[Any]:
        """What the figures of `fold=` were measured on, in the form of `held_out`."""
        return list(self.trained.record.fold.tolist())

    def run(
        self,
        arrays: Mapping[str, ArrayLike],
        observe: Names = None,
        *,
        lengths: ArrayLike | None = None,
        seed: int = 0,
        backend: Backend = "native",
    ) -> dict[str, NDArray[Any]]:
        """Runs the trained equations on arrays.

        Args:
            arrays: The inputs by name, with their axes as declared. A model from `elman.train`
                takes `X` as [time, batch, feature], with symbols one-hot, as its exports do.
            observe: The names of some `let`s. By default they are `prediction`, if there is a
                readout, then `Y`, and whichever other outputs the given inputs allow.
            lengths: The number of steps of each sequence. Beyond it, the results are zero.
            seed: Fixes the draws of any noise.
            backend: "reference" uses the NumPy interpreter instead of native code.

        Returns:
            An array for each name. A population's have a first axis of members.

        >>> model = elman.train(["b a", "d o"], hidden=4, epochs=2)
        >>> one_hot = np.eye(len(model.symbols))[[0, 1]]
        >>> model.run({"X": one_hot[:, None]})["prediction"].shape
        (2, 1, 5)
        """
        return self._as_function().run(arrays, observe, lengths, seed, backend)

    def states(self, data: Any, name: str = "Y", **reading: Any) -> pd.DataFrame:
        """The values of one `let` at each step.

        Args:
            data: What the model's own methods take: words, sequences, a series or named arrays.
            name: A `let` that has a value at each step of each sequence.
            reading: The options for reading `data` or, with named arrays, `lengths`.

        Returns:
            A row for each step: columns that say which it is, then `unit_0`, `unit_1` and so on.
            If there are several networks, each has rows of its own, marked by `seed`.

        >>> model = elman.train(["b a", "d o"], hidden=2, epochs=2)
        >>> list(model.states(["b o"]).columns)
        ['word', 'position', 'symbol', 'unit_0', 'unit_1']
        """
        import pandas as pd

        self.trained.require_wiring("look into")
        members = self.trained.members
        tensor = self._state_named(name)
        tables = []
        for member, trace in zip(members, self._traces(data, [tensor], reading), strict=True):
            values = trace.values[tensor].reshape(int(trace.lengths.sum()), -1)
            units = pd.DataFrame(values, columns=[f"unit_{n}" for n in range(values.shape[1])])
            seed = {"seed": member.seed} if len(members) > 1 else {}
            tables.append(pd.concat([pd.DataFrame({**seed, **trace.labels}), units], axis=1))
        return pd.concat(tables, ignore_index=True)

    def fixed_points(
        self, held: Any = None, data: Any = None, *, starts: int | None = None, seed: int = 0
    ) -> FixedPoints:
        """The states that one step leaves as they are, while the input is held constant.

        Args:
            held: The input: a symbol, a vector in the data's units, or one step of named arrays.
                By default it is the boundary, zeros, or the mean of a series.
            data: The search begins around the states that this leads to. By default it is some of
                the training data, which a `Trainer`'s model does not keep.
            starts: How many places to search from.
            seed: Fixes those places.

        Returns:
            The distinct points, with their `states`, `eigenvalues` and `stability`.

        >>> model = elman.train(["b a", "d o"], hidden=2, epochs=2)
        >>> model.fixed_points("a").states["hidden"].shape
        (1, 2)
        """
        return self._search(held, data, self._visited(data).starts(starts, seed))

    def lesion(
        self,
        *,
        units: Iterable[int] = (),
        share: float = 0.0,
        noise: float = 0.0,
        weights: str | Sequence[str] | None = None,
        seed: int = 0,
    ) -> Self:
        """A damaged copy of the model.

        Args:
            units: These, counted from 0, are cut off from all that reads them.
            share: This share of the connections is cut, at random.
            noise: The deviation of Gaussian noise that is added to the rest.
            weights: Confines the damage to these parameters. `*` matches any characters.
            seed: Fixes the cuts and the noise.

        Returns:
            A model of the same kind, whose `settings` list the damage under `lesions`.

        >>> model = elman.train(["b a", "d o"], hidden=4, epochs=2)
        >>> int((model.lesion(share=0.5).weights["R"] == 0).sum())
        8
        """
        trained = self.trained
        random = np.random.default_rng(seed_number(seed))
        lesion = Lesion.of(trained.require_wiring("damage"), units, share, noise, weights)
        members = tuple(
            replace(m, weights=lesion.apply(m.weights, random)) for m in trained.members
        )
        before = None if trained.record.lesions else self.score_for_lesions()
        record = trained.record.after({**lesion.record, "seed": int(seed)}, before)
        return self._changed(replace(trained, wiring=lesion.wiring, members=members, record=record))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes one self-contained file, which `elman.load` opens.

        Args:
            path: The file to write. If that fails, whatever was there before still is.

        >>> elman.train(["b a", "d o"], hidden=4, epochs=2).save("tiny.safetensors")
        """
        write_bytes(as_path("A model", path), self.as_bytes(), MODEL)

    def to_torch(
        self, *, observe: Names = None, backend: Literal["torch", "native"] = "torch"
    ) -> torch.nn.Module:
        """The model as a PyTorch module, which takes what `run` does and returns a dict.

        Args:
            observe: The `let`s to give. By default they are the chief output, and the others that
                need no more inputs.
            backend: With "native", it runs forward and backward on compiled code, on a CPU.

        Returns:
            A module whose parameters are a copy of the weights.

        >>> module = elman.train(["b a", "d o"], hidden=4, epochs=2).to_torch()
        >>> module(torch.zeros(3, 1, 5))["prediction"].shape
        torch.Size([3, 1, 5])
        """
        from elman._compiler.bridges.export import as_module

        return as_module(self._as_function().portable(observe), backend)

    def to_onnx(
        self, path: str | os.PathLike[str], *, observe: Names = None, stateful: bool = False
    ) -> None:
        """Writes what `to_torch` gives as an ONNX file.

        Args:
            path: The file to write. Its metadata has the model's symbols, classes or columns.
            observe: The `let`s to give, as for `to_torch`.
            stateful: Writes one step instead, with the state among its inputs and its outputs.

        >>> elman.train(["b a", "d o"], hidden=4, epochs=2).to_onnx("tiny.onnx")
        """
        from elman._compiler.bridges.export import write_onnx

        write_onnx(self._as_function().portable(observe), as_path("An ONNX model", path), stateful)

    def export(self, path: str | os.PathLike[str], *, observe: Names = None) -> None:
        """Writes the model in a form that holds none of its data.

        Args:
            path: The file to write. Its suffix says what that is: .h for a C header, .mjs or .js
                for a JavaScript module, .html for a page that scores words, .onnx, or
                .safetensors for a copy that `elman.load` opens.
            observe: The `let`s that a step gives. By default they are as for `to_torch`, but a
                header has only the first of those, such as `prediction`.

        >>> elman.train(["b a", "d o"], hidden=4, epochs=2).export("tiny.html")
        """
        from elman._compiler.bridges import export

        sort = export_sort(file := as_path("An export", path))
        if sort in (MODEL, PAGE):
            refuse_given(f"does not go with {file.suffix}", observe=observe)
        if sort is MODEL:
            self._without_data().save(file)
        elif sort is ONNX:
            self.to_onnx(file, observe=observe)
        elif sort is HEADER:
            function = self._as_function()
            export.write_header(function.portable(observe or function.usual[0]), file)
        else:
            write_bytes(file, self._for_browsers(file, observe).encode(), sort)

    def stepper(self, *, observe: Names = None, batch: int | None = None) -> Stepper:
        """The model as an object that takes one step at each call, and keeps its state.

        Args:
            observe: The `let`s to give, as for `to_torch`.
            batch: Runs so many sequences side by side. Arrays then have their batch axis.

        Returns:
            A `Stepper`. It takes one step of the inputs of `run`.

        >>> model = elman.train(["b a", "d o"], hidden=4, epochs=2)
        >>> boundary = np.eye(len(model.symbols))[0]
        >>> model.stepper()(X=boundary)["prediction"].shape
        (5,)
        """
        from elman._compiler.bridges.stepper import Stepper

        return Stepper(self._as_function().portable(observe), batch)

    # What elman's other packages use.

    @property
    @abstractmethod
    def headline(self) -> tuple[str, ...]:
        """The names of the measures in a `Score` by which such models are compared."""

    def held_out_score(self) -> Score | None:
        """How it did on the held-out data, before any refit or lesion."""
        return self.trained.record.score

    def score_for_lesions(self) -> Score | None:
        """How it does now on data that it holds, which shows what a lesion costs."""
        return None

    def as_bytes(self) -> bytes:
        header, arrays = self.trained.pack()
        kind_header, kind_arrays = self._pack()
        header |= {"kind": self.kind, "settings": self.settings, **kind_header}
        return archive.pack(header, arrays | kind_arrays)

    @classmethod
    @abstractmethod
    def unpack(cls, header: archive.Header, arrays: archive.Arrays) -> Self: ...

    # How a kind's data goes in and out.

    @abstractmethod
    def _pack(self) -> archive.Part:
        """This kind's part of the model file."""

    @abstractmethod
    def _state_named(self, name: str) -> str:
        """The tensor that `states` shows for this name."""

    @abstractmethod
    def _traces(
        self, data: Any, names: Sequence[str], reading: Mapping[str, Any]
    ) -> Iterable[Trace]:
        """One for each member."""

    def _labels_along(self, axis: str) -> Sequence[str]:
        """The names of the positions on an axis of the weights, if they have any."""
        return ()

    def _without_data(self) -> Self:
        return self._changed(replace(self.trained, record=self.trained.record.without_data()))

    def _for_browsers(self, file: Path, observe: Names) -> str:
        """A JavaScript module or, if the kind has one, a page."""
        from elman._compiler.bridges.export import javascript

        if PAGE.suits_name(file):
            raise ElmanError(
                f"A page scores words, and this is a model of the kind `{self.kind}`. "
                "For its pictures, use `report`."
            )
        return javascript(self._as_function().portable(observe))

    def _facts(self) -> list[str]:
        wiring = self.trained.wiring
        count = len(self.trained.members)
        copies = f"{count} × " if count > 1 else ""
        return [f"{copies}{wiring.parameter_count:,} parameters"] if wiring else []

    def _member(self, number: int) -> Trained:
        """One of the networks, alone."""
        trained = self.trained
        member = trained.members[number]
        alone = Trained(
            trained.settings, trained.record.of_member(number), trained.wiring, (member,)
        )
        if trained.harness:
            alone = alone.with_settings(ensemble=1, best_epoch=member.best_epoch)
        return alone.with_settings(seed=member.seed)

    def _changed(self, trained: Trained) -> Self:
        """A copy with other networks, which is no longer the result of the run that made it."""
        settings = {name: value for name, value in trained.settings.items() if name != "run"}
        other = copy(self)
        Model.__init__(other, replace(trained, settings=settings))
        return other

    def _on_arrays(self, lack: str) -> OnArrays:
        if not isinstance(self, OnArrays):
            raise ElmanError(
                f"A model of a {self.kind} {lack}: its predictions come from a search over several "
                "networks, which is no part of their equations. Use `predict` or `score`."
            )
        return self

    def _as_function(self) -> Interface:
        self.trained.require_wiring("run or to export")
        model = self._on_arrays("cannot be exported, or run on arrays")
        return self._cache.get("interface", model._interface)

    def _visited(self, data: Any) -> Visited:
        self._on_arrays("has no fixed points")
        dynamics = self.trained.require_wiring("look into").dynamics
        if len(self.trained.members) > 1 or self.trained.is_population:
            raise ElmanError("Each network has its own fixed points. Ask the model's `members`.")
        (trace,) = self._traces(data, dynamics.states, {})
        return Visited(dict(trace.values), trace.lengths)

    def _search(self, held: Any, data: Any, starts: dict[str, Reals]) -> FixedPoints:
        wiring = self.trained.require_wiring("look into")
        fixed = {**self.trained.members[0].weights, **wiring.constants}
        inputs = self._on_arrays("has no fixed points")._held_inputs(held, data)
        arguments = wiring.dynamics.arguments(inputs, starts, fixed)
        return Search(wiring.dynamics, arguments.settling(wiring.sizes)).run()
