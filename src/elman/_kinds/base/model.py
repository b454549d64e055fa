"""`elman.Model`: what models of every kind can do."""

from __future__ import annotations

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from copy import copy, deepcopy
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal, NoReturn, Self

import numpy as np
from numpy.typing import NDArray

from elman._common import archive
from elman._common.arrays import Reals
from elman._common.checks import as_path, seed_number
from elman._common.errors import ElmanError, suggestion
from elman._common.files import write_bytes
from elman._compiler.graph.compose import scoped
from elman._compiler.network.dynamics import FixedPoints
from elman._compiler.network.network import Network
from elman._kinds.base import dynamics
from elman._kinds.base.trained import Trained
from elman._kinds.task.lesions import Lesion
from elman._training.dataset import Dataset
from elman._training.members import Member, member_scopes

if TYPE_CHECKING:
    import pandas as pd
    import torch

    from elman._compiler.bridges.portable import Portable


def _of_some_kinds(name: str) -> Callable[..., Any]:
    """A method that only some kinds have. For the others it says what to use instead."""
    return lambda self, *_, **__: self._lacks(name)


class Model(ABC):
    """A trained model. Get one from `elman.train` or `elman.load`.

    Its `kind` decides which of `score`, `evaluate`, `predict`, `sample` and `forecast` it has, and
    what they take. Ask `help` of the model itself.
    """

    __module__ = "elman"

    kind = ""  # such as "words"
    _uses = ""  # what a model of this kind is for, to say so when it is asked for something else
    _report_sections = "elman._kinds.base.figures:report_sections"  # named, since it loads slowly

    score: Callable[..., pd.DataFrame] = _of_some_kinds("score")
    score_in_parts = _of_some_kinds("score")
    evaluate: Callable[..., dict[str, Any]] = _of_some_kinds("evaluate")
    predict = _of_some_kinds("predict")
    sample: Callable[..., Any] = _of_some_kinds("sample")
    forecast: Callable[..., pd.DataFrame] = _of_some_kinds("forecast")

    def __init__(self, trained: Trained) -> None:
        self._trained = trained

    def __repr__(self) -> str:
        return f"<elman.Model of {self.kind}: {', '.join(self._facts())}>"

    @property
    def network(self) -> Network | None:
        """The equations. An n-gram model has none."""
        return self._trained.task.network if self._trained.task else None

    @property
    def symbols(self) -> list[str]:
        """The boundary, then the inventory: the order of the weights' rows and columns."""
        self._lacks("symbols")

    @property
    def members(self) -> list[Self]:
        """Each network as a model of its own: one, unless this is an ensemble."""
        return [self._alone(member) for member in self._trained.members]

    @property
    def weights(self) -> dict[str, NDArray[np.float32]]:
        """A copy of each parameter, by name. In an ensemble, a name starts like `seed0.`."""
        members = self._trained.members
        return {
            scoped(scope, name): values.copy()
            for scope, member in zip(member_scopes(members), members, strict=True)
            for name, values in member.weights.items()
        }

    @property
    def settings(self) -> dict[str, Any]:
        """The options that training used, with every default filled in."""
        return deepcopy(dict(self._trained.settings))

    @property
    def history(self) -> list[dict[str, Any]]:
        """For each epoch: `seed`, `epoch`, `train_loss`, `valid_loss` and `learning_rate`."""
        return [{"seed": m.seed, **record} for m in self._trained.members for record in m.history]

    def states(self, data: Any, name: str = "Y", **reading: Any) -> pd.DataFrame:
        """A row for each step of `data`, and a column for each unit of the `let` called `name`."""
        import pandas as pd

        self._trained.require_task("look into")
        dataset, labels = self._labelled(data, reading)
        tables = []
        for member in self._trained.members:
            values = self._states(member, dataset, name)
            units = pd.DataFrame(values, columns=[f"unit_{n}" for n in range(values.shape[1])])
            seed = {"seed": member.seed} if len(self._trained.members) > 1 else {}
            tables.append(pd.concat([pd.DataFrame({**seed, **labels}), units], axis=1))
        return pd.concat(tables, ignore_index=True)

    def fixed_points(
        self, held: Any = None, data: Any = None, *, starts: int | None = None, seed: int = 0
    ) -> FixedPoints:
        """The fixed points while the input stays at `held`: a symbol, or a vector in data's units.

        By default that is the boundary, a vector of zeros, or the mean of a series. The search
        begins at so many `starts` around the states that `data`, or some training data, leads to.
        """
        if len(self._trained.members) > 1:
            raise ElmanError("Each network has its own fixed points. Ask the model's `members`.")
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
        """A damaged copy.

        `units` are cut off from all that reads them, a random `share` of connections is cut, and
        the rest get Gaussian `noise` of that deviation. `weights` confines all this to those
        parameters, and may have `*` in it.
        """
        trained, random = self._trained, np.random.default_rng(seed_number(seed))
        lesion = Lesion.of(trained.require_task("damage"), units, share, noise, weights)
        members = [replace(m, weights=lesion.apply(m.weights, random)) for m in trained.members]
        lesions = [*trained.settings.get("lesions", ()), {**lesion.record, "seed": int(seed)}]
        damaged = self._changed(members, lesions=lesions)
        damaged._trained = replace(damaged._trained, task=lesion.task)
        return damaged

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes one self-contained file. If that fails, whatever was there before still is."""
        write_bytes(as_path("A model", path), self._as_bytes())

    def to_torch(self, *, backend: Literal["torch", "native"] = "torch") -> torch.nn.Module:
        """The network and its readout as a module, from `X` to `prediction`.

        With `backend="native"`, it runs forward and backward on compiled code, on a CPU.
        """
        from elman._compiler.bridges.export import as_module

        return as_module(self._portable(), backend)

    def to_onnx(self, path: str | os.PathLike[str]) -> None:
        """The same as an ONNX file, with the model's symbols, classes or columns as metadata."""
        from elman._compiler.bridges.export import write_onnx

        write_onnx(self._portable(), as_path("An ONNX model", path))

    # What each kind must define.

    @abstractmethod
    def _pack(self) -> archive.Part:
        """This kind's part of the model file."""

    @classmethod
    @abstractmethod
    def _unpack(cls, trained: Trained, header: archive.Header, arrays: archive.Arrays) -> Self: ...

    @abstractmethod
    def _labelled(self, data: Any, reading: dict[str, Any]) -> tuple[Dataset, dict[str, Any]]:
        """`data` as a packed dataset, and columns that say which step each row is."""

    @abstractmethod
    def _excerpt(self) -> Dataset:
        """Some of the training data, packed."""

    # What a kind may change.

    def _export_details(self) -> tuple[dict[str, Reals], dict[str, Any]]:
        """The scaling around the exported network, and the export's metadata."""
        return {}, {}

    def _paths(self, data: Any) -> tuple[Dataset, list[str], list[str]]:
        """Sequences whose states are drawn, a mark for each step, and a name for each sequence."""
        dataset = self._excerpt() if data is None else self._labelled(data, {})[0]
        marks = ["" if step % 5 else str(step) for n in dataset.lengths for step in range(n)]
        return dataset, marks, [f"sequence {number}" for number in range(len(dataset))]

    def _visited(self, data: Any) -> dynamics.Visited:
        self._trained.require_task("look into")
        dataset = self._excerpt() if data is None else self._labelled(data, {})[0]
        return dynamics.Visited.on(self._trained, dataset)

    def _search(self, held: Any, data: Any, starts: dict[str, Reals]) -> FixedPoints:
        return dynamics.search(self._trained, self._held_input(held, data), starts)

    def _held_input(self, held: Any, data: Any) -> Reals:
        """One step's input as the network sees it. With None, the kind's default."""
        self._lacks("fixed_points")

    def _labels_along(self, axis: str) -> Sequence[str]:
        """The names of the positions on an axis of the weights, if they have any."""
        return ()

    def _held_out_measure(self) -> dict[str, float | None]:
        """The figures by which a sweep compares models, under the names of their columns."""
        losses = [m.best_loss for m in self._trained.members if m.best_loss is not None]
        return {"valid_loss": float(np.mean(losses)) if losses else None}

    def _facts(self) -> list[str]:
        task, count = self._trained.task, len(self._trained.members)
        copies = f"{count} × " if count > 1 else ""
        return [f"{copies}{task.parameter_count:,} parameters"] if task else []

    def _alone(self, member: Member) -> Self:
        return self._changed([member], ensemble=1, seed=member.seed, best_epoch=member.best_epoch)

    # What the kinds and the studies call.

    def _changed(self, members: Sequence[Member], **settings: Any) -> Self:
        """A copy with other weights, which is no longer the result of the run that made it."""
        kept = {name: value for name, value in self._trained.settings.items() if name != "run"}
        other = copy(self)
        other._trained = replace(self._trained, members=tuple(members), settings=kept | settings)
        return other

    def _as_bytes(self) -> bytes:
        (header, arrays), (own_header, own_arrays) = self._trained.pack(self.kind), self._pack()
        return archive.pack(header | own_header, arrays | own_arrays)

    def _portable(self) -> Portable:
        from elman._kinds.task.export import portable

        task, (scaling, metadata) = self._trained.require_task("export"), self._export_details()
        metadata = {"kind": self.kind, "equations": task.network.source, **metadata}
        return portable(task, self._trained.members, scaling, metadata)

    def _states(self, member: Member, dataset: Dataset, name: str = "Y") -> Reals:
        task = self._trained.require_task("look into")
        program = task.forward
        known = [
            each
            for each in task.states
            if program.tensors[each].axes[:2] == (program.time, program.batch)
            and not any(map(program.is_dynamic, program.tensors[each].axes[2:]))
        ]
        if name not in known:
            raise ElmanError(f"No state is called `{name}`. {suggestion(str(name), known)}")
        values = task.compute(member.weights, dataset, task.top if name == "Y" else name)
        return values.reshape(len(values), -1)

    def _lacks(self, what: str) -> NoReturn:
        raise ElmanError(
            f"This is a model of {self.kind}, and `{what}` does not apply to it here. "
            f"Use {self._uses}."
        )
