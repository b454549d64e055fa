"""The numbers of the tour, from the compiled equations of tour.rnn and their derived gradient."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from elman._common.arrays import Reals, finite_array
from elman._common.checks import seed_number
from elman._common.errors import ElmanError, suggestion
from elman._compiler.network.network import Network

Arrays: TypeAlias = Mapping[str, Reals]

RULES = {"one_step": 1, "full_bptt": None}
_STEP = (
    "context",
    "input_contrib",
    "context_contrib",
    "hidden_net",
    "hidden",
    "output_net",
    "output",
)
_USUAL_WEIGHTS = {
    "W_ih": [[0.5], [0.3], [0.8], [0.2]],
    "W_hh": [[0.1, 0.2, 0, 0.1], [0.3, 0.1, 0.2, 0], [0, 0.2, 0.3, 0.1], [0.2, 0, 0.1, 0.2]],
    "b_h": [0.1] * 4,
    "W_ho": [[0.4, 0.3, 0.5, 0.2]],
    "b_o": [0],
}
_ELEMENT = re.compile(r"(\w+)\s*\[([\d\s,]{1,20})\]")


@dataclass(frozen=True)
class Example:
    inputs: Reals
    targets: Reals  # NaN at a step that has none
    weights: Arrays
    context: Reals
    activation: str
    rate: float

    @property
    def network(self) -> Network:
        return _network(self.activation)

    def values(self) -> dict[str, Any]:
        """Every number of the tour, unrounded, in plain lists. docs/explain.md lists the keys."""
        arrays = self._arrays(self.weights)
        found = self.network.run(arrays, [*_STEP, "loss"])
        steps = [
            {"input": [value], **{name: found[name][step, 0] for name in _STEP}}
            for step, value in enumerate(self.inputs)
        ]
        rules = {name: self._by_rule(bptt, found["context"][-1, 0]) for name, bptt in RULES.items()}
        full = rules["full_bptt"]
        full["central_differences"] = nudged = self._central_differences()
        gaps = (
            np.abs(nudged[name] - gradient).max() for name, gradient in full["gradients"].items()
        )
        full["max_abs_diff_from_central_differences"] = max(gaps)
        values = {
            "inputs": self.inputs,
            "targets": [None if np.isnan(target) else target for target in self.targets],
            "target": self.targets[-1],
            "learning_rate": self.rate,
            "activation": self.activation,
            "parameters": sum(w.size for w in self.weights.values()),
            "initial_context": self.context,
            "initial_weights": self.weights,
            "steps": steps,
            "loss": found["loss"],
            "error_target_minus_output": self.targets[-1] - found["output"][-1].item(),
            **rules,
        }
        return dict(_plain(values))

    def _arrays(self, weights: Arrays) -> dict[str, Reals]:
        steps = len(self.inputs)
        return {
            **weights,
            "X": self.inputs.reshape(steps, 1, 1),
            "start": self.context[None],
            "wanted": np.nan_to_num(self.targets).reshape(steps, 1, 1),
            "counted": 1.0 - np.isnan(self.targets).reshape(steps, 1),
            "hidden_probe": np.zeros((steps, 1, len(self.context))),
            "output_probe": np.zeros((steps, 1, 1)),
        }

    def _by_rule(self, bptt: int | None, last_context: Reals) -> dict[str, Any]:
        gradients = self.network.gradients(self._arrays(self.weights), bptt=bptt)
        updated = {name: w - self.rate * gradients[name] for name, w in self.weights.items()}
        last_step = replace(
            self, inputs=self.inputs[-1:], targets=self.targets[-1:], context=last_context
        )
        return {
            "delta_output": gradients["output_probe"][-1, 0],
            "delta_hidden": gradients["hidden_probe"][-1, 0],
            "delta_output_by_step": gradients["output_probe"][:, 0],
            "delta_hidden_by_step": gradients["hidden_probe"][:, 0],
            "gradients": {name: gradients[name] for name in self.weights},
            "updated_weights": updated,
            "output_after_update_same_context": last_step._run(updated, "output")[-1].item(),
            "output_after_update_replayed": self._run(updated, "output")[-1].item(),
            "loss_after_update_replayed": self._run(updated, "loss"),
        }

    def _run(self, weights: Arrays, name: str) -> NDArray[Any]:
        return self.network.run(self._arrays(weights), name)[name]

    def _central_differences(self) -> Arrays:
        slopes, step = {name: np.zeros_like(values) for name, values in self.weights.items()}, 1e-6
        for name, values in self.weights.items():
            for index in np.ndindex(values.shape):
                nudge = np.zeros_like(values)
                nudge[index] = step
                up = self._run({**self.weights, name: values + nudge}, "loss")
                down = self._run({**self.weights, name: values - nudge}, "loss")
                slopes[name][index] = (up - down) / (2 * step)
        return slopes


@cache
def _network(activation: str) -> Network:
    source = Path(__file__).with_name("tour.rnn").read_text(encoding="utf-8")
    return Network(source.replace("sigmoid(hidden_net", f"{activation}(hidden_net"))


def first_weights(units: int, given: Mapping[str, Any], seed: int | None) -> Arrays:
    """The usual weights, or random ones for another size or a seed, overridden by `given`."""
    weights = {name: np.array(values, float) for name, values in _USUAL_WEIGHTS.items()}
    if seed is not None or units != len(weights["b_h"]):
        random = np.random.default_rng(seed_number(seed or 0))
        shapes = {n: [units if size > 1 else 1 for size in w.shape] for n, w in weights.items()}
        weights = {n: random.uniform(-0.5, 0.5, shape).round(2) for n, shape in shapes.items()}
    for key, value in given.items():
        name, place = match.groups() if (match := _ELEMENT.fullmatch(str(key))) else (key, "")
        if name not in weights:
            raise ElmanError(f"There is no weight `{name}`. {suggestion(str(name), weights)}")
        index, values = tuple(map(int, place.replace(",", " ").split())), finite_array(key, value)
        try:
            window: tuple[Any, ...] = (*index, ...)
            part = weights[name][window]
            part[...] = values.reshape(part.shape) if values.ndim else values
        except (IndexError, ValueError):
            shape = list(weights[name].shape)
            raise ElmanError(f"`{key}` does not fit `{name}`, which has shape {shape}.") from None
    return weights


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_plain, value))
    if isinstance(value, np.ndarray | np.generic):
        if not np.isfinite(value).all():
            raise ElmanError("These numbers overflow. Use smaller inputs, weights or rate.")
        return value.tolist()
    return value
