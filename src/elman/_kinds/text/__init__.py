"""Running text: one stream, in which the network predicts each next character or word."""

from collections.abc import Iterable
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, Literal

from elman._common.options import Option, choice, whole
from elman._kinds.base.kind import Kind, NetworkOptions
from elman._kinds.symbols.options import MAX_SYMBOLS
from elman._kinds.task.options import ReadoutOptions
from elman._tables.options import EncodingOptions
from elman._training.options import StreamOptions

if TYPE_CHECKING:
    from elman._kinds.base.figures import Fact, Section
    from elman._kinds.text.data import TextData
    from elman._kinds.text.model import TextModel

_option = partial(Option, "Text", is_fixed=True)


class TextOptions(NetworkOptions, ReadoutOptions, StreamOptions, EncodingOptions, total=False):
    tokens: Annotated[
        Literal["characters", "words"] | None,
        _option("Its symbols; characters unless given.", choice("characters", "words")),
    ]
    vocabulary: Annotated[
        int | None, _option("Keep only so many of the commonest tokens.", whole(most=MAX_SYMBOLS))
    ]


class _Text(Kind):
    options = TextOptions

    def data_class(self) -> type["TextData"]:
        from elman._kinds.text.data import TextData

        return TextData

    def model_class(self) -> type["TextModel"]:
        from elman._kinds.text.model import TextModel

        return TextModel

    def report_sections(self, model: Any, words: Any) -> Iterable["Fact | Section"]:
        from elman._kinds.symbols.figures import report_sections

        return report_sections(model, words)


KIND = _Text()
