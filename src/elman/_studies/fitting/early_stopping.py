"""Fitting networks by AdamW, as a population of the one trainer, until held-out trials say stop."""

from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from elman._common.arrays import Reals
from elman._compiler.language.printer import show_program
from elman._compiler.network.network import Network
from elman._kinds.base.outcomes import Diverged
from elman._kinds.trainer import Trainer
from elman._studies.fitting.likelihood import Members
from elman._studies.fitting.roles import COUNTED, LOSS, SHARE, Parameters, Roles, stored_roles
from elman._studies.fitting.trials import Trials, padded

_PARTS = 5  # of which one is held out
_BATCH_SIZE = 2
_LEARNING_RATE = 0.02
_WEIGHT_DECAY = 0.01
_MOST_UPDATES = 1_500
_PATIENT_UPDATES = 150


def trained(roles: Roles, trials: Trials, members: Members, restarts: int, seed: int) -> Reals:
    """Each member's parameters, from its restart that did best on the held-out trials, or NaN."""
    parameters = Parameters(roles.program, trials.form.sizes)
    points = np.full((len(members), len(parameters)), np.nan)
    # The limits on epochs follow from the number of sequences, and a trainer has one patience.
    updates = -(-(members.counts - members.counts // _PARTS) // _BATCH_SIZE)
    for count in np.unique(updates).tolist():
        chosen = np.flatnonzero(updates == count)
        seeds = np.tile(np.arange(restarts), len(chosen)) + seed
        population = members.take(chosen.repeat(restarts))
        weights, losses = _fitted(roles, trials, population, seeds.tolist(), seed, count)
        best = losses.reshape(-1, restarts).argmin(axis=1) + restarts * np.arange(len(chosen))
        points[chosen] = np.where(
            np.isfinite(losses[best, None]), parameters.joined(weights)[best], np.nan
        )
    return points


def _fitted(
    roles: Roles, trials: Trials, members: Members, seeds: list[int], seed: int, updates: int
) -> tuple[dict[str, Reals], Reals]:
    """The weights, and the held-out losses. An epoch has so many `updates`."""
    network = _with_loss(roles.network.with_parts, trials.gaps)
    training, validation = _arrays(network, trials, members, seed)
    starts = {n: w for n, w in roles.network.weights.items() if n in network.program.named("param")}
    trainer = Trainer(
        network,
        LOSS,
        size={a: n for a, n in trials.form.sizes.items() if a in network.program.axes},
        weights=starts,
        members=len(members),
        seed=seeds,
        learning_rate=_LEARNING_RATE,
        weight_decay=_WEIGHT_DECAY,
        threads=1,
        precision="float64",
    )
    try:
        model: Any = trainer.fit(
            training[0],
            max(10, _MOST_UPDATES // updates),
            _BATCH_SIZE,
            training[1],
            validation,
            patience=max(3, _PATIENT_UPDATES // updates),
            progress=False,
        )
    except Diverged as error:
        model = error.model
    losses = [np.inf if m.best_loss is None else m.best_loss for m in model.trained.members]
    has_held_out = validation[0][COUNTED].any(axis=(1, 2))
    return model.weights, np.where(has_held_out, losses, np.inf)


def _arrays(
    network: Network, trials: Trials, members: Members, seed: int
) -> list[tuple[dict[str, NDArray[Any]], NDArray[np.int64]]]:
    """The arrays and lengths for training, and for validation, with a first axis of members.

    A fifth of a member's sequences are held out or, if it has few, the last fifth of each.
    """
    program = network.program
    width = int(members.counts.max())
    steps = int(trials.dataset.lengths[members.sequences].max())
    inputs: dict[str, list[NDArray[Any]]] = {name: [] for name in trials.dataset.feeds}
    lengths = np.zeros((len(members), width), np.int64)
    kept = np.zeros_like(lengths)  # the steps of each sequence that are trained on
    for member, sequences in enumerate(members.each()):
        count = len(sequences)
        dataset = trials.dataset.take(np.resize(sequences, width))
        for name, arrays in inputs.items():
            arrays.append(padded(program, name, dataset, steps))
        lengths[member, :count] = own = dataset.lengths[:count]
        is_held = np.random.default_rng(seed).permutation(count) < count // _PARTS
        kept[member, :count] = own * ~is_held if is_held.any() else own - own // _PARTS
    common = {name: np.array(arrays) for name, arrays in inputs.items()}
    common |= {name: values[members.subjects] for name, values in trials.by_subject.items()}
    step = np.arange(steps)[:, None]
    is_trained = step < kept[:, None]
    parts = []
    for counts, has_prior in ((is_trained, True), (~is_trained & (step < lengths[:, None]), False)):
        is_used = np.asarray(counts.any(axis=1))
        is_used[~is_used.any(axis=1), 0] = True  # so that one tiny subject does not stop the rest
        total = np.maximum(counts.sum(axis=(1, 2)), 1)[:, None]
        share = has_prior * is_used / is_used.sum(axis=1, keepdims=True) / total
        parts.append(
            ({**common, COUNTED: counts / total[:, None], SHARE: share}, lengths * is_used)
        )
    return parts


@lru_cache(maxsize=16)
def _with_loss(text: str, gaps: tuple[str, ...]) -> Network:
    return Network.stored(show_program(stored_roles(text).with_loss(gaps)))
