"""The one place that puts a held-out figure into words, for notes and for pages."""

from collections.abc import Mapping
from statistics import fmean

from elman._kinds.base.model import Model
from elman._kinds.base.record import Gap, Score

_FORMS = {
    "bits_per_symbol": "{:.3f} bits per symbol",
    "bits_per_target": "{:.3f} bits per target",
    "word_error_rate": "{:.1%} word errors",
    "symbol_error_rate": "{:.1%} symbol errors",
}
_WHOLE = {"tokens": "words", "steps": "sequences"}  # a fold leaves out whole ones
_CAVEATS = {
    Gap.GIVEN_WEIGHTS: ". It started from given weights, which may have learned these",
    Gap.STEPS: ". It has also learned from calls of `step`, which may have had these",
}


def figures(model: Model, measures: Mapping[str, float]) -> str:
    """Such as "3.150 bits per symbol", or "rmse 0.1234"."""
    shown = (name for name in model.headline if name in measures)
    parts = [
        _FORMS[name].format(measures[name])
        if name in _FORMS
        else f"{name.replace('rmse_', 'rmse of ')} {measures[name]:.4g}"
        for name in shown
    ]
    return ", ".join(parts) or "No finite figure"


def held_out(model: Model, score: Score | None) -> str:
    """What the model's `held_out_score` is, and what it is not."""
    record = model.trained.record
    if score is None:
        losses = [m.best_loss for m in model.trained.members if m.best_loss is not None]
        if losses and record.gap == Gap.OLD_FILE:
            task = model.trained.harness
            loss = f"{fmean(losses):.4g} {task.spec.loss_unit if task else ''}".strip()
            caveat = "an earlier release's file does not say what was learned"
            return f"{loss} as the validation loss, though {caveat}"
        if losses or any(len(split.held_out) for split in record.splits):
            return "No figure is on record for data that is known to be new to it"
        return "Nothing" + ", so how well it generalises was not measured" * (not record.fold_score)
    text = _measured(model, score)
    if record.is_refitted:
        text += _refitted(model)
    elif record.lesions:
        text += ", before the damage"
    return text + _CAVEATS.get(record.gap, "")


def fold(model: Model, score: Score) -> str:
    record = model.trained.record
    count = f"{score.count:,} " * bool(score.count)  # an old file may not say
    text = f"{figures(model, score.measures)}, on {count}{_WHOLE.get(record.unit, record.unit)}"
    text += " that had no say in training"
    return text + ", before the damage" * bool(record.lesions) + _CAVEATS.get(record.gap, "")


def baselines(model: Model, score: Score) -> str:
    return "; ".join(f"{figures(model, each)}, by {name}" for name, each in score.baselines.items())


def _measured(model: Model, score: Score) -> str:
    things = f"{score.count:,} {model.trained.record.unit}"
    if score.is_mean:
        things += " for each network, as a mean over the networks"
    return f"{figures(model, score.measures)}, on {things}"


def _refitted(model: Model) -> str:
    record = model.trained.record
    if all(split.is_refitted for split in record.splits):
        return f", before the refit. It has since learned these {record.unit} too"
    return f", before the refit. Some of its networks have since learned their {record.unit} too"


def damage(model: Model, after: Score, data: str, verb: str) -> str:
    """What lesions have cost on some `data`. `verb`, such as "took", leads the earlier figures."""
    text = f"{figures(model, after.measures)}, on {data}"
    if before := model.trained.record.before_lesions:
        text += f". Before it they {verb} {figures(model, before.measures)}"
    return text
