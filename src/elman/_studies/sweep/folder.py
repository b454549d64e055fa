"""A sweep's folder. docs/sweeps.md gives the format.

Only the process that holds the lock writes here, and each file appears whole or not at all. A trial
is finished once its row is there, which is written after its model.
"""

import errno
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import BaseFileLock, FileLock, Timeout

from elman._common.errors import ElmanError, warn
from elman._common.files import PARTIAL_FILES, check_destination, read_bytes, write_bytes
from elman._studies.sweep.plan import Plan, Trial
from elman._studies.sweep.trial import Outcome
from elman._tables.writing import or_none

FORMAT = 1
_LOCK = ".lock"
_NO_LOCKS = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP, errno.ENOTSUP)


class Folder:
    def __init__(self, path: Path) -> None:
        self.path, self._trials, self._record = path, path / "trials", path / "sweep.json"

    @contextmanager
    def holding(self, plan: Plan) -> Iterator[None]:
        """Locks the folder for this plan, which may extend the one that it was begun with."""
        # A soft lock could outlive a killed sweep, and keep the next one out.
        lock = FileLock(self.path / _LOCK, fallback_to_soft=False)
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            ours = {_LOCK, *(path.name for path in self.path.glob(PARTIAL_FILES))}
            if {path.name for path in self.path.iterdir()} - ours and not self._record.exists():
                raise ElmanError(
                    f"{self.path} holds other files than a sweep's. Name a new folder."
                )
            self._acquire(lock)
        except Timeout:
            raise ElmanError(f"Another sweep is running in {self.path}.") from None
        except OSError as error:
            raise ElmanError(f"Cannot write {self.path}: {error.strerror}.") from None
        try:
            self._take_over(plan)
            yield
        finally:
            lock.release()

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
            write_bytes(self.path / f"trials/{trial.key}.safetensors", outcome.model)
        record = {**row, "model_bytes": outcome.model and len(outcome.model)}
        write_bytes(self._trials / f"{trial.key}.json", json.dumps(record).encode())
        return row

    def _acquire(self, lock: BaseFileLock) -> None:
        try:
            lock.acquire(timeout=0)
        except (OSError, NotImplementedError) as error:  # older filelocks' name for ENOSYS
            if isinstance(error, OSError) and error.errno not in _NO_LOCKS:
                raise
            warn(f"The disk of {self.path} has no file locks. Run only one sweep at a time there.")

    def _take_over(self, plan: Plan) -> None:
        if self._record.exists() and any(self._trials.glob("*.json")):
            self._check_extends(plan.record)
        record = {"format": FORMAT, "options": plan.record}
        write_bytes(self._record, json.dumps(record, indent=1).encode())
        try:
            self._trials.mkdir(exist_ok=True)
            for leftover in self.path.rglob(PARTIAL_FILES):
                leftover.unlink()
        except OSError as error:
            raise ElmanError(f"Cannot write {self._trials}: {error.strerror}.") from None
        check_destination(self._trials / "trial")

    def _check_extends(self, new: Mapping[str, Mapping[str, Any]]) -> None:
        try:
            record = json.loads(read_bytes(self._record))
            if (version := record["format"]) > FORMAT:
                raise ElmanError(f"{self.path} has format version {version}. Upgrade elman.")
            old = {name: dict(values) for name, values in record["options"].items()}
        except (ValueError, TypeError, KeyError, AttributeError):
            raise ElmanError(f"{self._record} is damaged. Use another folder.") from None
        changes = [f"{name} was not given" for name in new if name not in old]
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
