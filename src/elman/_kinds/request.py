"""`train`'s keywords, checked, and the kind of data that they are for."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from elman._common.checks import as_path
from elman._common.errors import ElmanError
from elman._common.options import checked, declared, is_given, refuse_unknown
from elman._kinds.base.model import Model
from elman._kinds.load import as_model
from elman._kinds.registry import KINDS, OPTIONS
from elman._training.checkpoint import recorded_run


@dataclass(frozen=True)
class Request:
    kind: str
    given: Mapping[str, Any]  # the options that differ from their defaults, as they came
    options: Any  # all of the kind's options, checked
    base: Model | None  # the model to train further
    is_baseline: bool  # whether the model is to be no network at all

    @staticmethod
    def of(data: object, keywords: Mapping[str, Any]) -> "Request":
        refuse_unknown(keywords, OPTIONS)
        given = {name: value for name, value in keywords.items() if is_given(OPTIONS[name], value)}
        if "start_from" not in given and _resumes_a_model(given):
            given["start_from"] = given["resume"]
        base = as_model(given["start_from"]) if "start_from" in given else None
        for name, value in base.settings.items() if base else ():
            is_left = name in OPTIONS and OPTIONS[name].is_inherited and keywords.get(name) is None
            if is_left and is_given(OPTIONS[name], value):
                given[name] = value
        kind = _kind(given.pop("kind", None), data, given, base)
        network = given.get("network")
        baseline = KINDS[kind].baselines.get(network) if isinstance(network, str) else None
        _refuse_foreign(kind, given, baseline)
        options = checked(KINDS[kind].options, given)
        return Request(kind, {**given, "kind": kind}, options, base, baseline is not None)


def _resumes_a_model(given: Mapping[str, Any]) -> bool:
    """Whether `resume` names a model to train further, rather than one that the run replaces."""
    model = given.get("resume")
    checkpoint = given.get("checkpoint")
    if not (isinstance(model, str | os.PathLike) and Path(model).exists()):
        return False
    if checkpoint is None or not (path := as_path("A checkpoint", checkpoint)).exists():
        return True
    return bool(recorded_run(path).get("start_from"))


def _kind(named: object, data: object, given: Mapping[str, Any], base: Model | None) -> str:
    implied = (name for name, kind in KINDS.items() if kind.is_implied(data, given))
    if base and base.kind not in KINDS:
        raise ElmanError("To train this model further, give its `network` to a Trainer.")
    usual = base.kind if base else next(implied, next(iter(KINDS)))
    kind: str = OPTIONS["kind"].value.check("kind", named or usual)
    if base and base.kind != kind:
        raise ElmanError(f"The model to go on from is of {base.kind}, and not of {kind}.")
    return kind


def _refuse_foreign(kind: str, given: Mapping[str, Any], baseline: Any) -> None:
    """Raises if an option would do nothing for this kind of data, or for this baseline."""

    def refusal(what: str, kinds: list[str]) -> ElmanError:
        choices = " or ".join(f'`kind="{name}"`' for name in kinds)
        return ElmanError(f"{what} works only with {choices}.")

    network = given["network"] if isinstance(given.get("network"), str) else None
    owners = [name for name, each in KINDS.items() if network in each.baselines]
    if owners and kind not in owners:
        raise refusal(f'`network="{network}"`', owners)
    for name in given:
        if name not in declared(KINDS[kind].options):
            raise refusal(f"`{name}=`", [n for n in KINDS if name in declared(KINDS[n].options)])
        if baseline and name not in declared(baseline):
            raise ElmanError(
                f'`{name}=` is for networks, and does nothing with `network="{network}"`.'
            )
