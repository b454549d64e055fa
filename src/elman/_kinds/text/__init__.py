"""Running text: one stream, in which the network predicts each next character or word."""

from functools import partial
from typing import Annotated, Literal

from elman._common.options import Option, choice, whole
from elman._kinds.base.kind import Kind, NetworkOptions
from elman._kinds.symbols.options import MAX_SYMBOLS
from elman._kinds.task.options import ReadoutOptions
from elman._tables.options import EncodingOptions
from elman._training.options import StreamOptions

_option = partial(Option, "Text", is_fixed=True)


class TextOptions(NetworkOptions, ReadoutOptions, StreamOptions, EncodingOptions, total=False):
    tokens: Annotated[
        Literal["characters", "words"] | None,
        _option("Its symbols; characters unless given.", choice("characters", "words")),
    ]
    vocabulary: Annotated[
        int | None, _option("Keep only so many of the commonest tokens.", whole(most=MAX_SYMBOLS))
    ]


KIND = Kind(TextOptions, "TextData", "TextModel")
