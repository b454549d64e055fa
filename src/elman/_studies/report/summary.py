"""What a methods section needs to know of a model, whatever its kind."""

from collections.abc import Iterable, Iterator, Mapping
from statistics import fmean
from typing import Any

from elman._compiler.network.network import Network
from elman._kinds.base import wording
from elman._kinds.base.figures import Fact
from elman._kinds.base.model import Model
from elman._kinds.base.record import IN_PYTHON, Stage
from elman._kinds.base.task_model import TaskModel

_OF_THE_DATA = ("Data", "Size", "Symbols", "Columns")
_OF_THE_MODEL = ("Network", "N-grams", "Started from", "Training", "In all")
_RESULTS = ("Held out", "Baseline", "Fold", "Damage", "After the damage")
_OPTIONS = """
    optimizer learning_rate momentum schedule batch_size weight_decay dropout recurrent_dropout clip
    bptt update_every freeze weight precision fold
"""


def summary(model: Model, of_kind: Iterable[Fact]) -> list[Fact]:
    """The facts in a fixed order. Those `of_kind` take the place of others with their labels."""
    found = {"Data": "Not recorded in this model file", **model.trained.record.summary}
    found |= dict(_of_networks(model) if model.trained.wiring else ())
    found |= dict(_results(model)) | dict(of_kind)
    if model.trained.record.earlier:
        found |= dict(_of_earlier_training(model, found))
    if isinstance(model, TaskModel) and model.stand_in:
        found["Pictures"] = (
            f"The model holds none of its data, so the network is shown on {model.stand_in}. "
            "To see it on the data, give the report `--data`, or `data=` in Python"
        )
    order = (*_OF_THE_DATA, *_OF_THE_MODEL, *_RESULTS, "Pictures")
    return [Fact(label, found[label]) for label in order if label in found]


def _results(model: Model) -> Iterator[Fact]:
    record = model.trained.record
    score = model.held_out_score()
    yield Fact("Held out", wording.held_out(model, score))
    if score and score.baselines:
        yield Fact("Baseline", wording.baselines(model, score))
    if record.fold_score:
        yield Fact("Fold", wording.fold(model, record.fold_score))
    if record.lesions:
        yield Fact("Damage", "; then ".join(map(_listed, record.lesions)))
        yield Fact("After the damage", "Not measured. Evaluate the model on data that is new to it")


def _of_earlier_training(model: Model, found: Mapping[str, str]) -> Iterator[Fact]:
    record = model.trained.record
    yield Fact("Data", f"{found['Data']}, for the latest run of training")
    if "Size" in found:
        # A model of words counts the words that it holds, and those include the earlier ones.
        scope = "the latest run" if "Size" in record.summary else "all the runs together"
        yield Fact("Size", f"{found['Size']}, in {scope}")
    stages = "; then ".join(map(_stage, record.earlier))
    yield Fact("Started from", f"An earlier model, which was trained {stages}")
    epochs = sum(stage.epochs for stage in model.trained.stages)
    names = [stage.data for stage in model.trained.stages]
    yield Fact(
        "In all",
        f"{len(names)} runs of training, with {_epochs(epochs)} behind the weights that were kept, "
        f"on {', '.join(dict.fromkeys(map(_data_named, names)))}",
    )


def _stage(stage: Stage) -> str:
    size = f" ({stage.size})" if stage.size else ""
    damage = ", and damaged" if stage.was_damaged else ""
    return f"for {_epochs(stage.epochs)} on {_data_named(stage.data)}{size}{damage}"


def _data_named(name: str) -> str:
    return {"": "data that is not recorded", IN_PYTHON: "data given in Python"}.get(name, name)


def _epochs(count: int) -> str:
    return f"{count:,} epoch{'s' * (count != 1)}"


def _of_networks(model: Model) -> Iterator[Fact]:
    settings = model.settings
    members = model.trained.members
    task = model.trained.harness
    parameters = sum(values.size for values in members[0].weights.values())
    seeds = f"seed {members[0].seed}"
    if len(members) > 1:
        seeds = f"{len(members):,} networks, with seeds from {members[0].seed}"
    yield Fact("Network", f"{_design(model)}; {parameters:,} parameters; {seeds}")

    chosen = {name: settings[name] for name in _OPTIONS.split() if settings.get(name)}
    kept = sorted({member.best_epoch for member in members})
    text = f"Epochs: {max(len(m.history) for m in members)}, with the weights of epoch "
    text += f"{kept[0]}" + f" to {kept[-1]}" * (len(kept) > 1)
    if losses := [member.best_loss for member in members if member.best_loss is not None]:
        loss = f"{fmean(losses):.4g} {task.spec.loss_unit if task else ''}".strip()
        text += f", where the {'mean ' * (len(losses) > 1)}validation loss was {loss}"
    if settings.get("refit"):
        is_whole = all(split.is_refitted for split in model.trained.record.splits)
        text += f", and then a refit{'' if is_whole else ' of some networks'} on all the data"
    yield Fact("Training", f"{text}. Options: {_listed(chosen)}")


def _design(model: Model) -> str:
    if (task := model.trained.harness) is None:
        return "The equations below"
    names = {source: name for name, source in Network.bundled().items()}
    name = names.get(task.network.source, "The equations below")
    sizes = (
        f"{size:,} units" if axis == "unit" else f"{axis} {size:,}"
        for axis, size in task.design.sizes.items()
    )
    return ", ".join([name, f"{task.layers} layer{'s' * (task.layers > 1)}", *sizes])


def _listed(options: Mapping[str, Any]) -> str:
    shown = ((n, f"{v:.4g}" if isinstance(v, float) else v) for n, v in options.items() if v)
    return ", ".join(f"{name.replace('_', ' ')} {value}" for name, value in shown)
