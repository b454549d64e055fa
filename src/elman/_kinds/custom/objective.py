"""A network's own loss, as an objective for the trainer."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from elman._common.arrays import Reals, Weights
from elman._common.cache import Cache
from elman._common.errors import ElmanError
from elman._compiler.graph.audit import nominal_sizes
from elman._compiler.graph.dependencies import prune
from elman._compiler.graph.shares import in_shares
from elman._compiler.language.ir import LOG_PRIOR, Program, Sizes
from elman._compiler.network.network import Network
from elman._training.dataset import MemberData
from elman._training.forward import ROWS_PER_BATCH, Forward
from elman._training.lanes import Group, in_every_lane
from elman._training.objective import BATCH_SIZE, SHARES, Metric, Objective, batch_sizes


def needed_for(network: Network, loss: str) -> Program:
    """The part of a network that its loss needs, if the trainer can take it."""
    program = network.sound_program()
    if axes := program.tensors[network.let_named(loss)].axes:
        raise ElmanError(
            f"`{loss}` runs along {', '.join(axes)}, and a loss is one number. "
            "Add an equation such as `let loss = sum[t, b](…);`."
        )
    for name in program.named("param"):
        if not program.is_static(name):
            raise ElmanError(f"The parameter `{name}` cannot be sized by time or batch.")
    program = prune(program, nominal_sizes(program), [loss])
    if any(each.is_prior for each in network.observations) and LOG_PRIOR not in program.tensors:
        raise ElmanError(
            f"`{loss}` does not read `{LOG_PRIOR}`, so the priors would count for nothing. "
            "Subtract it there, or remove the loss and have one made."
        )
    if not {program.time, program.batch} <= {a for t in program.tensors.values() for a in t.axes}:
        raise ElmanError("To be trained, a network needs an axis `: time` and an axis `: batch`.")
    for name in program.named("input"):
        dynamic = list(filter(program.is_dynamic, program.tensors[name].axes))
        if program.batch in dynamic and len(set(dynamic)) < len(dynamic):
            raise ElmanError(
                f"The input `{name}` cannot be cut into batches: it has an axis twice."
            )
    return program


def objective_of(network: Network, loss: str, sizes: Sizes, dtype: np.dtype[Any]) -> Objective:
    """`sizes` are those of the static axes."""
    whole = network.sound_program(sizes)
    sizes = {**nominal_sizes(whole), **sizes}
    # At these sizes the loss may not need a parameter, which still has its place in the state.
    program = prune(whole, sizes, [loss, *needed_for(network, loss).named("param")])
    shared = in_shares(program, loss, SHARES, BATCH_SIZE)
    cache = Cache()

    def forward(lanes: int) -> Forward:
        return cache.get(
            ("forward", lanes), lambda: Forward(shared or program, sizes, (loss,), lanes, dtype)
        )

    def measure(weights: Weights, data: MemberData, group: Group) -> Reals:
        of_group = partial(_loss_of_all, forward(group.lanes), loss, data, shared is not None)
        if shared or len(set(sizes := data.sizes[group.members])) == 1:
            return of_group(weights, group)
        # An empty sequence would count here, so members with unequal numbers take turns.
        losses = np.zeros(len(group))
        for rows in (sizes == size for size in set(sizes)):
            alike = Group(group.members[rows], group.lanes)
            losses[rows] = of_group({name: w[rows] for name, w in weights.items()}, alike)
        return losses

    return Objective(
        program=shared or program,
        sizes=sizes,
        loss=loss,
        metric=Metric(unit="", divisor=1.0, of_guessing=1.0, measure=measure),
        mixes_examples=shared is None,
        cache=cache,
    )


def _loss_of_all(
    forward: Forward, loss: str, data: MemberData, has_shares: bool, weights: Weights, group: Group
) -> Reals:
    """Each member's loss with all its sequences as one batch, which runs in shares if it can."""
    dataset = data.in_lanes(group, data.numbers_of(group))
    examples = len(dataset) // group.lanes
    size = min(examples, -(-ROWS_PER_BATCH // dataset.steps)) if has_shares else examples
    whole = dataset.batches(len(dataset))
    batches = dataset.batches(size * group.lanes)
    batches = replace(batches, longest=whole.longest.repeat(len(batches)))
    arrays = {name: group.lanes_last(values[group.rows]) for name, values in weights.items()}
    arrays[SHARES] = in_every_lane(len(batches), group.lanes)
    for name, values in batch_sizes(whole, group.lanes).items():
        arrays[name] = values.repeat(len(batches), axis=0)
    shares = forward.run(arrays, dataset, batches)[loss].reshape(len(batches), -1)
    with np.errstate(invalid="ignore"):
        return np.asarray(shares.sum(axis=0, dtype=np.float64)[: len(group)])
