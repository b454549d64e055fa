"""A network's own loss, as an objective for the trainer."""

from collections.abc import Sequence

from elman._common.arrays import Weights
from elman._common.cache import Cache
from elman._common.errors import ElmanError
from elman._compiler.backends.native import vector_lanes
from elman._compiler.graph.audit import nominal_sizes
from elman._compiler.graph.dependencies import prune
from elman._compiler.graph.shares import in_shares
from elman._compiler.language.ir import Program, Sizes
from elman._compiler.network.network import Network
from elman._training.dataset import Dataset
from elman._training.forward import Forward
from elman._training.objective import BATCH_SIZE, THREADS, Metric, Objective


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
    if not {program.time, program.batch} <= {a for t in program.tensors.values() for a in t.axes}:
        raise ElmanError("To be trained, a network needs an axis `: time` and an axis `: batch`.")
    for name in program.named("input"):
        dynamic = list(filter(program.is_dynamic, program.tensors[name].axes))
        if program.batch in dynamic and len(set(dynamic)) < len(dynamic):
            raise ElmanError(
                f"The input `{name}` cannot be cut into batches: it has an axis twice."
            )
    return program


def own_objective(network: Network, loss: str, sizes: Sizes) -> Objective:
    """`sizes` are those of the static axes."""
    whole = network.sound_program(sizes)
    sizes = {**nominal_sizes(whole), **sizes}
    program, cache = prune(whole, sizes, [loss]), Cache()
    shared = in_shares(program, loss, THREADS, BATCH_SIZE)

    def measure(weights: Sequence[Weights], datasets: Sequence[Dataset], size: int) -> list[float]:
        lanes = vector_lanes() * -(-len(weights) // vector_lanes()) if len(weights) > 1 else 1
        forward = cache.get(("forward", lanes), lambda: Forward(program, sizes, (loss,), lanes))
        return forward.mean_over_batches(weights, datasets, loss, size)

    states = program.named("let", "local")
    return Objective(
        program=shared or program,
        sizes=sizes,
        loss=loss,
        metric=Metric(unit="", divisor=1.0, of_guessing=1.0, measure=measure),
        states=[name for name in states if program.time in program.tensors[name].axes],
        mixes_examples=shared is None,
        cache=cache,
    )
