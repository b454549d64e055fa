"""The tour in words and arithmetic: one list of scenes, for the terminal and for the page.

Nothing here is worked out again. Each result is read from the example's values, and the arithmetic
beside it shows where it comes from.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from elman._common.arrays import Reals

Table: TypeAlias = list[list[str]]

_FORMULAS = {
    "sigmoid": "sigmoid(x) = 1 / (1 + exp(−x))",
    "tanh": "tanh(x) = (exp(2x) − 1) / (exp(2x) + 1)",
    "relu": "relu(x) = x if x is above 0, and otherwise 0",
}
_SLOPES = {"sigmoid": "{h} × (1 − {h})", "tanh": "(1 − {h}²)", "relu": "({h} > 0)"}
_KINK = 1e-5  # a net input so near 0 crosses it when a weight is nudged
_ROUNDING = 1e-12  # gradients that differ by so small a share of their size are the same


@dataclass(frozen=True)
class Scene:
    chapter: str
    title: str
    text: str
    lines: Sequence[str | Table] = field(default_factory=list)
    # For the drawing: the numbers in each layer, and the weights that the edges have.
    layers: Mapping[str, Sequence[float]] = field(default_factory=dict)
    weights: Mapping[str, Any] = field(default_factory=dict)
    # The values sent along each group of edges. All but the copy are multiplied by the weights.
    flows: Mapping[str, Sequence[float]] = field(default_factory=dict)
    is_backward: bool = False
    chart: Mapping[str, Any] | None = None


def shown(value: float) -> str:
    """A number as text: six decimals, or four significant digits if very small or large."""
    is_plain = not value or 1e-3 <= abs(value) < 1e6
    text = f"{value:.6f}".rstrip("0").removesuffix(".") if is_plain else f"{value:.4g}"
    return "0" if text == "-0" else text.replace("-", "−")


def table(*rows: Sequence[str | float]) -> Table:
    return [[cell if isinstance(cell, str) else shown(cell) for cell in row] for row in rows]


def as_text(part: str | Table) -> list[str]:
    if isinstance(part, str):
        return [part]
    widths = [max(map(len, column)) for column in zip(*part, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in part]


def scenes(values: Mapping[str, Any]) -> list[Scene]:
    forward = (s for step in range(len(values["steps"])) for s in _forward(values, step))
    return [_opening(values), *forward, *_backward(values), *_gradients(values), *_update(values)]


def _opening(values: Mapping[str, Any]) -> Scene:
    weights, units = values["initial_weights"], len(values["initial_context"])
    roles = (
        "input to hidden",
        "context to hidden",
        "hidden biases",
        "hidden to output",
        "output bias",
    )
    lines: list[str | Table] = []
    for (name, array), role in zip(weights.items(), roles, strict=True):
        rows = array if name == "W_hh" else [np.ravel(array).tolist()]
        lines += [f"{name}: {role} ({np.size(array)})", table(*rows)]
    start = _listed(values["initial_context"])
    if units == 1:
        layers = (
            "The hidden unit is h0. The context unit c0 is the memory: it holds what h0 held a "
            f"step ago, and starts at {start}."
        )
    else:
        layers = (
            f"The hidden units are h0 to h{units - 1}. The context units c0 to c{units - 1} are "
            f"the memory: they hold what the hidden units held a step ago, and start at {start}."
        )
    column = min(1, units - 1)
    return Scene(
        "Network",
        f"A 1-{units}-1 network with {values['parameters']} parameters",
        f"The network reads one number at each step: {_listed(values['inputs'])}. "
        f"{_aim(values['targets'])} "
        f"Each unit holds one number, its activity. {layers} "
        "Each connection has a weight, and a unit's bias is a number that it always adds. "
        f"W_hh[0,{column}] is the weight to h0 from c{column}: row 0 and column {column} below.",
        lines,
        {"context": values["initial_context"]},
        weights,
    )


def _aim(targets: Sequence[float | None]) -> str:
    given = [target for target in targets if target is not None]
    text = f"Its targets, the outputs that we want at those steps, are {_listed(given)}."
    if len(given) == 1:
        text = f"Its target, the output that we want at the last step, is {shown(given[0])}."
    if beyond := [target for target in given if not 0 <= target <= 1]:
        text += (
            " But the output always stays between 0 and 1, so it can never reach "
            f"{shown(beyond[0])}. Scale such targets into that range."
        )
    return text


def _forward(values: Mapping[str, Any], number: int) -> Iterator[Scene]:
    step, weights = values["steps"][number], values["initial_weights"]
    units, layers = range(len(step["hidden"])), {name: step[name] for name in ("input", "context")}

    def scene(title: str, text: str, rows: list[list[Any]], **flows: Sequence[float]) -> Scene:
        heading = f"Step {number + 1}: {title}"
        return Scene("Forward", heading, text, [table(*rows)], dict(layers), weights, flows)

    def weighted_sums(weight: str, layer: str) -> list[list[Any]]:
        sums = step[f"{layer}_contrib"]
        return [[f"h{h}:", _products(weights[weight][h], step[layer]), "=", sums[h]] for h in units]

    yield scene(
        f"the input is {shown(step['input'][0])}",
        "Each hidden unit gets the input, times the weight between them.",
        weighted_sums("W_ih", "input"),
        W_ih=step["input"],
    )
    yield scene(
        "the context contributes",
        "Each hidden unit also gets a weighted sum of all the context units.",
        weighted_sums("W_hh", "context"),
        W_hh=step["context"],
    )
    layers["hidden"] = step["hidden"]
    parts = zip(step["input_contrib"], step["context_contrib"], weights["b_h"], strict=True)
    nets = [" + ".join(map(_term, terms)) for terms in parts]
    yield scene(
        "the hidden state",
        "A unit's net input is the sum of the two contributions and its bias. The arrow turns that "
        f"into its activity, by {_FORMULAS[values['activation']]}.",
        [[f"h{h}:", nets[h], "=", step["hidden_net"][h], "→", step["hidden"][h]] for h in units],
    )
    layers["output"] = step["output"]
    total = f"{_products(weights['W_ho'][0], step['hidden'])} + {_term(weights['b_o'][0])}"
    yield scene(
        "the output",
        "The output unit multiplies each hidden activity by its weight, and adds its bias. The "
        f"arrow turns that net input into the output, by {_FORMULAS['sigmoid']}.",
        [["net:", total, "=", step["output_net"][0], "→", step["output"][0]]],
        W_ho=step["hidden"],
    )
    layers["context"] = step["hidden"]
    yield scene(
        "the copy to the context",
        "The hidden state is copied as it is. These connections never learn.",
        [[f"c{h}", "←", step["hidden"][h]] for h in units],
        copy=step["hidden"],
    )


def _backward(values: Mapping[str, Any]) -> Iterator[Scene]:
    steps, weights, full = values["steps"], values["initial_weights"], values["full_bptt"]
    aims = {n: (steps[n]["output"][0], t) for n, t in enumerate(values["targets"]) if t is not None}
    last = {name: steps[-1][name] for name in ("input", "context", "hidden", "output")}
    squares = " + ".join(f"½ × ({shown(y)} − {_term(t)})²" for y, t in aims.values())
    yield Scene(
        "Backward",
        "The loss",
        "The loss says how wrong the network was: half the square of output − target, summed over "
        "the steps that have a target.",
        [f"{squares} = {shown(values['loss'])}"],
        last,
        weights,
    )
    yield Scene(
        "Backward",
        "Two rules for learning",
        "To learn, we need each unit's delta: how fast the loss rises with its net input. A hidden "
        "unit affects the output of its own step and, through the context, all later steps. "
        "Elman's one-step rule counts only the first effect. Backpropagation through time (BPTT) "
        "counts both, and so is exact. Deltas are worked out from the last step back to the first. "
        "They need a unit's slope: how fast its activity a rises with its net input.",
        [
            table(
                ["slope of the output:", _SLOPES["sigmoid"].format(h="a")],
                ["slope of a hidden unit:", _SLOPES[values["activation"]].format(h="a")],
            ),
            *["(a > 0) is 1 if that is true, and otherwise 0."] * (values["activation"] == "relu"),
        ],
        last,
        weights,
    )
    for number in reversed(range(len(steps))):
        own, deltas = full["delta_output_by_step"][number], full["delta_hidden_by_step"]
        later = deltas[number + 1] if number + 1 < len(steps) else None
        if number in aims:
            y, t = (shown(aims[number][0]), _term(aims[number][1]))
            yield Scene(
                "Backward",
                f"Step {number + 1}: the output's delta",
                "The output's delta is output − target, times the output's slope.",
                [f"({y} − {t}) × {y} × (1 − {y}) = {shown(own[0])}"],
                {"output": own},
                weights,
                is_backward=True,
            )
        rows: list[list[Any]] = [["", "one step", "BPTT"]]
        arithmetic: list[list[Any]] = []  # too wide for the table, so it goes below
        for h, activity in enumerate(steps[number]["hidden"]):
            sources = [_products([weights["W_ho"][0][h]], own)] if number in aims else []
            sources += [_products([row[h] for row in weights["W_hh"]], later)] if later else []
            slope = _SLOPES[values["activation"]].format(h=_term(activity))
            cut = values["one_step"]["delta_hidden_by_step"][number][h]
            rows.append([f"h{h}:", cut, deltas[number][h]])
            arithmetic.append(
                [f"h{h}:", f"({' + '.join(sources)}) × {slope}", "=", deltas[number][h]]
            )
        yield Scene(
            "Backward",
            f"Step {number + 1}: the hidden deltas",
            "BPTT passes the next step's deltas back through W_hh: h0 gets each one times the "
            "weight from c0. It adds this step's output delta times W_ho, if there is a target, "
            "and multiplies the sum by the unit's slope. The one-step rule omits the W_hh terms."
            if later
            else "The output's delta goes back along each weight, times the unit's slope.",
            [table(*rows), "", "By BPTT:", table(*arithmetic)],
            {"hidden": deltas[number], **({"output": own} if number in aims else {})},
            weights,
            {**({"W_ho": own} if number in aims else {}), **({"W_hh": later} if later else {})},
            is_backward=True,
        )


def _gradients(values: Mapping[str, Any]) -> Iterator[Scene]:
    weights = values["initial_weights"]
    cut = values["one_step"]["gradients"]
    full = values["full_bptt"]["gradients"]
    differences = {name: _difference(full[name], cut[name]) for name in weights}
    column = len(weights["b_h"]) - 1
    contexts = [step["context"][column] for step in values["steps"]]
    worked = []
    for label, key in (("one step:", "one_step"), ("BPTT:", "full_bptt")):
        deltas = [each[0] for each in values[key]["delta_hidden_by_step"]]
        gradient = values[key]["gradients"]["W_hh"][0][column]
        worked.append([label, _products(deltas, contexts), "=", gradient])
    yield Scene(
        "Update",
        "The gradients",
        "A weight's gradient is how fast the loss rises with it. It is the delta of the unit that "
        "it leads to, times the activity that it comes from, summed over the steps. For a bias, "
        f"that activity is 1. {_comparison(differences, len(values['steps']))}",
        [
            f"For W_hh[0,{column}], h0's delta × c{column} at each step:",
            table(*worked),
            "",
            table(["", "one step", "BPTT", "difference"], *_by_weight(cut, full, differences)),
        ],
        weights=weights,
    )
    yield _nudging(values)


def _difference(first: ArrayLike, second: ArrayLike) -> Reals:
    is_same = np.isclose(first, second, rtol=_ROUNDING, atol=0)
    return np.where(is_same, 0.0, np.subtract(first, second))


def _comparison(differences: Mapping[str, Reals], steps: int) -> str:
    """Which gradients differ between the two rules, by how much, and why."""
    if steps == 1:
        return (
            "The two rules agree here: with only one step, there is no earlier one to go back to."
        )
    differing = [name for name, array in differences.items() if array.any()]
    if not differing:
        return "The two rules agree here: what BPTT passes back through W_hh adds up to nothing."
    rows = _by_weight(differences)
    label, largest = max(rows, key=lambda row: abs(row[1]))
    count = sum(np.count_nonzero(array) for array in differences.values())
    return (
        f"The two rules differ on {count} of the {len(rows)} gradients, in {', '.join(differing)}. "
        f"The difference, BPTT − one step, is largest for {label}: {shown(largest)}. It comes from "
        "the deltas that go back through W_hh, which the one-step rule omits. The rules agree on "
        "W_ho and b_o, which need only the output's delta."
    )


def _nudging(values: Mapping[str, Any]) -> Scene:
    full = values["full_bptt"]
    gap = full["max_abs_diff_from_central_differences"]
    verdict = f"Here that agrees with BPTT to within {gap:.0e}."
    nets = np.abs([step["hidden_net"] for step in values["steps"]])
    if values["activation"] == "relu" and nets.min() < _KINK:
        verdict = (
            "Here a net input is 0, where relu has a kink and no slope. BPTT uses a slope of 0, "
            f"while a nudge feels both sides, so they may differ: by {gap:.0e} at the most."
        )
    return Scene(
        "Update",
        "A check on the gradients",
        "Each weight is nudged up and down by 0.000001, and the change in the loss is divided by "
        f"the change in the weight. {verdict}",
        [
            table(
                ["", "BPTT", "nudged"], *_by_weight(full["gradients"], full["central_differences"])
            )
        ],
        weights=values["initial_weights"],
    )


def _update(values: Mapping[str, Any]) -> Iterator[Scene]:
    old = values["initial_weights"]
    cut = values["one_step"]
    full = values["full_bptt"]
    rate, new = shown(values["learning_rate"]), full["updated_weights"]
    yield Scene(
        "Update",
        "The new weights",
        f"Each weight moves a little against its gradient: new = old − {rate} × gradient. "
        f"The {rate} is called the learning rate. The picture has the weights that BPTT gives.",
        [table(["", "old", "one step", "BPTT"], *_by_weight(old, cut["updated_weights"], new))],
        weights=new,
    )
    outputs = [rule["output_after_update_replayed"] for rule in (cut, full)]
    yield Scene(
        "Update",
        "What one update did",
        "The same inputs again, with the new weights. Learning is many such small steps. The "
        "picture has the output that BPTT gives.",
        [
            table(
                ["", "before", "one step", "BPTT"],
                ["last output", values["steps"][-1]["output"][0], *outputs],
                [
                    "loss",
                    values["loss"],
                    *(rule["loss_after_update_replayed"] for rule in (cut, full)),
                ],
            )
        ],
        {"output": outputs[1:]},
        new,
    )


def _by_weight(*sources: Mapping[str, Any]) -> list[list[Any]]:
    """A row for each weight: its name, and its value in each source."""
    return [
        [f"{name}[{','.join(map(str, index))}]", *(np.array(each[name])[index] for each in sources)]
        for name, array in sources[0].items()
        for index in np.ndindex(np.shape(array))
    ]


def _listed(values: Sequence[float]) -> str:
    return ", ".join(map(shown, values))


def _term(value: float) -> str:
    return f"({shown(value)})" if value < 0 else shown(value)


def _products(left: Sequence[float], right: Sequence[float]) -> str:
    return " + ".join(f"{_term(a)}×{_term(b)}" for a, b in zip(left, right, strict=True))
