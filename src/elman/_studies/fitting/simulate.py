"""`elman.simulate`: playing a table of trials with agents whose parameters are given."""

import os
import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Unpack

import numpy as np
import pandas as pd

from elman._common.arrays import Reals, Weights, finite_array
from elman._common.checks import seed_number
from elman._common.errors import ElmanError, suggestion
from elman._compiler.network.initial import check_bounds
from elman._compiler.network.network import Network, as_network
from elman._studies.fitting.inputs import Form
from elman._studies.fitting.roles import Roles, element_names
from elman._studies.fitting.sheet import Sheet
from elman._studies.fitting.trials import Trials, padded, read_trials, row_slots
from elman._tables.options import TableOptions

_COUNTING = ("bernoulli", "bernoulli_logit", "poisson")


def simulate(
    network: Network | str | os.PathLike[str],
    design: Any,
    parameters: Any,
    subject: str | None = None,
    sequence: str | Sequence[str] | None = None,
    columns: Mapping[str, str | Sequence[str]] | None = None,
    seed: int = 0,
    *,
    size: Mapping[str, int] | None = None,
    **reading: Unpack[TableOptions],
) -> pd.DataFrame:
    """Draws every `~` input of a network, for each trial of a design.

    Args:
        network: A `Network`, or the path of one.
        design: A DataFrame or a path, with a row for each trial and a column for each input that is
            not drawn. If it lacks the column `subject`, every subject gets all of it.
        parameters: A dict of values, for every subject alike. Or a DataFrame with a row for each
            subject and a column for each parameter, such as the `table` of a fit.
        subject, sequence, columns, size, reading: As for `elman.fit`.
        seed: Fixes the draws. Those of a subject do not depend on who else is simulated.

    Returns:
        The design, with a column for each input that was drawn. An integer input has positions.

    >>> coin = elman.Network('''axis t: time; axis b: batch; input heads[t, b];
    ...     param p in 0..1; heads[i, j] ~ bernoulli(p);''')
    >>> elman.simulate(coin, {"trial": [1, 2, 3]}, {"p": 1})["heads"].tolist()
    [1, 1, 1]
    """
    network = as_network(network)
    roles = Roles(network)
    form = Form.of(network, subject, sequence, columns, size)
    sheet = Sheet.of(design, reading)
    if isinstance(parameters, Mapping):
        alike = _from_dict(roles, parameters)
        return played(roles, sheet, form, lambda trials: [alike] * len(trials.subjects), seed)
    if not hasattr(parameters, "columns"):
        raise ElmanError(
            "`parameters=` is a dict of values, or a DataFrame with a row for each subject."
        )
    table = replace(Sheet.of(parameters, {}), origin="`parameters=`")
    labels = _subjects_of(table, form.subject)
    if form.subject and not sheet.find(form.subject):
        sheet = for_each_subject(sheet, form.subject, labels or range(1, len(table) + 1))

    def by_subject(trials: Trials) -> list[Weights]:
        rows = _from_table(roles, table, trials.form)
        if labels is None and len(rows) != len(trials.subjects):
            raise ElmanError(
                f"`parameters=` has {len(rows):,} rows, for {len(trials.subjects):,} subjects. "
                "Give both tables a column of subjects, and name it with `subject=`."
            )
        known = dict(zip(map(str, labels or trials.subjects), rows, strict=True))
        for label in (label for label in trials.subjects if str(label) not in known):
            raise ElmanError(f"`parameters=` has no row for the subject `{label}`.")
        return [known[str(label)] for label in trials.subjects]

    return played(roles, sheet, form, by_subject, seed)


def for_each_subject(sheet: Sheet, column: str, subjects: Sequence[Any]) -> Sheet:
    """One subject's design, once for each."""
    rows = np.tile(np.arange(len(sheet)), len(subjects))
    frame = sheet.frame.iloc[rows].reset_index(drop=True)
    frame.insert(0, column, [label for label in subjects for _ in range(len(sheet))])
    return replace(sheet, frame=frame, row_names=[sheet.row_names[row] for row in rows])


def played(
    roles: Roles,
    sheet: Sheet,
    form: Form,
    parameters: Callable[[Trials], Sequence[Weights]],
    seed: int,
) -> pd.DataFrame:
    """`parameters` gives each subject's. One that has NaN among them gets no draws."""
    network, whole = roles.network, roles.whole
    wanted = [name for name in roles.to_simulate if whole.tensors[name].kind == "input"]
    trials, _ = read_trials(roles, sheet, form, wanted, is_fit=False)
    drawn: dict[str, Reals] = {}  # [row, …]
    for number, weights in enumerate(parameters(trials)):
        dataset = trials.dataset.take(trials.owners == number)
        if not len(dataset) or any(np.isnan(values).any() for values in weights.values()):
            continue
        steps = int(dataset.lengths.max())
        arrays = {name: padded(whole, name, dataset, steps) for name in dataset.feeds}
        arrays |= {name: values[number, ...] for name, values in trials.by_subject.items()}
        own = [seed_number(seed), zlib.crc32(str(trials.subjects[number]).encode(errors="replace"))]
        own_seed = int(np.random.default_rng(own).integers(2**63))
        carried = {name: values.astype(np.float64) for name, values in network.weights.items()}
        sizes = {a: n for a, n in trials.form.sizes.items() if a in network.simulator.axes}
        found = network.simulation(
            {**arrays, **weights}, carried, (), dataset.lengths, "native", own_seed, sizes
        )
        sequences = np.arange(len(dataset)).repeat(dataset.lengths)
        places = (dataset.places - dataset.starts[sequences], sequences)
        for name, values in found.items():
            slots = row_slots(whole, name)
            by_row = np.moveaxis(values, slots, range(len(slots)))[places[-len(slots) :]]
            table = drawn.setdefault(name, np.full((len(sheet), *by_row.shape[1:]), np.nan))
            table[trials.rows[dataset.places]] = by_row
    if not drawn:
        raise ElmanError("No subject has both trials and a value for every parameter.")
    columns = {}
    for name, values in drawn.items():
        names = form.columns.get(name) or element_names(name, values.shape[1:])
        if len(names) != values[0].size:
            raise ElmanError(
                f"`{name}` takes {values[0].size} columns, and `columns=` has {len(names)}."
            )
        for column, each in zip(names, values.reshape(len(sheet), -1).T, strict=True):
            columns[sheet.find(column) or column] = _written(
                roles, name, each, form.labels.get(name)
            )
    return sheet.frame.assign(**columns)


def _written(roles: Roles, name: str, values: Reals, labels: Sequence[Any] | None) -> Any:
    """A column of draws: as labels if there are any, and else as whole numbers if they are such."""
    tensor = roles.whole.tensors[name]
    if labels is not None:
        # A position that the data never had has no label of its own.
        cells = [
            None if np.isnan(n) else labels[int(n)] if n < len(labels) else f"position {n:.0f}"
            for n in values.tolist()
        ]
        return pd.Series(cells).array
    if tensor.integer or all(support.distribution in _COUNTING for support in tensor.supports):
        return (
            pd.Series(values).astype("Int64").array
            if np.isnan(values).any()
            else values.astype(np.int64)
        )
    return values


def _from_dict(roles: Roles, given: Mapping[str, Any]) -> Weights:
    tensors = roles.whole.tensors
    known = roles.whole.named("param")
    weights = {}
    for name, values in given.items():
        if name not in known:
            raise ElmanError(f"There is no parameter `{name}`. {suggestion(str(name), known)}")
        weights[name] = np.asarray(finite_array(f"The value of `{name}`", values), np.float64)
        check_bounds(tensors[name], weights[name])
    return weights


def _subjects_of(table: Sheet, column: str | None) -> list[Any] | None:
    if not (heading := column and table.find(column)):
        return None
    found = table.labels(heading)
    if len(found.values) < len(table):
        raise ElmanError(f"`parameters=` needs one row for each subject, with its `{heading}`.")
    return found.values


def _from_table(roles: Roles, table: Sheet, form: Form) -> list[Weights]:
    stacked = {}
    for tensor in (roles.whole.tensors[name] for name in roles.to_simulate):
        name = tensor.name
        if tensor.kind == "input":
            continue
        names = element_names(name, shape := tuple(form.sizes.get(axis, 0) for axis in tensor.axes))
        if not names:
            raise ElmanError(f"`{name}` needs the sizes of its axes. Give `size=`.")
        if name in roles.network.weights and not table.find(names[0]):
            continue
        columns = [table.require(each, f" for the parameter `{name}`") for each in names]
        values = table.frame[columns].apply(pd.to_numeric, errors="coerce").to_numpy(np.float64)
        if (np.isnan(values) & table.frame[columns].notna().to_numpy()).any():
            raise ElmanError(f"`parameters=` has a value of `{name}` that is not a number.")
        check_bounds(tensor, values)
        stacked[name] = values.reshape(len(table), *shape)
    return [
        {name: values[row, ...] for name, values in stacked.items()} for row in range(len(table))
    ]
