"""All that a task is made from, and its part of the model file (docs/model-file.md).

Nothing in a file is ever executed as it stands: its equations go through the same parser and
audit as any others.
"""

from dataclasses import asdict, dataclass

import numpy as np
from numpy.typing import NDArray

from elman._common.archive import Arrays, Header, Part, checksum, expect, under
from elman._common.checks import whole_number
from elman._compiler.language.ir import Sizes
from elman._compiler.network.network import Network
from elman._kinds.task.options import MAX_LAYERS
from elman._kinds.task.spec import TaskSpec
from elman._kinds.task.wiring import Silence


@dataclass(frozen=True, eq=False)
class Design:
    network: Network  # it carries arrays for its inputs, if it has any, and for no parameter
    spec: TaskSpec
    sizes: Sizes
    layers: int = 1
    features: NDArray[np.float32] | None = None  # a row for each symbol, in place of one-hot
    context: tuple[float, ...] | None = None  # one value for all units, or one for each
    silences: tuple[Silence, ...] = ()

    @property
    def key(self) -> str:
        """A digest that is equal for equal designs."""
        header, arrays = self.pack()
        return checksum({**header, "sizes": repr(sorted(self.sizes.items(), key=str))}, arrays)

    def pack(self) -> Part:
        header = {"equations": self.network.with_parts, "sizes": self.sizes, "layers": self.layers}
        header |= {"context": self.context, **asdict(self.spec)}
        if self.silences:
            header["silences"] = [silence._asdict() for silence in self.silences]
        arrays = {f"inputs/{name}": values for name, values in self.network.weights.items()}
        return header, arrays | ({} if self.features is None else {"features": self.features})

    @staticmethod
    def unpack(header: Header, arrays: Arrays) -> "Design":
        inputs, targets = (whole_number(f"Its {n}", header[n]) for n in ("inputs", "targets"))
        spec = TaskSpec(inputs, targets, header["aim"], header["output"], header["loss"])
        if (features := arrays.get("features")) is not None and features.shape != (targets, inputs):
            raise ValueError("its features do not fit its symbols")
        silences = expect("silences", header.get("silences", []), [{"units": [int]}])
        return Design(
            Network.stored(header["equations"], under("inputs/", arrays) or None),
            spec,
            expect("sizes", header["sizes"], dict),
            whole_number("Its number of layers", header["layers"], most=MAX_LAYERS),
            features,
            None
            if header["context"] is None
            else tuple(expect("context", header["context"], [float])),
            tuple(
                Silence(tuple(s["units"]), s["weights"] and tuple(s["weights"])) for s in silences
            ),
        )
