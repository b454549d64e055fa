"""One trial, wherever it runs: options in, and a row of measures and a model's bytes out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from time import perf_counter
from typing import Any, TypeAlias

import numpy as np

from elman._common.errors import ElmanError
from elman._kinds.base import file
from elman._kinds.base.architecture import task_of
from elman._kinds.base.contents import SymbolContents
from elman._kinds.base.model import Model
from elman._kinds.load import model_of
from elman._kinds.run import Trainer
from elman._kinds.train import prepare, train
from elman._kinds.words import baseline
from elman._studies.sweep.plan import PAIRED
from elman._tables.reading import ReadingOptions

Values: TypeAlias = Mapping[str, Sequence[Any]]  # each option's, as a plan lists them

_TESTING = (*PAIRED, "ratings", "by")
_CORRELATIONS = ("spearman", "pearson")


@dataclass(frozen=True)
class Outcome:
    row: dict[str, Any]
    model: bytes | None = None


def run(values: Values, picks: Mapping[str, int]) -> Outcome:
    began = perf_counter()
    try:
        options, testing = _options(values, picks)
        model = train(**options, progress=False)
        row = {**_held_out(model), **_tested(model, options, testing), "status": "ok"}
    except (ElmanError, MemoryError) as error:
        return failure(str(error) or "Out of memory.", perf_counter() - began)
    return Outcome({**row, "seconds": perf_counter() - began}, file.as_bytes(model._contents))


def failure(message: str, seconds: float | None = None) -> Outcome:
    return Outcome({"status": "failed", "message": message, "seconds": seconds})


def check(values: Values, picks: Mapping[str, int], is_shown: bool) -> None:
    """Raises what can be found without training. `is_shown` says how the data was read."""
    options, testing = _options(values, picks)
    request, material = prepare({**options, "progress": is_shown})
    contents = material.contents()
    if options.get("network") != baseline.NAME:
        Trainer(request, material, task_of(request, material))
    if "ratings" not in testing and {"rated", "by"} & testing.keys():
        raise ElmanError("rated and by need ratings, the name of a column.")
    if "ratings" in testing and not testing.keys() & set(PAIRED):
        raise ElmanError("ratings names a column, so it needs a file: rated, or test.")
    if testing and isinstance(
        contents, SymbolContents
    ):  # a quick model reads the files as a trial would
        _tested(model_of(replace(contents, order=2)), options, testing)
    elif testing and contents.kind == "vectors":
        raise ElmanError("A sweep over vectors has no test file. It reports the held-out loss.")


def _options(values: Values, picks: Mapping[str, int]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Those for training, and those for testing."""
    options = {"threads": 1} | {name: values[name][pick] for name, pick in picks.items()}
    testing = {name: options.pop(name) for name in _TESTING if name in options}
    return options, testing


def _held_out(model: Model) -> dict[str, Any]:
    contents, settings = model._contents, model.settings
    row: dict[str, Any] = {}
    loss = settings.get("kneser_ney_valid_loss")
    if task := contents.task:
        loss = (
            np.mean([m.best_loss for m in contents.members]).item()
            if settings["held_out"]
            else None
        )
        row = {"parameters": task.parameter_count, "best_epoch": settings["best_epoch"]}
    if "fold_bits_per_symbol" in settings:
        return {"bits_per_symbol": settings["fold_bits_per_symbol"], **row}
    is_in_bits = not task or task.form.loss_unit == "bits per symbol"
    return {"bits_per_symbol" if is_in_bits else "valid_loss": loss, **row}


def _tested(model: Model, options: Mapping[str, Any], testing: Mapping[str, Any]) -> dict[str, Any]:
    row: dict[str, Any] = {}
    reading = {n: v for n, v in options.items() if n in ReadingOptions.__annotations__}
    if "test" in testing:
        result = model.evaluate(testing["test"], **reading)
        row |= {f"test_{n}": result[n] for n in ("bits_per_symbol", "rmse", "mae") if n in result}
        columns = result.get("by_column", [])
        row |= {f"test_rmse_{each['column']}": each["rmse"] for each in columns if columns[1:]}
    if "ratings" in testing:
        source, how = (testing["rated"], {}) if "rated" in testing else (testing["test"], reading)
        result = model.evaluate(source, ratings=testing["ratings"], by=testing.get("by"), **how)
        row |= {name: result[name] for name in _CORRELATIONS}
        row |= {f"spearman_{name}": g["spearman"] for name, g in result.get("groups", {}).items()}
    return row
