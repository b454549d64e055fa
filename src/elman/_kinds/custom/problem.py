"""A network with a loss of its own, as a `Trainer` takes it: its sizes, weights and arrays."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from elman._common.archive import checksum
from elman._common.arrays import Weights
from elman._common.cache import Cache
from elman._common.errors import ElmanError
from elman._compiler.graph.likelihood import PRIOR_STEPS
from elman._compiler.language.ir import Position, Program, Size, Sizes, walk
from elman._compiler.network.initial import draw
from elman._compiler.network.network import Network
from elman._compiler.runtime.arguments import check_arguments
from elman._kinds.base.problem import Prepared, Problem
from elman._kinds.base.record import Gap, Record, Score, Split
from elman._kinds.base.trained import Trained
from elman._kinds.custom.data import Inputs
from elman._kinds.custom.journal import Journal
from elman._kinds.custom.model import CustomModel, TrainedNetwork, losses_of
from elman._kinds.custom.objective import needed_for, objective_of
from elman._kinds.custom.wiring import as_trained
from elman._kinds.task.named_arrays import NamedArrays, by_member, in_precision
from elman._training.dataset import MemberData
from elman._training.members import Member
from elman._training.objective import Objective
from elman._training.parameters import Shapes, parameter_shapes


class NetworkProblem(Problem):
    """An axis of a parameter keeps the first size that it is given. Others follow the arrays."""

    needs_every_member = False

    def __init__(
        self,
        network: Network,
        loss: str,
        size: Sizes,
        weights: NamedArrays,
        members: int | None,
        dtype: np.dtype[Any],
    ) -> None:
        self.program = needed_for(network, loss)
        self.loss = loss
        self._whole = whole = network.program
        self.parameters = whole.named("param")
        self._members = members
        self._dtype = dtype
        self._objectives = Cache()
        self._latest_sizes: Sizes = {}  # of the objective that was last prepared
        self._fitted_sizes: Sizes = {}  # and of that which was last fitted

        given = {
            **in_precision(whole, network.weights, dtype),
            **in_precision(whole, weights, dtype),
        }
        each = by_member(whole, given, members)
        self._by_member = {name: v for name, v in each.items() if name in self.parameters}
        first = check_arguments(
            whole, given | {n: v[0, ...] for n, v in self._by_member.items()}, None
        )
        self._given = {n: v for n, v in first.arrays.items() if n in self.parameters}
        self.check_bounds(self._given | self._by_member)
        self._inputs = {n: v for n, v in first.arrays.items() if n not in self.parameters}
        self._network = Network.stored(network.with_parts, self._inputs) if given else network
        self._network.name = network.name
        earlier = network.record if isinstance(network, TrainedNetwork) else Record("sequences")
        self._journal = Journal(whole, members or 1, earlier)
        is_explained = isinstance(network, TrainedNetwork) and not weights
        if not is_explained and any(np.ptp(values) for values in self._given.values()):
            self._journal.note_unrecorded(Gap.GIVEN_WEIGHTS)

        if not isinstance(size, Mapping):
            raise ElmanError('`size=` maps axes to sizes, as in {"unit": 64}.')
        network.axis_sizes(size)  # refuses an unknown axis, and a size that is not a count
        for axis in (axis for name in given for axis in whole.tensors[name].axes):
            if size.get(axis, first.sizes[axis]) != first.sizes[axis]:
                raise ElmanError(f"`size=` gives `{axis}` another size than the weights do.")
        self._lasting = {axis for name in self.parameters for axis in whole.tensors[name].axes}
        self._lasting |= _sizes_in_initialisers(whole)
        self._chosen = {axis: int(count) for axis, count in size.items()}
        self._sizes = {axis: n for axis, n in first.sizes.items() if axis in self._lasting}
        self._sizes |= self._chosen

    @property
    def sizes(self) -> Sizes:
        if unsized := sorted(self._lasting - self._sizes.keys()):
            remedy = f'Give `size={{"{unsized[0]}": N}}`, or train on some arrays first.'
            raise ElmanError(f"The axis `{unsized[0]}` has no size yet. {remedy}")
        return self._network.axis_sizes({**self._latest_sizes, **self._sizes})

    @property
    def shapes(self) -> Shapes:
        return parameter_shapes(self._whole, self.sizes)

    def start(self, member: int, seed: int) -> tuple[Weights, Generator]:
        starting, ordering = np.random.default_rng(seed).spawn(2)
        tensors = self._whole.tensors
        shapes = parameter_shapes(self._whole, self._sizes)
        # All are drawn, so that giving one does not change the others.
        drawn = {
            n: draw(tensors[n], shape, starting, sizes=self._sizes) for n, shape in shapes.items()
        }
        by_number = {name: values[member] for name, values in self._by_member.items()}
        return {**drawn, **self._given, **by_number}, ordering

    def prepare(
        self, data: NamedArrays, lengths: ArrayLike | None, valid: Any, seeds: Sequence[int]
    ) -> Prepared:
        sizes, training = self._checked(data, lengths, self._inputs)
        validation = None
        if isinstance(valid, Real):
            training, validation = self._journal.split(training, valid, seeds)
        elif valid is not None:
            validation = self._validation(valid, sizes, training)
        if PRIOR_STEPS in self.program.tensors:
            training = _with_prior_over(training, training.steps, self._dtype)
            # A held-out loss is of the data alone.
            validation = validation and _with_prior_over(validation, np.inf, self._dtype)
        objective = self._objective(sizes)
        self._latest_sizes = sizes
        self._sizes |= {axis: n for axis, n in sizes.items() if axis in self._lasting}
        return Prepared(objective, training, validation)

    def identity(self, prepared: Prepared) -> dict[str, Any]:
        return {
            "data": _digest(prepared.training),
            "valid": prepared.validation and _digest(prepared.validation),
            "network": checksum({"source": self._network.with_parts, "loss": self.loss}, {}),
            "sizes": dict(self._latest_sizes),
        }

    def note(self, prepared: Prepared | None, is_fit: bool) -> None:
        if prepared and is_fit:
            self._journal.note_fit(prepared.training, prepared.validation)
            self._fitted_sizes = self._latest_sizes
            return
        self._journal.note_unrecorded(Gap.STEPS if prepared else Gap.GIVEN_WEIGHTS)
        if prepared:
            self._journal.note_inputs(prepared.training)

    def model(self, members: Sequence[Member], settings: Mapping[str, Any]) -> CustomModel:
        journal = self._journal
        scores: list[Score | None] = [None] * len(members)
        if data := journal.unlearned:
            losses = losses_of(members, self._objective(self._fitted_sizes), data).tolist()
            pairs = zip(losses, data.sizes.tolist(), strict=True)
            scores = [Score.of({"loss": loss}, count) for loss, count in pairs]
        splits = tuple(
            Split(p, score=score) for p, score in zip(journal.positions, scores, strict=True)
        )
        record = Record(
            "sequences", splits, Score.mean(scores), sequences=journal.learned, gap=journal.gap
        )
        settings = {
            **settings,
            "seed": members[0].seed,
            "loss": self.loss,
            "members": self._members,
        }
        wiring = as_trained(self._network, self.shapes, self._chosen, journal.inputs)
        return CustomModel(Trained(settings, record, wiring, tuple(members), bool(self._members)))

    def _checked(
        self, arrays: NamedArrays, lengths: ArrayLike | None, fixed: Weights
    ) -> tuple[Sizes, MemberData]:
        """The static sizes that these arrays have, and their sequences."""
        whole = self._whole
        inputs = Inputs.checked(
            whole, arrays, lengths, fixed, self._sizes, self._members, self._dtype
        )
        sizes = {axis: n for axis, n in inputs.common.sizes.items() if not whole.is_dynamic(axis)}
        return sizes, inputs.data(self.program)

    def _objective(self, sizes: Sizes) -> Objective:
        key = frozenset(sizes.items())
        return self._objectives.get(
            key, lambda: objective_of(self._network, self.loss, sizes, self._dtype)
        )

    def _validation(self, valid: object, sizes: Sizes, training: MemberData) -> MemberData:
        """From arrays, or a pair of arrays and lengths. Static inputs default to training's."""
        arrays, lengths = valid if isinstance(valid, tuple) and len(valid) == 2 else (valid, None)
        if not isinstance(arrays, Mapping):
            raise ElmanError("`valid=` takes named arrays, those and their lengths, or a fraction.")
        shared = training.pool.shared if self._members else training.of_member(0).shared
        static = {name: values for name, values in shared.items() if self._whole.is_static(name)}
        found, validation = self._checked(arrays, lengths, self._inputs | static)
        if any(found[axis] != sizes[axis] for axis in found.keys() & sizes.keys()):
            raise ElmanError("The arrays of `valid=` have other sizes than those of training.")
        if not validation.sizes.all():
            raise ElmanError(f"`valid=` has no steps for member {validation.sizes.argmin()}.")
        return validation


def _with_prior_over(data: MemberData, steps: ArrayLike, dtype: np.dtype[Any]) -> MemberData:
    shared = {**data.pool.shared, PRIOR_STEPS: np.full(len(data.numbers), steps, dtype)}
    return replace(data, pool=replace(data.pool, shared=shared))


def _digest(data: MemberData) -> str:
    """Of all that the members learn from, and none of the padding."""
    pool = data.pool
    places = np.unique(pool.places)
    arrays = {
        **{name: rows[places] for name, rows in pool.rows.items()},
        **pool.per_sequence,
        **pool.shared,
    }
    return checksum(
        {"steps": pool.steps}, {**arrays, "/lengths": pool.lengths, "/numbers": data.numbers}
    )


def _sizes_in_initialisers(program: Program) -> set[str]:
    starts = (tensor.initialiser for tensor in program.tensors.values() if tensor.initialiser)
    nodes = (node for start in starts for formula in start.formulas for node in walk(formula))
    bases = (node.index.base for node in nodes if isinstance(node, Position))
    return {base.axis for base in bases if isinstance(base, Size)}
