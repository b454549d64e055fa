"""One trial, wherever it runs: options in, and a row of measures and a model's bytes out."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import fmean
from time import perf_counter
from typing import Any, TypeAlias, TypeVar

from elman._common.errors import ElmanError
from elman._common.options import IdleOptionError
from elman._kinds.base.model import Model
from elman._kinds.load import load
from elman._kinds.registry import OPTIONS
from elman._kinds.run import Run
from elman._kinds.symbols.model import SymbolModel
from elman._studies.sweep.plan import PAIRED, Trial
from elman._tables.options import READING

Values: TypeAlias = Mapping[str, Sequence[Any]]  # each option's, as a plan lists them

_Idle: TypeAlias = dict[str, IdleOptionError]
_Result = TypeVar("_Result")

_TESTING = (*PAIRED, "ratings", "pairs", "by")
_TEST_MEASURES = (
    "word_error_rate",
    "symbol_error_rate",
    "bits_per_symbol",
    "bits_per_target",
    "accuracy",
    "rmse",
    "mae",
)
_CORRELATIONS = ("spearman", "pearson")
_COUNTED_BY = {"test_bits_per_symbol": "test_words", "spearman": "rated_items"}


@dataclass(frozen=True)
class Outcome:
    row: dict[str, Any]
    model: bytes | None = None


def run(values: Values, trial: Trial) -> Outcome:
    began = perf_counter()
    try:
        options, testing = _options(values, trial.picks)
        prepared, idle = _prepared(options, is_shown=False)
        model = prepared.train()
        row = {**_held_out(model), **_tested(model, options, testing, idle), "status": "ok"}
    except (ElmanError, MemoryError) as error:
        return failure(str(error) or "Out of memory.", perf_counter() - began)
    return Outcome({**row, "seconds": perf_counter() - began}, model.as_bytes())


def brought_up_to_date(
    row: dict[str, Any], values: Values, picks: Mapping[str, int], folder: Path
) -> dict[str, Any]:
    """A stored row. One without counts was tested by other rules, so its model is tested anew."""
    if all(count in row for measure, count in _COUNTED_BY.items() if measure in row):
        return row
    return row | _tested(load(folder / row["model"]), *_options(values, picks), {})


def failure(message: str, seconds: float | None = None) -> Outcome:
    return Outcome({"status": "failed", "message": message, "seconds": seconds})


def check(values: Values, picks: Mapping[str, int], is_shown: bool) -> None:
    """Raises any error that can be found without training. `is_shown` prints the notes."""
    options, testing = _options(values, picks)
    prepared, idle = _prepared(options, is_shown)
    model = prepared.untrained()
    if "ratings" not in testing and "rated" in testing:
        raise ElmanError("`rated=` needs `ratings=`, the name of a column.")
    if "by" in testing and not testing.keys() & {"ratings", "pairs"}:
        raise ElmanError("`by=` needs `ratings=` or `pairs=`: it splits them into groups.")
    if "pairs" in testing and not ("test" in testing and isinstance(model, SymbolModel)):
        raise ElmanError("`pairs=` names columns of `test=`, for a sweep over words or text.")
    if "ratings" in testing and not testing.keys() & set(PAIRED):
        raise ElmanError("`ratings=` names a column, so it needs a file: `rated=` or `test=`.")
    is_arrays = isinstance(testing.get("test"), tuple) and testing.keys() == {"test"}
    if testing and "targets" in options and not (is_arrays and len(testing["test"]) in (2, 3)):
        raise ElmanError(
            f"A sweep over {model.kind} has no test file. Give `test=(inputs, targets)`."
        )
    _tested(model, options, testing, idle)


def _options(values: Values, picks: Mapping[str, int]) -> tuple[dict[str, Any], dict[str, Any]]:
    """A trial's options for training, and those for testing."""
    options = {"threads": 1} | {name: values[name][pick] for name, pick in picks.items()}
    testing = {name: options.pop(name) for name in _TESTING if name in options}
    return options, testing


def _prepared(options: Mapping[str, Any], is_shown: bool) -> tuple[Run, _Idle]:
    keywords = {name: value for name, value in options.items() if name != "data"}
    return _where_they_apply(partial(_run, options["data"], is_shown), keywords)


def _run(data: object, is_shown: bool, **keywords: Any) -> Run:
    return Run(data, {**keywords, "progress": is_shown})


def _where_they_apply(
    read: Callable[..., _Result], options: Mapping[str, Any]
) -> tuple[_Result, _Idle]:
    """What `read` gives with the options that suit its source, and the refusals of the others.

    A sweep's options for reading serve both its data and its test file, and may suit only one.
    """
    idle: _Idle = {}
    while True:
        try:
            return read(**{n: v for n, v in options.items() if n not in idle}), idle
        except IdleOptionError as error:
            if error.option in idle or error.option not in options:
                raise
            idle[error.option] = error


def _held_out(model: Model) -> dict[str, Any]:
    """The figures on any fold, or else on the held-out data, and what else tells trials apart."""
    record = model.trained.record
    score = record.fold_score if len(record.fold) else record.score
    row: dict[str, Any] = {name: score and score.measures.get(name) for name in model.headline}
    if task := model.trained.harness:
        if not (len(record.fold) or (task.spec.is_one_hot and task.spec.loss != "squared")):
            losses = [m.best_loss for m in model.trained.members if m.best_loss is not None]
            row["valid_loss"] = fmean(losses) if losses else None
        row |= {"parameters": task.parameter_count, "best_epoch": model.settings["best_epoch"]}
    return row


def _tested(
    model: Model, options: Mapping[str, Any], testing: Mapping[str, Any], idle: _Idle
) -> dict[str, Any]:
    """The measures on the test and the ratings. An option that is `idle` there too is refused."""
    row: dict[str, Any] = {}
    reading = {n: v for n, v in options.items() if n != "data" and OPTIONS[n].topic == READING}
    if "test" in testing:
        arguments = testing["test"] if "targets" in options else [testing["test"]]
        evaluate = partial(model.evaluate, *arguments)
        if "pairs" in testing:
            evaluate = partial(evaluate, pairs=testing["pairs"], by=testing.get("by"))
            reading.pop("column", None)  # which is that of the training words
        result, also_idle = _where_they_apply(evaluate, reading)
        reading = {name: value for name, value in reading.items() if name not in also_idle}
        idle = {name: error for name, error in idle.items() if name not in reading}
        if "pairs" in testing:
            row |= _choices(result)
        else:
            row |= {f"test_{name}": value for name, value in _on_new_data(model, result).items()}
        columns = result.get("by_column", [])
        row |= {f"test_rmse_{each['column']}": each["rmse"] for each in columns if len(columns) > 1}
    for error in idle.values():
        raise error
    if "ratings" in testing:
        source, how = (testing["rated"], {}) if "rated" in testing else (testing["test"], reading)
        result = model.evaluate(source, ratings=testing["ratings"], by=testing.get("by"), **how)
        row |= {name: result[name] for name in _CORRELATIONS}
        row |= {f"spearman_{name}": g["spearman"] for name, g in result.get("groups", {}).items()}
        row["rated_items"] = result["rated"]
    return row


def _choices(result: Mapping[str, Any]) -> dict[str, Any]:
    groups = {f"accuracy_{name}": g["accuracy"] for name, g in result.get("groups", {}).items()}
    counts = {"test_pairs": result["pairs"], "test_unscorable": result["unscorable"]}
    return {"accuracy": result["accuracy"], **groups, **counts}


def _on_new_data(model: Model, result: Mapping[str, Any]) -> dict[str, Any]:
    """A test's measures without the words that the model has learned, and what was left out."""
    found = {name: result[name] for name in _TEST_MEASURES if name in result}
    if "words" in result:
        if result["in_training"]:
            found = {name: result.get(f"new_{name}") for name in found}
        found["words"] = result["words"] - result["in_training"]
        found["unscorable"] = result["unscorable"]
    if "in_training" in result and model.trained.record.unit != "lines":  # few are on record
        found["in_training"] = result["in_training"]
    return found
