"""elman, through the same classes that `elman train` and `elman score` use."""

from types import SimpleNamespace

import numpy as np

from elman._backends.native.driver import Batches, Driver, Job
from elman._backends.native.frame import Ports
from elman._backends.native.plan.lower import Routine
from elman._graph.compose import connect, template
from elman._graph.differentiate import differentiate
from elman._model.predictor import Predictor
from elman._model.task import NEXT, SEEN, SURPRISAL
from elman._training.optimisers import update_routine
from elman._training.presentations import Presentations
from elman._training.settings import Settings
from elman._training.stepper import Stepper
from workloads import RATES, WEIGHT_DECAY

SQUARED_ERROR = """
    axis target;
    input wanted[time, batch, target];
    param V[target, unit];
    param offset[target];
    let output[t, b, v] = sigmoid(sum[h](V[v, h] * Y[t, b, h]) + offset[v]);
    let loss = sum[t, b, v]({ let error = output[t, b, v] - wanted[t, b, v]; 0.5 * error * error });
"""
CARRY = "axis batch: batch; axis unit; input Y_h[batch, unit]; let next_start[b, h] = Y_h[b, h];"


def forms(problem):
    work = problem.work
    yield (_stream if work.is_stream else _training if work.optimizer else _forward)(problem)


def _settings(work):
    decay = WEIGHT_DECAY if work.optimizer == "adamw" else 0
    return Settings(
        1, work.batch, work.optimizer, RATES[work.optimizer], 0, decay, 0, 0, 0, "constant", None
    )


def _training(problem):
    stepper = Stepper(
        problem.task,
        _settings(problem.work),
        Presentations.of(problem.words),
        problem.weights,
        problem.threads,
    )
    # The first run, which is checked, takes the peers' batches. Timed runs shuffle as usual.
    shuffling = np.random.default_rng(0)
    sources = [
        SimpleNamespace(permutation=lambda _: problem.order.ravel(), integers=shuffling.integers)
    ]

    def run(count):
        for updates in stepper.epoch(sources.pop() if sources else shuffling):
            if updates.latest.stop >= count:
                return updates.losses[:count]
        raise ValueError(f"an epoch has fewer than {count} batches")

    return run


def _forward(problem):
    words, work, driver = problem.words, problem.work, Predictor(problem.task)._driver
    workspace = driver.workspace(work.steps, work.batch)
    for name, values in problem.weights.items():
        workspace[name][...] = values
    batches = Batches.of(work.batch, problem.order.ravel(), words.starts, words.lengths)
    job = Job(driver, workspace, batches, {SEEN: words.stream, NEXT: words.stream[1:]})

    def run(count):
        for batch in range(count):
            job.run(batch, batch + 1)
        by_word = job.drains[SURPRISAL].reshape(-1, work.steps).mean(axis=1)
        return by_word[problem.order[:count]].mean(axis=1)

    return run


def _stream(problem):
    """The trainer has only the word task, so this one is put together from its parts."""
    program, sizes = template(problem.task.network.source + SQUARED_ERROR), problem.task.sizes
    derived = differentiate(program, sizes, "loss", program.named("param"), constants=["Y_h"])
    outputs = ("loss", "Y_h", *derived.gradients.values())
    update = update_routine(program, derived.gradients, _settings(problem.work))
    update = Routine(
        connect(update.program, template(CARRY)),
        (*update.outputs, "next_start"),
        {**update.in_place, "next_start": "start"},
    )
    gradient = Routine(derived.program, outputs)
    driver = Driver([gradient, update], sizes, Ports(("X", "wanted"), ("loss",)))
    workspace = driver.workspace(1, 1)
    names = {"readout.weight": "V", "readout.bias": "offset"}
    for name, values in {**problem.weights, "update.rate": RATES["sgd"]}.items():
        workspace[names.get(name, name)][...] = values
    items = np.arange(problem.count)
    feeds = {"X": problem.bits[:-1, None], "wanted": problem.bits[1:, None]}
    job = Job(driver, workspace, Batches.of(1, items, items, np.ones_like(items)), feeds)

    def run(count):
        job.run(0, count)
        return job.drains["loss"][:count]

    return run
