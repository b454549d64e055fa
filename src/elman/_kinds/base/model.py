"""`elman.Model`: what models of every kind can do."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from copy import deepcopy
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NoReturn, Self

import numpy as np
from numpy.typing import NDArray

from elman._common.checks import as_path, seed_number
from elman._common.errors import ElmanError, suggestion
from elman._common.files import write_bytes
from elman._compiler.network.network import Network
from elman._kinds.base import file
from elman._kinds.base.contents import Contents, Member
from elman._kinds.task.lesions import Lesion
from elman._kinds.task.predictor import compute
from elman._training.dataset import Examples

if TYPE_CHECKING:
    import pandas as pd
    import torch

    from elman._compiler.bridges.portable import Portable


class Model:
    """A trained model. Get one from `elman.train` or `elman.load`.

    Its `kind` decides which of `score`, `evaluate`, `predict`, `sample`, `forecast` and `states`
    it has, and what they take. Ask `help` of the model itself.
    """

    __module__ = "elman"

    def __init__(self, contents: Contents) -> None:
        self._contents = contents

    def __reduce__(self) -> tuple[type[Self], tuple[Contents]]:
        return type(self), (self._contents,)  # compiled code cannot be pickled

    def __repr__(self) -> str:
        return f"<elman.Model of {self.kind}: {', '.join(self._facts())}>"

    @property
    def kind(self) -> str:
        """One of words, text, vectors and series."""
        return self._contents.kind

    @property
    def network(self) -> Network | None:
        """None for an n-gram model."""
        return self._contents.task.network if self._contents.task else None

    @property
    def symbols(self) -> list[str]:
        """The boundary, then the inventory: the order of the weights' rows and columns."""
        self._lacks("symbols")

    @property
    def members(self) -> list[Self]:
        """Each network as a model of its own: one, unless this is an ensemble."""
        return [type(self)(self._alone(member)) for member in self._contents.members]

    @property
    def weights(self) -> dict[str, NDArray[np.float32]]:
        """A copy of each parameter, by name. In an ensemble, a name starts like `seed0.`."""
        members = self._contents.members
        return {
            f"seed{member.seed}.{name}" if members[1:] else name: values.copy()
            for member in members
            for name, values in member.weights.items()
        }

    @property
    def settings(self) -> dict[str, Any]:
        """The options that training used, with every default filled in."""
        return deepcopy(dict(self._contents.settings))

    @property
    def history(self) -> list[dict[str, Any]]:
        """For each epoch: `seed`, `epoch`, `train_loss`, `valid_loss` and `learning_rate`."""
        members = self._contents.members
        return [{"seed": m.seed, **record} for m in members for record in m.history]

    def score(self, *data: Any, **options: Any) -> pd.DataFrame:
        self._lacks("score")

    def evaluate(self, *data: Any, **options: Any) -> dict[str, Any]:
        self._lacks("evaluate")

    def predict(self, *data: Any, **options: Any) -> Any:
        self._lacks("predict")

    def sample(self, *count: Any, **options: Any) -> list[str]:
        self._lacks("sample")

    def forecast(self, *data: Any, **options: Any) -> pd.DataFrame:
        self._lacks("forecast")

    def states(self, data: Any, name: str = "Y", **reading: Any) -> pd.DataFrame:
        """A row for each step of `data`, and a column for each unit of the `let` called `name`."""
        import pandas as pd

        self._contents.require_task("look into")
        examples, labels = self._labelled(data, reading)
        tables = []
        for member in self._contents.members:
            values = self._states(member, examples, name)
            units = pd.DataFrame(values, columns=[f"unit_{n}" for n in range(values.shape[1])])
            seed = {"seed": member.seed} if self._contents.members[1:] else {}
            tables.append(pd.concat([pd.DataFrame({**seed, **labels}), units], axis=1))
        return pd.concat(tables, ignore_index=True)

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

        `units` lose their outgoing connections, a random `share` of connections is cut, and the
        rest get Gaussian `noise` of that deviation. `weights` confines all this to those
        parameters, and may have `*` in it.
        """
        contents, random = self._contents, np.random.default_rng(seed_number(seed))
        lesion = Lesion.of(contents.require_task("damage"), units, share, noise, weights)
        members = [replace(m, weights=lesion.apply(m.weights, random)) for m in contents.members]
        settings = {name: value for name, value in contents.settings.items() if name != "run"}
        settings["lesions"] = [*settings.get("lesions", ()), {**lesion.record, "seed": int(seed)}]
        return type(self)(replace(contents, members=tuple(members), settings=settings))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes one self-contained file. If that fails, whatever was there before still is."""
        write_bytes(as_path("A model", path), file.as_bytes(self._contents))

    def to_torch(self) -> torch.nn.Module:
        """The network and its readout as a module, from `X` to `prediction`."""
        from elman._compiler.bridges.export import as_module

        return as_module(self._portable())

    def to_onnx(self, path: str | os.PathLike[str]) -> None:
        """The same as an ONNX file, with the model's symbols, classes or columns as metadata."""
        from elman._compiler.bridges.export import write_onnx

        write_onnx(self._portable(), as_path("An ONNX model", path))

    def _portable(self) -> Portable:
        from elman._kinds.task.export import portable

        return portable(self._contents)

    def _facts(self) -> list[str]:
        task, members = self._contents.task, self._contents.members
        copies = f"{len(members)} × " if members[1:] else ""
        return [f"{copies}{task.parameter_count:,} parameters"] if task else []

    def _alone(self, member: Member) -> Contents:
        own = {"ensemble": 1, "seed": member.seed, "best_epoch": member.best_epoch}
        settings = {name: value for name, value in self._contents.settings.items() if name != "run"}
        return replace(self._contents, members=(member,), settings=settings | own)

    def _labelled(self, data: Any, reading: dict[str, Any]) -> tuple[Examples, dict[str, Any]]:
        """`data` as sequences in turn, and columns that say which step each row is."""
        self._lacks("states")

    def _excerpt(self) -> Examples:
        """Some of the training data, in turn."""
        self._lacks("an excerpt")

    def _states(self, member: Member, examples: Examples, name: str = "Y") -> NDArray[np.float64]:
        task = self._contents.require_task("look into")
        program = task.forward
        known = [
            each
            for each in program.named("let", "local")
            if program.tensors[each].axes[:2] == (program.time, program.batch)
            and not any(map(program.is_dynamic, program.tensors[each].axes[2:]))
            and not each.startswith(("task.", "choice."))
        ]
        if name not in known:
            raise ElmanError(f"No state is called `{name}`. {suggestion(str(name), known)}")
        values = compute(task, member.weights, examples, task.top if name == "Y" else name)
        return values.reshape(len(values), -1)

    def _lacks(self, what: str) -> NoReturn:
        uses = {"series": "forecast and eval", "vectors": "predict and evaluate, from Python"}
        raise ElmanError(
            f"This is a model of {self.kind}, and `{what}` does not apply to it here. "
            f"Use {uses.get(self.kind, 'score, eval, predict and sample')}."
        )
