"""elman, through the same classes that `elman train` and `elman score` use."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np

from elman._compiler.backends.native import Job
from elman._kinds.base.numeric import vector_dataset
from elman._kinds.symbols.data import word_dataset
from elman._training.dataset import Dataset, MemberData
from elman._training.engine import Engine
from elman._training.lanes import Group
from elman._training.options import Settings
from elman._training.precision import precision_for
from elman._training.samplers import Shuffled, Streamed
from elman._training.state import Layout, State
from workloads import RATES, WEIGHT_DECAY


def forms(problem):
    yield (_training if problem.work.optimizer else _forward)(problem)


def _training(problem):
    work = problem.work
    options = {"dropout": 0, "recurrent_dropout": 0, "reduction": "mean"}
    objective = problem.task.objective(options)
    settings = Settings(
        epochs=1,
        batch_size=work.batch,
        optimizer=work.optimizer,
        learning_rate=RATES[work.optimizer],
        momentum=0,
        weight_decay=WEIGHT_DECAY if work.optimizer == "adamw" else 0,
        clip=0,
        freeze=(),
        schedule="constant",
        bptt=None,
        precision=precision_for(
            problem.precision,
            problem.task.forward,
            problem.task.sizes,
            1,
            problem.symbols / problem.count,
        ),
        update_every=1 if work.is_stream else None,
    )
    if work.is_stream:
        stream = vector_dataset(problem.bits[:-1, None], problem.bits[1:, None], np.zeros(0))
        data = MemberData.of([Dataset.of_stream(stream.rows, work.batch, 1)])
        sampler = Streamed(replace(data, wraps=True), objective, work.batch, 1)
    else:
        sampler = Shuffled(MemberData.of([word_dataset(problem.words)]), objective, work.batch)
    layout = Layout.of(problem.task.shapes, problem.task.shapes, settings, np.dtype(np.float32))
    engine = Engine(objective, settings, layout, 1)
    engine.serve(sampler, settings, problem.threads)
    # The first run, which is checked, takes the peers' batches. Timed runs shuffle as usual.
    shuffling = np.random.default_rng(0)
    fixed = SimpleNamespace(
        permutation=lambda _: problem.order.ravel(), integers=shuffling.integers
    )
    state = State(layout, [0], [(problem.weights, fixed)])
    alone = Group(np.array([0]), 1)

    def run(count):
        with engine.attempt(state, alone, 0, 1) as attempt:
            if not any(done >= count for done in attempt):
                raise ValueError(f"an epoch has fewer than {count} batches")
            attempt.keep()
        state.randoms[0] = shuffling
        return attempt.losses[:count, 0]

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
