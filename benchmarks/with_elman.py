"""elman, through the same classes that `elman train` and `elman score` use."""

from types import SimpleNamespace

import numpy as np

from elman._compiler.backends.native import Job
from elman._kinds.base.numeric import vector_dataset
from elman._kinds.symbols.data import word_dataset
from elman._training.learner import Learner
from elman._training.options import Settings
from elman._training.precision import precision_for
from elman._training.samplers import Shuffled, Streamed
from elman._training.stepper import Stepper
from workloads import RATES, WEIGHT_DECAY


def forms(problem):
    yield (_training if problem.work.optimizer else _forward)(problem)


def _training(problem):
    work = problem.work
    settings = Settings(
        epochs=1,
        batch_size=work.batch,
        optimizer=work.optimizer,
        learning_rate=RATES[work.optimizer],
        momentum=0,
        weight_decay=WEIGHT_DECAY if work.optimizer == "adamw" else 0,
        clip=0,
        reduction="mean",
        freeze=(),
        schedule="constant",
        bptt=None,
        precision=precision_for(problem.precision, problem.task.forward, problem.task.sizes, 1),
        update_every=1 if work.is_stream else None,
    )
    if work.is_stream:
        stream = vector_dataset(problem.bits[:-1, None], problem.bits[1:, None], np.zeros(0))
        sampler = Streamed(stream.rows, settings, restarts=False)
    else:
        sampler = Shuffled(word_dataset(problem.words), settings)
    objective = problem.task.objective({"dropout": 0, "recurrent_dropout": 0})
    stepper = Stepper(objective, settings, [sampler], Learner([problem.weights]), problem.threads)
    # The first run, which is checked, takes the peers' batches. Timed runs shuffle as usual.
    shuffling = np.random.default_rng(0)
    sources = [
        SimpleNamespace(permutation=lambda _: problem.order.ravel(), integers=shuffling.integers)
    ]

    def run(count):
        earlier, random = (0, sources.pop()) if sources else (1, shuffling)
        losses = []
        for updates in stepper.run(earlier, 1, [random]):
            losses.append(updates.losses[:, 0])
            if updates.done >= count:
                return np.concatenate(losses)[:count]
        raise ValueError(f"an epoch has fewer than {count} batches")

    return run


def _forward(problem):
    words, work, error = problem.words, problem.work, problem.task.error
    executable = problem.task.compiled(error).executable
    workspace = executable.workspace(work.steps, work.batch)
    workspace.fill(problem.weights)
    dataset = word_dataset(words)
    job = Job(
        executable, workspace, dataset.batches(work.batch, problem.order.ravel()), dataset.rows
    )

    def run(count):
        for batch in range(count):
            job.run(batch, batch + 1)
        by_word = job.drains[error].reshape(-1, work.steps).mean(axis=1)
        return by_word[problem.order[:count]].mean(axis=1)

    return run
