"""`elman.load`."""

import os
from typing import Any

from elman._common import archive
from elman._common.checks import as_path
from elman._common.errors import ElmanError
from elman._common.files import refuse_output
from elman._kinds.load import model_of


def load(path: str | os.PathLike[str]) -> Any:
    """Opens a file of this release or any earlier one, after checking that it is whole.

    Args:
        path: A file that `Model.save`, `Fits.save` or the command has written.

    Returns:
        A `Model`, with the methods of its `kind`, or else the `Fits`.

    >>> elman.train(["b a", "d o"], hidden=4, epochs=2).save("tiny.safetensors")
    >>> elman.load("tiny.safetensors").kind
    'words'
    """
    refuse_output(file := as_path("A model", path))
    return archive.unpack(file, "model", _content)


def _content(header: archive.Header, arrays: archive.Arrays) -> Any:
    if header["kind"] != "fits":
        return model_of(header, arrays)
    from elman._studies.fitting.estimates import Estimates  # pandas and SciPy are slow to load
    from elman._studies.fitting.fits import Fits

    try:
        return Fits(Estimates.unpack(header, arrays))
    except ElmanError as error:  # so that the message names the file
        raise ValueError(error) from None
