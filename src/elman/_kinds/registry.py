"""The kinds of data, and the options of all of them together."""

from typing import Annotated, TypedDict

from elman._common.options import Option, choice, declared
from elman._kinds import custom, mapping, series, text, vectors, words
from elman._kinds.base.kind import Kind, ModelKind

# Those that `train` takes. The first that the arguments imply is chosen, or else words.
KINDS: dict[str, Kind] = {
    "words": words.KIND,
    "text": text.KIND,
    "series": series.KIND,
    "mapping": mapping.KIND,
    "vectors": vectors.KIND,
}
MODELS: dict[str, ModelKind] = {**KINDS, "custom": custom.KIND}


class _KindOption(TypedDict, total=False):
    kind: Annotated[str, Option("The data", "What it is; words unless given.", choice(*KINDS))]


SCHEMAS = (_KindOption, *(kind.options for kind in KINDS.values()))
OPTIONS = declared(*SCHEMAS)
