"""Small recurrent networks, written as equations and compiled to SIMD code.

The names in `__all__` are the public interface. Modules that start with `_` are private.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from elman import classics as classics
    from elman import figures as figures
    from elman._common.errors import ElmanError as ElmanError
    from elman._compiler.language.findings import Finding as Finding
    from elman._compiler.network.imported import from_onnx as from_onnx
    from elman._compiler.network.imported import from_torch as from_torch
    from elman._compiler.network.network import Network as Network
    from elman._kinds.base.model import Model as Model
    from elman._kinds.base.outcomes import Diverged as Diverged
    from elman._kinds.base.outcomes import Interrupted as Interrupted
    from elman._kinds.symbols.evaluation_figures import plot_evaluation as plot_evaluation
    from elman._kinds.train import train as train
    from elman._kinds.trainer import Trainer as Trainer
    from elman._studies.classics.replicate import replicate as replicate
    from elman._studies.fitting.compare import compare as compare
    from elman._studies.fitting.figures import plot_fits as plot_fits
    from elman._studies.fitting.fits import Fits as Fits
    from elman._studies.fitting.fits import fit as fit
    from elman._studies.fitting.simulate import simulate as simulate
    from elman._studies.load import load as load
    from elman._studies.report.page import report as report
    from elman._studies.sweep.sweep import sweep as sweep
    from elman._studies.tour.tour import explain as explain

# Each is imported on first use, so that `elman --help` waits for neither NumPy nor LLVM.
_HOMES = {
    "Diverged": "_kinds.base.outcomes",
    "ElmanError": "_common.errors",
    "Finding": "_compiler.language.findings",
    "Fits": "_studies.fitting.fits",
    "Interrupted": "_kinds.base.outcomes",
    "Model": "_kinds.base.model",
    "Network": "_compiler.network.network",
    "Trainer": "_kinds.trainer",
    "compare": "_studies.fitting.compare",
    "explain": "_studies.tour.tour",
    "fit": "_studies.fitting.fits",
    "from_onnx": "_compiler.network.imported",
    "from_torch": "_compiler.network.imported",
    "load": "_studies.load",
    "plot_evaluation": "_kinds.symbols.evaluation_figures",
    "plot_fits": "_studies.fitting.figures",
    "replicate": "_studies.classics.replicate",
    "report": "_studies.report.page",
    "simulate": "_studies.fitting.simulate",
    "sweep": "_studies.sweep.sweep",
    "train": "_kinds.train",
}
__all__ = sorted([*_HOMES, "classics", "figures"])


def __dir__() -> list[str]:
    return __all__


if not TYPE_CHECKING:  # a type checker would accept any name once it saw this

    def __getattr__(name: str) -> object:
        if name in ("classics", "figures"):
            return import_module(f"elman.{name}")
        if name not in _HOMES:
            raise AttributeError(f"module 'elman' has no attribute {name!r}")
        return getattr(import_module(f"elman.{_HOMES[name]}"), name)
