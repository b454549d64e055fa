"""A network and the arrays at hand, made ready for another framework."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from elman._common.errors import ElmanError
from elman._compiler.bridges.portable import Portable
from elman._compiler.graph.audit import nominal_sizes
from elman._compiler.graph.dependencies import prune
from elman._compiler.language.ir import Noise, Program, Sizes, walk
from elman._compiler.language.printer import show
from elman._compiler.network.initial import draw
from elman._compiler.runtime.arguments import Arguments


def settled_sizes(
    program: Program, arguments: Arguments, given: Mapping[str, int]
) -> dict[str, int]:
    """Each static axis's size: from the arrays, else as given, else its default."""
    fixed = {axis for name in arguments.arrays for axis in program.tensors[name].axes}
    if clash := [axis for axis in fixed & given.keys() if arguments.sizes[axis] != given[axis]]:
        raise ElmanError(f"`size=` gives `{clash[0]}` another size than the weights do.")
    return {a: n for a, n in arguments.sizes.items() if not program.is_dynamic(a)} | {**given}


def portable(
    whole: Program,
    sizes: Sizes,
    arguments: Arguments,
    outputs: Mapping[str, str],
    metadata: Mapping[str, Any],
) -> Portable:
    """`outputs` gives the tensor behind each name that users will see."""
    # The first input stays even if nothing reads it, since it gives the time and batch sizes.
    program = prune(
        whole, {**nominal_sizes(whole), **sizes}, [*outputs.values(), *whole.named("input")[:1]]
    )
    for equation in program.equations:
        if any(isinstance(node, Noise) for node in walk(equation.body)):
            raise ElmanError(
                f"{show(equation.origin.head)} draws noise, with `normal` or `uniform`, which "
                "cannot be exported. Declare the noise as an input, and draw it yourself."
            )
    weights = {name: array for name, array in arguments.copies().items() if name in program.tensors}
    return Portable(program, sizes, weights, outputs, metadata)


def with_first_weights(network: Portable, seed: int) -> Portable:
    """The network with first weights, as training draws them, for parameters that have none."""
    arrays = dict(network.weights)
    random = np.random.default_rng(seed)
    dtype = np.result_type(np.float32, *(a for a in arrays.values() if a.dtype.kind == "f"))
    for name in _unfilled(network):
        tensor = network.program.tensors[name]
        if unsized := [axis for axis in tensor.axes if axis not in network.sizes]:
            raise ElmanError(
                f'`{name}` needs a size: give weights, or `size={{"{unsized[0]}": N}}`.'
            )
        shape = tuple(network.sizes[axis] for axis in tensor.axes)
        arrays[name] = np.asarray(draw(tensor, shape, random, sizes=network.sizes), dtype)
    return replace(network, weights=arrays)


def with_free_sizes(network: Portable, given: Mapping[str, int]) -> Portable:
    """The network without sizes for the axes of parameters that will come as inputs."""
    tensors = network.program.tensors
    free = {axis for name in _unfilled(network) for axis in tensors[name].axes} - given.keys()
    free -= {axis for name in network.weights for axis in tensors[name].axes}
    return replace(network, sizes={a: n for a, n in network.sizes.items() if a not in free})


def _unfilled(network: Portable) -> list[str]:
    return [name for name in network.program.named("param") if name not in network.weights]
