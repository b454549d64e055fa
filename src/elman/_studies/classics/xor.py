"""XOR in time (Elman 1990)."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from elman._common.arrays import Reals
from elman._kinds.vectors.model import VectorModel
from elman._studies.classics.data import xor_stream
from elman._studies.classics.experiment import Check, Experiment, Results, Row, in_most
from elman._studies.classics.regimen import misses, next_item_models

_SMALL, _LARGE, _CYCLE = "2 units, one-step", "8 units, BPTT-10", "1, 1, 0: 4 units, one-step"
_BOLD = {"hidden": 8, "learning_rate": 0.5, "initial_range": 2}
_SETTINGS: dict[str, tuple[str, int, dict[str, Any]]] = {
    _SMALL: ("one-step", 600, {"hidden": 2}),
    "2 units, BPTT-10": ("BPTT-10", 600, {"hidden": 2}),
    "8 units, one-step": ("one-step", 100, _BOLD),
    _LARGE: ("BPTT-10", 100, _BOLD),
    _CYCLE: ("one-step", 20, {"hidden": 4, "learning_rate": 0.5}),
}
_SKIPPED, _LAST_PASSES = 30, 10


def _run(seeds: range) -> Iterator[Row]:
    randoms = {seed: np.random.default_rng(seed) for seed in seeds}
    bits = [{s: xor_stream(1000, r).astype(float) for s, r in randoms.items()} for _ in range(2)]
    cycle = dict.fromkeys(seeds, np.tile([1.0, 1, 0], 1000))
    for setting, (rule, passes, options) in _SETTINGS.items():
        training, tests = (cycle, cycle) if setting == _CYCLE else bits
        models = next_item_models(training, passes, rule, **options)
        for seed, model in zip(seeds, models, strict=True):
            yield {"seed": seed, "setting": setting, **_measured(model, tests[seed])}


def _measured(model: VectorModel, test: Reals) -> Row:
    triples = misses(model, test)[_SKIPPED - 1 :].reshape(-1, 3)  # the XOR bit comes last in each
    last = model.history[-_LAST_PASSES:]
    return {
        "training_mse": 2 * np.mean([record["train_loss"] for record in last]),
        "xor_mse": np.mean(triples[:, 2] ** 2),
        "other_mse": np.mean(triples[:, :2] ** 2),
        "xor_accuracy": np.mean(np.abs(triples[:, 2]) < 0.5),
        "_by_position": np.mean(triples[: len(triples) // 4 * 4].reshape(-1, 12) ** 2, axis=0),
    }


def _checks(results: Results) -> Iterator[Check]:
    small, large = results.of(_SMALL), results.of(_LARGE)
    yield in_most(
        "Elman's network: squared error under 0.20 on the XOR bit, and over 0.24 on the others",
        (small["xor_mse"] < 0.2) & (small["other_mse"] > 0.24),
        0.9,
        f"XOR bit {small.spread('xor_mse')}, others {small.spread('other_mse')}",
        "always guessing 0.5 gives 0.25",
    )
    yield in_most(
        "8 units with BPTT get 95% of the XOR bits right",
        large["xor_accuracy"] >= 0.95,
        0.8,
        f"accuracy {large.spread('xor_accuracy')}",
        "chance is 0.5",
    )


def _remarks(results: Results) -> list[str]:
    small, cycle = results.of(_SMALL)["xor_accuracy"], results.of(_CYCLE)
    learned = cycle["training_mse"] < 0.05
    solved = (cycle["xor_mse"] < 0.05) & (cycle["other_mse"] < 0.05)
    return [
        "The paper shows a dip in error at the XOR bit, and gives no accuracy. A dip is not a "
        f"solution: its 1-2-1 network gets 95% of those bits right in {np.sum(small >= 0.95)} of "
        f"{len(small)} seeds here.",
        "The repeating stream 1, 1, 0 is only a cycle of three, in which every bit can be "
        f"predicted. By the end of training its squared error is under 0.05 in {learned.sum()} of "
        f"{len(learned)} seeds, but from a fresh context only in {solved.sum()}. A network can "
        "learn to keep the rhythm without listening to the input.",
    ]


def _draw(results: Results, figure: Figure) -> None:
    axes, places = figure.add_subplot(ylabel="Mean squared error, over all seeds"), np.arange(1, 13)
    for setting, marker in zip([s for s in _SETTINGS if s != _CYCLE], "os^D", strict=True):
        errors = results.of(setting)["_by_position"].mean(axis=0)
        axes.plot(places, errors, marker + "-", label=setting)
    axes.axhline(0.25, color="grey", linestyle=":", label="guessing")
    axes.set_xticks(places, ["bit", "bit", "XOR"] * 4)
    axes.set(xlabel="The bit to be predicted", ylim=(-0.01, None))
    figure.legend(loc="outside lower center", ncols=3)


EXPERIMENT = Experiment("XOR in time (Elman 1990)", 20, _run, _checks, _remarks, _draw, together=16)
