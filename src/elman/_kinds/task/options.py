"""The options that shape a task: the network and its size, dropout, the readout and the loss."""

import os
from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, Annotated, Literal, TypedDict

from elman._common.options import NO_FLAG, Option, Value, choice, real, split_numbers, whole

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from elman._compiler.network.network import Network

MAX_LAYERS = 32

network_option = partial(Option, "The network")
# A run is known by the network that these come to, however they were given.
_making = partial(network_option, identifies_run=False)


class NetworkChoice(TypedDict, total=False):
    network: Annotated[
        "str | os.PathLike[str] | Network | None",
        _making(
            "elman, or lstm for a mapping. See `elman networks`.", Value("NAME|FILE", is_file=True)
        ),
    ]


class ArchitectureOptions(NetworkChoice, total=False):
    hidden: Annotated[int | None, _making("The size of the axis `unit`.", whole())]
    size: Annotated[Mapping[str, int] | None, _making("The size of any axis.", NO_FLAG)]
    layers: Annotated[
        int | None,
        _making(
            "Copies of the network, each feeding the next.", whole(most=MAX_LAYERS), is_fixed=True
        ),
    ]
    initial_context: Annotated[
        "ArrayLike | None",
        network_option(
            "The state before the first step.", Value("X,...", split_numbers), is_fixed=True
        ),
    ]
    initial_range: Annotated[
        float | None,
        network_option("Start every parameter uniform in ± this.", real(below=1e30), is_fixed=True),
    ]
    initial_weights: Annotated[
        "Mapping[str, ArrayLike] | None", _making("First values of some parameters.", NO_FLAG)
    ]


_dropout = partial(Option, "Learning", value=real(below=1), shapes_code=bool)


class DropoutOptions(TypedDict, total=False):
    dropout: Annotated[float | None, _dropout("The share of each layer's output to drop.")]
    recurrent_dropout: Annotated[
        float | None, _dropout("The share to drop of the state that weights read back.")
    ]


class ReadoutOptions(TypedDict, total=False):
    readout: Annotated[
        Literal["softmax", "sigmoid", "linear"] | None,
        network_option("The output units.", choice("softmax", "sigmoid", "linear"), is_fixed=True),
    ]
    loss: Annotated[
        Literal["cross-entropy", "squared"] | None,
        network_option("The error to minimise.", choice("cross-entropy", "squared"), is_fixed=True),
    ]
