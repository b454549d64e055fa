"""A network with a loss of its own. `Trainer` makes its models, and `train` does not."""

from typing import TYPE_CHECKING

from elman._kinds.base.kind import ModelKind

if TYPE_CHECKING:
    from elman._kinds.custom.model import CustomModel


class _Custom(ModelKind):
    def model_class(self) -> type["CustomModel"]:
        from elman._kinds.custom.model import CustomModel

        return CustomModel


KIND = _Custom()
