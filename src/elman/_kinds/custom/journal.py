"""What a `Trainer` has been shown: the sequences that it has learned, and its fixed inputs."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from elman._common.arrays import Integers
from elman._common.checks import real_number
from elman._common.errors import ElmanError, warn
from elman._compiler.graph.likelihood import PRIOR_STEPS
from elman._compiler.language.ir import Program
from elman._kinds.base.fingerprints import Digests, sequence_digests
from elman._kinds.base.record import NOTHING, Gap, Record
from elman._training.dataset import ABSENT, MemberData


class Journal:
    """Only `fit` leaves a record of its sequences: `step` may be given new ones without end."""

    def __init__(self, program: Program, members: int, earlier: Record) -> None:
        self._program = program
        self._learned: list[Digests] = [earlier.sequences] * members
        self.gap = earlier.gap_handed_on
        # The latest fit's validation sequences that are new to every fit, while its weights stand.
        self.unlearned: MemberData | None = None
        self.positions: list[Integers] = [NOTHING] * members  # of those, if they were a fraction
        # For each input: the one value that it has had, or else None. A static one's has a first
        # axis of members. Any other's is a single number. Those that are data are left out.
        self.inputs: dict[str, NDArray[Any] | None] = {}

    def split(
        self, data: MemberData, share: object, seeds: Sequence[int]
    ) -> tuple[MemberData, MemberData | None]:
        """What to train on, and a share of each member's sequences that it has not learned."""
        if not (share := real_number("`valid=`, as a fraction,", share, below=1)):
            return data, None
        if data.sizes.min() < 2:
            raise ElmanError("`valid=` cannot hold out a part of one sequence. Give it arrays.")
        is_new = self._is_new(data)
        is_held = np.zeros_like(is_new)
        for member, (seed, size) in enumerate(zip(seeds, data.sizes.tolist(), strict=True)):
            # The same in every call, so that held-out sequences stay so.
            order = np.argsort(np.random.default_rng(seed).permutation(size))
            count = min(int(np.ceil(share * size)), size - 1)
            is_held[member, order[is_new[member, order]][:count]] = True
        if not is_held.any(axis=1).all():
            warn("An earlier fit has learned these sequences, so `valid=` holds none of them out.")
            return data, None
        return data.where(~is_held), data.where(is_held)

    def note_fit(self, training: MemberData, validation: MemberData | None) -> None:
        self.note_inputs(training)
        digests = sequence_digests(training.pool)
        is_fraction = validation is not None and validation.pool is training.pool
        for member, numbers in enumerate(training.numbers):
            learned = digests[numbers[numbers != ABSENT]]
            if validation and is_fraction:  # a draw of its own, though it may equal another
                held = validation.numbers[member, : validation.sizes[member]]
                learned = np.setdiff1d(learned, digests[held])
            self._learned[member] = np.union1d(self._learned[member], learned)
        self._forget_validation()
        if validation and (new := validation.where(self._is_new(validation))).sizes.all():
            self.unlearned = new
        if validation and is_fraction:
            examples = len(training.pool) // len(training.numbers)
            self.positions = [row[row != ABSENT] % examples for row in validation.numbers]

    @property
    def learned(self) -> Digests:
        """By any member."""
        return np.unique(np.concatenate(self._learned))

    def note_unrecorded(self, gap: Gap) -> None:
        """The weights change by a step, or are set."""
        self.gap = self.gap or gap
        self._forget_validation()

    def note_inputs(self, data: MemberData) -> None:
        pool = data.pool
        values: dict[str, NDArray[Any] | None] = {
            name: array for name, array in pool.shared.items() if self._program.is_static(name)
        }
        for name, rows in pool.per_sequence.items():
            rows = rows[pool.lengths > 0] if rows.strides[0] else rows[:1]
            values[name] = rows.ravel()[:1] if (rows == rows.flat[0]).all() else None
        for name, array in {**pool.rows, **pool.shared}.items():
            has_default = self._program.tensors[name].initialiser is not None
            if name not in values and has_default and self.inputs.get(name, ()) is not None:
                live = array[pool.places] if name in pool.rows else array
                values[name] = live.ravel()[:1] if (live == live.flat[0]).all() else None
        values.pop(PRIOR_STEPS, None)  # which the trainer has set, and not its caller
        for name, value in values.items():
            if name not in self.inputs:
                # All members share an array that was broadcast.
                is_shared = value is not None and not value.strides[0]
                self.inputs[name] = (
                    None if value is None else np.array(value[:1] if is_shared else value)
                )
            elif (kept := self.inputs[name]) is not None and not _is_same(kept, value):
                self.inputs[name] = None

    def _forget_validation(self) -> None:
        self.unlearned = None
        self.positions = [NOTHING] * len(self.positions)

    def _is_new(self, data: MemberData) -> NDArray[np.bool_]:
        """For each member and place."""
        if not any(map(len, self._learned)):
            return np.ones(data.numbers.shape, bool)
        digests = sequence_digests(data.pool)[data.numbers]
        pairs = zip(digests, self._learned, strict=True)
        return np.array([~np.isin(row, learned) for row, learned in pairs])


def _is_same(kept: NDArray[Any], value: NDArray[Any] | None) -> bool:
    if value is None or kept.shape[1:] != value.shape[1:]:
        return False
    return bool((kept == (value if value.strides[0] else value[:1])).all())
