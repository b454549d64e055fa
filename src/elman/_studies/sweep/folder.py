"""A sweep's folder. docs/sweeps.md gives the format.

Only the process that holds the lock writes here, and each file appears whole or not at all. A trial
is finished once its row is there, which is written after its model.
"""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from elman._common.errors import ElmanError
from elman._common.files import PARTIAL_FILES, check_destination, read_bytes, write_bytes
from elman._common.locks import exclusive
from elman._common.sorts import OWN
from elman._studies.sweep.plan import Plan, Trial
from elman._studies.sweep.trial import Outcome
from elman._tables.writing import or_none

FORMAT = 1
_LOCK = ".lock"


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._trials = path / "trials"
        self._record = path / "sweep.json"

    @contextmanager
    def holding(self, plan: Plan) -> Iterator[None]:
        """Locks the folder for this plan, which may extend the one that it was begun with."""
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            names = {path.name for path in self.path.iterdir() if not path.match(PARTIAL_FILES)}
        except OSError as error:
            raise ElmanError(f"Cannot write {self.path}: {error.strerror}.") from None
        if names - {_LOCK} and self._record.name not in names:
            raise ElmanError(f"{self.path} holds other files than a sweep's. Name a new folder.")
        with exclusive(self.path / _LOCK, f"Another sweep is running in {self.path}."):
            self._take_over(plan)
            yield

    def row(self, trial: Trial) -> dict[str, Any] | None:
        """A trial's stored row. None if it has yet to run, or if its files are no longer whole."""
        try:
            row = dict(json.loads((self._trials / f"{trial.key}.json").read_bytes()))
            size = row.pop("model_bytes")
            is_whole = size is None or (self.path / row["model"]).stat().st_size == size
        except (OSError, ValueError, TypeError, KeyError):
            return None
        return row if is_whole else None

    def keep(self, trial: Trial, outcome: Outcome) -> dict[str, Any]:
        row = {name: or_none(value) for name, value in outcome.row.items()}
        if outcome.model:
            row["model"] = f"trials/{trial.key}.safetensors"
            write_bytes(self.path / f"trials/{trial.key}.safetensors", outcome.model, OWN)
        record = {**row, "model_bytes": outcome.model and len(outcome.model)}
        write_bytes(self._trials / f"{trial.key}.json", json.dumps(record).encode(), OWN)
        return row

    def _take_over(self, plan: Plan) -> None:
        if self._record.exists() and any(self._trials.glob("*.json")):
            self._check_extends(plan.record)
        record = {"format": FORMAT, "options": plan.record}
        write_bytes(self._record, json.dumps(record, indent=1).encode(), OWN)
        try:
            self._trials.mkdir(exist_ok=True)
            for leftover in self.path.rglob(PARTIAL_FILES):
                leftover.unlink()
        except OSError as error:
            raise ElmanError(f"Cannot write {self._trials}: {error.strerror}.") from None
        check_destination(self._trials / "trial", OWN)

    def _check_extends(self, new: Mapping[str, Mapping[str, Any]]) -> None:
        try:
            record = json.loads(read_bytes(self._record))
            if (version := record["format"]) > FORMAT:
                raise ElmanError(f"{self.path} has format version {version}. Upgrade elman.")
            old = {name: dict(values) for name, values in record["options"].items()}
        except (ValueError, TypeError, KeyError, AttributeError):
            raise ElmanError(f"{self._record} is damaged. Use another folder.") from None
        changes = [f"it was made without {name}" for name in new if name not in old]
        for name, values in old.items():
            now = new.get(name, {})
            for key, label in values.items():
                if key not in now and label in now.values():
                    changes.append(f"{label} has changed")
                elif key not in now:
                    changes.append(f"{name} had the value {label}")
        if changes:
            raise ElmanError(
                f"{self.path} holds a different sweep: {'; '.join(changes[:8])}. A sweep can only "
                "gain values and seeds, so use another folder."
            )
